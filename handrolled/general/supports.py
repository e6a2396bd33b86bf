"""The map from coordinates x, which run over all real numbers, to parameters within their supports.

Derivation: docs/derivations.md, "Supports".
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trivet.engine import Array

from ..jit import inner

_INTERVAL, _INTEGER, _SIMPLEX = range(3)
_PART = np.dtype([("kind", np.int64), ("size", np.int64), ("lower", np.float64), ("upper", np.float64)])


class Interval(NamedTuple):
    """One real number strictly between its bounds. `Interval()` is any, and `Interval(0)` a positive one."""

    lower: float = -math.inf
    upper: float = math.inf


class Integer(NamedTuple):
    """One whole number, which may be at either bound."""

    lower: float = -math.inf
    upper: float = math.inf


class Simplex(NamedTuple):
    """`size` positive numbers that add up to 1."""

    size: int


type Support = Interval | Integer | Simplex


def tabulate(supports: Sequence[Support]) -> np.ndarray:
    kinds = {Interval: _INTERVAL, Integer: _INTEGER}
    rows = [(_SIMPLEX, s.size, 0, 1) if isinstance(s, Simplex) else (kinds[type(s)], 1, *s) for s in supports]
    return np.array(rows, _PART)


def of_coordinates(parts: np.ndarray) -> np.ndarray:
    """Each coordinate's row of the table. A simplex has one coordinate fewer than its size."""
    return np.repeat(parts, parts["size"] - (parts["kind"] == _SIMPLEX))


def columns_of_coordinates(parts: np.ndarray) -> np.ndarray:
    """The parameter that each coordinate stands for. A simplex's last has none."""
    return np.delete(np.arange(parts["size"].sum()), np.cumsum(parts["size"])[parts["kind"] == _SIMPLEX] - 1)


def are_whole(parts: np.ndarray) -> np.ndarray:
    return of_coordinates(parts)["kind"] == _INTEGER


def guess(parts: np.ndarray, reach: float, rng: np.random.Generator) -> Array:
    """Coordinates within `reach` of 0, but an integer's anywhere between its bounds, or else near one."""
    own = of_coordinates(parts)
    x = rng.uniform(-reach, reach, len(own))
    for at in np.flatnonzero(are_whole(parts)):
        lower, upper = own[at]["lower"], own[at]["upper"] + 1
        if math.isfinite(upper - lower):
            x[at] = rng.uniform(lower, upper)
        elif math.isfinite(lower) or math.isfinite(upper):
            x[at] = lower + abs(x[at]) if math.isfinite(lower) else upper - abs(x[at])
    return x


def unconstrain(parts: np.ndarray, values: Array) -> Array:
    """The coordinates of a point within the supports."""
    own, x = of_coordinates(parts), values[columns_of_coordinates(parts)]
    last = np.repeat(values[np.cumsum(parts["size"]) - 1], parts["size"] - (parts["kind"] == _SIMPLEX))
    with np.errstate(all="ignore"):
        above, below = np.log(x - own["lower"]), np.log(own["upper"] - x)
        has_lower, has_upper = np.isfinite(own["lower"]), np.isfinite(own["upper"])
        cases = [
            own["kind"] == _SIMPLEX,
            own["kind"] == _INTEGER,
            has_lower & has_upper,
            has_lower,
            has_upper,
        ]
        return np.select(cases, [np.log(x / last), x + 0.5, above - below, above, below], x)


@inner
def constrain(parts: np.ndarray, x: Array, values: Array) -> float:
    """Write the parameters at x, and return the log Jacobian. It is -∞ where they leave their supports."""
    log_jacobian, i, at = 0.0, 0, 0  # i counts coordinates, and `at` parameters
    for part in range(len(parts)):
        kind, size = parts[part]["kind"], parts[part]["size"]
        lower, upper = parts[part]["lower"], parts[part]["upper"]
        if kind == _SIMPLEX:
            total = 0.0
            for j in range(size):
                values[at + j] = math.exp(x[i + j]) if j < size - 1 else 1.0
                total += values[at + j]
            for j in range(size):
                values[at + j] /= total
                log_jacobian += math.log(values[at + j])
            inside = log_jacobian > -math.inf
        elif kind == _INTEGER:
            values[at] = np.floor(x[i])
            inside = lower <= values[at] <= upper
        else:
            if lower > -math.inf and upper < math.inf:
                values[at] = lower + (upper - lower) / (1 + math.exp(-x[i]))
                log_jacobian -= abs(x[i]) + 2 * math.log1p(math.exp(-abs(x[i])))
            elif lower > -math.inf or upper < math.inf:
                values[at] = lower + math.exp(x[i]) if lower > -math.inf else upper - math.exp(x[i])
                log_jacobian += x[i]
            else:
                values[at] = x[i]
            inside = lower < values[at] < upper
        if not inside:
            return -math.inf
        i, at = i + size - (kind == _SIMPLEX), at + size
    return log_jacobian
