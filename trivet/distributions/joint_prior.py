"""The prior of all of a model's parameters together: its density, and draws from it."""

import numpy as np
from scipy import special

from trivet.distributions.families import normal
from trivet.distributions.layout import (
    Columns,
    block,
    coefficient_values,
    correlation_matrix,
    effect_values,
    from_prior_basis,
    to_prior_basis,
)
from trivet.distributions.priors import prior_log_density, prior_quantile
from trivet.engine import Array
from trivet.errors import InputError, UnsupportedModelError
from trivet.model import Autoregression, GroupTerm, Model, Predictor, Prior
from trivet.model.support import REAL

_MOST_BATCHES = 1000  # of thresholds, in search of ones that are in order


@np.errstate(all="ignore")
def log_prior(model: Model, values: Array) -> Array:
    """[point]: the joint density of the natural parameters, group effects included, up to a constant."""
    columns = model.columns(values)
    total = np.zeros(len(values)) + log_hyperprior(model, columns)
    shrunk = _horseshoe_sds(model, columns)
    for parameter, coefficients in coefficient_values(model, values).items():
        predictor = model.predictors[parameter]
        for name, value in zip(predictor.prior_names, to_prior_basis(predictor, coefficients).T, strict=True):
            total += (
                normal(value, np.zeros(()), shrunk[name])
                if name in shrunk
                else _log_density(model, name, value, columns)
            )
        if predictor.thresholds:
            cuts = block(model, values, predictor.thresholds) - (coefficients @ predictor.centres)[:, None]
            total += sum(
                _log_density(model, name, cut, columns)
                for name, cut in zip(predictor.threshold_priors, cuts.T, strict=True)
            )
            total[(np.diff(cuts) <= 0).any(axis=1)] = -np.inf
    for smooth in model.smooths:
        total += normal(block(model, values, smooth.effects), np.zeros(()), columns[smooth.sd][:, None]).sum(
            axis=1
        )
    if model.ar and model.ar.latent:
        errors = block(model, values, model.ar.errors)
        lean, sds = _error_law(model.ar, columns)
        total += normal(errors, lean * errors[:, model.ar.previous[:, 0]], sds).sum(axis=1)
    for term, effects in effect_values(model, values).items():
        total += _effects_log_density(term, effects, columns)
    return np.where(np.isnan(total), -np.inf, total)


@np.errstate(all="ignore")
def log_hyperprior(model: Model, columns: Columns) -> Array:
    """The prior density of the scales, correlations and family parameters, up to a constant."""
    total = np.zeros(())
    for name in model.scalars:
        total = total + _log_density(model, name, columns[name], columns)
    for term in model.terms:
        if (eta := _lkj_eta(model, term)) is not None:
            eigenvalues = np.linalg.eigvalsh(correlation_matrix(term, columns))
            density = special.xlogy(eta - 1, eigenvalues).sum(axis=-1)
            total = total + np.where(eigenvalues[..., 0] >= 0, density, -np.inf)
    return total


