"""Draws in binary files. Each reader checks the size first, and none unpickles or runs anything."""

from collections.abc import Callable, Mapping, Sequence
from math import ceil, prod
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from trivet.draws.container import Draws, pooled
from trivet.draws.layout import from_table
from trivet.draws.load import named
from trivet.draws.memory import from_array, from_frame, from_mapping, from_xarray, require_room
from trivet.draws.names import placeholders
from trivet.errors import InputError

type Reader = Callable[[Path, Sequence[str] | None], Draws]

_WHOLE_ARRAYS = ("arr_0", "draws", "samples", "chain", "chains")
_R_STARTS = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"X\n\x00")


def reader_for(path: Path, start: bytes) -> Reader | None:
    """The reader for a file's first bytes, or None for text. A program's output has no telling suffix."""
    suffix = path.suffix.lower()
    if start.startswith(b"PAR1") or suffix in (".xlsx", ".xls", ".sav", ".dta"):
        return _read_table
    if start.startswith((b"\x89HDF", b"CDF\x01", b"CDF\x02")):
        return _read_netcdf
    if start.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        return _read_numpy
    if suffix == ".rds" or (start.startswith(_R_STARTS) and suffix != ".gz"):
        return _read_rds
    return None


def _read_table(path: Path, given: Sequence[str] | None) -> Draws:
    from pyarrow import parquet

    from trivet.tables import read_table

    if path.suffix.lower() in (".xlsx", ".xls", ".sav", ".dta"):
        return from_frame(read_table(path), given)
    with parquet.ParquetFile(path) as file:
        require_room(file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas(ignore_metadata=True)
    return from_frame(frame, given)


def _read_netcdf(path: Path, given: Sequence[str] | None) -> Draws:
    import xarray as xr

    with xr.open_datatree(path, decode_times=False, decode_timedelta=False) as tree:
        return from_xarray(tree)


def _read_numpy(path: Path, given: Sequence[str] | None) -> Draws:
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        require_room(loaded.size)
        arrays = {name: np.array(loaded[name]) for name in loaded.dtype.names or ()}
        return from_mapping(arrays, given) if arrays else from_array(np.array(loaded), given)
    with loaded:
        require_room(sum(_declared_size(loaded.zip.open(member)) for member in loaded.zip.namelist()))
        arrays = {name: loaded[name] for name in loaded}
    labels = [name for name, array in arrays.items() if array.dtype.kind in "US"]
    if len(arrays) == 2 and len(labels) == 1:  # a matrix and its columns' names
        names = arrays.pop(labels[0]).astype(str).ravel().tolist()
        return named(from_array(arrays.popitem()[1], names), names)
    if len(arrays) == 1 and next(iter(arrays)) in _WHOLE_ARRAYS:
        return from_array(arrays.popitem()[1], given)
    return from_mapping(arrays, given)


def _declared_size(member: IO[bytes]) -> int:
    with member:
        first_version = npy.read_magic(member) == (1, 0)
        shape, _, kind = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(member)
    return prod(shape) * ceil(kind.itemsize / 8)


def _read_rds(path: Path, given: Sequence[str] | None) -> Draws:
    from trivet.tables.rds import read_rds

    return _from_r(read_rds(path, constructors={"draws_matrix": _split_chains}), given)


def _split_chains(matrix: Any, attributes: Mapping[str, Any]) -> list[Any]:
    """posterior's `draws_matrix` stacks its chains, and keeps their number in an attribute."""
    length = len(matrix) // int(attributes.get("nchains", [1])[0])
    return [matrix[start : start + length] for start in range(0, len(matrix), length)]


def _from_r(value: Any, given: Sequence[str] | None) -> Draws:
    """A matrix, array[iteration, chain, variable], data frame, list of columns, or list of chains."""
    if hasattr(value, "columns"):
        return from_frame(value, given)
    if hasattr(value, "ndim") and value.ndim in (1, 2, 3):
        labels = value.coords.get(value.dims[-1]) if hasattr(value, "coords") and value.ndim > 1 else None
        names = [str(label) for label in labels.values] if labels is not None else None
        array = np.ma.filled(np.ma.asarray(getattr(value, "values", value), float), np.nan)
        if array.ndim == 3:
            return named(from_array(array.transpose(1, 0, 2)), names)
        table = array.reshape(len(array), -1)
        # cbind() leaves a column that was no variable without a name.
        unnamed = placeholders(table.shape[1])
        return from_table([a or b for a, b in zip(names or unnamed, unnamed, strict=True)], table, given)
    is_list = isinstance(value, Mapping) and not {"call", "fit"} & set(value)  # a fitted model has those
    items = list(value.values()) if is_list else value
    if isinstance(items, list) and items:
        if isinstance(value, list) or all(map(_is_chain, items)):
            labels = [f"list item {number}" for number in range(1, len(items) + 1)]
            return pooled([_from_r(item, given) for item in items], labels)
        return from_mapping(value, given, one_chain=True)
    raise InputError(
        "This R object isn't a matrix, a data frame or a list of chains. "
        "From a fitted model, save posterior::as_draws_df(fit)."
    )


def _is_chain(item: Any) -> bool:
    return isinstance(item, Mapping) or hasattr(item, "columns") or len(getattr(item, "dims", ())) == 2
