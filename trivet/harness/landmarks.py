"""A density's values in and around its draws. They show whether a stored posterior is still its own."""

from dataclasses import dataclass

import numpy as np

from trivet.engine import Array
from trivet.runner import columns_of
from trivet.targets import Target

_STRETCHES = (1.1, 0.1, -1, 1.5, 0.5, 2.5, -2, 4, 6, 10)  # of a draw's distance from the mean
_FAR = 4  # times an extreme's distance from the mean, or about 15 SDs
_TRIED = 256  # draws that are stretched, besides the extremes
_DEPTH = 300  # further below the highest landmark than this, a right density may underflow


@dataclass(frozen=True)
class Landmarks:
    points: Array
    values: Array

    @classmethod
    def of(cls, target: Target, draws: Array, count: int) -> "Landmarks | None":
        """Up to `count` of each kind, from draws[draw, parameter], where a fingerprint isn't enough.

        Draws and their extremes show mass that is later taken away. Mass that is added shows only where no
        draw goes: beyond a wall that the density puts up within its supports, or out in the open.
        """
        if not (target.volatile and target.log_density):
            return None
        own = draws[:, : len(columns_of(target.variables))]
        extremes = own[np.column_stack([own.argmin(axis=0), own.argmax(axis=0)]).ravel()]
        mean, tried = own.mean(axis=0), _spaced(own, _TRIED)
        stretches = np.r_[np.full(len(extremes), _STRETCHES[0]), np.resize(_STRETCHES, len(tried))]
        around = _stretched(target, np.vstack([extremes, tried]), mean, stretches[:, None])
        walled = ~np.isfinite(_values(target, around))
        kinds = [own, extremes, around[walled], around[~walled], _along_axes(target, extremes, mean)]
        points = np.unique(_supported(target, np.vstack([_spaced(kind, count) for kind in kinds])), axis=0)
        return cls(points, _values(target, points))

    def shift(self, target: Target) -> float | None:
        """The constant since added to the log density there, or None if it has changed otherwise."""
        then, now = (np.where(v < np.inf, v, -np.inf) for v in (self.values, _values(target, self.points)))
        top, new_top = then.max(initial=-np.inf), now.max(initial=-np.inf)
        if not np.isfinite([top, new_top]).all():
            return 0.0 if top == new_top else None
        allowed = 1e-8 + 1e-12 * abs(top)
        if abs(np.maximum(now - new_top, -_DEPTH) - np.maximum(then - top, -_DEPTH)).max() > allowed:
            return None
        return float(new_top - top) if abs(new_top - top) > allowed else 0.0


def _values(target: Target, points: Array) -> Array:
    """A Python function that raises an error where no sampler goes has no density there."""
    density = target.unbounded_density or target.log_density
    assert density
    with np.errstate(all="ignore"):
        return density(points) if len(points) else np.empty(0)


def _spaced(points: Array, count: int) -> Array:
    return points[np.linspace(0, len(points) - 1, min(count, len(points))).astype(int)]


def _stretched(target: Target, points: Array, mean: Array, stretches: Array) -> Array:
    """Stretching about the mean keeps a simplex's sum. An integer is rounded outwards."""
    moved = points + (stretches - 1) * (points - mean)
    whole = np.where(moved > mean, np.ceil(moved), np.floor(moved))
    return _supported(target, np.where(_integers(target), whole, moved))


def _along_axes(target: Target, extremes: Array, mean: Array) -> Array:
    """Each extreme, taken much further in its own parameter alone, if that isn't tied to others."""
    free = [one.kind in ("interval", "integer") for one in target.variables for _ in one.columns]
    return _stretched(target, extremes, mean, np.where(np.diag(free).repeat(2, axis=0), _FAR, 1))


def _supported(target: Target, points: Array) -> Array:
    lower, upper = np.transpose([target.bounds[name] for name in columns_of(target.variables)])
    closed, strictly = (lower <= points) & (points <= upper), (lower < points) & (points < upper)
    return points[np.where(_integers(target), closed, strictly).all(axis=1)]


def _integers(target: Target) -> list[bool]:
    return [one.kind == "integer" for one in target.variables for _ in one.columns]
