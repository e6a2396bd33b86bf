"""The columns that a `--map` equation computes from several others, as in `theta[j] - mu=eta[j]`."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.equations import Expression, Reference, evaluate, parse, references, solved
from trivet.draws.lazy import LazyChains
from trivet.draws.spelling import plain_spelling
from trivet.engine import Array
from trivet.errors import InputError, listing, suggestion
from trivet.names import by_stem, indices, stem

_COUNTER = re.compile(r"([a-z])(?: *([-+] *\d+))?")  # an index such as j or t-1

type Place = dict[str, str]  # the value of each counter


class _Columns:
    """The draws' columns, as the elements of arrays."""

    def __init__(self, draws: Draws, arrays: Sequence[str]) -> None:
        self.draws, self._labels = draws, draws.labels
        self._column = {plain_spelling(name, arrays): name for name in draws.names}
        self._arrays = by_stem(self._column)
        self._labelled = {plain_spelling(alias, arrays): name for alias, name in draws.aliases.items()}

    def has(self, reference: Reference) -> bool:
        return reference.name in self._arrays

    def rank(self, reference: Reference) -> int:
        return 0 if reference.total else len(indices(self._arrays[reference.name][0]))

    def whole(self, reference: Reference) -> list[str]:
        return [self._column[name] for name in self._arrays[reference.name]]

    def at(self, reference: Reference, place: Place) -> str | None:
        name = str(replace(reference, indices=tuple(_filled(index, place) for index in reference.indices)))
        return self._column.get(name) or self._labelled.get(name)

    def counters(self, reference: Reference) -> list[str]:
        """The letters among its indices that aren't labels."""
        known = [
            indices(name)
            for name in (*self._arrays[reference.name], *self._labelled)
            if stem(name) == reference.name
        ]
        found = [(axis, _COUNTER.fullmatch(index)) for axis, index in enumerate(reference.indices)]
        return [
            one[1]
            for axis, one in found
            if one and not any(row[axis : axis + 1] == [one[0]] for row in known)
        ]

    def values_of(self, counter: str, reference: Reference) -> dict[str, str]:
        """Those that `counter` takes in this array, each with its label."""
        axis = [(found := _COUNTER.fullmatch(index)) and found[1] for index in reference.indices].index(
            counter
        )
        pairs = [
            (indices(name), indices(self._labels.get(self._column[name], name)))
            for name in self._arrays[reference.name]
        ]
        return {
            own[axis]: label[axis] for own, label in pairs if len(own) == len(label) == len(reference.indices)
        }


