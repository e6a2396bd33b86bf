"""Priors as rows of numbers that kernels can read, and their log densities."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from trivet.engine import Array
from trivet.errors import entry
from trivet.model import Prior

from .jit import inline, uncompiled

FLAT, NORMAL, STUDENT, LAPLACE, LOGISTIC, GAMMA, INVERSE_GAMMA, LOGNORMAL, BETA = range(9)
# A row's columns. A gamma keeps its shape in DF, and its rate (the inverse gamma, its scale) in SCALE.
# A beta keeps its shapes in those two. The distribution is that of x to the POWER, or at 0 of log x.
KIND, DF, LOCATION, SCALE, POWER = range(5)

WHO = "The hand-written sampler"

# Each prior's row, from its arguments in Stan's order. `log_prior` has each KIND's density.
PRIORS: dict[str, Callable[..., tuple[float, ...]]] = {
    "flat": lambda: (FLAT, math.inf, 0, math.inf),
    "constant": lambda *_: (FLAT, math.inf, 0, math.inf),
    "uniform": lambda *_: (FLAT, math.inf, 0, math.inf),  # its bounds are the parameter's support
    "horseshoe": lambda *_: (FLAT, math.inf, 0, math.inf),  # distributional/spreads.py has the density
    "normal": lambda location, scale: (NORMAL, math.inf, location, scale),
    "student_t": lambda df, location, scale: (STUDENT, df, location, scale),
    "cauchy": lambda location, scale: (STUDENT, 1, location, scale),
    "double_exponential": lambda location, scale: (LAPLACE, math.inf, location, scale),
    "logistic": lambda location, scale: (LOGISTIC, math.inf, location, scale),
    "lognormal": lambda location, scale: (LOGNORMAL, math.inf, location, scale),
    "beta": lambda alpha, beta: (BETA, alpha, 0, beta),
    "exponential": lambda rate: (GAMMA, 1, 0, rate),
    "gamma": lambda shape, rate: (GAMMA, shape, 0, rate),
    "inv_gamma": lambda shape, scale: (INVERSE_GAMMA, shape, 0, scale),
}


def tabulate(priors: Sequence[Prior]) -> Array:
    rows = [(*entry(PRIORS, prior.kind, "prior", WHO)(*prior.args), prior.power) for prior in priors]
    return np.array(rows, dtype=float).reshape(-1, 5)


def are_normal_mixtures(priors: Sequence[Prior]) -> bool:
    """Whether each is flat, normal or Student-t, as the fast paths need of the coefficients' priors."""
    return bool(np.isin(tabulate(priors)[:, KIND], (FLAT, NORMAL, STUDENT)).all())


def mixing_precisions(table: Array, squared_distances: Array) -> Array:
    """A normal prior's own precision. A Student-t's is its mixing precision's mean, at these distances."""
    precisions, student = 1 / table[:, SCALE] ** 2, table[:, KIND] == STUDENT
    df, scale = table[student][:, [DF, SCALE]].T
    precisions[student] = (df + 1) / (df * scale**2 + squared_distances[student])
    return precisions


@inline
def log_prior(table: Array, row: int, x: float) -> float:
    """The log density at x, up to a constant. Truncation only changes that constant."""
    kind, df, scale, power = table[row, KIND], table[row, DF], table[row, SCALE], table[row, POWER]
    result = 0.0
    if power != 1:
        result, x = (power - 1) * math.log(x), math.exp(power * math.log(x)) if power else math.log(x)
    if kind == FLAT:
        return result
    if kind <= LOGISTIC:
        distance = abs(x - table[row, LOCATION]) / scale
        if kind == NORMAL:
            return result - distance**2 / 2
        if kind == STUDENT:
            return result - (df + 1) / 2 * math.log(1 + distance**2 / df)
        return result - distance - (2 * math.log1p(math.exp(-distance)) if kind == LOGISTIC else 0.0)
    log_x = math.log(x)
    if kind == GAMMA:
        return result + (df - 1) * log_x - scale * x
    if kind == INVERSE_GAMMA:
        return result - (df + 1) * log_x - scale / x
    if kind == LOGNORMAL:
        return result - log_x - ((log_x - table[row, LOCATION]) / scale) ** 2 / 2
    return result + (df - 1) * log_x + (scale - 1) * math.log1p(-x) if kind == BETA else math.nan


def sum_log_priors(table: Array, values: Array) -> float:
    """Each row's at its own value, in Python."""
    return sum(uncompiled(log_prior)(table, row, x) for row, x in enumerate(values))


@inline
def log_prior_slope(table: Array, row: int, x: float) -> float:
    """Of a coefficient's prior, whose power is 1."""
    kind, df, scale, distance = table[row, KIND], table[row, DF], table[row, SCALE], x - table[row, LOCATION]
    if kind <= STUDENT:
        return -distance * (1 + 1 / df) / (scale**2 + distance**2 / df)
    if kind <= LOGISTIC:
        return -(math.copysign(1, distance) if kind == LAPLACE else math.tanh(distance / (2 * scale))) / scale
    if kind == INVERSE_GAMMA:
        return (scale / x - df - 1) / x
    if kind == LOGNORMAL:
        return -(1 + (math.log(x) - table[row, LOCATION]) / scale**2) / x
    return (df - 1) / x - (scale if kind == GAMMA else (scale - 1) / (1 - x))
