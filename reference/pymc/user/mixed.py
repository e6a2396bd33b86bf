"""Hamiltonian Monte Carlo within Gibbs, for a model with discrete variables, which nutpie can't sample.

PyMC's own step methods do the same in Python, too slowly for a reference.
"""

from math import ceil, pi
from threading import Event
from typing import Any

import numba
import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError
from trivet.scouting import Chain, Task
from trivet.scouting.integers import Moves, propose, wrapping
from trivet.scouting.space import Space

_BLOCK = 200  # draws between looks at whether to stop
_DIVERGENCE = 1000  # an error in the energy


def sample(space: Space, level: Any, both: Any, stopped: Event, task: Task) -> Chain:
    rng, at, free = np.random.default_rng(task.seed), task.start.copy(), np.flatnonzero(~space.whole)
    # The rows of a triangular factor, from `firsts` on. A diagonal one has a single column.
    dense = task.metric.ndim == 2
    factor = np.linalg.cholesky(task.metric) if dense else np.sqrt(task.metric)[:, None]
    firsts = np.arange(len(free)) * (not dense)
    longest = min(ceil(pi / task.step), 2**task.depth) if len(free) else 0
    found = np.empty((task.samples, len(at) + 2))
    lengths = np.ceil(longest * rng.uniform(0.2, 1, task.samples)).astype(int)
    for first in range(0, task.samples, _BLOCK):
        if stopped.is_set():
            raise EngineError("The chain was stopped.")
        rows, count = slice(first, first + _BLOCK), len(found[first : first + _BLOCK])
        noise = rng.standard_normal((count, len(free))), rng.standard_exponential(count)
        steps = task.step * rng.uniform(0.7, 1.1, count)
        leaps = free, np.ascontiguousarray(factor), firsts, steps, lengths[rows], *noise
        _advance(level, both, at, leaps, propose(space, rng, count), *wrapping(space), found[rows])
    errors = np.nan_to_num(found[:, -1], nan=np.inf)
    acceptance = np.exp(-errors.clip(0)).mean() if len(free) else task.acceptance
    return Chain(
        found[:, :-2], found[:, -2], errors > _DIVERGENCE, acceptance, lengths.mean() + space.whole.sum() / 2
    )


@numba.njit(nogil=True)
def _advance(
    level: Any, both: Any, at: Array, leaps: Any, moves: Moves, least: Array, count: Array, found: Array
) -> None:
    """Move `at` on. Each row of `found` gets a draw, its log density, and its error in the energy."""
    free, factor, firsts, steps, lengths, momenta, slacks = leaps
    for draw in range(len(found)):
        (height, gradient), new, momentum = both(at), at.copy(), momenta[draw]
        reached, error, step = height, 0.0, steps[draw]
        for value in momentum:
            error -= value**2 / 2
        for leap in range(lengths[draw] + 1):
            kick = step if 0 < leap < lengths[draw] else step / 2
            for i in range(len(free)):
                for j in range(min(i + 1, factor.shape[1])):
                    momentum[firsts[i] + j] += kick * factor[i, j] * gradient[free[i]]
            if leap == lengths[draw] or not reached > -np.inf:
                break
            for i in range(len(free)):
                for j in range(min(i + 1, factor.shape[1])):
                    new[free[i]] += step * factor[i, j] * momentum[firsts[i] + j]
            reached, gradient = both(new)
        for value in momentum:
            error += value**2 / 2
        error += height - reached
        if error < slacks[draw]:
            height = reached
            for i in free:
                at[i] = new[i]

        for move in range(moves.amount.shape[1]):
            one, other = moves.coordinate[draw, move], moves.partner[draw, move]
            before = at[one], at[other]
            at[one] += moves.amount[draw, move]
            at[other] -= moves.returned[draw, move]
            for i in (one, other):
                at[i] = least[i] + (at[i] - least[i]) % count[i] if count[i] else at[i]
            reached = level(at) if at[one] != before[0] else -np.inf
            if reached - height > moves.threshold[draw, move]:
                height = reached
            else:
                at[one], at[other] = before
        for i in range(len(at)):
            found[draw, i] = at[i]
        found[draw, -2], found[draw, -1] = height, error
