"""What follows the response's bar: trials(), se(), cens(), trunc() and weights(), as one value a row."""

import numpy as np

from trivet.errors import InputError, listing
from trivet.model.families import COUNT, FAMILIES, Family
from trivet.model.formula import Formula
from trivet.model.frame import Frame
from trivet.model.variables import Factor, Floats, Undecided, as_factor, as_numbers

_CODES = {"left": -1, "none": 0, "right": 1, "interval": 2}
_CODES_WORDING = "left, none, right or interval, or -1, 0, 1 or 2 for those"


def require_taken(formula: Formula, family: Family) -> None:
    for addition in ("trials", "se"):
        if addition in formula.additions and not getattr(family, addition):
            takers = " or ".join(name for name, other in FAMILIES.items() if getattr(other, addition))
            raise InputError(f"{addition}() needs the family {takers}, not {family.name}.")
    if not family.censorable and formula.additions.keys() & {"cens", "lb", "ub"}:
        raise InputError(f"A {family.name} model can't have cens() or trunc().")


def read_additions(formula: Formula, family: Family, frame: Frame, y: Floats) -> dict[str, Floats | None]:
    """The model's fields for them."""
    given = formula.additions
    found: dict[str, Floats | None] = dict.fromkeys(
        ("trials", "se", "censoring", "y2", "lb", "ub", "weights")
    )
    greatest = np.full(len(y), family.response.upper)
    if family.trials:
        if "trials" not in given:
            raise InputError(
                f"A {family.name} model needs the number of trials: {formula.response} | trials(n) ~ ... "
                "For a response of 0s and 1s, use the family bernoulli."
            )
        found["trials"] = greatest = frame.numbers(given["trials"])
        frame.refuse(~COUNT.allows(greatest), greatest, f"trials({given['trials']}) must be {COUNT.wording}")
        frame.refuse(
            y > greatest, y, f"The response {formula.response} can't exceed trials({given['trials']})"
        )
    if "se" in given:
        found["se"] = se = frame.numbers(given["se"])
        frame.refuse(
            se < 0 if "sigma" in formula.flags else se <= 0, se, f"se({given['se']}) must be positive"
        )
    if "weights" in given:
        weights = frame.numbers(given["weights"])
        frame.refuse(weights < 0, weights, f"weights({given['weights']}) must be 0 or more")
        if not weights.any():
            raise InputError(f"weights({given['weights']}) is 0 in every row.")
        found["weights"] = weights / weights.mean() if "scale" in formula.flags else weights
    if "cens" in given:
        found |= _censoring(formula, family, frame, y, greatest)
    found |= _truncation(formula, family, frame, y, greatest)
    if cause := _outweighs_truncation(found):
        frame.notes.append(
            f"As in brms, {cause}. The likelihood can then grow without limit far from the data, so the "
            "posterior may be improper and chains may run away."
        )
    return found


def _outweighs_truncation(found: dict[str, Floats | None]) -> str | None:
    """Why a row's term may fall more slowly than the truncation's mass, by which it is divided."""
    codes, weights = found["censoring"], found["weights"]
    for bound, code in ((found["lb"], -1), (found["ub"], 1)):
        if bound is not None and codes is not None and (np.isfinite(bound) & (codes == code)).any():
            return "a censored row's range isn't cut at trunc()'s bound"
        if bound is not None and weights is not None and (np.isfinite(bound) & (weights < 1)).any():
            return "weights below 1 don't multiply trunc()'s term"
    return None


def _censoring(
    formula: Formula, family: Family, frame: Frame, y: Floats, greatest: Floats
) -> dict[str, Floats]:
    node = formula.additions["cens"]
    variable = frame.on_kept_rows(node)
    if isinstance(variable, Undecided) or (isinstance(variable, Factor) and not variable.logical):
        factor = as_factor(variable, node)
        if wrong := [level for level in factor.levels if _code(level) is None]:
            raise InputError(f"cens({node}) must be {_CODES_WORDING}, but has {listing(map(repr, wrong))}.")
        codes = np.array([_code(level) for level in factor.levels], float)[factor.codes]
    else:
        codes = as_numbers(variable, node)
    frame.refuse(~np.isin(codes, list(_CODES.values())), codes, f"cens({node}) must be {_CODES_WORDING}")
    frame.refuse(
        (codes == 1) & (y >= greatest),
        y,
        "A right-censored response is known to be above its value, which must be below the greatest possible",
    )
    if not (intervals := codes == 2).any():
        return {"censoring": codes} if codes.any() else {}
    if "y2" not in formula.additions:
        raise InputError(
            f"cens({node}) has the code 2, for an interval, so it needs the intervals' upper ends: "
            f"cens({node}, y2). If 1 means censored and 2 an event, as in R's survival package, "
            f"write cens(2 - {node})."
        )
    end = formula.additions["y2"]
    y2 = np.where(intervals, frame.loose_numbers(end), y)
    frame.refuse(intervals & ~(y2 > y), y2, f"An interval's upper end {end} must be above the response")
    possible = np.isfinite(y2) & (y2 <= greatest) & (y2 == np.floor(y2) if family.response.whole else True)
    frame.refuse(~possible, y2, f"An interval's upper end {end} must be a value that the response could take")
    return {"censoring": codes, "y2": y2}


def _code(level: str) -> int | None:
    """brms takes any abbreviation."""
    return next(
        (code for name, code in _CODES.items() if name.startswith(level.lower()) or level == str(code)), None
    )


def _truncation(
    formula: Formula, family: Family, frame: Frame, y: Floats, greatest: Floats
) -> dict[str, Floats]:
    """A bound that cuts nothing off becomes infinite."""
    given, label = formula.additions, f"The response {formula.response}"
    lb, ub = (
        frame.loose_numbers(given[key]) if key in given else np.full(len(y), end)
        for key, end in (("lb", -np.inf), ("ub", np.inf))
    )
    crossed = ~(lb < ub)
    rule = f"The bounds of trunc() cross: lb must be below ub ({ub[crossed.argmax()]:.15g})"
    frame.refuse(crossed, lb, rule)
    frame.refuse(y < lb, y, f"{label} can't be below trunc()'s lb")
    frame.refuse(y > ub, y, f"{label} can't be above trunc()'s ub")
    if family.response.whole:
        for key, bound in (("lb", lb), ("ub", ub)):
            frame.refuse(bound != np.floor(bound), bound, f"trunc()'s {key} must be a whole number")
    if family.base:
        rule = f"In a {family.name} model any lb cuts off the zeros, so it must be above 0 or left out"
        frame.refuse(np.isfinite(lb) & (lb <= 0), lb, rule)
    found = {
        "lb": np.where(lb > family.response.lower, lb, -np.inf),
        "ub": np.where(ub < greatest, ub, np.inf),
    }
    return {key: bound for key, bound in found.items() if np.isfinite(bound).any()}
