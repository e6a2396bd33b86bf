"""The two posteriors that a chain may walk, over x = (the coefficients' noise, the scales).

`Collapsed` has the group effects integrated out, which a Gaussian model allows. `Conditional` holds
their noise fixed, and visits every row.
Derivation: docs/derivations.md, "Standardising the coefficients and effects".
"""

import math
from typing import NamedTuple

from numpy.random import Generator

from trivet.engine import Array

from .. import target
from ..effects import Effects, report
from ..jit import Indices, implements, inline, inner
from ..priors import KIND, SCALE, STUDENT, log_prior, log_prior_slope
from ..scales import AUXILIARY, add_level_slopes, level_log_prior
from ..slots import LOG_DENSITY
from ..sparse import back_substitute, find_noise, forward_substitute
from ..updates.mixing_precisions import draw_precisions, sum_priors
from ..vectors import combine, copy, dot, equal
from .approximation import SQUARES, Approximation, Factors, factor_at
from .response import BOUNDING, EACH, TOTAL, Response, over_rows

# Far enough out, overflow and rounding could make up a high density. Past these, there is none.
_MOST_SQUARED_NOISE = 1e24
ROUNDING = 1e-11  # of the squared noise, which a stand-in's own square may all but cancel


class Coefficients(NamedTuple):
    """Linear functions of γ, as origin + γ·basis."""

    origin: Array  # of the coefficients as the model reports them
    basis: Array
    prior_origin: Array  # of each one's distance from its prior's location
    prior_basis: Array
    priors: Array  # with locations of 0, and a scale of 1 in place of a learnt one
    prior_scales: Indices  # where the scale that multiplies each prior's is
    stand_ins: Array  # the precisions of the normal priors that the approximation has in their place
    # Where Student-t priors are narrow, a chain draws those precisions, and `priors` holds the normals.
    mixed: Array  # the model's own priors then, and else empty
    to_distances: Array  # for `sum_priors`, with rows of 0 under a learnt scale


class Latent(NamedTuple):
    """θ as a function of x and the effects' noise. All after `coefficients` is a chain's own."""

    approximation: Approximation
    coefficients: Coefficients
    factors: Factors
    noise: Array
    theta: Array  # the effects, γ, and then -1
    distances: Array


class Collapsed(NamedTuple):
    latent: Latent
    rows: int  # how many have the scale σ, if it is learnt
    has_stand_ins: bool


class Conditional(NamedTuple):
    latent: Latent
    response: Response
    origin: Array  # η = origin + γ·design + the effects' part
    design: Array
    effects: Effects
    clusters: Indices
    # The rest is a chain's own.
    last_gamma: Array
    last_dense: Array  # origin + last_gamma·design, which stays the same while only effects move
    rows: Array
    curvatures: Array
    slopes: Array  # along θ


@inline
def _factor(latent: Latent, x: Array) -> int:
    return factor_at(latent.approximation, latent.factors, x[len(latent.distances) :])


@inline
def _find_coefficients(latent: Latent, slot: int, x: Array) -> None:
    first, stop = len(latent.noise), len(latent.theta) - 1
    back_substitute(latent.approximation.pattern, latent.factors.entries[slot], x, latent.theta, first, stop)


@inline
def _find_effects(latent: Latent, slot: int) -> None:
    pattern, noise = latent.approximation.pattern, latent.noise
    back_substitute(pattern, latent.factors.entries[slot], noise, latent.theta, 0, len(noise))


@inline
def _find_distances(latent: Latent) -> None:
    coefficients, gamma = latent.coefficients, latent.theta[len(latent.noise) :]
    combine(coefficients.prior_origin, coefficients.prior_basis, gamma, latent.distances)


@inner
def redraw_precisions(latent: Latent, x: Array, rng: Generator) -> None:
    """Draw the Student-t priors' precisions, and change the noise in x so that θ stays where it is."""
    coefficients, approximation = latent.coefficients, latent.approximation
    _find_coefficients(latent, _factor(latent, x), x)
    _find_distances(latent)
    draw_precisions(coefficients.mixed, latent.distances, coefficients.stand_ins, rng)
    for j in range(len(latent.distances)):
        if coefficients.mixed[j, KIND] == STUDENT:
            coefficients.priors[j, SCALE] = 1 / math.sqrt(coefficients.stand_ins[j])
    sum_priors(coefficients.to_distances, coefficients.stand_ins, approximation.coefficient_priors[-1])
    latent.factors.summaries[:] = math.nan
    latent.factors.kept[0] = slot = _factor(latent, x)
    first, stop = len(latent.noise), len(latent.theta) - 1
    find_noise(approximation.pattern, latent.factors.entries[slot], latent.theta, x, first, stop)


@implements(target.log_density, Collapsed)
def _collapsed_log_density(posterior: Collapsed, x: Array) -> float:
    latent, coefficients = posterior.latent, posterior.latent.coefficients
    slot = _factor(latent, x)
    summary, noise = latent.factors.summaries[slot], x[: len(latent.distances)]
    squared_noise = dot(noise, noise)
    if not squared_noise < _MOST_SQUARED_NOISE:
        return -math.inf
    result = summary[LOG_DENSITY] - (summary[SQUARES] + (1 + ROUNDING) * squared_noise) / 2
    if posterior.rows:
        result -= posterior.rows * math.log(latent.factors.values[slot, AUXILIARY])
    if posterior.has_stand_ins:
        _find_coefficients(latent, slot, x)
        _find_distances(latent)
        distances = latent.distances
        for j in range(len(distances)):
            if coefficients.priors[j, KIND] == STUDENT:
                result += log_prior(coefficients.priors, j, distances[j])
                result += coefficients.stand_ins[j] * distances[j] ** 2 / 2
    return result


