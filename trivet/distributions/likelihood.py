"""The density of the response, given the parameters."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from trivet.distributions.families import LOG_ROOT_TWO_PI
from trivet.distributions.laws import Law, law
from trivet.distributions.layout import Columns, block, coefficient_values, effect_values, scalar
from trivet.distributions.links import inverse_link
from trivet.engine import Array
from trivet.model import FAMILIES, LINKS, Model
from trivet.model.model import BY_ROW
from trivet.system.processes import usable_cores

type Rows = slice | np.ndarray

EVERY = slice(None)
_BLOCK = 1 << 16  # points × rows evaluated at once


def linear_predictor(model: Model, values: Array, parameter: str = "mu", rows: Rows = EVERY) -> Array:
    """[point, row], with the offset, the smooths and the group effects, but without ar()."""
    predictor = model.predictors[parameter]
    eta = coefficient_values(model, values)[parameter] @ predictor.X[rows].T
    if predictor.offset is not None:
        eta += predictor.offset[rows]
    for smooth in predictor.smooths:
        eta += block(model, values, smooth.effects) @ smooth.Z[rows].T
    effects = effect_values(model, values)
    for term, columns in model.terms_of(parameter):
        for column in columns:
            eta += effects[term][:, term.index[rows], column] * term.Z[rows, column]
    return eta


@np.errstate(all="ignore")
def pointwise_log_likelihood(model: Model, values: Array, rows: Rows = EVERY) -> Array:
    """[point, row], with every normalising constant. Under ar(), each row's is given the earlier rows."""
    part = model if rows is EVERY else model.replace(**_by_row(model, rows))
    return response_log_density(part, *row_parameters(model, values, rows))


