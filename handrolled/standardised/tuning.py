"""The pilot run that fits the approximation and the proposals, once for all of a model's chains.

Its random stream is fixed, so what it finds depends on the model alone. Nothing adapts after it.
"""

import math
from functools import partial

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError

from ..adjusting import (
    FEW_SCALES,
    adjusted_block_step,
    adjusted_leaps,
    adjusted_step,
    block_settings,
    lengthened,
)
from ..chains import autocorrelation_times, generator, pieces, slowest_ranks
from ..priors import SCALE, mixing_precisions
from ..rivals import climb, rival_guesses, rival_starts
from ..scales import AUXILIARY
from ..updates.fitted_proposal import fit_proposal, standard_proposal
from ..updates.mixture import NO_MIXTURE, Mixture, blend, fit_mixture
from . import fitting
from .fitting import Fit
from .problem import Problem
from .walk import BLOCK, PATH, TERMS, Chain, Plan

_CLUSTER_ACCEPTANCE = 0.35  # below which steps are shortened
_NEWTON_STEPS, _LONGEST_LINK_STEP = 50, 4.0
_LEAST_CAUTION = 0.08
_MOST_SWEEPS = 30  # between draws
_FEW_COEFFICIENTS = 12  # more than these may need a path
_WORTH_A_PATH = 0.72  # the block's acceptance, below which one is
_PATH_ACCEPTANCE, _MOST_LEAPS = 0.7, 40
_JUMPS, _JUMP_DF = 4, 5.0


def _most_slices(scales: int) -> float:
    """As a share of sweeps. Among dozens of scales, a slice along each would cost far more than it gains."""
    return 1.0 if scales <= FEW_SCALES else 0.5 / scales


