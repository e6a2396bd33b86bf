"""The fixed list of functions that a formula can call, each behaving as R's does."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trivet.errors import InputError, suggestion
from trivet.model import unsupported
from trivet.model.variables import (
    Basis,
    Factor,
    Floats,
    Numbers,
    Undecided,
    Variable,
    as_factor,
    as_numbers,
    level_text,
    text_factor,
)
from trivet.system import limits
from trivet.tables.dates import look_serial


@dataclass(frozen=True)
class Function:
    """`apply` takes the call's text, for messages, then its arguments by name."""

    apply: Callable[..., Variable]
    parameters: tuple[str, ...] = ("x",)
    required: int = 1
    constants: tuple[str, ...] = ()  # arguments that are lists of plain values, not columns


def lookup(function: str) -> Function:
    if function in ("trials", "se", "cens", "trunc", "weights"):
        raise InputError(f"{function}() goes beside the response, as in y | {function}(n) ~ x.")
    if function in ("s", "ar", "C"):
        raise InputError(f"{function}() must be a term of its own, and not inside a function.")
    if function == "gr":
        raise InputError("gr() goes after a group term's bar, as in (1 | gr(g, cov = A)).")
    if function not in FUNCTIONS and function in unsupported.R_FUNCTIONS:
        raise InputError(
            f"{function}() isn't supported in a formula. Add its result to the table as a column."
        )
    if function not in FUNCTIONS:
        raise InputError(f"A formula can't call {function}().{suggestion(function, filter(None, FUNCTIONS))}")
    return FUNCTIONS[function]


def orthogonal_polynomials(x: Floats, degree: int) -> Floats:
    """Columns of degree 1 and up with unit length, each orthogonal to those before and to a constant."""
    centred = (x - x.mean()) / x.std()
    basis = np.empty((degree + 1, len(x)))
    basis[0] = len(x) ** -0.5
    for power in range(1, degree + 1):
        column = centred * basis[power - 1]
        for _ in range(2):  # the second pass removes what rounding left
            column -= (basis[:power] @ column) @ basis[:power]
        basis[power] = column / np.linalg.norm(column)
    return basis[1:].T


def _elementwise(function: Callable[..., Any], *parameters: str, required: int = 1) -> Function:
    def apply(label: str, **arguments: Variable) -> Variable:
        numbers = {name: as_numbers(value, f"The argument of {label}") for name, value in arguments.items()}
        return Numbers(np.asarray(function(**numbers), dtype=float))

    return Function(apply, ("x", *parameters), required)


def _one(label: str, values: list[Any], kind: type | tuple[type, ...], what: str) -> Any:
    if len(values) != 1 or not isinstance(values[0], kind):
        raise InputError(f"In {label}, {what}.")
    return values[0]


def _texts(values: list[Any]) -> list[str]:
    return [
        str(v).upper() if isinstance(v, bool) else v if isinstance(v, str) else level_text(v) for v in values
    ]


def _factor(label: str, x: Variable, levels: Any = None, labels: Any = None, ordered: Any = None) -> Factor:
    numbers = x.numbers if isinstance(x, Undecided) else x
    if levels is not None and isinstance(numbers, Numbers) and not isinstance(levels[0], str):
        x = Numbers(numbers.values)  # the levels are given as codes, not as value labels
    factor = replace(as_factor(x, label), logical=False, text=False, contrasts=None)
    factor = factor.take(np.ones(len(factor.codes), bool))
    if levels is not None:
        factor = factor.in_order(_texts(levels), label)
    if labels is not None:
        if len(labels) != len(factor.levels):
            raise InputError(f"{label} has {len(labels)} labels for {len(factor.levels)} levels.")
        names = _texts(labels)
        factor = replace(factor, levels=tuple(names)).with_levels(list(dict.fromkeys(names)))
    if ordered is not None:
        factor = replace(factor, ordered=_one(label, ordered, bool, "ordered is TRUE or FALSE"))
    return factor


def _relevel(label: str, x: Variable, ref: list[Any]) -> Factor:
    if isinstance(x, Numbers) or (factor := as_factor(x, label)).ordered:
        raise InputError(f'{label} needs an unordered factor, as in relevel(factor(x), ref = "2").')
    baseline = _one(label, ref, (str, float), "ref is one level")
    if baseline in range(1, len(factor.levels) + 1):  # as in R, a number is a level's position
        baseline = factor.levels[int(baseline) - 1]
    if baseline not in factor.levels:
        raise InputError(f"In {label}, there is no such level.{suggestion(str(baseline), factor.levels)}")
    return factor.with_levels([baseline, *(level for level in factor.levels if level != baseline)])


def _as_numeric(label: str, x: Variable) -> Numbers:
    if isinstance(x, Undecided) and x.numbers:
        return Numbers(x.numbers.values)
    if isinstance(x, Factor) and x.text:
        if words := [level for level in x.levels if not level.isdecimal()]:
            raise InputError(
                f"{label} is undefined for the text {words[0]!r}. Compare it instead: I(x == ...)."
            )
        return Numbers(np.array([*map(float, x.levels), np.nan])[x.codes])
    if isinstance(x, Factor) and not x.logical:  # as in R, a level's position
        return Numbers(np.where(x.missing, np.nan, x.codes + 1))
    if isinstance(x, Numbers) and not x.labels and look_serial(x.values):
        raise InputError(
            f"In {label}, the column holds numbers already, and they may be a spreadsheet's dates. "
            "If so, I(x - 25569) gives the days since 1970. If not, leave out as.numeric()."
        )
    return Numbers(as_numbers(x, label))


