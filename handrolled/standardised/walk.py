"""One chain: which updates make a sweep, and the loop that runs them."""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array

from ..jit import Indices, inner, kernel
from ..pointers import by_reference
from ..sweep import end_sweep
from ..target import log_density, record
from ..updates.clusters import step_clusters
from ..updates.fitted_proposal import Proposal, Whitened, new_whitened
from ..updates.hamiltonian import step_along_path
from ..updates.mixture import Mixture
from ..vectors import copy
from .posterior import Collapsed, Conditional, redraw_precisions

BLOCK, PATH, TERMS = range(3)  # where each update's acceptances are counted
_MOST_GAIN = 1e4  # in log density. Adding a greater one, from a start far out, would lose digits


class Plan(NamedTuple):
    """Everything that is tuned. A chain never changes it."""

    proposal: Proposal
    step: float
    caution: float
    steps: int  # from the proposal, in a sweep
    leaps: int  # in the coefficients' path, or 0 if the proposal's block holds them
    slice_rate: float  # the share of sweeps that slice every scale, one coefficient and their radius
    mixture: Mixture  # for the scales
    jumps: int  # from the mixture, in a sweep
    cluster_steps: Array  # for each term
    repeats: Indices  # for each term, in a sweep
    sweeps: int  # between draws


@inner
def _walk(
    posterior: Collapsed | Conditional,
    plan: Plan,
    whitened: Whitened,
    clusters: Indices | None,
    x: Array,
    scratch: Array,
    rng: Generator,
    accepted: Array,
    trace: Array,
    draws: Array,
) -> float:
    """Fill `draws`, and `trace` with x unless it is empty. Returns the log density at the end."""
    latent = posterior.latent
    k = len(latent.distances)
    current, stale = log_density(posterior, x), True
    for draw in range(len(draws)):
        for _ in range(plan.sweeps):
            # Each update takes `current`, the log density at x, and hands on the new one.
            if len(latent.coefficients.mixed):  # 1. narrow Student-t priors' precisions
                redraw_precisions(latent, x, rng)
                current, stale = log_density(posterior, x), True
            if clusters is not None:  # a collapsed posterior compiles none of this
                for at in range(len(clusters)):  # 2. each term's effects
                    term = latent.approximation.terms[at]
                    own = slice(term["first"], term["first"] + term["levels"] * term["width"])
                    step, repeats = plan.cluster_steps[at], int(plan.repeats[at])
                    gain, share = step_clusters(
                        posterior, x, at, latent.noise[own], clusters[at, own], step, repeats, scratch, rng
                    )
                    current = current + gain if abs(gain) < _MOST_GAIN else log_density(posterior, x)
                    accepted[TERMS + at] += share
                if plan.leaps:  # 3. many coefficients
                    current, moved = step_along_path(posterior, x, k, current, plan.leaps, scratch, rng)
                    accepted[PATH] += moved
            current, share = end_sweep(  # 4. the scales, and any other coefficients
                posterior, latent.factors, plan, x, k, current, whitened, stale, scratch, rng
            )
            accepted[BLOCK], stale = accepted[BLOCK] + share, False
        record(posterior, x, rng, draws[draw])
        if len(trace):
            copy(x, trace[draw])
    return current


@kernel
def _advance(posterior: Collapsed | Conditional, plan: Plan, whitened: Whitened, rest: tuple) -> float:
    return _walk(by_reference(posterior), by_reference(plan), by_reference(whitened), *rest)


class Chain:
    def __init__(self, posterior: Collapsed | Conditional, plan: Plan, x: Array, rng: Generator) -> None:
        self.posterior, self.plan, self.x, self.rng = posterior, plan, x, rng
        self.accepted = np.zeros(TERMS + len(plan.repeats))  # shares, summed over sweeps
        self._clusters = posterior.clusters if isinstance(posterior, Conditional) else None
        self._whitened = new_whitened(plan.proposal, len(x))
        self._scratch = np.zeros((4, max(len(posterior.latent.noise), len(x))))

    def advance(self, draws: Array, trace: Array | None = None) -> float:
        """Fill [draw, parameter], and `trace` with [draw, coordinate]. Returns the log density at the end."""
        trace = draws[:0] if trace is None else trace
        state = self._clusters, self.x, self._scratch, self.rng, self.accepted
        return _advance(self.posterior, self.plan, self._whitened, (*state, trace, draws))
