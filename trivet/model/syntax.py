"""R's expressions as trees: parsing them, and writing them back as R would, for parameter names."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any

from trivet.errors import InputError
from trivet.model.names import normalised, number_text
from trivet.system import limits

type Node = Name | Literal | Call | Operation


@dataclass(frozen=True)
class Name:
    name: str
    operands = ()
    depth = 0

    def __str__(self) -> str:
        return self.name if re.fullmatch(r"([^\W\d_]|\.)[\w.]*", self.name) else f"`{self.name}`"


@dataclass(frozen=True)
class Literal:
    value: float | str | bool
    spelling: str
    operands = ()
    depth = 0

    def __str__(self) -> str:
        return self.spelling


@dataclass(frozen=True)
class _Branch:
    operands: tuple[Node, ...]
    depth: int = field(init=False, compare=False)

    def __post_init__(self) -> None:
        depth = 1 + max((operand.depth for operand in self.operands), default=0)
        limits.require("levels of nesting in an expression", depth, limits.MAX_FORMULA_DEPTH)
        object.__setattr__(self, "depth", depth)


@dataclass(frozen=True)
class Call(_Branch):
    """A function's call. Plain brackets are a call to the function named ""."""

    function: str
    keywords: tuple[str | None, ...]  # one for each operand

    def __str__(self) -> str:
        pairs = zip(self.keywords, self.operands, strict=True)
        return f"{self.function}({', '.join(f'{key} = {node}' if key else str(node) for key, node in pairs)})"


@dataclass(frozen=True)
class Operation(_Branch):
    """One operator before one operand, or operators between operands. Only sums have more than two."""

    operators: tuple[str, ...]

    def __str__(self) -> str:
        first, *rest = self.operands
        if not rest:
            return f"{self.operators[0]}{first}"
        spaced = (sign if sign in ("^", ":", "/") else f" {sign} " for sign in self.operators)
        return str(first) + "".join(f"{sign}{node}" for sign, node in zip(spaced, rest, strict=True))


def walk(node: Node) -> Iterator[Node]:
    yield node
    for operand in node.operands:
        yield from walk(operand)


def unbracketed(node: Node) -> Node:
    return unbracketed(node.operands[0]) if isinstance(node, Call) and not node.function else node


def is_bar(node: Node) -> bool:
    return isinstance(node, Operation) and node.operators[0] in ("|", "||")


def parse_formula(text: str) -> Node:
    """An expression that may have a `~`, as `y ~ x` and `bf(y ~ x, sigma ~ z)` do."""
    return _parse(text, "formula")


def parse_expression(text: str) -> Node:
    return _parse(text, "expression")


def _parse(text: str, start: str) -> Any:
    from lark import UnexpectedInput, UnexpectedToken

    limits.require("characters in a formula or prior", len(text), limits.MAX_FORMULA_LENGTH)
    text = normalised(text)
    try:
        return _parser().parse(text, start=start)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            problem = "it ends too soon. Is a bracket or a term missing?"
        else:
            at = error.pos_in_stream or 0
            problem = f"{text[at : at + 20]!r} is unexpected, at character {at + 1}."
            if start == "formula":
                problem += " A column name with spaces or symbols goes in backticks: `my column`."
        raise InputError(
            f"Can't read {text if len(text) < 200 else text[:200] + '...'!r}: {problem}"
        ) from None


@cache
def _parser() -> Any:
    from lark import Lark

    grammar = files(__package__).joinpath("formula.lark").read_text(encoding="utf-8")
    return Lark(grammar, parser="lalr", start=["formula", "expression"], transformer=_Builder())


class _Builder:
    """Turns each of the grammar's rules, as it is matched, into a node."""

    def keyword(self, sides: list[Any]) -> tuple[Any, ...]:
        return tuple(sides)

    def expression(self, parts: list[Node]) -> Node:
        return parts[0]

    formula = expression

    def number(self, tokens: list[str]) -> Node:
        digits = tokens[0].removesuffix("L")
        return Literal(float(digits), number_text(float(digits)) + tokens[0][len(digits) :])

    def text(self, tokens: list[str]) -> Node:
        return Literal(tokens[0][1:-1], f'"{tokens[0][1:-1]}"')

    def name(self, tokens: list[str]) -> Node:
        word = str(tokens[0])
        return Literal(word == "TRUE", word) if word in ("TRUE", "FALSE") else Name(word.strip("`"))

    def brackets(self, parts: list[Node]) -> Node:
        return Call((parts[0],), "", (None,))

    def call(self, parts: list[Any]) -> Node:
        arguments = [part if isinstance(part, tuple) else (None, part) for part in parts[1:] if part]
        keywords = tuple(key and str(key) for key, _ in arguments)
        return Call(tuple(node for _, node in arguments), str(parts[0]), keywords)

    def unary(self, parts: list[Any]) -> Node:
        return Operation((parts[1],), (str(parts[0]),))

    def binary(self, parts: list[Any]) -> Node:
        return Operation(tuple(parts[::2]), tuple(str(sign).replace("**", "^") for sign in parts[1::2]))

    sum = binary
