"""The parts of a `Runner` that follow from its unconstrained coordinates."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from trivet.engine import Array, Engine
from trivet.errors import listing
from trivet.names import by_stem
from trivet.runner import Scores, Variable, columns_of
from trivet.scouting.engine import Scouted
from trivet.scouting.space import Space
from trivet.scouting.supports import Block, read_supports

_MOST_VALUES = 2_000_000  # held at once, before the columns are picked
_QUICK_WORK = 30_000_000
_ROUNDING = 2e-4  # how far rounding may have moved a point, over the size of its variable's values


class SpaceRunner(Space):
    derived: Sequence[str]
    internal: Sequence[str] = ()  # the columns that only serve its sampler, which `compare` leaves out
    owners: Sequence[str]  # of each coordinate, as in `Scores`

    @abstractmethod
    def installed_versions(self) -> dict[str, str]: ...

    @abstractmethod
    def natural_density(self, coordinates: Array) -> Array:
        """The log density without its Jacobian."""

    def derive(self, coordinates: Array, names: Sequence[str], seed: int) -> dict[str, Array]:
        """These derived quantities, each with a first axis over the points."""
        raise NotImplementedError

    def read(self, blocks: Sequence[Block], integers: Sequence[Variable] = ()) -> None:
        """Set the variables and what follows from them, once `constrain` and `centre` are ready."""
        known = {one.name: one for one in integers}
        self.whole = np.repeat([one.name in known for one in blocks], [one.size for one in blocks]).astype(
            bool
        )
        variables, self.owners = read_supports(blocks, self.constrain, self.centre, known)
        self.variables = tuple(one for one in variables if one.columns)
        ends = [(one.lower, one.upper) for one in variables if one.name in known for _ in one.columns]
        self.limits = np.reshape(ends, (-1, 2)).T

    def report(self, coordinates: Array, columns: Sequence[str], seed: int) -> Array:
        own = columns_of(self.variables)
        wanted = set(columns).difference(own)
        arrays = {name: some for name, some in by_stem(self.derived).items() if wanted.intersection(some)}
        places = {name: place for place, name in enumerate(chain(own, *arrays.values()))}
        chosen, found = [places[name] for name in columns], []
        for part in np.array_split(coordinates, 1 + len(coordinates) * len(places) // _MOST_VALUES):
            derived = self.derive(part, list(arrays), seed).values() if arrays else ()
            values = np.hstack([self.constrain(part), *(one.reshape(len(part), -1) for one in derived)])
            found.append(values[:, chosen])
        return np.vstack(found)

    @property
    def evaluations(self) -> int:
        """How many take a second or two."""
        return max(_QUICK_WORK // self.work, 2000)

    def engine(self, name: str, columns: Sequence[str], starts: Array | None = None) -> Engine:
        return Scouted(self, columns, starts, self.installed_versions())

    def log_density(self, points: Array) -> Array:
        coordinates, values = self.unconstrain(points), np.full(len(points), -np.inf)
        if (inside := ~np.isnan(coordinates).any(axis=1)).any():
            values[inside] = self.natural_density(coordinates[inside])
        return np.where(np.isfinite(values), values, -np.inf)

    def scores(self, points: Array) -> Scores:
        """Of the continuous coordinates."""
        coordinates = self.unconstrain(points)
        gradient = np.full(coordinates.shape, np.nan)
        if (inside := ~np.isnan(coordinates).any(axis=1)).any():
            levels, found = self.evaluate(coordinates[inside])
            gradient[inside] = np.where(np.isfinite(levels)[:, None], found, np.nan)
        lost = ~np.isfinite(gradient).all(axis=1)
        coordinates[lost] = gradient[lost] = np.nan
        owners = tuple(owner for owner, whole in zip(self.owners, self.whole, strict=True) if not whole)
        return Scores(coordinates[:, ~self.whole], gradient[:, ~self.whole], owners)

    @staticmethod
    def blamed(terms: Mapping[str, Any]) -> str:
        """An objection, from each variable's term of the log density."""
        if bad := [f"{name} is {term}" for name, term in terms.items() if not np.isfinite(term)]:
            return f"The log density of {listing(bad, 4)}. Are its values and its parameters all possible?"
        return "Its gradient isn't finite."

    def confirmed(self, coordinates: Array, points: Array) -> Array:
        """`coordinates`, with NaN in each row that doesn't lead back to its point."""
        lost = ~np.isfinite(coordinates).all(axis=1)
        integers = coordinates[:, self.whole]
        lost |= (integers != np.clip(np.rint(integers), *self.limits)).any(axis=1)
        with np.errstate(all="ignore"):
            missed, first = abs(self.constrain(np.where(lost[:, None], self.centre, coordinates)) - points), 0
        for one in self.variables:
            own, first = slice(first, first + len(one.columns)), first + len(one.columns)
            lost |= ~(missed[:, own].max(axis=1) <= _ROUNDING * abs(points[:, own]).sum(axis=1) + 1e-9)
        return np.where(lost[:, None], np.nan, coordinates)
