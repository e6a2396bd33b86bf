"""Draws as R's packages keep them: posterior, coda, rjags, rstan and MCMCpack."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from trivet.draws.axes import AXES, axis_called
from trivet.draws.cells import as_cells, table_of
from trivet.draws.container import Draws, pooled
from trivet.draws.labelled import with_labels
from trivet.draws.layout import from_chains, from_table, refuse_weighted
from trivet.draws.memory import from_cube, from_mapping
from trivet.draws.r_format import read_object
from trivet.draws.r_values import RValue
from trivet.draws.reading import Reading
from trivet.draws.software import UNRECORDED
from trivet.draws.stanfit import from_stanfit, holds_a_stanfit
from trivet.errors import InputError, listing
from trivet.names import elements, numbered, placeholders
from trivet.tables.rds import unpacked

_CHAIN_NAME = re.compile(r"(chain|run)?[ _.:]?\d+", re.IGNORECASE)
_WHAT_TO_SAVE = "Save the draws alone: from a fitted model, saveRDS(posterior::as_draws_df(fit), file)."


def read_r(path: Path, reading: Reading) -> Draws:
    return _from_r(read_object(unpacked(path), reading.encoding), reading)


def _from_r(value: RValue, reading: Reading) -> Draws:
    if holds_a_stanfit(value):
        return from_stanfit(value)
    if "mcmc" in value.named and value.named["mcmc"].is_a("mcmc"):  # as MCMCpack's multilevel samplers give
        value = value.named["mcmc"]
    if value.is_a("mcarray"):
        return _from_monitors([value])
    if value.is_a("rvar"):
        return _from_rvars({"V1": value})
    if value.is_array and re.match("MCMC.* Posterior", "".join(value.attribute("title"))):
        return replace(_from_array(value, reading), versions={"mcmcpack": UNRECORDED})
    if value.is_array:
        return _from_array(value, reading)
    items, named = value.items, value.named
    if items and all(item.is_a("mcarray") for item in items):
        return _from_monitors(items)
    if named and all(item.is_a("rvar") for item in items):
        return _from_rvars(named)
    if value.is_a("data.frame"):
        return _from_frame(value, reading)
    classes = value.attribute("class")
    if not items or (classes and not value.is_a("mcmc.list", "draws", "list")):
        raise InputError(
            f"This is an R {f'{classes[0]} ' if classes else ''}object, not draws. {_WHAT_TO_SAVE}"
        )
    if _are_chains(value):
        labels = [f"list item {number}" for number in range(1, len(items) + 1)]
        return pooled([_from_r(item, reading) for item in items], labels)
    if others := [name for name, item in named.items() if not item.is_array]:
        raise InputError(f"This R list holds more than draws: {listing(others, 4)}. {_WHAT_TO_SAVE}")
    arrays = {name: item.array if item.flat.size != 1 else item.flat[0] for name, item in named.items()}
    return _labelled(from_mapping(arrays, reading.names, one_chain=True), named)


def _are_chains(value: RValue) -> bool:
    """Whether a list's items are chains, rather than variables."""
    names, items = value.attribute("names"), value.items
    if not all(names) or all(map(_CHAIN_NAME.fullmatch, names)) or all(item.is_list for item in items):
        return True
    columns = {tuple(item.labels[1]) if item.is_array and item.array.ndim == 2 else () for item in items}
    return len(columns) == 1 and all(columns)


def _from_frame(frame: RValue, reading: Reading) -> Draws:
    parts = []
    for name, column in zip(frame.attribute("names"), frame.items, strict=True):
        if not column.is_array:
            raise InputError(f"The column {name} is a list. {_WHAT_TO_SAVE}")
        cells = as_cells(name, column.array)
        names = [name] if cells.size == len(cells) else numbered(name, cells.shape[1:])
        parts.append((names, cells.reshape(len(cells), len(names))))
    return from_table(table_of(parts), reading.names)


