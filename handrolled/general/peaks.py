"""A search for other modes: climb from far and wide, and see where that ends."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from scipy.optimize import minimize

from trivet.engine import Array

from .supports import are_whole, guess

_REACHES = (3.0, 10.0, 30.0, 100.0)  # of the starts: around 0 in plain units, and around a known mode in SDs
_EACH = 4
_GRADIENTS = 30  # in a climb
_APART = 6.0  # SDs, in some coordinate
_NEGLIGIBLE = 20.0  # a fall in the log density


def other_peaks(
    level_at: Callable[[Array], float], parts: np.ndarray, traces: Sequence[Array], rng: np.random.Generator
) -> Iterator[Array]:
    """High points that are far from all the `traces`, to which the caller adds as it explores each."""
    centre, sds = traces[0].mean(axis=0), traces[0].std(axis=0) + 1e-100
    lowest = max(level_at(trace[-1]) for trace in traces) - _NEGLIGIBLE
    free = ~are_whole(parts)
    for reach in _REACHES:
        for _ in range(_EACH):
            wide, step = guess(parts, reach, rng), reach * sds * rng.uniform(-1, 1, len(sds))
            for start in (wide, np.where(free, centre + step, wide)):
                peak = _climb(level_at, start, sds, free)
                known = (abs(peak - trace.mean(axis=0)) <= _APART * trace.std(axis=0) for trace in traces)
                if level_at(peak) > lowest and not any(near.all() for near in known):
                    yield peak


def _climb(level_at: Callable[[Array], float], start: Array, sds: Array, free: np.ndarray) -> Array:
    if not (free.any() and level_at(start) > -np.inf):
        return start

    def moved(steps: Array) -> Array:
        x = start.copy()
        x[free] += sds[free] * steps
        return x

    def depth(steps: Array) -> float:
        level = level_at(moved(steps))
        return -level if level > -1e100 else 1e100

    options = {"maxfun": _GRADIENTS * (free.sum() + 1), "eps": 1e-5, "gtol": 0.05}
    with np.errstate(all="ignore"):
        return moved(minimize(depth, np.zeros(free.sum()), method="L-BFGS-B", options=options).x)
