"""Tables as users save them."""

from os import PathLike
from typing import Any

import pandas as pd


def read_table(
    path: str | PathLike[str], *, sheet: str | int | None = None, encoding: str | None = None
) -> pd.DataFrame:
    return pd.read_csv(path, encoding=encoding, float_precision="round_trip")


def as_table(data: Any, *, sheet: str | int | None = None, encoding: str | None = None) -> pd.DataFrame:
    if isinstance(data, str | PathLike):
        return read_table(data, sheet=sheet, encoding=encoding)
    return pd.DataFrame(data)
