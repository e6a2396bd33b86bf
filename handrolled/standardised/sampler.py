"""Which models this fast path accepts, and its chains."""

import math
from collections.abc import Sequence

import numpy as np

from trivet.engine import Array, Run
from trivet.model import Feature, Model
from trivet.system.runtime import serial_blas

from ..chains import OVERDISPERSION, generator, run_chains
from ..design import has_only
from ..priors import are_normal_mixtures
from .density import log_posterior
from .likelihood import SHORTCUTS
from .problem import Problem
from .tuning import Pilot
from .walk import BLOCK, PATH, TERMS, Chain

_WARMUP = 100


def can_standardise(model: Model) -> bool:
    plain = (model.family, model.link) in SHORTCUTS and has_only(model, Feature.BOUNDS)
    return plain and are_normal_mixtures(model.coefficient_priors)


class StandardisedSampler:
    def __init__(self, model: Model) -> None:
        self._model = model
        self._pilot = Pilot(Problem(model))
        self.plan = self._pilot.plan

    def log_posterior(self, point: Array) -> float:
        return log_posterior(self._pilot.problem, self._pilot.fit.data, self.plan, point)

    def _start(self, seed: int) -> Chain:
        """A chain that starts further out than the posterior's own draws, in a direction of its own."""
        pilot, rng, bends = self._pilot, generator(seed), self.plan.proposal.bends
        middle = bends.shape[1] // 2
        sds = (bends[:, middle + 4] - bends[:, middle - 4]) / 2
        x, first = OVERDISPERSION * rng.standard_normal(len(pilot.x)), self.plan.proposal.first
        x[first:] = bends[:, middle] + sds * x[first:]
        chain = pilot.chain(self.plan, x, pilot.noise.copy(), rng)
        if not math.isfinite(chain.advance(np.empty((0, len(self._model.parameters))))):
            x[:] = pilot.x
        return chain

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        with serial_blas():
            chains = [self._start(seed) for seed in seeds]
        advances, width = [chain.advance for chain in chains], len(self._model.parameters)
        # Slices bring a chain back from far out sooner than the proposal can.
        settling = self.plan._replace(slice_rate=max(self.plan.slice_rate, 0.05))
        for chain in chains:
            chain.plan = settling
        early = run_chains(
            advances, _WARMUP if warmup is None else warmup, width, self._pilot.draw_cost(settling)
        )
        for chain in chains:
            chain.plan, chain.accepted[:] = self.plan, 0
        draws = run_chains(advances, samples, width, self._pilot.draw_cost(self.plan))
        rates = np.mean([chain.accepted for chain in chains], axis=0) / (samples * self.plan.sweeps)
        return Run(draws, early, {name: float(rates[at]) for at, name in self._update_names().items()})

    def _update_names(self) -> dict[int, str]:
        problem = self._pilot.problem
        names = {BLOCK: "coefficients and scales" if len(problem.scales.learnt) else "coefficients"}
        if self.plan.leaps:
            names = {PATH: "coefficients"} | ({BLOCK: "scales"} if self.plan.steps else {})
        terms = problem.effects.terms[: len(problem.clusters)]
        by_first_effect = {term.effects[0]: term for term in self._model.groups}
        groups = [by_first_effect[self._model.parameters[term["reported"]]] for term in terms]
        for at, term in enumerate(groups, TERMS):
            names[at] = f"effects of {term.factor} ({', '.join(term.coefficients)})"
        return names
