"""Builds a model's group terms, joining those that `|ID|` ties together."""

from collections.abc import Sequence

import numpy as np

from trivet.errors import InputError
from trivet.model import matrices
from trivet.model.design import Design
from trivet.model.frame import Frame
from trivet.model.groups import GroupTerm
from trivet.model.names import brms_name
from trivet.model.right_side import GroupFormula
from trivet.system import limits

type Piece = tuple[str, GroupFormula, Design]  # one bar of the formula for the parameter that comes first


def group_terms(pieces: Sequence[Piece], frame: Frame) -> tuple[GroupTerm, ...]:
    tied: dict[str | int, list[Piece]] = {}
    for at, piece in enumerate(pieces):
        tied.setdefault(piece[1].tie or at, []).append(piece)
    terms: list[GroupTerm] = []
    effects = 0
    for together in tied.values():
        formula = _shared_formula([formula for _, formula, _ in together])
        name = brms_name(formula.label)
        factor = frame.grouping(formula.factors, name)
        columns = [(parameter, column) for parameter, _, design in together for column in design.names]
        siblings = [term for term in terms if term.factor == name]
        taken = {pair for term in siblings for pair in zip(term.feeds, term.coefficients, strict=True)}
        own = [(parameter, column) for parameter, _, design in together for column in set(design.names)]
        if repeated := [pair[1] for pair in columns if pair in taken or own.count(pair) > 1]:
            raise InputError(
                f"{repeated[0]} varies by {name} in two group terms. A term has an intercept unless it "
                f"starts with 0, as in (0 + x | {name})."
            )
        effects += len(factor.levels) * len(columns)
        limits.require("group effects (levels × coefficients)", effects, limits.MAX_GROUP_EFFECTS)
        key = covariance = None
        if formula.correlated and len(columns) > 1:
            limits.require(f"correlated coefficients for {name}", len(columns), limits.MAX_GROUP_COEFFICIENTS)
            earlier = sum(term.correlated for term in siblings)
            key = f"cor_{name}__{earlier + 1}" if earlier else f"cor_{name}"
        if formula.covariance:
            covariance = matrices.covariance(
                frame.matrix(formula.covariance), formula.covariance, factor.levels, name
            )
        Z = np.hstack([design.matrix(frame.rows) for _, _, design in together])
        feeds, coefficients = zip(*columns, strict=True)
        terms.append(
            GroupTerm(
                name, factor.levels, factor.codes, coefficients, Z, key is not None, key, feeds, covariance
            )
        )
    return tuple(terms)


def _shared_formula(formulas: Sequence[GroupFormula]) -> GroupFormula:
    first = formulas[0]
    if len({(one.label, one.correlated, one.covariance) for one in formulas}) > 1:
        raise InputError(
            f"The group terms with the ID {first.tie} must have the same grouping factor, the same cov, and "
            "all | or all ||."
        )
    return first