class Pilot:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.rng = problem, generator(0)
        self.noise = np.zeros(problem.effect_count)
        terms = len(problem.clusters)
        # At first the proposal or a path moves only the coefficients, and slices move the scales.
        many = problem.k > _FEW_COEFFICIENTS and not problem.collapses
        self.plan = Plan(
            standard_proposal(0 if many else problem.k),
            step=1.0,
            caution=_LEAST_CAUTION,
            steps=0,
            leaps=4 if many else 0,
            slice_rate=1.0,
            mixture=NO_MIXTURE,
            jumps=0,
            cluster_steps=np.ones(terms),
            repeats=np.ones(terms, np.uint32),
            sweeps=1,
        )
        guess = self._find_mode()
        self._evaluation_cost = problem.evaluation_cost()
        if rivals := rival_guesses(problem.model, problem.scales, guess):
            self._modes = self._explore(guess, rivals)
            self.plan = self.plan._replace(mixture=self._modes, jumps=_JUMPS)
        self._fit_proposal(self._settle())

    def chain(self, plan: Plan, x: Array, noise: Array, rng: np.random.Generator) -> Chain:
        return Chain(self.problem.posterior(*self.fit, noise), plan, x, rng)

    def draw_cost(self, plan: Plan) -> float:
        slices = 8 * plan.slice_rate * (2 + len(self.problem.scales.learnt))
        evaluations = (
            plan.steps
            + plan.jumps
            + 2.5 * plan.leaps
            + slices
            + int(plan.repeats.sum())
            + 2 * len(plan.repeats)
            + 4 * self.problem.mixes
        )
        return self._evaluation_cost * (1 + plan.sweeps * evaluations)

    def _look(self) -> tuple[float, Array]:
        """The log density at x, and [1, parameter] there."""
        draw = np.empty((1, len(self.problem.model.parameters)))
        return self.chain(self.plan._replace(sweeps=0), self.x, self.noise, self.rng).advance(draw), draw

    def _find_mode(self) -> Array:
        """Newton's method for the coefficients and effects, at a guess of the scales. Returns that."""
        problem = self.problem
        eta, values = fitting.first_guess(problem)
        squared_distances = (1e3 * problem.priors[:, SCALE]) ** 2
        for step in range(_NEWTON_STEPS):
            exact = problem.collapses and step > 0
            data = self.fit.data if exact else fitting.tangent_rows(problem, eta, values)
            self.fit: Fit = Fit(data, mixing_precisions(problem.priors, squared_distances))
            self.x = fitting.position_of(problem, values)
            log_density, draw = self._look()
            squared_distances = problem.prior_distances(draw)[0] ** 2
            if exact:
                break
            change = problem.predictors(draw)[0] - eta
            longest = float(abs(change).max())
            if problem.model.located_response is not None:
                longest /= math.sqrt(problem.least_dispersion + values[0, AUXILIARY] ** 2) or 1
            elif step > 0 and longest > _LONGEST_LINK_STEP:
                change *= _LONGEST_LINK_STEP / longest
            eta = eta + change
            if step > 0 and not longest > 0.05:
                break
            fitting.update_sigma(problem, eta, values)
        if not math.isfinite(log_density):
            raise EngineError(
                "The engine 'handrolled' found no point to start from: the posterior density overflows. "
                "Rescale the response or the predictors, or widen the priors."
            )
        return values

    def _explore(self, guess: Array, rivals: dict[int, float]) -> Mixture:
        """Climb from the guess and from its rivals, and fit a component to a short run from each summit."""
        k, scales, components, ends = self.problem.k, self.problem.scales, [], []
        nothing = np.empty((0, len(self.problem.model.parameters)))
        for values in rival_starts(scales, guess, rivals):
            self.x, self.noise[:] = fitting.position_of(self.problem, values), 0
            chain = self.chain(self.plan._replace(sweeps=0), self.x, self.noise, self.rng)
            height = climb(partial(chain.advance, nothing), self.x[k:], scales, rivals)
            trace, _ = self._run(128, self.plan._replace(steps=0 if self.plan.leaps else 3))
            components.append(fit_mixture(trace[:, k:], 1, _JUMP_DF))
            ends.append((height, self.x, self.noise.copy()))
        _, self.x, self.noise = max(ends, key=lambda end: end[0])
        return blend(components, [1] * len(components))

    def _run(self, length: int, plan: Plan, keep: int = 0) -> tuple[Array, Array]:
        """Move on and adjust the steps. Returns the trace of x, and up to `keep` draws spread along it."""
        chain = self.chain(plan, self.x, self.noise, self.rng)
        trace, kept = np.empty((length, len(self.x))), []
        width, cost = len(self.problem.model.parameters), self.draw_cost(plan)
        for piece in pieces(trace, cost):
            draws = np.empty((len(piece), width))
            chain.advance(draws, piece)
            kept.append(draws if keep else draws[:0].copy())
        accepted = (chain.accepted + 0.5) / (length * plan.sweeps + 1)
        scales = len(self.problem.scales.learnt)
        step = adjusted_block_step(plan.step, accepted[BLOCK], scales) if plan.steps else plan.step
        leaps = min(adjusted_leaps(plan.leaps, accepted[PATH], _PATH_ACCEPTANCE), _MOST_LEAPS)
        cluster_steps = np.array(
            [
                adjusted_step(*pair, _CLUSTER_ACCEPTANCE)
                for pair in zip(plan.cluster_steps, accepted[TERMS:], strict=True)
            ]
        )
        repeats = np.minimum(np.ceil(1 / cluster_steps**2), 20).astype(np.uint32)
        self.plan = self.plan._replace(step=step, leaps=leaps, cluster_steps=cluster_steps, repeats=repeats)
        self.acceptance = float(accepted[BLOCK if plan.steps else PATH])
        return trace, np.concatenate(kept)[::-1][:: -(-length // max(keep, 1))]

    def _settle(self) -> Array:
        """Refit the approximation to longer and longer runs, until the scales no longer drift."""
        problem, k = self.problem, self.problem.k
        lengths = [8, 16, 32, 64] if len(problem.clusters) or self.plan.leaps else [8, 32]
        keep = int(np.clip(4e6 / len(problem.origin), 8, 64))
        for at, length in enumerate([*lengths, *[lengths[-1]] * 12]):
            steps = 0 if self.plan.leaps else min(math.ceil((3 + k / 10) / self.plan.step**2), 60)
            plan = self.plan._replace(steps=steps)
            trace, draws = self._run(length, plan, keep)
            before = self.fit, self.x.copy()
            self.fit = fitting.refit(problem, self.fit, draws)
            if not problem.collapses:
                # The refit has moved the mean to where the chain was.
                self.x[:k] = self.rng.standard_normal(k) / 2
            if not math.isfinite(self._look()[0]):
                self.fit, self.x = before
            early, late = trace[: length // 2, k:], trace[length // 2 :, k:]
            if at >= len(lengths) - 1 and (abs(early.mean(0) - late.mean(0)) <= 1.5 * late.std(0)).all():
                break
        return trace

    def _fit_proposal(self, trace: Array) -> None:
        """Bring the scales into the block, fit its proposal, and decide how often to do everything else."""
        k, scales = self.problem.k, len(self.x) - self.problem.k
        effective = len(trace) / autocorrelation_times(trace)
        effective[:k] = 1e-9  # the last refit changed what the coefficients' noise means
        longest = 4096 if self._evaluation_cost < 2e3 else 1024 if self._evaluation_cost < 1e5 else 512
        if self.plan.leaps:
            self._try_without_path(trace, effective)
        lengths = [128, 256] if self.plan.leaps else [128, 512, longest]
        for length in lengths + [longest] * bool(self.plan.jumps):
            trace = self._run_fitted(trace, effective, length)
            effective = length / autocorrelation_times(trace)
        cost = self.draw_cost(self.plan._replace(slice_rate=0.0))
        trace, last = lengthened(trace, slice(k, None), self._run_fitted, cost)
        self._adopt_proposal(trace, len(trace) / autocorrelation_times(trace))
        # Where the proposal fits badly the chain sticks now and then, for longer than a short run shows.
        misfit = max(0.8 - self.acceptance, 0.0) if self.plan.step == 1 else 0.0
        slowest = float(autocorrelation_times(last).max(initial=1))
        # Beside a path, it costs little to guard against a scale's long tail that the pilot never saw.
        guard = 0.25 if (self.plan.leaps and scales) or self.plan.jumps else 0.0
        # Drawn precisions move the coefficients, and their noise doesn't show how slowly.
        wait = max(slowest, slowest_ranks(self._draws[:, :k])) if self.problem.mixes else slowest
        # The mixture can't follow the funnels where a slope's or an intercept's SD nears 0. Chains stick
        # there too seldom for the pilot to see, so they get more slices and more sweeps.
        least_rate = bool(self.plan.jumps) * (min(misfit, 0.5) if self.plan.step == 1 else 0.5)
        slices = 0.003 * slowest**2 + misfit**2 + guard / 2
        # Beside a path the block holds only the scales. One more try makes up for a slight misfit of theirs.
        retry = bool(self.plan.leaps and scales and not self.plan.jumps and 0.1 < misfit < 0.25)
        self.plan = self.plan._replace(
            steps=self.plan.steps + retry,
            caution=min(self.plan.caution + misfit + guard, 0.4),
            slice_rate=min(max(slices / (2 + scales), least_rate), _most_slices(scales)),
            sweeps=min(
                math.ceil(wait / 4 + 4 * misfit * (not retry) + bool(self.plan.jumps) / 2), _MOST_SWEEPS
            ),
        )

    def _run_fitted(self, trace: Array, effective: Array, length: int = 0) -> Array:
        """Fit the proposal to a trace, and make another with it, which by default is as long."""
        self._adopt_proposal(trace, effective)
        length, scales = length or len(trace), len(self.problem.scales.learnt)
        slice_rate = max(16 / length, 0.25 if self.plan.jumps else 0.01)
        plan = self.plan._replace(slice_rate=min(slice_rate, _most_slices(scales)))
        trace, self._draws = self._run(length, plan, keep=length * self.problem.mixes)
        return trace

    def _try_without_path(self, trace: Array, effective: Array) -> None:
        """A path costs several evaluations, so drop it if enough independent proposals are accepted."""
        with_path, self.plan = self.plan, self.plan._replace(leaps=0)
        self._adopt_proposal(trace, effective)
        self._run(128, self.plan._replace(slice_rate=0.0))
        if self.acceptance < _WORTH_A_PATH:
            self.plan = with_path

    def _adopt_proposal(self, trace: Array, effective: Array) -> None:
        k = self.problem.k
        if self.plan.jumps:
            fitted = fit_mixture(trace[:, k:], min(1 + len(trace) // 256, 8), _JUMP_DF)
            self.plan = self.plan._replace(mixture=blend([fitted, self._modes], [0.7, 0.3]))
        proposal = fit_proposal(trace, effective, k, first=k if self.plan.leaps else 0)
        # With group effects or a path, more tries at the block cost little beside the rest of a sweep.
        tries = 2 if len(self.plan.repeats) else 3 if self.plan.leaps else 1
        tries *= bool(len(proposal.root))
        settings = block_settings(self.plan.step, self.plan.caution, tries, trace.shape[1] - k)
        self.plan = self.plan._replace(proposal=proposal, **settings)
