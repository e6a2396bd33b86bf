"""The pilot run that fits the approximation and the proposals, once for all of a model's chains.

Its random stream is fixed, so what it finds depends on the model alone. Nothing adapts after it.
"""

import math
from statistics import NormalDist

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError

from . import fitting
from .chains import generator, pieces
from .fitting import Fit
from .problem import Problem
from .updates.fitted_proposal import fit_proposal, standard_proposal
from .walk import Chain, Plan

_BLOCK_ACCEPTANCE, _CLUSTER_ACCEPTANCE = 0.25, 0.35  # below which steps are shortened
_NEWTON_STEPS, _LONGEST_LINK_STEP = 50, 4.0
_LEAST_CAUTION = 0.08
_MOST_SWEEPS = 30  # between draws


class Pilot:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.rng = problem, generator(0)
        self.noise = np.zeros(problem.effect_count)
        terms = len(problem.clusters)
        # At first the proposal moves only the coefficients, and slices move the scales.
        self.plan = Plan(
            standard_proposal(problem.k),
            1.0,
            _LEAST_CAUTION,
            2,
            1.0,
            np.ones(terms),
            np.ones(terms, np.uint32),
            1,
        )
        self._find_mode()
        self._evaluation_cost = problem.evaluation_cost()
        self._fit_proposal(self._settle())

    def chain(self, plan: Plan, x: Array, noise: Array, rng: np.random.Generator) -> Chain:
        return Chain(self.problem.posterior(*self.fit, noise), plan, x, rng)

    def draw_cost(self, plan: Plan) -> float:
        slices = 8 * plan.slice_rate * (2 + len(self.problem.scales.learnt))
        evaluations = plan.steps + slices + int(plan.repeats.sum()) + 2 * len(plan.repeats)
        return self._evaluation_cost * (1 + plan.sweeps * evaluations)

    def _look(self) -> tuple[float, Array]:
        """The log density at x, and [1, parameter] there."""
        draw = np.empty((1, len(self.problem.model.parameters)))
        return self.chain(self.plan._replace(sweeps=0), self.x, self.noise, self.rng).advance(draw), draw

    def _find_mode(self) -> None:
        """Newton's method for the coefficients and effects, at a first guess of the scales."""
        problem = self.problem
        eta, values = fitting.first_guess(problem)
        squared_distances = (1e3 * problem.priors[:, -1]) ** 2
        for step in range(_NEWTON_STEPS):
            exact = problem.collapses and step > 0
            data = self.fit.data if exact else fitting.tangent_rows(problem, eta, values)
            self.fit: Fit = Fit(data, fitting.stand_ins(problem, squared_distances))
            self.x = fitting.position_of(problem, values)
            log_density, draw = self._look()
            squared_distances = problem.prior_distances(draw)[0] ** 2
            if exact:
                break
            change = problem.predictors(draw)[0] - eta
            longest = float(abs(change).max())
            if problem.model.family in ("gaussian", "student"):
                longest /= math.sqrt(problem.dispersions(values)[0])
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
        step = _adjusted(plan.step, accepted[0], _BLOCK_ACCEPTANCE)
        cluster_steps = np.array(
            [
                _adjusted(*pair, _CLUSTER_ACCEPTANCE)
                for pair in zip(plan.cluster_steps, accepted[1:], strict=True)
            ]
        )
        repeats = np.minimum(np.ceil(1 / cluster_steps**2), 20).astype(np.uint32)
        self.plan = self.plan._replace(step=step, cluster_steps=cluster_steps, repeats=repeats)
        self.acceptance = float(accepted[0])
        return trace, np.concatenate(kept)[::-1][:: -(-length // max(keep, 1))]

    def _settle(self) -> Array:
        """Refit the approximation to longer and longer runs, until the scales no longer drift."""
        problem, k = self.problem, self.problem.k
        lengths = [8, 16, 32, 64] if len(problem.clusters) or (k > 20 and not problem.collapses) else [8, 32]
        keep = int(np.clip(4e6 / len(problem.origin), 8, 64))
        for at, length in enumerate([*lengths, *[lengths[-1]] * 12]):
            plan = self.plan._replace(steps=min(math.ceil((3 + k / 10) / self.plan.step**2), 60))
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
        effective = len(trace) / _autocorrelation_times(trace)
        effective[:k] = 1e-9  # the last refit changed what the coefficients' noise means
        longest = 4096 if self._evaluation_cost < 2e3 else 1024 if self._evaluation_cost < 1e5 else 512
        for length in (128, 512, longest):
            self._adopt_proposal(trace, effective)
            trace, _ = self._run(length, self.plan._replace(slice_rate=max(16 / length, 0.01)))
            times = _autocorrelation_times(trace)
            effective = length / times
        self._adopt_proposal(trace, effective)
        # Where the proposal fits badly the chain sticks now and then, for longer than a short run shows.
        misfit = max(0.8 - self.acceptance, 0.0) if self.plan.step == 1 else 0.0
        slowest = float(times.max(initial=1))
        self.plan = self.plan._replace(
            caution=min(_LEAST_CAUTION + misfit, 0.4),
            slice_rate=min((0.003 * slowest**2 + misfit**2) / (2 + scales), 1.0),
            sweeps=min(math.ceil(slowest / 4 + 4 * misfit), _MOST_SWEEPS),
        )

    def _adopt_proposal(self, trace: Array, effective: Array) -> None:
        # With group effects to move, a second try at the block costs little beside the rest of a sweep.
        steps = min(math.ceil((2 if len(self.plan.repeats) else 1) / self.plan.step**2), _MOST_SWEEPS)
        self.plan = self.plan._replace(proposal=fit_proposal(trace, effective, self.problem.k), steps=steps)


def _adjusted(step: float, acceptance: float, wanted: float) -> float:
    """Acceptance is about 2Φ(-c·step) for some c. Steps end at 1, which is an independence sampler."""
    quantile = NormalDist().inv_cdf
    return float(np.clip(step * min(quantile(wanted / 2) / quantile(acceptance / 2), 3), 1e-3, 1))


def _autocorrelation_times(trace: Array) -> Array:
    """Each column's sweeps for one independent draw, as if it were an autoregression."""
    jumps = np.mean(np.diff(trace, axis=0) ** 2, axis=0)
    times = np.divide(4 * trace.var(axis=0), jumps, out=np.full(len(jumps), np.inf), where=jumps > 0) - 1
    return np.clip(times, 1, len(trace))
