"""Fits the normal approximation to a survey of draws. It decides speed, and never the posterior.

Derivation: docs/derivations.md, "A parabola for each row".
"""

import math
from contextlib import suppress
from itertools import product

import numpy as np
from scipy import sparse

from trivet.engine import Array

from ..jit import uncompiled
from ..priors import KIND, NORMAL, SCALE, log_prior
from ..sparse import places
from .coefficients import ORDERED, PLAIN, bend
from .problem import Fit, Problem
from .walk import Survey

_LEAST_SHARE = 0.15  # of the safe curvature, that is kept in every direction


def new_survey(problem: Problem, every: int) -> Survey:
    count, n = problem.rows.etas.shape
    rows = np.zeros((count, n)), np.zeros((count, n)), np.zeros((count, count, n))
    return Survey(every, np.zeros(1), np.zeros(len(problem.names)), np.zeros((3, problem.k)), *rows)


def _curvatures(second: Array, units: Array) -> Array:
    """[p, q, row], from those along both predictors at once."""
    own = np.einsum("ppi->pi", second)
    result = (second + second.swapaxes(0, 1) - own - own[:, None]) / 2
    np.einsum("ppi->pi", result)[:] = own
    return result / np.outer(units, units)[..., None]


def _safe(curvatures: Array, slopes: Array, floors: Array, settled: bool) -> Array:
    """The same, but positive definite in each row, and with nearly the same sum."""
    own = np.einsum("ppi->pi", curvatures)
    positive = np.where(own < 0, -own / 10 if settled else slopes**2, own) + floors[:, None]
    if settled:
        positive *= np.clip(own.sum(axis=1) / positive.sum(axis=1), 0.3, 1)[:, None]
    if len(own) == 1:
        return positive[None]
    roots, identity = np.sqrt(positive), np.eye(len(own))[..., None]
    sizes = roots * roots[:, None]
    ties = np.where(identity, 1, 0.9999 * curvatures / sizes)
    left, indefinite = ties, np.zeros(own.shape[1], bool)
    for p in range(len(own)):  # Gaussian elimination, in all rows at once
        indefinite |= left[p, p] <= 0
        left = left - left[p] * left[:, p, None] / np.where(indefinite, np.inf, left[p, p])
    if indefinite.any():  # these rows share one correlation matrix
        shared = (ties * sizes) @ indefinite / (sizes @ indefinite)
        excess = max((1 - np.linalg.eigvalsh(shared)[0]) / 0.95, 1)
        ties[..., indefinite] = identity + (shared[..., None] - identity) / excess
    return ties * sizes


def _weighted(weights: Array, X: Array) -> Array:
    """Each row's matrix of weights times X, which has the rows of each predictor in turn."""
    return np.einsum("pqi,qik->pik", weights, X.reshape(*weights.shape[1:], X.shape[1])).reshape(X.shape)


def _nearest_definite(exact: Array, safe: Array, X: Array) -> Array:
    """Without effects, only the curvatures' sum over the rows need be positive definite."""
    own, other = X.T @ _weighted(exact, X), X.T @ _weighted(safe, X)
    ridge = np.diag(1e-9 * other.diagonal() + 1e-300)
    with suppress(np.linalg.LinAlgError):
        inverse = np.linalg.inv(np.linalg.cholesky(other + ridge))
        least = np.linalg.eigvalsh(inverse @ (own + ridge) @ inverse.T).min(initial=1)
        return safe + (exact - safe) * (1 - _LEAST_SHARE) / max(1 - least, 1 - _LEAST_SHARE)
    return safe


def _own_parabolas(
    problem: Problem, survey: Survey, pulls: Array, information: Array
) -> tuple[Array, Array, Array]:
    """dβ/dc as a matrix, and the slopes and curvatures along c of the coefficients' priors and Jacobians.

    `pulls` and `information` are the rows' slopes and curvatures along β. Three points give each parabola.
    """
    table, priors = problem.coefficients.table, problem.coefficients.priors
    beta, free, squares = survey.coefficients
    multipliers = survey.values[table["scale"]] * survey.values[table["sigma"]]
    curvatures = (priors[:, SCALE] * multipliers) ** -2
    slopes, rises = (table["location"] - beta) * curvatures, np.eye(problem.k)
    later_rows = later_priors = 0.0  # the slopes of the thresholds above this one, which move with it
    for j in range(problem.k - 1, -1, -1):
        kind, anchor, width, span, location = table[j].item()[:5]
        if kind != PLAIN or priors[j, KIND] > NORMAL or later_priors:
            rise = width * uncompiled(bend)(kind, span, free[j])[1]
            prior_precision = curvatures[j] if kind == PLAIN else 1
            reach = 0.3 / math.sqrt(information[j] * rise**2 + prior_precision + 1e-100)
            reach = min(
                max(reach, math.sqrt(3 * max(squares[j] - free[j] ** 2, 0))), math.inf if kind == PLAIN else 5
            )
            bent = np.array([uncompiled(bend)(kind, span, free[j] + side * reach) for side in (-1, 0, 1)])
            values, levels = (
                (beta[j - 1] if kind == ORDERED else anchor) + width * bent[:, 0],
                np.log(bent[:, 1]),
            )
            with suppress(ValueError):  # rounding can put a value on its bound
                levels += [
                    uncompiled(log_prior)(priors, j, (one - location) / multipliers[j]) for one in values
                ]
            first, second = np.array([[-0.5, 0, 0.5], [-1 / reach, 2 / reach, -1 / reach]]) / reach
            rises[j, j], own_slope = first @ values, first @ levels
            curvature = second @ (levels + (pulls[j] + later_rows + later_priors) * (values - values[1]))
            curvatures[j], slopes[j] = (
                max(curvature, own_slope**2 / 5),
                own_slope + later_priors * rises[j, j],
            )
            later_priors += first @ (levels - np.log(bent[:, 1])) / rises[j, j] if kind == ORDERED else 0
        later_rows, later_priors = (later_rows + pulls[j], later_priors) if kind == ORDERED else (0.0, 0.0)
    for j in np.flatnonzero(table["kind"] == ORDERED).tolist():
        rises[j] += rises[j - 1]
    return rises, slopes, curvatures


