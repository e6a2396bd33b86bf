"""Evaluates an expression's tree. It reaches columns and the listed functions, and nothing else."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from trivet.errors import InputError, suggestion
from trivet.model import functions
from trivet.model.syntax import Call, Literal, Name, Node, Operation
from trivet.model.variables import (
    Factor,
    Numbers,
    Undecided,
    Variable,
    as_factor,
    as_numbers,
    level_text,
    logical,
)

_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
    "%%": np.mod,
    "%/%": np.floor_divide,
}
_TESTS: dict[str, Callable[..., Any]] = {
    "==": np.equal,
    "!=": np.not_equal,
    "<": np.less,
    "<=": np.less_equal,
    ">": np.greater,
    ">=": np.greater_equal,
    "&": np.logical_and,
    "|": np.logical_or,
}


def evaluate(node: Node, columns: Mapping[str, Variable]) -> Variable:
    """Undefined results, such as log(-1), are left as NaN or infinity for the caller to locate."""
    with np.errstate(all="ignore"):
        match node:
            case Name(name):
                if name not in columns:
                    raise InputError(f"{node} isn't a number.")
                return columns[name]
            case Literal(bool(truth)):
                return logical(np.asarray(truth), np.asarray(False))
            case Literal(str(text)):
                return Factor(np.asarray(0), (text,))
            case Literal(number):
                return Numbers(np.asarray(number))
            case Call():
                function = functions.lookup(node.function)
                arguments = {
                    key: constants(part) if key in function.constants else evaluate(part, columns)
                    for key, part in bind(node, function.parameters, function.required).items()
                }
                return function.apply(str(node), **arguments)
            case Operation():
                return _operate(node, columns)


def bind(call: Call, parameters: tuple[str, ...], required: int) -> dict[str, Node]:
    """A call's arguments by name. As in R, keywords are matched first and the rest go by position."""
    given = list(zip(call.keywords, call.operands, strict=True))
    bound = {key: node for key, node in given if key}
    for key in bound:
        if key not in parameters:
            raise InputError(f"In {call}, the argument {key!r} isn't supported.{suggestion(key, parameters)}")
    free = [name for name in parameters if name not in bound]
    bound |= zip(free, (node for key, node in given if not key), strict=False)
    if len(bound) != len(given) or any(name not in bound for name in parameters[:required]):
        raise InputError(f"{call} has the wrong arguments. It takes {', '.join(parameters)}.")
    return bound


def is_shorthand(node: Node) -> bool:
    return node in (Name("T"), Name("F"))


def constants(node: Node) -> list[Any]:
    """The plain values in `2`, `-1/3`, `"a"`, `TRUE`, `1:3` or `c(...)`."""
    if isinstance(node, Literal):
        return [node.value]
    if is_shorthand(node):
        return [node == Name("T")]
    if isinstance(node, Call) and node.function == "c" and node.operands:
        return [value for operand in node.operands for value in constants(operand)]
    if isinstance(node, Operation) and node.operators == (":",):
        start, end = (number(operand) for operand in node.operands)
        if not abs(end - start) <= 10_000:
            raise InputError(f"The range {node} is too long.")
        step = 1 if end >= start else -1
        return [start + step * count for count in range(int(abs(end - start)) + 1)]
    return [number(node)]


def number(node: Node) -> float:
    return float(as_numbers(evaluate(node, {"Inf": Numbers(np.asarray(np.inf))}), node))


def flag(arguments: Mapping[str, Node], name: str, call: Call, default: bool = False) -> bool:
    """One of a call's bound arguments, which is TRUE or FALSE."""
    text = str(arguments.get(name, str(default).upper()))
    if text not in ("TRUE", "T", "FALSE", "F"):
        raise InputError(f"In {call.function}(), {name} is TRUE or FALSE, not {text}.")
    return text.startswith("T")


def whole(arguments: Mapping[str, Node], name: str, call: Call, default: int) -> int:
    """One of a call's bound arguments, which is a count."""
    value = number(arguments[name]) if name in arguments else float(default)
    if not value.is_integer() or value < 1:
        raise InputError(f"In {call}, {name} must be a whole number from 1.")
    return int(value)


def word(node: Node) -> str:
    """What R's functions take with or without quotes, such as a link."""
    return str(node).strip('"')


def _operate(node: Operation, columns: Mapping[str, Variable]) -> Variable:
    first, *rest = node.operands
    sign = node.operators[0]
    left = evaluate(first, columns)
    if not rest:
        values = as_numbers(left, first)
        return (
            logical(values == 0, np.isnan(values)) if sign == "!" else Numbers(_ARITHMETIC[sign](0, values))
        )
    if sign == "%in%":
        return _among(left, first, constants(rest[0]))
    if sign in ("==", "!="):
        for subject, other in ((first, rest[0]), (rest[0], first)):
            if isinstance(other, Literal) and isinstance(other.value, str):
                found = _among(evaluate(subject, columns), subject, [other.value])
                return logical((found.codes == 1) == (sign == "=="), found.missing)
    values = as_numbers(left, first)
    for sign, operand in zip(node.operators, rest, strict=True):
        right = as_numbers(evaluate(operand, columns), operand)
        if sign in _TESTS:
            return logical(_TESTS[sign](values, right), np.isnan(values) | np.isnan(right))
        if sign not in _ARITHMETIC:
            raise InputError(f"The operator {sign} can't be used in {node}.")
        values = _ARITHMETIC[sign](values, right)
    return Numbers(np.asarray(values))


def _among(variable: Variable, label: Node, wanted: list[Any]) -> Factor:
    """Which rows hold one of these values. A level that no row has is taken for a slip."""
    numbers = variable.numbers if isinstance(variable, Undecided) else variable
    if isinstance(numbers, Numbers) and not any(isinstance(value, str) for value in wanted):
        return logical(np.isin(numbers.values, wanted), numbers.missing)
    factor = as_factor(variable, label)
    levels = [value if isinstance(value, str) else level_text(value) for value in wanted]
    for level in levels:
        if level not in factor.levels:
            raise InputError(f"{label} is never {level!r}.{suggestion(level, factor.levels)}")
    return logical(~factor.with_levels(levels).missing, factor.missing)
