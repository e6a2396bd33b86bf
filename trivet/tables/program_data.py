"""A Stan or JAGS program's data: numbers and arrays by name."""

import json
import re
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trivet.errors import InputError
from trivet.system import limits
from trivet.tables.r_text import parse_r_text
from trivet.tables.text import open_text, require_file

_FORMS = "JSON, an R dump, or a BUGS list(...)"
_OTHER_ROLES = {
    "a program": (".stan", ".bug", ".bugs", ".jags", ".py"),
    "a model file": (".toml",),
    "a table or draws": (".csv", ".tsv", ".xlsx", ".xls", ".sav", ".dta", ".parquet", ".nc", ".npy", ".npz"),
    "R's binary format": (".rdata", ".rda"),
}
_SPELT = {
    "na": np.nan,
    "nan": np.nan,
    "inf": np.inf,
    "infinity": np.inf,
    "-inf": -np.inf,
    "-infinity": -np.inf,
}


def read_program_data(given: Any) -> dict[str, Any]:
    """From a mapping or a file. Each value is a Python number or a NumPy array, with NaN where it is missing.

    R's whole numbers become integers. One of Stan's tuples stays as JSON has it.
    """
    if given is None:
        return {}
    if isinstance(given, str | PathLike):
        source, given = str(given), _from_file(Path(given).expanduser())
    elif isinstance(given, Mapping | pd.DataFrame):
        source = "the data"
    else:
        raise InputError(f"A program's data are a mapping or a file's path, not {type(given).__name__}.")
    return {str(name): _numbers(value, f"{name} in {source}") for name, value in given.items()}


def data_in_text(text: str, source: str) -> dict[str, Any]:
    """The data that follow a BUGS model in its own file."""
    return read_program_data(_from_r(parse_r_text(text, source)))


def _from_file(path: Path) -> Mapping[str, Any]:
    for role, suffixes in _OTHER_ROLES.items():
        if any(suffix.lower() in suffixes for suffix in path.suffixes[-1 - (path.suffix == ".gz") :]):
            raise InputError(f"{path} is {role}. A program's data are {_FORMS}.")
    require_file(path, limits.MAX_FILE_BYTES)
    if path.suffix.lower() == ".rds":
        return _from_r(_r_list(path))
    with open_text(path, "latin-1" if _only_comments_are_foreign(path) else None) as stream:
        text = stream.read()
    if re.search(r"^\s*(model|parameters)\s*\{", text, re.MULTILINE):
        raise InputError(f"{path} is a program. A program's data are {_FORMS}, in a file of their own.")
    try:
        if not text.lstrip().startswith(("{", "[")):
            return _from_r(parse_r_text(text, str(path)))
        data = json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} isn't valid JSON: {error.msg}, at line {error.lineno}.") from None
    except RecursionError:
        raise InputError(f"{path} has too many brackets inside one another.") from None
    if not isinstance(data, dict):
        raise InputError(f'{path} must hold the data by name, as in {{"N": 2, "y": [0.3, 1.2]}}.')
    return data


def _only_comments_are_foreign(path: Path) -> bool:
    """Then their encoding doesn't matter."""
    with path.open("rb") as lines:
        return all(line.partition(b"#")[0].isascii() for line in lines)


def _r_list(path: Path) -> Mapping[str, Any]:
    from trivet.tables.rds import read_rds

    try:
        data = read_rds(path, constructors={"factor": lambda codes, _: codes})
    except Exception as error:  # rdata raises anything
        raise InputError(f"Can't read {path} as a list of data. In R, save them with dump().") from error
    if not isinstance(data, dict | pd.DataFrame):
        raise InputError(f"{path} doesn't hold a list with names. A program's data are {_FORMS}.")
    return {name: value[0] if np.shape(value) == (1,) else value for name, value in data.items()}


def _from_r(data: Mapping[str, Any]) -> dict[str, Any]:
    """R and BUGS write integers as they do any number."""

    def whole(value: Any) -> Any:
        if isinstance(value, float | np.ndarray) and (array := np.asanyarray(value)).dtype.kind == "f":
            return array.astype(int) if np.all((abs(array) < 2**31) & (array == np.rint(array))) else value
        return value

    return {name: whole(value) for name, value in data.items()}


def _numbers(value: Any, what: str) -> Any:
    if isinstance(value, Mapping):
        # R's initial values may name a generator, as .RNG.name.
        return {str(name): _numbers(part, what) for name, part in value.items() if str(name)[:1] != "."}
    if isinstance(value, np.ma.MaskedArray) and np.ma.is_masked(value):
        value = np.ma.filled(value.astype(float), np.nan)
    try:
        array = np.array(value)
    except ValueError:
        raise InputError(f"{what} has rows of different lengths.") from None
    if array.dtype.kind == "O" and any(isinstance(cell, Mapping) for cell in array.flat):
        return [_numbers(part, what) for part in value]
    if array.dtype.kind not in "iufb":
        cells = np.array(value, object)
        array = np.reshape([_number(cell, what) for cell in cells.flat], cells.shape)
    array = array.astype(float if array.dtype.kind == "f" else int)
    return array if array.ndim else array.item()


def _number(cell: Any, what: str) -> float:
    if isinstance(cell, int | float | np.number | np.bool_):
        return float(cell)
    if cell is None or cell is pd.NA:
        return np.nan
    if isinstance(cell, str) and (spelt := cell.lower().lstrip("+")) in _SPELT:
        return _SPELT[spelt]
    shown = repr(str(cell)) if isinstance(cell, str) else f"a {type(cell).__name__}"
    raise InputError(f"{what} must be numbers, but it holds {shown}. Give a factor as its codes.")
