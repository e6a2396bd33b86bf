"""The priors' scales given θ itself, which needs no rows and no factorisation.

The other updates hold θ's noise fixed. Where that ties the scales down, this doesn't, and the reverse.
Yu and Meng (2011), To center or not to center: that is not the question.
Derivation: docs/derivations.md, "Scales given the effects".
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array

from .. import target
from ..jit import implements, inner
from ..updates.slice import slice_along
from .spreads import Spreads, exponent, local_log_density, weigh


class Centred(NamedTuple):
    """The density of x, which is the scales' position, or if `local` isn't negative that one's log."""

    spreads: Spreads
    sums: Array  # from `find_sums`
    local: int
    # The rest is scratch space.
    values: Array
    weights: Array
    phis: Array


@implements(target.log_density, Centred)
def _log_density(given: Centred, x: Array) -> float:
    if given.local >= 0:
        half_square = given.sums[len(given.sums) - len(given.spreads.locals) + given.local]
        result = local_log_density(given.spreads, given.local, given.values, half_square, x[0])
    else:
        result = weigh(given.spreads, x, given.values, given.weights, given.phis)
        result += exponent(given.weights, given.sums)
    return result if result < math.inf else -math.inf


@inner
def step_centred(
    given: Centred, position: Array, movable: np.ndarray, scratch: Array, rng: Generator
) -> None:
    """Slice each local scale, and then each of position[movable]. `scratch` has two rows, none shorter."""
    spreads, sums, _, values, weights, phis = given
    target.log_density(given, position)  # which fills `values`
    for turn in range(len(spreads.locals) + len(movable)):
        is_local = turn < len(spreads.locals)
        one = Centred(spreads, sums, turn if is_local else -1, values, weights, phis)
        x, at = (scratch[1][:1], 0) if is_local else (position, movable[turn - len(spreads.locals)])
        if is_local:
            x[0] = math.log(spreads.locals[turn])
        slice_along(one, x, at, at + 1, False, target.log_density(one, x), scratch[0][: len(x)], rng)
        if is_local:
            spreads.locals[turn] = math.exp(x[0])
