"""Label switching: find exchangeable components, and number them in the order of one of their parameters."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, islice
from math import comb, prod

import numpy as np

from trivet.engine import Array
from trivet.errors import InputError
from trivet.names import stem

MOST_COMPONENTS = 20
_INDEX = re.compile(r"\d+|(?<=[\[,])[^\d,\]][^,\]]*")
_COEFFICIENTS = re.compile(r"(b|beta|coef\w*)[._]?[\[#,\]]*", re.IGNORECASE)  # their order always matters
_SCALES = re.compile(r"(log_?)?(sigma|sig|sd|tau|var|scale|prec)[\[#,\]_.]*", re.IGNORECASE)
_WEIGHTS = re.compile(r"p|w|pi|theta|lambda|lam|weight|prob|mix\w*", re.IGNORECASE)
_DRAWS, _MOST_KEYS = 2000, 200
# A gap's mean over its SD. Neighbours that merely overlap give 1.3 to 1.6, however often they change places.
_SEPARATED = 2.2
_CLEARLY = 0.05  # a change in a column's log variance


@dataclass(frozen=True)
class Move:
    """How some columns follow the components."""

    name: str
    columns: np.ndarray  # in the array's own shape
    axes: tuple[int, ...] = ()  # those that run over components
    first_label: int | None = None  # where the values are the components' labels
    mirror: float | None = None  # where two components swap x for mirror - x

    def __call__(self, chain: Array, order: np.ndarray) -> Array:
        values = chain[:, self.columns]
        for axis in self.axes:
            shape = [-1 if at == axis else 1 for at in range(self.columns.ndim)]
            values = np.take_along_axis(values, order.reshape(len(chain), *shape), axis + 1)
        if self.first_label is not None:
            old = (values.reshape(len(chain), -1) - self.first_label).clip(0, order.shape[1] - 1).astype(int)
            values = values + (np.take_along_axis(order.argsort(axis=1), old, 1) - old).reshape(values.shape)
        if self.mirror is not None:
            values = np.where(order[:, 0] == 0, values.T, self.mirror - values.T).T
        return values


@dataclass(frozen=True)
class Relabelling:
    """Puts each draw's components in the increasing order of the columns `key`."""

    key: np.ndarray
    key_name: str
    moves: tuple[Move, ...]
    switches: bool  # whether labels switch within a party
    certain: bool  # or else two parties may just list different things in different orders

    @property
    def names(self) -> list[str]:
        return [move.name for move in self.moves]

    def within(self, names: Sequence[str], fewer: Sequence[str]) -> "Relabelling | None":
        """The same for chains that have only `fewer` of the columns `names`, if it moves any of them."""
        position = {name: column for column, name in enumerate(fewer)}
        places = np.array([position.get(name, -1) for name in names])
        moves = [replace(move, columns=places[move.columns]) for move in self.moves]
        moves = [move for move in moves if move.columns.max() >= 0]
        # An element's place follows from the whole of its array and of the key.
        needed = [places[self.key], *(move.columns for move in moves if move.axes)]
        if moves and min(columns.min() for columns in needed) < 0:
            raise InputError(
                f"The labels of {', '.join(self.names)} switch, so components are put in the order of "
                f"{self.key_name}. Compare all of that, and each of those arrays whole or not at all."
            )
        moves = [
            move if move.axes else replace(move, columns=move.columns[move.columns >= 0]) for move in moves
        ]
        return replace(self, key=places[self.key], moves=tuple(moves)) if moves else None

    def __call__(self, chain: Array) -> Array:
        order, changed = chain[:, self.key].argsort(axis=1), np.array(chain)
        for move in self.moves:
            changed[:, move.columns] = move(chain, order)
        return changed


