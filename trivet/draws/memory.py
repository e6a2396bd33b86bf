"""Draws that are Python objects already. Nothing here imports pandas or xarray."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from trivet import limits
from trivet.draws.container import Draws
from trivet.draws.layout import CHAIN, from_table, places_rows
from trivet.draws.names import elements, numbered, placeholders
from trivet.engine import Array
from trivet.errors import InputError, listing

_MANY_CHAINS = 16
_LONG_FORM = ("parameter", "param", "variable", ".variable", "name", "key", "term")  # a row for each value


def require_room(values: int) -> None:
    limits.require("draws × parameters", values, limits.MAX_DRAW_VALUES)


def from_object(source: Any, given: Sequence[str] | None = None, *, one_chain: bool = False) -> Draws:
    """Draws from any supported object. With `one_chain`, a mapping's arrays have no axis for chains."""
    if isinstance(source, Draws):
        return source
    if hasattr(source, "data_vars") or hasattr(source, "posterior"):
        return from_xarray(source)
    if hasattr(source, "columns"):
        return from_frame(source, given)
    if isinstance(source, Mapping):
        return from_mapping(source, given, one_chain=one_chain)
    if fields := getattr(getattr(source, "dtype", None), "names", None):
        return from_mapping({name: source[name] for name in fields}, given, one_chain=one_chain)
    return from_array(source, given)


def from_array(source: Any, given: Sequence[str] | None = None) -> Draws:
    """An array of [draw], [draw, parameter] or [chain, draw, parameter]."""
    if not hasattr(source, "__len__") or isinstance(source, str | bytes):
        raise InputError(
            f"{'None' if source is None else f'A {type(source).__name__}'} isn't draws. "
            "Give {name: array}, a matrix with a row for each draw, a data frame or ArviZ's DataTree."
        )
    values = _numbers("The array", source)
    if values.ndim == 3:
        return _from_chains(placeholders(values.shape[2]), values)
    if values.ndim not in (1, 2):
        raise InputError(
            f"The array's shape is {values.shape}; it must be [draw, parameter] or [chain, draw, parameter]."
        )
    table = values[:, None] if values.ndim == 1 else values
    return from_table(placeholders(table.shape[1]), table, given)


def from_mapping(source: Mapping[Any, Any], given: Sequence[str] | None, *, one_chain: bool = False) -> Draws:
    """{name: array[chain, draw, ...]}, or {name: array[draw, ...]} if any array has a single axis."""
    require_room(sum(prod(getattr(array, "shape", ())) for array in source.values()))
    arrays = {str(name): _numbers(str(name), array) for name, array in source.items()}
    scalars = [name for name, array in arrays.items() if array.ndim == 0]
    arrays = {name: array for name, array in arrays.items() if array.ndim}
    if not arrays:
        raise InputError(
            f"There are no draws{f': {listing(scalars)} are single numbers' if scalars else ''}."
        )
    leading = 1 if one_chain or any(array.ndim == 1 for array in arrays.values()) else 2
    (first, shape), *others = ((name, array.shape) for name, array in arrays.items())
    for name, other in others:
        if other[:leading] != shape[:leading]:
            raise InputError(
                f"{first} has the shape {shape} but {name} has {other}; "
                f"every array must start with the same {'[draw]' if leading == 1 else '[chain, draw]'}."
            )
    names = [each for name, array in arrays.items() for each in numbered(name, array.shape[leading:])]
    flat = [array.reshape(*shape[:leading], prod(array.shape[leading:])) for array in arrays.values()]
    values = np.concatenate(flat, axis=-1)
    draws = from_table(names, values, given) if leading == 1 else _from_chains(names, values)
    lone = {
        name: numbered(name, a.shape[leading:])[0] for name, a in arrays.items() if a.shape[leading:] == (1,)
    }
    draws = replace(draws, aliases=lone)
    return draws.noting(f"Left out, being single numbers: {listing(scalars)}.") if scalars else draws


def from_frame(frame: Any, given: Sequence[str] | None = None) -> Draws:
    """A pandas or Polars frame with a row for each draw."""
    levels = getattr(getattr(frame, "index", None), "names", ())
    if placing := [name for name in levels if places_rows(str(name))]:
        frame = frame.reset_index(placing, allow_duplicates=True)
    names, values, notes = frame_values(frame)
    return from_table(names, values, given).noting(*notes)


