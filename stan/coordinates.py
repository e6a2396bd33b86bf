"""From a model's parameters to those that its program samples: the way back through the tuning."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.model import GroupTerm, Model, Predictor
from trivet.model.exported import Variables, correlation_factor, suffix


class Points:
    """Values of a model's parameters, with a row for each point."""

    def __init__(self, model: Model, points: Array, weights: Array | None) -> None:
        self._named, self._count, self._weights = model.columns(points), len(points), weights

    def __getitem__(self, names: tuple[str, ...]) -> Array:
        return np.reshape([self._named[name] for name in names], (len(names), self._count)).T

    def coefficients(self, predictor: Predictor) -> Array:
        """As the program has them, with a centred intercept at the predictors' means."""
        values = self[predictor.coefficients]
        if predictor.centred:
            values[:, 0] += values @ centres(predictor, self._weights)
        return values

    def correlation_factor(self, term: GroupTerm) -> Array:
        return correlation_factor(self[term.cors], len(term.sds))

    def rotated(self, term: GroupTerm, rotation: Array) -> tuple[Array, Array]:
        """The effects [point, level, column] after a rotation, and their covariance's Cholesky factor."""
        factor = rotation @ (self[term.sds][:, :, None] * self.correlation_factor(term))
        effects = self[term.effects].reshape(self._count, len(term.levels), -1)
        return effects @ rotation.T, np.linalg.cholesky(factor @ factor.mT)


def centres(predictor: Predictor, weights: Array | None) -> Array:
    """What the program takes from each column of X."""
    centred = predictor.centred * (np.arange(len(predictor.coefficients)) > 0)
    return np.array([np.average(column, weights=weights) for column in predictor.X.T]) * centred


def sampled(model: Model, data: Mapping[str, Any], points: Array) -> tuple[dict[str, Array], Array]:
    """The program's `parameters` block at each point, and the log Jacobian of the way there.

    `data` are the program's. The Jacobian turns its density into one of the model's parameters.
    """
    variables, values = Variables(model), Points(model, points, data.get("weights"))
    free = {own: name for name, own in variables.scales.items() if name not in model.constants}
    taus = {variables.scales[name]: name for name in model.hyperscales}
    block = {own: values[(name,)][:, 0] for own, name in taus.items() if own in free}
    jacobian = np.zeros(len(points))
    for parameter, predictor in model.predictors.items():
        end, coefficients = suffix(parameter), values.coefficients(predictor)
        block[f"bQ{end}"] = bQ = np.linalg.solve(
            data[f"rotation_b{end}"], coefficients[:, predictor.centred :].T
        ).T
        for own, at in variables.shrunk(f"b{end}").items():
            stem, tau = f"b{end}_{own}", values[(taus[own],)]
            slope = (tau / data[f"{stem}_unit"]) ** data[f"{stem}_centring"] / tau
            bQ[:, at] = (bQ[:, at] - data[f"{stem}_location"]) * slope
            jacobian += np.log(slope).sum(axis=1)
        if predictor.centred:
            block[f"Intercept{end}"] = coefficients[:, 0]
        for term in predictor.groups:
            t = model.terms.index(term) + 1
            sds = tuple(name for name in term.sds if name not in model.constants)
            block[f"sd_{t}" if sds == term.sds else f"par_sd_{t}"] = values[sds]
            effects, L = values.rotated(term, data[f"rotation_{t}"])
            spread, centring = np.linalg.diagonal(L)[:, None], data[f"centring_{t}"]
            e = np.linalg.solve(L, effects.mT).mT
            shift = np.einsum("mjk,pk->pjm", data[f"overlap_{t}"], coefficients)
            block[f"z_{t}"] = shift + centring * (effects - spread * e) + spread**centring * e
            jacobian += np.sum((centring - 1) * np.log(spread), axis=(1, 2))
            if t in variables.correlation_priors:
                block[f"L_{t}"] = factor = values.correlation_factor(term)
                jacobian -= np.log(np.linalg.diagonal(factor)) @ np.arange(len(term.sds))[::-1]
    return block | {name: values[(name,)][:, 0] for name in model.auxiliary if name in free}, jacobian
