"""The matrices of brms's data2, from files or from memory, with their rows' labels."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from trivet.errors import InputError, listing, suggestion
from trivet.model.variables import Floats, level_text
from trivet.tables import cells
from trivet.tables.matrix import read_matrix


def lookup(data2: Mapping[str, Any], name: str) -> Any:
    """The matrix that a formula names. One from a file is a data frame."""
    if name not in data2:
        raise InputError(
            f"The formula needs the matrix {name}. Give its file under the heading [data2], "
            f'as in {name} = "{name}.csv", '
            f"or in Python pass data2.{suggestion(name, data2)}"
        )
    found = data2[name]
    return read_matrix(Path(found)) if isinstance(found, str | PathLike) else found


def covariance(matrix: Any, name: str, levels: Sequence[str], factor: str) -> Floats:
    """The rows and columns of these levels, in their order. The matrix may have other levels too."""
    what = f"The covariance matrix {name}"
    if not isinstance(matrix, pd.DataFrame) or all(isinstance(axis, pd.RangeIndex) for axis in matrix.axes):
        raise InputError(f"{what} needs the levels of {factor} as the names of its rows or columns.")
    if matrix.shape[0] != matrix.shape[1]:
        raise InputError(
            f"{what} must be square, but has {matrix.shape[0]} rows and {matrix.shape[1]} columns of numbers."
        )
    rows, columns = (_labels(axis) for axis in matrix.axes)
    rows = columns if isinstance(matrix.index, pd.RangeIndex) else rows
    if len(set(rows)) < len(rows):
        raise InputError(f"{what} has the level {next(one for one in rows if rows.count(one) > 1)!r} twice.")
    position = {label: at for at, label in enumerate(rows)}
    by_number = {number: at for at, number in enumerate(map(cells.number, rows)) if not np.isnan(number)}
    if len(by_number) == len(rows):  # one table may have kept 007, where the other has 7
        position = {
            level: by_number[number] for level in levels if (number := cells.number(level)) in by_number
        } | position
    if missing := [level for level in levels if level not in position]:
        raise InputError(
            f"{what} lacks the level{'s' * (len(missing) > 1)} {listing(map(repr, missing))} of {factor}."
        )
    values = matrix.apply(pd.to_numeric, errors="coerce").to_numpy(float, na_value=np.nan)
    if set(columns) == set(rows):
        values = values[:, np.argsort([position[label] for label in columns])]
    if not np.isfinite(values).all():
        row, column = np.argwhere(~np.isfinite(values))[0]
        raise InputError(f"{what} has no number for {rows[row]!r} and {rows[column]!r}.")
    if (gaps := np.abs(values - values.T)).max() > 1e-7 * np.abs(values).max():
        row, column = np.unravel_index(gaps.argmax(), gaps.shape)
        raise InputError(
            f"{what} isn't symmetric: its two entries for {rows[row]!r} and {rows[column]!r} differ."
        )
    values = (values + values.T) / 2
    eigenvalues = np.linalg.eigvalsh(values)
    if eigenvalues[0] <= 1e-13 * abs(eigenvalues[-1]):
        raise InputError(f"{what} isn't positive definite: its least eigenvalue is {eigenvalues[0]:.3g}.")
    chosen = [position[level] for level in levels]
    return values[np.ix_(chosen, chosen)]


def _labels(axis: pd.Index) -> list[str]:
    return [level_text(one) if isinstance(one, float) else cells.tidy(str(one)) for one in axis.tolist()]
