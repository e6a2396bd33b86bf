"""Design matrices by R's rules: a factor has treatment contrasts, unless it has its own."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from math import prod

import numpy as np

from trivet.errors import InputError
from trivet.model.names import brms_name
from trivet.model.syntax import Node
from trivet.model.terms import Term, Terms
from trivet.model.variables import Basis, Factor, Floats, Numbers
from trivet.system import limits

type Covariate = Numbers | Factor | Basis


@dataclass(frozen=True)
class _Coding:
    """The columns that one variable brings to one term."""

    node: Node
    variable: Covariate
    contrasts: bool  # for a factor: one column fewer than it has levels

    @property
    def suffixes(self) -> list[str]:
        variable = self.variable
        if not isinstance(variable, Factor):
            width = variable.values.shape[1] if isinstance(variable, Basis) else 1
            return [str(degree + 1) for degree in range(width)] if width > 1 else [""]
        if self.contrasts and variable.contrasts:
            return list(variable.contrasts.suffixes)
        return list(variable.levels[self.contrasts :])

    def columns(self) -> Iterator[Floats]:
        variable = self.variable
        if not isinstance(variable, Factor):
            yield from variable.values.reshape(len(variable.values), -1).T
            return
        count = len(variable.levels)
        if self.contrasts and variable.contrasts:
            for scores in variable.contrasts.values.T:
                yield scores[variable.codes]
        else:
            for code in range(self.contrasts, count):
                yield (variable.codes == code).astype(float)


class Design:
    """A design matrix's plan, whose size is known before it is filled."""

    def __init__(self, terms: Terms, variables: Mapping[Node, Covariate], reserved_intercept: bool = False):
        for node in terms.variables:
            if isinstance(factor := variables[node], Factor) and len(factor.levels) < 2:
                raise InputError(
                    f"{node} has only the level {factor.levels[0]!r}, so it can't be a predictor."
                )
        self._intercept = terms.intercept
        self._terms = list(_codings(terms, variables, terms.intercept or reserved_intercept))
        widths = [prod(len(coding.suffixes) for coding in term) for term in self._terms]
        if widths:
            widest = ":".join(str(coding.node) for coding in self._terms[widths.index(max(widths))])
            what = f"design columns ({max(widths):,} of them from {widest})"
            limits.require(what, sum(widths) + self._intercept, limits.MAX_COLUMNS)
        self.names = ("Intercept",) * self._intercept + tuple(
            brms_name(":".join(reversed(parts)))
            for term in self._terms
            for parts in product(*([f"{c.node}{suffix}" for suffix in c.suffixes] for c in reversed(term)))
        )

    @property
    def baselines(self) -> dict[str, str]:
        """The reference level of each factor that is coded by treatment contrasts."""
        return {
            str(coding.node): coding.variable.levels[0]
            for term in self._terms
            for coding in term
            if isinstance(coding.variable, Factor) and coding.contrasts and not coding.variable.contrasts
        }

    def matrix(self, rows: int) -> Floats:
        matrix = np.ones((rows, len(self.names)))
        columns = (column for term in self._terms for column in _products(term))
        with np.errstate(over="ignore", invalid="ignore"):
            for at, column in enumerate(columns, start=self._intercept):
                if not np.abs(column).max() <= 1e100:
                    raise InputError(f"The values of {self.names[at]} are too large. Rescale its columns.")
                matrix[:, at] = column
        return matrix


def _codings(terms: Terms, variables: Mapping[Node, Covariate], constant: bool) -> Iterator[list[_Coding]]:
    """A factor takes contrasts where the rest of its term is already in the model, within an earlier term.

    With no constant in the model, the first factor stands in for it and keeps all its levels.
    """
    earlier: list[set[Node]] = [set()]
    for term in terms.terms:
        codings = []
        for node in term:
            is_factor = isinstance(variables[node], Factor)
            contrasts = is_factor and constant and _covered(term, node, earlier)
            constant |= is_factor
            codings.append(_Coding(node, variables[node], contrasts))
        earlier.append(set(term))
        yield codings


def _covered(term: Term, node: Node, earlier: list[set[Node]]) -> bool:
    rest = set(term) - {node}
    return any(rest <= other for other in earlier)


def _products(term: list[_Coding]) -> Iterator[Floats]:
    """An interaction's columns, with the first variable changing fastest."""
    *before, last = term
    for column in last.columns():
        if before:
            yield from (column * other for other in _products(before))
        else:
            yield column
