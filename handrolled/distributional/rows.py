"""Each row's log-likelihood, and its derivatives along the predictors, which come from differences.

The family is known only by the addresses of its loops, from likelihood.py. So one kernel serves them all.
Derivation: docs/derivations.md, "The rows".
"""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array

from ..jit import call, inline, inner
from ..vectors import add_multiple, copy, log1mexp

Y, Y2, LB, UB = range(4)  # the points at which a row's distribution may be read
ENDLESS = -1  # in place of one

# A run of rows that all need the same: their density, or their probability between two points.
PIECE = np.dtype(
    [
        ("address", np.int64),
        ("first", np.int64),
        ("stop", np.int64),
        ("since", np.int64),  # ENDLESS for a density
        ("until", np.int64),
        ("truncates", np.int64),  # whether it is subtracted, and unweighted
    ]
)
_ROUNDING = 1e-14  # far out, a row's density and its truncation's mass may all but cancel
_SLOPE_STEP, _CURVATURE_STEP = 1e-5, 1e-2  # in a predictor's units


class Rows(NamedTuple):
    points: Array  # [Y, Y2, LB or UB; itself, its log, or the log of 1 less it; row]
    known: Array
    weights: Array  # or empty
    pieces: np.ndarray
    units: Array  # for each predictor, a change in η over which a row's density is nearly a parabola
    # The rest is a chain's own.
    etas: Array  # [predictor, row]
    slopes: Array  # [predictor, row]
    levels: Array  # each row's log-likelihood
    spare: Array  # [8, row]


@inline
def _read(rows: Rows, piece: np.void, point: int, auxiliary: Array, below: Array, above: Array) -> None:
    call(
        piece["address"], (rows.points[point], rows.known, rows.etas, auxiliary, piece["first"], below, above)
    )


@inner
def evaluate(rows: Rows, auxiliary: Array, out: Array) -> None:
    """Each row's log-likelihood at `rows.etas`. It uses the first four rows of `rows.spare`."""
    for at in range(len(rows.pieces)):
        piece = rows.pieces[at]
        own, size = out[piece["first"] : piece["stop"]], piece["stop"] - piece["first"]
        result, other = rows.spare[0][:size] if piece["truncates"] else own, rows.spare[1][:size]
        if piece["until"] == ENDLESS:
            _read(rows, piece, piece["since"], auxiliary, other, result)
        else:
            _read(rows, piece, piece["until"], auxiliary, result, other)
            if piece["since"] != ENDLESS:
                below, above = rows.spare[2][:size], rows.spare[3][:size]
                _read(rows, piece, piece["since"], auxiliary, below, above)
                for i in range(size):  # the smaller tails' difference keeps more digits
                    larger, smaller = (above[i], other[i]) if below[i] > above[i] else (result[i], below[i])
                    result[i] = larger + log1mexp(smaller - larger)
        if piece["truncates"]:
            add_multiple(_ROUNDING - 1, result, own)
        elif len(rows.weights):
            weights = rows.weights[piece["first"] :]
            for i in range(size):
                own[i] = own[i] * weights[i] if weights[i] else 0.0


@inline
def _shift(original: Array, step: float, eta: Array) -> None:
    for i in range(len(eta)):
        eta[i] = original[i] + step


@inline
def find_slopes(rows: Rows, auxiliary: Array) -> None:
    """Fill `rows.slopes` by forward differences. Rows are independent, so all of them move at once."""
    levels, original = rows.levels, rows.spare[4]
    evaluate(rows, auxiliary, levels)
    for p in range(len(rows.etas)):
        eta, slopes, step = rows.etas[p], rows.slopes[p], _SLOPE_STEP * rows.units[p]
        copy(eta, original)
        _shift(original, step, eta)
        evaluate(rows, auxiliary, slopes)
        for i in range(len(slopes)):
            slopes[i] = (slopes[i] - levels[i]) * (1 / step)
        copy(original, eta)


@inner
def add_derivatives(rows: Rows, auxiliary: Array, weight: float, slopes: Array, second: Array) -> None:
    """Add `weight` times the slopes, and to second[p, q ≤ p] the curvature along p and q at once."""
    one, other, up, down = rows.spare[4], rows.spare[5], rows.spare[6], rows.spare[7]
    evaluate(rows, auxiliary, rows.levels)
    for p in range(len(rows.etas)):
        for q in range(p + 1):
            copy(rows.etas[p], one)
            copy(rows.etas[q], other)
            for side in range(2):
                step = _CURVATURE_STEP * (1 - 2 * side)
                _shift(one, step * rows.units[p], rows.etas[p])
                _shift(other, step * rows.units[q], rows.etas[q])
                evaluate(rows, auxiliary, down if side else up)
            copy(one, rows.etas[p])
            copy(other, rows.etas[q])
            for i in range(len(up)):
                curvature = (2 * rows.levels[i] - up[i] - down[i]) / _CURVATURE_STEP**2
                if math.isfinite(curvature):  # a step may leave a parameter's support
                    second[p, q, i] += weight * curvature
                    if p == q:
                        slopes[p, i] += weight * (up[i] - down[i]) / (2 * _CURVATURE_STEP * rows.units[p])
