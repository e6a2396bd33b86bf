"""A model laid out for this fast path, and its posterior for a given fit of the approximation."""

import numpy as np

from trivet.engine import Array
from trivet.model import FAMILIES, Model

from .. import priors
from ..design import column_centres, has_normal_rows, prior_widths, triangular_factor, uncentring
from ..effects import arrange, clusters, count
from ..jit import uncompiled
from ..scales import AUXILIARY, ONE, describe_scales, scale_names
from ..sparse import analyse, places
from ..updates.mixing_precisions import sum_priors
from .approximation import Approximation, dispersion, new_factors
from .likelihood import Likelihood
from .posterior import Coefficients, Collapsed, Conditional, Latent

# Student-t priors' precisions are drawn if any scale is under this many standard errors, given all else.
_NARROW = 0.4
# The parameters that set the rows' variance, and whether as their inverse and not as their square.
_INVERTS = {"sigma": False, "shape": True}


class Problem:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.scales, names = describe_scales(model), scale_names(model)
        self.effects = arrange(model)
        self.k, self.effect_count = model.X.shape[1], count(self.effects)
        self.learns_sigma = "sigma" in model.parameters
        self.collapses = has_normal_rows(model)
        self.likelihood = Likelihood(model)
        self.clusters = np.zeros((0, 0), np.uint32) if self.collapses else clusters(self.effects)
        self.offset = np.zeros(len(model.y)) if model.offset is None else model.offset
        self._describe_priors()
        self._find_pattern()
        # With many rows and no other scale, σ or shape hardly alters the coefficients' spread.
        many_rows = len(model.y) >= max(200, 4 * self.k)
        self._rigid = many_rows and not (self.collapses or model.groups or model.hyperscales)
        spread = next((name for name in names[AUXILIARY:] if name in _INVERTS), "1")
        self._dispersion_scale = ONE if self._rigid else names.index(spread) - len(names)
        self._inverts = _INVERTS.get(spread, False)
        self._heavy = model.family == "student" and not self._rigid
        self.least_dispersion = 0.0
        if model.se is not None:
            self.least_dispersion = float(np.median(model.se**2))
        elif self._inverts and FAMILIES[model.family].response.whole:  # a Poisson's own share
            self.least_dispersion = 1 / (float(model.y.mean()) + 0.5)

    def _describe_priors(self) -> None:
        names = scale_names(self.model)
        own = self.model.coefficient_priors
        self.priors = priors.tabulate(own)
        self.locations = self.priors[:, priors.LOCATION].copy()
        self.prior_scales = np.array(
            [names.index(prior.scale_name or names[ONE]) for prior in own], np.uint32
        )
        self.priors[:, priors.LOCATION] = 0
        self.priors[np.isnan(self.priors[:, priors.SCALE]), priors.SCALE] = 1
        self._has_own_scale = np.array([not prior.scale_name for prior in own], bool)
        self.is_student = self.priors[:, priors.KIND] == priors.STUDENT

    def _find_pattern(self) -> None:
        columns, size = self.effects.columns, self.effect_count
        keys = [np.empty(0, np.int64)]
        for term in self.effects.terms:
            firsts = term["first"] + term["width"] * np.arange(term["levels"])
            below, beside = np.tril_indices(term["width"], -1)
            keys.append(((firsts[:, None] + below) * size + firsts[:, None] + beside).ravel())
        owners = np.repeat(np.arange(len(self.effects.terms)), self.effects.terms["width"])
        for later, earlier in np.argwhere(owners[:, None] > owners):
            keys.append(np.unique(columns[later].astype(np.int64) * size + columns[earlier]))
        rows, beside = np.divmod(np.sort(np.concatenate(keys)), max(size, 1))
        self.pattern = analyse(rows, beside, size, self.k + 1)
        # Where the product of each two of a row's entries is summed.
        self._pairs = [
            (later, earlier, self.pattern.starts[columns[earlier]] + np.uint32(later - earlier))
            if owners[later] == owners[earlier]
            else (later, earlier, places(self.pattern, columns[later], columns[earlier]))
            for later in range(len(columns))
            for earlier in range(later + 1)
        ]
        self._upper = np.triu_indices(self.k + 1)

    def choose_basis(self, working: Array, weights: Array, prior_sds: Array) -> None:
        """Set β = origin + basis·γ, so that γ is about standard normal in the regression of `working` on X.

        Sums of squares in γ are then well conditioned, however X is scaled.
        """
        model, k = self.model, self.k
        centres = column_centres(model)
        factor = triangular_factor(model.X, centres, working - self.offset, weights)
        self.mixes = bool((prior_widths(self.priors, factor) < _NARROW).any())
        prior_rows = np.column_stack([np.diag(1 / prior_sds), self.locations / prior_sds])
        factor = np.linalg.qr(np.vstack([factor, prior_rows]), mode="r")
        basis = np.linalg.inv(factor[:k, :k])
        origin = np.linalg.solve(factor[:k, :k], factor[:k, k])
        self.design = basis.T @ (model.X - centres).T
        self.origin = self.offset + factor[:k, k] @ self.design
        reported = uncentring(centres)
        self._to_distances = np.ascontiguousarray(np.column_stack([np.triu(basis), self.locations - origin]))
        self.coefficients = Coefficients(
            reported @ origin,
            (reported @ basis).T.copy(),
            origin - self.locations,
            basis.T.copy(),
            self.priors,
            self.prior_scales,
            np.zeros(k),
            self.priors[: k * self.mixes],
            self._to_distances * self._has_own_scale[:, None],
        )
        self._centres = centres

    def dispersions(self, values: Array) -> Array:
        """What the rows' weights are divided by, at each of values[draw, scale]."""
        spread, nu = values[:, self._dispersion_scale], values[:, AUXILIARY + 1]
        return uncompiled(dispersion)(self.least_dispersion, spread, nu, self._inverts, self._heavy)

    def scale_values(self, draws: Array) -> Array:
        values = np.tile(self.scales.constants, (len(draws), 1))
        values[:, self.scales.learnt] = draws[:, self.k : self.k + len(self.scales.learnt)]
        return values

    def prior_distances(self, draws: Array) -> Array:
        distances = draws[:, : self.k] - self.locations
        distances[:, :1] += draws[:, : self.k] @ self._centres[:, None]
        return distances

    def predictors(self, draws: Array) -> Array:
        """η at each of draws[draw, parameter]."""
        eta = draws[:, : self.k] @ self.model.X.T + self.offset
        first = draws.shape[1] - self.effect_count
        for term in self.model.groups:
            for at, column in enumerate(term.Z.T, first):
                eta += draws[:, at + len(term.coefficients) * term.index] * column
            first += len(term.effects)
        return eta

    def sum_rows(self, weights: Array, pulls: Array) -> Array:
        """The rows' part of the approximation's matrix.

        Row i's log-likelihood is taken as (pulls[i]·η - weights[i]·η²/2) / dispersion, with η measured
        from `origin`.
        """
        k, size, (_, columns, values, _) = self.k, self.effect_count, self.effects
        data = np.zeros(len(self.pattern.rows))
        for later, earlier, stored in self._pairs:
            data += np.bincount(stored, weights * values[later] * values[earlier], len(data))
        weighted = np.vstack([self.design * weights, pulls])
        border = self.pattern.starts[1 : size + 1] - (k + 1)
        for own, value in zip(columns, values, strict=True):
            for j in range(k + 1):
                data[border + j] += np.bincount(own, weighted[j] * value, size)
        corner = np.zeros((k + 1, k + 1))
        corner[:k] = self.design @ weighted.T
        if self.collapses:
            corner[k, k] = pulls @ (pulls / weights)
        data[self.pattern.starts[size] :] = corner[self._upper]
        return data

    def posterior(self, data: Array, stand_ins: Array, noise: Array) -> Collapsed | Conditional:
        """The posterior for one chain, which owns `noise`. `data` is from `sum_rows`."""
        table = self.priors.copy()
        if self.mixes:
            table[self.is_student] = priors.NORMAL, np.inf, 0, 0, 1
            table[self.is_student, priors.SCALE] = stand_ins[self.is_student] ** -0.5
        coefficients = self.coefficients._replace(priors=table, stand_ins=stand_ins.copy())
        scales, counts = np.unique(self.prior_scales, return_counts=True)
        blocks = np.zeros((len(scales), len(self._upper[0])))
        for block, scale in zip(blocks, scales, strict=True):
            sum_priors(self._to_distances, stand_ins * (self.prior_scales == scale), block)
        approximation = Approximation(
            self.scales,
            self.effects.terms,
            self.effects.shears,
            self.pattern,
            data,
            self.least_dispersion,
            self._dispersion_scale,
            self._inverts,
            self._heavy,
            self._rigid,
            blocks,
            scales,
            counts.astype(float),
        )
        theta = np.full(self.effect_count + self.k + 1, -1.0)
        latent = Latent(
            approximation, coefficients, new_factors(approximation), noise, theta, np.zeros(self.k)
        )
        rows = len(self.origin)
        if self.collapses:
            return Collapsed(latent, rows * self.learns_sigma, bool(self.is_student.any()) and not self.mixes)
        own = np.zeros(self.k), self.origin.copy(), np.zeros(rows), np.zeros(rows), np.zeros(len(theta))
        return Conditional(
            latent, self.likelihood.response, self.origin, self.design, self.effects, self.clusters, *own
        )

    def evaluation_cost(self) -> float:
        """Of one log density, in rough nanoseconds."""
        lengths = np.diff(self.pattern.starts).astype(float)
        refactorises = len(self.scales.learnt) and not self._rigid
        cost = 200 + 4 * lengths.sum() + (lengths @ lengths / 6 if refactorises else 0)
        if not self.collapses:
            cost += len(self.origin) * (3 + self.k / 5 + len(self.effects.columns))
        return float(cost)
