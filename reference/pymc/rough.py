"""What each row alone suggests for each linear predictor. It only guides the tuning."""

import numpy as np

from trivet.engine import Array
from trivet.errors import entry
from trivet.model import Model

from .families import FAMILIES, LINKS, Link

_SPREADS = ("sigma", "beta")  # in the units of the response, or of its log
_TYPICAL = {"disc": 1.0, "zi": 0.3, "hu": 0.3, "zoi": 0.3, "coi": 0.5}


def typical(model: Model, parameter: str, spread: float) -> float:
    """A value of a parameter other than mu. `spread` is the SD of what mu's predictor leaves."""
    if parameter in _SPREADS:
        return spread if model.link == "identity" else float(np.std(_rough_mu(model)) or 1)
    own = FAMILIES[model.family].typical.get(parameter)
    return own(model) if own else _TYPICAL.get(parameter, 5.0)


def cuts(model: Model) -> tuple[Array, Array]:
    """On the link's scale, an ordinal response's thresholds and the middle of each category."""
    counts = np.bincount(model.y.astype(int) - 1, minlength=len(model.categories)) + 0.5
    shares, link = counts / counts.sum(), _link(model, "mu").function
    return link(shares.cumsum()[:-1]), link(shares.cumsum() - shares / 2)


def mean_target(model: Model, parameter: str) -> Array:
    """For one of mu's predictors."""
    if model.thresholds:
        middles = cuts(model)[1][model.y.astype(int) - 1]
        return middles - middles.mean()
    if model.categories:
        return 2.2 * (1.0 * (model.y == model.means.index(parameter) + 2) - (model.y == 1))
    return _linked(_link(model, parameter), _rough_mu(model))


def other_target(model: Model, parameter: str, residual: Array, spread: float) -> tuple[Array, float | None]:
    """For another parameter, from mu's residuals. If the rows say nothing of it, also a row's error."""
    link, value = _link(model, parameter), typical(model, parameter, spread)
    if parameter == "sigma" and model.link == "identity" and link is LINKS["log"] and model.se is None:
        return np.log(np.maximum(abs(residual), spread / 100)) + 0.635, None  # E log|z| is -0.635
    if parameter in ("zi", "hu", "zoi"):
        at_an_end = (model.y == 0) | ((model.y == 1) & (parameter == "zoi"))
        if np.ptp(chances := 0.1 + (0.5 if parameter == "zi" else 0.8) * at_an_end):
            return link.function(chances), None
    here, higher = link.function(np.array([value, 1.5 * value]))
    return np.full(len(model.y), here), 3.5 * abs(higher - here)


def _link(model: Model, parameter: str) -> Link:
    return entry(LINKS, model.predictors[parameter].link, "link", "PyMC")


def _rough_mu(model: Model) -> Array:
    return entry(FAMILIES, model.family, "family", "PyMC").rough_mu(model)


@np.errstate(all="ignore")
def _linked(link: Link, mu: Array) -> Array:
    """The link of each value or, if it is too steep or can't take some, its tangent at their mean."""
    if not link.steep and np.isfinite(each := link.function(mu)).all():
        return each
    for middle in (mu.mean(), abs(mu).mean(), 0.9):  # the first that is in the link's range
        here, near = link.function(middle * np.array([1, 1.001]))
        if middle and np.isfinite([here, near]).all():
            break
    return here + (near - here) * (mu / middle - 1) / 0.001
