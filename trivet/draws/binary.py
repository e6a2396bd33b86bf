"""Draws in binary files. Each reader checks the size first, and none unpickles or runs anything."""

from collections.abc import Callable
from dataclasses import replace
from math import ceil, prod
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from trivet.draws.cells import require_room
from trivet.draws.container import Draws
from trivet.draws.labelled import from_xarray
from trivet.draws.memory import from_array, from_frame, from_mapping
from trivet.draws.positions import named
from trivet.draws.reading import Reading
from trivet.errors import InputError

type Reader = Callable[[Path, Reading], Draws]

_WHOLE_ARRAYS = ("arr_0", "draws", "samples", "chain", "chains")
_R_STARTS = (b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"(\xb5/\xfd", b"X\n\x00")


def reader_for(path: Path, start: bytes) -> Reader | None:
    """The reader for a file's first bytes, or None for text. A program's output has no telling suffix."""
    suffix = path.suffix.lower()
    if start.startswith(b"PAR1") or suffix in (".xlsx", ".xls", ".sav", ".dta"):
        return _read_table
    if start.startswith((b"\x89HDF", b"CDF\x01", b"CDF\x02")):
        return _read_netcdf
    if start.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        return _read_numpy
    if suffix in (".bz2", ".xz", ".zst"):
        raise InputError("Of compressed text, only .gz is read. Unpack the file first.")
    if suffix == ".rds" or (start.startswith(_R_STARTS) and suffix != ".gz"):
        return _read_rds
    return None


def _read_table(path: Path, reading: Reading) -> Draws:
    from pyarrow import parquet

    from trivet.tables import read_table

    if path.suffix.lower() in (".xlsx", ".xls", ".sav", ".dta"):
        return from_frame(read_table(path), reading.names)
    with parquet.ParquetFile(path) as file:
        require_room(file.metadata.num_rows * file.metadata.num_columns)
        frame = file.read().to_pandas(ignore_metadata=True, split_blocks=True)
    index = frame.get("__index_level_0__")
    if index is not None and len(index) and isinstance(index.iloc[0], np.ndarray):  # ArviZ's (chain, draw)
        frame.index = frame.pop(index.name).map(tuple).to_numpy()
    return from_frame(frame, reading.names)


def _read_netcdf(path: Path, reading: Reading) -> Draws:
    import xarray as xr

    with xr.open_datatree(path, decode_times=False, decode_timedelta=False) as tree:
        return from_xarray(tree, reading)


def _read_numpy(path: Path, reading: Reading) -> Draws:
    loaded = np.load(path, mmap_mode="r", allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        require_room(loaded.size)
        arrays = {name: np.array(loaded[name]) for name in loaded.dtype.names or ()}
        return from_mapping(arrays, reading.names) if arrays else from_array(np.array(loaded), reading)
    with loaded:
        require_room(sum(_declared_size(loaded.zip.open(member)) for member in loaded.zip.namelist()))
        arrays = {name: loaded[name] for name in loaded}
    labels = [name for name, array in arrays.items() if array.dtype.kind in "US"]
    if len(arrays) == 2 and len(labels) == 1:
        [matrix], text = (array for name, array in arrays.items() if name not in labels), arrays[labels[0]]
        if matrix.ndim > 1 and text.size in matrix.shape and text.size == len(np.unique(text)):
            names = tuple(text.astype(str).ravel().tolist())  # of the matrix's columns
            return named(from_array(matrix, replace(reading, names=names)), names)
    if len(arrays) == 1 and next(iter(arrays)) in _WHOLE_ARRAYS:
        return from_array(arrays.popitem()[1], reading)
    return from_mapping(arrays, reading.names)


def _declared_size(member: IO[bytes]) -> int:
    with member:
        first_version = npy.read_magic(member) == (1, 0)
        shape, _, kind = (npy.read_array_header_1_0 if first_version else npy.read_array_header_2_0)(member)
    return prod(shape) * ceil(kind.itemsize / 8)


def _read_rds(path: Path, reading: Reading) -> Draws:
    from trivet.draws.r_objects import read_r

    return read_r(path, reading)
