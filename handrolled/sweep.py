"""The updates that end a sweep in both standardised/ and distributional/. They move the scales."""

from typing import Any

from numpy.random import Generator

from trivet.engine import Array

from .jit import inline
from .slots import keep_slot
from .target import Target
from .updates.fitted_proposal import Whitened, step_block, whiten
from .updates.mixture import step_mixture
from .updates.slice import slice_in_turn


@inline
def end_sweep(
    target: Target,
    factors: Any,
    plan: Any,
    x: Array,
    k: int,
    current: float,
    whitened: Whitened,
    stale: bool,
    scratch: Array,
    rng: Generator,
) -> tuple[float, float]:
    """Returns the new log density, and the share of the block's proposals that were accepted.

    x ends with the noise of `k` coefficients, and then the scales. `whitened` is `stale` if the block has
    moved since it was last brought up to date.
    """
    first_scale, slices = len(x) - factors.positions.shape[1], rng.random() < plan.slice_rate
    if plan.jumps:  # between modes
        current, _ = step_mixture(target, x, current, plan.mixture, plan.jumps, scratch, rng)
    if slices:  # one scale at a time
        current = slice_in_turn(target, x, first_scale - k, first_scale, current, whitened.candidate_x, rng)
    if stale or plan.jumps or slices:
        whiten(plan.proposal, x, whitened)
    accepted = 0.0
    for _ in range(plan.steps):  # the scales together, with any noise that the block holds
        keep_slot(factors, x[first_scale:])
        current, moved = step_block(target, x, current, plan.proposal, plan.step, plan.caution, whitened, rng)
        accepted += moved / plan.steps
    return current, accepted
