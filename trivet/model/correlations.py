"""The order in which brms lists a group term's correlations."""

import numpy as np

from trivet.engine import Array


def correlation_factor(correlations: Array, size: int) -> Array:
    """The Cholesky factors [..., size, size] of correlations in brms's order. With none, they are zero."""
    matrix = np.zeros((*correlations.shape[:-1], size, size)) + np.eye(size)
    if correlations.shape[-1]:
        matrix[..., *np.tril_indices(size, -1)] = correlations
    return np.linalg.cholesky(matrix)