def find_relabelling(
    names: Sequence[str], parties: Sequence[Sequence[Array]], declared: Sequence[str] = ()
) -> Relabelling | None:
    """The relabelling that the parties' chains call for, if any. `declared` are known to be exchangeable."""
    arrays = _arrays(names)
    wanted = set(declared)
    eligible = {
        pattern: columns
        for pattern, columns in arrays.items()
        if (names[columns.flat[0]] in wanted if wanted else not _COEFFICIENTS.fullmatch(pattern))
    }
    if not (keys := list(islice(_lines(eligible), _MOST_KEYS))):
        return None
    samples = [[c[:: max(1, sum(map(len, chains)) // _DRAWS)] for c in chains] for chains in parties]
    found = [(*_switching(samples, key), pattern, key) for pattern, key in keys]
    _, between, within, pattern, key = max(found, key=lambda one: (one[1], one[0]))
    if not between and not wanted:
        return None

    pooled = np.concatenate([chain for chains in samples for chain in chains])
    moves, weighted, puzzling = [], False, False
    for other, columns in arrays.items():
        values = pooled[:, columns]
        weights = _are_weights(other, values, len(key))
        options = [(_gain(move, pooled, key), move) for move in _moves(other, columns, values, len(key))]
        gain, move = max(options, key=lambda one: one[0], default=(0.0, None))
        if not move:
            continue
        follows = gain > (-_CLEARLY if move.axes or weights else _CLEARLY)
        if names[columns.flat[0]] in wanted if wanted else follows or weights or _SCALES.fullmatch(other):
            moves.append(move)
        weighted |= follows and other != pattern and (weights or move.first_label is not None)
        puzzling |= not follows and bool(move.axes or weights) and not _COEFFICIENTS.fullmatch(other)
    certain = bool(wanted) or ((within or weighted) and not puzzling)
    return Relabelling(key, _shown(pattern), tuple(moves), within, certain)


def _arrays(names: Sequence[str]) -> dict[str, np.ndarray]:
    """Columns by the pattern of their names, such as mu[#] or sigma#, laid out by their indices."""
    members: dict[str, dict[tuple[str, ...], int]] = defaultdict(dict)
    for column, name in enumerate(names):
        members[_INDEX.sub("#", name)][tuple(index.zfill(9) for index in _INDEX.findall(name))] = column
    arrays = {}
    for pattern, columns in members.items():
        shape = [len(set(axis)) for axis in zip(*columns, strict=True)]
        if prod(shape) == len(columns):
            arrays[pattern] = np.array([columns[index] for index in sorted(columns)]).reshape(shape or 1)
    return arrays


def _shown(pattern: str) -> str:
    return stem(pattern).replace("#", "*")


def _lines(arrays: dict[str, np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
    """Each run of columns along one axis, from the smallest arrays up."""
    for pattern, columns in sorted(arrays.items(), key=lambda entry: entry[1].size):
        for axis, size in enumerate(columns.shape):
            if 1 < size <= MOST_COMPONENTS:
                yield from ((pattern, line) for line in np.moveaxis(columns, axis, -1).reshape(-1, size))


def _switching(samples: Sequence[Sequence[Array]], key: np.ndarray) -> tuple[float, bool, bool]:
    """How well these columns are separated, and whether they change sides: at all, and within a party."""
    parties = [np.concatenate([chain[:, key] for chain in chains]) for chains in samples]
    if not any((values % 1).any() for values in parties):
        return 0.0, False, False
    gaps = [np.diff(np.sort(values, axis=1), axis=1) for values in parties]
    ratios = np.array([gap.mean(axis=0) / np.maximum(gap.std(axis=0), 1e-300) for gap in gaps]).min(axis=0)
    for gap in np.argsort(-ratios)[: np.count_nonzero(ratios > _SEPARATED)]:
        # A number for each draw that says which components lie under the gap.
        sides = [
            [(2 ** chain[:, key].argsort(axis=1)[:, : gap + 1]).sum(axis=1) for chain in chains]
            for chains in samples
        ]
        least = 0.01 if ratios[gap] > 2 * _SEPARATED else 0.1
        every = [chain for chains in sides for chain in chains]
        if _changes(every, least) and not _has_a_favourite(every, comb(len(key), gap + 1)):
            return ratios[gap], True, any(_changes(chains, least) for chains in sides)
    return ratios.max(), False, False


def _commonest(sides: Sequence[np.ndarray]) -> int:
    values, counts = np.unique(np.concatenate(sides), return_counts=True)
    return values[counts.argmax()]


def _changes(sides: Sequence[np.ndarray], least: float) -> bool:
    usual = _commonest(sides)
    away = np.array([np.mean(chain != usual) for chain in sides])
    return bool((away if len(sides) <= 64 else away.mean()).max() >= least)


def _has_a_favourite(sides: Sequence[np.ndarray], choices: int) -> bool:
    """Chains that pass freely between labellings spend as long in each, if the labels mean nothing."""
    for chain in sides:
        switches, share = np.count_nonzero(np.diff(chain)), np.mean(chain == _commonest([chain]))
        if switches >= 50 and 1 / choices + 4 / np.sqrt(choices * switches) < share < 0.9:
            return True
    return False


def _are_weights(pattern: str, values: Array, count: int) -> bool:
    if values.min() < 0 or values.max() > 1:
        return False
    if values[0].size == 1:
        return count == 2 and bool(_WEIGHTS.fullmatch(pattern))
    return values.shape[-1] == count and bool(np.allclose(values.sum(axis=-1), 1, atol=0.02))


def _moves(pattern: str, columns: np.ndarray, values: Array, count: int) -> Iterator[Move]:
    """The ways in which an array could follow `count` components."""
    name = _shown(pattern)
    axes = [axis for axis, size in enumerate(columns.shape) if size == count]
    for chosen in (*combinations(axes, 1), *combinations(axes, 2)):
        yield Move(name, columns, chosen)
    if not (values % 1).any() and values.min() in (0, 1) and 0 < np.ptp(values) < count:
        yield Move(name, columns, first_label=int(values.min()))
    elif count == 2 and columns.size == 1:
        yield Move(name, columns, mirror=float(values.min() >= 0 and values.max() <= 1))


def _gain(move: Move, pooled: Array, key: np.ndarray) -> float:
    """How much a move lowers its columns' log variance, given the ordered key."""
    order = pooled[:, key].argsort(axis=1)
    given = np.column_stack([np.ones(len(pooled)), np.sort(pooled[:, key], axis=1)])
    before, after = (one.reshape(len(pooled), -1) for one in (pooled[:, move.columns], move(pooled, order)))
    small = 1e-6 * before.var() + 1e-300
    left = [(one - given @ np.linalg.lstsq(given, one)[0]).var(axis=0) + small for one in (before, after)]
    return float(np.log(left[0] / left[1]).mean())
