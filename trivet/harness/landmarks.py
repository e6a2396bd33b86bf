"""A density's values among its own draws. They show whether a stored posterior is still that density's."""

from dataclasses import dataclass

import numpy as np

from trivet.engine import Array
from trivet.runner import columns_of
from trivet.targets import Target


@dataclass(frozen=True)
class Landmarks:
    points: Array
    values: Array

    @classmethod
    def of(cls, target: Target, draws: Array, count: int) -> "Landmarks | None":
        """At `count` of draws[draw, parameter] and as many extremes, where a fingerprint isn't enough."""
        if not (target.volatile and target.log_density):
            return None
        own = draws[:, : len(columns_of(target.variables))]
        extremes = np.column_stack([own.argmin(axis=0), own.argmax(axis=0)]).ravel()[:count]
        points = own[np.union1d(np.linspace(0, len(own) - 1, count).astype(int), extremes)]
        return cls(points, target.log_density(points))

    def shift(self, target: Target) -> float | None:
        """The constant since added to the log density there, or None if it has changed otherwise."""
        assert target.log_density
        now, finite = target.log_density(self.points), np.isfinite(self.values)
        changes = np.append(now[finite] - self.values[finite], [0.0] * (not finite.any()))
        allowed = 1e-8 + 1e-12 * abs(self.values[finite]).max(initial=0)
        if not (np.array_equal(np.isfinite(now), finite) and np.ptp(changes) <= allowed):
            return None
        return float(changes[0]) if abs(changes[0]) > allowed else 0.0
