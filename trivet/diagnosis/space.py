"""Unbounded coordinates for a posterior's variables, and steps in them."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import expit, log_expit, log_softmax

from trivet.engine import Array
from trivet.runner import Variable, columns_of


class Space:
    """Each column has one coordinate: itself, a logarithm or a logit. A simplex has centred logarithms."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self.columns = columns_of(variables)
        # By column. A tied variable may sit on its bounds, as a correlation matrix's diagonal does.
        free = [replace(one, lower=-np.inf, upper=np.inf) if one.kind == "tied" else one for one in variables]
        self.variables = [one for one in free for _ in one.columns]
        kinds = np.array([one.kind for one in self.variables])
        self.whole, self.tied = kinds == "integer", kinds == "tied"
        self._simplex: dict[int, slice] = {}  # the columns that add up to 1 with each
        first = 0
        for one in variables:
            for at in range(len(one.columns)) if one.kind == "simplex" else ():
                start = first + at - at % one.shape[-1]
                self._simplex[first + at] = slice(start, start + one.shape[-1])
            first += len(one.columns)

    def coordinates(self, points: Array) -> Array:
        """Of points[..., column]. They are NaN outside the support, and on the bounds of a continuous one."""
        found = np.empty(points.shape)
        with np.errstate(all="ignore"):
            for column, one in enumerate(self.variables):
                x = points[..., column]
                if one.kind == "integer":
                    x = np.where((one.lower <= x) & (x <= one.upper) & (x == np.rint(x)), x, np.nan)
                elif one.kind == "simplex":
                    x = np.log(x) - np.log(points[..., self._simplex[column]]).mean(axis=-1)
                elif np.isfinite([one.lower, one.upper]).any():
                    above = np.log(x - one.lower) if one.lower > -np.inf else np.zeros_like(x)
                    x = above - (np.log(one.upper - x) if one.upper < np.inf else 0)
                found[..., column] = x
        found[np.isinf(found)] = np.nan
        return found

    def moved_with(self, column: int) -> np.ndarray:
        """Whether each coordinate changes when this one is stepped."""
        moved = np.zeros(len(self.columns), bool)
        moved[self._simplex.get(column, column)] = True
        return moved

    def lengths(self, steps: Array, columns: np.ndarray) -> Array:
        """How far each of steps[step, column] moves the coordinate that it is about."""
        rows = [self._simplex.get(column) for column in columns.tolist()]
        centring = [step[row].mean() if row else 0 for step, row in zip(steps, rows, strict=True)]
        return steps[np.arange(len(columns)), columns] - centring

    def stepped(self, points: Array, coordinates: Array, step: Array) -> tuple[Array, Array]:
        """Where one step[column] takes each point, and the log of its Jacobian: -∞ outside the support."""
        moved, gain = points.copy(), np.zeros(points.shape[:-1])
        done = set()
        with np.errstate(all="ignore"):
            for column in np.flatnonzero(step).tolist():
                one, old = self.variables[column], coordinates[..., column]
                new = old + step[column]
                if row := self._simplex.get(column):
                    if row.start not in done:
                        done.add(row.start)
                        logs = log_softmax(coordinates[..., row] + step[row], axis=-1)
                        moved[..., row] = np.exp(logs)
                        gain += (logs - log_softmax(coordinates[..., row], axis=-1)).sum(axis=-1)
                elif one.kind == "integer" or np.isinf([one.lower, one.upper]).all():
                    moved[..., column] = new
                elif np.isfinite([one.lower, one.upper]).all():
                    moved[..., column] = one.lower + (one.upper - one.lower) * expit(new)
                    gain += log_expit(new) + log_expit(-new) - log_expit(old) - log_expit(-old)
                elif one.lower > -np.inf:
                    moved[..., column] = one.lower + np.exp(new)
                    gain += step[column]
                else:
                    moved[..., column] = one.upper - np.exp(-new)
                    gain -= step[column]
                x = moved[..., column]
                inside = (one.lower < x) & (x < one.upper)
                if one.kind == "integer":
                    inside |= (x == one.lower) | (x == one.upper)
                gain[~inside] = -np.inf
        return moved, gain


class Scale:
    """The centre and spread of each coordinate, and their correlations, whatever their tails."""

    def __init__(self, coordinates: Array) -> None:
        rows = coordinates.reshape(-1, coordinates.shape[-1])
        rows = rows[:: max(1, len(rows) // 8000)]
        rows = rows[np.isfinite(rows).all(axis=1)]
        if len(rows) < 2:
            rows = np.zeros((2, rows.shape[1]))
        low, self.centre, high = np.quantile(rows, [0.16, 0.5, 0.84], axis=0)
        reach = np.where(high > low, 2 * (high - low), np.inf)
        rows = np.clip(rows, self.centre - reach, self.centre + reach)
        self.centre, self.spread = (
            rows.mean(axis=0),
            np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), 1.0),
        )
        self._rows = (rows - self.centre) / self.spread

    def correlations(self, columns: np.ndarray, others: np.ndarray | None = None) -> Array:
        """Of each of `columns`, with each of `others` or else with every coordinate."""
        others = np.arange(len(self.centre)) if others is None else others
        found = self._rows[:, columns].T @ self._rows[:, others] / len(self._rows)
        return np.where(columns[:, None] == others, 1.0, found)

    def standard(self, coordinates: Array, columns: np.ndarray | slice = slice(None)) -> Array:
        """In SDs from the centre, up to 4 of them, and 0 where a coordinate is NaN."""
        found = np.clip((coordinates - self.centre[columns]) / self.spread[columns], -4, 4)
        found[np.isnan(found)] = 0
        return found