@inner
def _predict(posterior: Conditional, x: Array) -> int:
    """Find θ and each row's η at x, and return x's slot."""
    latent, effects, rows = posterior.latent, posterior.effects, posterior.rows
    slot = _factor(latent, x)
    _find_coefficients(latent, slot, x)
    gamma, dense = latent.theta[len(latent.noise) :], posterior.last_dense if len(latent.noise) else rows
    if not (len(latent.noise) and equal(posterior.last_gamma, gamma)):
        combine(posterior.origin, posterior.design, gamma, dense)
    if len(latent.noise):
        copy(gamma, posterior.last_gamma)
        copy(dense, rows)
    _find_effects(latent, slot)
    for entry in range(len(effects.columns)):
        columns, values = effects.columns[entry], effects.values[entry]
        for i in range(len(rows)):
            rows[i] += values[i] * latent.theta[columns[i]]
    return slot


@implements(target.log_density, Conditional)
def _conditional_log_density(posterior: Conditional, x: Array) -> float:
    latent, coefficients = posterior.latent, posterior.latent.coefficients
    if not dot(x, x) < _MOST_SQUARED_NOISE:
        return -math.inf
    slot = _predict(posterior, x)
    values, whiteners = latent.factors.values[slot], latent.factors.whiteners[slot]
    result = latent.factors.summaries[slot, LOG_DENSITY]
    result += over_rows(TOTAL, posterior.response, values[AUXILIARY:], posterior.rows, posterior.curvatures)
    for at in range(len(posterior.effects.terms)):
        term = posterior.effects.terms[at]
        for level in range(term["levels"]):
            result += level_log_prior(term, whiteners, latent.theta, term["first"] + level * term["width"])
    _find_distances(latent)
    for j in range(len(latent.distances)):
        result += log_prior(
            coefficients.priors, j, latent.distances[j] / values[coefficients.prior_scales[j]]
        )
    return result


@implements(target.gradient, Conditional)
def _conditional_gradient(posterior: Conditional, x: Array, out: Array) -> None:
    latent, coefficients, effects = posterior.latent, posterior.latent.coefficients, posterior.effects
    slot, rows, slopes, first = _predict(posterior, x), posterior.rows, posterior.slopes, len(latent.noise)
    values, whiteners, distances = (
        latent.factors.values[slot],
        latent.factors.whiteners[slot],
        latent.distances,
    )
    over_rows(BOUNDING, posterior.response, values[AUXILIARY:], rows, posterior.curvatures)
    slopes[:] = 0
    for entry in range(len(effects.columns)):
        for i in range(len(rows)):
            slopes[effects.columns[entry, i]] += effects.values[entry, i] * rows[i]
    for at in range(len(effects.terms)):
        term = effects.terms[at]
        for level in range(term["levels"]):
            add_level_slopes(term, whiteners, latent.theta, term["first"] + level * term["width"], slopes)
    _find_distances(latent)
    for j in range(len(distances)):  # from here on, the priors' slopes
        scale = values[coefficients.prior_scales[j]]
        distances[j] = log_prior_slope(coefficients.priors, j, distances[j] / scale) / scale
    for j in range(len(distances) - 1, -1, -1):  # backwards, as the design's last rows are still cached
        slopes[first + j] = dot(posterior.design[j], rows) + dot(coefficients.prior_basis[j], distances)
    forward_substitute(latent.approximation.pattern, latent.factors.entries[slot], slopes)
    copy(slopes[first:], out)


@implements(target.cluster_log_densities, Conditional)
def _cluster_log_densities(posterior: Conditional, x: Array, term: int, out: Array) -> None:
    latent, clusters = posterior.latent, posterior.clusters[term]
    slot = _predict(posterior, x)
    whiteners = latent.factors.whiteners[slot]
    auxiliary = latent.factors.values[slot][AUXILIARY:]
    over_rows(EACH, posterior.response, auxiliary, posterior.rows, posterior.curvatures)
    for cluster in range(len(out)):
        out[cluster] = 0.0
    columns = posterior.effects.columns[0]
    for i in range(len(columns)):
        out[clusters[columns[i]]] += posterior.rows[i]
    for at in range(term + 1):  # a term's noise also moves the effects of those eliminated before it
        moved = posterior.effects.terms[at]
        for level in range(moved["levels"]):
            first = moved["first"] + level * moved["width"]
            out[clusters[first]] += level_log_prior(moved, whiteners, latent.theta, first)


@inline
def _write(latent: Latent, x: Array, draw: Array) -> None:
    slot = _factor(latent, x)
    latent.factors.kept[0] = slot
    k, learnt = len(latent.distances), latent.approximation.scales.learnt
    _find_coefficients(latent, slot, x)
    gamma = latent.theta[len(latent.noise) :]
    combine(latent.coefficients.origin, latent.coefficients.basis, gamma, draw[:k])
    for i in range(len(learnt)):
        draw[k + i] = latent.factors.values[slot, learnt[i]]
    _find_effects(latent, slot)
    report(latent.approximation.terms, latent.approximation.shears, latent.theta, draw)


@implements(target.record, Collapsed)
def _record_collapsed(posterior: Collapsed, x: Array, rng: Generator, draw: Array) -> None:
    """Given x the effects are exactly normal, so fresh noise gives a draw of them all at once."""
    noise = posterior.latent.noise
    for i in range(len(noise)):
        noise[i] = rng.standard_normal()
    _write(posterior.latent, x, draw)


@implements(target.record, Conditional)
def _record_conditional(posterior: Conditional, x: Array, rng: Generator, draw: Array) -> None:
    _write(posterior.latent, x, draw)
