"""A stand-in for an unknown log-likelihood: how near a point is to what a regression on the data predicts.

A sampler that ignores the data draws from the prior, and each parameter then ranks perfectly. Any fixed
function of both parameters and data is a valid test quantity, and this one exposes such a sampler.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import special

from trivet.calibration.scores import shares_below
from trivet.engine import Array

_MOST_VALUES = 150  # of the data, that are predictors by themselves
_RIDGE = 0.01  # for each simulation
_LEAST_SD = 0.05


class Closeness:
    def __init__(self, columns: Sequence[int], points: Array, data: Sequence[Mapping[str, Any]]) -> None:
        """From simulations: `points[simulation, parameter]`, of which it uses `columns`, and their data."""
        self._columns = list(columns)
        sizes = {name: {np.size(one.get(name, ())) for one in data} for name in data[0]}
        self._kept = {name: min(own) for name, own in sizes.items()}
        features = np.array([self._features(one) for one in data])
        self._ordered = np.sort(features.T), np.sort(points[:, self._columns].T)
        x, y = _normal(features, self._ordered[0]), _normal(points[:, self._columns], self._ordered[1])
        self._slopes = np.linalg.solve(x.T @ x + _RIDGE * len(x) * np.eye(x.shape[1]), x.T @ y)
        self._sd = np.maximum((y - x @ self._slopes).std(axis=0), _LEAST_SD)

    def __call__(self, data: Mapping[str, Any], points: Array) -> Array:
        predicted = _normal(self._features(data)[None], self._ordered[0]) @ self._slopes
        distances = (_normal(points[:, self._columns], self._ordered[1]) - predicted) / self._sd
        return -np.log1p(distances**2).sum(axis=1)

    def _features(self, data: Mapping[str, Any]) -> Array:
        """Each array's summaries, and its values, averaged in runs if they are many."""
        parts = []
        for name, size in self._kept.items():
            values = np.ravel(np.nan_to_num(np.asarray(data.get(name, 0), float)))
            values = values if len(values) else np.zeros(1)
            runs = np.array_split(np.resize(values, size), max(min(size, _MOST_VALUES // len(self._kept)), 1))
            with np.errstate(all="ignore"):
                steps = abs(np.diff(values)).sum()
                parts += [len(values), values.mean(), np.median(values), values.std(), steps]
                parts += [steps / values.std(), *(run.sum() for run in runs)]
        return np.nan_to_num(np.array(parts, float))


def _normal(values: Array, ordered: Array) -> Array:
    """The normal scores of `values[point, column]` among `ordered[column, simulation]`."""
    edge = 0.5 / ordered.shape[1]
    return special.ndtri(np.clip(shares_below(values.T, ordered), edge, 1 - edge)).T
