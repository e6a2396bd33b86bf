"""Draws as R's packages keep them: posterior, coda, rjags, rstan and MCMCpack."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from trivet.draws.axes import AXES, axis_called
from trivet.draws.cells import as_cells, table_of
from trivet.draws.container import Draws, pooled
from trivet.draws.layout import from_table
from trivet.draws.memory import from_cube, from_frame, from_mapping
from trivet.draws.names import placeholders
from trivet.draws.reading import Reading
from trivet.errors import InputError
from trivet.tables.rds import read_rds


def read_r(path: Path, reading: Reading) -> Draws:
    return _from_r(read_rds(path, constructors={"draws_matrix": _split_chains}), reading)


def _split_chains(matrix: Any, attributes: Mapping[str, Any]) -> list[Any]:
    """posterior's `draws_matrix` stacks its chains, and keeps their number in an attribute."""
    length = len(matrix) // int(attributes.get("nchains", [1])[0])
    return [matrix[start : start + length] for start in range(0, len(matrix), length)]


def _from_r(value: Any, reading: Reading) -> Draws:
    """A matrix, an array with three axes, a data frame, a list of variables, or a list of chains."""
    if hasattr(value, "columns"):
        return from_frame(value, reading.names)
    if getattr(value, "ndim", 0) in (1, 2, 3):
        return _from_array(value, reading)
    is_list = isinstance(value, Mapping) and not {"call", "fit"} & set(value)  # a fitted model has those
    items = list(value.values()) if is_list else value
    if isinstance(items, list) and items:
        if isinstance(value, list) or all(map(_is_chain, items)):
            labels = [f"list item {number}" for number in range(1, len(items) + 1)]
            return pooled([_from_r(item, reading) for item in items], labels)
        return from_mapping(value, reading.names, one_chain=True)
    raise InputError(
        "This R object isn't a matrix, a data frame or a list of chains. "
        "From a fitted model, save posterior::as_draws_df(fit)."
    )


def _from_array(array: Any, reading: Reading) -> Draws:
    values = as_cells("The array", getattr(array, "values", array))
    labels = _labels(array)
    if values.ndim < 3:
        matrix = values.reshape(len(values), -1)
        unnamed = placeholders(matrix.shape[1])
        # cbind() leaves a column that was no variable without a name.
        names = [a or b for a, b in zip((values.ndim > 1 and labels[1]) or unnamed, unnamed, strict=True)]
        return from_table(table_of([(names, matrix)]), reading.names)
    axes = tuple(axis_called(str(name)) or "" for name in getattr(array, "dims", ()))
    if sorted(axes) == list(AXES):
        reading = replace(reading, axes=axes)
    usual = ("draw", "chain", "parameter")
    return from_cube(values, labels[(reading.axes or usual).index("parameter")], reading, usual)


def _labels(array: Any) -> list[list[str] | None]:
    """Each axis's dimnames."""
    if not hasattr(array, "coords"):
        return [None] * np.ndim(array)
    return [[*map(str, array[axis].values)] if axis in array.coords else None for axis in array.dims]


def _is_chain(item: Any) -> bool:
    if isinstance(item, Mapping) or hasattr(item, "columns"):
        return True
    return len(getattr(item, "dims", ())) == 2 and bool(_labels(item)[1])
