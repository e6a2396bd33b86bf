"""Umbrella sampling, which lets NUTS cross between two modes of a group term's SDs.

In one mode the slopes hardly vary. In the other they do, and an SD lies far out in its prior. The program's
`bridge` fills the valley between them, and resampling takes that out again. A poor bridge costs only speed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import NDArray

from trivet.engine import Array

_SPACING = 0.3  # between the survey's stops
_MOST_EXTRA_STOPS = 20
_WIDE = 100.0  # the top of a bump this wide is a spring
_NEGLIGIBLE = 20.0  # a mode whose log density is this far below the highest is left out
_SHALLOW = 1.5  # NUTS crosses a valley of this depth unaided


@dataclass(frozen=True)
class Span:
    """Where a term's modes may lie. A point's place is the log of the length of its weighted SDs.

    They are in units of sigma, if there is one. At a given SD, sigma could itself have two modes.
    """

    columns: list[int]  # of the term's free SDs, among the parameters
    weights: Array
    sigma: list[int]  # its column, or none
    near: float
    far: float
    levels: int

    def place(self, points: Array) -> Array:
        length = np.linalg.norm(points[:, self.columns] * self.weights, axis=1)
        return np.log(length / points[:, self.sigma].prod(axis=1))


def height(places: Array, bumps: Array) -> Array:
    """What the program's `bridge` adds to the log density."""
    return _shapes(places, bumps[:, 1], bumps[:, 2]) @ bumps[:, 0]


def survey(
    span: Span, draw: Callable[[Array, Array | None], Array], start: Array | None
) -> tuple[Array, list[Array]]:
    """The bumps that fill a span's valleys, and a point in each mode. `draw(bumps, start)` is a short chain.

    A spring holds a chain at each stop in turn. How far the chain pulls it is the slope of the log density.
    """

    def stop(anchor: float, stiffness: float, start: Array | None) -> tuple[float, float, Array]:
        points = draw(np.array([[stiffness * _WIDE**2, anchor, _WIDE]]), start)
        place = span.place(points).mean()
        return place, stiffness * (place - anchor), points[-1]

    stiffness, stops = 100.0 + 4 * span.levels, []
    for anchor in np.arange(span.far, span.near - _SPACING, -_SPACING):
        stops.append(stop(anchor, stiffness, start))
        start = stops[-1][2]
    for _ in range(_MOST_EXTRA_STOPS):  # where the slope changes fast, as it does at the bottom of a valley
        stops.sort(key=lambda found: found[0])
        places, slopes, points = map(np.array, zip(*stops, strict=True))
        widths, bends = np.diff(places), np.diff(slopes)
        at = np.argmax(widths * bends)
        if widths[at] * bends[at] < _SHALLOW:
            break
        firm = stiffness + 4 * bends[at] / widths[at]
        stops.append(stop(places[at : at + 2].mean() - slopes[at : at + 2].mean() / firm, firm, points[at]))
    bumps, modes = fill(places, scipy.integrate.cumulative_trapezoid(slopes, places, initial=0))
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
    grid = np.interp(np.arange(0, len(places) - 1, 0.25), np.arange(len(places)), places)
    widths = np.gradient(places)
    heights = scipy.optimize.nnls(_shapes(grid, places, widths), np.interp(grid, places, depth))[0]
    return np.column_stack([heights, places, widths])[heights > 0], modes


def resample(heights: Array, count: int) -> NDArray[np.intp]:
    """Which draws to keep, in their order, so that each counts in proportion to exp(-height)."""
    total = np.cumsum(np.exp(heights.min() - heights))
    return np.searchsorted(total, (np.arange(count) + 0.5) / count * total[-1])


def _shapes(places: Array, centres: Array, widths: Array) -> Array:
    return np.exp(-(((places[..., None] - centres) / widths) ** 2) / 2)