def _column(label: str, x: Variable) -> Floats:
    values = as_numbers(x, f"The argument of {label}")
    if not values.ndim:
        raise InputError(f"{label} needs a column, not one number.")
    return values


def _scale(label: str, x: Variable, center: Any = (True,), scale: Any = (True,)) -> Numbers:
    values = _column(label, x)
    centre, spread = (_one(label, v, (bool, float), "give TRUE, FALSE or a number") for v in (center, scale))
    present = values[~np.isnan(values)]
    if centre is True:
        centre = present.sum() / len(present)
    if spread is True:
        spread = np.sqrt(np.sum((present - centre) ** 2) / max(len(present) - 1, 1))
        if not spread > 1e-15 * abs(centre):
            raise InputError(f"{label} is undefined, because its values are all the same.")
    return Numbers((values - centre) / (1 if spread is False else spread))


def _poly(label: str, x: Variable, degree: Any = (1.0,), raw: Any = (False,)) -> Basis:
    values = _column(label, x)
    highest = _one(label, degree, float, "the degree is one whole number")
    if not highest.is_integer() or highest < 1:
        raise InputError(f"In {label}, the degree is a whole number from 1.")
    limits.require(f"columns in {label}", int(highest), limits.MAX_COLUMNS)
    limits.require(f"values in {label}", int(highest) * len(values), limits.MAX_DESIGN_VALUES)
    if _one(label, raw, bool, "raw is TRUE or FALSE"):
        return Basis(values[:, None] ** np.arange(1, highest + 1))
    present = np.isfinite(values)
    if highest >= len(np.unique(values[present])):
        raise InputError(f"In {label}, the degree must be less than the number of distinct values.")
    basis = np.repeat(values[:, None], int(highest), axis=1)
    basis[present] = orthogonal_polynomials(values[present], int(highest))
    return Basis(basis)


def _ifelse(label: str, test: Variable, yes: Variable, no: Variable) -> Variable:
    truth = as_numbers(test, f"The test of {label}")
    if isinstance(yes, Factor) and isinstance(no, Factor) and not (yes.logical or no.logical):
        codes = np.where(truth != 0, yes.codes, np.where(no.missing, -1, no.codes + len(yes.levels)))
        return text_factor(np.where(np.isnan(truth), -1, codes), yes.levels + no.levels)
    chosen = np.where(truth != 0, as_numbers(yes, label), as_numbers(no, label))
    return Numbers(np.where(np.isnan(truth), np.nan, chosen))


def _summary(function: Callable[[Floats], Any]) -> Function:
    def apply(label: str, x: Variable, **options: Any) -> Numbers:
        values = as_numbers(x, f"The argument of {label}")
        if np.isnan(values).any() and options.get("na.rm") != [True]:
            raise InputError(f"{label} is undefined where values are missing. Add na.rm = TRUE.")
        return Numbers(
            np.asarray(function(values[~np.isnan(values)]) if np.isfinite(values).any() else np.nan)
        )

    return Function(apply, ("x", "na.rm"), constants=("na.rm",))


_FACTOR_OPTIONS = ("levels", "labels", "ordered")
FUNCTIONS: dict[str, Function] = {
    "": Function(lambda label, x: x),
    "I": Function(lambda label, x: x),
    "factor": Function(_factor, ("x", *_FACTOR_OPTIONS), constants=_FACTOR_OPTIONS),
    "as.factor": Function(lambda label, x: x if isinstance(x, Factor) and x.contrasts else _factor(label, x)),
    "ordered": Function(
        lambda label, **given: _factor(label, **given, ordered=[True]),
        ("x", "levels", "labels"),
        constants=_FACTOR_OPTIONS,
    ),
    "relevel": Function(_relevel, ("x", "ref"), required=2, constants=("ref",)),
    "as.numeric": Function(_as_numeric),
    "as.integer": Function(lambda label, x: Numbers(np.trunc(_as_numeric(label, x).values))),
    "scale": Function(_scale, ("x", "center", "scale"), constants=("center", "scale")),
    "poly": Function(_poly, ("x", "degree", "raw"), constants=("degree", "raw")),
    "ifelse": Function(_ifelse, ("test", "yes", "no"), required=3),
    "log": _elementwise(lambda x, base=math.e: np.log(x) / np.log(base), "base"),
    **{
        name: _elementwise(lambda x, name=name: getattr(np, name)(x))
        for name in ("log2", "log10", "log1p", "exp", "expm1", "sqrt", "abs", "sin", "cos", "tanh", "floor")
    },
    "pmin": _elementwise(lambda x, y: np.minimum(x, y), "y", required=2),
    "pmax": _elementwise(lambda x, y: np.maximum(x, y), "y", required=2),
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "min": _summary(np.min),
    "max": _summary(np.max),
    "sd": _summary(lambda x: np.sqrt(np.sum((x - x.mean()) ** 2) / (len(x) - 1))),
}
