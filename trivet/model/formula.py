"""A brms formula taken apart: the response and its additions, and the right side for each parameter."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from trivet.errors import InputError
from trivet.model import unsupported
from trivet.model.expressions import bind, flag, is_shorthand, number, word
from trivet.model.right_side import RightSide, is_call, is_grouping, read_right_side
from trivet.model.syntax import Call, Name, Node, Operation, is_bar, parse_formula

# What may follow the response's bar: the arguments, and how many are required.
_ADDITIONS = {
    "trials": (("x",), 1),
    "se": (("x", "sigma"), 1),
    "cens": (("x", "y2"), 1),
    "trunc": (("lb", "ub"), 0),
    "weights": (("x", "scale"), 1),
}
_FLAGS = ("sigma", "scale")


@dataclass(frozen=True)
class Formula:
    response: Node
    additions: Mapping[str, Node]  # trials, se, cens, y2, lb, ub and weights
    flags: frozenset[str]  # se()'s sigma and weights()'s scale, where TRUE
    sides: Mapping[str, RightSide]  # by the family's parameter, with mu first
    constants: Mapping[str, float] = field(default_factory=dict)  # as in bf(y ~ x, nu = 4)
    rotated: bool = False  # whether it asks for decomp = "QR"

    @property
    def reserved_intercept(self) -> bool:
        return any(side.reserved_intercept for side in self.sides.values())

    @property
    def predictors(self) -> list[Node]:
        return list(dict.fromkeys(node for side in self.sides.values() for node in side.predictors))

    @property
    def groupings(self) -> list[Node]:
        return [factor for side in self.sides.values() for group in side.groups for factor in group.factors]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys([*self.needed, *columns_of([self.additions.get("y2")])]))

    @property
    def needed(self) -> list[str]:
        """The columns in which a gap drops its row. Only censored intervals need their second ends."""
        additions = [node for name, node in self.additions.items() if name != "y2"]
        others = [node for side in self.sides.values() for node in side.others]
        return columns_of([self.response, *additions, *self.predictors, *others, *self.groupings])

    @property
    def categories(self) -> list[str]:
        """The columns that are grouping factors, or are wrapped in factor()."""
        wrapped = [node for node in self.predictors if isinstance(node, Call) and is_grouping(node)]
        return columns_of([*self.groupings, *wrapped])


def read_formula(text: str, columns: Sequence[str] = ()) -> Formula:
    """Parse a formula for a table with these columns."""
    text = re.sub(r"\bbrms::(?=(bf|lf|brmsformula)\()", "", text)
    unsupported.refuse_in_formula(text)
    if "~" not in text:
        raise InputError(
            f"The formula {text!r} needs a ~ between the response and the predictors, as in y ~ x."
        )
    (main, *others), options = _formulas(parse_formula(text))
    if len(main.operands) < 2:
        raise InputError("The formula needs a response before the ~, as in y ~ x.")
    left, right = main.operands
    response, additions = left.operands if is_bar(left) else (left, None)
    if is_call(response, "cbind"):
        raise unsupported.refusal("cbind()", "several responses (a binomial model is y | trials(n))")
    on_the_left = columns_of([left])
    rest = tuple(name for name in columns if name not in on_the_left)
    sides = {"mu": read_right_side(right, response, rest)}
    for other in others:
        names = _summands(other.operands[0])
        if not all(isinstance(name, Name) for name in names):
            raise InputError(f"In bf(), {other} must start with a parameter of the family, as in sigma ~ x.")
        for name in map(str, names):
            if name in sides or name in options:
                raise InputError(f"bf() has two formulas for {name}.")
            sides[name] = read_right_side(other.operands[1], response, rest)
    whole = Call((), "bf", ())
    sides["mu"] = replace(sides["mu"], centre=flag(options, "center", whole, default=True))
    decomposition = word(options.get("decomp", Name("none")))
    constants = {
        name: _constant(name, node) for name, node in options.items() if name not in ("center", "decomp")
    }
    if decomposition not in ("none", "QR"):
        raise InputError(f'In bf(), decomp is "none" or "QR", not {decomposition}.')
    return Formula(response, *_additions(additions), sides, constants, decomposition == "QR")


def columns_of(nodes: Sequence[Node | None]) -> list[str]:
    """The columns that these expressions read. `raw = T` reads none, and nor do C()'s contrasts."""
    found: dict[str, None] = {}
    for node in filter(None, nodes):
        if isinstance(node, Name):
            found[node.name] = None
        keywords = node.keywords if isinstance(node, Call) else [None] * len(node.operands)
        pairs = list(zip(keywords, node.operands, strict=True))[: 1 if is_call(node, "C") else None]
        found |= dict.fromkeys(columns_of([part for key, part in pairs if not (key and is_shorthand(part))]))
    return list(found)


def _is_formula(node: Node) -> bool:
    return isinstance(node, Operation) and node.operators == ("~",)


def _summands(node: Node) -> tuple[Node, ...]:
    return node.operands if isinstance(node, Operation) and set(node.operators) == {"+"} else (node,)


def _formulas(node: Node) -> tuple[list[Node], dict[str, Node]]:
    """The formulas and other arguments in `y ~ x`, `bf(y ~ x, sigma ~ z)` or `bf(y ~ x) + lf(sigma ~ z)`."""
    if _is_formula(node):
        return [node], {}
    formulas, options = [], {}
    for at, call in enumerate(_summands(node)):
        main = is_call(call, "bf") or is_call(call, "brmsformula")
        if main and at:
            raise unsupported.refusal("A second bf()", "multivariate models")
        if not isinstance(call, Call) or not (is_call(call, "lf") if at else main):
            raise InputError(f"Write the formula as y ~ x or bf(y ~ x, sigma ~ z), without {call}.")
        for key, part in zip(call.keywords, call.operands, strict=True):
            if key in (None, "formula") and _is_formula(part):
                formulas.append(part)
            elif key and main:
                options[key] = part
            else:
                raise InputError(
                    f"{call.function}() takes formulas such as sigma ~ z, but not {key or part}."
                )
    if not formulas:
        raise InputError("bf() needs a formula, as in bf(y ~ x).")
    return formulas, {key: part for key, part in options.items() if key != "nl"}


def _constant(name: str, node: Node) -> float:
    if name == "family":
        raise InputError("Give the family by itself, and not inside bf().")
    if name not in unsupported.PRIOR_CLASSES or isinstance(node, Name | Call) or _is_formula(node):
        raise unsupported.refusal(f"bf()'s argument {name} = {node}")
    return number(node)


def _additions(node: Node | None) -> tuple[dict[str, Node], frozenset[str]]:
    """What follows the bar in `y | trials(n)` or `y | cens(c) + weights(w)`."""
    found: dict[str, Node] = {}
    seen, flags = set(), set()
    for part in () if node is None else _summands(node):
        name = part.function.removeprefix("resp_") if isinstance(part, Call) else ""
        if not isinstance(part, Call) or name not in _ADDITIONS or name in seen:
            choices = ", ".join(f"{name}()" for name in _ADDITIONS)
            raise InputError(f"After the response's |, trivet takes one each of {choices}, but not {part}.")
        seen.add(name)
        arguments = bind(part, *_ADDITIONS[name])
        flags |= {key for key in _FLAGS if flag(arguments, key, part)}
        found |= {name if key == "x" else key: value for key, value in arguments.items() if key not in _FLAGS}
    return found, frozenset(flags)
