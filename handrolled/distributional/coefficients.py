"""The coefficients and thresholds β, as functions of free numbers c = basis·γ, and their own priors.

Derivation: docs/derivations.md, "Bounds, thresholds and heavy tails".
"""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array

from ..jit import inline
from ..priors import FLAT, KIND, log_prior, log_prior_slope
from ..vectors import copy, dot

# β is anchor + width·g(c), where g(c) is c, sinh c, or softplus(c) - softplus(c - span).
PLAIN, STRETCHED, BOUNDED = range(3)
ORDERED = 3  # as BOUNDED, with the coefficient before it as the anchor

COEFFICIENT = np.dtype(
    [
        ("kind", np.int64),
        ("anchor", np.float64),
        ("width", np.float64),
        ("span", np.float64),
        ("location", np.float64),  # of its prior, whose row of the table has 0 in its place
        ("scale", np.int64),  # where the two scales that multiply its prior's are
        ("sigma", np.int64),
        ("reported", np.int64),  # among the model's parameters
        ("sign", np.float64),  # with which it gains its predictor's centres·β, when it is reported
    ]
)


class Coefficients(NamedTuple):
    table: np.ndarray
    priors: Array  # flat for those whose prior is in spreads.py
    basis: Array  # an upper triangle, or empty for the identity
    centres: Array
    stops: np.ndarray  # of each predictor's coefficients
    state: Array  # a chain's own: [BETA, FREE, RISE or BEND; coefficient]


BETA, FREE, RISE, BEND = range(4)  # β, c, dβ/dc, and the slope of log |dβ/dc|


@inline
def bend(kind: int, span: float, c: float) -> tuple[float, float, float]:
    """g(c), g′(c), and the slope of log g′."""
    if kind == PLAIN:
        return c, 1.0, 0.0
    if kind == STRETCHED:
        return math.sinh(c), math.cosh(c), math.tanh(c)
    low, high = math.exp(-abs(c)), math.exp(-abs(c - span))
    rising, falling = (1.0 if c > 0 else low) / (1 + low), (1.0 if c < span else high) / (1 + high)
    value = min(max(c, 0.0), span) + math.log1p(low) - math.log1p(high)
    return value, -rising * falling * math.expm1(-span), falling - rising


@inline
def find_coefficients(coefficients: Coefficients, gamma: Array) -> float:
    """Fill `state`, and return the log Jacobian from γ to β."""
    state, log_jacobian = coefficients.state, 0.0
    copy(gamma, state[FREE])
    for j in range(len(coefficients.basis)):
        state[FREE, j] = dot(coefficients.basis[j][j:], gamma[j:])
    for j in range(state.shape[1]):
        own = coefficients.table[j]
        value, rise, state[BEND, j] = bend(own["kind"], own["span"], state[FREE, j])
        anchor = state[BETA, j - 1] if own["kind"] == ORDERED else own["anchor"]
        state[BETA, j], state[RISE, j] = anchor + own["width"] * value, own["width"] * rise
        if own["kind"] != PLAIN:
            log_jacobian += math.log(rise)
    return log_jacobian


@inline
def own_log_priors(coefficients: Coefficients, values: Array) -> float:
    result = 0.0
    for j in range(len(coefficients.table)):
        if coefficients.priors[j, KIND] != FLAT:
            own = coefficients.table[j]
            scale = values[own["scale"]] * values[own["sigma"]]
            result += log_prior(
                coefficients.priors, j, (coefficients.state[BETA, j] - own["location"]) / scale
            )
            if scale != 1:
                result -= math.log(scale)
    return result


@inline
def carry_slopes(coefficients: Coefficients, values: Array, slopes: Array) -> None:
    """Turn the rows' slopes along β into slopes along γ, with the priors' and the Jacobian's added."""
    state = coefficients.state
    for j in range(len(slopes) - 1, -1, -1):
        own = coefficients.table[j]
        if coefficients.priors[j, KIND] != FLAT:
            scale = values[own["scale"]] * values[own["sigma"]]
            slopes[j] += (
                log_prior_slope(coefficients.priors, j, (state[BETA, j] - own["location"]) / scale) / scale
            )
        if own["kind"] == ORDERED:
            slopes[j - 1] += slopes[j]
        slopes[j] = slopes[j] * state[RISE, j] + state[BEND, j]
    for j in range(len(coefficients.basis) - 1, -1, -1):
        for later in range(j + 1, len(slopes)):
            slopes[later] += coefficients.basis[j, later] * slopes[j]
        slopes[j] *= coefficients.basis[j, j]


@inline
def report_coefficients(coefficients: Coefficients, draw: Array) -> None:
    beta, first = coefficients.state[BETA], 0
    for p in range(len(coefficients.stops)):
        stop = coefficients.stops[p]
        shift = dot(coefficients.centres[first:stop], beta[first:stop])
        for j in range(first, stop):
            draw[coefficients.table[j]["reported"]] = beta[j] + coefficients.table[j]["sign"] * shift
        first = stop
