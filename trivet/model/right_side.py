"""The right side of one formula, sorted into plain terms, offsets, group terms, smooths and ar()."""

from dataclasses import dataclass

from trivet.errors import InputError
from trivet.model import unsupported
from trivet.model.expressions import bind, flag, whole, word
from trivet.model.names import english_order
from trivet.model.syntax import Call, Literal, Name, Node, Operation, is_bar, unbracketed, walk
from trivet.model.terms import Term, Terms, expand

_NOTHING = (Name("NA"), Name("NULL"))


@dataclass(frozen=True)
class GroupFormula:
    """`(terms | tie | gr(a:b, cov = covariance))`, where `factors` are a and b."""

    terms: Terms
    factors: Term
    correlated: bool
    tie: str | None = None  # terms with the same one are correlated, across formulas too
    covariance: str | None = None  # a name in data2

    @property
    def label(self) -> str:
        """The factors' columns, whether or not they are wrapped in factor()."""
        return ":".join(next(n.name for n in walk(factor) if isinstance(n, Name)) for factor in self.factors)


@dataclass(frozen=True)
class SmoothFormula:
    call: Call
    variable: Node
    size: int  # mgcv's k
    by: Node | None


@dataclass(frozen=True)
class ArFormula:
    time: Node | None
    series: Term
    order: int
    stationary: bool


@dataclass(frozen=True)
class RightSide:
    fixed: Terms
    offsets: tuple[Node, ...]
    groups: tuple[GroupFormula, ...]
    smooths: tuple[SmoothFormula, ...]
    ar: ArFormula | None
    reserved_intercept: (
        bool  # whether this is `0 + Intercept + ...`, whose intercept is an ordinary coefficient
    )
    centre: bool = True

    @property
    def predictors(self) -> list[Node]:
        return self.fixed.variables + [
            variable for group in self.groups for variable in group.terms.variables
        ]

    @property
    def others(self) -> list[Node | None]:
        """What the offsets, the smooths and ar() read."""
        smoothed = [node for smooth in self.smooths for node in (smooth.variable, smooth.by)]
        return [*self.offsets, *smoothed, *((self.ar.time, *self.ar.series) if self.ar else ())]


def read_right_side(node: Node, response: Node, others: tuple[str, ...]) -> RightSide:
    """`others` are the columns for which `.` stands."""
    everything = expand(node, others)
    plain, offsets, groups, smooths, ars = [], [], [], [], []
    for term in everything.terms:
        special = next(filter(_is_special, term), None)
        if special and len(term) > 1:
            raise InputError(f"{special} can't be part of an interaction.")
        if isinstance(special, Operation):
            if special is node:
                raise InputError("A group term needs its own brackets, as in y ~ x + (1 | g).")
            groups += _group_formulas(special)
        elif isinstance(special, Call) and special.function == "s":
            smooths.append(_smooth_formula(special))
        elif isinstance(special, Call) and special.function == "ar":
            ars.append(_ar_formula(special))
        elif isinstance(special, Call):
            offsets.append(bind(special, ("object",), required=1)["object"])
        elif response in term:
            raise InputError(f"The response {response} is also among the predictors.")
        else:
            plain.append(term)
    if len(ars) > 1:
        raise InputError("A formula can have only one ar().")
    groups.sort(key=lambda group: english_order(group.label))
    fixed = everything.rewritten(plain)
    ones = {
        Name("Intercept"),
        *[Name("intercept")] * ("intercept" not in others),
    }  # brms's older spelling too
    reserved = not fixed.intercept and not ones.isdisjoint(fixed.variables)
    return RightSide(fixed, tuple(offsets), tuple(groups), tuple(smooths), next(iter(ars), None), reserved)


def is_call(node: Node, function: str) -> bool:
    return isinstance(node, Call) and node.function == function


