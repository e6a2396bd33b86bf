"""Slice sampling along a line. It needs no tuning, and crosses plateaus and long tails.

Neal (2003), Slice sampling, section 4.2.
Derivation: docs/derivations.md, "A slice along a line".
"""

import math

from numpy.random import Generator

from trivet.engine import Array

from ..jit import inline, inner
from ..target import Target, log_density
from ..vectors import copy

_LEAST_WIDTH = 4.0  # coordinates are logs or have an SD near 1


@inner
def slice_along(
    target: Target,
    x: Array,
    first: int,
    stop: int,
    radial: bool,
    current: float,
    candidate: Array,
    rng: Generator,
) -> float:
    """Add some t to x[first:stop], or if `radial` multiply it by eᵗ, which reaches far into heavy tails.

    `current` is the log density at x, and the new one is returned. `candidate` is scratch space.
    """
    level = current - rng.standard_exponential()
    width = _LEAST_WIDTH * math.exp(rng.standard_exponential() / 1.5)
    left = -width * rng.random()
    right = left + width
    copy(x, candidate)
    while right - left > 1e-12:
        t = left + (right - left) * rng.random()
        factor, shift, log_jacobian = (math.exp(t), 0.0, (stop - first) * t) if radial else (1.0, t, 0.0)
        for i in range(first, stop):
            candidate[i] = factor * x[i] + shift
        proposed = log_density(target, candidate)
        if proposed + log_jacobian > level:
            copy(candidate, x)
            return proposed
        if t < 0:
            left = t
        else:
            right = t
    return current


@inline
def slice_in_turn(
    target: Target, x: Array, start: int, end: int, current: float, spare: Array, rng: Generator
) -> float:
    """Slice along the ray through x[start:end], then one of those at random, then each later coordinate."""
    for at in range(end - 2 if start < end else end, len(x)):
        radial = at == end - 2
        if radial:
            first, stop = start, end
        else:
            first = start + int((end - start) * rng.random()) if at < end else at
            stop = first + 1
        current = slice_along(target, x, first, stop, radial, current, spare, rng)
    return current
