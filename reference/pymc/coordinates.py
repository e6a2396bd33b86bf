"""The way between the model's parameters and the coordinates in which NUTS samples the program."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.model import GroupTerm, Model
from trivet.model.exported import Variables, correlation_factor, suffix

from .emitter import by_scale, coarse_to_fine, scale_name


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

    def __init__(self, model: Model, data: Mapping[str, Any], value: Mapping[str, float]) -> None:
        self.parts: dict[str, Array] = {}
        self.log_jacobian = 0.0  # of the parameters with respect to the coordinates, up to a constant
        self._model, self._data, self._value = model, data, {**value, **model.constants}
        self._scales = Variables(model).scales
        for name, variable in self._scales.items():
            if name not in model.constants:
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

    def _effects(self, t: int, term: GroupTerm, eta: Array) -> Array:
        size = len(term.sds)
        L = correlation_factor(np.array([self._value[name] for name in term.cors]), size)
        if term.cors and term.cors[0] not in self._model.constants:
            rows, columns = np.tril_indices(size, -1)
            partial = np.array(
                [L[i, j] / np.linalg.norm(L[i, j:]) for i, j in zip(rows, columns, strict=True)]
            )
            self.parts[f"L_{t}"] = np.arctanh(partial)
            self.log_jacobian += (size - columns) / 2 @ np.log1p(-(partial**2))
        factor = L * np.array([self._value[name] for name in term.sds])[:, None]
        effects = np.reshape([self._value[name] for name in term.effects], (-1, size)).T
        for c, z in enumerate(np.linalg.solve(factor, effects)):
            own, level = f"{t}_{c + 1}", self._data[f"J_{t}"]
            base = np.bincount(level, self._data[f"W_{own}"] * eta, len(z))
            self._standardised(own, effects[c] + base, z, factor[c, c])
            eta = eta + effects[c][level] * self._data[f"Z_{own}"]
        return eta
