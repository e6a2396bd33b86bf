"""The trapezoid rule over the scales' axes, on a grid that is widened and refined until it checks out.

The integrands are analytic and decay, so the rule's error falls geometrically with the step: halving
the step at least squares it. A grid is accepted when its even and odd nodes agree.
"""

from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from trivet.engine import Array

from .conditional import Conditional
from .design import refuse

NEGLIGIBLE = 26.0  # log units below the peak
_WALL = 30.0  # how far past the modes a tail is followed, in log units
_LONGEST_STEP = 0.3
# By the number of axes: the search for modes (half-width, step), and the even-odd tolerance.
_SEARCH = {1: (30.0, 0.1), 2: (22.0, 0.6), 3: (14.0, 1.0)}
_TOLERANCE = {1: 1e-6, 2: 1e-4, 3: 5e-4}
_MOST_MODES = 40
_MOST_NODES = 600_000
_MOST_ENTRIES = 5_000_000  # nodes that count × parameters


@dataclass(frozen=True)
class Grid:
    """A box of nodes, and the conditional posterior at those that count."""

    axes: list[Array]
    log_density: Array  # over the whole box
    index: NDArray[np.intp]  # [axis, node]
    points: Array  # [axis, node]
    weights: Array  # [node], summing to 1
    means: Array  # [quantity, node]: the coefficients and effects, then the named scales
    variances: Array  # [quantity, node]


def integrate(conditional: Conditional) -> tuple[Grid, Array, Array]:
    """The grid, and each quantity's posterior mean and SD, NaN where its integral diverges."""
    if not conditional.dimensions:
        point = np.zeros((0, 1))
        means, variances = conditional.moments(point)
        return (
            Grid([], np.zeros(()), point.astype(np.intp), point, np.ones(1), means, variances),
            means[:, 0],
            variances[:, 0] ** 0.5,
        )

    box = _Box(conditional)
    while True:
        grid = box.grid()
        mean, sd = _moments(grid, box.walled)
        coarse = _even_odd_gaps(grid, mean, sd) > _TOLERANCE[conditional.dimensions]
        if not coarse.any():
            conditional.require_precision(grid.points[:, grid.weights > 1e-7])
            return grid, mean, sd
        box.steps[coarse] *= 0.7


def lattice(axes: list[Array]) -> Array:
    """[axis, point] for every combination."""
    return np.stack(np.meshgrid(*axes, indexing="ij")).reshape(len(axes), -1)


