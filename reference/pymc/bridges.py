"""Umbrella sampling, which lets NUTS cross between two modes of a group term's SDs.

In one mode the slopes hardly vary. In the other they do, and an SD lies far out in its prior. The program's
`bridge` fills the valley between them, and resampling takes that out again. A poor bridge costs only speed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.optimize import nnls

from trivet.engine import Array

_SPACING = 0.3  # between the survey's stops, and the width of a bump
_NEGLIGIBLE = 15.0  # a mode whose log density is this far below the highest is left out
_SHALLOW = 1.5  # NUTS crosses a valley of this depth unaided


@dataclass(frozen=True)
class Span:
    """Where a term's modes may lie. A point's place is the log of the length of its weighted SDs."""

    columns: list[int]  # of the term's free SDs, among the parameters
    weights: Array
    near: float
    far: float
    levels: int

    def place(self, points: Array) -> Array:
        return np.log(np.linalg.norm(points[..., self.columns] * self.weights, axis=-1))


def height(places: Array, bumps: Array) -> Array:
    """What the program's `bridge` adds to the log density."""
    return _shapes(places, bumps[:, 1], bumps[:, 2]) @ bumps[:, 0]


def survey(
    span: Span, draw: Callable[[Array, Array | None], Array], start: Array | None
) -> tuple[Array, list[Array]]:
    """The bumps that fill a span's valleys, and a point in each mode. `draw(bumps, start)` is a short chain.

    A spring holds a chain at each stop in turn. How far the chain pulls it is the slope of the log density.
    """
    stiffness, wide = 40.0 + 2 * span.levels, 100.0  # the top of one wide bump is a spring
    stops = []
    for anchor in np.arange(span.far, span.near - _SPACING, -_SPACING):
        points = draw(np.array([[stiffness * wide**2, anchor, wide]]), start)
        place, start = span.place(points).mean(), points[-1]
        stops.append((place, stiffness * (place - anchor), start))
    stops.sort(key=lambda stop: stop[0])
    places, slopes, points = map(np.array, zip(*stops, strict=True))
    bumps, modes = fill(places, cumulative_trapezoid(slopes, places, initial=0))
    return bumps, list(points[modes])


def fill(places: Array, log_density: Array) -> tuple[Array, list[int]]:
    """Bumps that raise each valley to its lower rim, and the index of each mode, the highest first."""
    counted = np.where(log_density > log_density.max() - _NEGLIGIBLE, log_density, -np.inf)
    rim = np.minimum(np.maximum.accumulate(counted), np.maximum.accumulate(counted[::-1])[::-1])
    depth = np.maximum(rim - log_density, 0)
    hills = np.split(np.arange(len(places)), np.flatnonzero(np.diff(depth > _SHALLOW)) + 1)[::2]
    modes = sorted((int(hill[log_density[hill].argmax()]) for hill in hills), key=lambda at: -log_density[at])
    if len(modes) == 1:
        return np.empty((0, 3)), modes
    grid = np.arange(places[0], places[-1], _SPACING / 3)
    centres = grid[::3]
    heights = nnls(_shapes(grid, centres, _SPACING), np.interp(grid, places, depth))[0]
    return np.column_stack([heights, centres, np.full_like(centres, _SPACING)])[heights > 0], modes


def resample(heights: Array, count: int) -> Array:
    """Which draws to keep, in their order, so that each counts in proportion to exp(-height)."""
    total = np.cumsum(np.exp(heights.min() - heights))
    return np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])


def _shapes(places: Array, centres: Array, widths: Array | float) -> Array:
    return np.exp(-(((places[..., None] - centres) / widths) ** 2) / 2)
