"""Folding Gaussian rows into a few weighted ones, which have the same sum of squares for any parameters."""

from dataclasses import replace

import numpy as np
from scipy.linalg import helmert

from trivet.engine import Array
from trivet.model import Model

_LEAST_SAVING = 200  # rows, below which the sampler's own work hides the gain
_MOST_KEPT = 1 / 4  # of the rows, as weighted ones are slower


def fold(model: Model) -> tuple[Model, Array | None]:
    """The model on folded rows and their weights, or else as it was, where that is as fast.

    Rows with the same group design form a cell, which is kept as its mean. The deviations from those
    means involve no group effect, so a few rows around one cell's mean can carry their cross products.
    """
    cell = np.zeros(len(model.y), dtype=np.intp)
    for key in [part for term in model.groups for part in (term.index, *term.Z.T)]:
        values, codes = np.unique(key, return_inverse=True)
        cell = np.unique(cell * len(values) + codes, return_inverse=True)[1]
    _, first, counts = np.unique(cell, return_index=True, return_counts=True)
    carriers = model.X.shape[1] + 2
    if len(first) + carriers > min(len(cell) - _LEAST_SAVING, _MOST_KEPT * len(cell)):
        return model, None

    table = np.column_stack([model.X, model.y if model.offset is None else model.y - model.offset])
    means = np.column_stack([np.bincount(cell, column) / counts for column in table.T])
    deviations = helmert(carriers).T @ np.linalg.qr(table - means[cell], mode="r")  # they sum to zero
    kept = np.r_[np.zeros(carriers - 1, dtype=np.intp), np.arange(len(first))]
    weights = counts[kept] / np.where(kept == 0, carriers, 1)
    rows = means[kept]
    rows[:carriers] += deviations / np.sqrt(weights[0])
    groups = tuple(
        replace(term, index=term.index[first[kept]], Z=term.Z[first[kept]]) for term in model.groups
    )
    offset = None if model.offset is None else np.zeros(len(rows))
    return model.replace(y=rows[:, -1], X=rows[:, :-1], offset=offset, groups=groups), weights
