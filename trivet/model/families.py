"""The facts about each family and link, under brms's names. Their densities are each engine's own."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf

import numpy as np

from trivet.model.priors import Prior
from trivet.model.support import POSITIVE, PROBABILITY, REAL, Support
from trivet.model.variables import Floats, Mask


@dataclass(frozen=True)
class Link:
    name: str
    support: Support  # of the parameter, as its linear predictor runs over all numbers
    # The response on the predictor's scale, if brms scales its default priors to that.
    of_response: Callable[[Floats], Floats] | None = None


LINKS = {
    link.name: link
    for link in (
        Link("identity", REAL, lambda y: y),
        Link("log", POSITIVE, lambda y: np.log(np.where(y == 0, 0.1, y))),
        Link("logit", PROBABILITY),
    )
}


@dataclass(frozen=True)
class Parameter:
    """One of a family's parameters. It is a single number, unless the model gives it a predictor."""

    name: str
    support: Support
    links: tuple[str, ...]  # that its predictor may have, the default first
    prior: Prior | None = None  # the default. None is brms's Student-t, scaled to the response
    levels_off: bool = False  # the likelihood tends to a constant as it grows


@dataclass(frozen=True)
class Outcome:
    """What a response may be."""

    wording: str  # completes "The response must be"
    lower: float = -inf
    upper: float = inf
    whole: bool = False
    strict: bool = False  # the bounds themselves are left out

    def allows(self, y: Floats) -> Mask:
        allowed = (y >= self.lower) & (y <= self.upper)
        if self.strict:
            allowed &= (y != self.lower) & (y != self.upper)
        return allowed & (y == np.floor(y)) & (y < 2**31) if self.whole else allowed


@dataclass(frozen=True)
class Family:
    name: str
    response: Outcome
    parameters: tuple[Parameter, ...]  # mu first
    trials: bool = False  # whether it needs y | trials(n)
    se: bool = False  # whether it takes y | se(s), in place of sigma or beside it
    log_scale: bool = False  # whether its parameters describe log y

    def parameter(self, name: str) -> Parameter:
        return {parameter.name: parameter for parameter in self.parameters}[name]


NUMBER = Outcome("a number")
COUNT = Outcome("a whole number from 0", 0, whole=True)
BINARY = Outcome("0 or 1", 0, 1, whole=True)

_LOCATION = Parameter("mu", REAL, ("identity",))
_CHANCE = Parameter("mu", PROBABILITY, ("logit",))
_MEAN = Parameter("mu", POSITIVE, ("log",))
_SIGMA = Parameter("sigma", POSITIVE, ("log",))
_NU = Parameter("nu", Support(1.0), (), Prior("gamma", (2, 0.1)), levels_off=True)
_SHAPE = Parameter("shape", POSITIVE, ("log",), Prior("inv_gamma", (0.4, 0.3)), levels_off=True)

FAMILIES = {
    family.name: family
    for family in (
        Family("gaussian", NUMBER, (_LOCATION, _SIGMA), se=True),
        Family("student", NUMBER, (_LOCATION, _SIGMA, _NU), se=True),
        Family("lognormal", Outcome("above 0", 0, strict=True), (_LOCATION, _SIGMA), log_scale=True),
        Family("bernoulli", BINARY, (_CHANCE,)),
        Family("binomial", COUNT, (_CHANCE,), trials=True),
        Family("poisson", COUNT, (_MEAN,)),
        Family("negbinomial", COUNT, (_MEAN, _SHAPE)),
    )
}