def log_likelihood(model: Model, values: Array) -> Array:
    """[point], and 0 for the prior alone. Memory doesn't grow with points × rows."""
    if model.prior_only:
        return np.zeros(len(values))
    if has_sufficient_sums(model):
        return _regression_log_likelihood(model, values)
    step = max(1, _BLOCK // len(model.y))

    def part(start: int) -> Array:
        return pointwise_log_likelihood(model, values[start : start + step]).sum(axis=1)

    if len(values) <= step:
        return part(0)
    with ThreadPoolExecutor(usable_cores()) as pool:
        return np.concatenate(list(pool.map(part, range(0, len(values), step))))


def has_sufficient_sums(model: Model) -> bool:
    """Whether the log-likelihood's cost at a point doesn't grow with the rows."""
    return model.linear_gaussian and not model.groups and model.se is None


@np.errstate(all="ignore")
def response_log_density(model: Model, eta: Array, columns: Columns) -> Array:
    """Each row's log density where mu's predictor is `eta`. `columns` has the family's other parameters."""
    rows = row_law(model, eta, columns)
    total = rows.log_density(model.y)
    if model.censoring is not None:
        censored, ends = model.censoring != 0, (model.y, model.y if model.y2 is None else model.y2)
        lower, upper = (
            np.where(model.censoring == -1, -np.inf, ends[0]),
            np.where(model.censoring == 1, np.inf, ends[1]),
        )
        total[..., censored] = rows.at(censored).log_between(lower[censored], upper[censored])
    if model.weights is not None:
        total = np.where(model.weights > 0, model.weights * total, 0)
    if (bounds := truncation(model)) is not None:  # as in brms, this term has no weight
        total = np.where(total > -np.inf, total - rows.log_between(*bounds), total)
    return total if (inside := in_range(model, eta, columns)) is None else np.where(inside, total, -np.inf)


def truncation(model: Model) -> tuple[Array, Array] | None:
    """The response is above the first of these, and at most the second."""
    if model.lb is None and model.ub is None:
        return None
    endless = np.full(len(model.y), np.inf)
    lower = -endless if model.lb is None else model.lb - FAMILIES[model.family].response.whole
    return lower, endless if model.ub is None else model.ub


def in_range(model: Model, eta: Array, columns: Columns) -> np.ndarray | None:
    """Where the links leave every parameter inside its support. None if they always do."""
    family, inside = FAMILIES[model.family], None
    for name, predictor in model.predictors.items():
        support = family.parameter(name).support
        if not support.covers(LINKS[predictor.link].support):
            value = inverse_link(predictor.link, eta) if name == "mu" else columns[name]
            inside = (value > support.lower) & (value < support.upper) & (True if inside is None else inside)
    return inside


def row_parameters(model: Model, values: Array, rows: Rows = EVERY) -> tuple[Array, dict[str, Array]]:
    """mu's linear predictor and the family's other parameters, with what ar() does to them."""
    columns = beside_mu(model, values, rows)
    if "mu" not in model.predictors:
        return np.stack([linear_predictor(model, values, name, rows) for name in model.means]), columns
    eta, ar = linear_predictor(model, values, "mu", rows), model.ar
    if ar is None:
        return eta, columns
    if ar.latent:
        errors = block(model, values, ar.errors)
        eta += errors[:, rows]
        if ar.stationary:
            return eta, columns
    for name, before in zip(ar.coefficients, ar.previous[rows].T, strict=True):
        lean = scalar(model, values, name)
        error = (
            errors[:, before]
            if ar.latent
            else model.y[before] - linear_predictor(model, values, "mu", before)
        )
        if ar.stationary:
            error *= columns["sigma"] / beside_mu(model, values, before)["sigma"]
            columns["sigma"] = columns["sigma"] / np.sqrt(1 - lean**2 * (before < 0))
        eta += np.where(before >= 0, lean * error, 0)
    return eta, columns


def beside_mu(model: Model, values: Array, rows: Rows = EVERY) -> dict[str, Array]:
    """The family's other parameters, as [point, 1] or, from a predictor, as [point, row]."""
    columns = {
        name: inverse_link(predictor.link, linear_predictor(model, values, name, rows))
        for name, predictor in model.predictors.items()
        if name not in model.means
    }
    columns |= {name: scalar(model, values, name) for name in model.auxiliary}
    return columns | ({"thresholds": block(model, values, model.thresholds)} if model.thresholds else {})


def row_law(model: Model, eta: Array, columns: Columns) -> Law:
    """The distribution of the rows, before censoring or truncation."""
    names = (*model.auxiliary, *model.predictors, *["thresholds"] * bool(model.thresholds))
    named = {name: columns[name] for name in names if name not in model.means}
    if model.se is not None:
        named["sigma"] = residual_scale(model, columns)
    if model.trials is not None:
        named["trials"] = model.trials
    return law(model.family, model.link, eta, named)


def residual_scale(model: Model, columns: Columns) -> Array:
    """The scale of each row's error, from sigma and any known standard errors."""
    return columns["sigma"] if model.se is None else np.hypot(model.se, columns.get("sigma", 0.0))


def select_rows(model: Model, rows: Rows) -> Model:
    """The same parameters with only these rows' likelihood. A centred intercept's prior moves with them."""
    if model.ar:
        raise ValueError("The rows of a model with ar() depend on each other.")
    predictors = {
        name: replace(
            one,
            X=one.X[rows],
            offset=None if one.offset is None else one.offset[rows],
            groups=tuple(replace(term, index=term.index[rows], Z=term.Z[rows]) for term in one.groups),
            smooths=tuple(replace(smooth, Z=smooth.Z[rows]) for smooth in one.smooths),
        )
        for name, one in model.predictors.items()
    }
    return model.replace(**_by_row(model, rows), predictors=predictors)


def _by_row(model: Model, rows: Rows) -> dict[str, Array]:
    return {name: column[rows] for name in BY_ROW if (column := getattr(model, name)) is not None}


@np.errstate(all="ignore")
def _regression_log_likelihood(model: Model, values: Array) -> Array:
    """The triangular factor of [X y] has the same residual sums of squares as the rows themselves."""
    table = np.column_stack([model.X, model.y if model.offset is None else model.y - model.offset])
    if len(values) > table.shape[1]:
        table = np.linalg.qr(table, mode="r")
    residuals = values[:, : len(model.coefficients)] @ table[:, :-1].T - table[:, -1]
    sigma = scalar(model, values, "sigma")[:, 0]
    squares = np.einsum("pr,pr->p", residuals, residuals)
    return -len(model.y) * (np.log(sigma) + LOG_ROOT_TWO_PI) - 0.5 * squares / sigma**2
