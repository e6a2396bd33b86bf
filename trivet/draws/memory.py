"""Draws that are Python objects already. Nothing here imports pandas or xarray, or copies numbers."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from trivet.draws.axes import AXES, arranged, worked_out
from trivet.draws.cells import Table, as_cells, require_room, table_of
from trivet.draws.container import Draws
from trivet.draws.indexes import CHAIN, places_rows
from trivet.draws.layout import from_chains, from_table
from trivet.draws.reading import Reading
from trivet.errors import InputError, listing
from trivet.names import numbered, placeholders


def from_array(source: Any, reading: Reading, usual: tuple[str, ...] = AXES) -> Draws:
    """An array of [draw] or [draw, parameter], or one with three axes, which are most likely `usual`."""
    if not hasattr(source, "__len__") or isinstance(source, str | bytes):
        raise InputError(
            f"{'None' if source is None else f'A {type(source).__name__}'} isn't draws. "
            "Give {name: array}, a matrix with a row for each draw, a data frame or ArviZ's DataTree."
        )
    values = as_cells("The array", source)
    if values.ndim == 3:
        return from_cube(values, None, reading, usual)
    if values.ndim not in (1, 2):
        raise InputError(
            f"The array's shape is {values.shape}; it must be [draw, parameter] or [chain, draw, parameter]."
        )
    matrix = values[:, None] if values.ndim == 1 else values
    return from_table(table_of([(placeholders(matrix.shape[1]), matrix)]), reading.names)


def from_cube(
    values: np.ndarray, names: Sequence[str] | None, reading: Reading, usual: tuple[str, ...]
) -> Draws:
    """An array with three axes, whose order is as the user said, or else is worked out."""
    if reading.axes or not values.size:
        values, notes = arranged(values, reading.axes or usual), list[str]()
    else:
        values, notes = worked_out(values, usual, reading.burn)
    return from_chains(table_of([(names or placeholders(values.shape[2]), values)])).noting(*notes)


def from_mapping(source: Mapping[Any, Any], given: Sequence[str] | None, *, one_chain: bool = False) -> Draws:
    """{name: array[chain, draw, ...]}, or {name: array[draw, ...]} if any array has a single axis."""
    require_room(sum(prod(getattr(array, "shape", ())) for array in source.values()))
    arrays = {str(name): as_cells(str(name), array) for name, array in source.items()}
    singles = [name for name, array in arrays.items() if array.ndim == 0]
    shapes = {name: array.shape for name, array in arrays.items() if array.ndim}
    if not shapes:
        raise InputError(
            f"There are no draws{f': {listing(singles)} are single numbers' if singles else ''}."
        )
    leading = 1 if one_chain or any(len(shape) == 1 for shape in shapes.values()) else 2
    (first, shape), *others = shapes.items()
    for name, other in others:
        if other[:leading] != shape[:leading]:
            raise InputError(
                f"{first} has the shape {shape} but {name} has {other}; "
                f"every array must start with the same {'[draw]' if leading == 1 else '[chain, draw]'}."
            )
    arrays |= {name: np.broadcast_to(arrays[name], shape[:leading]) for name in singles}
    table = table_of(
        (numbered(name, array.shape[leading:]), array.reshape(*shape[:leading], prod(array.shape[leading:])))
        for name, array in arrays.items()
    )
    draws = from_table(table, given) if leading == 1 else from_chains(table)
    lone = {name: f"{name}[1]" for name, each in shapes.items() if each[leading:] == (1,)}
    return replace(
        draws,
        aliases={name: element for name, element in lone.items() if element in draws.names},
        singles=frozenset(singles).intersection(draws.names),
    )


def from_frame(frame: Any, given: Sequence[str] | None = None) -> Draws:
    """A pandas or Polars frame with a row for each draw."""
    return from_table(frame_table(frame, first=_index_columns(getattr(frame, "index", None))), given)


def _index_columns(index: Any) -> dict[str, np.ndarray]:
    """What a pandas index says of the rows' places."""
    if index is None or not len(index):
        return {}
    if not any(index.names) and isinstance(index[0], tuple) and len(index[0]) == 2:  # as ArviZ makes it
        return {".chain": np.array([chain for chain, _ in index])}
    return {
        ".chain" if CHAIN.fullmatch(str(name)) else ".iteration": np.asarray(index.get_level_values(name))
        for name in index.names
        if places_rows(str(name))
    }


def frame_table(
    frame: Any, lines: Sequence[int] | None = None, first: Mapping[str, np.ndarray] | None = None
) -> Table:
    """A frame's columns, after those of `first`. `lines` are its rows' places in a file."""
    require_room(prod(frame.shape))
    names = [str(name).strip() for name in frame.columns]
    parts = [([name], cells[:, None]) for name, cells in (first or {}).items()]
    if not hasattr(frame, "iloc"):
        columns = iter(frame)
    elif frame.size and np.may_share_memory(frame.iloc[:1].to_numpy(), np.asarray(frame.iloc[:, 0])):
        return table_of([*parts, (names, as_cells("The frame", frame.to_numpy()))], lines)  # one block
    else:
        columns = (column for _, column in frame.items())
    parts += [([name], as_cells(name, cells)[:, None]) for name, cells in zip(names, columns, strict=True)]
    return table_of(parts, lines)
