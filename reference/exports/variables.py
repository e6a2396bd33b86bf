"""A program's variables: their own names, which hold no text of the user's, and their ranges."""

import numpy as np

from trivet.model import FAMILIES, LINKS, Model, Support


def symbol(model: Model, parameter: str) -> str:
    """The variable for a parameter that has a predictor. A categorical model's are mu2, mu3 and so on."""
    return (
        f"mu{model.means.index(parameter) + 2}"
        if parameter != "mu" and parameter in model.means
        else parameter
    )


def suffix(model: Model, parameter: str) -> str:
    """What ends the variables of a parameter's predictor, as in `b_sigma`. Those of mu have nothing."""
    return "" if parameter == "mu" else f"_{symbol(model, parameter)}"


def scalars(model: Model) -> dict[str, str]:
    """The variable for each single number that has a prior of its own, constant or not."""
    names = {name: name for name in model.auxiliary}
    names |= {name: f"tau_{h}" for h, name in enumerate(model.hyperscales, 1)}
    for t, term in enumerate(model.terms, 1):
        names |= {name: f"sd_{t}_{c}" for c, name in enumerate(term.sds, 1)}
    names |= {smooth.sd: f"sds_{s}" for s, smooth in enumerate(model.smooths, 1)}
    for parameter, horseshoe in model.horseshoes.items():
        of = suffix(model, parameter)
        names |= {horseshoe.overall: f"hs_global{of}", horseshoe.slab: f"hs_slab{of}"}
    if model.ar:
        names |= {name: f"ar_{lag}" for lag, name in enumerate(model.ar.coefficients, 1)}
        names |= {"sderr": "sderr"} if model.ar.latent else {}
    return names


@np.errstate(divide="ignore")
def on_prior_scale(x: float, power: float) -> float:
    """The quantity whose distribution a prior states: x to this power, or for 0 its log."""
    if power == 1:
        return x
    return float(np.float64(x) ** power if power else np.log(x))


def stated_support(model: Model, key: str) -> Support:
    """The bounds of that quantity."""
    support, power = model.prior_supports[key], model.priors[key].power
    return Support(*sorted(on_prior_scale(x, power) for x in (support.lower, support.upper)))


def can_leave_range(model: Model, parameter: str) -> bool:
    """Whether a predictor's link lets its parameter take impossible values."""
    record, link = FAMILIES[model.family], LINKS[model.predictors[parameter].link]
    if record.joint_link and parameter in model.means:
        return False
    return not record.parameter(parameter).support.covers(link.support)
