"""The population-level design as the priors see it, and its triangular factor."""

import numpy as np

from trivet.engine import Array
from trivet.model import Model

_BLOCK_VALUES = 1 << 19


def column_centres(model: Model) -> Array:
    """What to take from each column of X so that `model.coefficient_priors` are on its coefficients."""
    centres = np.zeros(model.X.shape[1])
    if model.centred:
        centres[1:] = model.X[:, 1:].mean(axis=0)
    return centres


def uncentring(centres: Array) -> Array:
    """The matrix that turns coefficients of the centred columns into those of X."""
    matrix = np.eye(len(centres))
    matrix[:1] -= centres
    return matrix


def triangular_factor(X: Array, centres: Array, response: Array, weights: Array | None = None) -> Array:
    """R of the QR factorisation of the weighted [X - centres, response], a block of rows at a time.

    |R [β, -1]|² is the weighted residual sum of squares for any β, so R can stand in for the rows.
    Unlike XᵀX, it doesn't square the design's condition number.
    """
    columns = X.shape[1] + 1
    factor = np.zeros((columns, columns))
    step = max(_BLOCK_VALUES // columns, 4 * columns)
    for first in range(0, len(X), step):
        rows = slice(first, first + step)
        block = np.column_stack([X[rows] - centres, response[rows]])
        if weights is not None:
            block *= np.sqrt(weights[rows, None])
        factor = np.linalg.qr(np.vstack([block, factor]), mode="r")
    return factor
