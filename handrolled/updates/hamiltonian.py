"""A Hamiltonian proposal for many coordinates that are nearly standard normal.

The standard normal's part of the motion is a rotation, which is exact. Only the rest is integrated in steps.
Casas, Sanz-Serna and Shaw (2022), Split Hamiltonian Monte Carlo revisited.
Derivation: docs/derivations.md, "Many coefficients along a path".
"""

import math

from numpy.random import Generator

from trivet.engine import Array

from ..jit import inline, inner
from ..target import Target, gradient, log_density
from ..vectors import copy, dot
from .accept import accepts

_SHORT_PATHS = 0.1


@inline
def _rotate(x: Array, momentum: Array, angle: float) -> None:
    cos, sin = math.cos(angle), math.sin(angle)
    for i in range(len(momentum)):
        x[i], momentum[i] = cos * x[i] + sin * momentum[i], cos * momentum[i] - sin * x[i]


@inner
def step_along_path(
    target: Target,
    x: Array,
    size: int,
    current: float,
    leaps: int,
    scratch: Array,
    rng: Generator,
) -> tuple[float, bool]:
    """Move x[:size]. `current` is the log density at x. Returns the new one, and whether x moved.

    A quarter turn would make a standard normal's draws independent. A few paths are
    shorter, which frees a chain where the density is steep. `scratch` has three rows as long as x.
    """
    candidate, momentum, slope = scratch[0, : len(x)], scratch[1, :size], scratch[2, :size]
    turn = 0.9 + 0.25 * rng.random() if rng.random() > _SHORT_PATHS else rng.random() ** 2
    angle = turn * math.pi / (2 * leaps)
    copy(x, candidate)
    for i in range(size):
        momentum[i] = rng.standard_normal()
    before = current - dot(momentum, momentum) / 2
    for _ in range(leaps):
        _rotate(candidate, momentum, angle / 2)
        gradient(target, candidate, slope)
        for i in range(size):
            momentum[i] += angle * (slope[i] + candidate[i])
        _rotate(candidate, momentum, angle / 2)
    proposed = log_density(target, candidate)
    if not accepts(proposed - dot(momentum, momentum) / 2 - before, rng):
        return current, False
    copy(candidate, x)
    return proposed, True
