"""R's algebra of model terms: `a * b` is `a + b + a:b`, `a / b` is `a + a:b`, and so on."""

from dataclasses import dataclass

from trivet.errors import InputError
from trivet.model.syntax import Call, Literal, Name, Node, Operation, is_bar, unbracketed
from trivet.system import limits

type Term = tuple[Node, ...]  # the variables that are multiplied together
type _Sets = list[frozenset[Node]]


@dataclass(frozen=True)
class Terms:
    terms: tuple[Term, ...]  # main effects first, then interactions by their order
    intercept: bool

    @property
    def variables(self) -> list[Node]:
        return list(dict.fromkeys(variable for term in self.terms for variable in term))

    def rewritten(self, kept: list[Term]) -> "Terms":
        """These terms as a new formula, as brms writes one: `b + a:b` then calls its interaction `b:a`."""
        position = {variable: at for at, variable in enumerate(Terms(tuple(kept), True).variables)}
        return Terms(tuple(tuple(sorted(term, key=position.__getitem__)) for term in kept), self.intercept)


def expand(node: Node, others: tuple[str, ...] = ()) -> Terms:
    """The terms of a formula's right side, where `.` stands for the columns `others`."""
    expansion = _Expansion(others)
    sets = sorted(expansion.of(node), key=len)
    terms = (tuple(sorted(variables, key=expansion.position.__getitem__)) for variables in sets)
    return Terms(tuple(terms), expansion.intercept)


class _Expansion:
    def __init__(self, others: tuple[str, ...]) -> None:
        self.others = others
        self.position: dict[Node, int] = {}
        self.intercept = True

    def of(self, node: Node, adding: bool = True) -> _Sets:
        node = unbracketed(node)
        if isinstance(node, Literal):
            if node.value not in (0, 1):
                raise InputError(
                    f"{node} isn't a term. Arithmetic goes inside I(), as in I(2 * x), "
                    "and an unusual column name in backticks."
                )
            self.intercept = bool(node.value) == adding
            return []
        if node == Name(".") and self.others:
            return [term for name in self.others for term in self.variable(Name(name))]
        if isinstance(node, Name | Call) or is_bar(node):
            return self.variable(node)
        if node.operators[0] in ("+", "-"):
            return self.sum(node, adding)
        if node.operators[0] == "^":
            return self.power(node, adding)
        if node.operators[0] in (":", "*", "/", "%in%"):
            return self.product(node, adding)
        raise InputError(f"Put {node} inside I() to use it as a term.")

    def variable(self, node: Node) -> _Sets:
        self.position.setdefault(node, len(self.position))
        return [frozenset([node])]

    def sum(self, node: Operation, adding: bool) -> _Sets:
        signs = node.operators if len(node.operands) == 1 else ("+", *node.operators)
        found: dict[frozenset[Node], None] = {}
        for sign, operand in zip(signs, node.operands, strict=True):
            if sign == "+":
                found |= dict.fromkeys(self.of(operand, adding))
                _require_few(len(found))
            else:
                for term in self.of(operand, not adding):
                    found.pop(term, None)
        return list(found)

    def power(self, node: Operation, adding: bool) -> _Sets:
        base, exponent = self.of(node.operands[0], adding), node.operands[1]
        order = exponent.value if isinstance(exponent, Literal) else None
        if not isinstance(order, float) or not order.is_integer() or order < 2:
            raise InputError(
                f"In {node}, ^ crosses terms and needs a whole number from 2. For a power use I({node})."
            )
        found = base
        for _ in range(min(int(order), len(base)) - 1):
            found = _interactions(base, found)
        return found

    def product(self, node: Operation, adding: bool) -> _Sets:
        left, right = (self.of(operand, adding) for operand in node.operands)
        if not left or not right:
            raise InputError(f"{node} isn't a term. For arithmetic use I({node}).")
        match node.operators[0]:
            case ":":
                found = _interactions(left, right)
            case "*":
                found = left + right + _interactions(left, right)
            case "/":
                found = left + _interactions([frozenset().union(*left)], right)
            case _:
                found = _interactions(left, [frozenset().union(*right)])
        return list(dict.fromkeys(found))


def _interactions(left: _Sets, right: _Sets) -> _Sets:
    found: dict[frozenset[Node], None] = {}
    for first in left:
        found |= dict.fromkeys(first | second for second in right)
        _require_few(len(found))
    return list(found)


def _require_few(terms: int) -> None:
    limits.require("terms in the formula", terms, limits.MAX_COLUMNS)
