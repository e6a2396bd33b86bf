"""A Metropolis-Hastings step for a block, from a multivariate t that is bent to fit each margin.

With a step of 1 it is an independence sampler (Tierney, 1994). A shorter step moves only part of a long
block, or stays near the current point, as in Kamatani (2018), Efficient strategy for the Markov chain
Monte Carlo in high-dimension with heavy-tailed target probability distribution.
Derivation: docs/derivations.md, "A block from a fitted proposal".
"""

import math
from functools import cache
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array

from ..jit import inline, inner
from ..target import Target, log_density
from ..vectors import copy, dot
from .accept import accepts

_REACH, _SPACING = 4.0, 0.25
_KNOTS = np.arange(-_REACH, _REACH + _SPACING, _SPACING)
_HEAVY_DF = 4.0
_FEW, _LEAST_WINDOW = 6, 2  # coordinates


class Proposal(NamedTuple):
    """x[i] = bend[i]((root·v)[i]), for a spherical t vector v. The block is len(root) long."""

    first: int  # of the block's places in x
    root: Array  # the Cholesky factor of a correlation matrix
    bends: Array  # [coordinate, knot]: increasing, straight between knots and beyond the last ones
    slopes: Array  # [coordinate, stretch], relative to the middle one's


class Whitened(NamedTuple):
    """A chain's place in the proposal's own coordinates, and room for a candidate."""

    v: Array
    stretch: Array  # one number: the product of the slopes at v
    candidate: Array
    candidate_x: Array


def new_whitened(proposal: Proposal, coordinates: int) -> Whitened:
    return Whitened(
        np.zeros(len(proposal.root)), np.ones(1), np.zeros(len(proposal.root)), np.zeros(coordinates)
    )


def _hermite(z: Array) -> Array:
    """Cubic polynomials that are orthonormal for a standard normal z."""
    return np.array([np.ones_like(z), z, (z**2 - 1) / math.sqrt(2), (z**3 - 3 * z) / math.sqrt(6)])


@cache
def _normal_scores(count: int) -> tuple[Array, Array]:
    """The normal quantiles that sorted draws stand at, and the matrix that fits a cubic in them."""
    scores = np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in range(count)])
    return scores, np.linalg.pinv(_hermite(scores))


def _shrink(estimates: Array, variances: Array) -> Array:
    """Breiman's garrote: keep what stands out from the noise of so many estimates, and drop the rest."""
    threshold = (1 + 2 * math.log(max(estimates.size, 1))) * variances
    return estimates * (1 - threshold / np.maximum(estimates**2, threshold + 1e-300))


def _assemble(first: int, cubics: Array, correlations: Array) -> Proposal:
    rises = np.maximum(np.diff(cubics @ _hermite(_KNOTS)), 0.3 * _SPACING * cubics[:, 1:2])
    middle = len(_KNOTS) // 2
    bends = np.cumsum(np.column_stack([np.zeros(len(rises)), rises]), axis=1)
    bends += cubics @ _hermite(np.zeros(1)) - bends[:, middle, None]
    return Proposal(first, np.linalg.cholesky(correlations), bends, rises / rises[:, middle, None])


def standard_proposal(coordinates: int) -> Proposal:
    return _assemble(0, np.tile([0.0, 1, 0, 0], (coordinates, 1)), np.eye(coordinates))


