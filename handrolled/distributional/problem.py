"""A model laid out for this sampler. θ holds any latent errors, the group effects, and the coefficients."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from trivet.engine import Array
from trivet.errors import UnsupportedModelError
from trivet.model import Model

from ..effects import arrange, count, elimination_order
from ..families import FAMILIES
from ..priors import WHO, tabulate
from ..scales import AUXILIARY, ONE, describe_scales, scale_names
from ..sparse import analyse, places
from .columns import describe_coefficients, gap_columns, list_columns
from .guesses import guess_predictors
from .likelihood import GAP, address_of, describe_rows, predictor_names
from .posterior import DRIFT, Approximation, Factors, Posterior
from .predictors import Design
from .spreads import SHRUNK, SIMPLE, Quadratic, Spreads

type Matrix = tuple[np.ndarray, np.ndarray, Array]  # the rows, columns and values on and below the diagonal

_NOTHING: Matrix = (np.zeros(0, int), np.zeros(0, int), np.zeros(0))


class Fit(NamedTuple):
    """What the pilot run fits of the approximation and the rows."""

    data: Array
    fixed: Array
    drifts: np.ndarray
    drift_data: Array
    units: Array


class Problem:
    def __init__(self, model: Model) -> None:
        self.model, self.names, self.scales = model, scale_names(model), describe_scales(model)
        self.predictors, self.guesses = predictor_names(model), guess_predictors(model)
        self.places = {name: at for at, name in enumerate(model.parameters)}
        self.rows, self.order = describe_rows(model)
        self.columns = list_columns(model)
        local = [name for horseshoe in model.horseshoes.values() for name in horseshoe.local]
        if held := model.constants.keys() & {*local, *(column.name for column in self.columns)}:
            raise UnsupportedModelError(f"{WHO} doesn't cover a constant {min(held)}.")
        self.coefficients = describe_coefficients(model, self.columns, self.guesses)
        # Each latent error's row, in the order of its series.
        self.error_rows = np.array(model.ar.sequence if model.ar and model.ar.latent else [], int)
        self.effects = arrange(model)
        self.effects.terms["first"] += len(self.error_rows)
        self.k, self.effect_count = len(self.columns), len(self.error_rows) + count(self.effects)
        self.size = self.effect_count + self.k
        self.design = self._design()
        self._find_parts()
        self._describe_spreads()
        self._describe_dispersion()
        errors = [model.ar.errors[row] for row in self.error_rows] if model.ar else []
        reported = [*(self.names[at] for at in self.scales.learnt), *errors]
        self.reported = np.array([self.places[name] for name in reported], np.uint32)

    def _design(self) -> Design:
        model, order, n = self.model, self.order, len(self.model.y)
        offsets, dense, blocks = [], [np.empty((0, n))], []
        for name in self.predictors:
            if name == GAP:
                own = gap_columns(model)
                offset: Array | None = np.where(own.any(axis=0), 0.0, 1.0)
                first = self.k - len(own)
            else:
                chosen = [j for j, column in enumerate(self.columns) if column.predictor == name]
                own = np.array([self.columns[j].values for j in chosen]).reshape(-1, n)
                first, offset = min(chosen, default=0), model.predictors[name].offset
            blocks.append((sum(map(len, dense)), first, len(own)))
            dense.append(own)
            offsets.append(np.zeros(n) if offset is None else offset)
        columns, values = list(self.effects.columns + len(self.error_rows)), list(self.effects.values)
        uses = [
            (self.predictors.index(feed), 0)
            for at in elimination_order(model)
            for feed in model.terms[at].feeds
        ]
        sources, sigma_address = np.zeros((0, n), int), 0
        signs: Array = np.zeros((0, n))
        if ar := model.ar:
            sources = np.vstack([np.arange(n), ar.previous.T])
            signs = (sources >= 0).astype(float)
            if ar.latent:
                lags = 1 if ar.stationary else len(sources)
                columns += list(np.argsort(self.error_rows)[sources[:lags]])
                values += list(signs[:lags])
                uses += [(0, lag) for lag in range(lags)]
                sources, signs = sources[:0], signs[:0]
            elif ar.stationary:
                sources, signs = sources[[0, 1, 0]], np.array([signs[1], -signs[1], 1 - signs[1]])
                sigma_address = address_of(model, "sigma") if "sigma" in model.predictors else 0
            else:
                signs[1:] *= -1

        def in_order(table: Array | list[Array], kind: type = float) -> np.ndarray:
            return np.array(np.reshape(table, (-1, n))[:, order], kind, order="C")

        position = np.zeros(n, int)
        position[order] = np.arange(len(order))
        return Design(
            in_order(offsets),
            in_order(np.vstack(dense)),
            np.array(blocks, np.int64),
            in_order(columns, np.uint32),
            in_order(values),
            np.array(uses, np.int64).reshape(-1, 2),
            in_order(position[sources], np.uint32),
            in_order(signs),
            sigma_address,
            in_order(signs),
        )

    def _find_parts(self) -> None:
        """For each φ, the matrix that filters the residuals, and the effects' design that results.

        Their rows are those of each predictor in turn. A filter of None leaves the rows as they are.
        """
        design, n = self.design, len(self.order)
        height, lines = len(self.predictors) * n, np.arange(n)
        parts = max(len(design.sources), 1 + design.uses[:, 1].max(initial=0))
        self.filters: list[sparse.csr_array | None] = [None] + [
            sparse.csr_array((height, height)) for _ in range(1, parts)
        ]
        for a, (sources, signs) in enumerate(zip(design.sources, design.signs, strict=True)):
            others = np.arange(n, height if a == 0 else n)
            where = np.r_[lines, others], np.r_[sources, others]
            self.filters[a] = sparse.csr_array((np.r_[signs, np.ones(len(others))], where), (height, height))
        self.sparse_parts: list[sparse.csr_array] = []
        for a in range(parts if self.effect_count else 0):
            own = design.uses[:, 1] == (0 if len(design.sources) else a)
            where = (design.uses[own, :1] * n + lines).ravel(), design.columns[own].ravel()
            Z = sparse.csr_array((design.values[own].ravel(), where), (height, self.effect_count))
            self.sparse_parts.append(self.filters[a] @ Z if len(design.sources) else Z)

    def _term_matrices(self) -> list[Matrix]:
        """For each entry of each term's precision, the entries of Q that it multiplies."""
        matrices = []
        for laid, at in zip(self.effects.terms, elimination_order(self.model), strict=True):
            term, width = self.model.terms[at], laid["width"]
            ones, others, ties = np.arange(laid["levels"]), np.arange(laid["levels"]), np.ones(laid["levels"])
            if term.covariance is not None:
                inverse = np.linalg.inv(term.covariance)
                inverse, sizes = (inverse + inverse.T) / 2, np.sqrt(inverse.diagonal())
                ones, others = np.nonzero(abs(inverse) > 1e-14 * np.outer(sizes, sizes))  # or it is rounding
                ties = inverse[ones, others]
            for i, j in np.ndindex(width, width):
                rows, columns = laid["first"] + ones * width + i, laid["first"] + others * width + j
                kept = rows >= columns if i == j else np.full(len(rows), i > j and bool(term.cors))
                matrices.append(
                    (np.maximum(rows, columns)[kept], np.minimum(rows, columns)[kept], ties[kept])
                )
        return matrices

    def _simple_matrices(self) -> dict[tuple[int, ...], Matrix]:
        """By their rows of `Spreads.simple`."""
        matrices: dict[tuple[int, ...], Matrix] = {}
        table, ar = self.coefficients.table, self.model.ar
        scaled = np.flatnonzero([one.is_learnt and one.prior.kind == "normal" for one in self.columns])
        for scale, sigma in dict.fromkeys(table[["scale", "sigma"]][scaled].tolist()):
            own = scaled[(table["scale"][scaled] == scale) & (table["sigma"][scaled] == sigma)]
            precisions = np.nan_to_num([self.columns[j].prior.scale ** -2 for j in own], nan=1.0)
            matrices[scale, sigma, 0, len(own)] = own + self.effect_count, own + self.effect_count, precisions
        if ar and ar.latent:
            each, scales = np.arange(len(self.error_rows)), (self.names.index("sderr"), self.names.index("1"))
            matrices[*scales, 0, len(each)] = each, each, np.ones(len(each))
            if ar.stationary:  # Σ (e - ar·previous)², with (1 - ar²) e² for the first of a series
                previous = ar.previous[self.error_rows, 0]
                later, earlier = each[previous >= 0], np.argsort(self.error_rows)[previous[previous >= 0]]
                matrices[*scales, 1, 0] = later, earlier, -np.ones(len(later))
                matrices[*scales, 2, 0] = each, each, np.isin(each, earlier) - 1.0 * (previous < 0)
        return matrices

    def _describe_spreads(self) -> None:
        model, ar, simple = self.model, self.model.ar, self._simple_matrices()
        matrices, shrunk, local_priors = [*self._term_matrices(), *simple.values()], [], []
        in_theta = {column.name: self.effect_count + j for j, column in enumerate(self.columns)}
        for horseshoe in model.horseshoes.values():
            scales = self.names.index(horseshoe.overall), self.names.index(horseshoe.slab)
            for name, local in zip(horseshoe.coefficients, horseshoe.local, strict=True):
                shrunk.append((*scales, horseshoe.slab_scale, self.places[local]))
                local_priors.append(model.priors[local])
                matrices.append((np.array([in_theta[name]]), np.array([in_theta[name]]), np.ones(1)))
        stationary = ar and ar.stationary and (ar.latent or not model.prior_only)
        self.spreads = Spreads(
            self.scales,
            self.effects.terms,
            self.effects.shears,
            np.array(list(simple), SIMPLE),
            np.array(shrunk, SHRUNK),
            tabulate(local_priors),
            self.names.index(ar.coefficients[0]) if ar else 0,
            len(ar.coefficients) if ar else 0,
            int((ar.previous < 0).sum()) if ar and stationary else 0,
            np.ones(len(shrunk)),
            np.zeros(len(self.effects.shears)),
        )
        rows, columns, values = map(np.concatenate, zip(_NOTHING, *matrices, strict=True))
        self._find_pattern(rows, columns)
        starts = np.cumsum([0, *(len(matrix[0]) for matrix in matrices)])
        indices = (
            own.astype(np.uint32) for own in (starts, rows, columns, places(self.pattern, rows, columns))
        )
        self.quadratic = Quadratic._make([*indices, np.where(rows == columns, values / 2, values)])

    def _find_pattern(self, rows: np.ndarray, columns: np.ndarray) -> None:
        """Two effects are tied by Q's entries at (rows, columns), and by any row that they share."""
        size, n = self.effect_count, len(self.order)
        keys = [(rows * size + columns)[(columns < rows) & (rows < size)]]
        if self.sparse_parts and n:
            touched = sum(
                abs(Z[p * n : (p + 1) * n]) for Z in self.sparse_parts for p in range(len(self.predictors))
            )
            ties = sparse.tril(touched.T @ touched, -1).tocoo()  # type: ignore[union-attr]
            keys.append(ties.row.astype(np.int64) * size + ties.col)
        self.pattern = analyse(*np.divmod(np.unique(np.concatenate(keys)), max(size, 1)), size, self.k + 1)

    def _describe_dispersion(self) -> None:
        model, family = self.model, FAMILIES.get(self.model.family)
        # With many rows and no other scale, σ or its like hardly alters the coefficients' spread.
        follows = (
            len(self.quadratic.starts) > 1 or len(self.filters) > 1 or len(model.y) < max(200, 4 * self.k)
        )
        name, power = "1", 1
        if family and family.dispersion and len(self.predictors) == 1 and follows and len(self.order):
            name, power = family.dispersion if family.dispersion[0] in model.parameters else (name, power)
        least = float(np.median(model.se**2)) if model.se is not None and name != "1" else 0.0
        self.dispersion = least, self.names.index(name), power
        self.rigid = name == "1" and len(self.quadratic.starts) == 1 and len(self.filters) == 1

    def movable(self) -> np.ndarray:
        """The coordinates of the scales that only θ's learnt priors depend on."""
        model, ar = self.model, self.model.ar
        tied = {*self.names[ONE:], *(one.prior.scale_name for one in self.columns if not one.is_learnt)}
        if ar and not (ar.latent and ar.stationary) and not model.prior_only:
            tied |= {*ar.coefficients}
        return np.flatnonzero([self.names[at] not in tied for at in self.scales.learnt])

    def auxiliary(self) -> np.ndarray:
        """The coordinates of the family's own parameters."""
        return np.flatnonzero(self.scales.learnt >= len(self.names) + AUXILIARY)

    def has_other_auxiliary(self) -> bool:
        """Whether one of those is learnt that the dispersion doesn't follow."""
        return bool((self.scales.learnt[self.auxiliary()] != self.dispersion[1]).any())

    def blank_fit(self) -> Fit:
        """One that ignores the rows, from which a first can be found."""
        data = np.zeros((len(self.filters) * (len(self.filters) + 1) // 2, len(self.pattern.rows)))
        fixed = np.eye(self.k + 1)[np.triu_indices(self.k + 1)]
        units = [0.1 if name == GAP else self.guesses[name].unit for name in self.predictors]
        return Fit(data, fixed, np.zeros(0, DRIFT), data[:0], np.array(units))

    def posterior(self, fit: Fit, local_scales: Array) -> Posterior:
        """The posterior for one chain, which owns `local_scales`."""
        rows, weights = self.rows, len(self.quadratic.starts) - 1
        scratch = {
            name: np.zeros(getattr(rows, name).shape) for name in ("etas", "slopes", "levels", "spare")
        }
        factors = Factors(
            np.zeros((2, len(self.scales.learnt))),
            np.ones((2, len(self.names))),
            np.zeros((2, weights)),
            np.zeros((2, max(3, 1 + self.spreads.lags))),
            np.zeros((2, len(self.pattern.rows))),
            np.full((2, 2), np.nan),
            np.zeros(1, np.int64),
        )
        return Posterior(
            Approximation(self.pattern, *fit[:4], *self.dispersion, self.rigid),
            self.spreads._replace(locals=local_scales, whiteners=self.spreads.whiteners.copy()),
            self.quadratic,
            self.coefficients._replace(state=self.coefficients.state.copy()),
            self.design._replace(carried=self.design.signs.copy()),
            rows._replace(units=fit.units, **scratch),
            self.reported,
            factors,
            np.full(self.size + 1, -1.0),
            np.zeros(self.size + 1),
            np.zeros(weights),
        )

    def costs(self) -> tuple[float, float, float]:
        """Of a log density, a gradient, and new scales, in rough nanoseconds."""
        lengths, n = np.diff(self.pattern.starts).astype(float), len(self.order)
        linear = (
            200 + 2 * lengths.sum() + len(self.quadratic.rows) + n * (self.k / 5 + len(self.design.columns))
        )
        rows = n * (3 + 2 * len(self.predictors)) + 30 * n * (len(self.rows.pieces) > 1)
        scales = 40 * (len(self.scales.learnt) + len(self.spreads.locals))
        scales += 0 if self.rigid else 4 * lengths.sum() + lengths @ lengths / 6
        return float(linear + rows), float(2 * linear + rows * (1 + len(self.predictors))), float(scales)
