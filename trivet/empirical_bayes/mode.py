"""The mode of θ given ξ by Newton's method, and Laplace's approximation around it.

For a Gaussian model with normal or flat priors the log posterior is quadratic, and both are exact.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import splu
from scipy.special import betaln

from trivet.distributions import Columns, response_log_density
from trivet.engine import Array
from trivet.model import Model

from .design import Basis, Design, Matrix
from .families import Slopes, slopes, student_slopes

_LOG_TWO_PI = np.log(2 * np.pi)
_CONVERGED = 1e-10  # twice the log density that one more step would gain
_MOST_STEPS = 200


def is_conjugate(model: Model) -> bool:
    return model.linear_gaussian and all(p.kind in ("normal", "flat") for p in model.coefficient_priors)


@dataclass(frozen=True)
class _Factor:
    solve: Callable[[Array], Array]
    log_determinant: float


@dataclass(frozen=True)
class Mode:
    basis: Basis
    w: Array
    eta: Array
    log_joint: float
    factor: _Factor  # of the precision of w

    @property
    def theta(self) -> Array:
        return self.basis.shift + self.basis.to_theta @ self.w

    @property
    def log_evidence(self) -> float:
        """log p(D | ξ), where a flat prior has density 1."""
        volume = 0.5 * (len(self.w) * _LOG_TWO_PI - self.factor.log_determinant)
        return self.log_joint + self.basis.log_jacobian + volume

    def sd(self) -> Array:
        variances = []
        for start in range(0, len(self.basis.shift), 256):
            rows = self.basis.to_theta[start : start + 256]
            rows = rows.toarray() if sparse.issparse(rows) else rows
            variances.append(np.einsum("tw,wt->t", rows, self.factor.solve(rows.T)))
        return np.sqrt(np.concatenate([[], *variances]))


@np.errstate(all="ignore")
def find_mode(design: Design, basis: Basis, xi: Columns) -> Mode:
    """Raises `LinAlgError` where ξ is so extreme that the precision is singular to rounding."""
    problem = _Problem(design, basis, xi)
    heavy = np.isfinite(basis.dfs)
    mode = problem.climb(np.where(heavy, 1e-8, 1.0))
    # Data far out in a heavy-tailed prior leave a second mode near its centre.
    if (abs(basis.to_standard @ mode.w)[heavy] > 1).any():
        return max(mode, problem.climb(np.ones(len(heavy))), key=lambda found: found.log_joint)
    return mode


class _Problem:
    def __init__(self, design: Design, basis: Basis, xi: Columns) -> None:
        self._design, self._basis, self._xi = design, basis, xi
        self._heavy = np.isfinite(basis.dfs)
        self._quadratic = design.model.linear_gaussian and not self._heavy.any()

    def climb(self, prior_weights: Array) -> Mode:
        design, basis = self._design, self._basis
        rows = slopes(design.model, design.start, self._xi)
        factor = self._factor(rows.information, prior_weights)
        w = factor.solve(self._pull_back(rows.information * (design.start - basis.base) + rows.score))
        height = self._log_joint(w)
        if not self._quadratic and not height > self._log_joint(0 * w):
            w, height = 0 * w, self._log_joint(0 * w)

        for _ in range(_MOST_STEPS):
            rows, priors = self._slopes(w)
            gradient = self._pull_back(rows.score) + basis.to_standard.T @ priors.score
            if not self._quadratic:
                factor = self._first_usable(
                    factor, (rows.curvature, priors.curvature), (rows.bound, priors.bound)
                )
            step = factor.solve(gradient)
            gain, length = gradient @ step, 1.0
            while not (reached := self._log_joint(w + length * step)) >= height and gain * length > 1e-6:
                length /= 2
            w, height = w + length * step, reached
            if self._quadratic or not gain > _CONVERGED or length < 1e-9:
                break
        if not self._quadratic:
            rows, priors = self._slopes(w)
            if len(basis.dfs):
                factor = self._factor(rows.information, priors.bound)
            else:  # with no prior, separation can leave a direction with no curvature at all
                factor = self._first_usable(factor, (rows.information, priors.bound))
        return Mode(basis, w, self._eta(w), height, factor)

    def _eta(self, w: Array) -> Array:
        return self._basis.base + self._design.matrix @ (self._basis.to_design @ w)

    def _pull_back(self, by_row: Array) -> Array:
        return self._basis.to_design.T @ (by_row @ self._design.matrix)

    def _log_joint(self, w: Array) -> float:
        standard = self._basis.to_standard @ w
        normal, heavy, df = standard[~self._heavy], standard[self._heavy], self._basis.dfs[self._heavy]
        prior = -0.5 * (normal @ normal + len(normal) * _LOG_TWO_PI)
        prior -= np.sum((df + 1) / 2 * np.log1p(heavy**2 / df) + betaln(df / 2, 0.5) + 0.5 * np.log(df))
        return float(prior + response_log_density(self._design.model, self._eta(w), self._xi).sum())

    def _slopes(self, w: Array) -> tuple[Slopes, Slopes]:
        priors = student_slopes(self._basis.to_standard @ w, self._basis.dfs, np.ones(()))
        return slopes(self._design.model, self._eta(w), self._xi), priors

    def _first_usable(self, previous: _Factor, *curvatures: tuple[Array, Array]) -> _Factor:
        for rows, priors in curvatures:
            try:
                return self._factor(rows, priors)
            except np.linalg.LinAlgError:
                continue
        return previous

    def _factor(self, row_weights: Array, prior_weights: Array) -> _Factor:
        to_design, to_standard = self._basis.to_design, self._basis.to_standard
        precision = to_design.T @ self._design.gram(row_weights) @ to_design
        return _factorise(precision + to_standard.T @ (to_standard * prior_weights[:, None]))


def _factorise(precision: Matrix) -> _Factor:
    if sparse.issparse(precision):
        # With no pivoting this is Cholesky's factorisation. Taking the emptiest rows first keeps it sparse.
        precision = precision.tocsc()
        order = np.argsort(np.diff(precision.indptr), kind="stable")
        try:
            lu = splu(
                precision[order][:, order], "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
            )
        except RuntimeError as error:
            raise np.linalg.LinAlgError(error) from error
        back, pivots = np.argsort(order), lu.U.diagonal()

        def solve(right: Array) -> Array:
            return lu.solve(right[order])[back]

    else:
        root = np.linalg.cholesky(precision)
        pivots = root.diagonal() ** 2

        def solve(right: Array) -> Array:
            return linalg.cho_solve((root, True), right, check_finite=False)

    if not (pivots > 0).all():
        raise np.linalg.LinAlgError("the precision is not positive definite")
    return _Factor(solve, np.log(pivots).sum())
