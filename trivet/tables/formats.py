"""Chooses the reader for a file or an object in memory. Each reader is imported when it is needed."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from trivet.errors import InputError
from trivet.system import limits
from trivet.tables.request import Request
from trivet.tables.text import require_file

if TYPE_CHECKING:
    import pandas as pd

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_LABELLED = (".sav", ".zsav", ".dta")
_BINARY = (*_WORKBOOKS, *_LABELLED, ".rds", ".parquet", ".pq")
_BY_COLUMN = ("value_labels", "own_contrasts", "two_spellings", "questions")
_UNREAD = (
    ".pkl",
    ".pickle",
    ".rdata",
    ".rda",
    ".sas7bdat",
    ".json",
    ".zip",
    ".feather",
    ".npy",
    ".npz",
    ".mat",
)


def read_table(path: str | PathLike[str], **options: Any) -> "pd.DataFrame":
    """Read a table in the format that its extension gives, or else as delimited text.

    `options` are a Request's.
    """
    path = Path(path)
    table = read_grid(path, **options)
    if len(table.columns) and not isinstance(table.columns[0], str):
        raise InputError(f"{path.name} has no header: its first row must name the columns.")
    return _checked(table, path.name, Request(**options))


def read_grid(path: Path, **options: Any) -> "pd.DataFrame":
    """As `read_table`, but a file may lack a header. Its columns are then numbered from 0."""
    request = Request(**options)
    suffix = path.suffix.lower()
    require_file(path, limits.MAX_FILE_BYTES)
    if request.sheet is not None and suffix not in _WORKBOOKS:
        raise InputError(f"A sheet was given, but {path.name} isn't a workbook.")
    if suffix in _UNREAD:
        raise InputError(f"trivet doesn't read {suffix} files. Save the table as CSV, Parquet or .rds.")
    if suffix in _BINARY:
        return _read_binary(path, request)
    from trivet.tables.delimited import read_delimited

    return read_delimited(path, **options)


def as_table(data: Any, **options: Any) -> "pd.DataFrame":
    """The table in a file, a pandas or Polars frame, an Arrow table or a mapping of columns."""
    import pandas as pd

    if isinstance(data, str | PathLike):
        return read_table(data, **options)
    request = Request(**options)
    if isinstance(data, pd.DataFrame):
        labels = [name for name in data.index.names if name in request.wanted and name not in data.columns]
        table = data.reset_index(labels) if labels else data
    elif isinstance(data, Mapping):
        try:  # by position: Series aren't lined up by their indexes
            table = pd.DataFrame({name: getattr(column, "array", column) for name, column in data.items()})
        except (ValueError, TypeError) as error:
            raise InputError(f"The data must be columns of one length: {error}.") from None
    elif hasattr(data, "__arrow_c_stream__"):
        import pyarrow as pa

        table = _from_arrow(pa.table(data.to_arrow() if hasattr(data, "to_arrow") else data))
    else:
        raise InputError(
            f"The data must be a data frame, a dict of columns or a path, not {type(data).__name__}."
        )
    return _checked(table, "the table", request)


def _checked(table: "pd.DataFrame", source: str, request: Request) -> "pd.DataFrame":
    from trivet.tables.grid import column_name

    if not len(table):
        raise InputError(f"There are no rows in {source}.")
    limits.require_table(source, *table.shape)
    names = [column_name(name) for name in table.columns]
    respelt = request.respellings(names)
    table = table.set_axis([respelt.get(name, name) for name in names], axis="columns")
    for old, new in respelt.items():
        for key in _BY_COLUMN:
            if old in table.attrs.get(key, ()):
                table.attrs[key] = {**table.attrs[key], new: table.attrs[key][old]}
        note = f"Took the column {old!r} for {new!r}."
        table.attrs["reading_notes"] = [*table.attrs.get("reading_notes", ()), note]
    return table


def _read_binary(path: Path, request: Request) -> "pd.DataFrame":
    suffix = path.suffix.lower()
    try:
        if suffix in _WORKBOOKS:
            from trivet.tables.spreadsheet import read_workbook

            return read_workbook(path, request)
        if suffix in _LABELLED:
            from trivet.tables.labelled import read_labelled

            return read_labelled(path, request.encoding)
        if suffix == ".rds":
            from trivet.tables.rds import read_data_frame

            return read_data_frame(path, request.encoding)
        return _read_parquet(path)
    except InputError:
        raise
    except Exception as error:  # on a damaged file, these libraries raise errors of every kind
        decoding = (
            isinstance(error, UnicodeError | LookupError) or "encod" in str(error) or "byte seq" in str(error)
        )
        advice = "It may be damaged, or have the wrong extension" + decoding * ", or need --encoding"
        raise InputError(
            f"Can't read {path} as a {suffix} file ({error or type(error).__name__}). {advice}."
        ) from error


def _read_parquet(path: Path) -> "pd.DataFrame":
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as stream, ParquetFile(stream) as file:
        limits.require_table(path.name, file.metadata.num_rows, file.metadata.num_columns)
        return _from_arrow(file.read())


def _from_arrow(arrow: Any) -> "pd.DataFrame":
    """Polars's Enum has an order but isn't ordinal, and its Categorical has no order of its own."""
    table = arrow.replace_schema_metadata().to_pandas()
    for field in arrow.schema:
        marks = b" ".join(field.metadata or ())
        if b"_PL_ENUM" in marks:
            table[field.name] = table[field.name].cat.as_unordered()
        elif b"_PL_CATEGORICAL" in marks:
            table[field.name] = table[field.name].astype(object)
    return table.drop(columns=[name for name in table.columns if name.startswith("__index_level_")])
