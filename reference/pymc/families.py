"""How PyMC writes each family, link and prior. A model that needs an entry which isn't here is refused."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from trivet.engine import Array
from trivet.model import Model


@dataclass(frozen=True)
class Family:
    distribution: str
    arguments: str  # in terms of the family's parameters, by name
    # A rough value of mu from each row alone, inside mu's range. It only guides the tuning.
    rough_mu: Callable[[Model], Array] = lambda model: model.y


FAMILIES = {
    "gaussian": Family("Normal", "mu={mu}, sigma={sigma}"),
    "student": Family("StudentT", "nu={nu}, mu={mu}, sigma={sigma}"),
    "lognormal": Family("LogNormal", "mu={mu}, sigma={sigma}", lambda model: np.log(model.y)),
    "bernoulli": Family("Bernoulli", "p={mu}", lambda model: 0.1 + 0.8 * model.y),
    "binomial": Family(
        "Binomial", 'n=data["trials"], p={mu}', lambda m: (m.y + 0.5) / (np.asarray(m.trials) + 1)
    ),
    "poisson": Family("Poisson", "mu={mu}", lambda model: model.y + 0.5),
    "negbinomial": Family("NegativeBinomial", "mu={mu}, alpha={shape}", lambda model: model.y + 0.5),
}


@dataclass(frozen=True)
class Link:
    inverse: str  # of the linear predictor
    function: Callable[[Array], Array]


LINKS = {
    "identity": Link("{}", np.asarray),
    "log": Link("pm.math.exp({})", np.log),
    "logit": Link("pm.math.invlogit({})", logit),
}


@dataclass(frozen=True)
class Prior:
    distribution: str
    keywords: dict[str, str]  # PyMC's name for each of the prior's arguments
    half: "Prior | None" = None  # the same on positive numbers, where its location is 0


PRIORS = {
    "normal": Prior("Normal", {"location": "mu", "scale": "sigma"}, Prior("HalfNormal", {"scale": "sigma"})),
    "student_t": Prior(
        "StudentT",
        {"df": "nu", "location": "mu", "scale": "sigma"},
        Prior("HalfStudentT", {"df": "nu", "scale": "sigma"}),
    ),
    "cauchy": Prior("Cauchy", {"location": "alpha", "scale": "beta"}, Prior("HalfCauchy", {"scale": "beta"})),
    "exponential": Prior("Exponential", {"rate": "lam"}),
    "gamma": Prior("Gamma", {"shape": "alpha", "rate": "beta"}),
    "inv_gamma": Prior("InverseGamma", {"shape": "alpha", "scale": "beta"}),
    "flat": Prior("Flat", {}, Prior("HalfFlat", {})),
    "lkj": Prior("LKJCorr", {"eta": "eta"}),
}
