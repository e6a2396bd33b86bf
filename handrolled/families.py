"""Each family's log-likelihood, a row at a time, and its derivatives in the linear predictor η."""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.model import Model

from .jit import inline, kernel, summing
from .scales import NU, SHAPE, SIGMA
from .vectors import exp, log1p, total

GAUSSIAN, STUDENT, BINOMIAL, POISSON, NEGBINOMIAL = range(5)
_CODES = {
    "gaussian": GAUSSIAN,
    "student": STUDENT,
    "bernoulli": BINOMIAL,
    "binomial": BINOMIAL,
    "poisson": POISSON,
    "negbinomial": NEGBINOMIAL,
}
_SMALL = 16  # counts up to this are summed term by term; Stirling's series is accurate from here on


class Response(NamedTuple):
    family: int
    y: Array
    known: Array  # each row's trials, or its squared standard error
    has_errors: bool
    single_trials: bool
    exceeding: Array  # for j below _SMALL, how many counts exceed j
    large: Array  # [distinct count above _SMALL, or how often it occurs; which]


def describe_response(model: Model) -> Response:
    family, y = _CODES[model.family], model.y.copy()
    known = np.full(len(y), float(family == BINOMIAL))
    if model.trials is not None:
        known[:] = model.trials
    if model.se is not None:
        known[:] = model.se**2
    counts = y if family == NEGBINOMIAL else y[:0]
    exceeding = len(counts) - np.sort(counts).searchsorted(np.arange(_SMALL), side="right")
    large = np.array(np.unique(counts[counts > _SMALL], return_counts=True), float)
    single_trials = model.family == "bernoulli"
    return Response(family, y, known, model.se is not None, single_trials, exceeding.astype(float), large)


@inline
def row_log_likelihoods(response: Response, values: Array, rows: Array) -> None:
    """Overwrite each row's η with the part of its log-likelihood that depends on η."""
    y, known = response.y, response.known
    variance, nu, shape = values[SIGMA] ** 2, values[NU], values[SHAPE]
    if response.family == BINOMIAL:
        for i in range(len(rows)):
            eta = rows[i]
            surprises = known[i] - y[i] if eta > 0 else y[i]  # outcomes on the less likely side
            rows[i] = -surprises * abs(eta) - known[i] * log1p(exp(-abs(eta)))
    elif response.family == POISSON:
        for i in range(len(rows)):
            rows[i] = y[i] * rows[i] - exp(rows[i])
    elif response.family == NEGBINOMIAL:
        log_shape = math.log(shape)
        for i in range(len(rows)):
            log_odds = rows[i] - log_shape
            softplus = (log_odds + abs(log_odds)) / 2 + log1p(exp(-abs(log_odds)))
            rows[i] = y[i] * rows[i] - (y[i] + shape) * softplus
    elif response.family == STUDENT:
        for i in range(len(rows)):
            rows[i] = -(nu + 1) / 2 * log1p((y[i] - rows[i]) ** 2 / (nu * (known[i] + variance)))
    else:
        for i in range(len(rows)):
            rows[i] = -((y[i] - rows[i]) ** 2) / (2 * (known[i] + variance))


@inline
def log_likelihood(response: Response, values: Array, rows: Array) -> float:
    """Over all rows, from each one's η in `rows`, which it may overwrite."""
    if response.single_trials:
        return _bernoulli_log_likelihood(response.y, rows)
    row_log_likelihoods(response, values, rows)
    return total(rows) + _log_normaliser(response, values)


@summing
def _bernoulli_log_likelihood(y: Array, eta: Array) -> float:
    """Each row's log is of a number from 1 to 2, so a thousand can be multiplied and share one log."""
    result = 0.0
    for first in range(0, len(y), 1000):
        outcomes, predictors, product = y[first : first + 1000], eta[first : first + 1000], 1.0
        for i in range(len(outcomes)):
            margin = (2 * outcomes[i] - 1) * predictors[i]
            result += 0.0 if margin > 0 else margin
            product *= 1 + exp(-abs(margin))
        result -= math.log(product)
    return result


@inline
def _log_normaliser(response: Response, values: Array) -> float:
    """The rest of the log-likelihood, over all rows, up to a constant."""
    if response.family == NEGBINOMIAL:
        return _log_rising_factorials(response.exceeding, response.large, values[SHAPE])
    if response.family != GAUSSIAN and response.family != STUDENT:
        return 0.0
    sigma, nu, rows = values[SIGMA], values[NU], len(response.y)
    result = 0.0
    if sigma > 0:
        result = -rows * math.log(sigma)
        if response.has_errors:
            result -= _sum_log1p(response.known, 1 / sigma**2) / 2
    if response.family == STUDENT:
        result += rows * _log_student_constant(nu / 2)
    return result