def is_grouping(node: Node) -> bool:
    if is_call(node, "factor") or is_call(node, "as.factor"):
        return len(node.operands) == 1 and isinstance(node.operands[0], Name)
    return isinstance(node, Name)


def _is_special(node: Node) -> bool:
    return is_bar(node) or any(is_call(node, function) for function in ("offset", "s", "ar"))


def _given(call: Call, parameters: tuple[str, ...], required: int) -> dict[str, Node]:
    return {key: node for key, node in bind(call, parameters, required).items() if node not in _NOTHING}


def _group_formulas(bar: Operation) -> list[GroupFormula]:
    """One formula for each factor on the right of the bar: `(1 | a/b)` is `(1 | a) + (1 | a:b)`."""
    (left, right), tie = bar.operands, None
    if is_bar(left):
        left, tie = left.operands[0], word(left.operands[1])
    terms = expand(left)
    if inner := next(filter(_is_special, terms.variables), None):
        raise InputError(f"{inner} can't be inside the group term ({bar}).")
    if not terms.terms and not terms.intercept:
        raise InputError(f"The group term ({bar}) has nothing in it to vary.")
    terms = terms.rewritten(list(terms.terms))
    groupings = () if isinstance(unbracketed(right), Literal) else expand(right).terms
    found = []
    for at, factors in enumerate(groupings):
        correlated, covariance = bar.operators[0] == "|", None
        own_tie = f"{tie} {at}" if tie and len(groupings) > 1 else tie
        if len(factors) == 1 and isinstance(call := factors[0], Call) and call.function == "gr":
            given = _given(call, ("group", "by", "cor", "id", "pw", "cov", "dist"), required=1)
            if other := next(
                (key for key in ("by", "pw", "dist") if word(given.get(key, Name("gaussian"))) != "gaussian"),
                None,
            ):
                raise unsupported.refusal(f"gr()'s argument {other}")
            correlated &= flag(given, "cor", call, default=True)
            own_tie = word(given["id"]) if "id" in given else own_tie
            covariance = word(given["cov"]) if "cov" in given else None
            factors = _one_term(given.get("group", call), call)
        found.append(GroupFormula(terms, factors, correlated, own_tie, covariance))
    if not found or not all(is_grouping(factor) for group in found for factor in group.factors):
        raise InputError(f"In ({bar}), the bar must be followed by a column, or columns joined by : or /.")
    return found


def _one_term(node: Node, call: Call) -> Term:
    terms = () if isinstance(node, Literal) else expand(node).terms
    if len(terms) != 1 or not all(map(is_grouping, terms[0])):
        raise InputError(f"In {call}, the groups must be a column, or columns joined by a colon.")
    return terms[0]


def _smooth_formula(call: Call) -> SmoothFormula:
    if call.keywords.count(None) > 1:
        raise unsupported.refusal(str(call), "smooths of several variables")
    if other := next((key for key in call.keywords if key not in (None, "k", "by", "bs")), None):
        raise unsupported.refusal(f"s()'s argument {other}")
    given = _given(call, ("variable", "k", "by", "bs"), required=1)
    if word(given.get("bs", Name("tp"))) != "tp":
        raise unsupported.refusal(
            f"bs = {given['bs']}", "bases other than mgcv's default, the thin-plate spline"
        )
    if str(given.get("k")) == "-1":
        del given["k"]
    return SmoothFormula(
        call, given.get("variable", _NOTHING[0]), max(whole(given, "k", call, 10), 3), given.get("by")
    )


def _ar_formula(call: Call) -> ArFormula:
    given = _given(call, ("time", "gr", "p", "cov"), required=0)
    order, stationary = whole(given, "p", call, 1), flag(given, "cov", call)
    if stationary and order > 1:
        raise InputError(f"In {call}, cov = TRUE needs p = 1, as in brms.")
    return ArFormula(
        given.get("time"), _one_term(given["gr"], call) if "gr" in given else (), order, stationary
    )
