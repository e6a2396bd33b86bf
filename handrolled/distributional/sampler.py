"""This sampler's chains, and the posterior over a model's own parameters as they see it."""

import math
from collections.abc import Sequence

import numpy as np

from trivet.engine import Array, Run
from trivet.errors import EngineError
from trivet.model import Feature, Model

from ..chains import OVERDISPERSION, generator, run_chains
from ..effects import unreport
from ..priors import sum_log_priors
from ..scales import position_of_point
from ..slots import LOG_DETERMINANT
from .columns import unbend
from .problem import Problem
from .tuning import Pilot
from .walk import BLOCK, PATH, Chain

_WARMUP = 100
_IMPROPER = "The posterior is improper: a chain ran off to where its density grows without limit."
_BY_TRUNCATION = (
    " As in brms, that can happen when trunc() meets censoring towards its bound, or weights below 1. Censor "
    "such rows to an interval that ends at the bound, or leave the bound out."
)


class DistributionalSampler:
    def __init__(self, model: Model) -> None:
        self._problem, self._width = Problem(model), len(model.parameters)
        self._pilot = Pilot(self._problem)
        self.plan = self._pilot.plan

    def log_posterior(self, point: Array) -> float:
        """Find the chain's state at a point, ask for its log density, and take the Jacobians out."""
        problem, coefficients, learnt = self._problem, self._problem.coefficients, self._problem.scales.learnt
        beta, values = point[coefficients.table["reported"]], problem.scales.constants.copy()
        for own in np.split(np.arange(problem.k), coefficients.stops):
            beta[own] -= coefficients.table["sign"][own] * (coefficients.centres[own] @ beta[own])
        values[learnt], errors = np.split(point[problem.reported], [len(learnt)])
        try:
            gamma, own_jacobian = unbend(coefficients, beta)
            position, log_jacobian = position_of_point(problem.scales, problem.effects, values)
        except ValueError:  # out of bounds or order, or no correlation matrix has these correlations
            return -math.inf
        theta = np.concatenate([errors, unreport(problem.effects, point), gamma])
        local_scales = point[problem.spreads.shrunk["reported"]]
        chain = self._pilot.chain(self.plan, np.concatenate([theta, position]), local_scales, generator(0))
        result = chain.advance(np.empty((0, self._width)), theta=theta) - own_jacobian - log_jacobian
        # The chain's density is given the local scales, whose priors only their own update sees.
        result += sum_log_priors(problem.spreads.local_priors, local_scales)
        result += chain.posterior.factors.summaries[1, LOG_DETERMINANT]
        return -math.inf if math.isnan(result) else float(result)

    def _start(self, seed: int) -> Chain:
        """A chain that starts from one of the pilot's draws, with its block moved further out."""
        pilot, rng, proposal = self._pilot, generator(seed), self.plan.proposal
        drawn, log_locals = np.split(rng.choice(pilot.trace), [len(pilot.x)])
        x, middle = drawn.copy(), proposal.bends[:, proposal.bends.shape[1] // 2]
        x[proposal.first :] = middle + OVERDISPERSION * (x[proposal.first :] - middle)
        chain = pilot.chain(self.plan, x, np.exp(log_locals), rng)
        if not math.isfinite(chain.advance(np.empty((0, self._width)))):
            x[:] = drawn
        return chain

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        if self._pilot.ran_away:
            raise EngineError(
                _IMPROPER + _BY_TRUNCATION * (Feature.TRUNCATION in self._problem.model.features)
            )
        chains, plan = [self._start(seed) for seed in seeds], self.plan
        advances = [chain.advance for chain in chains]
        early = run_chains(
            advances, _WARMUP if warmup is None else warmup, self._width, self._pilot.draw_cost(plan)
        )
        for chain in chains:
            chain.accepted[:] = 0
        draws = run_chains(advances, samples, self._width, self._pilot.draw_cost(plan))
        rates = np.mean([chain.accepted for chain in chains], axis=0) / (samples * plan.sweeps)
        names = {BLOCK: "all parameters"}
        if plan.paths:
            names = {PATH: "coefficients and effects"} | ({BLOCK: "scales"} if plan.steps else {})
        return Run(draws, early, {name: float(rates[at]) for at, name in names.items()})
