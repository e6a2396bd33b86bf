"""Each family's log density and each link. A new family needs only `Family(its_log_density)` in `FAMILIES`.

A log density takes one row's y and mu, then `known` if the family has trials() or se(), and then its other
parameters in their record's order. Constants may be left out. likelihood.py loops over the rows.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from trivet.engine import Array

from .jit import inline, summing
from .vectors import exp, log1p

SMALL = 16  # counts up to this are summed term by term; Stirling's series is accurate from here on


class Link(NamedTuple):
    of_mu: Callable[[float], float]
    inverse: Callable[[float], float]


class Response(NamedTuple):
    y: Array
    known: Array  # each row's trials, or its squared standard error
    has_errors: bool
    exceeding: Array  # for j below SMALL, how many counts exceed j
    large: Array  # [distinct count above SMALL, or how often it occurs; which]
    step: float  # in η, for differences
    address: int  # of the compiled loop over the rows


class Family(NamedTuple):
    """All after `log_density` is only for speed."""

    log_density: Callable[..., float]
    link: str = "identity"  # the scale on which the functions here take mu
    # A row's slope and curvature (minus the second derivative), and a curvature that is never negative.
    derivatives: Callable[..., tuple[float, float, float]] | None = None
    # What `log_density` leaves out, as it is free of mu, over all rows.
    log_normaliser: Callable[[Response, Array], float] | None = None
    # The sum of `log_density` over y and mu, if there is a quicker way than to add it up.
    total: Callable[[Array, Array], float] | None = None


@inline
def _same(x: float) -> float:
    return x


@inline
def _log(mu: float) -> float:
    return math.log(mu)


@inline
def _logit(mu: float) -> float:
    return math.log(mu / (1 - mu))


@inline
def _expit(eta: float) -> float:
    return 1 / (1 + exp(-eta))


@inline
def _gaussian(y: float, mu: float, known: float, sigma: float) -> float:
    return -((y - mu) ** 2) / (2 * (known + sigma**2))


@inline
def _gaussian_derivatives(y: float, mu: float, known: float, sigma: float) -> tuple[float, float, float]:
    precision = 1 / (known + sigma**2)
    return (y - mu) * precision, precision, precision


@summing
def _gaussian_normaliser(response: Response, auxiliary: Array) -> float:
    sigma, known, result = auxiliary[0], response.known, 0.0
    if sigma > 0:
        precision = 1 / sigma**2
        for i in range(len(known) * response.has_errors):
            result -= log1p(known[i] * precision) / 2
        result -= len(known) * math.log(sigma)
    return result


@inline
def _student(y: float, mu: float, known: float, sigma: float, nu: float) -> float:
    return -(nu + 1) / 2 * log1p((y - mu) ** 2 / (nu * (known + sigma**2)))


@inline
def _student_derivatives(
    y: float, mu: float, known: float, sigma: float, nu: float
) -> tuple[float, float, float]:
    """The last is the curvature of the parabola below the density, which makes Newton's method EM."""
    inverse = 1 / (nu * (known + sigma**2) + (y - mu) ** 2)
    weight = (nu + 1) * inverse
    return weight * (y - mu), weight * (1 - 2 * (y - mu) ** 2 * inverse), weight


@inline
def _student_normaliser(response: Response, auxiliary: Array) -> float:
    """A row adds log [Γ(h + ½) / (Γ(h) √h)] for h = ν / 2, here without the cancellation of a large h."""
    half = auxiliary[1] / 2
    if half < SMALL:
        each = math.lgamma(half + 0.5) - math.lgamma(half) - math.log(half) / 2
    else:
        each = half * log1p(0.5 / half) - 0.5 + _stirling(half + 0.5) - _stirling(half)
    return _gaussian_normaliser(response, auxiliary) + len(response.y) * each


@inline
def _lognormal(y: float, mu: float, sigma: float) -> float:
    return -((math.log(y) - mu) ** 2) / (2 * sigma**2) - math.log(sigma)