@summing
def _sum_log1p(values: Array, multiplier: float) -> float:
    result = 0.0
    for i in range(len(values)):
        result += log1p(values[i] * multiplier)
    return result


@inline
def _stirling(x: float) -> float:
    """log Γ(x) - (x - ½) log x + x - ½ log 2π, for x of _SMALL or more."""
    inverse = 1 / x
    return inverse * (1 / 12 - inverse**2 * (1 / 360 - inverse**2 * (1 / 1260 - inverse**2 / 1680)))


@inline
def _log_student_constant(half_nu: float) -> float:
    """log [Γ(h + ½) / (Γ(h) √h)], without the cancellation that a large h would bring."""
    if half_nu < _SMALL:
        return math.lgamma(half_nu + 0.5) - math.lgamma(half_nu) - math.log(half_nu) / 2
    return half_nu * log1p(0.5 / half_nu) - 0.5 + _stirling(half_nu + 0.5) - _stirling(half_nu)


@summing
def _log_rising_factorials(exceeding: Array, large: Array, shape: float) -> float:
    """Σ log [Γ(y + shape) / (Γ(shape) shapeʸ)], which is Σ Σ log(1 + j / shape) over each j below y."""
    inverse, result = 1 / shape, 0.0
    for j in range(len(exceeding)):
        result += exceeding[j] * log1p(j * inverse)
    counts, times = large[0], large[1]
    if len(counts):
        so_far = _stirling_sum(float(_SMALL), shape, inverse)
        for i in range(len(counts)):
            result += times[i] * (_stirling_sum(counts[i], shape, inverse) - so_far)
    return result


@inline
def _stirling_sum(count: float, shape: float, inverse: float) -> float:
    return (count + shape - 0.5) * log1p(count * inverse) - count + _stirling(count + shape)


@inline
def row_derivatives(
    response: Response, values: Array, rows: Array, curvatures: Array, bounding: bool
) -> None:
    """Overwrite each row's η with its slope, and find its curvature (minus the second derivative).

    The Student-t's curvature is negative at outliers. With `bounding` it is replaced by that of the
    parabola below the density, which makes Newton's method EM.
    """
    y, known = response.y, response.known
    variance, nu, shape = values[SIGMA] ** 2, values[NU], values[SHAPE]
    if response.family == POISSON:
        for i in range(len(rows)):
            curvatures[i] = exp(min(rows[i], 200.0))
            rows[i] = y[i] - curvatures[i]
    elif response.family in (BINOMIAL, NEGBINOMIAL):
        failures = shape if response.family == NEGBINOMIAL else 0.0
        shift = math.log(failures or 1.0)
        for i in range(len(rows)):
            odds = exp(max(min(rows[i] - shift, 200.0), -200.0))
            trials, complement = y[i] + failures if failures else known[i], 1 / (1 + odds)
            rows[i] = y[i] - trials * odds * complement
            curvatures[i] = trials * odds * complement**2
    elif response.family == STUDENT:
        for i in range(len(rows)):
            residual = y[i] - rows[i]
            inverse = 1 / (nu * (known[i] + variance) + residual**2)
            rows[i] = (nu + 1) * inverse * residual
            curvatures[i] = (nu + 1) * inverse * (1 - 2 * residual**2 * inverse * (not bounding))
    else:
        for i in range(len(rows)):
            curvatures[i] = 1 / (known[i] + variance)
            rows[i] = (y[i] - rows[i]) * curvatures[i]


@kernel
def _each_draw(response: Response, values: Array, rows: Array, curvatures: Array, bounding: bool) -> None:
    for draw in range(len(rows)):
        row_derivatives(response, values[draw], rows[draw], curvatures[draw], bounding)


def derivatives(response: Response, eta: Array, values: Array, *, bounding: bool) -> tuple[Array, Array]:
    """Each row's slope and curvature, at eta[draw, row] and values[draw, scale]."""
    slopes, curvatures = np.array(eta, order="C"), np.empty(eta.shape)
    _each_draw(response, np.ascontiguousarray(values), slopes, curvatures, bounding)
    return slopes, curvatures


def linked_response(response: Response) -> Array:
    """Each row's own estimate of η."""
    if response.family == BINOMIAL:
        return np.log((response.y + 0.5) / (response.known - response.y + 0.5))
    return np.log(response.y + 0.5) if response.family in (POISSON, NEGBINOMIAL) else response.y