def _from_array(value: RValue, reading: Reading) -> Draws:
    cells, labels = as_cells("The array", value.array), value.labels
    if cells.ndim > 3:
        raise InputError(f"This array has {cells.ndim} axes. Save one of [iteration, chain, variable].")
    axes = tuple(axis_called(name) or "" for name in value.axis_names())
    if axes == ("draw", "chain"):  # one variable's
        return from_cube(cells[..., None], None, replace(reading, axes=(*axes, "parameter")), AXES)
    if cells.ndim == 3:
        reading = replace(reading, axes=axes) if sorted(axes) == list(AXES) else reading
        # coda's order has the variables' names in the middle.
        middle = _are_variables(labels[1]) and not _are_variables(labels[2])
        usual = ("draw", "parameter", "chain") if middle else ("draw", "chain", "parameter")
        return from_cube(cells, labels[(reading.axes or usual).index("parameter")], reading, usual)
    matrix = cells.reshape(len(cells), -1)
    unnamed = placeholders(matrix.shape[1])
    # cbind() leaves a column that was no variable without a name.
    names = [a or b for a, b in zip((cells.ndim > 1 and labels[1]) or unnamed, unnamed, strict=True)]
    if value.is_a("draws_matrix"):
        return from_chains(table_of([(names, _by_chain(matrix, value))]))
    return from_table(table_of([(names, matrix)]), reading.names)


def _are_variables(labels: Sequence[str]) -> bool:
    return not all(map(_CHAIN_NAME.fullmatch, labels))


def _by_chain(cells: np.ndarray, value: RValue) -> np.ndarray:
    """posterior lays its chains end to end, and keeps their number in an attribute."""
    [chains] = value.attribute("nchains") or [1]
    return cells.reshape(int(chains), -1, *cells.shape[1:])


def _from_rvars(rvars: Mapping[str, RValue]) -> Draws:
    refuse_weighted(rvars)
    held = {name: rvar.attributes["draws"] for name, rvar in rvars.items()}
    arrays = {}
    for name, rvar in rvars.items():
        cells = held[name].array
        cells = cells[:, 0] if cells.shape[1:] == (1,) and not held[name].labels[1] else cells
        arrays[name] = cells.flat[0] if cells.size == 1 else _by_chain(cells, rvar)
    return _labelled(from_mapping(arrays, None), held)


def _labelled(draws: Draws, variables: Mapping[str, RValue]) -> Draws:
    """`draws` with the dimnames of variables whose first axis is the draw."""
    axes = {
        name: [own or range(1, size + 1) for own, size in zip(each.labels, each.array.shape, strict=True)][1:]
        for name, each in variables.items()
    }
    return with_labels(draws, axes)


def _from_monitors(monitors: Sequence[RValue]) -> Draws:
    """What `jags.samples` gives: arrays of [..., iteration, chain]."""
    parts, others = [], []
    for monitor in monitors:
        [name] = monitor.attribute("varname")
        if monitor.axis_names("dim")[-2:] != ["iteration", "chain"]:
            others.append(name)
            continue
        cells = np.moveaxis(monitor.array, (-1, -2), (0, 1))
        names = _monitored(name, cells.shape[2:])
        cells = cells.reshape(*cells.shape[:2], -1)
        defined = ~np.isnan(cells).all(axis=(0, 1))  # an array may have gaps
        parts.append((np.array(names)[defined].tolist(), cells if defined.all() else cells[..., defined]))
    if not parts:
        raise InputError('These JAGS monitors hold no draws for each chain. Monitor with type = "trace".')
    draws = from_chains(table_of(parts))
    return draws.noting(f"Left out, having no draws for each chain: {listing(others)}.") if others else draws


def _monitored(name: str, shape: Sequence[int]) -> list[str]:
    """The elements of a monitor, which may be on part of an array, such as `b[2:4]`."""
    array, _, ranges = name.rstrip("]").partition("[")
    if not ranges:
        return [name] if tuple(shape) == (1,) else numbered(name, shape)
    ends = [[int(end) for end in each.split(":")] for each in ranges.split(",")]
    return elements(array, [range(each[0], each[-1] + 1) for each in ends])
