"""The normal priors whose spread is learnt: of effects, smooths, latent errors and some coefficients.

Together their log density is -½ θᵀQθ plus a normalising constant, where Q = Σₘ weights[m] Qₘ. The matrices Qₘ
are fixed and sparse, and only the weights depend on the scales.
Derivation: docs/derivations.md, "The learnt priors".
"""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array

from ..jit import Indices, inline, inner
from ..priors import log_prior
from ..scales import Scales, constrain, log_priors, whiten_term
from ..vectors import log

_ROUNDING = 1e-15  # of the largest parts of θᵀQθ, which may all but cancel

# A weight φ^power / (scale·sigma)², for the φ of the first lag. Its prior governs `count` numbers.
SIMPLE = np.dtype([("scale", np.int64), ("sigma", np.int64), ("power", np.int64), ("count", np.int64)])
# A weight 1 / (overall·local)² + 1 / (slab_scale²·slab), for one coefficient.
SHRUNK = np.dtype(
    [("overall", np.int64), ("slab", np.int64), ("slab_scale", np.float64), ("reported", np.int64)]
)


class Spreads(NamedTuple):
    """The weights are each term's width × width precision, then the simple ones, then the shrunk ones."""

    scales: Scales
    terms: np.ndarray
    shears: Array
    simple: np.ndarray
    shrunk: np.ndarray
    local_priors: Array
    first_lag: int  # where the autoregressive coefficients start among the scales
    lags: int
    series: int  # how many stationary series there are
    # The rest is a chain's own.
    locals: Array  # the horseshoes' local scales
    whiteners: Array


class Quadratic(NamedTuple):
    """The entries of every Qₘ, on the diagonal and below it."""

    starts: Indices  # of each matrix's entries, and then their end
    rows: Indices
    columns: Indices
    places: Indices  # among the approximation's entries
    halves: Array  # the entry, halved if it is on the diagonal


@inline
def shrunk_weight(own: np.void, values: Array, local: float) -> float:
    return 1 / (values[own["overall"]] * local) ** 2 + 1 / (own["slab_scale"] ** 2 * values[own["slab"]])


@inner
def weigh(spreads: Spreads, position: Array, values: Array, weights: Array, phis: Array) -> float:
    """Fill `values`, `weights` and `phis`. Returns the scales' log prior and the normalising constants."""
    result = constrain(spreads.scales, position, values)
    phis[0] = 1.0
    for lag in range(spreads.lags):
        phis[1 + lag] = values[spreads.first_lag + lag]
    if spreads.series:
        phis[2] = math.sqrt(1 - phis[1] ** 2)
        result += spreads.series * math.log(phis[2])
    for at in range(len(spreads.terms)):
        term = spreads.terms[at]
        result += whiten_term(term, spreads.shears, values, spreads.whiteners)
        width, root, own = term["width"], spreads.whiteners[term["matrix"] :], weights[term["matrix"] :]
        for i in range(width):
            for j in range(i + 1):
                precision = 0.0
                for row in range(i, width):
                    precision += root[row * width + i] * root[row * width + j]
                own[i * width + j] = precision
    first = len(spreads.whiteners)
    for at in range(len(spreads.simple)):
        simple = spreads.simple[at]
        scale = values[simple["scale"]] * values[simple["sigma"]]
        weights[first + at] = phis[1] ** simple["power"] / scale**2
        result -= simple["count"] * math.log(scale)
    first += len(spreads.simple)
    for at in range(len(spreads.shrunk)):
        weights[first + at] = shrunk_weight(spreads.shrunk[at], values, spreads.locals[at])
        result += log(weights[first + at]) / 2
    return result + log_priors(spreads.scales, values)


@inline
def local_log_density(
    spreads: Spreads, at: int, values: Array, half_square: float, log_local: float
) -> float:
    """Of the log of one local scale, given half the square of its coefficient."""
    local = math.exp(log_local)
    weight = shrunk_weight(spreads.shrunk[at], values, local)
    return (
        log_prior(spreads.local_priors, at, local) + log_local + math.log(weight) / 2 - weight * half_square
    )


@inline
def find_sums(quadratic: Quadratic, theta: Array, sums: Array) -> None:
    """Each ½ θᵀQₘθ."""
    for m in range(len(sums)):
        total = 0.0
        for at in range(quadratic.starts[m], quadratic.starts[m + 1]):
            total += quadratic.halves[at] * theta[quadratic.rows[at]] * theta[quadratic.columns[at]]
        sums[m] = total


@inline
def exponent(weights: Array, sums: Array) -> float:
    """-½ θᵀQθ, never overstated through rounding."""
    result = 0.0
    for m in range(len(sums)):
        result -= weights[m] * sums[m] + _ROUNDING * abs(weights[m] * sums[m])
    return result


@inline
def add_precision(quadratic: Quadratic, weights: Array, entries: Array) -> None:
    for m in range(len(weights)):
        for at in range(quadratic.starts[m], quadratic.starts[m + 1]):
            copies = 2.0 if quadratic.rows[at] == quadratic.columns[at] else 1.0
            entries[quadratic.places[at]] += copies * weights[m] * quadratic.halves[at]


@inline
def add_prior_slopes(quadratic: Quadratic, weights: Array, theta: Array, slopes: Array) -> None:
    for m in range(len(weights)):
        for at in range(quadratic.starts[m], quadratic.starts[m + 1]):
            row, column, half = quadratic.rows[at], quadratic.columns[at], weights[m] * quadratic.halves[at]
            slopes[row] -= half * theta[column]
            slopes[column] -= half * theta[row]