def draw_prior(model: Model, rng: np.random.Generator, size: int) -> Array:
    """`size` independent points from the joint prior, which has to be proper."""
    if model.improper:
        raise InputError(
            f"A flat prior is improper and can't be drawn from. Set one on {', '.join(model.improper)}."
        )
    columns = {name: np.full(size, value) for name, value in model.constants.items()}

    def draw(name: str) -> Array:
        prior = model.priors[name]
        return prior_quantile(prior, rng.random(size), model.prior_supports[name], _scale(prior, columns))

    for name in sorted(model.scalars, key=lambda name: model.priors[name].times_sigma):
        columns[name] = draw(name)
    shrunk = _horseshoe_sds(model, columns)
    for predictor in model.predictors.values():
        drawn = [
            rng.normal(0, shrunk[name]) if name in shrunk else draw(name) for name in predictor.prior_names
        ]
        coefficients = np.array(drawn).reshape(len(drawn), size).T
        columns |= zip(predictor.coefficients, from_prior_basis(predictor, coefficients).T, strict=True)
        if predictor.thresholds:
            cuts = _draw_thresholds(model, predictor, rng, size) + coefficients @ predictor.centres
            columns |= zip(predictor.thresholds, cuts, strict=True)
    for smooth in model.smooths:
        columns |= {name: rng.normal(0, columns[smooth.sd]) for name in smooth.effects}
    if model.ar and model.ar.latent:
        lean, sds = _error_law(model.ar, columns)
        errors = sds * rng.standard_normal((size, len(model.y)))
        for row in model.ar.sequence if model.ar.stationary else ():
            errors[:, row] += lean[:, row] * errors[:, model.ar.previous[row, 0]]
        columns |= zip(model.ar.errors, errors.T, strict=True)
    for term in model.terms:
        factor = _draw_correlation_factor(model, term, columns, rng)
        if term.correlated:
            below = np.tril_indices(len(term.sds), -1)
            columns |= zip(term.cors, (factor @ factor.mT)[:, *below].T, strict=True)
        standard = rng.standard_normal((size, len(term.levels), len(term.sds)))
        if term.covariance is not None:
            standard = np.linalg.cholesky(term.covariance) @ standard
        effects = standard @ factor.mT * _sds(term, columns)[:, None]
        columns |= zip(term.effects, effects.reshape(size, -1).T, strict=True)
    return np.column_stack([columns[name] for name in model.parameters])


def _log_density(model: Model, name: str, x: Array, columns: Columns) -> Array:
    prior, support = model.priors[name], model.prior_supports[name]
    density = prior_log_density(prior, x, _scale(prior, columns))
    return (
        density
        if support == REAL
        else np.where((x >= support.lower) & (x <= support.upper), density, -np.inf)
    )


def _horseshoe_sds(model: Model, columns: Columns) -> dict[str, Array]:
    """The SD of each coefficient that a horseshoe shrinks."""
    found = {}
    for horseshoe in model.horseshoes.values():
        slab = horseshoe.slab_scale**2 * columns[horseshoe.slab]
        for name, local in zip(horseshoe.coefficients, horseshoe.local, strict=True):
            found[name] = (1 / slab + (columns[horseshoe.overall] * columns[local]) ** -2.0) ** -0.5
    return found


def _error_law(ar: Autoregression, columns: Columns) -> tuple[Array, Array]:
    """[point, row]: the share of the previous latent error that each has as its mean, and its SD."""
    lean = columns[ar.coefficients[0]][:, None] * ar.stationary
    first = ar.previous[:, 0] < 0
    return lean * ~first, columns["sderr"][:, None] / np.sqrt(1 - lean**2 * first)


def _draw_thresholds(model: Model, predictor: Predictor, rng: np.random.Generator, size: int) -> Array:
    """[threshold, point]: independent draws, given that they are in order. Alike ones need only sorting."""
    priors = [model.priors[name] for name in predictor.threshold_priors]
    kept = np.empty((len(priors), 0))
    for _ in range(_MOST_BATCHES):
        cuts = np.array([prior_quantile(prior, rng.random(max(size, 100)), REAL) for prior in priors])
        cuts = np.sort(cuts, axis=0) if len(set(priors)) == 1 else cuts
        kept = np.hstack([kept, cuts[:, (np.diff(cuts, axis=0) > 0).all(axis=0)]])
        if kept.shape[1] >= size:
            return kept[:, :size]
    raise InputError("The thresholds' priors hardly ever put them in order. Give them all one prior.")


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
    if term.covariance is not None:
        standard = np.linalg.inv(np.linalg.cholesky(term.covariance)) @ standard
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


def _scale(prior: Prior, columns: Columns) -> Array | None:
    """A prior's scale, where that depends on parameters."""
    if prior.times_sigma:
        return columns["sigma"] * (columns[prior.scale_name] if prior.scale_name else prior.scale)
    return columns[prior.scale_name] if prior.scale_name else None