@inline
def _stirling(x: float) -> float:
    """log Γ(x) - (x - ½) log x + x - ½ log 2π, for x of SMALL or more."""
    inverse = 1 / x
    return inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 * (1 / 1260 - inverse**2 / 1680)))


@inline
def _binomial(y: float, log_odds: float, trials: float = 1.0) -> float:
    surprises = trials - y if log_odds > 0 else y  # outcomes on the less likely side
    return -surprises * abs(log_odds) - trials * log1p(exp(-abs(log_odds)))


@inline
def _binomial_derivatives(y: float, log_odds: float, trials: float = 1.0) -> tuple[float, float, float]:
    odds = exp(max(min(log_odds, 200.0), -200.0))
    complement = 1 / (1 + odds)
    curvature = trials * odds * complement**2
    return y - trials * odds * complement, curvature, curvature


@summing
def _bernoulli_total(y: Array, log_odds: Array) -> float:
    """Each row's log is of a number from 1 to 2, so a thousand can be multiplied and share one log."""
    result = 0.0
    for first in range(0, len(y), 1000):
        outcomes, predictors, product = y[first : first + 1000], log_odds[first : first + 1000], 1.0
        for i in range(len(outcomes)):
            margin = (2 * outcomes[i] - 1) * predictors[i]
            result += 0.0 if margin > 0 else margin
            product *= 1 + exp(-abs(margin))
        result -= math.log(product)
    return result


@inline
def _poisson(y: float, log_mean: float) -> float:
    return y * log_mean - exp(log_mean)


@inline
def _poisson_derivatives(y: float, log_mean: float) -> tuple[float, float, float]:
    mean = exp(min(log_mean, 200.0))
    return y - mean, mean, mean


@inline
def _negbinomial(y: float, log_mean: float, shape: float) -> float:
    log_odds = log_mean - math.log(shape)
    softplus = (log_odds + abs(log_odds)) / 2 + log1p(exp(-abs(log_odds)))
    return y * log_mean - (y + shape) * softplus


@inline
def _negbinomial_derivatives(y: float, log_mean: float, shape: float) -> tuple[float, float, float]:
    return _binomial_derivatives(y, log_mean - math.log(shape), y + shape)


@summing
def _negbinomial_normaliser(response: Response, auxiliary: Array) -> float:
    """Σ log [Γ(y + shape) / (Γ(shape) shapeʸ)], which is Σ Σ log(1 + j / shape) over each j below y."""
    shape, inverse, result = auxiliary[0], 1 / auxiliary[0], 0.0
    for j in range(len(response.exceeding)):
        result += response.exceeding[j] * log1p(j * inverse)
    counts, times = response.large[0], response.large[1]
    if len(counts):
        so_far = _stirling_sum(float(SMALL), shape, inverse)
        for i in range(len(counts)):
            result += times[i] * (_stirling_sum(counts[i], shape, inverse) - so_far)
    return result


@inline
def _stirling_sum(count: float, shape: float, inverse: float) -> float:
    return (count + shape - 0.5) * log1p(count * inverse) - count + _stirling(count + shape)


LINKS = {"identity": Link(_same, _same), "log": Link(_log, exp), "logit": Link(_logit, _expit)}

FAMILIES = {
    "gaussian": Family(_gaussian, "identity", _gaussian_derivatives, _gaussian_normaliser),
    "student": Family(_student, "identity", _student_derivatives, _student_normaliser),
    "lognormal": Family(_lognormal),
    "bernoulli": Family(_binomial, "logit", _binomial_derivatives, total=_bernoulli_total),
    "binomial": Family(_binomial, "logit", _binomial_derivatives),
    "poisson": Family(_poisson, "log", _poisson_derivatives),
    "negbinomial": Family(_negbinomial, "log", _negbinomial_derivatives, _negbinomial_normaliser),
}