def computed(draws: Draws, yours: str, meaning: str) -> Draws:
    """New columns for the one name in the equation that isn't a column, or else for its right side."""
    entry = f"--map {yours}={meaning}"
    sides = parse(yours), parse(meaning)
    used = [reference for side in sides for reference in references(side)]
    columns = _Columns(draws, [reference.name for reference in used])
    target = _target(entry, sides[1], used, columns)
    on_right = target in references(sides[1])
    tree = solved(sides[on_right], sides[not on_right], target)
    if tree is None or not (sources := list(dict.fromkeys(references(tree)))):
        raise InputError(
            f"{entry} can't be solved for {target}. Put an expression of your columns on the left."
        )

    # An array without indices goes element by element.
    rank = max((columns.rank(one) for one in sources if not one.indices), default=0)
    counters = list(dict.fromkeys(counter for one in sources for counter in columns.counters(one)))
    counters = (
        counters
        or [one[1] for one in map(_COUNTER.fullmatch, target.indices) if one][:rank]
        or [*"ijklmn"[:rank]]
    )
    spelt = {
        one: replace(one, indices=tuple(counters)) if columns.rank(one) and not one.indices else one
        for one in sources
    }
    places = _places(entry, columns, counters, [one for one in spelt.values() if not one.total])
    pattern = [
        part for index in target.indices for part in (counters if index == "*" else [index])
    ] or counters
    by_label = "*" in target.indices

    def named(place: Place) -> str:
        return str(Reference(target.name, tuple(_filled(index, place) for index in pattern)))

    names = [named(labels if by_label else place) for place, labels in places]
    if len(set(names)) < len(names):
        raise InputError(f"{entry} gives {target} several columns. Index it by {listing(counters)}.")
    wanted = {
        one: columns.whole(one) if one.total else [columns.at(spelt[one], place) or "" for place, _ in places]
        for one in sources
    }
    if text := [name for each in wanted.values() for name in each if name in draws.categories]:
        raise InputError(f"--map can't transform {text[0]}, which holds text.")
    position = {name: column for column, name in enumerate(draws.names)}

    def values(chains: Sequence[Array], checked: bool) -> list[Array]:
        parts = [LazyChains.of(chains).picked([position[name] for name in each]) for each in wanted.values()]
        results = []
        for arrays in zip(*parts, strict=True):
            with np.errstate(all="ignore"):
                results.append(evaluate(tree, dict(zip(wanted, arrays, strict=True))))
            finite = np.all([np.isfinite(array).all(axis=1) for array in arrays], axis=0)
            if checked and len(bad := np.argwhere(finite[:, None] & ~np.isfinite(results[-1]))):
                row, column = bad[0]
                raise InputError(
                    f"{entry} makes {names[column]} {results[-1][row, column]} at draw {row + 1}."
                )
        return results

    aliases = {
        named(labels): name for name, (_, labels) in zip(names, places, strict=True) if named(labels) != name
    }
    return Draws(
        tuple(names),
        values(draws.chains, True),
        draws.warmup and values(draws.warmup, False),
        aliases=aliases,
    )


def _target(entry: str, right: Expression, used: Sequence[Reference], columns: _Columns) -> Reference:
    unknown = [one for one in used if not columns.has(one)]
    if len(unknown) == 1:
        return unknown[0]
    if not unknown:
        if len(own := list(references(right))) == 1:
            return own[0]
        raise InputError(
            f"{entry} has only columns of yours. Put the parameter that it gives alone on the right."
        )
    if len({one.name for one in unknown}) == 1:
        raise InputError(f"{entry} can't be solved for {unknown[0].name}. Put it alone on the right.")
    lacking = unknown[-1 if len(unknown) == len(list(references(right))) else 0].name
    hint = suggestion(lacking, dict.fromkeys(map(stem, columns.draws.names)))
    raise InputError(f"{entry}: the draws have no column {lacking!r}.{hint}")


def _places(
    entry: str, columns: _Columns, counters: Sequence[str], sources: Sequence[Reference]
) -> list[tuple[Place, Place]]:
    """Each combination of the counters' values, and their labels. Only a shift, as in t-1, may drop some."""
    places: list[tuple[Place, Place]] = [({}, {})]
    for counter in counters:
        each = [columns.values_of(counter, one) for one in sources if counter in columns.counters(one)]
        shifted = any(re.search("[-+]", index) for one in sources for index in one.indices)
        if not each or (not shifted and any(own.keys() != each[0].keys() for own in each)):
            raise InputError(f"{entry}: its arrays don't have the same elements along {counter}.")
        places = [
            (place | {counter: value}, labels | {counter: label})
            for place, labels in places
            for value, label in each[0].items()
        ]
    found = [pair for pair in places if all(columns.at(one, pair[0]) for one in sources)]
    if not found:
        lacking = next((one for one in sources if not (places and columns.at(one, places[0][0]))), sources[0])
        raise InputError(f"{entry}: the draws have no {lacking}, only {listing(columns.whole(lacking), 4)}.")
    return found


def _filled(index: str, place: Place) -> str:
    found = _COUNTER.fullmatch(index)
    if not found or found[1] not in place:
        return index
    value = place[found[1]]
    return (
        str(int(value) + int(found[2].replace(" ", "")))
        if found[2] and value.isdecimal()
        else value + (found[2] or "")
    )
