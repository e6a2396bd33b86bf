"""Reads a family as brms writes it, and holds the response to what the family requires."""

import re
from dataclasses import dataclass
from difflib import get_close_matches

import numpy as np

from trivet.errors import InputError, listing, suggestion
from trivet.model import unsupported
from trivet.model.families import BINARY, COUNT, FAMILIES, Family
from trivet.model.formula import Formula
from trivet.model.frame import Frame
from trivet.model.syntax import Name, walk
from trivet.model.variables import Factor, Floats, Numbers, as_factor, as_numbers


@dataclass(frozen=True)
class Response:
    y: Floats
    trials: Floats | None
    se: Floats | None
    notes: tuple[str, ...]


def read_family(text: str) -> tuple[Family, str]:
    """The family and its link, from `poisson`, `poisson()` or `poisson(link = "log")`."""
    code = re.sub(r"""["'\s]|\b(brms|stats)::""", "", text)
    code = re.sub(r"^brmsfamily\((?:family=)?([\w.]+),?", r"\1(", code)
    written = re.fullmatch(r"([\w.]+)(?:\((.*)\))?", code)
    name = written[1].lower() if written else text
    for short, full in (("^normal$", "gaussian"), ("^zi_", "zero_inflated_"), ("^hu_", "hurdle_")):
        name = re.sub(short, full, name)
    if not written or name not in FAMILIES:
        meant = get_close_matches(name, {*FAMILIES, *unsupported.FAMILIES}, n=1)
        slip = bool(meant) and meant[0] in FAMILIES
        raise InputError(f"The family {text!r} isn't supported.{suggestion(name * slip, FAMILIES)}")
    if other := re.search(r"\b(?!link=)(\w+)=", written[2] or ""):
        raise InputError(f"The argument {other[1]} of {name}() isn't supported.")
    links = FAMILIES[name].parameter("mu").links
    link = (written[2] or "").removeprefix("link=") or links[0]
    if link not in links:
        raise InputError(
            f"The link {link!r} isn't supported: {name} models use the {' or '.join(links)} link."
        )
    return FAMILIES[name], link


def read_response(formula: Formula, family: Family, frame: Frame) -> Response:
    label = f"The response {formula.response}"
    if not any(isinstance(node, Name) for node in walk(formula.response)):
        raise InputError(f"{label} doesn't depend on any column.")
    for addition in ("trials", "se"):
        if getattr(formula, addition) and not getattr(family, addition):
            takers = " or ".join(name for name, other in FAMILIES.items() if getattr(other, addition))
            raise InputError(f"{addition}() needs the family {takers}, not {family.name}.")
    if family.response == BINARY:
        return _binary(formula, frame)

    variable = frame.on_kept_rows(formula.response)
    if isinstance(variable, Factor) and len(variable.levels) == 2 and not variable.logical:
        raise InputError(
            f"{label} has two levels, {listing(map(repr, variable.levels))}: use the family bernoulli."
        )
    y = as_numbers(variable, label)
    trials = se = None
    wording = f"{label} of a {family.name} model must be {family.response.wording}"
    frame.refuse(~family.response.allows(y), y, wording)
    if family.trials:
        if not formula.trials:
            raise InputError(
                f"A {family.name} model needs the number of trials: {formula.response} | trials(n) ~ ... "
                "For a response of 0s and 1s, use the family bernoulli."
            )
        trials = frame.numbers(formula.trials)
        frame.refuse(~COUNT.allows(trials), trials, f"trials({formula.trials}) must be {COUNT.wording}")
        frame.refuse(y > trials, y, f"{label} can't exceed trials({formula.trials})")
    if formula.se:
        se = frame.numbers(formula.se)
        wrong = se < 0 if formula.sigma_beside_se else se <= 0
        frame.refuse(wrong, se, f"se({formula.se}) must be positive")
    return Response(y, trials, se, ())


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
            return Response(y, None, None, (note,))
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
    return Response(factor.codes.astype(float), None, None, (note,))
