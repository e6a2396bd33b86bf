"""The general sampler's pilot run, which fits its axes and its mixture, and its chains.

The pilot's random stream is fixed, so what it finds depends on the density alone. Nothing adapts after it.
Derivation: docs/derivations.md, "Fitting the axes and the mixture".
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from trivet.engine import Array, Run
from trivet.errors import EngineError
from trivet.system.runtime import serial_blas

from ..chains import generator, pieces, run_chains, slowest_ranks
from ..updates.mixture import NO_MIXTURE, Mixture, blend, component_levels, covariance_of, fit_mixture
from .checks import require_bounded, require_no_ridge
from .supports import Support, are_whole, guess, tabulate, unconstrain
from .walk import ACCEPTED, EVALUATIONS, Chain, LogDensity, Plan, is_compiled

_STARTS, _MOST_ROUNDS = 4, 30
_LENGTHS = 500, 1500, 4000  # of the runs that the mixture is fitted to
_GUARD_SHARE, _GUARD_DF = 0.08, 3.0  # of the components that cover what each start found
_MOST_SWEEPS = 10  # between draws
_WARMUP = 100
_LEAST_SLICES = 0.1


class GeneralSampler:
    """Samples exp(log_density(parameters)), where `parameters` is one array with the `supports` in order.

    `log_density` is a Python function or one compiled by `numba.njit`. It needs no Jacobian. The pilot
    starts at random, and from any `starts`, which are [point, parameter].
    """

    def __init__(
        self, log_density: LogDensity, supports: Sequence[Support], starts: Array | None = None
    ) -> None:
        self.log_density, self._parts = log_density, tabulate(supports)
        self._whole = are_whole(self._parts)
        self._compiled, self._rng = is_compiled(log_density), generator(0)
        self.evaluations = 0  # so far, in the pilot and all chains
        with serial_blas():
            given = [] if starts is None else [unconstrain(self._parts, point) for point in starts]
            traces = [self._settle(x) for x in (*(self._random_start() for _ in range(_STARTS)), *given)]
            self._starts = np.concatenate(traces)
            self.plan = self._fit(traces)

    def _cost(self, plan: Plan) -> float:
        return plan.evaluations * (1e3 if self._compiled else 3e4)

    def _run(self, x: Array, plan: Plan, length: int) -> tuple[Array, float, float]:
        """Move x on. Returns its trace, the log density at the end, and the mixture's acceptance."""
        chain, trace = Chain(self.log_density, self._parts, x, self._rng), np.empty((length, len(x)))
        for piece in list(pieces(trace, self._cost(plan) or 1)):
            level = chain.advance(plan, np.empty((len(piece), chain.width)), piece)
        self.evaluations += int(chain.counts[EVALUATIONS])
        require_bounded(self._parts, trace)
        return trace, level, chain.counts[ACCEPTED] / max(length * plan.sweeps * plan.tries, 1)

    def _axes(self, trace: Array) -> Array:
        """Each coordinate's own axis, and the trace's principal axes, in alternation."""
        covariance = covariance_of(trace)
        sds = np.sqrt(covariance.diagonal())
        variances, directions = np.linalg.eigh(covariance / np.outer(sds, sds))
        given_the_rest = sds / np.sqrt(directions**2 @ (1 / variances))
        own = np.diag(np.maximum(given_the_rest, self._whole))  # an integer's must reach its neighbours
        return np.hstack([own, directions.T * np.sqrt(variances)[:, None] * sds]).reshape(-1, len(sds))

    def _random_start(self) -> Array:
        for reach in 2 * np.geomspace(1, 1e4, 300) ** np.resize([1, 0, -1], 300):
            x = guess(self._parts, reach, self._rng)
            if Chain(self.log_density, self._parts, x, self._rng).level_at(x) > -math.inf:
                return x
        raise EngineError("The log density isn't finite at any of 300 points tried within the supports.")

    def _settle(self, x: Array) -> Array:
        """Slice from x, refitting the axes until they hold. Returns the last run's trace."""
        size = len(x)
        plan = Plan(np.eye(size), float(size), NO_MIXTURE, tries=0, sweeps=1)
        before = None
        for _ in range(_MOST_ROUNDS):
            trace = self._run(x, plan, 30 + 2 * size)[0]
            plan = plan._replace(axes=self._axes(trace), slices=2.0 * size)
            if before is not None:  # in its principal axes, a settled trace has mean 0 and SD 1
                standard = np.linalg.solve(plan.axes[1::2].T, (before - trace.mean(axis=0)).T)
                if np.mean(standard**2, axis=1).max() < 10 and standard.std(axis=1).min() > 0.4:
                    break
            before = trace
        return trace

    def _fit(self, traces: list[Array]) -> Plan:
        """Refit to longer and longer runs. The less the mixture is accepted, the more slices there are."""
        guards = blend([fit_mixture(trace, 1, _GUARD_DF) for trace in traces], [1] * len(traces))
        x, size = traces[0][-1].copy(), len(self._whole)
        plan = Plan(self._axes(traces[0]), 2.0 * size, guards, tries=size + 4, sweeps=1)
        for length in _LENGTHS:
            trace = self._run(x, plan, length)[0]
            plan = plan._replace(mixture=blend([_best_mixture(trace), guards], [1, _GUARD_SHARE]))
            acceptance = self._run(x, plan._replace(slices=0.25, tries=4), 250)[2]
            slices = max(2 * size * (1 - acceptance) ** 8, _LEAST_SLICES)
            tries = min(math.ceil(1 / (acceptance + 1e-3)), 4 + 2 * math.ceil(slices))
            plan = plan._replace(axes=self._axes(trace), slices=slices, tries=tries)
        require_no_ridge(self._parts, trace)
        return plan._replace(sweeps=min(math.ceil(slowest_ranks(trace) / 4), _MOST_SWEEPS))

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        """Each chain starts from a point that one of the pilot's starts reached."""
        rngs = map(generator, seeds)
        chains = [
            Chain(self.log_density, self._parts, np.array(rng.choice(self._starts)), rng) for rng in rngs
        ]
        plan, advances = self.plan, [partial(chain.advance, self.plan) for chain in chains]
        run = partial(run_chains, parameters=chains[0].width, cost=self._cost(plan), threaded=self._compiled)
        early = run(advances, _WARMUP if warmup is None else warmup)
        before = sum(chain.counts[ACCEPTED] for chain in chains)
        draws = run(advances, samples)
        for chain in chains:
            chain.require_defined()
        counts = np.sum([chain.counts for chain in chains], axis=0)
        self.evaluations += int(counts[EVALUATIONS])
        acceptance = (counts[ACCEPTED] - before) / (len(chains) * samples * plan.sweeps * plan.tries)
        return Run(draws, early, {"all parameters": float(acceptance)})


def _best_mixture(trace: Array) -> Mixture:
    """The number of components and the tails that, fitted to half of the trace, best predict the rest."""
    early, late = np.array_split(trace, 2)

    def score(choice: tuple[int, float]) -> float:
        return float(np.logaddexp.reduce(component_levels(fit_mixture(early, *choice), late)[0]).mean())

    counts = [count for count in (1, 2, 4, 8) if count == 1 or 15 * count * trace.shape[1] <= len(early)]
    dfs = 5.0, 10.0 + 2 * trace.shape[1]
    return fit_mixture(trace, *max(((count, df) for count in counts for df in dfs), key=score))
