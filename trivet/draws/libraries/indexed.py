"""An array under a group term's name, such as `r_g[3]` or `r_g[3,2]`, whose indices are positions."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from trivet.draws.container import Draws
from trivet.draws.libraries.keys import Match
from trivet.draws.spelling import are_positions
from trivet.names import by_stem, indices

if TYPE_CHECKING:
    from trivet.model import Model


def matches(draws: Draws, model: "Model") -> list[Match]:
    arrays, labels, found = by_stem(draws.names), draws.labels, list[Match]()
    for array, effects in by_stem(name for term in model.terms for name in term.effects).items():
        columns = arrays.get(array, [])
        if columns and not set(effects) <= {*columns, *draws.aliases}:
            found += _placed(array, effects, columns, [indices(labels.get(name, name)) for name in columns])
    return found


def _placed(
    array: str, effects: Sequence[str], columns: Sequence[str], rows: list[list[str]]
) -> Iterator[Match]:
    pairs = [name[len(array) + 1 : -1].rpartition(",") for name in effects]
    levels, coefficients = (list(dict.fromkeys(pair[side] for pair in pairs)) for side in (0, 2))
    if {len(row) for row in rows} == {1} and len(coefficients) == 1:
        rows = [[*row, *coefficients] for row in rows]
    if {len(row) for row in rows} != {2}:
        return
    for way in (1, -1):
        own_levels, own_coefficients = list(zip(*rows, strict=True))[::way]
        placed = _labelled(own_levels, levels), _labelled(own_coefficients, coefficients)
        if all(placed):
            for column, level, coefficient in zip(columns, *placed, strict=True):
                yield Match(f"{array}[{level},{coefficient}]", (column,))
            return


def _labelled(own: Sequence[str], labels: Sequence[str]) -> list[str]:
    """An axis's labels: its own if they are among `labels`, or else by position if it has as many."""
    spelt = [label.replace(" ", ".") for label in own]
    numbers = [int(label) for label in own if label.isdecimal()]
    if set(spelt) <= set(labels) and (not numbers or set(spelt) == set(labels)):
        return spelt
    first = min(numbers, default=0)
    whole = len(numbers) == len(own) and len(set(numbers)) == len(labels) and first < 2
    return [labels[number - first] for number in numbers] if whole and are_positions(numbers, first) else []
