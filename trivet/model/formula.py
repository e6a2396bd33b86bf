"""A brms formula taken apart: the response and its additions, the terms, the offsets and the group terms."""

from collections.abc import Sequence
from dataclasses import dataclass

from trivet.errors import InputError
from trivet.model import unsupported
from trivet.model.expressions import bind, is_shorthand
from trivet.model.names import english_order
from trivet.model.syntax import Call, Literal, Name, Node, Operation, is_bar, parse_formula, unbracketed, walk
from trivet.model.terms import Term, Terms, expand

INTERCEPT = Name("Intercept")


@dataclass(frozen=True)
class GroupFormula:
    """`(terms | a:b)`, where `factors` are a and b."""

    terms: Terms
    factors: Term
    correlated: bool

    @property
    def label(self) -> str:
        """The factors' columns, whether or not they are wrapped in factor()."""
        return ":".join(next(n.name for n in walk(factor) if isinstance(n, Name)) for factor in self.factors)


@dataclass(frozen=True)
class Formula:
    response: Node
    trials: Node | None
    se: Node | None
    sigma_beside_se: bool
    fixed: Terms
    offsets: tuple[Node, ...]
    groups: tuple[GroupFormula, ...]

    @property
    def reserved_intercept(self) -> bool:
        """Whether this is `0 + Intercept + ...`, which makes the intercept an ordinary coefficient."""
        return not self.fixed.intercept and INTERCEPT in self.fixed.variables

    @property
    def predictors(self) -> list[Node]:
        slopes = [variable for group in self.groups for variable in group.terms.variables]
        return list(dict.fromkeys(self.fixed.variables + slopes))

    @property
    def columns(self) -> list[str]:
        factors = [factor for group in self.groups for factor in group.factors]
        return _columns([self.response, self.trials, self.se, *self.predictors, *self.offsets, *factors])

    @property
    def categories(self) -> list[str]:
        """The columns that are grouping factors, or are wrapped in factor()."""
        factors = [factor for group in self.groups for factor in group.factors]
        wrapped = [node for node in self.predictors if isinstance(node, Call) and _is_grouping(node)]
        return _columns([*factors, *wrapped])


def read_formula(text: str, columns: Sequence[str] = ()) -> Formula:
    """Parse a formula for a table with these columns."""
    unsupported.refuse_in_formula(text)
    if "~" not in text:
        raise InputError(
            f"The formula {text!r} needs a ~ between the response and the predictors, as in y ~ x."
        )
    left, right = parse_formula(text)
    if left is None:
        raise InputError("The formula needs a response before the ~, as in y ~ x.")
    response, additions = left.operands if is_bar(left) else (left, None)
    trials, se, sigma_beside_se = _additions(additions)

    on_the_left = _columns([left])
    everything = expand(right, tuple(name for name in columns if name not in on_the_left))
    plain, offsets, groups = [], [], []
    for term in everything.terms:
        special = next((node for node in term if is_bar(node) or _is_call(node, "offset")), None)
        if special and len(term) > 1:
            raise InputError(f"{special} can't be part of an interaction.")
        if isinstance(special, Operation):
            if special is right:
                raise InputError("A group term needs its own brackets, as in y ~ x + (1 | g).")
            groups += _group_formulas(special)
        elif isinstance(special, Call):
            offsets.append(bind(special, ("object",), required=1)["object"])
        elif response in term:
            raise InputError(f"The response {response} is also among the predictors.")
        else:
            plain.append(term)
    groups.sort(key=lambda group: english_order(group.label))
    fixed = everything.rewritten(plain)
    return Formula(response, trials, se, sigma_beside_se, fixed, tuple(offsets), tuple(groups))


def _columns(nodes: list[Node | None]) -> list[str]:
    """The columns that these expressions read. `raw = T` reads none."""
    found: dict[str, None] = {}
    for node in filter(None, nodes):
        if isinstance(node, Name):
            found[node.name] = None
        keywords = node.keywords if isinstance(node, Call) else [None] * len(node.operands)
        pairs = zip(keywords, node.operands, strict=True)
        found |= dict.fromkeys(_columns([part for key, part in pairs if not (key and is_shorthand(part))]))
    return list(found)


def _is_call(node: Node, function: str) -> bool:
    return isinstance(node, Call) and node.function == function


def _additions(node: Node | None) -> tuple[Node | None, Node | None, bool]:
    """What follows the bar in `y | trials(n)` or `y | se(s, sigma = TRUE)`."""
    found: dict[str, Node] = {}
    summed = isinstance(node, Operation) and set(node.operators) == {"+"}
    for part in () if node is None else node.operands if summed else (node,):
        if not isinstance(part, Call) or part.function not in ("trials", "se") or part.function in found:
            raise InputError(f"After the response's |, trivet takes one trials() or se(), but not {part}.")
        arguments = bind(part, ("x", "sigma") if part.function == "se" else ("x",), required=1)
        found[part.function] = arguments.pop("x")
        found |= arguments
    sigma = str(found.get("sigma", "FALSE"))
    if sigma not in ("TRUE", "T", "FALSE", "F"):
        raise InputError(f"In se(), sigma is TRUE or FALSE, not {sigma}.")
    return found.get("trials"), found.get("se"), sigma.startswith("T")


def _group_formulas(bar: Operation) -> list[GroupFormula]:
    """One formula for each factor on the right of the bar: `(1 | a/b)` is `(1 | a) + (1 | a:b)`."""
    left, right = bar.operands
    if is_bar(left):
        raise InputError(
            f"trivet doesn't support brms's |ID| syntax, in ({bar}). Put the slopes in one term."
        )
    terms = expand(left)
    for variable in terms.variables:
        if is_bar(variable) or _is_call(variable, "offset"):
            raise InputError(f"{variable} can't be inside the group term ({bar}).")
    if not terms.terms and not terms.intercept:
        raise InputError(f"The group term ({bar}) has nothing in it to vary.")
    groupings = () if isinstance(unbracketed(right), Literal) else expand(right).terms
    if not groupings or not all(_is_grouping(factor) for factors in groupings for factor in factors):
        raise InputError(f"In ({bar}), the bar must be followed by a column, or columns joined by : or /.")
    terms = terms.rewritten(list(terms.terms))
    return [GroupFormula(terms, factors, bar.operators[0] == "|") for factors in groupings]


def _is_grouping(node: Node) -> bool:
    if _is_call(node, "factor") or _is_call(node, "as.factor"):
        return len(node.operands) == 1 and isinstance(node.operands[0], Name)
    return isinstance(node, Name)
