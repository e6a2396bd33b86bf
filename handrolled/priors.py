"""Priors as rows of numbers that kernels can read, and their log densities."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from trivet.engine import Array
from trivet.errors import entry
from trivet.model import Prior

from .jit import inline, uncompiled

FLAT, NORMAL, STUDENT, GAMMA, INVERSE_GAMMA = range(5)
# A row's columns. A gamma keeps its shape in DF, and its rate (the inverse gamma, its scale) in SCALE.
KIND, DF, LOCATION, SCALE = range(4)

WHO = "The hand-written sampler"

# Each prior's row, from its arguments in Stan's order. `log_prior` has each KIND's density.
PRIORS: dict[str, Callable[..., tuple[float, ...]]] = {
    "flat": lambda: (FLAT, math.inf, 0, math.inf),
    "constant": lambda *_: (FLAT, math.inf, 0, math.inf),
    "normal": lambda location, scale: (NORMAL, math.inf, location, scale),
    "student_t": lambda df, location, scale: (STUDENT, df, location, scale),
    "cauchy": lambda location, scale: (STUDENT, 1, location, scale),
    "exponential": lambda rate: (GAMMA, 1, 0, rate),
    "gamma": lambda shape, rate: (GAMMA, shape, 0, rate),
    "inv_gamma": lambda shape, scale: (INVERSE_GAMMA, shape, 0, scale),
}


def tabulate(priors: Sequence[Prior]) -> Array:
    rows = [entry(PRIORS, prior.kind, "prior", WHO)(*prior.args) for prior in priors]
    return np.array(rows, dtype=float).reshape(-1, 4)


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
    kind, df, scale = table[row, KIND], table[row, DF], table[row, SCALE]
    if kind == FLAT:
        return 0.0
    if kind == GAMMA:
        return (df - 1) * math.log(x) - scale * x
    if kind == INVERSE_GAMMA:
        return -(df + 1) * math.log(x) - scale / x
    squared = ((x - table[row, LOCATION]) / scale) ** 2
    if kind == NORMAL:
        return -squared / 2
    return -(df + 1) / 2 * math.log(1 + squared / df) if kind == STUDENT else math.nan


def sum_log_priors(table: Array, values: Array) -> float:
    """Each row's at its own value, in Python."""
    return sum(uncompiled(log_prior)(table, row, x) for row, x in enumerate(values))


@inline
def log_prior_slope(table: Array, row: int, x: float) -> float:
    """Of a coefficient's prior, which is flat, normal or Student-t."""
    df, distance, scale = table[row, DF], x - table[row, LOCATION], table[row, SCALE]
    return -distance * (1 + 1 / df) / (scale**2 + distance**2 / df)
