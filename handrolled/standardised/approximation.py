"""A normal approximation to the effects and coefficients, θ = (u, γ), for any value of the scales.

With it θ = mean + L⁻ᵀ·noise, where the noise is nearly standard normal whatever the scales are. So
the samplers move the scales and the noise, which hardly depend on each other, and θ follows.
Papaspiliopoulos, Roberts and Sköld (2007), A general framework for the parametrization of
hierarchical models.
Derivation: docs/derivations.md, "Standardising the coefficients and effects".
"""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array

from ..jit import Indices, inline, inner
from ..scales import AUXILIARY, Scales, constrain, log_priors, whiten_term
from ..slots import LOG_DENSITY, LOG_DETERMINANT, held_slot
from ..sparse import Pattern, factorise
from ..vectors import copy


class Approximation(NamedTuple):
    """The parts of the matrix [[P, h], [hᵀ, c]] for which the log density is -½(θᵀPθ - 2hᵀθ + c)."""

    scales: Scales
    terms: np.ndarray
    shears: Array
    pattern: Pattern
    data: Array  # the rows' part, which is divided by their dispersion
    least_dispersion: float  # to which a power of one scale is added: σ², 1 / shape, or 1
    dispersion_scale: int
    inverts: bool  # whether that power is -1, and not 2
    heavy: bool  # whether the rows are Student-t, and so tell less at a smaller ν
    rigid: bool  # whether the matrix is the same at all scales
    coefficient_priors: Array  # [prior scale, entry of the last columns], each divided by that scale squared
    prior_scales: Indices  # where those are among the scales
    prior_counts: Array  # how many coefficients each governs


class Factors(NamedTuple):
    """The approximation at two values of the scales: the chain's own, and the latest proposal's."""

    positions: Array
    values: Array
    whiteners: Array
    entries: Array
    summaries: Array  # [slot; LOG_DENSITY, LOG_DETERMINANT or SQUARES]
    kept: Indices  # one number: the slot that isn't to be overwritten
    column: Array


SQUARES = 2  # after the summaries that slots.py names


def new_factors(approximation: Approximation) -> Factors:
    scales, pattern = approximation.scales, approximation.pattern
    return Factors(
        np.zeros((2, len(scales.learnt))),
        np.ones((2, len(scales.constants))),
        np.zeros((2, int(np.sum(approximation.terms["width"] ** 2)))),
        np.zeros((2, len(pattern.rows))),
        np.full((2, 3), np.nan),
        np.zeros(1, np.uint32),
        np.zeros(len(pattern.starts)),
    )


@inline
def factor_at(approximation: Approximation, factors: Factors, position: Array) -> int:
    """The slot of `factors` that holds the scales at `position`, filling it first if none does.

    Its LOG_DENSITY is all of the posterior's that doesn't depend on θ or the rows: the scales' prior,
    the normalising constants of θ's prior, and the Jacobian from noise to θ.
    """
    slot = held_slot(factors, position)
    return _fill_spare_slot(approximation, factors, position) if slot < 0 else slot


@inner
def _fill_spare_slot(approximation: Approximation, factors: Factors, position: Array) -> int:
    slot = 1 - int(factors.kept[0])
    summary = factors.summaries[slot]
    copy(position, factors.positions[slot])
    log_density = constrain(approximation.scales, position, factors.values[slot])
    if not approximation.rigid or math.isnan(summary[LOG_DETERMINANT]):
        log_density += _assemble(approximation, factors, slot)
        summary[LOG_DETERMINANT], summary[SQUARES] = factorise(
            approximation.pattern, factors.entries[slot], factors.column
        )
    log_density += log_priors(approximation.scales, factors.values[slot])
    summary[LOG_DENSITY] = log_density - summary[LOG_DETERMINANT]
    return slot


@inline
def dispersion(least: float, scale: float, nu: float, inverts: bool, heavy: bool) -> float:
    """What the rows' weights are divided by. A Student-t row's information is (ν + 1) / (ν + 3) / σ²."""
    return (least + (1 / scale if inverts else scale**2)) * (1 + 2 / (nu + 1) if heavy else 1.0)


@inline
def _assemble(approximation: Approximation, factors: Factors, slot: int) -> float:
    """Write the matrix at a slot's scales, and return the log of the normalising constants of θ's prior."""
    values, whiteners, entries = factors.values[slot], factors.whiteners[slot], factors.entries[slot]
    log_density, spread, nu = 0.0, values[approximation.dispersion_scale], values[AUXILIARY + 1]
    least, inverts, heavy = approximation.least_dispersion, approximation.inverts, approximation.heavy
    weight = 1 / dispersion(least, spread, nu, inverts, heavy)
    for at in range(len(entries)):
        entries[at] = weight * approximation.data[at]
    for at in range(len(approximation.terms)):
        term = approximation.terms[at]
        log_density += whiten_term(term, approximation.shears, values, whiteners)
        _add_precision(term, whiteners, approximation.pattern.starts, entries)
    corner = entries[len(entries) - approximation.coefficient_priors.shape[1] :]
    for at in range(len(approximation.prior_scales)):
        scale = values[approximation.prior_scales[at]]
        if scale != 1:
            log_density -= approximation.prior_counts[at] * math.log(scale)
        precision = 1 / scale**2
        for i in range(len(corner)):
            corner[i] += precision * approximation.coefficient_priors[at, i]
    return log_density


@inline
def _add_precision(term: np.void, whiteners: Array, starts: Indices, entries: Array) -> None:
    """Add WᵀW to each level's block on the diagonal."""
    width, matrix = term["width"], whiteners[term["matrix"] :]
    for j in range(width):
        for i in range(j, width):
            precision = 0.0
            for row in range(i, width):
                precision += matrix[row * width + i] * matrix[row * width + j]
            for level in range(term["levels"]):
                entries[starts[term["first"] + level * width + j] + i - j] += precision
