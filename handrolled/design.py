"""The population-level design as the priors see it, and its triangular factor."""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.model import Feature, Model, Prior
from trivet.model.support import REAL

from .priors import KIND, SCALE, STUDENT, are_normal_mixtures, tabulate

_BLOCK_VALUES = 1 << 19


class Regression(NamedTuple):
    """All that a linear regression's posterior depends on."""

    factor: Array  # from `triangular_factor`
    rows: int
    centres: Array
    priors: Array  # of the coefficients
    sigma_prior: Array  # with no row if σ is known
    unit: float  # σ, or a guess at it


def column_centres(model: Model) -> Array:
    """What to take from each column of X so that `model.coefficient_priors` are on its coefficients."""
    return model.predictors["mu"].centres.copy()


def has_only(model: Model, *features: Feature) -> bool:
    """Whether it has no features but these, or transformed priors, and no bounds on a coefficient."""
    keys = (key for predictor in model.predictors.values() for key in predictor.prior_names)
    free = all(model.prior_supports[key] == REAL for key in keys)
    return free and model.features <= {Feature.TRANSFORMED_PRIOR, *features}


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


def prior_widths(priors: Array, factor: Array) -> Array:
    """Each Student-t prior's scale in standard errors, given the other coefficients. Others are infinite.

    `factor` is from `triangular_factor`, for rows whose errors have an SD of 1.
    """
    lengths = np.linalg.norm(factor[:, :-1], axis=0)
    informed = (priors[:, KIND] == STUDENT) & (lengths > 0)
    return np.where(informed, priors[:, SCALE], np.inf) * np.where(informed, lengths, 1)


def has_normal_rows(model: Model) -> bool:
    """Whether fixed sums can stand in for the rows. They can't where σ is added to known errors."""
    adds_sigma = model.se is not None and "sigma" in model.parameters
    return (model.family, model.link) == ("gaussian", "identity") and not adds_sigma


def as_regression(model: Model) -> Regression | None:
    """The model's sufficient statistics, if it is a linear regression with no scale to learn but σ."""
    learns_sigma = "sigma" in model.parameters
    if not has_normal_rows(model) or model.groups or model.hyperscales:
        return None
    priors = model.coefficient_priors
    scaled = [j for j, prior in enumerate(priors) if prior.times_sigma]
    if not (has_only(model, Feature.SIGMA_SCALED) and are_normal_mixtures(priors)):
        return None
    if scaled and (model.se is not None or any(priors[j].kind != "normal" for j in scaled)):
        return None
    (rows, k), centres, sigma = model.X.shape, column_centres(model), model.priors.get("sigma")
    unit, weights = sigma.args[0] if sigma and not learns_sigma else 0.0, None
    if model.se is not None:
        unit, weights = 1.0, 1 / (model.se**2 + unit**2)
    response = model.y if model.offset is None else model.y - model.offset
    factor = triangular_factor(model.X, centres, response, weights)
    if scaled:  # a prior N(m, (sσ)²) is one more row, with x = 1 / s and y = m / s
        extra = np.array([np.r_[np.arange(k) == j, priors[j].loc] / priors[j].scale for j in scaled])
        factor, rows = np.linalg.qr(np.vstack([extra, factor]), mode="r"), rows + len(scaled)
        priors = tuple(Prior("flat") if prior.times_sigma else prior for prior in priors)
    if learns_sigma:
        size = float(np.linalg.norm(factor[:, k]))
        unit = (max(abs(float(factor[k, k])), 1e-8 * size) if rows > k else size) / math.sqrt(rows) or 1.0
    sigma_prior = tabulate([model.priors["sigma"]] if learns_sigma else [])
    return Regression(factor, rows, centres, tabulate(priors), sigma_prior, unit)
