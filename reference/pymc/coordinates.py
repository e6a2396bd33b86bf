"""The way between the model's parameters and the coordinates in which NUTS samples the program."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.model import GroupTerm, Model
from trivet.model.exported import Variables, correlation_factor, suffix

from .emitter import by_scale, coarse_to_fine, leaning_first, scale_name
from .tuning import Tuning


def reported(model: Model) -> tuple[list[str], list[int], int]:
    """The program's variables that hold the parameters, and each parameter's place in them, end to end."""
    held: dict[str, tuple[str | None, ...]] = {}
    for parameter, predictor in model.predictors.items():
        held[f"b{suffix(parameter)}_Intercept"] = predictor.coefficients[: predictor.centred]
        held[f"b{suffix(parameter)}"] = predictor.coefficients[predictor.centred :]
    held |= {scale_name(variable): (name,) for name, variable in Variables(model).scales.items()}
    for t, term in enumerate(model.terms, 1):
        matrix = np.full((len(term.sds),) * 2, None)
        matrix[np.tril_indices(len(matrix), -1)] = term.cors or None
        held |= {f"cor_{t}": tuple(matrix.flat), f"r_{t}": term.effects}
    held = {variable: names for variable, names in held.items() if model.supports.keys() & names}
    places = {name: at for at, name in enumerate(name for names in held.values() for name in names)}
    return list(held), [places[name] for name in model.parameters], sum(map(len, held.values()))


class Coordinates:
    """A point's coordinates, under the names of the program's free variables.

    `value` has each coefficient under its prior's name, so a centred intercept is at the predictors' means.
    """

    def __init__(
        self, model: Model, tuning: Tuning, data: Mapping[str, Any], value: Mapping[str, float]
    ) -> None:
        self.parts: dict[str, Array] = {}
        self.log_jacobian = 0.0  # of the parameters with respect to the coordinates, up to a constant
        self._model, self._data, self._value = model, data, {**value, **model.constants}
        self._scales = Variables(model).scales
        self._tuning = tuning
        for name, variable in self._scales.items():
            if name not in model.constants and name not in tuning.paired:
                self._bounded(name, scale_name(variable))
        for parameter, predictor in model.predictors.items():
            eta = self._coefficients(parameter)
            for t, term in coarse_to_fine(model, predictor):
                eta = self._effects(t, term, eta)

    @property
    def vector(self) -> Array:
        return np.concatenate(list(self.parts.values()), axis=None)

    def _bounded(self, name: str, variable: str) -> None:
        x, support = self._value[name], self._model.supports[name]
        above, below = (
            np.log(gap) if np.isfinite(gap) else 0 for gap in (x - support.lower, support.upper - x)
        )
        self.parts[variable] = np.array(above - below if np.isfinite(support.lower) else x)
        self.log_jacobian += above + below

    def _coefficients(self, parameter: str) -> Array:
        """Returns the predictor so far, as `_effects` does."""
        predictor, of = self._model.predictors[parameter], suffix(parameter)
        b = np.array([self._value[name] for name in predictor.prior_names])
        eta = self._data.get(f"offsets{of}", np.zeros(()))
        if predictor.centred:
            intercept, b = b[0], b[1:]
            eta = eta + intercept * self._data.get("ones", 1)
            if scale := self._model.priors[predictor.prior_names[0]].scale_name:
                self._shrunk(f"Intercept{of}", intercept, scale)
            else:
                self.parts[f"Intercept{of}"] = intercept
        blocks = by_scale(self._model, predictor)
        for scale, places in blocks.items():
            if scale:
                self._shrunk(f"b{of}_{self._scales[scale]}", b[places], scale)
            else:
                name = f"b{of}" if len(blocks) == 1 else f"b{of}_rest__"
                self.parts[name] = np.linalg.solve(self._data[f"basis{of}"], b[places])
        return eta + self._data[f"X{of}"] @ b if blocks else eta

    def _shrunk(self, key: str, b: Array, scale: str) -> None:
        away = b - self._data[f"{key}_location"]
        self._standardised(key, away, away / self._value[scale], self._value[scale])

    def _standardised(self, key: str, centred: Array, z: Array, sd: float) -> None:
        """`centred` is the program's `mean + sd * z`."""
        threshold = self._data[f"threshold_{key}"]
        stretch = np.hypot(sd, threshold)
        self.parts[f"z_{key}__"] = (centred * sd + z * threshold**2) / stretch
        self.log_jacobian += z.size * np.log(sd / stretch)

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

    def _effects(self, t: int, term: GroupTerm, eta: Array) -> Array:
        size = len(term.sds)
        L = correlation_factor(np.array([self._value[name] for name in term.cors]), size)
        sds = np.array([self._value[name] for name in term.sds])
        if column := self._tuning.leaning.get(term.sds):
            partial = self._partial_correlations(_lower_factor(L[leaning_first(size, column)]))
            sides = self._sides(sds[0], sds[column] * self._tuning.shears[term.sds][0, column], partial[0])
            self.parts[f"scales_{t}__"] = np.r_[sides, np.arctanh(partial[1:])]
        elif term.cors and term.cors[0] not in self._model.constants:
            self.parts[f"L_{t}"] = np.arctanh(self._partial_correlations(L))
        factor = L * sds[:, None]
        effects = np.reshape([self._value[name] for name in term.effects], (-1, size)).T
        if (shear := self._tuning.shears.get(term.sds)) is not None:
            factor, effects = _lower_factor(shear @ factor), shear @ effects
        for c, z in enumerate(np.linalg.solve(factor, effects)):
            own, level = f"{t}_{c + 1}", self._data[f"J_{t}"]
            base = np.bincount(level, self._data[f"W_{own}"] * eta, len(z))
            base -= self._data.get(f"fit_{own}", 0)
            self._standardised(own, effects[c] + base, z, factor[c, c])
            eta = eta + effects[c][level] * self._data[f"Z_{own}"]
        return eta


def _lower_factor(root: Array) -> Array:
    R = np.linalg.qr(root.T, mode="r")
    return R.T * np.sign(np.diag(R))
