"""Freeing a number of its bounds, which may be infinite. The program's `bounded` is the way back."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import expit

from trivet.engine import Array


def _log_gaps(x: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> tuple[Array, Array]:
    below, above = np.subtract(x, lower), np.subtract(upper, x)
    return np.log(np.where(np.isinf(lower), 1, below)), np.log(np.where(np.isinf(upper), 1, above))


def freed(x: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Array:
    below, above = _log_gaps(x, lower, upper)
    return np.where(np.isinf(lower), np.where(np.isinf(upper), x, above), below - above)


def bounded(z: Array | float, lower: float, upper: float) -> Array:
    if np.isinf(upper):
        return np.asarray(z) if np.isinf(lower) else lower + np.exp(z)
    return upper - np.exp(z) if np.isinf(lower) else lower + (upper - lower) * expit(z)


def log_slope(x: ArrayLike, lower: ArrayLike, upper: ArrayLike) -> Array:
    """The log of how fast x moves with its free form."""
    width = np.subtract(upper, lower)
    return np.add(*_log_gaps(x, lower, upper)) - np.log(np.where(np.isinf(width), 1, width))


def inside(x: ArrayLike, lower: ArrayLike, upper: ArrayLike, margin: ArrayLike) -> Array:
    """x, moved to at least `margin` from each bound as far as there is room."""
    margin = np.minimum(margin, np.subtract(upper, lower) / 4)
    return np.clip(x, np.add(lower, margin), np.subtract(upper, margin))
