"""The general sampler's pilot run, which fits its axes and its mixture, and its chains.

The pilot's random stream is fixed, so what it finds depends on the density alone. Nothing adapts after it.
Derivation: docs/derivations.md, "Fitting the axes and the mixture".
"""

import math
from collections.abc import Sequence
from functools import partial
from itertools import islice

import numpy as np

from trivet.engine import Array, Run
from trivet.errors import EngineError
from trivet.system.runtime import serial_blas

from ..chains import generator, pieces, run_chains, slowest_ranks
from ..updates.mixture import (
    NO_MIXTURE,
    Mixture,
    blend,
    component_levels,
    covariance_of,
    fit_mixture,
    mixture_of,
)
from .checks import require_bounded, require_falling_tails, require_no_ridge
from .peaks import other_peaks
from .supports import Support, are_whole, guess, tabulate, unconstrain
from .walk import ACCEPTED, EVALUATIONS, Chain, LogDensity, Plan, is_compiled
from .warp import Warp, fit_warp, no_warp, straighten

_STARTS, _MOST_PEAKS, _MOST_ROUNDS = 3, 6, 30
_LENGTHS = 300, 1000, 4000, 16_000  # of the runs that the mixture is fitted to
_MOST_FOR_A_RUN = {False: 3e5, True: 3e6}  # evaluations, for the last of them, by whether it is compiled
_GUARD_SHARE, _GUARD_DF = 0.08, 3.0  # of the components that cover the tails, and what each start found
_MOST_SWEEPS = 10  # between draws
_WARMUP = 100
_LEAST_SLICES = 0.2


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
            self._require_proper(traces[0])
            probe = Chain(log_density, self._parts, traces[0][-1], self._rng)
            for peak in islice(other_peaks(probe.level_at, self._parts, traces, self._rng), _MOST_PEAKS):
                traces.append(self._settle(peak))
            self.evaluations += int(probe.counts[EVALUATIONS])
            self._starts = np.concatenate(traces)
            self.plan = self._fit(traces)

    def _cost(self, plan: Plan) -> float:
        return plan.evaluations * (1e3 if self._compiled else 3e4)

    def _run(self, x: Array, plan: Plan, length: int) -> tuple[Array, Array, float]:
        """Move x on. Returns its trace, the log density along it, and the mixture's acceptance."""
        chain, rows = Chain(self.log_density, self._parts, x, self._rng), np.empty((length, len(x) + 1))
        for piece in list(pieces(rows, self._cost(plan) or 1)):
            chain.advance(plan, np.empty((len(piece), chain.width)), piece)
        self.evaluations += int(chain.counts[EVALUATIONS])
        require_bounded(self._parts, trace := rows[:, :-1])
        return trace, rows[:, -1], chain.counts[ACCEPTED] / max(length * plan.sweeps * plan.tries, 1)

    def _require_proper(self, trace: Array) -> None:
        chain = Chain(self.log_density, self._parts, trace[-1], self._rng)
        require_falling_tails(self._parts, chain.level_at, trace)
        require_no_ridge(self._parts, trace)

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
        plan = Plan(no_warp(size), np.eye(size), float(size), NO_MIXTURE, tries=0, sweeps=1)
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
        x, size = traces[0][-1].copy(), len(self._whole)

        def guards(warp: Warp) -> Mixture:
            each = [fit_mixture(straighten(warp, trace)[0], 1, _GUARD_DF) for trace in traces]
            return blend(each, [1] * len(each))

        plan = Plan(no_warp(size), self._axes(traces[0]), 2.0 * size, guards(no_warp(size)), size + 4, 1)
        for length in _LENGTHS:
            if length > _LENGTHS[2] and length * plan.evaluations > _MOST_FOR_A_RUN[self._compiled]:
                break
            trace, levels, _ = self._run(x, plan, length)
            time = slowest_ranks(trace)
            warp = _best_warp([fit_warp(trace, length / time, self._whole), no_warp(size)], trace)
            zs, log_jacobians = straighten(warp, trace)
            parts = _best_mixture(zs, levels + log_jacobians), _broad(zs), guards(warp)
            mixture = blend(parts, [1, _GUARD_SHARE, _GUARD_SHARE / 2])
            plan = Plan(warp, self._axes(zs), 0.25, mixture, tries=4, sweeps=1)
            acceptance = self._run(x, plan, 250)[2]
            slices = max(2 * size * (1 - acceptance) ** 3.5, _LEAST_SLICES)
            tries = min(math.ceil(1 / (acceptance + 1e-3)), 4 + 2 * math.ceil(slices))
            plan = plan._replace(slices=slices, tries=tries)
        self._require_proper(trace)
        return plan._replace(sweeps=min(math.ceil(time / 4), _MOST_SWEEPS))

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


def _broad(points: Array) -> Mixture:
    """One wide component with long tails, for wherever the draws so far haven't been."""
    root = np.linalg.cholesky(covariance_of(points)) * (1 + 1 / np.sqrt(points.shape[1]))
    return mixture_of(np.ones(1), np.full(1, _GUARD_DF), points.mean(axis=0)[None], root[None])


def _best_warp(warps: Sequence[Warp], trace: Array) -> Warp:
    """The one under which a single t fits best. A warp may bend a narrow ridge that was straight."""

    def misfit(warp: Warp) -> float:
        zs, log_jacobians = straighten(warp, trace)
        proposed = component_levels(fit_mixture(zs[:: len(zs) // 2000 + 1], 1, 6.0 + zs.shape[1]), zs)[0][0]
        return float(np.mean(log_jacobians - proposed))

    return min(warps, key=misfit)


def _best_mixture(points: Array, levels: Array) -> Mixture:
    """The number of components and the tails that, fitted to half of the points, suit the rest best.

    A chain sticks where the density is far above the proposal's, so that ratio's mean is what is kept low.
    """
    half, size = len(points) // 2, points.shape[1]

    def misfit(mixture: Mixture) -> float:
        log_ratios = levels[half:] - np.logaddexp.reduce(component_levels(mixture, points[half:])[0])
        return float(np.logaddexp.reduce(np.minimum(log_ratios, np.quantile(log_ratios, 0.999))))

    def fitted(some: Array, count: int) -> list[Mixture]:
        own = fit_mixture(some, count, 6.0 + size)
        return [
            mixture_of(own.weights, np.full(count, df), own.means, own.roots)
            for df in (4.0, 6.0 + size, 20.0 + 4 * size)
        ]

    counts = [count for count in (1, 3, 8, 16) if count == 1 or 15 * count * size <= half]
    misfits = [[misfit(one) for one in fitted(points[:half], count)] for count in counts]
    best, tails = np.unravel_index(np.argmin(misfits), np.shape(misfits))
    return fitted(points, counts[best])[tails]
