"""Telling a column that says where a row belongs from a parameter that merely has such a name.

An index has a pattern that no sampled quantity has, so its name alone never decides.
"""

import re
from collections.abc import Sequence

import numpy as np

from trivet.draws.lazy import Indices
from trivet.engine import Array

CHAIN = re.compile(r"\.?(chain|walker)s?(__|[_ .]?(id|no|number))?", re.IGNORECASE)
COUNTER = re.compile(r"\.?(iter(ation)?|draw|sample|sweep|step)s?(__)?", re.IGNORECASE)
# Row names as R and pandas write them, and as they are called once read and written again.
NAMELESS = re.compile(r"|Unnamed: \d+(\.\d+)?|\.\.\.1|__index_level_0__")
ROW_NAMES = re.compile(rf"{NAMELESS.pattern}|X(\.\d+)?|index|row|id|i")


def places_rows(name: str) -> bool:
    """Whether this is what people call a column of chain or iteration numbers."""
    return bool(CHAIN.fullmatch(name) or COUNTER.fullmatch(name))


def is_reserved(name: str) -> bool:
    """Whether it is spelt as posterior and CmdStanPy spell their indexes, and no parameter can be."""
    return places_rows(name) and (name.startswith(".") or name.endswith("__"))


def are_whole(column: Array) -> bool:
    return bool(np.all(column == np.round(column)))


def is_regular(column: Array) -> bool:
    """Whether each value comes in one block, or the values take turns in a fixed order for equal spells."""
    starts = np.flatnonzero(np.diff(column, prepend=np.nan) != 0)
    values, spells = column[starts], np.diff(starts, append=len(column))
    count = len(np.unique(values))
    if count == len(values):
        return 2 * count <= len(column) or count == 1
    whole_turns = spells[: len(spells) // count * count].reshape(-1, count)
    return (
        len(whole_turns) > 1
        and np.array_equal(values[count:], values[:-count])
        and bool((whole_turns == whole_turns[:, :1]).all())
    )


def form_a_key(label: Array, counter: Array) -> bool:
    """Whether the two tell every row apart, as chain and iteration do, where the counter alone doesn't."""
    pairs = len(np.unique(label + 1j * counter))
    # Two sampled columns with many values would do so by chance, but wouldn't fill their grid.
    return len(np.unique(counter)) < pairs == len(label) and (
        4 * pairs >= len(np.unique(label)) * len(np.unique(counter))
    )


def counts(column: Array, groups: Sequence[Indices]) -> bool:
    """Whether it goes up by whole numbers in each group, with few restarts or regular ones."""
    steps = np.delete(np.diff(column[np.concatenate(groups)]), np.cumsum([*map(len, groups)])[:-1] - 1)
    if len(steps) < 2 or not are_whole(column) or not np.all(steps != 0):
        return False
    return bool(np.mean(steps > 0) >= 0.8 or (np.mean(steps > 0) > 0.6 and is_regular(column)))


def counts_out_of_order(column: Array, groups: Sequence[Indices]) -> bool:
    """Whether no whole number repeats within a group, and most of an evenly spaced range is used."""
    values = np.unique(column)
    if len(values) < 2 or not are_whole(column) or np.ptp(values) > 4 * len(values) * np.diff(values).min():
        return False
    group = np.repeat(np.arange(len(groups)), [*map(len, groups)])
    return len(np.unique(group + 1j * column[np.concatenate(groups)])) == len(column) >= 2 * len(groups)


def counts_in_blocks(column: Array) -> bool:
    """Whether it goes up once in so many rows, as the step does where an ensemble's walkers are unnamed."""
    rises = np.flatnonzero(steps := np.diff(column))
    spells = np.diff(rises, prepend=-1, append=len(steps))
    return (
        len(rises) > 1 and are_whole(column) and bool((steps >= 0).all() and spells.max() == spells.min() > 1)
    )


def names_rows(column: Array, other: Array) -> bool:
    """Whether these are the names of rows that were shuffled or resampled. R calls a second 7 "7.1"."""
    if column.min() < 0 or not np.allclose(100 * column, np.round(100 * column), rtol=0, atol=1e-4):
        return False
    names, first, row = np.unique(np.floor(column), return_index=True, return_inverse=True)
    return len(names) > 1 and np.array_equal(other[first][row], other, equal_nan=True)
