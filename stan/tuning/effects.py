"""Tuning that tells the program what the rows say of each group effect and latent error."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import block_diag
from scipy.sparse import csr_array, eye_array

from trivet.engine import Array
from trivet.model import GroupTerm

from ..coordinates import LINK_PARTS
from .approximation import Approximation

_UNCENTRED = 0.3  # the most that is left of such a column's length, once the first column is taken out


@dataclass(frozen=True)
class _Part:
    """What a term adds to one predictor."""

    number: int | str
    levels: int
    design: csr_array
    rotated: csr_array  # the design of the rotated effects
    sds: Array  # a typical SD for each of those
    mixed: bool = False  # whether each of those reaches all the levels


class EffectTuner:
    def __init__(self, near: Approximation) -> None:
        self._near, self._rows = near, {name: near.working_rows(name) for name in near.model.predictors}
        self._data: dict[str, Any] = {}
        self._sums: dict[str, Any] = defaultdict(int)  # over the predictors that share a term
        self._parts: dict[str, list[_Part]] = defaultdict(list)
        self.sds: dict[str, float] = {}  # a typical value for each
        self.doubtful: dict[str, tuple[float, float]] = {}
        for t, term in near.layout.terms.items():
            self._term(t, term)
        if near.model.ar and near.model.ar.latent:
            self.sds["sderr"] = sd = near.numbers.get("sderr", near.unit("mu") / 2)
            rows = csr_array(eye_array(len(near.weights)))
            self._parts["mu"].append(
                _Part("err", len(near.weights), rows, rows, np.full(len(near.weights), sd))
            )

    def data(self) -> dict[str, Any]:
        """Once every predictor has been centred. The prior alone needs none."""
        data = dict(self._data)
        for name, total in self._sums.items():
            if not name.startswith("links"):
                data[name] = total
            elif total.nnz:
                parts = (total.data, total.indices + 1, total.indptr + 1)
                data |= {name + part: value for part, value in zip(LINK_PARTS, parts, strict=True)}
                data[f"{name}_size"] = total.nnz
        return {} if self._near.model.prior_only else data

    def _term(self, t: int, term: GroupTerm) -> None:
        """Make a term's columns orthogonal."""
        near, levels, feeds = self._near, len(term.levels), np.array(term.feeds)
        gram = term.Z.T @ (near.weights[:, None] * term.Z) / near.weights.sum() * (feeds == feeds[:, None])
        gram += np.diag(np.where(np.diag(gram), 1e-12 * np.diag(gram), 1))
        root, guesses = np.linalg.cholesky(gram).T, np.array([near.unit(name) / 2 for name in term.feeds])
        if term.covariance is not None:
            guesses /= np.sqrt(np.diag(term.covariance).mean())
        self._data[f"rotation_{t}"] = rotation = root / np.diag(root)[:, None]
        self.sds |= dict(zip(term.sds, guesses / np.sqrt(np.diag(gram)), strict=True))
        sds = guesses / np.diag(root)
        if near.pilot:
            sds = np.median(np.linalg.diagonal(near.pilot.rotated_factor(term, rotation)), axis=0)

        Z = np.linalg.solve(rotation.T, term.Z.T).T
        precisions = np.column_stack([self._rows[name][1] for name in term.feeds]) * Z**2
        information = np.array([np.bincount(term.index, column, levels) for column in precisions.T])
        if not near.model.prior_only:
            self._pivot(t, term, root, sds, np.median(information + 1e-12, axis=1) ** -0.5)
        basis = None if term.covariance is None else self._basis(t, term.covariance, information[0], len(sds))
        for name in dict.fromkeys(term.feeds):
            design, rotated = (
                near.filtered(name, _design(term, one * (feeds == name))) for one in (term.Z, Z)
            )
            rotated = csr_array(rotated if basis is None else rotated @ basis)
            self._parts[name].append(
                _Part(t, levels, design, rotated, np.repeat(sds, levels), basis is not None)
            )

    def _basis(self, t: int, covariance: Array, information: Array, columns: int) -> csr_array:
        """Combinations of related levels that are independent, both in the prior and given the rows."""
        factor = np.linalg.cholesky(covariance)
        self._data[f"turn_{t}"] = turn = np.linalg.eigh(factor.T @ (information[:, None] * factor))[1]
        return csr_array(block_diag(*[factor @ turn] * columns))

    def _pivot(self, t: int, term: GroupTerm, root: Array, sds: Array, errors: Array) -> None:
        """Find the columns that are far from centred. `errors` are those of a level's rotated effects."""
        layout, constants = self._near.layout, self._near.model.constants
        # Below level / mean, a slope's SD adds little to that of the groups' levels where the rows are.
        level = np.hypot(sds[0], errors[0])
        self._data[f"pivot_{t}"] = pivot = np.zeros(len(sds))
        for m, name in enumerate(term.sds):
            if not m or np.linalg.norm(root[1:, m]) > _UNCENTRED * np.linalg.norm(root[:, m]):
                continue
            pivot[m] = root[0, m] / root[0, 0]
            mean = abs(pivot[m])
            if errors[m] < level / mean or name in constants or layout.bounded(f"sd_{t}"):
                continue
            # Without a free correlation, slopes can vary only once the intercept's SD has grown.
            if layout.is_pivoted(t) or term.sds[0] in constants:
                self.doubtful[name] = (level / mean / 3, 1.5 * errors[m])
            else:
                self.doubtful[term.sds[0]] = (level / 3, 1.5 * errors[m] * mean)

    def centre(self, parameter: str) -> Array:
        """Find what a predictor's rows say of each effect, given the coefficients and the coarser terms'.

        Gives whitened rows [X, response]: what the effects leave of the real ones, and the effects' priors.
        """
        near, parts, (response, precision) = self._near, self._parts[parameter], self._rows[parameter]
        table = np.column_stack([near.filtered(parameter, near.regressions[parameter].X), response])
        left, priors = table.copy(), []
        for at, part in enumerate(parts):
            t, weighted = part.number, csr_array(part.rotated.T * precision)
            own = precision @ part.rotated**2 + 1e-12 / part.sds**2
            variance = 1 / own
            for finer in parts[at + 1 :]:  # whose effects are noise, as far as they lie within one level
                shared = abs(weighted @ finer.rotated)
                if part.mixed or finer.mixed:
                    variance = variance + shared**2 @ finer.sds**2 / own**2
                else:
                    totals = shared.sum(axis=0)
                    variance = variance + shared**3 @ (finer.sds**2 / np.where(totals, totals, 1)) / own**2
            unit = near.noise_variance(("mu",) if t == "err" else near.layout.terms[int(t)].feeds)
            estimator = csr_array(weighted * (1 / own)[:, None])
            sums = csr_array(estimator * (unit / variance)[:, None])
            self._sums[f"information_{t}"] += (unit / variance).reshape(-1, part.levels).T
            self._sums[f"pull_{t}"] += sums @ table[:, -1]
            self._data[f"overlap_{t}{near.layout.suffix(parameter)}"] = sums @ table[:, :-1]
            for coarser in parts[:at]:
                self._sums[f"links_{t}_{coarser.number}"] += csr_array(sums @ coarser.design)
            share = estimator @ left / (1 + variance / part.sds**2)[:, None]
            left -= part.rotated @ share
            priors.append(share / part.sds[:, None])
        return np.vstack([left * np.sqrt(precision)[:, None], *priors])


def _design(term: GroupTerm, Z: Array) -> csr_array:
    """As [row, effect], with the effects in Stan's order: a column at a time."""
    rows, columns = np.nonzero(Z)
    effects = columns * len(term.levels) + term.index[rows]
    return csr_array((Z[rows, columns], (rows, effects)), shape=(len(Z), len(term.effects)))
