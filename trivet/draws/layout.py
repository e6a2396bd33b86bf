"""A table with a row for each draw: which columns are parameters, and which say where a row belongs."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from trivet.draws.container import Draws
from trivet.draws.names import are_placeholders, placeholders
from trivet.engine import Array
from trivet.errors import InputError, listing

CHAIN = re.compile(r"\.?chains?(__|[_ .]?(id|no|number))?", re.IGNORECASE)
_COUNTER = re.compile(r"\.?(iter(ation)?|draw|sample|sweep|step)s?(__)?", re.IGNORECASE)
# Row names as R and pandas write them, and as they are called once read and written again.
_ROW_NAMES = re.compile(r"|Unnamed: \d+(\.\d+)?|X(\.\d+)?|\.\.\.1|index|row|id|i|__index_level_0__")


def from_table(names: Sequence[str], values: Array, given: Sequence[str] | None = None) -> Draws:
    """Split `values[row, column]` into chains. `given` are the user's names, which may cover every column."""
    if given and len(given) == len(names) and any(map(places_rows, given)):
        names = given
    if not values.size:
        raise InputError("There are no draws.")
    if ".log_weight" in names:
        raise InputError("These draws are weighted (.log_weight). Resample them first.")
    unnamed = are_placeholders(names)
    labels = [c for c, name in enumerate(names) if CHAIN.fullmatch(name) and _are_labels(name, values[:, c])]
    groups = _rows_by_label(values[:, labels[0]]) if labels else [np.arange(len(values))]
    counters = [
        column
        for column, name in enumerate(names)
        if (
            _COUNTER.fullmatch(name)
            and _are_whole(values[:, column])
            and _is_unique(values[:, column], groups)
        )
        or (_may_count(name, column, unnamed) and _counts(values[:, column], groups))
    ]
    if counters:
        # A column named for the purpose says more about the order than row names do.
        counter = min(counters, key=lambda column: not _COUNTER.fullmatch(names[column]))
        groups = [chain for rows in groups for chain in _in_order(rows, values[rows, counter])]
    kept = [
        column
        for column, name in enumerate(names)
        if column not in labels + counters and not name.endswith("__") and (name or column)
    ]
    if not kept:
        raise InputError(f"There are no parameters among the columns {listing(names)}.")
    dropped_index = unnamed and 0 in counters
    return Draws(
        names=placeholders(len(kept)) if dropped_index else tuple(names[column] for column in kept),
        chains=tuple(values[np.ix_(rows, kept)] for rows in groups),
        notes=("The first column counts the rows, so it is no parameter.",) if dropped_index else (),
        divergences=int(values[:, names.index("divergent__")].sum()) if "divergent__" in names else 0,
    )


def places_rows(name: str) -> bool:
    """Whether this is what people call a column of chain or iteration numbers."""
    return bool(CHAIN.fullmatch(name) or _COUNTER.fullmatch(name))


def _are_whole(column: Array) -> bool:
    return bool(np.all(column == np.round(column)))


def _are_labels(name: str, column: Array) -> bool:
    if np.isnan(column).any():
        raise InputError(f"The column {name} is empty in row {np.isnan(column).argmax() + 1} of the draws.")
    return _are_whole(column)


def _rows_by_label(labels: Array) -> list[NDArray[np.intp]]:
    order = np.argsort(labels, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(labels[order])) + 1)


def _may_count(name: str, column: int, unnamed: bool) -> bool:
    return bool(_COUNTER.fullmatch(name) or _ROW_NAMES.fullmatch(name)) or (unnamed and column == 0)


def _is_unique(column: Array, groups: Sequence[NDArray[np.intp]]) -> bool:
    return all(len(np.unique(column[rows])) == len(rows) for rows in groups)


def _counts(column: Array, groups: Sequence[NDArray[np.intp]]) -> bool:
    """Whether it goes up by whole numbers, with few restarts, as no sampled quantity does."""
    if not _are_whole(column):
        return False
    steps = np.concatenate([np.diff(column[rows]) for rows in groups])
    return len(steps) > 1 and bool(np.all(steps != 0) and np.mean(steps > 0) >= 0.8)


def _in_order(rows: NDArray[np.intp], counter: Array) -> list[NDArray[np.intp]]:
    """Rows sorted by their counter or, where it starts again, split into a chain for each start."""
    if len(np.unique(counter)) == len(counter):
        return [rows[np.argsort(counter)]]
    return np.split(rows, np.flatnonzero(np.diff(counter) < 0) + 1)
