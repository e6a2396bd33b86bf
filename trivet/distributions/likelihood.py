"""The response given the parameters: its density, and new responses."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from trivet.distributions.families import FAMILIES, INVERSE_LINKS, LOG_ROOT_TWO_PI, FamilyEntry
from trivet.distributions.layout import Columns, coefficient_values, effect_values
from trivet.engine import Array
from trivet.errors import entry
from trivet.model import Model

_BLOCK = 1 << 18  # points × rows evaluated at once


def linear_predictor(model: Model, values: Array, parameter: str = "mu") -> Array:
    """[point, row], with the offset and the group effects."""
    predictor = model.predictors[parameter]
    eta = coefficient_values(model, values)[parameter] @ predictor.X.T
    if predictor.offset is not None:
        eta += predictor.offset
    effects = effect_values(model, values)
    for term in predictor.groups:
        for column in range(len(term.sds)):
            eta += effects[term][:, term.index, column] * term.Z[:, column]
    return eta


def pointwise_log_likelihood(model: Model, values: Array) -> Array:
    """[point, row], with every normalising constant."""
    return response_log_density(model, linear_predictor(model, values), _beside_mu(model, values))


def log_likelihood(model: Model, values: Array) -> Array:
    """[point]. Memory doesn't grow with points × rows."""
    if has_sufficient_sums(model):
        return _regression_log_likelihood(model, values)
    total, step = np.empty(len(values)), max(1, _BLOCK // len(model.y))
    for block in (slice(start, start + step) for start in range(0, len(values), step)):
        total[block] = pointwise_log_likelihood(model, values[block]).sum(axis=1)
    return total


def has_sufficient_sums(model: Model) -> bool:
    """Whether the log-likelihood's cost at a point doesn't grow with the rows."""
    return model.linear_gaussian and not model.groups and model.se is None


@np.errstate(all="ignore")
def response_log_density(model: Model, eta: Array, columns: Columns) -> Array:
    """Each row's log density where mu's predictor is `eta`. `columns` has the family's other parameters."""
    family, others = _entry(model), _arguments(model, columns)
    if quick := family.quick.get(model.link):
        return quick(model.y, eta, **others)
    return family.scipy.call("logpdf", model.y, named={"mu": _inverse(model.link, eta), **others})


@np.errstate(all="ignore")
def simulate_response(model: Model, values: Array, rng: np.random.Generator) -> Array:
    """[point, row]: one new response for each point. One too large to hold is infinite."""
    family, mu = _entry(model), _inverse(model.link, linear_predictor(model, values))
    named = {"mu": mu, **_arguments(model, _beside_mu(model, values))}
    if family.draw:
        return family.draw(rng, **named)
    return family.scipy.call("rvs", named=named, size=mu.shape, random_state=rng).astype(float)


def residual_scale(model: Model, columns: Columns) -> Array:
    """The scale of each row's error, from sigma and any known standard errors."""
    return columns["sigma"] if model.se is None else np.hypot(model.se, columns.get("sigma", 0.0))


def select_rows(model: Model, rows: slice | np.ndarray) -> Model:
    """The same parameters with only these rows' likelihood. A centred intercept's prior moves with them."""

    def arrays(record: Any) -> dict[str, Any]:
        return {name: value[rows] for name, value in vars(record).items() if isinstance(value, np.ndarray)}

    predictors = {
        name: replace(one, **arrays(one), groups=tuple(replace(term, **arrays(term)) for term in one.groups))
        for name, one in model.predictors.items()
    }
    return model.replace(**arrays(model), predictors=predictors)


def _entry(model: Model) -> FamilyEntry:
    return entry(FAMILIES, model.family, "family", "The harness")


def _inverse(link: str, eta: Array) -> Array:
    return entry(INVERSE_LINKS, link, "link", "The harness")(eta)


def _arguments(model: Model, columns: Columns) -> Mapping[str, Array]:
    """What the family's entry takes beside mu."""
    found = {name: columns[name] for name in (*model.auxiliary, *model.predictors) if name != "mu"}
    if model.se is not None:
        found["sigma"] = residual_scale(model, columns)
    if model.trials is not None:
        found["trials"] = model.trials
    return found


def _beside_mu(model: Model, values: Array) -> Columns:
    """The family's other parameters, as [point, 1] or, from a predictor, as [point, row]."""
    columns = {
        name: _inverse(predictor.link, linear_predictor(model, values, name))
        for name, predictor in model.predictors.items()
        if name != "mu"
    }
    for name in model.auxiliary:
        if name in model.constants:
            columns[name] = np.full((len(values), 1), model.constants[name])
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
    sigma = _beside_mu(model, values)["sigma"][:, 0]
    squares = np.einsum("pr,pr->p", residuals, residuals)
    return -len(model.y) * (np.log(sigma) + LOG_ROOT_TWO_PI) - 0.5 * squares / sigma**2
