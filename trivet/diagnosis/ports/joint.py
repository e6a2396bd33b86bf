"""A difference that involves several variables at once: whose term it is, and its form."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from itertools import islice, product
from typing import NamedTuple

import numpy as np

from trivet.diagnosis.ports.pair import Pair, moved
from trivet.engine import Array
from trivet.errors import listing
from trivet.names import indices

_MOST_NAMES, _MOST_COLUMNS, _MOST_SCALINGS = 12, 40, 200
_POWERS: Mapping[str, tuple[float, str]] = {
    "{}^2": (2, "a variance for an SD"),
    "sqrt({})": (0.5, "a variance for an SD"),
    "1/{}": (-1, "a rate for a scale, or a precision for a variance"),
    "1/{}^2": (-2, "a precision for an SD"),
    "1/sqrt({})": (-0.5, "a precision for an SD"),
}


class _Misuse(NamedTuple):
    """One side uses `change` of a variable, where the other uses the variable."""

    name: str
    side: int
    change: Callable[[Array], Array]
    text: str


class JointTerm:
    """`names` are the variables involved, the largest effect first. All others are held still."""

    def __init__(self, pair: Pair, names: Sequence[str], bases: Array, floor: float) -> None:
        self._pair, self._names, self._floor = pair, names, floor
        self._columns = {name: pair.variables[name] for name in names[:_MOST_NAMES]}
        involved = [at for name in names for at in pair.variables[name]]
        self._bases = moved(np.tile(bases[0], (len(bases), 1)), involved, bases[:, involved])
        self._real = [name for name, at in self._columns.items() if pair.real[at].all()]
        self._positive = [name for name, at in self._columns.items() if pair.positive[at].all()]

    def explained(self) -> tuple[list[str], str]:
        """The variables, likeliest first, and the difference in words."""
        owner, misuse, pivots = self._owner(), self._misuse(), self._pivots()
        order = [*([owner] if owner else []), *([misuse.name] if misuse else []), *pivots, *self._names]
        order = list(dict.fromkeys(order))
        where = f"The distribution of {owner}" if owner else f"A term in {listing(order, 5)}"
        if misuse:
            return order, f"{where} differs: {misuse.text}."
        if owner:
            return order, f"{where}, given {listing(order[1:], 5)}, differs."
        if side := self._extra_row():
            return (
                order,
                f"{side} has a term like one observation's: a dropped or changed data row.",
            )
        if len(pivots) == 1:
            return order, f"{where} differs in how {pivots[0]} enters it: look at what goes with {pivots[0]}."
        return order, f"{where} differs, such as the likelihood or its data."

    def rescaled(self) -> str | None:
        """An array that is centred on one side and standardised on the other, under one name."""
        bases, columns, trials = self._bases, self._columns, []
        scalars = [name for name in self._real if len(columns[name]) == 1]
        choices = product(self._real, [None, *scalars], self._positive)
        for name, centre, scale in islice(choices, _MOST_SCALINGS):
            own = columns[name]
            if name != centre and len(columns[scale]) in (1, len(own)):
                shift, sd = bases[:, columns[centre]] if centre else 0, bases[:, columns[scale]]
                volume = np.log(sd).mean(axis=1) * len(own)
                trials.append((name, moved(bases, own, (bases[:, own] - shift) / sd), -volume))
                trials.append((name, moved(bases, own, shift + sd * bases[:, own]), volume))
        if not trials:
            return None
        names, points, volumes = zip(*trials, strict=True)
        gaps = self._pair.between(self._pair.level(0, bases), self._pair.level(1, np.array(points)) + volumes)
        return next((names[at] for at in np.flatnonzero(gaps.are_level(self._floor))), None)

    def _owner(self) -> str | None:
        """A term without data has a symmetry that a likelihood lacks: in an array's order, or in sign."""
        bases, columns = self._bases, self._columns
        by_size = sorted(columns, key=lambda name: (-len(columns[name]), -columns[name][0]))
        arrays = [name for name in by_size if len(at := columns[name]) > 2 and self._pair.free[at].all()]
        real = [name for name in by_size if name in self._real]
        trials = [
            moved(bases, columns[name], change(bases[:, columns[name]]))
            for change in (partial(np.roll, shift=1, axis=1), partial(np.mean, axis=1, keepdims=True))
            for name in arrays
        ]
        for kept in [None, *real[1:]] if real else ():  # as a slope keeps its sign
            flipped = [at for name in real if name != kept for at in columns[name]]
            trials.append(moved(bases, flipped, -bases[:, flipped]))
        gaps = self._pair.gaps(np.array([bases, *trials]))
        unchanged = gaps.at(slice(1, None)).less(gaps.at(0)).vanish(self._floor)
        rolled, pooled, signs = np.split(unchanged, [len(arrays), 2 * len(arrays)])
        for name, any_order, only_its_sum in zip(arrays, rolled, pooled, strict=True):
            if any_order and not (only_its_sum and name in real):  # as in the likelihood of equal groups
                return name
        return real[0] if signs.any() else None

    def _misuse(self) -> _Misuse | None:
        """With the variable held still, its own prior is a constant, and the right change leaves no gap."""
        if not (candidates := list(self._misuses())):
            return None
        points = np.empty((2, len(candidates), *self._bases.shape))
        for row, one in enumerate(candidates):
            at = self._columns[one.name]
            points[:, row] = moved(self._bases, at, self._bases[0, at])
            points[1 - one.side, row][:, at] = one.change(self._bases[0, at])
        gaps = self._pair.between(*(self._pair.level(side, points[side]) for side in (0, 1)))
        found = [candidates[at] for at in np.flatnonzero(gaps.are_level(self._floor))]
        return found[0] if len({one.name for one in found}) == 1 else None

    def _misuses(self) -> Iterator[_Misuse]:
        first, second = self._pair.names

        def uses(name: str, change: Callable[[Array], Array], what: str, why: str) -> _Misuse:
            return _Misuse(
                name, 1, change, f"{second} uses {what.format(name)} where {first} uses {name}, {why}"
            )

        for name, at in self._columns.items():
            for what, (power, why) in _POWERS.items() if name in self._positive else ():
                yield uses(name, lambda x, power=power: x**power, what, f"as with {why}")  # type: ignore[misc]
            if name in self._real:
                yield uses(name, np.negative, "-{}", "as with a wrong sign")
                for side, party in enumerate(self._pair.names):
                    yield _Misuse(name, side, np.zeros_like, f"{party} leaves {name} out of it")
            if len(at) > 1:
                yield uses(name, np.flip, "{} in reverse", "as with elements in another order")
                yield uses(name, lambda x: np.roll(x, 1), "{}[j - 1]", "as with an index that is off by one")
                yield uses(name, lambda x: np.roll(x, -1), "{}[j + 1]", "as with an index that is off by one")
            if (rows := len({indices(self._pair.columns[one].name)[0] for one in at[1:]})) ** 2 == len(at):
                yield uses(name, lambda x, n=rows: x.reshape(n, n).T.ravel(), "{}'", "its transpose")  # type: ignore[misc]

    def _pivots(self) -> list[str]:
        """Variables that switch the difference off: a coefficient at 0, or a scale at 1."""
        if not (names := [*self._real, *self._positive]):
            return []
        points = [moved(self._bases, self._columns[name], float(name in self._positive)) for name in names]
        level = self._pair.gaps(np.array(points)).are_level(self._floor)
        return [name for name, flat in zip(names, level, strict=True) if flat]

    def _extra_row(self) -> str | None:
        """The side with one more observation, whose term is concave in a single sum of the coefficients."""
        pair, start = self._pair, self._bases[0]
        columns = [at for name in self._real for at in self._columns[name]]
        if not 0 < len(columns) <= _MOST_COLUMNS:
            return None
        sd = pair.shared[:, columns].std(axis=0)
        places = moved(
            np.tile(start, (4, 1)), columns, start[columns] + 3 * sd * pair.rng.normal(size=(4, len(sd)))
        )
        steps = 0.01 * np.eye(len(start))[columns] * sd[:, None]
        gaps = pair.gaps(places[:, None, None] + np.array([steps, -steps]))
        slopes = gaps.at((slice(None), 0)).less(gaps.at((slice(None), 1)))
        if not np.isfinite(slopes.value).all():
            return None
        _, sizes, ways = np.linalg.svd(slopes.value)
        noise = np.linalg.norm(slopes.slack) + 1e-5 * sizes[0]
        if sizes[1:].max(initial=0) > noise or np.ptp(slopes.value @ ways[0]) < 100 * noise:
            return None
        bend = np.cov(slopes.value @ ways[0], places[:, columns] / sd @ ways[0])[0, 1]
        if len(columns) == 1 and not self._counts_one_row(start):
            return None
        return pair.names[int(bend < 0)]

    def _counts_one_row(self, start: Array) -> bool:
        """Any term is a function of a lone coefficient, so ask that it fall as 1 / scale, as one row does."""
        for name in self._positive[:1]:
            wide = [moved(start, self._columns[name], start[self._columns[name]] * k) for k in (1e4, 1e5)]
            return bool(abs(abs(np.diff(self._pair.gaps(np.array(wide)).value)[0]) - np.log(10)) < 1e-3)
        return False
