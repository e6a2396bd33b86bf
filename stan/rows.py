"""The rows that Stan is given: the model's, centred as brms centres them and folded where that is exact."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from trivet.engine import Array
from trivet.model import Model


@dataclass(frozen=True)
class Column:
    """One coefficient of a group term: an effect for each level."""

    term: int  # its place in model.groups
    coefficient: int  # its place in the term
    levels: int
    index: NDArray[np.intp]  # [row]
    z: Array  # [row]

    def sums(self, values: Array) -> Array:
        """Each level's total of `values[row]`."""
        return np.bincount(self.index, values, self.levels).astype(float)


@dataclass(frozen=True)
class Rows:
    y: Array
    X: Array
    means: Array  # taken out of X's columns
    offset: Array
    columns: tuple[Column, ...]  # terms with fewer levels first
    folded: int = 0  # how many fewer rows there are than in the model


def rows_of(model: Model) -> Rows:
    means = np.zeros(model.X.shape[1])
    if model.centred:
        means[1:] = model.X[:, 1:].mean(axis=0)
    columns = tuple(
        Column(place, coefficient, len(term.levels), term.index.astype(np.intp), z)
        for place, term in sorted(enumerate(model.groups), key=lambda item: len(item[1].levels))
        for coefficient, z in enumerate(term.Z.T)
    )
    offset = np.zeros(len(model.y)) if model.offset is None else model.offset
    rows = Rows(model.y, model.X - means, means, offset, columns)
    return _fold(rows) if model.family == "gaussian" and model.se is None else rows


def _fold(rows: Rows) -> Rows:
    """Rotate Gaussian rows into fewer that have the same sum of squares for any parameters.

    Rows with the same group design form a cell, which is kept as its mean. The deviations
    from those means involve no group effect, and are kept as the triangle of their QR.
    """
    table = np.column_stack([rows.X, rows.y - rows.offset])
    cell = np.zeros(len(table), dtype=np.intp)
    for key in [part for column in rows.columns for part in (column.index, column.z)]:
        values, codes = np.unique(key, return_inverse=True)
        cell = np.unique(cell * len(values) + codes, return_inverse=True)[1]
    _, first, counts = np.unique(cell, return_index=True, return_counts=True)
    width = table.shape[1]
    kept = len(first) + width
    if kept >= len(table):
        return rows
    means = np.column_stack([np.bincount(cell, values) / counts for values in table.T])
    weight = np.sqrt(counts)
    folded = np.vstack([means * weight[:, None], np.linalg.qr(table - means[cell], mode="r")])
    columns = tuple(
        replace(
            column,
            index=np.pad(column.index[first], (0, width), mode="edge"),
            z=np.pad(column.z[first] * weight, (0, width)),
        )
        for column in rows.columns
    )
    return Rows(folded[:, -1], folded[:, :-1], rows.means, np.zeros(kept), columns, len(table) - kept)
