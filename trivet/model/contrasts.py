"""R's contrasts: by the name of a scheme, as a matrix, through C(), or as saved with a factor."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from trivet.errors import InputError, listing, suggestion
from trivet.model.expressions import bind, constants, flag, number, whole, word
from trivet.model.functions import orthogonal_polynomials
from trivet.model.syntax import Call, Literal, Name, Node, Operation, unbracketed
from trivet.model.variables import Contrasts, Factor, Floats
from trivet.system import limits

C_ARGUMENTS = ("object", "contr", "how.many", "base")


def _numbered(values: Floats, suffixes: Sequence[str] | None = None) -> Contrasts:
    return Contrasts(values, tuple(suffixes or (str(at + 1) for at in range(values.shape[1]))))


def _treatment(levels: Sequence[str], base: int = 1) -> Contrasts:
    if base > len(levels):
        raise InputError(f"The contrasts' base is {base}, but there are only {len(levels)} levels.")
    return Contrasts(np.delete(np.eye(len(levels)), base - 1, axis=1), (*levels[: base - 1], *levels[base:]))


def _helmert(levels: Sequence[str]) -> Contrasts:
    row, column = np.indices((len(levels), len(levels) - 1))
    return _numbered(np.where(row <= column, -1.0, row * (row == column + 1)))


def _polynomial(levels: Sequence[str]) -> Contrasts:
    suffixes = [
        (".L", ".Q", ".C")[degree - 1] if degree < 4 else f"^{degree}" for degree in range(1, len(levels))
    ]
    return Contrasts(orthogonal_polynomials(np.arange(float(len(levels))), len(levels) - 1), tuple(suffixes))


_SCHEMES: Mapping[str, Callable[..., Contrasts]] = {
    "treatment": _treatment,
    "sum": lambda levels: _numbered(np.vstack([np.eye(len(levels) - 1), -np.ones(len(levels) - 1)])),
    "helmert": _helmert,
    "poly": _polynomial,
    "SAS": lambda levels: _treatment(levels, len(levels)),
}


def scheme(name: str, levels: Sequence[str], base: int = 1) -> Contrasts:
    """`sum` or `contr.sum`, and so on."""
    short = name.removeprefix("contr.")
    short = short if short == "SAS" else short.lower()
    if short not in _SCHEMES:
        raise InputError(
            f"The contrasts {name!r} aren't supported, except as a matrix.{suggestion(short, _SCHEMES)}"
        )
    if base > 1 and short != "treatment":
        raise InputError(f"Only treatment contrasts have a base, and not {name}.")
    limits.require("levels in a factor with contrasts", len(levels), limits.MAX_COLUMNS)
    return _treatment(levels, base) if base > 1 else _SCHEMES[short](levels)


def given(value: Any, factor: Factor, label: object) -> Contrasts:
    """A scheme's name, a matrix with a row for each level, or a mapping or data frame of named columns."""
    if isinstance(value, str):
        return scheme(value, factor.levels)
    names = list(map(str, value.keys())) if hasattr(value, "keys") else None
    labels = list(map(str, value.index)) if hasattr(value, "columns") else []
    try:
        values = np.array([value[key] for key in value], float).T if names else np.array(value, float)
    except (TypeError, ValueError):
        raise InputError(
            f'The contrasts of {label} must be a name such as "sum", or a matrix of numbers.'
        ) from None
    if sorted(labels) == sorted(factor.levels):
        values = values[[labels.index(level) for level in factor.levels]]
    elif set(labels) - set(map(str, range(len(labels)))):
        raise InputError(f"The rows of {label}'s contrasts must be its levels, {listing(factor.levels)}.")
    return _completed(_numbered(np.atleast_2d(values.T).T, names), factor, label)


def saved(value: Any, factor: Factor, label: object) -> Contrasts:
    """From an .rds file: a scheme's name, or a matrix's rows with its columns' names."""
    if isinstance(value, str):
        return scheme(value, factor.levels)
    return _numbered(np.array(value[0]), value[1])


