"""A sampler's draws as each of its updates saw them, ready for the identities.

A saved draw is the state after the last update of a sweep. An earlier update saw the previous values of the
variables that follow it. Its conditional holds exactly only with those, when a later update is wrong.
"""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import chdtrc

from trivet.diagnosis.identities import SHIFT, WIDTH, Points, flows, in_batches, spread_out, tuned
from trivet.diagnosis.readings import Errors, Reading
from trivet.diagnosis.space import Scale, Space
from trivet.engine import Array
from trivet.names import stem
from trivet.verdict.rounding import step_at

_STEP = 1.2  # conditional SDs
_MOST_VALUES = 12_000_000
_ORDER_DRAWS, _ORDER_CHANCE = 8000, 1e-4
_DRAWS_PER_FEATURE = 12


class Sweeps:
    """The draws, and a step for each of the `columns` that are tested. Step i moves columns[i] alone."""

    def __init__(
        self,
        space: Space,
        log_density: Callable[[Array], Array],
        chains: Sequence[Array],
        columns: np.ndarray,
        errors: Errors,
        rounding: Array,
    ) -> None:
        self.space, self.log_density, self.columns = space, log_density, columns
        self.stems = np.array([stem(name) for name in space.columns])
        self._draws = in_batches([chain[:, : len(space.columns)] for chain in chains], errors.ess)
        self.batches, length, width = self._draws.shape
        self._order = spread_out(length)[: max(_MOST_VALUES // (self.batches * width), 2)]
        self.length = len(self._order)
        some = self.rows((), 0, self.per_batch(min(8000, 2e6 / width)))
        coordinates = space.coordinates(some)
        self.scale = Scale(coordinates)
        self.steps = tuned(space, log_density, some, self._first_steps())
        self.errors = replace(errors, allowance=self._allowance(some, coordinates, rounding))
        self._views: dict[frozenset[str], View] = {}

    def per_batch(self, draws: float) -> int:
        return int(np.clip(draws // self.batches, min(2, self.length), self.length))

    def rows(self, lagged: Collection[str], start: int, stop: int) -> Array:
        """Some of each batch, with the `lagged` variables as they were one draw before."""
        rows = np.arange(self.batches)[:, None] * self._draws.shape[1] + self._order[start:stop]
        flat = self._draws.reshape(-1, self._draws.shape[2])
        if not lagged:
            return flat[rows]
        return np.where(np.isin(self.stems, list(lagged)), flat[np.maximum(rows - 1, 0)], flat[rows])

    def view(self, lagged: Collection[str] = ()) -> "View":
        key = frozenset(lagged)
        return self._views.get(key) or self._views.setdefault(key, View(self, key))

    def earlier_views(self, name: str) -> list["View"]:
        """What the update of `name` may have seen: as the draws suggest, in the declared order, or first."""
        if not (later := self._later_than(name)):
            return []
        names = list(dict.fromkeys(self.stems.tolist()))
        options = later, frozenset(names[names.index(name) + 1 :]), frozenset(names) - {name}
        return [self.view(lagged) for lagged in dict.fromkeys(options) if lagged]

    @cached_property
    def _consecutive(self) -> tuple[Array, Array]:
        """Some draws and the ones before them, as [draw, tested column] in standard units."""
        count, columns = self.per_batch(_ORDER_DRAWS), self.columns
        now, before = (
            self.scale.standard(self.space.coordinates(self.rows(lagged, 0, count))[..., columns], columns)
            for lagged in ((), self.stems.tolist())
        )
        return now.reshape(-1, len(columns)), before.reshape(-1, len(columns))

    def _later_than(self, name: str) -> frozenset[str]:
        """The variables whose previous values say more of its place or spread than all else does."""
        (now, before), names = self._consecutive, self.stems[self.columns]
        own = names == name
        design = np.column_stack([before, now[:, ~own], np.ones(len(now))])
        inverse = np.linalg.inv(design.T @ design + 1e-6 * np.eye(design.shape[1]))
        values, chances = now[:, own], np.ones(len(names))
        for _ in ("place", "spread"):
            slopes = inverse @ (design.T @ values)
            left = values - design @ slopes
            z = slopes / np.sqrt(np.outer(inverse.diagonal(), left.var(axis=0) + 1e-12))
            chances = np.minimum(chances, chdtrc(own.sum(), (z[: len(names)] ** 2).sum(axis=1)))
            values = np.sqrt(abs(left))
        return frozenset(names[~own & (chances < _ORDER_CHANCE)].tolist())

    def _first_steps(self) -> Array:
        columns, space = self.columns, self.space
        correlation = self.scale.correlations(columns, columns) + 1e-10 * np.eye(len(columns))
        shares = np.linalg.inv(correlation).diagonal() ** -0.5
        bound = [space.variables[column].kind != "interval" for column in columns]
        lengths = _STEP * self.scale.spread[columns] * np.where(bound, 1, np.maximum(shares, 1e-4))
        steps = np.zeros((len(columns), len(space.columns)))
        whole = np.maximum(np.rint(lengths / _STEP), 1)
        steps[np.arange(len(columns)), columns] = np.where(space.whole[columns], whole, lengths)
        return steps

    def _allowance(self, some: Array, coordinates: Array, rounding: Array) -> float:
        """Rounding widens each conditional, and a draw that is rounded onto a bound is lost."""
        rows = some.reshape(-1, some.shape[-1])[:1000]
        grain = step_at(rounding[: rows.shape[1]], rows.T).T * ~self.space.whole
        if not grain.any():
            return 0.0
        start = coordinates.reshape(-1, rows.shape[1])[:1000]
        moves = np.fmin(*(abs(self.space.coordinates(rows + way * grain) - start) for way in (1, -1)))
        shares = np.minimum(np.nan_to_num(moves[:, self.columns]) / self.steps.sum(axis=1), 2)
        return float((shares**2).mean(axis=0).sum() / 12 + np.isnan(start).any(axis=1).mean())


class View:
    """The draws with some variables lagged. The density is evaluated at as few of them as will do."""

    def __init__(self, sweeps: Sweeps, lagged: frozenset[str]) -> None:
        self.sweeps, self.lagged = sweeps, lagged
        self._parts: list[tuple[int, Points, dict[int, Array]]] = []  # each with its gains, by step
        self._features = np.empty((sweeps.batches, 0, len(sweeps.columns) + 1))
        self._moments: dict[int, Array] = {}
        self.evaluations = 0

    def gains(self, steps: np.ndarray, count: int) -> Array:
        """Of these steps, at the first `count` draws of each batch."""
        sweeps, held = self.sweeps, self._features.shape[1]
        if count > held:
            points = Points(sweeps.space, sweeps.log_density, sweeps.rows(self.lagged, held, count))
            self._parts.append((held, points, {}))
            self._features = np.hstack([self._features, self._featured(points.coordinates)])
            self.evaluations += points.levels.size
        found = []
        for first, points, known in self._parts:
            if first < count:
                if new := [step for step in steps.tolist() if step not in known]:
                    known |= zip(new, np.moveaxis(points.gains(sweeps.steps[new]), 2, 0), strict=True)
                    self.evaluations += 2 * len(new) * points.levels.size
                found.append(np.stack([known[step] for step in steps.tolist()], axis=2))
        return np.hstack(found)[:, :count]

    def read(self, steps: np.ndarray, gains: Array) -> Reading:
        """The identities of one variable's steps, under these gains: its own, or a fault's."""
        sweeps, count = self.sweeps, gains.shape[1]
        columns = sweeps.columns[steps]
        own = np.hstack([points.coordinates[..., columns] for _, points, _ in self._parts])[:, :count]
        terms = flows(gains, own, sweeps.space.lengths(sweeps.steps[steps], columns), sweeps.scale, columns)
        features = self._features[:, :count]
        # Each is [batch, feature, step], and the last feature is the constant 1.
        shifts, widths = (features.swapaxes(1, 2) @ terms[..., which] / count for which in (SHIFT, WIDTH))
        if count < sweeps.length / 1.5 and count * sweeps.batches >= _DRAWS_PER_FEATURE * features.shape[2]:
            shifts, widths = self._using_every_draw(terms, shifts, widths)
        means = terms.mean(axis=1)
        means[..., SHIFT], means[..., WIDTH] = shifts[:, -1], widths[:, -1]
        unmoved = ~np.array([sweeps.space.moved_with(column)[sweeps.columns] for column in columns])
        crossed = [part[:, :-1].swapaxes(1, 2) * unmoved for part in (shifts, widths)]
        every = np.concatenate([means, *crossed], axis=2)
        return Reading.of(str(sweeps.stems[columns[0]]), columns, every, terms, sweeps.errors)

    def _using_every_draw(self, terms: Array, shifts: Array, widths: Array) -> tuple[Array, Array]:
        """A shift's term is nearly linear in the draw, and a width's nearly its square.

        So most of each is known, with no evaluation, at the draws that weren't stepped from.
        """
        count = terms.shape[1]
        features, sampled = self._features[:, :count], self._second_moments(count)
        gaps = self._second_moments(self.sweeps.length) - sampled
        slopes = np.linalg.lstsq(sampled.mean(axis=0), shifts.mean(axis=0), rcond=1e-8)[0]
        moved, fitted = gaps @ slopes, features @ slopes
        squares = fitted**2 - (fitted**2).mean(axis=(0, 1))
        weights = (squares * terms[..., WIDTH]).mean(axis=(0, 1)) / ((squares**2).mean(axis=(0, 1)) + 1e-12)
        widths = widths.copy()
        widths[:, -1] += weights * (moved * slopes).sum(axis=1)
        return shifts + moved, widths

    def _second_moments(self, count: int) -> Array:
        if count not in self._moments:
            features = self._features[:, :count]
            sums = features.swapaxes(1, 2) @ features
            size = max(1, 2**20 // (self.sweeps.batches * len(self.sweeps.stems)))
            for start in range(features.shape[1], count, size):
                rows = self.sweeps.rows(self.lagged, start, min(start + size, count))
                features = self._featured(self.sweeps.space.coordinates(rows))
                sums += features.swapaxes(1, 2) @ features
            self._moments[count] = sums / count
        return self._moments[count]

    def _featured(self, coordinates: Array) -> Array:
        columns = self.sweeps.columns
        standard = self.sweeps.scale.standard(coordinates[..., columns], columns)
        return np.concatenate([standard, np.ones((*standard.shape[:2], 1))], axis=2)
