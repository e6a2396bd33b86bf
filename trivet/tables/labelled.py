"""SPSS and Stata files, whose numbers may carry value labels and declared missing codes."""

from pathlib import Path

import pandas as pd
import pyreadstat

from trivet.system import limits
from trivet.tables.cells import tidy
from trivet.tables.grid import column_name


def read_labelled(path: Path, encoding: str | None) -> pd.DataFrame:
    """Declared missing codes become missing values, and value labels go in `attrs`."""
    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    with path.open("rb") as file:
        _, details = read(file, metadataonly=True, encoding=encoding)
        limits.require_table(path.name, details.number_rows or 0, details.number_columns or 0)
        file.seek(0)
        table, details = read(file, encoding=encoding)
    table.attrs["value_labels"] = {
        column_name(name): {
            float(code): tidy(label) for code, label in labels.items() if not isinstance(code, str)
        }
        for name, labels in details.variable_value_labels.items()
    }
    return table
