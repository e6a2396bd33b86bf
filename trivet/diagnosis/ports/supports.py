"""Where one density is zero and the other has mass."""

from dataclasses import dataclass

import numpy as np

from trivet.diagnosis.ports.pair import Pair, moved
from trivet.engine import Array

_NEAR, _FAR = (2, 3, 4, 4.7), (10, 30)  # posterior SDs from the middle
_DROP = 12.0  # the fall in log density at about 5 SDs, beyond which there is no mass to speak of
_MOST_COLUMNS, _TRIED, _GRID, _REFINEMENTS = 100, 4, 200, 3


@dataclass(frozen=True)
class Cut:
    """A fixed bound on one column, which only one side has."""

    side: int
    column: int
    bound: float
    is_upper: bool

    def text(self, pair: Pair) -> str:
        return (
            f"{pair.columns[self.column].name} is cut off {'above' if self.is_upper else 'below'} "
            f"{self.bound:g} in {pair.names[self.side]}, but not in {pair.names[1 - self.side]}: "
            "a truncation, or another bound."
        )


class Outskirts:
    """The draws, and points further out along each column, with the others held or following it."""

    def __init__(self, pair: Pair) -> None:
        self._pair, draws = pair, pair.shared
        varying = np.flatnonzero(pair.free & (draws.std(axis=0) > 0)).tolist()
        columns = sorted(varying, key=lambda at: "[" in pair.columns[at].name)[:_MOST_COLUMNS]
        reaches = np.outer([1, -1], [*_NEAR, *_FAR]).ravel()
        middles = abs(draws - np.median(draws, axis=0)).argmin(axis=0)
        points, origins = [np.empty((0, draws.shape[1]))], []
        for at in columns:
            for way in (direction(pair, at), np.arange(draws.shape[1]) == at):
                points.append(draws[middles[at]] + np.outer(reaches * draws[:, at].std(), way))
                origins += [middles[at]] * len(reaches)
        self.points = np.vstack([*points, draws[:1]])
        self.levels = pair.levels(self.points)
        at_origin = pair.draw_levels[:, np.isfinite(pair.draw_levels[1])][:, [*origins, 0]]
        self._massive = (self.levels > at_origin - _DROP).any(axis=0)

    @property
    def differ(self) -> bool:
        """Whether the densities are anywhere plainly out of step, with mass or without."""
        gaps = self._pair.between(*self.levels)
        departures = gaps.less(gaps.at(-1))
        one_sided = np.isfinite(self.levels).sum(axis=0) == 1
        return bool(one_sided.any() or (abs(departures.value) > departures.slack + 0.01).any())

    def cut(self) -> Cut | None:
        """A bound that moves with other columns, as an order does, may only choose among equal modes."""
        pair = self._pair
        for side in (1, 0):
            lost = pair.draws[~np.isfinite(pair.draw_levels[side])]
            outside = np.vstack([lost[:_TRIED], self.points[self._massive & ~np.isfinite(self.levels[side])]])
            for point in outside[:: max(1, len(outside) // _TRIED)][:_TRIED]:
                if cut := self._cut_towards(side, point):
                    return cut
        return None

    def _cut_towards(self, side: int, outside: Array) -> Cut | None:
        pair, start = self._pair, self._pair.shared[0]
        trials = np.where(np.eye(len(start), dtype=bool), outside, start)
        allowed = np.isfinite(pair.levels(trials))
        for column in np.flatnonzero(~allowed[side] & allowed[1 - side])[:1]:
            inner, outer = self._edge(side, column, start[column], outside[column])
            others = pair.shared[1:13]
            near, beyond = np.isfinite(
                pair.levels(np.array([moved(others, [column], at) for at in (inner, outer)]))
            ).swapaxes(0, 1)
            open_there = beyond[1 - side]
            if open_there.sum() > 2 and near[side][open_there].all() and not beyond[side].any():
                whole = pair.columns[column].kind == "integer"
                return Cut(side, int(column), inner if whole else _shortest(inner, outer), outer > inner)
        return None

    def _edge(self, side: int, column: int, inner: float, outer: float) -> tuple[float, float]:
        """The last value that `side` allows on the way out, and the first that it doesn't."""
        for _ in range(_REFINEMENTS):
            grid = np.linspace(inner, outer, _GRID)
            grid = np.rint(grid) if self._pair.columns[column].kind == "integer" else grid
            line = moved(np.tile(self._pair.shared[0], (_GRID, 1)), [column], grid[:, None])
            first = np.isfinite(self._pair.level(side, line)).argmin()
            inner, outer = float(grid[first - 1]), float(grid[first])
        return inner, outer


def direction(pair: Pair, column: int) -> Array:
    """How the draws' free columns go with a unit of this one."""
    centred = pair.shared - pair.shared.mean(axis=0)
    return pair.free * (centred[:, column] @ centred) / (centred[:, column] @ centred[:, column])


def _shortest(one: float, other: float) -> float:
    middle = (one + other) / 2
    roundings = (0.0, *(float(f"{middle:.{digits}g}") for digits in range(1, 18)))
    return next(value for value in roundings if abs(value - middle) <= abs(one - other))
