"""Maximum likelihood over θ, with what the data leave undetermined or push to infinity."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

from trivet.distributions import from_prior_basis, select_rows
from trivet.engine import Array
from trivet.model import FAMILIES, Model

from .design import Basis, Design, Matrix
from .families import slopes
from .mode import Mode, find_mode
from .optimise import Optimum, maximise
from .scales import Coordinates, free_names

type Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Maximum:
    theta: Array  # NaN where it isn't finite
    se: Array  # NaN where it isn't unique or finite
    not_unique: Mask
    not_finite: Mask
    family: Optimum  # sigma, nu and shape, maximised jointly with θ


class Unpenalised:
    """A design with no prior: a basis of what its rows determine, and the directions that they don't."""

    def __init__(self, design: Design) -> None:
        self.design = design
        model, count = design.model, len(design.model.coefficients)
        lengths = np.linalg.norm(model.X, axis=0)
        lengths[lengths == 0] = 1
        left, singular, right = np.linalg.svd(design.R / lengths)
        rank = np.count_nonzero(singular > 1e-12 * singular.max(initial=0))
        left = left[:, :rank]
        coefficients = from_prior_basis(model, right[:rank] / singular[:rank, None] / lengths).T

        # Effects are kept by a pivoted Cholesky factorisation of what X leaves of their columns.
        gram = design.gram(np.ones(()))
        gram = gram if design.dense else gram.toarray()
        split = design.Q.shape[1]
        cross, sizes = left.T @ gram[:split, split:], np.sqrt(gram.diagonal()[split:])
        sizes[sizes == 0] = 1
        remainder = (gram[split:, split:] - cross.T @ cross) / np.outer(sizes, sizes)
        kept, null = _independent_columns(remainder)
        null /= sizes[:, None]
        chosen: Matrix = sparse.eye_array(len(sizes), format="csc")[:, kept]
        chosen = chosen.toarray() if design.dense else chosen

        to_theta = design.blocks([coefficients, chosen])
        nothing = design.blocks([np.zeros((0, to_theta.shape[1]))])
        shift = np.zeros(len(design.names))
        self.basis = Basis(
            shift, design.offset, to_theta, design.blocks([left, chosen]), nothing, np.zeros(0)
        )
        self._effect_ties = np.vstack([-coefficients @ cross @ null, null])
        collinear = np.pad(from_prior_basis(model, right[rank:] / lengths).T, ((0, len(sizes)), (0, 0)))
        ties = abs(np.hstack([collinear, self._effect_ties])) * np.r_[lengths, sizes][:, None]
        self.undetermined: Mask = (ties > 1e-6 * ties.max(axis=0, initial=0)).any(axis=1)
        self._count = count

    def smallest_effects(self, theta: Array) -> Array:
        """Among the values that fit as well as `theta`, the one whose effects are nearest 0."""
        ties = self._effect_ties
        return theta - ties @ np.linalg.lstsq(ties[self._count :], theta[self._count :])[0]

    def error_scale(self) -> float:
        """The size of the errors around a least-squares fit, or failing that around the response's mean."""
        design = self.design
        matrix, target = design.matrix @ self.basis.to_design, design.start - design.offset
        gram = matrix.T @ matrix
        solve = np.linalg.solve if design.dense else sparse.linalg.spsolve
        residual = np.std(target - matrix @ solve(gram, target @ matrix))
        spread = float(np.std(target) or abs(target).max() or 1.0)
        return float(residual) if residual > 1e-11 * spread else spread


def maximise_likelihood(whole: Unpenalised, units: dict[str, float]) -> Maximum:
    model = whole.design.model
    mode, family = _fit(whole, units)
    theta, se = whole.smallest_effects(mode.theta), mode.sd()
    infinite = np.zeros(len(theta), dtype=bool)

    if (perfect := _fitted_perfectly(model, mode, family)).any():
        # Such rows are at their limit already. What the others can't determine is on its way there.
        infinite = ~infinite
        if not perfect.all():
            rest = Unpenalised(Design(select_rows(model, ~perfect)))
            touched = abs(whole.design.matrix[perfect]).sum(axis=0)[whole.design.Q.shape[1] :] > 0
            blamed = ~whole.undetermined | np.r_[np.zeros(len(model.coefficients), dtype=bool), touched]
            lost = whole.basis.to_theta.shape[1] > rest.basis.to_theta.shape[1]
            infinite = rest.undetermined & blamed & lost
            if lost:
                mode, family = _fit(rest, units)
                theta, se = rest.smallest_effects(mode.theta), mode.sd()
    unknown = infinite | whole.undetermined
    theta, se = np.where(infinite, np.nan, theta), np.where(unknown, np.nan, se)
    return Maximum(theta, se, unknown & ~infinite, infinite, family)


def _fit(problem: Unpenalised, units: dict[str, float]) -> tuple[Mode, Optimum]:
    design = problem.design
    coordinates = Coordinates(
        design.model, [n for n in free_names(design.model) if n in design.model.auxiliary], units
    )
    family = maximise(lambda xi: find_mode(design, problem.basis, xi).log_joint, coordinates, valleys=False)
    return find_mode(design, problem.basis, family.xi), family


def _independent_columns(gram: Array) -> tuple[NDArray[np.intp], Array]:
    """A largest independent set of columns, and a basis of the null space. The diagonal is at most 1."""
    if gram.diagonal().max(initial=0) < 1e-10:
        return np.zeros(0, dtype=np.intp), np.eye(len(gram))
    root, order, rank, _ = linalg.lapack.dpstrf(gram, tol=1e-10)
    null = np.empty((len(gram), len(gram) - rank))
    null[order[:rank] - 1] = -linalg.solve_triangular(root[:rank, :rank], root[:rank, rank:])
    null[order[rank:] - 1] = np.eye(len(gram) - rank)
    return order[:rank] - 1, null


def _fitted_perfectly(model: Model, mode: Mode, family: Optimum) -> Mask:
    """The rows whose response is at the end of its range and is predicted with certainty."""
    extreme = (model.y == FAMILIES[model.family].response.lower) | (model.y == model.greatest_response)
    return extreme & (abs(slopes(model, mode.eta, family.xi).score) < 1e-8)
