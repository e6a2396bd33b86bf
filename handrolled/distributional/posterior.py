"""The posterior that a chain walks, over x = (the noise of θ, the scales).

θ holds the effects and then the coefficients' γ. As in standardised/, θ = P⁻¹h + L⁻ᵀ·noise, for a normal
approximation whose precision P = LLᵀ follows the scales.
Derivation: docs/derivations.md, "Any formula model".
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array

from .. import target
from ..effects import report
from ..jit import Indices, implements, inline, inner
from ..scales import AUXILIARY
from ..slots import LOG_DENSITY, LOG_DETERMINANT, held_slot
from ..sparse import Pattern, back_substitute, factorise, find_noise, forward_substitute
from ..vectors import add_multiple, copy, total
from .coefficients import (
    BETA,
    Coefficients,
    carry_slopes,
    find_coefficients,
    own_log_priors,
    report_coefficients,
)
from .predictors import Design, add_row_slopes, predict
from .rows import Rows, evaluate, find_slopes
from .spreads import Quadratic, Spreads, add_precision, add_prior_slopes, exponent, find_sums, weigh

# A scale that h follows, in proportion to its distance from `middle`, up to `reach`.
DRIFT = np.dtype([("place", np.int64), ("middle", np.float64), ("reach", np.float64)])


class Approximation(NamedTuple):
    """The matrix [[P, h], [hᵀ, ·]] is (Σ φₐφᵦ data[a, b] + drifts) / dispersion + fixed + Q, over b ≤ a."""

    pattern: Pattern
    data: Array
    fixed: Array  # the last entries, from the coefficients' own priors and Jacobians
    drifts: np.ndarray
    drift_data: Array  # [drift, entry]
    least_dispersion: float  # to which a power of one scale is added
    dispersion_scale: int
    dispersion_power: int
    rigid: bool  # whether the matrix is the same at all scales


class Factors(NamedTuple):
    """All that depends on the scales alone, at two values: the chain's own, and the latest proposal's."""

    positions: Array
    values: Array
    weights: Array
    phis: Array
    entries: Array
    summaries: Array  # [slot; LOG_DENSITY or LOG_DETERMINANT]
    kept: np.ndarray  # one number: the slot that isn't to be overwritten


class Posterior(NamedTuple):
    approximation: Approximation
    spreads: Spreads
    quadratic: Quadratic
    coefficients: Coefficients
    design: Design
    rows: Rows
    reported: Indices  # where the learnt scales, and then any latent errors, are among the parameters
    # The rest is a chain's own.
    factors: Factors
    theta: Array  # with -1 after it
    slopes: Array  # along θ. It is scratch space too
    sums: Array


@inline
def dispersion(approximation: Approximation, values: Array) -> float:
    return (
        approximation.least_dispersion
        + values[approximation.dispersion_scale] ** approximation.dispersion_power
    )


@inner
def _refactorise(
    approximation: Approximation, quadratic: Quadratic, factors: Factors, slot: int, column: Array
) -> float:
    entries, phis = factors.entries[slot], factors.phis[slot]
    weight, part = 1 / dispersion(approximation, factors.values[slot]), 0
    for at in range(len(entries)):
        entries[at] = 0.0
    for a in range(len(phis)):
        for b in range(a + 1):
            if part < len(approximation.data):
                add_multiple(weight * phis[a] * phis[b], approximation.data[part], entries)
            part += 1
    for at in range(len(approximation.drifts)):
        drift = approximation.drifts[at]
        distance, reach = factors.positions[slot, drift["place"]] - drift["middle"], drift["reach"]
        add_multiple(weight * min(max(distance, -reach), reach), approximation.drift_data[at], entries)
    add_multiple(1.0, approximation.fixed, entries[len(entries) - len(approximation.fixed) :])
    add_precision(quadratic, factors.weights[slot], entries)
    return factorise(approximation.pattern, entries, column)[0]


@inner
def _factor(posterior: Posterior, position: Array) -> int:
    """That slot, filled first if there is none. Its LOG_DENSITY is all that doesn't depend on θ."""
    factors = posterior.factors
    slot = held_slot(factors, position)
    if slot < 0:
        slot = 1 - factors.kept[0]
        summary = factors.summaries[slot]
        copy(position, factors.positions[slot])
        level = weigh(
            posterior.spreads, position, factors.values[slot], factors.weights[slot], factors.phis[slot]
        )
        if not posterior.approximation.rigid or math.isnan(summary[LOG_DETERMINANT]):
            summary[LOG_DETERMINANT] = _refactorise(
                posterior.approximation, posterior.quadratic, factors, slot, posterior.slopes
            )
        summary[LOG_DENSITY] = level - summary[LOG_DETERMINANT]
    return slot


