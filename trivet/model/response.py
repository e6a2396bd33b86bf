"""Holds the response to what its family requires."""

from dataclasses import dataclass

import numpy as np

from trivet.errors import InputError, listing, suggestion
from trivet.model.families import BINARY, CATEGORY
from trivet.model.family_syntax import Choice
from trivet.model.formula import Formula
from trivet.model.frame import Frame
from trivet.model.syntax import Name, Node, walk
from trivet.model.variables import Factor, Floats, Numbers, Undecided, as_factor, as_numbers
from trivet.system import limits


@dataclass(frozen=True)
class Response:
    y: Floats
    notes: tuple[str, ...] = ()
    numeric: bool = True  # whether it was numbers, and not a factor
    categories: tuple[str, ...] = ()  # what the codes from 1 stand for


def read_response(formula: Formula, choice: Choice, frame: Frame) -> Response:
    label, family = f"The response {formula.response}", choice.family
    if not any(isinstance(node, Name) for node in walk(formula.response)):
        raise InputError(f"{label} doesn't depend on any column.")
    if family.response == BINARY:
        return _binary(formula, frame)
    if family.name == "cumulative":
        return _ordinal(formula.response, frame)
    if family.name == "categorical":
        return _nominal(formula.response, frame, choice.reference)

    variable = frame.on_kept_rows(formula.response)
    if isinstance(variable, Factor) and len(variable.levels) == 2 and not variable.logical:
        raise InputError(
            f"{label} has two levels, {listing(map(repr, variable.levels))}: use the family bernoulli."
        )
    y = as_numbers(variable, label)
    wording = f"{label} of a {family.name} model must be {family.response.wording}"
    frame.refuse(~family.response.allows(y), y, wording)
    return Response(y)


def _ordinal(name: Node, frame: Frame) -> Response:
    variable = frame.on_kept_rows(name)
    if isinstance(variable, Factor) and (variable.ordered or frame.has_levels(name)):
        factor, every = _with_rows(variable), as_factor(frame.on_all_rows(name), name).levels
        empty = [repr(level) for level in every if level not in factor.levels]
    else:
        if isinstance(variable, Factor) and not (variable.text and all(map(str.isdecimal, variable.levels))):
            raise InputError(
                f"The response {name} of a cumulative model needs an order. List its levels under [levels], "
                f"lowest first, from {listing(map(repr, variable.levels))}."
            )
        if isinstance(variable, Factor):
            y = np.array(variable.levels, float)[variable.codes]
        else:
            y = as_numbers(
                (variable.numbers or variable) if isinstance(variable, Undecided) else variable, name
            )
        wording = f"The response {name} of a cumulative model must be {CATEGORY.wording}"
        frame.refuse(~CATEGORY.allows(y), y, f"{wording} (or else write ordered({name}))")
        limits.require(f"categories of {name}", int(y.max()), limits.MAX_COLUMNS)
        factor = as_factor(Numbers(y), name)
        empty = [str(code) for code in range(1, int(y.max())) if str(code) not in factor.levels]
    if empty:
        raise InputError(
            f"The response {name} has no rows in the categor{'ies' if len(empty) > 1 else 'y'} "
            f"{listing(empty)}, so the data can't place a threshold there. "
            f"To use only the categories that have rows, write ordered({name})."
        )
    return _categories(name, factor, f"The categories of {name} are {' < '.join(factor.levels)}.")


def _nominal(name: Node, frame: Frame, reference: str | None) -> Response:
    variable = frame.on_kept_rows(name)
    if isinstance(variable, Undecided) and not variable.groups:
        raise InputError(variable.problem)
    factor = _with_rows(as_factor(variable, name))
    if reference is not None:
        if reference not in factor.levels:
            raise InputError(
                f"refcat is {reference!r}, which {name} never is.{suggestion(reference, factor.levels)}"
            )
        factor = factor.with_levels([reference, *(level for level in factor.levels if level != reference)])
    return _categories(name, factor, f"Each category of {name} is set against {factor.levels[0]!r}.")


def _with_rows(factor: Factor) -> Factor:
    return factor.take(~factor.missing)


def _categories(name: Node, factor: Factor, note: str) -> Response:
    if len(np.unique(factor.codes)) < 2:
        raise InputError(f"The response {name} needs two categories or more, but is the same in every row.")
    limits.require(f"categories of {name}", len(factor.levels), limits.MAX_COLUMNS)
    return Response(factor.codes.astype(float) + 1, (note,), False, factor.levels)


def _binary(formula: Formula, frame: Frame) -> Response:
    """As in brms, the second of two levels is the outcome predicted."""
    name = formula.response
    variable = frame.on_kept_rows(name)
    if not isinstance(variable, Factor):
        y = as_numbers(variable, name)
        other = (y != 0) & (y != 1)
        if not other.any():
            label = variable.labels.get(1) if isinstance(variable, Numbers) else None
            note = f"The model predicts the probability that {name} is 1{f' ({label})' if label else ''}."
            return Response(y, (note,))
        hint = f" (for two other codes, write factor({name}))" if len(np.unique(y)) == 2 else ""
        frame.refuse(other, y, f"The response {name} of a bernoulli model must be 0 or 1{hint}")
    factor = as_factor(variable, name)
    if len(factor.levels) != 2:
        raise InputError(
            f"The response {name} of a bernoulli model needs two levels, but has {len(factor.levels)}: "
            f"{listing(map(repr, factor.levels))}."
        )
    note = (
        f"The model predicts the probability that {name} is {factor.levels[1]!r}, not {factor.levels[0]!r}."
    )
    return Response(factor.codes.astype(float), (note,), numeric=False)
