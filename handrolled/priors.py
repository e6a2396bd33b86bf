"""Priors as rows of numbers that kernels can read, and their log densities."""

import math
from collections.abc import Sequence

import numpy as np

from trivet.engine import Array
from trivet.model import Prior

from .jit import inline

FLAT, NORMAL, STUDENT, GAMMA, INVERSE_GAMMA = range(5)
# A row's columns. A gamma keeps its shape in DF, and its rate (the inverse gamma, its scale) in SCALE.
KIND, DF, LOCATION, SCALE = range(4)


def _row(prior: Prior) -> tuple[float, ...]:
    match prior.kind:
        case "normal":
            return (NORMAL, math.inf, *prior.args)
        case "student_t":
            return (STUDENT, *prior.args)
        case "cauchy":
            return (STUDENT, 1.0, *prior.args)
        case "exponential":
            return (GAMMA, 1.0, 0.0, prior.args[0])
        case "gamma":
            return (GAMMA, prior.args[0], 0.0, prior.args[1])
        case "inv_gamma":
            return (INVERSE_GAMMA, prior.args[0], 0.0, prior.args[1])
        case "flat" | "constant":
            return (FLAT, math.inf, 0.0, math.inf)
    raise ValueError(f"{prior} is no prior for a single number")


def tabulate(priors: Sequence[Prior]) -> Array:
    return np.array([_row(prior) for prior in priors], dtype=float).reshape(-1, 4)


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
    return -(df + 1) / 2 * math.log(1 + squared / df)


@inline
def log_prior_slope(table: Array, row: int, x: float) -> float:
    """Of a coefficient's prior, which is flat, normal or Student-t."""
    df, distance, scale = table[row, DF], x - table[row, LOCATION], table[row, SCALE]
    return -distance * (1 + 1 / df) / (scale**2 + distance**2 / df)
