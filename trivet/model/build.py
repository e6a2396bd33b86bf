"""From a table and a formula to a model's arrays."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from trivet.errors import InputError, listing, suggestion
from trivet.model import unsupported
from trivet.model.additions import read_additions, require_taken
from trivet.model.autoregression import Autoregression
from trivet.model.design import Covariate, Design
from trivet.model.families import Family
from trivet.model.family_syntax import Choice, read_family
from trivet.model.formula import Formula, read_formula
from trivet.model.frame import Frame
from trivet.model.group_terms import group_terms
from trivet.model.names import suffix
from trivet.model.predictor import Predictor
from trivet.model.response import Response, read_response
from trivet.model.right_side import RightSide
from trivet.model.smooths import smooths
from trivet.model.syntax import Node
from trivet.model.variables import Factor, Floats, Undecided, as_numbers
from trivet.system import limits


@dataclass(frozen=True)
class Built:
    fields: dict[str, Any]  # the model's, other than its name, formula and priors
    numbers: Floats | None  # the response, unless it is a factor


def build(
    text: str,
    table: pd.DataFrame,
    written: str,
    levels: Mapping[str, Sequence[Any]],
    contrasts: Mapping[str, Any],
    data2: Mapping[str, Any],
) -> Built:
    choice = read_family(written)
    family = choice.family
    formula = read_formula(text, [name for name in table.columns if name])
    require_taken(formula, family)
    frame = Frame(table, formula, levels, contrasts, data2)
    response = read_response(formula, choice, frame)
    additions = read_additions(formula, family, frame, response.y)
    sides = _sides(formula, family, response)

    variables = {node: frame.predictor(node) for node in formula.predictors}
    fixed = {name: Design(side.fixed, variables, side.reserved_intercept) for name, side in sides.items()}
    varying = [
        (name, group, Design(group.terms, variables)) for name, side in sides.items() for group in side.groups
    ]
    designs = [*fixed.values(), *(design for _, _, design in varying)]
    width = sum(len(design.names) for design in designs)
    limits.require("values in the design (rows × columns)", frame.rows * width, limits.MAX_DESIGN_VALUES)
    terms = group_terms(varying, frame)
    predictors = {
        name: replace(
            _predictor(name, side, fixed[name], choice, response, frame),
            groups=tuple(term for term in terms if term.feeds[0] == name),
        )
        for name, side in sides.items()
    }
    if not width and not any(one.coefficients for one in predictors.values()):
        raise InputError("The formula has no coefficients to estimate.")

    absent = {"mu", *sides, *["sigma"] * ("se" in formula.additions and "sigma" not in formula.flags)}
    fields = {
        "family": family.name,
        "y": response.y,
        "categories": response.categories,
        **additions,
        "predictors": predictors,
        "ar": _autoregression(formula, choice, frame),
        "auxiliary": tuple(one.name for one in family.parameters if one.name not in absent),
        "_dropped": frame.dropped,
        "_baselines": {key: level for design in designs for key, level in design.baselines.items()},
        "_notes": (
            *table.attrs.get("reading_notes", ()),
            *choice.notes,
            *response.notes,
            *_notes(frame, variables),
        ),
    }
    return Built(fields, response.y if response.numeric else None)


def _sides(formula: Formula, family: Family, response: Response) -> dict[str, RightSide]:
    """Each predictor's formula. In a categorical model, mu's stands for each category that has none."""
    means = ["mu"]
    if family.name == "categorical":
        means = ["mu" + re.sub(r"[\W_]", "", label) for label in response.categories[1:]]
        if len({"mu", *means}) <= len(means):
            raise InputError(
                f"The categories {listing(map(repr, response.categories))} need names that differ in their "
                "letters or digits, since brms's names keep only those."
            )
    others = [one.name for one in family.parameters[1:]]
    for name in (*formula.sides, *formula.constants):
        if name not in ("mu", *means, *others):
            hint = suggestion(name, [*(set(means) - {"mu"}), *others])
            raise InputError(f"A {family.name} model has no parameter {name} for bf() to set.{hint}")
        if name == "sigma" and "se" in formula.additions and "sigma" not in formula.flags:
            raise InputError("With se() there is no sigma for bf() to set. Write se(..., sigma = TRUE).")
    found = {name: formula.sides.get(name, formula.sides["mu"]) for name in means}
    return found | {name: formula.sides[name] for name in formula.sides if name in others}


def _predictor(
    name: str, side: RightSide, design: Design, choice: Choice, response: Response, frame: Frame
) -> Predictor:
    """All but the group terms."""
    X, coefficients = design.matrix(frame.rows), tuple(f"b{suffix(name)}_{one}" for one in design.names)
    centred, thresholds = side.fixed.intercept and side.centre, tuple[str, ...]()
    if (choice.family.name, name) == ("cumulative", "mu"):
        if not centred:
            raise InputError(
                "A cumulative model's thresholds are its intercepts, so they can't be removed or uncentred."
            )
        X, coefficients, centred = X[:, 1:], coefficients[1:], False
        thresholds = tuple(f"b_Intercept[{number}]" for number in range(1, len(response.categories)))
    free, penalised = smooths(side.smooths, name, frame)
    return Predictor(
        choice.links[choice.family.parameter(name).name],
        np.column_stack([X, *free.values()]) if free else X,
        (*coefficients, *free),
        centred,
        np.sum([frame.numbers(node) for node in side.offsets], axis=0) if side.offsets else None,
        smooths=penalised,
        uncentred=len(free),
        thresholds=thresholds,
    )


def _autoregression(formula: Formula, choice: Choice, frame: Frame) -> Autoregression | None:
    family, ar = choice.family, formula.sides["mu"].ar
    if any(side.ar for name, side in formula.sides.items() if name != "mu" or family.name == "categorical"):
        raise unsupported.refusal("ar() anywhere but in the formula of a single mu")
    if ar is None:
        return None
    if (
        ar.stationary
        and family.residuals
        and (formula.additions or (family.name, choice.links["mu"]) != ("gaussian", "identity"))
    ):
        raise unsupported.refusal(
            "ar(cov = TRUE) with the family student, a link or an addition to the response"
        )
    if family.residuals and "se" in formula.additions:
        raise unsupported.refusal("ar() beside se()")
    series = frame.grouping(ar.series, "ar()").codes if ar.series else np.zeros(frame.rows, np.int64)
    time = np.arange(frame.rows, dtype=float) if ar.time is None else _times(ar.time, frame)
    if ar.order >= np.bincount(series).max():
        raise InputError(
            f"ar() with p = {ar.order} needs a series of more than {ar.order} row{'s' * (ar.order > 1)}."
        )
    limits.require("lags in ar()", ar.order, limits.MAX_COLUMNS)
    limits.require("values in ar() (rows × lags)", frame.rows * ar.order, limits.MAX_DESIGN_VALUES)
    if not family.residuals:
        limits.require("latent errors for ar()", frame.rows, limits.MAX_GROUP_EFFECTS)
    found = Autoregression.of(series, time, ar.order, not family.residuals, ar.stationary)
    before = found.previous[:, 0]
    frame.refuse(
        (before >= 0) & (time == time[before]),
        time,
        f"In ar(), {ar.time} must differ from the other times of its series (which gr names)",
    )
    return found


def _times(node: Node, frame: Frame) -> Floats:
    variable = frame.on_kept_rows(node)
    if isinstance(variable, Undecided) and variable.numbers:
        return variable.numbers.values
    return variable.codes.astype(float) + 1 if isinstance(variable, Factor) else as_numbers(variable, node)


def _notes(frame: Frame, variables: Mapping[Node, Covariate]) -> list[str]:
    notes = [
        f"{node} is ordered ({' < '.join(variable.levels)}), so it has polynomial contrasts, as in R."
        if variable.ordered and variable.contrasts.suffixes[0] == ".L"
        else f"{node} has its own contrasts, for the levels {listing(variable.levels)} in that order."
        for node, variable in variables.items()
        if isinstance(variable, Factor) and variable.contrasts
    ]
    notes += dict.fromkeys(frame.notes)
    if frame.dropped:
        total = frame.dropped + frame.rows
        counts = listing(f"{name}: {count:,}" for name, count in frame.missing.items())
        notes.append(f"Dropped {frame.dropped:,} of {total:,} rows with missing values ({counts}).")
    return notes
