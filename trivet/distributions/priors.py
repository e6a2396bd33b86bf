"""The harness's entry for each prior on one number.

SciPy's form is all that a prior needs. The quick forms spare a calibration SciPy's overhead on each call,
which for just one parameter adds 5 to 10% to a regression's replication.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trivet.distributions.families import normal, student
from trivet.distributions.scipy_form import SciPy
from trivet.engine import Array
from trivet.errors import entry
from trivet.model import PRIORS as KINDS
from trivet.model import Prior, Support


@dataclass(frozen=True)
class PriorEntry:
    """The quick forms are named as SciPy's methods are, and take the prior's arguments by name."""

    scipy: SciPy
    logpdf: Callable[..., Array] | None = None
    isf: Callable[..., Array] | None = None
    sf: Callable[..., Array] | None = None


def _gamma(x: Array, rate: float, shape: float = 1) -> Array:
    density = shape * np.log(rate) - special.gammaln(shape) + special.xlogy(shape - 1, x) - rate * x
    return np.where(x >= 0, density, -np.inf)


PRIORS = {
    "normal": PriorEntry(
        SciPy("norm", lambda location, scale: (location, scale)),
        lambda x, location, scale: normal(x, location, scale),
        lambda tail, location, scale: location - scale * special.ndtri(tail),
        lambda x, location, scale: special.ndtr((location - x) / scale),
    ),
    "student_t": PriorEntry(
        SciPy("t", lambda df, location, scale: (df, location, scale)),
        lambda x, df, location, scale: student(x, location, scale, df),
        lambda tail, df, location, scale: location - scale * special.stdtrit(df, tail),
        lambda x, df, location, scale: special.stdtr(df, (location - x) / scale),
    ),
    "cauchy": PriorEntry(
        SciPy("cauchy", lambda location, scale: (location, scale)),
        lambda x, location, scale: student(x, location, scale, np.ones(())),
        lambda tail, location, scale: location + scale / np.tan(np.pi * tail),
        lambda x, location, scale: np.arctan2(scale, x - location) / np.pi,
    ),
    "exponential": PriorEntry(
        SciPy("expon", lambda rate: (0, 1 / rate)), _gamma, lambda tail, rate: -np.log(tail) / rate
    ),
    "gamma": PriorEntry(
        SciPy("gamma", lambda shape, rate: (shape, 0, 1 / rate)),
        _gamma,
        lambda tail, shape, rate: special.gammainccinv(shape, tail) / rate,
    ),
    "inv_gamma": PriorEntry(
        SciPy("invgamma", lambda shape, scale: (shape, 0, scale)),
        lambda x, shape, scale: np.where(x > 0, _gamma(1 / x, scale, shape) - 2 * np.log(x), -np.inf),
        lambda tail, shape, scale: scale / special.gammaincinv(shape, tail),
    ),
    "uniform": PriorEntry(SciPy("uniform", lambda lower, upper: (lower, upper - lower))),
    "lognormal": PriorEntry(SciPy("lognorm", lambda location, scale: (scale, 0, np.exp(location)))),
    "double_exponential": PriorEntry(SciPy("laplace", lambda location, scale: (location, scale))),
    "logistic": PriorEntry(SciPy("logistic", lambda location, scale: (location, scale))),
    "beta": PriorEntry(SciPy("beta", lambda alpha, beta: (alpha, beta))),
}


@np.errstate(all="ignore")
def prior_log_density(prior: Prior, x: ArrayLike, scale: ArrayLike | None = None) -> Array:
    """The parameter's log density before any truncation. `scale` takes the place of the prior's own."""
    x = np.asarray(x, dtype=float)
    density = _call("logpdf", prior, _transform(prior, x), scale) if prior.proper else np.zeros_like(x)
    return density if prior.power == 1 else density + (prior.power - 1) * np.log(x)


@np.errstate(all="ignore")
def prior_quantile(prior: Prior, level: ArrayLike, within: Support, scale: ArrayLike | None = None) -> Array:
    """The parameter's quantile, under a prior that is proper once it is truncated to `within`."""
    lower, upper = np.sort(_transform(prior, np.array([within.lower, within.upper])))
    level = np.asarray(level) if prior.power >= 0 else 1 - np.asarray(level)
    if prior.proper:
        own = KINDS[prior.kind].support
        above_lower = _call("sf", prior, lower, scale) if lower > own.lower else 1.0
        above_upper = _call("sf", prior, upper, scale) if upper < own.upper else 0.0
        value = _call("isf", prior, above_upper + (1 - level) * (above_lower - above_upper), scale)
    else:
        value = lower + level * (upper - lower)
    return value ** (1 / prior.power) if prior.power else np.exp(value)


def _transform(prior: Prior, x: Array) -> Array:
    """What has the prior's distribution."""
    return x if prior.power == 1 else x**prior.power if prior.power else np.log(x)


def _call(method: str, prior: Prior, x: ArrayLike, scale: ArrayLike | None) -> Array:
    found = entry(PRIORS, prior.kind, "prior", "The harness")
    named: dict[str, Any] = {**prior.named, **({} if scale is None else {"scale": scale})}
    quick = getattr(found, method)
    return quick(x, **named) if quick else found.scipy.call(method, x, named=named)