def fit_proposal(trace: Array, effective: Array, standard: int, first: int = 0) -> Proposal:
    """Fit to trace[draw, coordinate] from `first` on. Its columns are worth `effective` independent draws.

    Coordinates before `standard` are taken to be standard normal until the trace shows otherwise.
    """
    scores, fitter = _normal_scores(len(trace))
    trace, effective, standard = trace[:, first:], effective[first:].copy(), standard - first
    if standard and np.median(effective[:standard]) < 3 * standard:  # too few draws for so many coordinates
        effective[:standard] = 1e-9
    columns = np.ascontiguousarray(trace.T)
    order = columns.argsort(axis=1)
    ordered = np.take_along_axis(columns, order, axis=1)
    low, middle, high = np.split(
        ordered[:, [len(trace) // 6, len(trace) // 2, -1 - len(trace) // 6]], 3, axis=1
    )
    ordered = np.clip(
        ordered, middle - 6 * (high - low), middle + 6 * (high - low)
    )  # a tail may have no mean
    cubics, sds = ordered @ fitter, np.maximum(ordered.std(axis=1), 1e-9)
    expected = np.zeros_like(cubics)
    expected[:, 0], expected[:, 1] = cubics[:, 0], sds
    expected[:standard, :2] = 0, 1
    variances = np.maximum(sds, expected[:, 1]) ** 2 / effective
    cubics = expected + _shrink(cubics - expected, variances[:, None] / np.arange(1, 5))
    cubics[:, 1] = np.maximum(cubics[:, 1], sds / 4)

    np.put_along_axis(columns, order, scores / np.linalg.norm(scores), axis=1)
    identity = np.eye(len(columns))
    observed = columns @ columns.T - identity
    correlations = identity + _shrink(
        observed, (1 - observed**2) ** 2 / np.minimum.outer(effective, effective)
    )
    least = np.linalg.eigvalsh(correlations).min(initial=1)
    floor = max(np.linalg.eigvalsh(identity + observed).min(initial=1), 1e-3)
    if least < floor:
        correlations += (floor - least) / (1 - least) * (identity - correlations)
    return _assemble(first, cubics, correlations)


@inline
def bend(proposal: Proposal, v: Array, x: Array) -> float:
    """Write the block x that v stands for, and return the product of the slopes there."""
    stretch, last = 1.0, proposal.slopes.shape[1] - 1
    for i in range(len(v)):
        place = (dot(proposal.root[i, : i + 1], v) + _REACH) / _SPACING
        knot = int(min(max(place, 0.0), last))
        x[i] = proposal.bends[i, knot] + (place - knot) * (
            proposal.bends[i, knot + 1] - proposal.bends[i, knot]
        )
        stretch *= proposal.slopes[i, knot]
    return stretch


@inner
def whiten(proposal: Proposal, x: Array, whitened: Whitened) -> None:
    """Bring `whitened` up to date, after something else has moved x."""
    v, bends, x = whitened.v, proposal.bends, x[proposal.first :]
    whitened.stretch[0] = 1.0
    for i in range(len(v)):
        knot = 0
        while knot < proposal.slopes.shape[1] - 1 and bends[i, knot + 1] <= x[i]:
            knot += 1
        place = knot + (x[i] - bends[i, knot]) / (bends[i, knot + 1] - bends[i, knot])
        v[i] = (place * _SPACING - _REACH - dot(proposal.root[i, :i], v)) / proposal.root[i, i]
        whitened.stretch[0] *= proposal.slopes[i, knot]


@inline
def step_block(
    target: Target,
    x: Array,
    current: float,
    proposal: Proposal,
    step: float,
    caution: float,
    whitened: Whitened,
    rng: Generator,
) -> tuple[float, bool]:
    """Move the block. `current` is the log density at x. Returns the new one, and whether x moved.

    The share `caution` of proposals have far heavier tails and often a shorter step. They free a chain
    that is stuck where the posterior is much higher than the fitted density.
    """
    first, size, cautious = 0, len(whitened.v), rng.random() < caution
    if step < 1 and size > _FEW:  # new values for a few coordinates go further than a short step in all
        window = _LEAST_WINDOW if cautious else max(math.ceil(step**2 * size), _LEAST_WINDOW)
        first, step = int((size + window - 1) * rng.random()) + 1 - window, step * math.sqrt(size / window)
        first, size = max(first, 0), min(first + window, size) - max(first, 0)
    copy(whitened.v, whitened.candidate)
    v, candidate = whitened.v[first : first + size], whitened.candidate[first : first + size]
    df, step = 10.0 + 4 * size, min(step, 1.0)
    if cautious:
        df, step = _HEAVY_DF, step * min(0.2 + 1.4 * rng.random(), 1.0)
    squares = dot(v, v)
    if step < 1:  # a t is a normal with a random variance, which is drawn given v
        variance = (df + squares) / (2 * rng.standard_gamma((df + size) / 2))
    else:
        variance = df / (2 * rng.standard_gamma(df / 2))
    kept, spread = math.sqrt(1 - step**2), step * math.sqrt(variance)
    for i in range(size):
        candidate[i] = kept * v[i] + spread * rng.standard_normal()
    copy(x, whitened.candidate_x)
    stretch = bend(proposal, whitened.candidate, whitened.candidate_x[proposal.first :])
    proposed = log_density(target, whitened.candidate_x)
    correction = (df + size) / 2 * math.log((df + dot(candidate, candidate)) / (df + squares))
    if not accepts(proposed - current + correction + math.log(stretch / whitened.stretch[0]), rng):
        return current, False
    copy(whitened.candidate_x, x)
    copy(candidate, v)
    whitened.stretch[0] = stretch
    return proposed, True
