"""From a table and a formula to a model's arrays."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from trivet.errors import InputError, listing
from trivet.model.design import Covariate, Design
from trivet.model.formula import GroupFormula, read_formula
from trivet.model.frame import Frame
from trivet.model.groups import GroupTerm, crossed
from trivet.model.names import brms_name
from trivet.model.predictor import Predictor
from trivet.model.response import read_family, read_response
from trivet.model.syntax import Node
from trivet.model.variables import Factor, Undecided, as_factor
from trivet.system import limits
from trivet.tables.grid import column_name


def build(
    text: str, table: pd.DataFrame, written: str, levels: Mapping[str, Sequence[Any]]
) -> dict[str, Any]:
    """The model's fields other than its name, formula and priors."""
    family, link = read_family(written)
    formula = read_formula(text, [name for name in table.columns if name])
    frame = Frame(table, formula, {column_name(name): order for name, order in levels.items()})
    response = read_response(formula, family, frame)
    variables = {node: frame.predictor(node) for node in formula.predictors}
    fixed = Design(formula.fixed, variables, formula.reserved_intercept)
    varying = [Design(group.terms, variables) for group in formula.groups]
    width = sum(len(design.names) for design in (fixed, *varying))
    if not width:
        raise InputError("The formula has no coefficients to estimate.")
    limits.require("values in the design (rows × columns)", frame.rows * width, limits.MAX_DESIGN_VALUES)

    groups = _group_terms(formula.groups, varying, frame)
    offset = np.sum([frame.numbers(node) for node in formula.offsets], axis=0) if formula.offsets else None
    names = tuple(f"b_{name}" for name in fixed.names)
    mu = Predictor(link, fixed.matrix(frame.rows), names, formula.fixed.intercept, offset, groups)
    absent = {"mu", "sigma"} if formula.se and not formula.sigma_beside_se else {"mu"}
    return {
        "family": family.name,
        "y": response.y,
        "trials": response.trials,
        "se": response.se,
        "predictors": {"mu": mu},
        "auxiliary": tuple(one.name for one in family.parameters if one.name not in absent),
        "_dropped": frame.dropped,
        "_baselines": {k: level for design in (fixed, *varying) for k, level in design.baselines.items()},
        "_notes": (*table.attrs.get("reading_notes", ()), *response.notes, *_notes(frame, variables)),
    }


def _group_terms(
    formulas: Sequence[GroupFormula], designs: list[Design], frame: Frame
) -> tuple[GroupTerm, ...]:
    terms: list[GroupTerm] = []
    effects = 0
    for formula, design in zip(formulas, designs, strict=True):
        name = brms_name(formula.label)
        factor = crossed([_grouping(node, frame) for node in formula.factors], name)
        siblings = [term for term in terms if term.factor == name]
        if repeated := [c for term in siblings for c in term.coefficients if c in design.names]:
            raise InputError(
                f"{repeated[0]} varies by {name} in two group terms. A term has an intercept unless it "
                f"starts with 0, as in (0 + x | {name})."
            )
        effects += len(factor.levels) * len(design.names)
        limits.require("group effects (levels × coefficients)", effects, limits.MAX_GROUP_EFFECTS)
        key = None
        if formula.correlated and len(design.names) > 1:
            limits.require(
                f"correlated coefficients for {name}", len(design.names), limits.MAX_GROUP_COEFFICIENTS
            )
            earlier = sum(term.correlated for term in siblings)
            key = f"cor_{name}__{earlier + 1}" if earlier else f"cor_{name}"
        matrix = design.matrix(frame.rows)
        terms.append(GroupTerm(name, factor.levels, factor.codes, design.names, matrix, key is not None, key))
    return tuple(terms)


def _grouping(node: Node, frame: Frame) -> Factor:
    variable = frame.on_kept_rows(node)
    if isinstance(variable, Undecided) and not variable.groups:
        raise InputError(variable.problem)
    factor = as_factor(variable, node)
    return Factor(factor.codes, factor.levels).take(~factor.missing)


def _notes(frame: Frame, variables: Mapping[Node, Covariate]) -> list[str]:
    notes = [
        f"{node} is ordered ({' < '.join(variable.levels)}), so it has polynomial contrasts, as in R."
        for node, variable in variables.items()
        if isinstance(variable, Factor) and variable.ordered
    ]
    if frame.dropped:
        total = frame.dropped + frame.rows
        counts = listing(f"{name}: {count:,}" for name, count in frame.missing.items())
        notes.append(f"Dropped {frame.dropped:,} of {total:,} rows with missing values ({counts}).")
    return notes
