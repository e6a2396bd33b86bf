"""From the coefficients and effects to each row's η, and from slopes along η back to them.

Under ar(), η is a sum of parts, each with a multiplier φ: 1, then each autoregressive coefficient, and for
a stationary series √(1 - ar²).
Derivation: docs/derivations.md, "Autoregression".
"""

from typing import NamedTuple

import numpy as np

from trivet.engine import Array

from ..jit import Indices, call, inline, inner
from ..vectors import combine, copy, dot
from .rows import Rows, Y


class Design(NamedTuple):
    offsets: Array  # [predictor, row]
    dense: Array  # [column, row]: every predictor's columns in turn
    blocks: np.ndarray  # [predictor; its first column, its first coefficient, how many]
    # Row i's η gains values[entry, i] times the effect in columns[entry, i].
    columns: Indices
    values: Array
    uses: np.ndarray  # [entry; its predictor, its φ]
    # Mu's residual becomes Σₐ φₐ signs[a, i] times that of row sources[a, i]. These are empty if it doesn't.
    sources: Indices
    signs: Array
    sigma_address: int  # if σ varies in a stationary series, the loop that finds it, and else 0
    carried: Array  # a chain's own copy of `signs`, times any ratios of σ


@inline
def _filter_residuals(design: Design, rows: Rows, phis: Array, auxiliary: Array) -> None:
    y, eta, residuals = rows.points[Y, 0], rows.etas[0], rows.spare[0]
    if design.sigma_address:
        sigma = rows.spare[1]
        call(
            design.sigma_address,
            (rows.points[Y], rows.known, rows.etas, auxiliary, np.int64(0), sigma, sigma),
        )
        for i in range(len(y)):
            design.carried[1, i] = design.signs[1, i] * sigma[i] / sigma[design.sources[1, i]]
    for i in range(len(y)):
        residuals[i], eta[i] = y[i] - eta[i], y[i]
    for a in range(len(design.sources)):
        sources, carried, phi = design.sources[a], design.carried[a], phis[a]
        for i in range(len(y)):
            eta[i] -= phi * carried[i] * residuals[sources[i]]


@inner
def predict(design: Design, rows: Rows, beta: Array, effects: Array, phis: Array, auxiliary: Array) -> None:
    """Fill `rows.etas`."""
    for p in range(len(design.blocks)):
        column, first, count = design.blocks[p, 0], design.blocks[p, 1], design.blocks[p, 2]
        combine(design.offsets[p], design.dense[column : column + count], beta[first:], rows.etas[p])
    for entry in range(len(design.columns)):
        eta, phi = rows.etas[design.uses[entry, 0]], phis[design.uses[entry, 1]]
        columns, values = design.columns[entry], design.values[entry]
        for i in range(len(eta)):
            eta[i] += phi * values[i] * effects[columns[i]]
    if len(design.sources):
        _filter_residuals(design, rows, phis, auxiliary)


@inline
def add_row_slopes(design: Design, rows: Rows, phis: Array, along_beta: Array, along_effects: Array) -> None:
    """The transpose of `predict`, applied to `rows.slopes`. It takes any ratios of σ as fixed."""
    if len(design.sources):
        slopes, filtered = rows.slopes[0], rows.spare[0]
        copy(slopes, filtered)
        for i in range(len(slopes)):
            slopes[i] = 0.0
        for a in range(len(design.sources)):
            for i in range(len(slopes)):
                slopes[design.sources[a, i]] += phis[a] * design.carried[a, i] * filtered[i]
    for p in range(len(design.blocks)):
        column, first = design.blocks[p, 0], design.blocks[p, 1]
        for j in range(design.blocks[p, 2]):
            along_beta[first + j] += dot(design.dense[column + j], rows.slopes[p])
    for entry in range(len(design.columns)):
        slopes, phi = rows.slopes[design.uses[entry, 0]], phis[design.uses[entry, 1]]
        columns, values = design.columns[entry], design.values[entry]
        for i in range(len(slopes)):
            along_effects[columns[i]] += phi * values[i] * slopes[i]