@inner
def locate(posterior: Posterior, x: Array) -> tuple[int, float]:
    """Find θ and β at x. Returns x's slot, and the log Jacobian from γ to β."""
    theta, size = posterior.theta, len(posterior.theta) - 1
    slot = _factor(posterior, x[size:])
    back_substitute(posterior.approximation.pattern, posterior.factors.entries[slot], x, theta, 0, size)
    return slot, find_coefficients(
        posterior.coefficients, theta[size - len(posterior.coefficients.table) : size]
    )


@inner
def standardise(posterior: Posterior, x: Array) -> None:
    """Change the noise in x, so that under x's scales it stands for the θ that was last found."""
    size = len(posterior.theta) - 1
    slot = _factor(posterior, x[size:])
    find_noise(posterior.approximation.pattern, posterior.factors.entries[slot], posterior.theta, x, 0, size)


@inline
def find_etas(posterior: Posterior, slot: int) -> None:
    beta, auxiliary = posterior.coefficients.state[BETA], posterior.factors.values[slot][AUXILIARY:]
    predict(posterior.design, posterior.rows, beta, posterior.theta, posterior.factors.phis[slot], auxiliary)


@implements(target.log_density, Posterior)
def _log_density(posterior: Posterior, x: Array) -> float:
    slot, result = locate(posterior, x)
    factors, rows, values = posterior.factors, posterior.rows, posterior.factors.values[slot]
    find_sums(posterior.quadratic, posterior.theta, posterior.sums)
    result += factors.summaries[slot, LOG_DENSITY] + exponent(factors.weights[slot], posterior.sums)
    result += own_log_priors(posterior.coefficients, values)
    if result > -math.inf:
        find_etas(posterior, slot)
        evaluate(rows, values[AUXILIARY:], rows.levels)
        result += total(rows.levels)
    return result if result < math.inf else -math.inf


@implements(target.gradient, Posterior)
def _gradient(posterior: Posterior, x: Array, out: Array) -> None:
    slot, _ = locate(posterior, x)
    factors, slopes, values = posterior.factors, posterior.slopes, posterior.factors.values[slot]
    along_beta = slopes[len(slopes) - 1 - len(posterior.coefficients.table) : len(slopes) - 1]
    find_etas(posterior, slot)
    find_slopes(posterior.rows, values[AUXILIARY:])
    for j in range(len(slopes)):
        slopes[j] = 0.0
    add_row_slopes(posterior.design, posterior.rows, factors.phis[slot], along_beta, slopes)
    carry_slopes(posterior.coefficients, values, along_beta)
    add_prior_slopes(posterior.quadratic, factors.weights[slot], posterior.theta, slopes)
    forward_substitute(posterior.approximation.pattern, factors.entries[slot], slopes)
    copy(slopes, out)


@implements(target.record, Posterior)
def _record(posterior: Posterior, x: Array, rng: Generator, draw: Array) -> None:
    slot, _ = locate(posterior, x)
    spreads, learnt = posterior.spreads, posterior.spreads.scales.learnt
    report_coefficients(posterior.coefficients, draw)
    report(spreads.terms, spreads.shears, posterior.theta, draw)
    for i in range(len(learnt)):
        draw[posterior.reported[i]] = posterior.factors.values[slot, learnt[i]]
    for i in range(len(posterior.reported) - len(learnt)):
        draw[posterior.reported[len(learnt) + i]] = posterior.theta[i]
    for at in range(len(spreads.locals)):
        draw[spreads.shrunk[at]["reported"]] = spreads.locals[at]
