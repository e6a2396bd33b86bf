"""R's .rds files. They are parsed as data, and nothing in them is evaluated."""

import bz2
import gzip
import lzma
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import rdata

from trivet.errors import InputError
from trivet.system import limits
from trivet.tables.cells import tidy
from trivet.tables.grid import column_name

_PACKINGS: dict[bytes, Any] = {
    b"\x1f\x8b": gzip.open,
    b"BZ": bz2.open,
    b"\xfd7": lzma.open,
    b"(\xb5": lambda file: pa.CompressedInputStream(file, "zstd"),
}


class _Column:
    """A column with R attributes that a data frame can't hold."""

    def __init__(self, values: Any, labels: dict[float, str] | None = None, contrasts: Any = None) -> None:
        self.values, self.labels, self.contrasts = values, labels, contrasts


def read_rds(path: Path, encoding: str | None = None, constructors: Mapping[str, Any] | None = None) -> Any:
    """The object in the file. `constructors` add to rdata's, which build Python objects by R class."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # rdata warns of each class that it reads as its underlying type
        known: Any = {**rdata.conversion.DEFAULT_CLASS_MAP, **(constructors or {})}
        return rdata.conversion.convert(
            rdata.parser.parse_data(unpacked(path), extension=".rds"), known, default_encoding=encoding
        )


def unpacked(path: Path) -> bytes:
    """The file's content, unpacked a piece at a time so that the limit on its size holds."""
    content = bytearray()
    with path.open("rb") as file:
        stream = _PACKINGS.get(file.peek(2)[:2], lambda plain: plain)(file)
        while piece := stream.read(2**24):
            content += piece
            limits.require(f"bytes in {path.name} once unpacked", len(content), limits.MAX_FILE_BYTES)
    return bytes(content)


def read_data_frame(path: Path, encoding: str | None) -> pd.DataFrame:
    constructors = {
        "data.frame": _data_frame,
        "factor": _factor,
        "ordered": _factor,
        "haven_labelled": _labelled,
        "haven_labelled_spss": _labelled,
        "Date": lambda days, _: pd.to_datetime(_floats(days), unit="D"),
        "POSIXct": lambda seconds, _: pd.to_datetime(_floats(seconds), unit="s"),
        "integer64": _long_integers,
    }
    table = read_rds(path, encoding, constructors)
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"{path.name} doesn't hold a data frame. In R, use saveRDS(as.data.frame(x), file).")
    return table


def _floats(values: Any) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(values).astype(float), np.nan)


def _long_integers(bits: Any, _: Mapping[str, Any]) -> Any:
    values = np.asarray(bits, np.float64).view(np.int64)
    return pd.arrays.IntegerArray(values, values == np.iinfo(np.int64).min)


def _factor(codes: Any, attributes: Mapping[str, Any]) -> _Column:
    levels = ["NA" if level is None else str(level) for level in attributes["levels"]]
    codes = np.nan_to_num(_floats(codes)).astype(int) - 1
    values = pd.Categorical.from_codes(codes, levels, ordered="ordered" in attributes["class"])
    return _Column(values, contrasts=_contrasts(attributes.get("contrasts")))


def _contrasts(saved: Any) -> Any:
    """The name of R's function for them, or else their rows and their columns' names, as plain values."""
    if saved is None:
        return None
    if np.ndim(saved) != 2:
        return str(np.ravel(saved)[0])
    return _floats(np.asarray(saved)).tolist(), matrix_labels(saved, 1)


def matrix_labels(matrix: Any, axis: int) -> list[str] | None:
    """The names of the rows or columns of a matrix that rdata has read, if it has any."""
    if not hasattr(matrix, "dims") or matrix.dims[axis] not in matrix.coords:
        return None
    return [str(label) for label in matrix.coords[matrix.dims[axis]].values]


def _labelled(values: Any, attributes: Mapping[str, Any]) -> Any:
    if np.asarray(values).dtype.kind not in "if":
        return values
    numbers = _floats(values)
    low, high = np.asarray(attributes.get("na_range", (np.inf, np.inf)))
    numbers[np.isin(numbers, attributes.get("na_values", ())) | ((low <= numbers) & (numbers <= high))] = (
        np.nan
    )
    named = attributes.get("labels")
    if named is None:
        return numbers
    names = named.coords[named.dims[0]].values
    return _Column(
        numbers, {float(code): tidy(str(name)) for code, name in zip(named.values, names, strict=True)}
    )


def _data_frame(columns: Mapping[str, Any], _: Mapping[str, Any]) -> pd.DataFrame:
    given = {column_name(k): v if isinstance(v, _Column) else _Column(v) for k, v in columns.items()}
    plain = {name: _plain(column.values) for name, column in given.items()}
    table = pd.DataFrame({name: values for name, values in plain.items() if values is not None})
    table.attrs["value_labels"] = {name: column.labels for name, column in given.items() if column.labels}
    table.attrs["own_contrasts"] = {
        name: column.contrasts for name, column in given.items() if column.contrasts
    }
    return table


def _plain(values: Any) -> Any:
    """A column that pandas can hold, or None for a list or matrix. scale() leaves a one-column matrix."""
    if isinstance(values, pd.Categorical | pd.Index | pd.arrays.IntegerArray):
        return values
    if isinstance(values, list | dict | pd.DataFrame):
        return None
    values = np.ma.asarray(getattr(values, "values", values))
    if values.size != len(values):
        return None
    values = values.reshape(-1)
    if values.dtype.kind == "b":
        return pd.arrays.BooleanArray(values.data, np.ma.getmaskarray(values))
    return _floats(values) if values.dtype.kind in "if" else values.tolist()
