"""The same element under another spelling: by label, counted from 0, or as R's `make.names` leaves it."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import count, takewhile

from trivet.draws.container import Draws
from trivet.errors import listing
from trivet.names import by_stem, indices, stem

_DOTTED = re.compile(r"(.+?)((?:\.\d+)+)\.?")


def columns_for(draws: Draws, wanted: Sequence[str]) -> tuple[dict[str, str], dict[str, str]]:
    """Each parameter's column if it has one, and a message for each array whose numbering is ambiguous."""
    if draws.names == tuple(wanted):
        return {name: name for name in wanted}, {}
    arrays = by_stem(wanted)
    own = {plain_spelling(name, arrays): name for name in draws.names}
    own |= {name: name for name in set(draws.names).intersection(wanted)}
    aliases = {plain_spelling(alias, arrays): name for alias, name in draws.aliases.items()}
    own_arrays, alias_arrays = by_stem(own), by_stem(aliases)
    found: dict[str, str] = {}
    doubts = {}
    for array, names in arrays.items():
        plain = {plain_spelling(name, arrays): name for name in names}
        spelt = {name: own[name] for name in own_arrays.get(array, ())}
        if any(name in aliases and name not in own for name in plain):  # then labels, and never positions
            spelt = {name: aliases[name] for name in alias_arrays[array]}
        if (renumbered := _renumbered(spelt, plain)) is None:
            doubts[array] = _doubt(array, list(spelt), list(plain))
        else:
            found |= {name: renumbered[each] for each, name in plain.items() if each in renumbered}
    doubts |= _flat_doubts(draws.names, wanted)
    free = set(draws.names).difference(found.values())
    dotted = {name: re.sub(r"[^\w.]", ".", name) for name in wanted if name not in found}
    uses = Counter(dotted.values())
    found |= {name: column for name, column in dotted.items() if column in free and uses[column] == 1}
    return {name: found[name] for name in wanted if name in found}, doubts


def reading_note(columns: Mapping[str, str]) -> list[str]:
    respelt = [f"{column} as {name}" for name, column in columns.items() if column != name]
    return [f"Read {listing(respelt, 4)}."] if respelt else []


def are_positions(numbers: Collection[int], first: int) -> bool:
    return set(numbers) == set(range(first, first + len(set(numbers))))


def numbers_by_axis(names: Collection[str]) -> list[set[int]]:
    """The numbers in these elements' brackets. An axis that has any other label has none."""
    rows = [indices(name) for name in names]
    if len(set(map(len, rows))) != 1:
        return []
    return [
        set(map(int, axis)) if all(map(str.isdecimal, axis)) else set() for axis in zip(*rows, strict=True)
    ]


def plain_spelling(name: str, arrays: Collection[str]) -> str:
    """`L[1,2]` for `L[1, 2]` and, if L is one of the `arrays`, for `L.1.2.` and `L.1.2`."""
    if "." in name and name not in arrays and (found := _DOTTED.fullmatch(name)) and found[1] in arrays:
        return f"{found[1]}[{found[2][1:].replace('.', ',')}]"
    return re.sub(r" *([\[\],]) *", r"\1", name) if " " in name else name


def _renumbered(spelt: Mapping[str, str], wanted: Collection[str]) -> Mapping[str, str] | None:
    """An array's elements, counted from where `wanted` are. None if a number could mean two elements."""
    if spelt.keys() == set(wanted):
        return spelt
    ours, theirs = numbers_by_axis(spelt), numbers_by_axis(wanted)
    if len(ours) != len(theirs):
        return spelt
    shifts = []
    for own, other in zip(ours, theirs, strict=True):
        alike = bool(own) and len(own) == len(other) and own != other
        if alike and {min(own), min(other)} == {0, 1} and all(are_positions(n, min(n)) for n in (own, other)):
            shifts.append(min(other) - min(own))
        elif own & other and (
            (0 in own - other and (are_positions(own, 0) or are_positions(other, 1)))
            or (alike and any(are_positions(n, first) for n in (own, other) for first in (0, 1)))
        ):
            return None
        else:
            shifts.append(0)
    if not any(shifts):
        return spelt

    def moved(name: str) -> str:
        each = (
            str(int(index) + by) if by else index for index, by in zip(indices(name), shifts, strict=True)
        )
        return f"{stem(name)}[{','.join(each)}]"

    return {moved(name): column for name, column in spelt.items()}


def _flat_doubts(own: Sequence[str], wanted: Sequence[str]) -> dict[str, str]:
    """Where `b0`, `b1` stand against `b1`, `b2`, the one name that they share may be two things."""
    doubts: dict[str, str] = {}
    ours, theirs = set(own), set(wanted)
    for first in ours.difference(theirs):
        if found := re.fullmatch(r"(.*\D)0", first):
            names = list(takewhile(ours.__contains__, (f"{found[1]}{number}" for number in count())))
            moved = [f"{found[1]}{number + 1}" for number in range(len(names))]
            if len(names) > 1 and theirs.issuperset(moved):
                doubts |= dict.fromkeys(names[1:], _doubt(found[1] + "*", names, moved))
    return doubts


def _doubt(array: str, ours: Sequence[str], wanted: Sequence[str]) -> str:
    return (
        f"The numbering of {array} is ambiguous: {listing(ours, 4)} stand against "
        f"{listing(wanted, 4)}. A number may be a level's label, or a position counted from 0 or from 1. "
        f"Say which is which with a --map for each element, or leave {array} out with --only."
    )