class _Box:
    """The limits and steps of a grid that holds every mode, and the tails of every second moment."""

    def __init__(self, conditional: Conditional) -> None:
        self._conditional = conditional
        modes, steps = (np.array(found) for found in zip(*_find_modes(conditional), strict=True))
        heights = conditional.log_density(modes.T)
        self._top, self._peak = modes[heights.argmax()], heights.max()
        self._centre, spread = _quantities(conditional, self._top[:, None])
        self._spread = np.where(spread > 0, spread, self._centre**2)
        counting = self._reach(modes.T, heights) > -NEGLIGIBLE - 10
        modes, self.steps = modes[counting], steps[counting].min(axis=0)
        self._limits = np.array([modes.min(axis=0) - 5 * self.steps, modes.max(axis=0) + 5 * self.steps])
        self._walls = self._limits + np.array([[-_WALL], [_WALL]])
        self.walled: set[tuple[int, int]] = set()  # (end, axis)

    def grid(self) -> Grid:
        while sum(self._extend(end, axis) for end in (0, 1) for axis in range(len(self.steps))):
            pass
        axes = self._axes()
        points = lattice(axes)
        density = self._conditional.log_density(points)
        # A second moment grows no faster than the square of the largest scale.
        growth = 2 * (points - self._top[:, None]).max(axis=0).clip(min=0)
        counts = np.flatnonzero(density + growth > self._peak - NEGLIGIBLE)
        if len(counts) * len(self._centre) > _MOST_ENTRIES:
            refuse("its scales need too many nodes for this many parameters")
        weights = np.exp(density[counts] - density.max())
        shape = [len(axis) for axis in axes]
        index = np.array(np.unravel_index(counts, shape))
        moments = _quantities(self._conditional, points[:, counts])
        return Grid(axes, density.reshape(shape), index, points[:, counts], weights / weights.sum(), *moments)

    def _axes(self) -> list[Array]:
        first, last = np.round((self._limits - self._top) / self.steps)
        if prod(last - first + 1) > _MOST_NODES:
            refuse("the posterior of its scales is too irregular to integrate quickly")
        return [
            t + h * np.arange(a, b + 1) for t, h, a, b in zip(self._top, self.steps, first, last, strict=True)
        ]

    def _extend(self, end: int, axis: int) -> bool:
        """Move one face of the box outwards until nothing on it counts."""
        moved, outwards = False, 2 * end - 1
        while (end, axis) not in self.walled:
            axes = self._axes()
            stride = max(2, len(axes[axis]) // 6) * self.steps[axis]
            axes[axis] = axes[axis][[-end]]
            face = lattice(axes)
            if self._reach(face, self._conditional.log_density(face)).max() < -NEGLIGIBLE:
                break
            self._limits[end, axis] += outwards * stride
            moved = True
            if outwards * (self._limits[end, axis] - self._walls[end, axis]) > 0:
                self._limits[end, axis] = self._walls[end, axis]
                self.walled.add((end, axis))
        return moved

    def _reach(self, points: Array, density: Array) -> Array:
        """The log of the largest integrand at each point, relative to its size at the highest mode."""
        reach = density - self._peak
        if (near := reach > -NEGLIGIBLE - 2 * _WALL - 20).any():
            means, variances = _quantities(self._conditional, points[:, near])
            second = ((means - self._centre) ** 2 + variances) / self._spread
            reach[near] += np.log(second.max(axis=0, initial=1))
        return reach


def _quantities(conditional: Conditional, points: Array) -> tuple[Array, Array]:
    means, variances = conditional.moments(points)
    scales = conditional.values(points)
    return np.vstack([means, scales]), np.vstack([variances, np.zeros_like(scales)])


def _find_modes(conditional: Conditional) -> list[tuple[Array, Array]]:
    """Each local maximum, with steps that resolve it.

    A mode can be very narrow, but its basin is about a log unit wide or holds a prior's centre.
    """
    width, step = _SEARCH[conditional.dimensions]
    axes = []
    for marks in conditional.landmarks():
        low, high = min(marks) - width / 3, max(marks) + width
        even = np.arange(low, high, max(step, (high - low) / 1000 ** (1 / conditional.dimensions) / 6))
        distinct = abs(even[:, None] - marks).min(axis=1) > step / 4
        axes.append(np.union1d(even[distinct], np.round(marks, 9)))
    points = lattice(axes)
    density = conditional.log_density(points).reshape([len(axis) for axis in axes])
    padded = np.pad(density, 1, constant_values=-np.inf)
    highest = np.isfinite(density)
    for corner in product(range(3), repeat=density.ndim):
        highest &= (
            density >= padded[tuple(slice(c, c + n) for c, n in zip(corner, density.shape, strict=True))]
        )
    starts = points[:, highest.ravel()].T
    if not 0 < len(starts) <= _MOST_MODES:
        refuse("the posterior of its scales has no clear mode")
    return [_climb(conditional, start) for start in starts]


def _climb(conditional: Conditional, point: Array) -> tuple[Array, Array]:
    """Move to the best of a small grid around `point`, shortening each step until it resolves the peak."""
    size = len(point)
    offsets, units = lattice([np.arange(-2.0, 3)] * size), 5 ** np.arange(size)[::-1]
    middle, steps = offsets.shape[1] // 2, np.full(size, _LONGEST_STEP)
    for _ in range(300):
        around = point[:, None] + steps[:, None] * offsets
        density = conditional.log_density(around)
        if density.max() > density[middle]:
            point = around[:, density.argmax()]
            continue
        bend = (2 * density[middle] - density[middle - units] - density[middle + units]).clip(min=1e-9)
        if bend.max() < 0.4:
            return point, steps
        steps *= np.sqrt(0.35 / bend).clip(0.25, 1)
        if steps.min() < 1e-7:
            break
    refuse("the posterior of its scales is improper, or has a mode too sharp to resolve")


def _moments(grid: Grid, walled: set[tuple[int, int]]) -> tuple[Array, Array]:
    heaviest = grid.means[:, [grid.weights.argmax()]]
    second = (grid.means - heaviest) ** 2 + grid.variances
    if _diverges(grid, np.ones((1, len(grid.weights))), walled).any():
        refuse("the posterior of its scales is improper")
    shift = (grid.means - heaviest) @ grid.weights
    mean = np.where(_diverges(grid, np.sqrt(second), walled), np.nan, heaviest[:, 0] + shift)
    return mean, np.sqrt(np.where(_diverges(grid, second, walled), np.nan, second @ grid.weights - shift**2))


def _diverges(grid: Grid, integrands: Array, walled: set[tuple[int, int]]) -> Array:
    """Which of [integrand, node] have no finite mean. Far out, each is a power of the scale."""
    diverges = unsettled = np.zeros(len(integrands), dtype=bool)
    for end, axis in walled:
        step = grid.axes[axis][1] - grid.axes[axis][0]
        depth = len(grid.axes[axis]) - 1 - grid.index[axis] if end else grid.index[axis]
        edge, outer, inner = (
            integrands @ (grid.weights * (depth == round(distance / step))) for distance in (0, 6, 10)
        )
        total = integrands @ grid.weights
        diverges = diverges | ((outer > 0.98 * inner) & (outer > 1e-15 * total))
        unsettled = unsettled | (edge / step > 1e-7 * total)
    if (unsettled & ~diverges).any():
        refuse("the posterior of its scales has too heavy a tail to integrate")
    return diverges


def _even_odd_gaps(grid: Grid, mean: Array, sd: Array) -> Array:
    """For each axis, the most that a rule with twice the step changes a moment or a probability."""
    signs = (1 - 2 * (grid.index % 2)).T * grid.weights[:, None]
    finite = np.isfinite(sd)
    standard = (grid.means[finite] - mean[finite, None]) / sd[finite, None]
    second = standard**2 + grid.variances[finite] / sd[finite, None] ** 2
    gaps = [signs.sum(axis=0, keepdims=True), standard @ signs, second @ signs / 10]
    heavy, normal = grid.weights > 1e-10, grid.variances.all(axis=1)
    means, sds = grid.means[normal][:, heavy], np.sqrt(grid.variances[normal][:, heavy])
    top = [grid.weights[heavy].argmax()]
    for cut in (-1.5, 0.5, 2.0):
        gaps.append(ndtr((means[:, top] + cut * sds[:, top] - means) / sds) @ signs[heavy] / 10)
    return abs(np.vstack(gaps)).max(axis=0)
