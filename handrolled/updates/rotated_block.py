"""All of a linear regression's coefficients at once, in the basis that makes them independent given σ.

Lindley and Smith (1972), Bayes estimates for the linear model; the basis is from Van Loan (1976),
Generalizing the singular value decomposition.
Derivation: docs/derivations.md, "All coefficients at once".
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from trivet.engine import Array

from ..jit import inline


class Rotated(NamedTuple):
    """A regression in coordinates γ, where data and prior each give one measurement of each γ[j].

    The data say that seen[j] ~ N(data[j]·γ[j], σ / unit).
    The prior says that believed[j] ~ N(prior[j]·γ[j], 1).
    """

    data: Array
    seen: Array
    prior: Array
    believed: Array
    squares: float  # the part of the residual sum of squares that no γ explains, in units of `unit`²
    rows: int
    unit: float
    log_constant: float  # the part of the log marginal likelihood that depends on the prior and not on σ


def rotate(
    factor: Array, rows: int, unit: float, means: Array, sds: Array
) -> tuple[Rotated, Array, Array, Array]:
    """Rotate the regression whose [X y] has the triangular `factor`, so that β = origin + basis·γ.

    Last comes the matrix that turns [β, -1] into γ, which keeps digits that inverting `basis` would lose.
    """
    k = len(means)
    design = np.vstack([factor[:k, :k] / unit, np.diag(1 / sds)])
    response = np.concatenate([factor[:k, k] / unit, means / sds])
    orthogonal, triangle = np.linalg.qr(design)
    explained = orthogonal.T @ response
    left_over = response - orthogonal @ explained
    left, data, right = np.linalg.svd(orthogonal[:k])
    prior_columns = orthogonal[k:] @ right.T
    prior = np.linalg.norm(prior_columns, axis=0)
    believed = left_over[k:] @ prior_columns / np.where(prior > 0, prior, 1)
    solved = np.linalg.solve(triangle, np.column_stack([explained, right.T]))
    squares = float(factor[k, k] / unit) ** 2
    seen = left_over[:k] @ left
    # Where the prior is flat, `believed` is rounding noise. It only adds a constant, which this takes out.
    excess = np.sum((prior * seen - data * believed) ** 2) - left_over @ left_over
    log_constant = float(excess / 2 - np.log(abs(triangle.diagonal())).sum())
    return (
        Rotated(data, seen, prior, believed, squares, rows, unit, log_constant),
        solved[:, 0],
        solved[:, 1:],
        right @ np.column_stack([triangle, explained]),
    )


@inline
def log_marginal_likelihood(model: Rotated, sigma: float) -> float:
    """log p(y | σ) + rows·log σ, with the coefficients integrated out of priors that are 1 at their peaks."""
    weight = (model.unit / sigma) ** 2
    squares, log_determinant, determinant = model.squares, 0.0, 1.0
    for j in range(len(model.data)):
        precision = weight * model.data[j] ** 2 + model.prior[j] ** 2
        squares += (model.prior[j] * model.seen[j] - model.data[j] * model.believed[j]) ** 2 / precision
        determinant *= precision
        if not 1e-100 < determinant < 1e100:
            log_determinant += math.log(determinant)
            determinant = 1.0
    return model.log_constant - (weight * squares + log_determinant + math.log(determinant)) / 2


@inline
def draw_rotated(model: Rotated, sigma: float, gamma: Array, rng: Generator) -> None:
    """Fill `gamma` with a draw from its conditional given σ."""
    weight = (model.unit / sigma) ** 2
    for j in range(len(gamma)):
        variance = 1 / (weight * model.data[j] ** 2 + model.prior[j] ** 2)
        mean = variance * (weight * model.data[j] * model.seen[j] + model.prior[j] * model.believed[j])
        gamma[j] = mean + math.sqrt(variance) * rng.standard_normal()
