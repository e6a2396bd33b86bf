"""Metropolis proposals for a program's integers, which take turns with its continuous coordinates."""

from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.scouting.space import Space

_LEAST_MOVES = 12  # in one draw
_UNBOUNDED = 100  # the range over which an integer without bounds may move at once


class Moves(NamedTuple):
    """All are [draw, move]. A move adds `amount` to one coordinate, and takes `returned` from its partner.

    A value past one of two bounds wraps round to the other. The move is made if the log density changes by
    more than `threshold`.
    """

    coordinate: np.ndarray
    amount: Array
    partner: np.ndarray
    returned: Array
    threshold: Array


def propose(space: Space, rng: np.random.Generator, draws: int) -> Moves:
    """Each is symmetric. Moves in pairs keep a total, as the counts of a multinomial must."""
    places, spans = np.flatnonzero(space.whole), np.diff(space.limits, axis=0)[0]
    sweep = np.tile(np.arange(len(places)), -(-_LEAST_MOVES // len(places)))
    pairs = (len(sweep) + 3) // 4 if len(places) > 1 else 0
    which = np.hstack([np.tile(sweep, (draws, 1)), rng.integers(len(places), size=(draws, pairs))])
    reach = np.where(np.isfinite(spans), spans, _UNBOUNDED)[which]
    amount = np.floor((reach + 1) ** rng.random(which.shape)) * rng.choice([-1, 1], which.shape)
    amount *= rng.random(which.shape) < 0.9  # or two equally likely values would only alternate
    offset = np.floor(len(places) ** rng.random(which.shape)).astype(int)  # most often a neighbour
    returned = amount * (np.arange(which.shape[1]) >= len(sweep))
    partner = places[(which + offset) % len(places)]
    return Moves(places[which], amount, partner, returned, -rng.standard_exponential(which.shape))


def wrapping(space: Space) -> tuple[Array, Array]:
    """For each coordinate, the least value and the number of values, or 0 where it doesn't wrap."""
    least, count = np.zeros((2, len(space.whole)))
    bounded = np.isfinite(space.limits).all(axis=0)
    least[space.whole] = np.where(bounded, space.limits[0], 0)
    count[space.whole] = np.where(bounded, np.diff(space.limits, axis=0)[0] + 1, 0)
    return least, count
