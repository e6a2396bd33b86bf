"""Arithmetic on columns, as `--map` writes it. It is parsed into a tree, and never given to Python to run."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trivet.errors import InputError

_TOKEN = re.compile(
    r"\s*(?:(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)"
    r"|(?P<name>(?:[^\W\d][\w.:|]*|`[^`]+`)(?:\[[^\]]*\])?)|(?P<sign>\*\*|\S))"
)
_MOST_TOKENS = 200


def _logit(x: Any) -> Any:
    return np.log(x / (1 - x))


def _inv_logit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


_OPERATIONS: dict[str, Callable[..., Any]] = {
    **{"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power},
    **{"sqrt": np.sqrt, "log": np.log, "exp": np.exp, "logit": _logit, "inv_logit": _inv_logit},
    **{"tanh": np.tanh, "atanh": np.arctanh, "abs": np.abs},
}
_INVERSES = {"log": "exp", "logit": "inv_logit", "tanh": "atanh"}
_INVERSES |= {inverse: function for function, inverse in _INVERSES.items()}
_TOTALS: dict[str, Any] = {"sum": np.sum, "mean": np.mean}  # of an array
FUNCTIONS = [name for name in (*_OPERATIONS, *_TOTALS) if len(name) > 1]


@dataclass(frozen=True)
class Reference:
    """A column, an array, or some of its elements. A `total` is of them all."""

    name: str
    indices: tuple[str, ...] = ()
    total: str = ""

    def __str__(self) -> str:
        return self.name + (f"[{','.join(self.indices)}]" if self.indices else "")


@dataclass(frozen=True)
class Operation:
    function: str
    operands: tuple["Expression", ...]


type Expression = float | Reference | Operation


def parse(text: str) -> Expression:
    tokens = [(found.lastgroup, found[0].strip().replace("**", "^")) for found in _TOKEN.finditer(text)][::-1]

    def refuse(reason: str) -> InputError:
        return InputError(f"--map can't read {text!r}: {reason}.")

    def taking(*signs: str) -> str | None:
        return tokens.pop()[1] if tokens and tokens[-1][1] in signs else None

    def chain(signs: tuple[str, str], part: Callable[[], Expression]) -> Expression:
        tree = part()
        while sign := taking(*signs):
            tree = Operation(sign, (tree, part()))
        return tree

    def terms() -> Expression:
        return chain(("+", "-"), lambda: chain(("*", "/"), signed))

    def signed() -> Expression:
        if taking("-"):
            return Operation("*", (-1.0, signed()))
        base = atom()
        return Operation("^", (base, signed())) if taking("^") else base

    def closed() -> Expression:
        inner = terms()
        if not taking(")"):
            raise refuse("a bracket isn't closed")
        return inner

    def atom() -> Expression:
        if taking("("):
            return closed()
        kind, word = tokens.pop() if tokens else (None, "its end")
        if kind == "number":
            return float(word)
        if kind != "name":
            raise refuse(f"a name or a number should come before {word}")
        if not taking("("):
            name, _, inside = word.replace("`", "").removesuffix("]").partition("[")
            return Reference(name, tuple(index.strip() for index in inside.split(",") if inside))
        if word not in FUNCTIONS:
            raise refuse(f"it has no function {word}, only {', '.join(FUNCTIONS)}")
        inner = closed()
        if word not in _TOTALS:
            return Operation(word, (inner,))
        if not isinstance(inner, Reference) or inner.indices or inner.total:
            raise refuse(f"{word}() takes the name of an array")
        return Reference(inner.name, (), word)

    if len(tokens) > _MOST_TOKENS:
        raise refuse("it is too long")
    tree = terms()
    if tokens:
        raise refuse(f"an operator should come before {tokens[-1][1]}")
    return tree


def references(tree: Expression) -> Iterator[Reference]:
    if isinstance(tree, Reference):
        yield tree
    for operand in tree.operands if isinstance(tree, Operation) else ():
        yield from references(operand)


def evaluate(tree: Expression, values: Mapping[Reference, np.ndarray]) -> Any:
    """Each of `values` is [draw, element]."""
    if isinstance(tree, Operation):
        return _OPERATIONS[tree.function](*(evaluate(operand, values) for operand in tree.operands))
    if isinstance(tree, Reference):
        return _TOTALS[tree.total](values[tree], axis=1, keepdims=True) if tree.total else values[tree]
    return tree


def solved(side: Expression, other: Expression, unknown: Reference) -> Expression | None:
    """`unknown` from `side = other`, where it occurs once in `side`. A root is the positive one."""
    while isinstance(side, Operation):
        place = next(at for at, operand in enumerate(side.operands) if unknown in references(operand))
        rest = side.operands[-1 - place]
        match side.function, place:
            case "+" | "*", _:
                other = Operation("-" if side.function == "+" else "/", (other, rest))
            case "-" | "/", 0:
                other = Operation("+" if side.function == "-" else "*", (other, rest))
            case "-" | "/", 1:
                other = Operation(side.function, (rest, other))
            case "^", 0:
                other = Operation("^", (other, Operation("/", (1.0, rest))))
            case "^", 1:
                other = Operation("/", (Operation("log", (other,)), Operation("log", (rest,))))
            case "sqrt", _:
                other = Operation("^", (other, 2.0))
            case function, _ if function in _INVERSES:
                other = Operation(_INVERSES[function], (other,))
            case _:
                return None
        side = side.operands[place]
    return None if unknown.total else other
