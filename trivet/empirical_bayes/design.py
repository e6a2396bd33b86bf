"""The design of θ, and the coordinates in which a prior makes it well conditioned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from trivet.distributions import Columns, correlation_matrix, from_prior_basis, to_prior_basis
from trivet.engine import Array
from trivet.model import GroupTerm, Model

from .families import saturated_predictor, slopes

type Matrix = Any  # a NumPy array, or for many group effects a sparse one


@dataclass(frozen=True)
class Basis:
    """θ = shift + to_theta @ w, where `to_standard @ w` has independent standard priors."""

    shift: Array
    base: Array  # the linear predictor at w = 0
    to_theta: Matrix
    to_design: Matrix  # onto the columns of `Design.matrix`
    to_standard: Matrix  # one row for each proper prior
    dfs: Array  # of those priors: infinite for a normal one
    log_jacobian: float = 0.0


class Design:
    """[Q, Z]: an orthonormal basis of X, so that X is never squared, and then the effects' columns."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.names = (*model.coefficients, *(name for term in model.groups for name in term.effects))
        rows, size = len(model.y), len(self.names)
        self.dense = not model.groups or (size <= 150 and rows * size**2 <= 2e7)
        self.offset = np.zeros(rows) if model.offset is None else model.offset
        self.start = saturated_predictor(model)
        self.X = model.X - np.r_[0, model.X[:, 1:].mean(axis=0)] if model.centred else model.X
        self.Q, self.R = np.linalg.qr(self.X)
        self.matrix: Matrix = self.Q
        if model.groups:
            joined = sparse.hstack([sparse.csr_array(self.Q), *map(_indicators, model.groups)], format="csr")
            self.matrix = joined.toarray() if self.dense else joined

    def gram(self, weights: Array) -> Matrix:
        if np.ndim(weights) == 0:
            return float(weights) * self._plain_gram
        return self.matrix.T @ (self.matrix * weights[:, None])

    @cached_property
    def _plain_gram(self) -> Matrix:
        return self.matrix.T @ self.matrix

    def under_prior(self, xi: Columns) -> Basis:
        """Scales multiply standard variables, so a scale of 0 or a correlation of 1 is no special case."""
        model, priors = self.model, self.model.coefficient_priors
        proper = [j for j, prior in enumerate(priors) if prior.proper]
        loc, scale = np.zeros(len(priors)), np.ones(len(priors))
        for j in proper:
            name = priors[j].scale_name
            loc[j], scale[j] = priors[j].loc, xi[name] if name else priors[j].scale
            scale[j] *= xi["sigma"] if priors[j].times_sigma else 1
        weight = np.sqrt(np.mean(slopes(model, self.start, xi).information))
        root = np.linalg.qr(np.vstack([weight * self.R * scale, np.eye(len(priors))[proper]]), mode="r")
        standard = np.linalg.inv(root)
        coefficients = scale[:, None] * standard

        effects = [self._effects_root(term, xi) for term in model.groups]
        count = len(self.names) - len(priors)
        dfs = [priors[j].df for j in proper]
        return Basis(
            shift=np.r_[from_prior_basis(model, loc), np.zeros(count)],
            base=self.offset + self.X @ loc,
            to_theta=self.blocks([from_prior_basis(model, coefficients.T).T, *effects]),
            to_design=self.blocks([self.R @ coefficients, *effects]),
            to_standard=self.blocks([standard[proper], self._repeat(np.eye(1), count)]),
            dfs=np.r_[dfs, np.full(count, np.inf)],
            log_jacobian=-np.log(abs(root.diagonal())).sum(),
        )

    def predictor(self, theta: Array) -> Array:
        count = len(self.model.coefficients)
        coordinates = np.r_[self.R @ to_prior_basis(self.model, theta[:count]), theta[count:]]
        return self.offset + self.matrix @ coordinates

    def blocks(self, parts: Sequence[Matrix]) -> Matrix:
        """The block-diagonal matrix. On small ones, SciPy's dense function costs more than the solve."""
        if not self.dense:
            return sparse.block_diag([sparse.coo_array(part) for part in parts], format="csr")
        rows, columns = np.cumsum([(0, 0), *(part.shape for part in parts)], axis=0).T
        matrix = np.zeros((rows[-1], columns[-1]))
        for j, part in enumerate(parts):
            matrix[rows[j] : rows[j + 1], columns[j] : columns[j + 1]] = part
        return matrix

    def _effects_root(self, term: GroupTerm, xi: Columns) -> Matrix:
        root = _covariance_root(term, xi)
        if term.covariance is None:
            return self._repeat(root, len(term.levels))
        return np.kron(np.linalg.cholesky(term.covariance), root)

    def _repeat(self, block: Array, times: int) -> Matrix:
        return np.kron(np.eye(times), block) if self.dense else sparse.kron(sparse.eye_array(times), block)


def _indicators(term: GroupTerm) -> Matrix:
    rows, width = term.Z.shape
    columns = width * term.index[:, None] + np.arange(width)
    layout = (term.Z.ravel(), columns.ravel(), width * np.arange(rows + 1))
    return sparse.csr_array(layout, shape=(rows, len(term.effects)))


def _covariance_root(term: GroupTerm, xi: Columns) -> Array:
    sds = np.array([xi[name] for name in term.sds])
    if not term.correlated:
        return np.diag(sds)
    eigenvalues, eigenvectors = np.linalg.eigh(correlation_matrix(term, xi))
    return sds[:, None] * eigenvectors * np.sqrt(eigenvalues.clip(min=0))
