"""The model's rows as one dense and one sparse matrix, reduced to sufficient statistics where possible."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from trivet.engine import Array
from trivet.model import Model

from .structure import ordered_terms


@dataclass(frozen=True)
class Design:
    X: Array  # centred where the intercept's prior is on the centred one
    y: Array
    offset: Array
    indices: list[NDArray[np.int32]]  # [term][row]
    Zs: list[Array]  # [term][row, column]
    uncentre: Array  # takes X's coefficients to the model's

    def blocks(self, levels: list[int]) -> dict[tuple[int, int], sparse.csr_array]:
        """The [row, level] design of each term and column."""
        rows = np.arange(len(self.y) + 1)
        return {
            (t, c): sparse.csr_array((Z[:, c].copy(), index.copy(), rows), (len(self.y), levels[t]))
            for t, (index, Z) in enumerate(zip(self.indices, self.Zs, strict=True))
            for c in range(Z.shape[1])
        }


def design_of(model: Model) -> Design:
    terms = ordered_terms(model)
    X, uncentre = model.X.copy(), np.eye(model.X.shape[1])
    if model.centred:
        uncentre[0, 1:] = -X[:, 1:].mean(axis=0)
        X[:, 1:] += uncentre[0, 1:]
    offset = np.zeros_like(model.y) if model.offset is None else model.offset
    indices, Zs = [term.index.astype(np.int32) for term in terms], [term.Z for term in terms]
    whole = Design(X, model.y, offset, indices, Zs, uncentre)
    if model.family != "gaussian" or model.se is not None:
        return whole

    # Rows that share all their effects enter through their sum, and through a QR of what that leaves.
    keys = np.column_stack([np.zeros(len(X)), *indices, *Zs])
    _, first, cell = np.unique(keys.view(f"V{keys.strides[0]}")[:, 0], return_index=True, return_inverse=True)
    if len(first) + X.shape[1] + 1 >= len(X):
        return whole
    root = np.sqrt(np.bincount(cell))
    pooling = sparse.csr_array((1 / root[cell], (cell, np.arange(len(X)))))
    both = np.column_stack([X, model.y - offset])
    between = pooling @ both
    within = np.linalg.qr(both - pooling.T @ between, mode="r")
    both = np.vstack([between, within])
    source = np.r_[first, np.zeros(len(within), int)]
    multiple = np.r_[root, np.zeros(len(within))][:, None]
    indices, Zs = [index[source] for index in indices], [Z[source] * multiple for Z in Zs]
    return Design(both[:, :-1], both[:, -1], np.zeros(len(both)), indices, Zs, uncentre)
