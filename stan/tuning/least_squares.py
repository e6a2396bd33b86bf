"""The approximations that need no search: a linear model's rows as they are, and no rows at all."""

import numpy as np

from trivet.engine import Array
from trivet.model import FAMILIES, Feature

from ..layout import PRIOR_FEATURES, Layout
from ..points import Points
from .approximation import Approximation, spread


def residual_sd(X: Array, response: Array, weights: Array) -> float:
    root, rows = np.sqrt(weights), weights.sum()
    table = np.column_stack([X, response]) * root[:, None]
    left = abs(np.linalg.qr(table, mode="r")[-1, -1]) / np.sqrt(max(rows - X.shape[1], 1))
    rounding = 1e-14 * abs(response).max()
    if rows > X.shape[1] and left > rounding:
        return left
    return response.std() if np.ptp(response) > rounding else 1.0


class LeastSquares(Approximation):
    @staticmethod
    def suits(layout: Layout) -> bool:
        model = layout.model
        linear = model.features <= PRIOR_FEATURES | {Feature.SMOOTH}
        return linear and layout.family.noisy and not FAMILIES[model.family].base

    def __init__(self, layout: Layout, weights: Array | None, pilot: Points | None) -> None:
        super().__init__(layout, weights, pilot)
        model = self.model
        y = np.log(model.y) if FAMILIES[model.family].log_scale else model.y
        self._response = y - (0 if model.offset is None else model.offset)
        self._noise = residual_sd(self.regressions["mu"].X, self._response, self.weights)
        if "sigma" in self.numbers and not pilot:
            self.numbers["sigma"] = self.allowed("sigma", self._noise)

    def working_rows(self, parameter: str) -> tuple[Array, Array]:
        noise = np.hypot(self.numbers.get("sigma", 0), 0 if self.model.se is None else self.model.se)
        return self._response, self.weights / np.where(noise, noise, self._noise) ** 2

    def unit(self, parameter: str) -> float:
        return self._noise


class NoRows(Approximation):
    """For the prior alone."""

    def __init__(self, layout: Layout, weights: Array | None, pilot: Points | None) -> None:
        super().__init__(layout, weights, pilot)
        self.weights = self.weights / self.weights.sum()  # the coordinates then have an SD of about 1
        if "sigma" in self.model.scalars and not pilot:
            prior = self.model.priors["sigma"]
            typical = np.hypot(*spread(prior))
            self.numbers["sigma"] = self.allowed("sigma", typical ** (1 / prior.power) if prior.power else 1)

    def working_rows(self, parameter: str) -> tuple[Array, Array]:
        return np.zeros(len(self.weights)), np.zeros(len(self.weights))

    def unit(self, parameter: str) -> float:
        return 1.0
