"""Signs that a log density can't be sampled as it is written."""

import math
from collections.abc import Callable

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError

from .supports import are_whole, columns_of_coordinates, of_coordinates

_FURTHEST = 1e30
_NARROWEST_RIDGE = 1e-11  # the least eigenvalue of the coordinates' correlations
_NEGLIGIBLE = 10.0  # a fall in the log density beyond which there is no mass to speak of
_BISECTIONS = 12


class ImproperError(EngineError):
    """The draws of these columns run off without limit."""

    def __init__(self, columns: list[int]) -> None:
        super().__init__(columns)
        self.columns = columns

    def __str__(self) -> str:
        return "The draws run off without limit, so the density seems to be improper."


class UndefinedError(EngineError):
    """The log density is NaN or +∞, or raises, at a point that can't be passed over."""

    def __init__(self, point: Array) -> None:
        super().__init__(point)
        self.point = point

    def __str__(self) -> str:
        return f"The log density is undefined at {self.point}."


def require_bounded(parts: np.ndarray, trace: Array) -> None:
    """Of trace[draw, coordinate]."""
    if (far := ~(abs(trace).max(axis=0) < _FURTHEST)).any():
        raise ImproperError(columns_of_coordinates(parts)[far].tolist())


def require_falling_tails(parts: np.ndarray, level_at: Callable[[Array], float], trace: Array) -> None:
    """Along each coordinate, compare the mass around two far points with that among the draws."""
    x, own = trace[-1], of_coordinates(parts)
    start, level = level_at(x), list[int]()

    def mass(at: int, place: float, spread: float) -> float:
        moved = np.where(np.arange(len(x)) == at, place, x)
        return level_at(moved) + math.log(spread) - start

    for at, (bounds, whole) in enumerate(
        zip(own[["lower", "upper"]].tolist(), are_whole(parts), strict=True)
    ):
        finite, sd = np.isfinite(bounds).sum(), trace[:, at].std() or 1.0
        for way in (-1, 1):
            if finite and not whole:  # a log or a logit, which overflows soon after these
                near, far = (mass(at, way * reach, 1) for reach in ((200, 400) if finite == 1 else (20, 30)))
            else:
                near, far = (mass(at, x[at] + way * reach * sd, reach) for reach in (1e6, 1e10))
            level += [at] * (near > -_NEGLIGIBLE and far > near - 0.1)
    if level:
        raise ImproperError(columns_of_coordinates(parts)[sorted(set(level))].tolist())


def require_no_ridge(parts: np.ndarray, trace: Array) -> None:
    """Along a level ridge, the draws spread until it is too narrow for floating-point numbers."""
    sds = trace.std(axis=0)
    if len(sds) > 1 and len(trace) > 4 * len(sds) and sds.all():
        _, singular, directions = np.linalg.svd((trace - trace.mean(axis=0)) / sds, full_matrices=False)
        if singular[-1] ** 2 / len(trace) < _NARROWEST_RIDGE:
            raise ImproperError(columns_of_coordinates(parts)[abs(directions[-1]) > 0.05].tolist())


def edge_with_mass(level_at: Callable[[Array], float], inside: Array, undefined: Array) -> Array | None:
    """Where the density stops being defined on the way from `inside`, if it hasn't yet fallen away there.

    `level_at` gives NaN where it is undefined. Far out in a tail, that is only overflow.
    """
    start = level = level_at(inside)
    for _ in range(_BISECTIONS):
        middle = (inside + undefined) / 2
        if math.isnan(found := level_at(middle)):
            undefined = middle
        elif found > start - _NEGLIGIBLE:
            inside, level = middle, found
        else:
            return None
    return undefined if level > start - _NEGLIGIBLE else None
