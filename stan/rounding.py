"""Stan wants a simplex to add up within 1e-8, and saved draws have six digits. These put them right."""

from collections.abc import Callable

import numpy as np

from trivet.engine import Array


def _unit_rows(values: Array) -> Array:
    return values / np.linalg.norm(values, axis=-1, keepdims=True)


def _centred(values: Array, axis: int = -1) -> Array:
    return values - values.mean(axis=axis, keepdims=True)


def _symmetric(values: Array) -> Array:
    return (values + values.swapaxes(-1, -2)) / 2


REPAIRS: dict[str, Callable[[Array], Array]] = {
    "simplex": lambda values: values / values.sum(axis=-1, keepdims=True),
    "row_stochastic_matrix": lambda values: values / values.sum(axis=-1, keepdims=True),
    "column_stochastic_matrix": lambda values: values / values.sum(axis=-2, keepdims=True),
    "unit_vector": _unit_rows,
    "cholesky_factor_corr": _unit_rows,
    "sum_to_zero_vector": _centred,
    "sum_to_zero_matrix": lambda values: _centred(_centred(values), -2),
    "cov_matrix": _symmetric,
    "corr_matrix": lambda values: np.where(np.eye(values.shape[-1]), 1, _symmetric(values)),
}
