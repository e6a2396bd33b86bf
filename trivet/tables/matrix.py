"""A matrix with labelled rows or columns, as R, pandas and spreadsheets save one."""

from pathlib import Path

import numpy as np
import pandas as pd

from trivet.errors import InputError
from trivet.system import limits
from trivet.tables.formats import read_grid
from trivet.tables.text import require_file


def read_matrix(path: Path) -> pd.DataFrame:
    """An axis that has no labels is left as a RangeIndex."""
    if path.suffix.lower() == ".rds":
        return _from_rds(path)
    table = read_grid(path).reset_index(drop=True)
    headless = not isinstance(table.columns[0], str)
    if headless and table.iloc[:1, [0, -1]].isna().any(axis=None):
        # Labels that are numbers were taken for a row. Its gap is above the rows' labels, or at its end.
        table = table.iloc[1:].set_axis(["", *table.iloc[0].dropna()], axis="columns").reset_index(drop=True)
    elif headless and len(table) == table.shape[1] + 1:
        table = table.iloc[1:].set_axis(list(table.iloc[0]), axis="columns").reset_index(drop=True)
    first = table.iloc[:, 0]
    if table.columns[0] == "" or table.shape[1] == len(table) + 1 or first.dtype.kind not in "iuf":
        return table.iloc[:, 1:].set_axis(pd.Index(first.tolist()), axis="index")
    return table


def _from_rds(path: Path) -> pd.DataFrame:
    from trivet.tables.rds import matrix_labels, read_rds

    require_file(path, limits.MAX_FILE_BYTES)
    try:
        saved = read_rds(path)
        if isinstance(saved, pd.DataFrame):
            return saved
        return pd.DataFrame(np.asarray(saved, float), matrix_labels(saved, 0), matrix_labels(saved, 1))
    except Exception as error:  # on a damaged file, rdata raises errors of every kind
        raise InputError(
            f"{path.name} doesn't hold a matrix. In R, use saveRDS(as.matrix(x), file)."
        ) from error
