"""New responses, given the parameters."""

import numpy as np

from trivet.distributions.layout import Columns, scalar
from trivet.distributions.likelihood import (
    beside_mu,
    in_range,
    linear_predictor,
    row_law,
    row_parameters,
    truncation,
)
from trivet.engine import Array
from trivet.errors import UnsupportedModelError
from trivet.model import FAMILIES, Autoregression, Model


@np.errstate(all="ignore")
def simulate_response(model: Model, values: Array, rng: np.random.Generator) -> Array:
    """[point, row]: one new response for each point, before any censoring.

    One too large to hold is infinite. Where a link takes a parameter out of its range, all are NaN.
    """
    if model.ar and not model.ar.latent:
        return _series(model, model.ar, values, rng)
    eta, columns = row_parameters(model, values)
    inside = in_range(model, eta, columns)
    if inside is None or inside.all():
        return _draw(model, eta, columns, rng, slice(None))
    y, valid = np.full(eta.shape, np.nan), inside.all(axis=1)
    if valid.any():
        y[valid] = simulate_response(model, values[valid], rng)
    return y


def with_response(model: Model, y: Array) -> Model:
    """The model for a simulated response, which is seen as the real one was.

    A row that was censored has the same limit or interval, and is censored again if y falls there.
    """
    if model.censoring is None:
        return model.replace(y=y)
    codes, ends = model.censoring, model.y if model.y2 is None else model.y2
    hidden = (codes != 0) & ((y > model.y) | (codes == -1)) & ((y <= ends) | (codes == 1))
    y2 = None if model.y2 is None else np.where(hidden, ends, y)
    return model.replace(y=np.where(hidden, model.y, y), censoring=codes * hidden + 0.0, y2=y2)


def require_generative(model: Model) -> None:
    """Refuse a model whose likelihood isn't the probability of any way of making data."""
    reason = None
    if model.weights is not None and (
        not np.isin(model.weights, (0, 1)).all() or truncation(model) or model.ar
    ):
        reason = "weights() raise the likelihood to a power"
    elif model.censoring is not None and model.ar and not model.ar.latent:
        reason = "ar() takes a censored row's limit for its value"
    elif model.censoring is not None and (bounds := truncation(model)):
        ends = np.where(model.censoring == 1, np.inf, model.y if model.y2 is None else model.y2)
        if ((ends > bounds[1]) | ((model.censoring == -1) & np.isfinite(bounds[0]))).any():
            reason = "a censored row's range reaches beyond its truncation"
    if reason:
        raise UnsupportedModelError(
            f"Data can't be simulated from this model, as {reason}. Use check instead."
        )


def _draw(
    model: Model, eta: Array, columns: Columns, rng: np.random.Generator, rows: slice | np.ndarray
) -> Array:
    law, bounds = row_law(model, eta, columns), truncation(model)
    y = law.draw(rng) if bounds is None else law.draw_between(bounds[0][rows], bounds[1][rows], rng)
    # A draw that rounds to an end of an open range would have no density.
    return np.where(np.isin(y, FAMILIES[model.family].response.excluded), np.inf, y)


def _series(model: Model, ar: Autoregression, values: Array, rng: np.random.Generator) -> Array:
    """Draws the first row of every series, then the second, and so on."""
    plain, columns = linear_predictor(model, values), beside_mu(model, values)
    columns = {name: np.broadcast_to(column, plain.shape) for name, column in columns.items()}
    leans = np.hstack([scalar(model, values, name) for name in ar.coefficients])
    y, errors = np.empty_like(plain), np.zeros((len(values), plain.shape[1] + 1))  # the last is for row -1
    following = np.full(plain.shape[1] + 1, -1)
    following[ar.previous[:, 0]] = np.arange(plain.shape[1])
    rows = np.flatnonzero(ar.previous[:, 0] < 0)
    while len(rows):
        own = {name: column[:, rows] for name, column in columns.items()}
        unit = own["sigma"] if ar.stationary else 1.0
        eta = plain[:, rows] + unit * np.einsum("prl,pl->pr", errors[:, ar.previous[rows]], leans)
        if ar.stationary:
            own["sigma"] = unit / np.sqrt(1 - leans**2 * (ar.previous[rows, 0] < 0))
        if (inside := in_range(model, eta, own)) is not None:
            eta, own = (
                np.where(inside, eta, np.nan),
                {name: np.where(inside, one, 2.0) for name, one in own.items()},
            )
        y[:, rows] = _draw(model, eta, own, rng, rows)
        errors[:, rows] = (y[:, rows] - plain[:, rows]) / unit
        rows = following[rows][following[rows] >= 0]
    return y