def _dense_design(problem: Problem) -> Array:
    """With the rows of each predictor in turn."""
    design = problem.design
    X = np.zeros((*design.offsets.shape, problem.k))
    for own, (column, first, count) in zip(X, design.blocks, strict=True):
        own[:, first : first + count] = design.dense[column : column + count].T
    return X.reshape(design.offsets.size, problem.k)


def _sum_rows(problem: Problem, parts: list[Array], weights: Array, pulls: Array) -> Array:
    """Each pair of φ's part of the matrix, if a row's log-likelihood is pullsᵀη - ½ ηᵀ·weights·η.

    `parts` has each φ's dense design, with minus its offsets as the last column.
    """
    pattern, size, k, Zs = problem.pattern, problem.effect_count, problem.k, problem.sparse_parts
    data = np.zeros((len(parts) * (len(parts) + 1) // 2, len(pattern.rows)))
    border, upper = pattern.starts[1 : size + 1, None] - (k + 1) + np.arange(k + 1), np.triu_indices(k + 1)
    if Zs:
        lines = np.arange(len(pulls)).reshape(weights.shape[1:])
        where = (np.broadcast_to(one, weights.shape).ravel() for one in (lines[:, None], lines))
        W = sparse.csr_array((weights.ravel(), tuple(where)), (len(pulls),) * 2)
    weighted = [_weighted(weights, X) for X in parts]
    weighted[0][:, k] += pulls
    for a, b in product(range(len(parts)), repeat=2):
        own = data[max(a, b) * (max(a, b) + 1) // 2 + min(a, b)]
        own[pattern.starts[size] :] += (parts[a].T @ weighted[b])[upper]
        if Zs:
            own[border] += Zs[a].T @ weighted[b]
            products = (Zs[a].T @ (W @ Zs[b])).tocoo()
            kept = (products.row >= products.col) & (products.data != 0)
            own[places(pattern, products.row[kept], products.col[kept])] += products.data[kept]
    return data


def refit(problem: Problem, fit: Fit, survey: Survey) -> Fit:
    """Give each row the parabola with its mean slopes and curvatures. One draw gives Newton's method."""
    settled, design, k = survey.draws[0] > 1, problem.design, problem.k
    survey = Survey(0, *(sums / survey.draws[0] for sums in survey[1:]))
    least, scale, power = problem.dispersion
    dispersion, usual_units = least + survey.values[scale] ** power, problem.blank_fit().units
    X, exact = _dense_design(problem), _curvatures(survey.second, fit.units)
    weights = _safe(exact, survey.slopes / math.sqrt(dispersion), 1e-9 * dispersion / usual_units**2, settled)
    own = np.einsum("ppi->pi", weights) / dispersion

    phis = [1.0, *survey.values[problem.spreads.first_lag :][: problem.spreads.lags]]
    phis += [math.sqrt(max(1 - phis[-1] ** 2, 0))]
    slopes = survey.slopes.ravel() / dispersion
    slopes = sum(
        phi * (slopes if F is None else F.T @ slopes) for phi, F in zip(phis, problem.filters, strict=False)
    )
    rises, own_slopes, curvatures = _own_parabolas(problem, survey, slopes @ X, own.ravel() @ X**2)
    beta, free, _ = survey.coefficients
    basis = problem.coefficients.basis if len(problem.coefficients.basis) else np.eye(k)
    fixed = np.zeros((k + 1, k + 1))
    fixed[:k] = basis.T @ np.column_stack([curvatures[:, None] * basis, own_slopes + curvatures * free])

    y = np.zeros(design.offsets.shape)
    y[0] = problem.rows.points[0, 0] * bool(len(design.sources))
    X = np.column_stack([X @ (rises @ basis), (y - design.offsets).ravel() - X @ (beta - rises @ free)])
    parts = [X if F is None else F @ X for F in problem.filters]
    parts[0][:, k] -= y.ravel()
    if settled and not problem.effect_count and len(parts) == 1 and not np.allclose(exact, weights, 1e-2, 0):
        weights = _nearest_definite(exact, weights, X[:, :k])
    pulls = survey.slopes + np.einsum("pqi,qi->pi", weights, survey.etas)
    units = np.minimum(usual_units, np.sqrt(max(own.shape[1], 1) / (own.sum(axis=1) + 1e-300)))
    data = _sum_rows(problem, parts, weights, pulls.ravel())
    return fit._replace(data=data, fixed=fixed[np.triu_indices(k + 1)], units=units)


def drift_data(problem: Problem, fit: Fit, survey: Survey, changes: list[Array]) -> Array:
    """[change, entry]: what each change in the rows' mean slopes adds to the matrix. Only h has any of it."""
    surveys = [survey._replace(slopes=survey.slopes + survey.draws[0] * change) for change in (0, *changes)]
    data = np.array([refit(problem, fit, one).data[0] for one in surveys])
    return (data[1:] - data[0]) * (problem.pattern.rows == problem.size)
