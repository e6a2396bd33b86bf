"""Marginal quantiles from the grid: normal mixtures for coefficients, a sinc series for scales."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtr, ndtri, sici

from trivet.engine import Array

from .conditional import Conditional
from .grid import Grid

type Distribution = Callable[[Array], tuple[Array, Array]]  # x -> (probability below, density)

_ROOT_TWO_PI = np.sqrt(2 * np.pi)
_SMALLEST = 1e-14  # a tail probability below it is rounding
_SUBDIVISIONS = 3


def mixture_quantiles(grid: Grid, count: int, levels: Array) -> Array:
    """[quantity, level] for the first `count` quantities."""
    dimensions = len(grid.axes)
    order = np.argsort(grid.weights)
    nodes = order[np.cumsum(grid.weights[order]) > (1e-13 if dimensions < 2 else 1e-8)]
    weights = grid.weights[nodes] / grid.weights[nodes].sum()
    tolerance = 1e-8 if dimensions < 2 else 1e-5
    quantiles = np.empty((count, len(levels)))
    for j in range(count):
        centre, unit = grid.means[j, nodes[-1]], np.sqrt(grid.variances[j, nodes[-1]])
        means, sds = (grid.means[j, nodes] - centre) / unit, np.sqrt(grid.variances[j, nodes]) / unit
        reach = np.arcsinh((abs(means) + 8 * sds).max())
        knots = 2 * np.sinh(np.concatenate([[-reach], np.linspace(-1.8, 1.8, 9), [reach]]))
        quantiles[j] = centre + unit * _invert(_mixture(weights, means, sds), knots, levels, tolerance)
    return quantiles


def scale_quantiles(grid: Grid, conditional: Conditional, axis: int, levels: Array) -> Array:
    """Interpolating a density needs a shorter step than integrating it, so this axis is subdivided."""
    nodes = grid.axes[axis]
    step = (nodes[1] - nodes[0]) / _SUBDIVISIONS
    heavy = grid.weights > 1e-14
    mass = np.empty((len(nodes), _SUBDIVISIONS))
    for part in range(_SUBDIVISIONS):
        points = grid.points[:, heavy].copy()
        points[axis] += part * step
        density = np.exp(conditional.log_density(points) - grid.log_density.max())
        mass[:, part] = np.bincount(grid.index[axis, heavy], density, len(nodes))
    used = np.flatnonzero(mass)
    weights, places = mass.ravel()[used] / mass.sum(), nodes[0] + step * used

    def distribution(x: Array) -> tuple[Array, Array]:
        distance = (x[:, None] - places) / step
        return 0.5 + sici(np.pi * distance)[0] @ weights / np.pi, np.sinc(distance) @ weights / step

    inner = np.interp(ndtr(np.linspace(-4.5, 4.5, 19)), np.cumsum(weights), places)
    return conditional.scales[axis].value(
        _invert(distribution, np.union1d(inner, places[[0, -1]]), levels, 1e-7)
    )


def _mixture(weights: Array, means: Array, sds: Array) -> Distribution:
    heights = weights / sds / _ROOT_TWO_PI

    def distribution(x: Array) -> tuple[Array, Array]:
        standard = (x[:, None] - means) / sds
        return ndtr(standard) @ weights, np.exp(-0.5 * standard**2) @ heights

    return distribution


def _invert(distribution: Distribution, knots: Array, levels: Array, tolerance: float) -> Array:
    """Interpolate x against the normal score of its probability, which is nearly a straight line.

    An interval that holds a level is halved until a cubic through its ends predicts its middle.
    """

    def tabulate(x: Array) -> Array:
        below, density = distribution(x)
        score = ndtri(below.clip(_SMALLEST, 1 - _SMALLEST))
        return np.array([x, score, np.exp(-0.5 * score**2) / _ROOT_TWO_PI / density.clip(min=1e-100)])

    scores = ndtri(levels)
    table = tabulate(knots)
    above = np.searchsorted(np.maximum.accumulate(table[1]), scores).clip(1, len(knots) - 1)
    low, high = table[:, above - 1], table[:, above]  # [x, score or slope; level]
    pending = np.arange(len(levels))
    for _ in range(120):
        if not len(pending):
            break
        a, b = low[:, pending], high[:, pending]
        places, which = np.unique((a[0] + b[0]) / 2, return_inverse=True)
        middle = tabulate(places)[:, which]
        value, slope = _cubic(a, b, middle[1])
        width = b[1] - a[1]
        error = (abs(value - middle[0]) + abs(slope - middle[2]) * width / 8) / middle[2]
        settled = ((error < tolerance) & (width < 1.5)) | (width < tolerance)
        right = scores[pending] > middle[1]
        low[:, pending], high[:, pending] = np.where(right, middle, a), np.where(right, b, middle)
        pending = pending[~settled]
    return _cubic(low, high, scores)[0].clip(low[0], high[0])


def _cubic(low: Array, high: Array, score: Array) -> tuple[Array, Array]:
    """The value and slope at `score` of Hermite's cubic through two (x, score, slope) ends."""
    width = (high[1] - low[1]).clip(min=1e-15)
    t, chord = (score - low[1]) / width, (high[0] - low[0]) / width
    square, cube = 3 * chord - 2 * low[2] - high[2], low[2] + high[2] - 2 * chord
    return low[0] + width * t * (low[2] + t * (square + t * cube)), low[2] + t * (2 * square + 3 * t * cube)
