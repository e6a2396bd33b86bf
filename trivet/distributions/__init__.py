"""The harness's own densities and simulators, for diagnosis, calibration and the ladder.

No engine imports this module. `values` is always [point, parameter], in `model.parameters`' order.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import special

from trivet.engine import Array
from trivet.errors import InputError

if TYPE_CHECKING:
    from trivet.model import GroupTerm, Model, Prior

type Columns = Mapping[str, Array]

_BLOCK = 1 << 18  # points × rows evaluated at once
_LOG_ROOT_TWO_PI = 0.5 * np.log(2 * np.pi)
_LARGEST_RATE = 1e15  # counts beyond it aren't whole numbers in floating point


def linear_predictor(model: Model, values: Array) -> Array:
    """[point, row], with the offset and the group effects."""
    eta = values[:, : len(model.coefficients)] @ model.X.T
    if model.offset is not None:
        eta += model.offset
    for term, effects in _effects(model, values):
        for column in range(effects.shape[2]):
            eta += effects[:, term.index, column] * term.Z[:, column]
    return eta


def pointwise_log_likelihood(model: Model, values: Array) -> Array:
    """[point, row], with every normalising constant."""
    return response_log_density(model, linear_predictor(model, values), _family_columns(model, values))


def log_likelihood(model: Model, values: Array) -> Array:
    """[point]. Memory doesn't grow with points × rows."""
    if model.family == "gaussian" and not model.groups and model.se is None:
        return _regression_log_likelihood(model, values)
    total = np.empty(len(values))
    step = max(1, _BLOCK // len(model.y))
    for start in range(0, len(values), step):
        total[start : start + step] = pointwise_log_likelihood(model, values[start : start + step]).sum(
            axis=1
        )
    return total


@np.errstate(all="ignore")
def response_log_density(model: Model, eta: Array, columns: Columns) -> Array:
    """Each row's log density at the predictor `eta`. `columns` has the family's own parameters."""
    y = model.y
    match model.family:
        case "gaussian":
            return _normal(y, eta, residual_scale(model, columns))
        case "student":
            return _student(y, columns["nu"], eta, residual_scale(model, columns))
        case "bernoulli":
            return special.log_expit((2 * y - 1) * eta)
        case "binomial":
            assert model.trials is not None
            ways = -np.log1p(model.trials) - special.betaln(y + 1, model.trials - y + 1)
            return ways + y * eta - model.trials * np.logaddexp(0, eta)
        case "poisson":
            return y * eta - np.exp(eta) - special.gammaln(y + 1)
        case _:
            shape = columns["shape"]
            ways = -np.log(y + shape) - special.betaln(y + 1, shape)
            odds = eta - np.log(shape)
            return ways + y * special.log_expit(odds) + shape * special.log_expit(-odds)


def residual_scale(model: Model, columns: Columns) -> Array:
    """The scale of each row's error, from sigma and any known standard errors."""
    if model.se is None:
        return columns["sigma"]
    return np.hypot(model.se, columns.get("sigma", 0.0))


def simulate_response(model: Model, values: Array, rng: np.random.Generator) -> Array:
    """[point, row]: one new response for each point. A count too large to hold is infinite."""
    eta, columns = linear_predictor(model, values), _family_columns(model, values)
    match model.family:
        case "gaussian":
            return eta + residual_scale(model, columns) * rng.standard_normal(eta.shape)
        case "student":
            return eta + residual_scale(model, columns) * rng.standard_t(columns["nu"], eta.shape)
        case "bernoulli" | "binomial":
            trials = 1 if model.trials is None else model.trials.astype(np.int64)
            return np.asarray(rng.binomial(trials, special.expit(eta)), dtype=float)
    with np.errstate(over="ignore", invalid="ignore"):
        rate = np.exp(eta)
        if model.family == "negbinomial":
            rate *= rng.standard_gamma(columns["shape"], eta.shape) / columns["shape"]
    held = rate < _LARGEST_RATE
    return np.where(held, rng.poisson(np.where(held, rate, 0)), np.inf)


@np.errstate(all="ignore")
def log_prior(model: Model, values: Array) -> Array:
    """[point]: the joint density of the natural parameters, group effects included, up to a constant."""
    columns = model.columns(values)
    coefficients = to_prior_basis(model, values[:, : len(model.coefficients)])
    total = np.zeros(len(values))
    for prior, coefficient in zip(model.coefficient_priors, coefficients.T, strict=True):
        total += prior_log_density(prior, coefficient, _learnt_scale(prior, columns))
    total += log_hyperprior(model, columns)
    for term, effects in _effects(model, values):
        total += _effects_log_density(term, effects, columns)
    return np.where(np.isnan(total), -np.inf, total)


@np.errstate(all="ignore")
def log_hyperprior(model: Model, columns: Columns) -> Array:
    """The prior density of the scales, correlations and family parameters, up to a constant."""
    total = np.zeros(())
    for name in scale_names(model):
        prior, lower = model.priors[name], lower_bound(name)
        if prior.kind == "constant":
            continue
        density = prior_log_density(prior, columns[name])
        total = total + np.where(columns[name] >= lower, density, -np.inf)
    for term in model.groups:
        if term.cor_key and (prior := model.priors[term.cor_key]).kind == "lkj":
            eigenvalues = np.linalg.eigvalsh(correlation_matrix(term, columns))
            density = special.xlogy(prior.args[0] - 1, eigenvalues).sum(axis=-1)
            total = total + np.where(eigenvalues[..., 0] >= 0, density, -np.inf)
    return total


@np.errstate(all="ignore")
def prior_log_density(prior: Prior, x: ArrayLike, scale: ArrayLike | None = None) -> Array:
    """The log density before any truncation. `scale` replaces a location-scale prior's own."""
    x = np.asarray(x, dtype=float)
    match prior.kind:
        case "flat" | "constant":
            return np.zeros_like(x)
        case "normal":
            return _normal(x, prior.loc, _scale(prior, scale))
        case "student_t" | "cauchy":
            return _student(x, prior.df, prior.loc, _scale(prior, scale))
        case "exponential" | "gamma":
            shape, rate = _gamma_arguments(prior)
            density = shape * np.log(rate) - special.gammaln(shape) + special.xlogy(shape - 1, x) - rate * x
            return np.where(x >= 0, density, -np.inf)
        case "inv_gamma":
            shape, rate = prior.args
            density = shape * np.log(rate) - special.gammaln(shape) - (shape + 1) * np.log(x) - rate / x
            return np.where(x > 0, density, -np.inf)
    raise ValueError(f"{prior} is not a prior on one number")


def prior_quantile(
    prior: Prior, level: ArrayLike, lower: float = -np.inf, scale: ArrayLike | None = None
) -> Array:
    """The quantile of a proper prior that is truncated below at `lower`."""
    tail = (1 - np.asarray(level)) * _survival(prior, lower, scale)
    match prior.kind:
        case "normal":
            return prior.loc - _scale(prior, scale) * special.ndtri(tail)
        case "student_t" | "cauchy":
            return prior.loc - _scale(prior, scale) * special.stdtrit(prior.df, tail)
        case "inv_gamma":
            return prior.args[1] / special.gammaincinv(prior.args[0], tail)
    shape, rate = _gamma_arguments(prior)
    return special.gammainccinv(shape, tail) / rate


def draw_prior(model: Model, rng: np.random.Generator, size: int) -> Array:
    """`size` independent points from the joint prior, which has to be proper."""
    if flat := [name for name, prior in model.priors.items() if prior.kind == "flat"]:
        raise InputError(f"A flat prior is improper and can't be drawn from. Set one on {', '.join(flat)}.")
    columns = model.columns(np.zeros((size, len(model.parameters))))

    def draw(prior: Prior, lower: float = -np.inf) -> Array:
        return prior_quantile(prior, rng.random(size), lower, _learnt_scale(prior, columns))

    for name in scale_names(model):
        if model.priors[name].kind != "constant":
            columns[name] = draw(model.priors[name], lower_bound(name))
    coefficients = np.array([draw(prior) for prior in model.coefficient_priors]).reshape(-1, size).T
    columns |= zip(model.coefficients, from_prior_basis(model, coefficients).T, strict=True)
    for term in model.groups:
        factor = _draw_correlation_factor(model, term, columns, rng)
        if term.correlated:
            below = np.tril_indices(len(term.sds), -1)
            columns |= zip(term.cors, (factor @ factor.mT)[:, *below].T, strict=True)
        standard = rng.standard_normal((size, len(term.levels), len(term.sds)))
        effects = standard @ factor.mT * _sds(term, columns)[:, None]
        columns |= zip(term.effects, effects.reshape(size, -1).T, strict=True)
    return np.column_stack([columns[name] for name in model.parameters])


def select_rows(model: Model, rows: slice | NDArray[np.bool_]) -> Model:
    """The same parameters with only these rows' likelihood. A centred intercept's prior moves with them."""
    columns = {name: getattr(model, name) for name in ("y", "X", "offset", "trials", "se")}
    groups = tuple(replace(term, index=term.index[rows], Z=term.Z[rows]) for term in model.groups)
    return model.replace(groups=groups, **{k: v[rows] for k, v in columns.items() if v is not None})


def scale_names(model: Model) -> list[str]:
    """The positive parameters, constant ones too."""
    family = [name for name in ("sigma", "nu", "shape") if name in model.priors]
    return [*model.hyperscales, *(name for term in model.groups for name in term.sds), *family]


def lower_bound(name: str) -> float:
    return 1.0 if name == "nu" else 0.0


def to_prior_basis(model: Model, coefficients: Array) -> Array:
    """[..., coefficient] as the priors see them: a centred intercept is at the predictors' means."""
    return _shift_intercept(model, coefficients, 1)


def from_prior_basis(model: Model, coefficients: Array) -> Array:
    return _shift_intercept(model, coefficients, -1)


def correlation_matrix(term: GroupTerm, columns: Columns) -> Array:
    """[..., coefficient, coefficient]"""
    size = len(term.sds)
    matrix = np.tile(np.eye(size), (*np.shape(columns[term.sds[0]]), 1, 1))
    for name, row, column in zip(term.cors, *np.tril_indices(size, -1), strict=False):
        matrix[..., row, column] = matrix[..., column, row] = columns[name]
    return matrix


def _shift_intercept(model: Model, coefficients: Array, sign: int) -> Array:
    if not model.centred:
        return coefficients
    shifted = coefficients.copy()
    shifted[..., 0] += sign * coefficients[..., 1:] @ model.X[:, 1:].mean(axis=0)
    return shifted


def _effects(model: Model, values: Array) -> Iterator[tuple[GroupTerm, Array]]:
    """Each term, with its effects as [point, level, coefficient]. They are the last parameters."""
    start = values.shape[1] - sum(len(term.effects) for term in model.groups)
    for term in model.groups:
        stop = start + len(term.effects)
        yield term, values[:, start:stop].reshape(len(values), len(term.levels), len(term.sds))
        start = stop


def _family_columns(model: Model, values: Array) -> Columns:
    """sigma, nu and shape as [point, 1], without naming every group effect as `Model.columns` does."""
    columns = {}
    for name in {"sigma", "nu", "shape"} & model.priors.keys():
        prior = model.priors[name]
        if prior.kind == "constant":
            columns[name] = np.full((len(values), 1), prior.args[0])
        else:
            columns[name] = values[:, model.parameters.index(name), None]
    return columns


@np.errstate(all="ignore")
def _regression_log_likelihood(model: Model, values: Array) -> Array:
    """The triangular factor of [X y] has the same residual sums of squares as the rows themselves."""
    table = np.column_stack([model.X, model.y if model.offset is None else model.y - model.offset])
    if len(values) > table.shape[1]:
        table = np.linalg.qr(table, mode="r")
    residuals = values[:, : len(model.coefficients)] @ table[:, :-1].T - table[:, -1]
    sigma = _family_columns(model, values)["sigma"][:, 0]
    squares = np.einsum("pr,pr->p", residuals, residuals)
    return -len(model.y) * (np.log(sigma) + _LOG_ROOT_TWO_PI) - 0.5 * squares / sigma**2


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
    if term.cor_key is None:
        return np.tile(np.eye(width), (size, 1, 1))
    prior = model.priors[term.cor_key]
    if prior.kind == "constant":
        return np.linalg.cholesky(correlation_matrix(term, columns))
    factor = np.zeros((size, width, width))
    unspent = np.ones((size, width))
    for column in range(width):
        factor[:, column, column] = np.sqrt(unspent[:, column])
        if below := width - column - 1:
            concentration = prior.args[0] + (below - 1) / 2
            partial = 2 * rng.beta(concentration, concentration, (size, below)) - 1
            factor[:, column + 1 :, column] = partial * np.sqrt(unspent[:, column + 1 :])
            unspent[:, column + 1 :] *= 1 - partial**2
    return factor


def _sds(term: GroupTerm, columns: Columns) -> Array:
    return np.stack([columns[name] for name in term.sds], axis=-1)


def _learnt_scale(prior: Prior, columns: Columns) -> Array | None:
    return columns[prior.scale_name] if prior.scale_name else None


def _scale(prior: Prior, scale: ArrayLike | None) -> Array:
    return np.asarray(prior.scale if scale is None else scale)


def _gamma_arguments(prior: Prior) -> tuple[float, ...]:
    return (1.0, *prior.args) if prior.kind == "exponential" else prior.args


def _survival(prior: Prior, x: float, scale: ArrayLike | None) -> Array:
    match prior.kind:
        case "normal":
            return special.ndtr((prior.loc - x) / _scale(prior, scale))
        case "student_t" | "cauchy":
            return special.stdtr(prior.df, (prior.loc - x) / _scale(prior, scale))
        case "inv_gamma":
            return special.gammainc(prior.args[0], prior.args[1] / x if x > 0 else np.inf)
    shape, rate = _gamma_arguments(prior)
    return special.gammaincc(shape, rate * max(x, 0))


def _normal(x: Array, loc: Array | float, scale: Array) -> Array:
    return -0.5 * np.square((x - loc) / scale) - (np.log(scale) + _LOG_ROOT_TWO_PI)


def _student(x: Array, df: Array | float, loc: Array | float, scale: Array) -> Array:
    constant = special.betaln(df / 2, 0.5) + 0.5 * np.log(df) + np.log(scale)
    return -(df + 1) / 2 * np.log1p(np.square((x - loc) / scale) / df) - constant
