"""A model as regression.stan sees it: its data, and the way between Stan's variables and the parameters."""

from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.model import GroupTerm, Model

from .coordinates import Coordinates, coefficient_blocks
from .rows import rows_of

_FAMILIES = ("gaussian", "student", "bernoulli", "binomial", "poisson", "negbinomial")
_SCALE_PRIORS = ("flat", "normal", "student_t", "cauchy", "exponential", "gamma", "inv_gamma")


def correlation_factor(correlations: Array, size: int) -> Array:
    """The Cholesky factors [..., size, size] of correlations in brms's order."""
    matrix = np.zeros((*correlations.shape[:-1], size, size)) + np.eye(size)
    matrix[..., *np.tril_indices(size, -1)] = correlations
    return np.linalg.cholesky(matrix)


def fixed_factor(model: Model, term: GroupTerm) -> Array | None:
    """The Cholesky factor of a term's correlations, or None if they are free."""
    if term.cor_key is None:
        return np.eye(len(term.sds))
    prior = model.priors[term.cor_key]
    return correlation_factor(np.array(prior.args), len(term.sds)) if prior.kind == "constant" else None


class Layout:
    def __init__(self, model: Model) -> None:
        self.model = model
        self.rows = rows_of(model)
        self.terms = [model.groups[column.term] for column in self.rows.columns if column.coefficient == 0]
        self.scales = [
            "sigma",
            "nu",
            "shape",
            *(sd for term in self.terms for sd in term.sds),
            *model.hyperscales,
        ]
        parameters = set(model.parameters)
        self.free_scales = [name for name in self.scales if name in parameters]
        self.correlations = [name for term in self.terms for name in term.cors if name in parameters]
        self.effects = [
            name
            for term in self.terms
            for place in range(len(term.sds))
            for name in term.effects[place :: len(term.sds)]
        ]

    def data(self, coordinates: Coordinates) -> dict[str, Any]:
        parts = self._response() | self._coefficients() | self._groups() | self._scales()
        return parts | self._coordinates(coordinates)

    def _response(self) -> dict[str, Any]:
        model, rows = self.model, self.rows
        continuous = model.family in ("gaussian", "student")
        return {
            "family": _FAMILIES.index(model.family) + 1,
            "N": len(rows.y),
            "N_folded": rows.folded,
            "has_se": int(model.se is not None),
            "y": rows.y if continuous else [],
            "counts": [] if continuous else rows.y.astype(int),
            "trials": [] if model.trials is None else model.trials.astype(int),
            "se": [] if model.se is None else model.se,
            "offsets": rows.offset,
        }

    def _coefficients(self) -> dict[str, Any]:
        priors = dict(enumerate(self.model.coefficient_priors, 1))
        normal = {
            at: prior for at, prior in priors.items() if prior.kind == "normal" and not prior.scale_name
        }
        student = {at: prior for at, prior in priors.items() if prior.kind in ("student_t", "cauchy")}
        return {
            "K": len(priors),
            "X": self.rows.X,
            "K_normal": len(normal),
            "normal_at": list(normal),
            "normal_args": np.reshape([(p.loc, p.scale) for p in normal.values()], (-1, 2)).T,
            "K_student": len(student),
            "student_at": list(student),
            "student_args": np.reshape([(p.df, p.loc, p.scale) for p in student.values()], (-1, 3)).T,
            "H": len(self.model.hyperscales),
            "K_shrunk": [len(block) for block in coefficient_blocks(self.model)[1:]],
        }

    def _first_effects(self) -> Array:
        """Where each column starts in Stan's `r`, counting from 1."""
        return np.cumsum([1, *(column.levels for column in self.rows.columns)])[:-1]

    def _groups(self) -> dict[str, Any]:
        columns = self.rows.columns
        factors = np.zeros((len(columns), len(columns)))
        etas, end = [], 0
        for term in self.terms:
            span = slice(end, end := end + len(term.sds))
            factor = fixed_factor(self.model, term)
            factors[span, span] = 0 if factor is None else factor
            etas.append(self.model.priors[str(term.cor_key)].args[0] if factor is None else 0.0)
        effects = [first + column.index for first, column in zip(self._first_effects(), columns, strict=True)]
        return {
            "G": len(self.terms),
            "term_levels": [len(term.levels) for term in self.terms],
            "term_columns": [len(term.sds) for term in self.terms],
            "lkj_eta": etas,
            "C": len(columns),
            "M": len(self.effects),
            "P": len(self.correlations),
            "fixed_factors": factors,
            "Z_values": np.ravel([column.z for column in columns], order="F"),
            "Z_effects": np.ravel(effects, order="F"),
        }

    def _scale_base(self, name: str) -> float:
        prior = self.model.priors.get(name)
        return prior.args[0] if prior and prior.kind == "constant" else float(name == "nu")

    def _scales(self) -> dict[str, Any]:
        priors = [self.model.priors[name] for name in self.free_scales]
        return {
            "scale_base": [self._scale_base(name) for name in self.scales],
            "S": len(priors),
            "scale_at": [self.scales.index(name) + 1 for name in self.free_scales],
            "scale_prior_kind": [_SCALE_PRIORS.index(prior.kind) for prior in priors],
            "scale_prior_args": [[*prior.args, 0.0, 0.0, 0.0][:3] for prior in priors],
        }

    def _coordinates(self, chosen: Coordinates) -> dict[str, Any]:
        evidence = chosen.evidence
        slope = np.vstack([np.empty((0, len(chosen.origin))), *(told.slope for told in evidence)])
        links = [link for told in evidence for link in told.links]
        first = self._first_effects()
        return {
            "scale_unit": [chosen.units.get(name, 1.0) for name in self.free_scales],
            "scale_width": [chosen.widths.get(name, 1.0) for name in self.free_scales],
            "pilot_sigma": chosen.pilot_sigma,
            "origin": chosen.origin,
            "basis": chosen.basis,
            "shrunk_information": chosen.shrunk_information,
            "shrunk_pull": chosen.shrunk_pull,
            "information": _joined([told.information for told in evidence]),
            "pull": _joined([told.pull for told in evidence]) - slope @ chosen.origin,
            "pull_slope": slope @ chosen.basis,
            "column_links": [len(told.links) for told in evidence],
            "N_links": sum(len(link.weight) for link in links),
            "link_weight": _joined([link.weight for link in links]),
            "link_effect": _joined([first[link.column] + link.parent for link in links]),
        }

    def output_columns(self) -> list[str]:
        """The column of Stan's output behind each parameter."""
        plain = len(coefficient_blocks(self.model)[0])
        variables = {
            "z_b": self.model.coefficients[:plain],
            "shrunk": self.model.coefficients[plain:],
            "z_scale": self.free_scales,
            "cor": self.correlations,
            "r": self.effects,
        }
        columns = {
            name: f"{variable}.{at}"
            for variable, names in variables.items()
            for at, name in enumerate(names, 1)
        }
        return [columns[name] for name in self.model.parameters]

    def finish(self, output: Array, chosen: Coordinates) -> Array:
        """Turn theta and z_scale, in `output[..., parameter]`, into the parameters, in place."""
        for name in self.free_scales:
            scale = output[..., self.model.parameters.index(name)]
            relative = np.exp(chosen.widths.get(name, 1.0) * scale)
            scale[...] = self._scale_base(name) + chosen.units.get(name, 1.0) * relative
        coefficients = output[..., : len(chosen.origin)]
        coefficients[...] = chosen.origin + coefficients @ chosen.basis.T
        if self.model.centred:
            coefficients[..., 0] -= coefficients @ self.rows.means
        return output

    def unconstrain(self, points: Array, plain: Coordinates) -> tuple[Array, Array]:
        """Stan's unconstrained parameters at each point, in plain coordinates, and a log Jacobian.

        Adding the Jacobian turns a density of Stan's constrained parameters into one of the model's.
        """
        model = self.model
        values = model.columns(points)

        def table(names: Any) -> Array:
            return np.reshape([values[name] for name in names], (len(names), len(points))).T

        coefficients = table(model.coefficients)
        if model.centred:
            coefficients[:, 0] += coefficients @ self.rows.means
        blocks = coefficient_blocks(model)
        spreads = np.repeat(table(model.hyperscales), [len(block) for block in blocks[1:]], axis=1)
        spreads = np.column_stack([np.ones((len(points), len(blocks[0]))), spreads])
        z_b = (coefficients - plain.origin) @ plain.basis / spreads
        jacobian = -np.log(spreads).sum(axis=1)

        partials, z_r = [], []
        for term in self.terms:
            size, levels = len(term.sds), len(term.levels)
            factor = fixed_factor(model, term)
            if factor is None:
                factor = correlation_factor(table(term.cors), size)
                i, j = np.tril_indices(size, -1)
                partial = factor[:, i, j] / np.sqrt((1 - np.cumsum(factor**2, axis=2) + factor**2)[:, i, j])
                jacobian -= np.log1p(-(partial**2)) @ (size - 2 - j) / 2
                partials.append(2 * np.arctanh(partial))
            scaled = table(term.sds)[:, :, None] * factor
            effects = table(term.effects).reshape(len(points), levels, size)
            z_r.append(np.linalg.solve(scaled, effects.mT).reshape(len(points), -1))
            jacobian -= levels * np.linalg.slogdet(scaled)[1]
        z_scale = np.log(table(self.free_scales) - [self._scale_base(name) for name in self.free_scales])
        return np.column_stack([z_b, z_scale, *partials, *z_r]), jacobian - z_scale.sum(axis=1)


def _joined(parts: list[Any]) -> Any:
    return np.concatenate(parts) if parts else np.empty(0)
