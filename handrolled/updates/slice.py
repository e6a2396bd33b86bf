"""Slice sampling of one coordinate. It needs no tuning, and crosses plateaus and long tails.

Neal (2003), Slice sampling, section 4.2.
Derivation: docs/derivations.md, "A slice along one coordinate".
"""

import math

from numpy.random import Generator

from trivet.engine import Array

from ..jit import inner
from ..target import Target, log_density

_LEAST_WIDTH = 4.0  # coordinates are logs or have an SD near 1


@inner
def slice_coordinate(target: Target, x: Array, coordinate: int, current: float, rng: Generator) -> float:
    """Move x[coordinate]. `current` is the log density at x, and the new one is returned."""
    level, start = current - rng.standard_exponential(), x[coordinate]
    width = _LEAST_WIDTH * math.exp(rng.standard_exponential() / 1.5)
    left = start - width * rng.random()
    right = left + width
    while right - left > 1e-12:
        x[coordinate] = left + (right - left) * rng.random()
        proposed = log_density(target, x)
        if proposed > level:
            return proposed
        if x[coordinate] < start:
            left = x[coordinate]
        else:
            right = x[coordinate]
    x[coordinate] = start
    return current
