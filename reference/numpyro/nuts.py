"""NumPyro's NUTS at a given tuning, taking turns with Metropolis moves of any integers."""

from collections.abc import Callable
from threading import Event
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro.infer.hmc_util import build_tree, euclidean_kinetic_energy, velocity_verlet

from trivet.errors import EngineError
from trivet.scouting import Chain, Task
from trivet.scouting.integers import propose, wrapping
from trivet.scouting.space import Space
from trivet.scouting.tuning import MOST_DENSE

from .tracing import BLOCK, Compiled, padded

_DEEPEST = 10


class Nuts:
    def __init__(self, space: Space, level: Callable[[Any], Any]) -> None:
        self._space, self._level, self._free = space, level, np.flatnonzero(~space.whole)
        self._block = Compiled(self._draws)

    def sample(self, stopped: Event, task: Task) -> Chain:
        space, rng, at, found = self._space, np.random.default_rng(task.seed), task.start, []
        # One form of metric for every task, so that it is compiled once.
        metric = (
            np.diag(task.metric) if task.metric.ndim == 1 and len(task.metric) <= MOST_DENSE else task.metric
        )
        factor = np.linalg.cholesky(metric) if metric.ndim == 2 else np.sqrt(metric)
        for first in range(0, task.samples, BLOCK):
            if stopped.is_set():
                raise EngineError("The chain was stopped.")
            count = min(BLOCK, task.samples - first)
            moves = [padded(part) for part in propose(space, rng, count)] if space.whole.any() else []
            settings = int(rng.integers(2**31)), factor, float(task.step), task.depth
            found.append(self._block(at, count, moves, *settings)[:count])
            at = found[-1][-1, :-4]
        rows = np.vstack(found)
        levels, diverged, accepted, leaps = rows[:, -4:].T
        acceptance = accepted.mean() if len(self._free) else task.acceptance
        return Chain(rows[:, :-4], levels, diverged > 0, acceptance, leaps.mean() + space.whole.sum() / 2)

    def _draws(self, at: Any, count: Any, moves: Any, seed: Any, *tuning: Any) -> Any:
        """Each row is a draw, its log density, and how NUTS did."""

        def draw(row: Any, state: Any) -> Any:
            at, found = state
            key = jax.random.fold_in(jax.random.key(seed), row)
            at, *statistics = (
                self._leap(at, key, *tuning) if len(self._free) else (at, self._level(at), 0, 1, 0)
            )
            if moves:
                (at, statistics[0]), _ = jax.lax.scan(
                    self._move, (at, statistics[0]), [m[row] for m in moves]
                )
            return at, found.at[row].set(jnp.concatenate([at, jnp.array(statistics, float)]))

        return jax.lax.fori_loop(0, count, draw, (at, jnp.zeros((BLOCK, len(at) + 4))))[1]

    def _leap(self, at: Any, key: Any, factor: Any, step: Any, depth: Any) -> tuple[Any, ...]:
        """NUTS sees standardised steps from `at`."""

        def moved(steps: Any) -> Any:
            return at.at[self._free].add(factor @ steps if factor.ndim == 2 else factor * steps)

        start, update = velocity_verlet(lambda steps: -self._level(moved(steps)), euclidean_kinetic_energy)
        (kick, choice), size = jax.random.split(key), len(self._free)
        state = start(jnp.zeros(size), jax.random.normal(kick, (size,)))
        tree = build_tree(
            update,
            euclidean_kinetic_energy,
            state,
            jnp.ones(size),
            step,
            choice,
            max_tree_depth=(depth, _DEEPEST),
        )
        acceptance = tree.sum_accept_probs / tree.num_proposals
        return moved(tree.z_proposal), -tree.z_proposal_pe, tree.diverging, acceptance, tree.num_proposals

    def _move(self, state: Any, move: Any) -> Any:
        (at, level), (one, amount, other, returned, threshold) = state, move
        least, count = wrapping(self._space)
        new = at.at[one].add(amount).at[other].add(-returned)
        new = jnp.where(count > 0, least + (new - least) % np.maximum(count, 1), new)
        reached = self._level(new)
        accepted = reached - level > threshold
        return (jnp.where(accepted, new, at), jnp.where(accepted, reached, level)), None
