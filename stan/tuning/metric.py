"""The scale of each coordinate. Starting from 1 in all, Stan spends most of its gradients on warm-up."""

from collections.abc import Callable

import numpy as np

from trivet.engine import Array

type Gradient = Callable[[Array], Array]

_NUDGE = 1e-5


def from_curvature(gradient: Gradient, point: Array, unscaled: np.ndarray) -> Array:
    """Variances of at most 1 for the `unscaled` coordinates. The rest have been standardised already."""
    columns, variances = np.flatnonzero(unscaled), np.ones(len(point))
    nudged = np.tile(point, (len(columns) + 1, 1))
    nudged[np.arange(len(columns)), columns] += _NUDGE
    slopes = gradient(nudged)
    curvature = (slopes[-1, columns] - slopes[np.arange(len(columns)), columns]) / _NUDGE
    variances[columns] = 1 / np.clip(np.nan_to_num(curvature, posinf=0), 1, 1e8)
    return variances


def from_draws(gradient: Gradient, draws: Array) -> Array | None:
    """The geometric mean of the marginal and conditional variances. None if the draws are stuck."""
    with np.errstate(all="ignore"):
        variances = draws.std(axis=0) / gradient(draws).std(axis=0)
    moved = len(np.unique(draws[:, 0])) > len(draws) / 2
    return variances if moved and np.all((variances > 0) & (variances < np.inf)) else None
