"""The priors that other libraries give a model by default, under the model's own keys."""

from collections.abc import Callable

import numpy as np

from trivet.engine import Array
from trivet.model import Model, Prior

_WIDTH = 2.5


def _slopes(model: Model) -> dict[str, Array]:
    """The columns of mu's design that vary."""
    predictor = model.predictors[model.means[0]]
    return {
        name: column
        for name, column in zip(predictor.prior_names, predictor.X.T, strict=True)
        if np.ptp(column)
    }


def _bambi(model: Model) -> dict[str, Prior]:
    """As its `PriorScaler` has them, in version 0.21."""
    located = model.family in ("gaussian", "student")
    centre, spread = (model.y.mean(), model.y.std()) if located else (0, 1)
    binary = model.family in ("bernoulli", "binomial") and model.link in ("logit", "probit")
    slopes, factors = _slopes(model), tuple(f"b_{name}" for name in model.describe().baselines)

    def scale(name: str, column: Array) -> float:
        if not binary:
            return _WIDTH * spread / column.std()
        return 1 if name.startswith(factors) and np.isin(column, (0, 1)).all() else 1 / column.std()

    scales = {name: scale(name, column) for name, column in slopes.items()}
    whole = np.hypot(_WIDTH * spread, np.linalg.norm([scales[name] * slopes[name].mean() for name in slopes]))
    priors = {name: Prior("normal", (0, own)) for name, own in scales.items()}
    priors["Intercept"] = Prior("normal", (0, 1.5) if binary else (centre, whole))
    for term in model.groups:
        for name, column in zip(term.sds, term.Z.T, strict=True):
            priors[name] = Prior("normal", (0, _WIDTH * spread / column.std() if np.ptp(column) else whole))
    priors["sigma"] = Prior("student_t", (4, 0, spread)) if located else Prior("normal", (0, 1))
    priors |= dict.fromkeys(["shape", "phi"], Prior("cauchy", (0, 1)))
    return priors | dict.fromkeys(["zi", "hu"], Prior("beta", (2, 2))) | {"nu": Prior("gamma", (2, 0.1))}


def _rstanarm(model: Model) -> dict[str, Prior]:
    """As `prior_summary` shows them. Of its `decov`, only the prior of one SD by itself is this simple."""
    located = model.family == "gaussian"
    centre, spread = (model.y.mean() * (model.link == "identity"), model.y.std(ddof=1)) if located else (0, 1)
    priors = {
        name: Prior("normal", (0, _WIDTH * spread / x.std(ddof=1))) for name, x in _slopes(model).items()
    }
    priors["Intercept"] = Prior("normal", (centre, _WIDTH * spread))
    alone = [term.sds[0] for term in model.groups if len(term.sds) == 1 and not located]
    return priors | dict.fromkeys([*alone, "sigma", "shape"], Prior("exponential", (1 / spread,)))


def _mcmcpack(model: Model) -> dict[str, Prior]:
    flat = dict.fromkeys(model.predictors[model.means[0]].prior_names, Prior("flat"))
    return {} if model.terms else flat | {"sigma": Prior("inv_gamma", (0.0005, 0.0005), power=2)}


LIBRARIES: dict[str, Callable[[Model], dict[str, Prior]]] = {
    "Bambi": _bambi,
    "rstanarm": _rstanarm,
    "MCMCpack": _mcmcpack,
}