def of_call(call: Call, factor: Factor, matrices: Callable[[str], Any]) -> Contrasts:
    """Those that `C(f, ...)` gives its factor."""
    arguments = bind(call, C_ARGUMENTS, required=1)
    node = arguments.get("contr", Name("poly" if factor.ordered else "treatment"))
    if (
        isinstance(node, Name)
        and node.name.removeprefix("contr.") not in _SCHEMES
        and not node.name.startswith("contr.")
    ):
        found = given(matrices(node.name), factor, call)
    elif isinstance(node, Name | Literal):
        found = scheme(word(node), factor.levels, whole(arguments, "base", call, 1))
    else:
        found = _completed(_matrix(node), factor, call)
    count = whole(arguments, "how.many", call, len(found.suffixes))
    return Contrasts(found.values[:, :count], found.suffixes[:count])


def _matrix(node: Node) -> Contrasts:
    """`contr.sum(3) / 2`, `cbind(a = c(...), ...)`, `matrix(c(...), ncol = 2)` or `c(...)`."""
    node = unbracketed(node)
    if isinstance(node, Operation) and node.operators in (("-",), ("/",), ("*",)):
        first, *rest = node.operands
        if node.operators == ("*",) and not isinstance(unbracketed(first), Call):
            first, rest = rest[0], [first]
        if node.operators != ("-",) or not rest:
            inner, by = _matrix(first), number(rest[0]) if rest else -1.0
            with np.errstate(all="ignore"):
                return Contrasts(
                    inner.values / by if node.operators == ("/",) else inner.values * by, inner.suffixes
                )
    if isinstance(node, Call) and node.function.startswith("contr."):
        arguments = bind(node, ("n", "base"), required=1)
        limits.require(f"levels in {node}", count := whole(arguments, "n", node, 2), limits.MAX_COLUMNS)
        return scheme(
            node.function, [str(at + 1) for at in range(max(count, 2))], whole(arguments, "base", node, 1)
        )
    try:
        if isinstance(node, Call) and node.function == "cbind":
            names = [key or "" for key in node.keywords] if any(node.keywords) else None
            return _numbered(
                np.column_stack([np.array(constants(part), float) for part in node.operands]), names
            )
        if isinstance(node, Call) and node.function == "matrix":
            arguments = bind(node, ("data", "nrow", "ncol", "byrow"), required=1)
            values = np.array(constants(arguments["data"]), float)
            rows = whole(arguments, "nrow", node, len(values) // whole(arguments, "ncol", node, 1))
            return _numbered(values.reshape(rows, -1, order="C" if flag(arguments, "byrow", node) else "F"))
        return _numbered(np.array(constants(node), float)[:, None])
    except ValueError:
        raise InputError(f"{node} isn't a matrix of contrasts.") from None


def _completed(found: Contrasts, factor: Factor, label: object) -> Contrasts:
    """As in R, too few columns are made up with orthogonal ones."""
    levels, shape = len(factor.levels), found.values.shape
    if (
        len(shape) != 2
        or shape[0] != levels
        or not 0 < shape[1] < levels
        or not np.isfinite(found.values).all()
    ):
        raise InputError(
            f"The contrasts of {label} need a row of numbers for each of its {levels} levels "
            f"({listing(factor.levels)}), and at most {levels - 1} column{'s' * (levels > 2)}."
        )
    with_constant = np.column_stack([np.ones(levels), found.values])
    if np.linalg.matrix_rank(with_constant) <= shape[1]:
        raise InputError(f"The contrasts of {label} are collinear, with each other or with the intercept.")
    values = np.column_stack(
        [found.values, np.linalg.qr(with_constant, mode="complete").Q[:, shape[1] + 1 :]]
    )
    if found.suffixes == _numbered(found.values).suffixes:
        return _numbered(values)
    return Contrasts(values, (*found.suffixes, *[""] * (levels - 1 - shape[1])))
