"""Two log densities over the same columns, and the rounding that their difference carries."""

from collections.abc import Callable, Sequence
from math import comb
from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.names import stem
from trivet.runner import Variable

LEAST_POINTS = 8
_ORDER, _STEP = 6, 0.005  # of the differences that measure rounding, as a share of the way to another draw
_SIGMAS = 8


class Side(NamedTuple):
    name: str
    log_density: Callable[[Array], Array]


class Gaps(NamedTuple):
    """The second log density less the first, which is NaN where either density is zero."""

    value: Array
    slack: Array  # how much of it rounding could explain

    def at(self, index: object) -> "Gaps":
        return Gaps(self.value[index], self.slack[index])  # type: ignore[call-overload]

    def less(self, other: "Gaps") -> "Gaps":
        return Gaps(self.value - other.value, self.slack + other.slack)

    def vanish(self, floor: float = 0.0) -> np.ndarray:
        """Along the last axis, whether all are zero but for rounding, and at least half are known."""
        known = np.isfinite(self.value).mean(axis=-1) >= 0.5
        return known & ~(abs(self.value) > self.slack + floor).any(axis=-1)

    def are_level(self, floor: float = 0.0) -> np.ndarray:
        return self.at((..., slice(1, None))).less(self.at((..., slice(1)))).vanish(floor)


class Pair:
    """`points` are the first side's draws, or any others, in random order. Each column is a scalar."""

    def __init__(
        self, first: Side, second: Side, columns: Sequence[Variable], points: Array, rng: np.random.Generator
    ) -> None:
        self.sides, self.names, self.columns = (first, second), (first.name, second.name), columns
        self.rng = rng
        self.variables: dict[str, list[int]] = {}
        for at, column in enumerate(columns):
            self.variables.setdefault(stem(column.name), []).append(at)
        self.free = np.array([column.kind == "interval" for column in columns])  # may move by themselves
        self.real = self.free & [column.support == "real" for column in columns]
        self.positive = self.free & [column.lower >= 0 and column.upper > 1 for column in columns]
        levels = self.levels(points)
        typical = _typical(levels[0])
        self.draws, self.draw_levels = points[typical], levels[:, typical]
        both = np.isfinite(self.draw_levels[1])
        self.shared, self._shared_levels = self.draws[both], self.draw_levels[:, both]
        self.overlap = len(self.shared) >= LEAST_POINTS
        if self.overlap:
            self._sizes = np.maximum(abs(np.median(self._shared_levels, axis=1)), 1)
            self._rounding = self._measure_rounding()

    def levels(self, points: Array) -> Array:
        """[side, ...]: the log densities at points[..., column]. One that is all but zero may underflow."""
        return np.array([self.level(side, points) for side in (0, 1)])

    def level(self, side: int, points: Array) -> Array:
        with np.errstate(all="ignore"):
            found = self.sides[side].log_density(points.reshape(-1, len(self.columns)))
        return np.where(abs(found) < 1e20, found, -np.inf).reshape(points.shape[:-1])

    def gaps(self, points: Array) -> Gaps:
        return self.between(*self.levels(points))

    def between(self, first: Array, second: Array) -> Gaps:
        first, second = (np.where(np.isfinite(levels), levels, np.nan) for levels in (first, second))
        growth = np.maximum(np.maximum(abs(first) / self._sizes[0], abs(second) / self._sizes[1]), 1)
        return Gaps(second - first, self._rounding * growth)

    @property
    def departures(self) -> Array:
        """How far the gap is from its usual value, at each draw that both allow."""
        gaps = self._shared_levels[1] - self._shared_levels[0]
        return abs(gaps - np.median(gaps))

    @property
    def spread(self) -> float:
        """The gap's SD over the draws, or 0 if it is rounding. No mean moves by many more posterior SDs."""
        spread = float(np.sqrt(np.mean(np.sort(self.departures)[:-2] ** 2)))  # two may be freaks
        return spread if spread > self._rounding else 0.0

    def _measure_rounding(self) -> float:
        """High differences along short lines leave only noise, be it single precision's or a solver's."""
        half = min(24, len(self.shared) // 2)
        starts, ends = self.shared[:half], self.shared[half : 2 * half]
        steps = _STEP * np.arange(_ORDER + 1)[:, None, None] * (ends - starts) * self.free
        with np.errstate(invalid="ignore"):
            rough = abs(np.diff(np.subtract(*self.levels(starts + steps)), _ORDER, axis=0))
        rough = rough[np.isfinite(rough)] / np.sqrt(comb(2 * _ORDER, _ORDER))
        single = (self._shared_levels == self._shared_levels.astype(np.float32)).all(axis=1)
        least = 1e-12 + float(self._sizes @ np.where(single, 5e-7, 1e-14))
        return least + _SIGMAS * float(np.quantile(rough, 0.75) if rough.size else 0)


def _typical(levels: Array) -> np.ndarray:
    """Not those of a chain that is stuck where there is no mass."""
    if not (finite := np.isfinite(levels)).any():
        return finite
    middle, high = np.quantile(levels[finite], [0.5, 0.9])
    return levels > middle - 30 - 10 * (high - middle)


def moved(points: Array, columns: Sequence[int] | np.ndarray, values: Array | float) -> Array:
    """A copy of points[..., column], with these values in those columns."""
    points = points.copy()
    points[..., columns] = values
    return points
