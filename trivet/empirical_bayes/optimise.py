"""The global maximum of a function of ξ, and whether it lies on a boundary or along a flat ridge."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np
from scipy.optimize import minimize

from trivet.engine import Array

from .scales import Coordinates, Xi

_SAME = 1e-7  # heights closer than this are taken as equal
_FLAT = 1e-3  # a curvature below it may be that of a level ridge
_STEP = 1e-4
_WORST = -1e100


@dataclass(frozen=True)
class Optimum:
    xi: Xi
    boundary: tuple[str, ...]
    undetermined: tuple[str, ...]  # other values of these do as well


def maximise(objective: Callable[[Xi], float], coordinates: Coordinates, *, valleys: bool) -> Optimum:
    """Scan each coordinate's whole range and climb from the best, in turn, then try the boundaries.

    `valleys` scans on past a deep fall, for an objective that stays accurate at extreme scales.
    """
    search = _Search(objective, coordinates, valleys)
    x = search.scan(coordinates.start())
    for _ in range(5):
        x = search.climb(x)
        if (scanned := search.scan(x)) is x:
            break
        x = scanned

    held: list[int] = []
    names = coordinates.names
    # Scales first: a correlation means nothing once one of its SDs is 0.
    for j in sorted(range(len(x)), key=lambda j: coordinates.is_angle(names[j])):
        edge, best = _with(x, j, coordinates.nearest_edge(names[j], x[j])), search.height(x)
        if search.height(edge) > best - 2:
            edge = search.climb(edge, [*held, j])
            if _as_high(search.height(edge), best):
                x, held = edge, [*held, j]

    undetermined = tuple(names[j] for j in sorted(search.ridge(x)))
    return Optimum(coordinates.natural(x), tuple(names[j] for j in sorted(held)), undetermined)


class _Search:
    def __init__(self, objective: Callable[[Xi], float], coordinates: Coordinates, valleys: bool) -> None:
        self._objective, self._coordinates, self._valleys = objective, coordinates, valleys

    def height(self, x: Array) -> float:
        try:
            with np.errstate(all="ignore"):
                value = self._objective(self._coordinates.natural(x))
        except np.linalg.LinAlgError:
            return _WORST
        return min(value, -_WORST) if value > _WORST else _WORST

    def scan(self, x: Array) -> Array:
        """A better point that differs in whole coordinates, or else `x` itself."""
        best = self.height(x)
        for j, name in enumerate(self._coordinates.names):
            for value in self._coordinates.scan(name):
                height = self.height(trial := _with(x, j, value))
                if height > best + 1e-5:
                    x, best = trial, height
                elif height < best - 30 and value > abs(x[j]) + 1 and not self._valleys:
                    break
        return x

    def climb(self, x: Array, held: Collection[int] = ()) -> Array:
        moving = [j for j in range(len(x)) if j not in held]
        if not moving:
            return x

        def depth(part: Array) -> float:
            return -self.height(_with(x, moving, part))

        def slope(part: Array) -> Array:
            return np.array([depth(part + h) - depth(part - h) for h in _STEP * np.eye(len(part))]) / (
                2 * _STEP
            )

        with np.errstate(all="ignore"):
            found = minimize(
                depth, x[moving], jac=slope, method="BFGS", options={"gtol": 2e-6, "xrtol": 1e-9}
            )
        return _with(x, moving, found.x) if found.fun <= depth(x[moving]) else x

    def ridge(self, x: Array) -> set[int]:
        """The coordinates that differ at other points as high as `x`."""
        moved: set[int] = set()
        for j, step in product(self._flat_directions(x), (0.3, -0.3)):
            if j not in moved:
                other = self.climb(_with(x, j, x[j] + step), [j])
                if _as_high(self.height(other), self.height(x)):
                    moved |= set(np.flatnonzero(abs(other - x) > 1e-3))
        return moved

    def _flat_directions(self, x: Array) -> list[int]:
        step, middle = 2e-3, self.height(x)

        def bend(direction: Array) -> float:
            return (
                2 * middle - self.height(x + step * direction) - self.height(x - step * direction)
            ) / step**2

        units = np.eye(len(x))
        hessian = np.diag([bend(unit) for unit in units])
        for j, k in combinations(range(len(x)), 2):
            hessian[j, k] = hessian[k, j] = (bend(units[j] + units[k]) - hessian[j, j] - hessian[k, k]) / 2
        # Differencing errs in proportion to the curvatures, so large ones are scaled down to 1.
        scale = np.sqrt(hessian.diagonal().clip(min=1))
        curvatures, directions = np.linalg.eigh(hessian / np.outer(scale, scale))
        return list(np.flatnonzero((abs(directions[:, abs(curvatures) < _FLAT]) > 0.05).any(axis=1)))


def _as_high(height: float, best: float) -> bool:
    return height >= best - _SAME - 1e-13 * abs(best)


def _with(x: Array, where: int | list[int], values: Array | float) -> Array:
    changed = x.copy()
    changed[where] = values
    return changed