def frame_values(frame: Any, lines: Sequence[int] | None = None) -> tuple[list[str], Array, list[str]]:
    """A frame's names, numbers and notes, less columns of words. `lines` are its rows' places in a file."""
    require_room(prod(frame.shape))
    names, columns, notes = [], [], []
    for column, name in enumerate(str(name).strip() for name in frame.columns):
        cells = np.asarray(frame.iloc[:, column] if hasattr(frame, "iloc") else frame[:, column])
        if cells.dtype.kind in "OUT" and CHAIN.fullmatch(name):
            cells = np.unique(cells.astype(str), return_inverse=True)[1]
        elif cells.dtype.kind in "OUT" and (row := _first_word(cells)) is not None:
            if not name:
                continue
            if name.lower() not in _LONG_FORM and not any(re.match(r"\W*\d", str(cell)) for cell in cells):
                notes.append(f"Left out, being text: {name}.")
                continue
            place = f"row {row + 1}" if lines is None else f"line {lines[row]}"
            raise InputError(
                f"{name} holds {cells[row]!r} in {place}, which isn't a number. "
                "Draws have a row for each draw and a column of numbers for each parameter."
            )
        names.append(name)
        columns.append(_numbers(name, cells))
    if not names:
        raise InputError("There are no draws.")
    return names, np.column_stack(columns), notes


def from_xarray(source: Any) -> Draws:
    """ArviZ's DataTree, or its posterior group alone."""
    posterior = getattr(source, "posterior", source)
    draws = _from_dataset(posterior)
    diverging = getattr(getattr(source, "sample_stats", None), "diverging", None)
    if diverging is not None:
        draws = replace(draws, divergences=int(diverging.sum()))
    saved = getattr(source, "warmup_posterior", None)
    if saved is not None and saved.sizes.get("draw") and set(saved.data_vars) == set(posterior.data_vars):
        draws = replace(draws, warmup=_from_dataset(saved).select(draws.names).chains)
    return draws


def _from_dataset(dataset: Any) -> Draws:
    variables = {str(name): array for name, array in dataset.data_vars.items() if "draw" in array.dims}
    if not variables:
        raise InputError("There is no posterior group with the dimensions chain and draw.")
    require_room(sum(array.size for array in variables.values()))
    arrays: dict[str, Array] = {}
    aliases: dict[str, str] = {}
    for name, array in variables.items():
        ordered = (array if "chain" in array.dims else array.expand_dims("chain")).transpose(
            "chain", "draw", ...
        )
        arrays[name] = ordered.values
        labels = [ordered[dimension].values for dimension in ordered.dims[2:]]
        if any(axis.dtype.kind in "OUT" for axis in labels):
            aliases |= zip(elements(name, labels), numbered(name, ordered.shape[2:]), strict=True)
    return replace(from_mapping(arrays, None), aliases=aliases)


def _from_chains(names: Sequence[str], values: Array) -> Draws:
    chains, draws, _ = values.shape
    if not values.size:
        raise InputError("There are no draws.")
    if chains > max(draws, _MANY_CHAINS):
        raise InputError(
            f"That would be {chains:,} chains of {draws:,} draws. The first axis must be the chain "
            "and the second the draw: swap them, or add a first axis for a single chain."
        )
    return Draws(tuple(names), tuple(values)).select([name for name in names if not name.endswith("__")])


def _first_word(cells: np.ndarray) -> int | None:
    """The first row that isn't a number. One in no country's notation comes before a decimal comma."""
    words = []
    for row, cell in enumerate(cells):
        try:
            float(np.nan if cell is None else cell)
        except (TypeError, ValueError):
            if not re.fullmatch(r"[+-]?\d+,\d+([eE][+-]?\d+)?", str(cell)):
                return row
            words.append(row)
    return words[0] if words else None


def _numbers(name: str, source: Any) -> Array:
    require_room(prod(getattr(source, "shape", ())))
    try:
        values = source.astype(float).filled(np.nan) if hasattr(source, "filled") else np.asarray(source)
        if values.dtype.kind in "cmMV":
            raise TypeError(f"its type is {values.dtype}")
        return values.astype(float, copy=False)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} isn't a rectangular array of real numbers: {error}.") from None
