"""The facts about each family and link, under brms's names. Their densities are each engine's own."""

from collections.abc import Callable
from dataclasses import dataclass, replace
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
    rising: bool = True  # whether the parameter grows with its predictor throughout


def _off_zero(y: Floats) -> Floats:
    return np.where(y == 0, 0.1, y)


_TO_CHANCE = ("logit", "probit", "probit_approx", "cloglog", "cauchit", "softit")
_SOFT = ("softplus", "squareplus")

LINKS = {
    link.name: link
    for link in (
        Link("identity", REAL, lambda y: y),
        Link("log", POSITIVE, lambda y: np.log(_off_zero(y))),
        *(Link(name, PROBABILITY) for name in _TO_CHANCE),
        *(Link(name, POSITIVE) for name in _SOFT),
        Link("logm1", Support(1.0)),
        Link("sqrt", POSITIVE, np.sqrt, rising=False),
        Link("inverse", REAL, lambda y: 1 / _off_zero(y), rising=False),
        Link("1/mu^2", REAL, lambda y: _off_zero(y) ** -2.0, rising=False),  # undefined below 0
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
    intercept: Prior | None = None  # the default for its predictor's intercept, unless the link is identity
    fixed: float | None = None  # its value by default, unless it has a predictor


@dataclass(frozen=True)
class Outcome:
    """What a response may be."""

    wording: str  # completes "The response must be"
    lower: float = -inf
    upper: float = inf
    whole: bool = False
    excluded: tuple[float, ...] = ()  # the bounds that are themselves left out

    def allows(self, y: Floats) -> Mask:
        allowed = (y >= self.lower) & (y <= self.upper) & ~np.isin(y, self.excluded)
        return allowed & (y == np.floor(y)) & (y < 2**31) if self.whole else allowed


@dataclass(frozen=True)
class Family:
    name: str
    response: Outcome
    parameters: tuple[Parameter, ...]  # mu first
    trials: bool = False  # whether it needs y | trials(n)
    se: bool = False  # whether it takes y | se(s), in place of sigma or beside it
    log_scale: bool = False  # whether its parameters describe log y
    base: str | None = None  # the family to which it adds a point mass at 0, or at 0 and 1
    joint_link: bool = False  # whether the response is a category, whose density takes the linear predictor
    censorable: bool = True  # whether it takes cens() and trunc()
    residuals: bool = False  # whether ar() acts on y - mu, and not on latent errors

    def parameter(self, name: str) -> Parameter:
        """A categorical model's mub, muc and so on are all mu."""
        return {one.name: one for one in self.parameters}["mu" if name.startswith("mu") else name]


NUMBER = Outcome("a number")
COUNT = Outcome("a whole number from 0", 0, whole=True)
BINARY = Outcome("0 or 1", 0, 1, whole=True)
CATEGORY = Outcome("a whole number from 1", 1, whole=True)
_ABOVE_ZERO = Outcome("above 0", 0, excluded=(0,))
_FROM_ZERO = Outcome("0 or more", 0)


def _real(*links: str) -> Parameter:
    return Parameter("mu", REAL, links)


def _mean(*links: str) -> Parameter:
    return Parameter("mu", POSITIVE, (*links, *_SOFT))


def _positive(name: str, prior: Prior | None, intercept: Prior | None) -> Parameter:
    return Parameter(name, POSITIVE, ("log", "identity", *_SOFT), prior, intercept=intercept)


def _share(name: str) -> Parameter:
    links, intercept = ("logit", "identity"), Prior("logistic", (0, 1))
    return Parameter(name, PROBABILITY, links, Prior("beta", (1, 1)), intercept=intercept)


_VAGUE, _WIDE = Prior("gamma", (0.01, 0.01)), Prior("student_t", (3, 0, 2.5))
_LOCATION = _real("identity", "log", "inverse", *_SOFT, *_TO_CHANCE)
_CHANCE = Parameter("mu", PROBABILITY, (*_TO_CHANCE, "identity", "log"))
_RATE, _SIZE = _mean("log", "identity", "sqrt"), _mean("log", "identity", "inverse")
_SIGMA, _SHAPE, _PHI = (
    _positive("sigma", None, None),
    _positive("shape", _VAGUE, _WIDE),
    _positive("phi", _VAGUE, _WIDE),
)
_DISPERSION = replace(_SHAPE, prior=Prior("inv_gamma", (0.4, 0.3)), levels_off=True)
_NU = Parameter(
    "nu", Support(1.0), ("logm1", "identity"), Prior("gamma", (2, 0.1)), True, Prior("normal", (2.7, 0.8))
)
_BETA = _positive("beta", Prior("gamma", (1, 0.1)), Prior("normal", (1.7, 1.3)))
_DISC = replace(_positive("disc", Prior("lognormal", (0, 1)), Prior("normal", (0, 1))), fixed=1.0)

FAMILIES = {
    family.name: family
    for family in (
        Family("gaussian", NUMBER, (_LOCATION, _SIGMA), se=True, residuals=True),
        Family("student", NUMBER, (_LOCATION, _SIGMA, _NU), se=True, residuals=True),
        Family("lognormal", _ABOVE_ZERO, (_real("identity", "inverse"), _SIGMA), log_scale=True),
        Family("bernoulli", BINARY, (_CHANCE,), censorable=False),
        Family("binomial", COUNT, (_CHANCE,), trials=True),
        Family("poisson", COUNT, (_RATE,)),
        Family("negbinomial", COUNT, (_RATE, _DISPERSION)),
        Family("gamma", _ABOVE_ZERO, (_SIZE, _SHAPE)),
        Family("exponential", _ABOVE_ZERO, (_SIZE,)),
        Family("weibull", _ABOVE_ZERO, (_SIZE, _SHAPE)),
        Family("inverse.gaussian", _ABOVE_ZERO, (_mean("1/mu^2", "inverse", "identity", "log"), _SHAPE)),
        Family("exgaussian", NUMBER, (_real("identity", "log", "inverse", *_SOFT), _SIGMA, _BETA)),
        Family("beta", Outcome("above 0 and below 1", 0, 1, excluded=(0, 1)), (_CHANCE, _PHI)),
        Family(
            "beta_binomial",
            COUNT,
            (replace(_CHANCE, links=(*_TO_CHANCE, "identity")), replace(_PHI, levels_off=True)),
            trials=True,
        ),
        Family(
            "cumulative",
            CATEGORY,
            (replace(_CHANCE, links=_TO_CHANCE), _DISC),
            joint_link=True,
            censorable=False,
        ),
        Family(
            "categorical", CATEGORY, (replace(_CHANCE, links=("logit",)),), joint_link=True, censorable=False
        ),
    )
}


def _add_masses(prefix: str, base: str, response: Outcome, *shares: str) -> None:
    plain, name = FAMILIES[base], f"{prefix}_{base}"
    parameters = (*plain.parameters, *map(_share, shares))
    FAMILIES[name] = replace(
        plain, name=name, response=response, parameters=parameters, base=base, censorable=len(shares) == 1
    )


_add_masses("zero_inflated", "poisson", COUNT, "zi")
_add_masses("zero_inflated", "negbinomial", COUNT, "zi")
_add_masses("zero_inflated", "binomial", COUNT, "zi")
_add_masses("zero_inflated", "beta", Outcome("0 or more, and below 1", 0, 1, excluded=(1,)), "zi")
_add_masses("zero_one_inflated", "beta", Outcome("from 0 to 1", 0, 1), "zoi", "coi")
_add_masses("hurdle", "poisson", COUNT, "hu")
_add_masses("hurdle", "negbinomial", COUNT, "hu")
_add_masses("hurdle", "gamma", _FROM_ZERO, "hu")
_add_masses("hurdle", "lognormal", _FROM_ZERO, "hu")
