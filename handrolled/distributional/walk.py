"""One chain: which updates make a sweep, and the loop that runs them."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array

from ..jit import inner, kernel
from ..pointers import by_reference
from ..scales import AUXILIARY
from ..slots import LOG_DENSITY
from ..sweep import end_sweep
from ..target import log_density, record
from ..updates.fitted_proposal import Proposal, Whitened, new_whitened
from ..updates.hamiltonian import step_along_path
from ..updates.mixture import Mixture
from ..vectors import add_multiple, copy
from .centred import Centred, step_centred
from .coefficients import BETA, FREE
from .posterior import Posterior, dispersion, find_etas, locate, standardise
from .rows import add_derivatives
from .spreads import find_sums

BLOCK, PATH = range(2)  # where each update's acceptances are counted


class Plan(NamedTuple):
    """Everything that is tuned. A chain never changes it."""

    leaps: int  # in the noise's path, or 0 if the proposal's block holds all of x
    paths: int  # in a sweep
    centred_rate: float  # the share of sweeps that move scales given θ
    movable: np.ndarray  # those scales' coordinates
    mixture: Mixture  # for the scales
    jumps: int  # from the mixture, in a sweep
    slice_rate: float  # the share of sweeps that slice every scale, one coefficient and their radius
    proposal: Proposal
    step: float
    caution: float
    steps: int  # from the proposal, in a sweep
    sweeps: int  # between draws


class Survey(NamedTuple):
    """Sums over some of a pilot's draws, to which the approximation is fitted."""

    every: int  # 0 for none
    draws: Array  # one number
    values: Array
    coefficients: Array  # [β, c or c²; coefficient]
    etas: Array
    slopes: Array  # these two are times the dispersion
    second: Array


NO_SURVEY = Survey(
    0, np.zeros(1), np.zeros(0), np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((0, 0)), np.zeros((0, 0, 0))
)


@inner
def _survey(posterior: Posterior, x: Array, survey: Survey) -> None:
    slot, _ = locate(posterior, x)
    values, state, rows = posterior.factors.values[slot], posterior.coefficients.state, posterior.rows
    find_etas(posterior, slot)
    survey.draws[0] += 1
    add_multiple(1.0, values, survey.values)
    for j in range(state.shape[1]):
        survey.coefficients[0, j] += state[BETA, j]
        survey.coefficients[1, j] += state[FREE, j]
        survey.coefficients[2, j] += state[FREE, j] ** 2
    for p in range(len(rows.etas)):
        add_multiple(1.0, rows.etas[p], survey.etas[p])
    weight = dispersion(posterior.approximation, values)
    add_derivatives(rows, values[AUXILIARY:], weight, survey.slopes, survey.second)


@inner
def _interweave(posterior: Posterior, x: Array, movable: np.ndarray, scratch: Array, rng: Generator) -> float:
    """Move scales given θ, and find θ's noise under the new ones. Returns the log density there."""
    factors, spreads, before, locals_before = (
        posterior.factors,
        posterior.spreads,
        scratch[2][: len(x)],
        scratch[3],
    )
    spare = 1 - locate(posterior, x)[0]
    copy(x, before)
    copy(spreads.locals, locals_before[: len(spreads.locals)])
    find_sums(posterior.quadratic, posterior.theta, posterior.sums)
    given = Centred(
        spreads,
        posterior.sums,
        -1,
        factors.values[spare],
        factors.weights[spare],
        factors.phis[spare],
    )
    step_centred(given, x[len(posterior.theta) - 1 :], movable, scratch, rng)
    factors.summaries[0, LOG_DENSITY] = factors.summaries[1, LOG_DENSITY] = math.nan
    standardise(posterior, x)
    current = log_density(posterior, x)
    if current > -math.inf:
        return current
    copy(before, x)  # rounding has spoilt the factor
    copy(locals_before, spreads.locals)
    factors.summaries[0, LOG_DENSITY] = factors.summaries[1, LOG_DENSITY] = math.nan
    return log_density(posterior, x)


@inner
def _walk(
    posterior: Posterior,
    plan: Plan,
    whitened: Whitened,
    survey: Survey,
    x: Array,
    keeps_theta: bool,
    scratch: Array,
    rng: Generator,
    accepted: Array,
    trace: Array,
    draws: Array,
) -> float:
    """Fill `draws`, and `trace` with x unless it is empty. Returns the log density at the end."""
    size, k = len(posterior.theta) - 1, len(posterior.coefficients.table)
    if keeps_theta:
        standardise(posterior, x)
    current, stale = log_density(posterior, x), True
    for draw in range(len(draws)):
        for _ in range(plan.sweeps):
            # Each update takes `current`, the log density at x, and hands on the new one.
            for _ in range(plan.paths):  # 1. the noise of all effects and coefficients
                current, moved = step_along_path(posterior, x, size, current, plan.leaps, scratch, rng)
                accepted[PATH], stale = accepted[PATH] + moved / plan.paths, True
            if plan.centred_rate and rng.random() < plan.centred_rate:  # 2. the priors' scales, given θ
                current, stale = _interweave(posterior, x, plan.movable, scratch, rng), True
            current, share = end_sweep(  # 3. the scales, with some or all of the noise
                posterior, posterior.factors, plan, x, k, current, whitened, stale, scratch, rng
            )
            accepted[BLOCK], stale = accepted[BLOCK] + share, False
        record(posterior, x, rng, draws[draw])
        if len(trace):
            copy(x, trace[draw])
        if survey.every and (len(draws) - 1 - draw) % survey.every == 0:
            _survey(posterior, x, survey)
    return current


@kernel
def _advance(posterior: Posterior, plan: Plan, whitened: Whitened, survey: Survey, rest: tuple) -> float:
    return _walk(
        by_reference(posterior), by_reference(plan), by_reference(whitened), by_reference(survey), *rest
    )


class Chain:
    def __init__(self, posterior: Posterior, plan: Plan, x: Array, rng: Generator) -> None:
        self.posterior, self.plan, self.x, self.rng = posterior, plan, x, rng
        self.accepted = np.zeros(2)  # shares, summed over sweeps
        self._whitened = new_whitened(plan.proposal, len(x))
        self._scratch = np.zeros((4, len(x)))

    def advance(
        self, draws: Array, trace: Array | None = None, survey: Survey = NO_SURVEY, theta: Array | None = None
    ) -> float:
        """Fill [draw, parameter], and `trace` with [draw, coordinate]. Returns the log density at the end.

        Given `theta`, the chain first changes its noise to stand for that.
        """
        if theta is not None:
            self.posterior.theta[:-1] = theta
        state = self.x, theta is not None, self._scratch, self.rng, self.accepted
        trace = draws[:0] if trace is None else trace
        return _advance(self.posterior, self.plan, self._whitened, survey, (*state, trace, draws))
