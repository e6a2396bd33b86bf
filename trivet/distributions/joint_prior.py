"""The prior of all of a model's parameters together: its density, and draws from it."""

import numpy as np
from scipy import special

from trivet.distributions.layout import (
    Columns,
    coefficient_values,
    correlation_matrix,
    effect_values,
    from_prior_basis,
    to_prior_basis,
)
from trivet.distributions.priors import prior_log_density, prior_quantile
from trivet.engine import Array
from trivet.errors import InputError, UnsupportedModelError
from trivet.model import GroupTerm, Model, Prior, Support
from trivet.model.support import REAL


@np.errstate(all="ignore")
def log_prior(model: Model, values: Array) -> Array:
    """[point]: the joint density of the natural parameters, group effects included, up to a constant."""
    columns = model.columns(values)
    total = np.zeros(len(values)) + log_hyperprior(model, columns)
    for parameter, coefficients in coefficient_values(model, values).items():
        predictor = model.predictors[parameter]
        for name, value in zip(predictor.prior_names, to_prior_basis(predictor, coefficients).T, strict=True):
            total += prior_log_density(model.priors[name], value, _learnt_scale(model.priors[name], columns))
    for term, effects in effect_values(model, values).items():
        total += _effects_log_density(term, effects, columns)
    return np.where(np.isnan(total), -np.inf, total)


@np.errstate(all="ignore")
def log_hyperprior(model: Model, columns: Columns) -> Array:
    """The prior density of the scales, correlations and family parameters, up to a constant."""
    total = np.zeros(())
    for name, support in model.scalars.items():
        inside = (columns[name] >= support.lower) & (columns[name] <= support.upper)
        total = total + np.where(inside, prior_log_density(model.priors[name], columns[name]), -np.inf)
    for term in model.terms:
        if (eta := _lkj_eta(model, term)) is not None:
            eigenvalues = np.linalg.eigvalsh(correlation_matrix(term, columns))
            density = special.xlogy(eta - 1, eigenvalues).sum(axis=-1)
            total = total + np.where(eigenvalues[..., 0] >= 0, density, -np.inf)
    return total


def draw_prior(model: Model, rng: np.random.Generator, size: int) -> Array:
    """`size` independent points from the joint prior, which has to be proper."""
    if flat := [name for name, prior in model.priors.items() if not prior.proper]:
        raise InputError(f"A flat prior is improper and can't be drawn from. Set one on {', '.join(flat)}.")
    columns = {name: np.full(size, value) for name, value in model.constants.items()}

    def draw(name: str, within: Support = REAL) -> Array:
        prior = model.priors[name]
        return prior_quantile(prior, rng.random(size), within, _learnt_scale(prior, columns))

    columns |= {name: draw(name, support) for name, support in model.scalars.items()}
    for predictor in model.predictors.values():
        coefficients = np.array([draw(name) for name in predictor.prior_names]).reshape(-1, size).T
        columns |= zip(predictor.coefficients, from_prior_basis(predictor, coefficients).T, strict=True)
    for term in model.terms:
        factor = _draw_correlation_factor(model, term, columns, rng)
        if term.correlated:
            below = np.tril_indices(len(term.sds), -1)
            columns |= zip(term.cors, (factor @ factor.mT)[:, *below].T, strict=True)
        standard = rng.standard_normal((size, len(term.levels), len(term.sds)))
        effects = standard @ factor.mT * _sds(term, columns)[:, None]
        columns |= zip(term.effects, effects.reshape(size, -1).T, strict=True)
    return np.column_stack([columns[name] for name in model.parameters])


def _lkj_eta(model: Model, term: GroupTerm) -> float | None:
    """None where the term's correlations are absent or constant."""
    if term.cor_key is None or term.cors[0] in model.constants:
        return None
    if (prior := model.priors[term.cor_key]).kind != "lkj":
        raise UnsupportedModelError(f"The harness doesn't cover the prior {prior.kind} on correlations.")
    return prior.args[0]


def _effects_log_density(term: GroupTerm, effects: Array, columns: Columns) -> Array:
    sds = _sds(term, columns)
    standard = effects / sds[:, None]
    log_determinant = np.log(sds).sum(axis=1)
    if term.correlated:
        eigenvalues, eigenvectors = np.linalg.eigh(correlation_matrix(term, columns))
        standard = standard @ eigenvectors / np.sqrt(eigenvalues)[:, None]
        log_determinant += 0.5 * np.log(eigenvalues).sum(axis=1)
    return -len(term.levels) * log_determinant - 0.5 * np.square(standard).sum(axis=(1, 2))


def _draw_correlation_factor(
    model: Model, term: GroupTerm, columns: Columns, rng: np.random.Generator
) -> Array:
    """Cholesky factors of the term's correlations. LKJ's partial correlations are independent betas."""
    size, width = len(columns[term.sds[0]]), len(term.sds)
    if (eta := _lkj_eta(model, term)) is None:
        return np.linalg.cholesky(correlation_matrix(term, columns))
    factor = np.zeros((size, width, width))
    unspent = np.ones((size, width))
    for column in range(width):
        factor[:, column, column] = np.sqrt(unspent[:, column])
        if below := width - column - 1:
            concentration = eta + (below - 1) / 2
            partial = 2 * rng.beta(concentration, concentration, (size, below)) - 1
            factor[:, column + 1 :, column] = partial * np.sqrt(unspent[:, column + 1 :])
            unspent[:, column + 1 :] *= 1 - partial**2
    return factor


def _sds(term: GroupTerm, columns: Columns) -> Array:
    return np.stack([columns[name] for name in term.sds], axis=-1)


def _learnt_scale(prior: Prior, columns: Columns) -> Array | None:
    return columns[prior.scale_name] if prior.scale_name else None
