"""A model's parameters, taken from `values[point, parameter]` in the shapes that its densities need."""

from collections.abc import Mapping, Sequence

import numpy as np

from trivet.engine import Array
from trivet.model import GroupTerm, Model, Predictor

type Columns = Mapping[str, Array]


def coefficient_values(model: Model, values: Array) -> dict[str, Array]:
    """Each predictor's, as [point, coefficient]. They are the first parameters."""
    found, start = {}, 0
    for name, predictor in model.predictors.items():
        found[name] = values[:, start : (start := start + len(predictor.coefficients))]
    return found


def effect_values(model: Model, values: Array) -> dict[GroupTerm, Array]:
    """Each term's, as [point, level, coefficient]. They are the last parameters."""
    found, start = {}, values.shape[1] - sum(len(term.effects) for term in model.terms)
    for term in model.terms:
        effects = values[:, start : (start := start + len(term.effects))]
        found[term] = effects.reshape(len(values), len(term.levels), len(term.sds))
    return found


def correlation_matrix(term: GroupTerm, columns: Columns) -> Array:
    """[..., coefficient, coefficient]"""
    size = len(term.sds)
    matrix = np.tile(np.eye(size), (*np.shape(columns[term.sds[0]]), 1, 1))
    for name, row, column in zip(term.cors, *np.tril_indices(size, -1), strict=False):
        matrix[..., row, column] = matrix[..., column, row] = columns[name]
    return matrix


def block(model: Model, values: Array, names: Sequence[str]) -> Array:
    """[point, name], for parameters that are side by side and never constant."""
    start = model.parameters.index(names[0]) if names else 0
    return values[:, start : start + len(names)]


def scalar(model: Model, values: Array, name: str) -> Array:
    """[point, 1], for a parameter that may be constant."""
    return (
        np.full((len(values), 1), model.constants[name])
        if name in model.constants
        else block(model, values, [name])
    )


def to_prior_basis(design: Model | Predictor, coefficients: Array) -> Array:
    """[..., coefficient] as the priors see them: a centred intercept is at the predictors' means."""
    return _shift_intercept(design, coefficients, 1)


def from_prior_basis(design: Model | Predictor, coefficients: Array) -> Array:
    return _shift_intercept(design, coefficients, -1)


def _shift_intercept(design: Model | Predictor, coefficients: Array, sign: int) -> Array:
    if not design.centred:
        return coefficients
    predictor = design.predictors[design.means[0]] if isinstance(design, Model) else design
    shifted = coefficients.copy()
    shifted[..., 0] += sign * coefficients[..., 1:] @ predictor.centres[1:]
    return shifted
