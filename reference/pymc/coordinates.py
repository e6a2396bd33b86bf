"""The way from the model's parameters to the coordinates in which NUTS samples the program."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from trivet.reference.exports.variables import on_prior_scale, scalars, stated_support, suffix

from trivet.engine import Array
from trivet.model import GroupTerm, Model
from trivet.model.correlations import correlation_factor

from .layout import block_of, blocks, coarse_to_fine, free_name, is_shrunk, leaning_first
from .tuning import Tuning


def in_prior_basis(model: Model, point: Array) -> dict[str, float]:
    """A point's values as `Coordinates` takes them."""
    value = dict(zip(model.parameters, point.tolist(), strict=True))
    for predictor in model.predictors.values():
        shift = predictor.centres @ [value[name] for name in predictor.coefficients]
        if predictor.centred:
            value[predictor.prior_names[0]] = value[predictor.coefficients[0]] + shift
        for key, name in zip(predictor.threshold_priors, predictor.thresholds, strict=True):
            value[key] = value[name] - shift
    return value


class Coordinates:
    """A point's coordinates, under the names of the program's free variables.

    `value` has each coefficient under its prior's name, so a centred intercept is at the predictors' means.
    """

    def __init__(
        self, model: Model, tuning: Tuning, data: Mapping[str, Any], value: Mapping[str, float]
    ) -> None:
        self.parts: dict[str, Array] = {}
        self.log_jacobian = 0.0  # of the parameters with respect to the coordinates, up to a constant
        self._model, self._tuning, self._data, self._value = model, tuning, data, {**value, **model.constants}
        for name, variable in scalars(model).items():
            if name not in model.constants and name not in tuning.paired:
                self._scalar(variable, name)
        self._etas = {parameter: self._predictor(parameter) for parameter in model.predictors}
        for t, term in coarse_to_fine(model):
            self._effects(t, term)
        if model.ar and model.ar.latent:
            self._scaled("err", self._values(model.ar.errors), self._value["sderr"])

    @property
    def vector(self) -> Array:
        return np.concatenate(list(self.parts.values()), axis=None)

    def _values(self, keys: Any) -> Array:
        return np.array([self._value[key] for key in keys])

    def _scalar(self, variable: str, key: str) -> None:
        self.parts[free_name(variable, key, self._model.priors[key].power)] = np.array(self._unbounded(key))

    def _unbounded(self, key: str) -> float:
        power, support = self._model.priors[key].power, stated_support(self._model, key)
        x = on_prior_scale(self._value[key], power)
        if power != 1:
            self.log_jacobian -= (power - 1) * np.log(self._value[key])
        logs = [np.log(gap) for gap in (x - support.lower, support.upper - x) if gap != np.inf]
        self.log_jacobian += sum(logs)
        return logs[0] - sum(logs[1:]) if logs else x

    def _predictor(self, parameter: str) -> Array:
        """Returns the predictor, but for its group terms."""
        model, data = self._model, self._data
        predictor, of = model.predictors[parameter], suffix(model, parameter)
        eta, keys = data.get(f"offsets{of}", np.zeros(())), predictor.prior_names[predictor.centred :]
        if predictor.centred:
            eta = eta + self._value[key := predictor.prior_names[0]] * data.get("ones", 1)
            if is_shrunk(block_of(model, key)):
                self._shrunk(f"Intercept{of}", np.array(self._value[key]), key)
            else:
                self._scalar(f"Intercept{of}", key)
        for kind, variable, places in blocks(model, parameter):
            self._block(parameter, kind, variable, [keys[at] for at in places])
        if keys:
            eta = eta + data[f"X{of}"] @ self._values(keys)
        if predictor.thresholds:
            thresholds = self._values(predictor.threshold_priors)
            self.parts["thresholds__"] = np.r_[thresholds[0], gaps := np.log(np.diff(thresholds))]
            self.log_jacobian += gaps.sum()
        for smooth in predictor.smooths:
            s, effects = model.smooths.index(smooth) + 1, self._values(smooth.effects)
            self._scaled(f"s_{s}", effects @ data[f"axes_{s}"], self._value[smooth.sd])
            eta = eta + data[f"Zs_{s}"] @ effects
        return eta

    def _block(self, parameter: str, kind: str, variable: str, keys: list[str]) -> None:
        b, of = self._values(keys), suffix(self._model, parameter)
        if kind == "horseshoe":
            horseshoe = self._model.horseshoes[parameter]
            self.parts[f"hs_local{of}__"] = np.array([self._unbounded(name) for name in horseshoe.local])
            slab = horseshoe.slab_scale * np.sqrt(self._value[horseshoe.slab])
            spike = self._value[horseshoe.overall] * self._values(horseshoe.local)
            self._scaled(variable, b, 1 / np.hypot(1 / slab, 1 / spike))
        elif is_shrunk(kind):
            self._shrunk(variable, b, keys[0])
        elif kind == "rest":
            self.parts[f"{variable}__"] = np.linalg.solve(self._data[f"basis{of}"], b)
        else:
            self.parts[f"{variable}__"] = np.array([self._unbounded(key) for key in keys])

    def _shrunk(self, variable: str, b: Array, key: str) -> None:
        prior = self._model.priors[key]
        sd = self._value[str(prior.scale_name)] * (self._value["sigma"] if prior.times_sigma else 1)
        self._scaled(variable, b - self._data[f"{variable}_location"], sd)

    def _scaled(self, key: str, effects: Array, sd: Array | float) -> None:
        self._standardised(key, effects, effects / sd, sd)

    def _standardised(self, key: str, centred: Array, z: Array, sd: Array | float) -> None:
        """`centred` is the program's `mean + sd * z`."""
        threshold = self._data[f"threshold_{key}"]
        stretch = np.hypot(sd, threshold)
        self.parts[f"z_{key}__"] = (centred * sd + z * threshold**2) / stretch
        self.log_jacobian += np.broadcast_to(np.log(sd / stretch), z.shape).sum()

    def _partial_correlations(self, L: Array) -> Array:
        rows, columns = np.tril_indices(len(L), -1)
        partial = np.array([L[i, j] / np.linalg.norm(L[i, j:]) for i, j in zip(rows, columns, strict=True)])
        self.log_jacobian += (len(L) - columns) / 2 @ np.log1p(-(partial**2))
        return partial

    def _sides(self, intercept: float, leant: float, correlation: float) -> Array:
        """The inverse of the program's `triangle_sides`, in a form that has no cancellation."""
        slope, cosine = abs(leant), correlation * np.sign(leant)
        xz, gap = intercept * slope * (1 + cosine) / 2, intercept - slope
        at_mean = np.sqrt(gap**2 + 4 * xz)
        perimeter = intercept + slope + at_mean
        self.log_jacobian += np.log(at_mean * intercept * slope / perimeter)
        ratio = np.sign(gap) * np.log(((at_mean + abs(gap)) / 2) ** 2 / xz)
        return np.array([np.log(at_mean), ratio, np.log(intercept * slope * (1 - cosine) / perimeter)])

    def _effects(self, t: int, term: GroupTerm) -> None:
        size, sds = len(term.sds), self._values(term.sds)
        L = correlation_factor(self._values(term.cors), size)
        if column := self._tuning.leaning.get(term.sds):
            partial = self._partial_correlations(_lower_factor(L[leaning_first(size, column)]))
            sides = self._sides(sds[0], sds[column] * self._tuning.shears[term.sds][0, column], partial[0])
            self.parts[f"scales_{t}__"] = np.r_[sides, np.arctanh(partial[1:])]
        elif term.cors and term.cors[0] not in self._model.constants:
            self.parts[f"L_{t}__"] = np.arctanh(self._partial_correlations(L))
        factor, effects = L * sds[:, None], self._values(term.effects).reshape(-1, size).T
        if (shear := self._tuning.shears.get(term.sds)) is not None:
            factor, effects = _lower_factor(shear @ factor), shear @ effects
        independent = effects
        if (root := self._data.get(f"root_{t}")) is not None:
            independent = effects @ root / (root**2).sum(axis=0)
        for c, z in enumerate(np.linalg.solve(factor, independent)):
            own, level, eta = f"{t}_{c + 1}", self._data[f"J_{t}"], self._etas[term.feeds[c]]
            base = np.bincount(level, self._data[f"W_{own}"] * eta, len(z)) if root is None else 0
            self._standardised(own, independent[c] + base - self._data.get(f"fit_{own}", 0), z, factor[c, c])
            self._etas[term.feeds[c]] = eta + effects[c][level] * self._data[f"Z_{own}"]


def _lower_factor(root: Array) -> Array:
    R = np.linalg.qr(root.T, mode="r")
    return R.T * np.sign(np.diag(R))
