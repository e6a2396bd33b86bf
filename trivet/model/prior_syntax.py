"""The parts of a prior's text and key that Stan's `~` lacks: bounds, scales with names, and transforms."""

import re

import numpy as np

from trivet.errors import InputError
from trivet.model.expressions import number
from trivet.model.syntax import Call, Name, Node, Operation, parse_expression, unbracketed, walk


def call_and_bounds(text: str) -> tuple[Call, float | None, float | None]:
    """Bounds may be written `normal(0, 1, lb = 0)`, `normal(0, 1), lb = 0` or `normal(0, 1) T[0, ]`."""
    code = re.sub(r"^\s*(\(flat\)|flat\b(?!\s*\()|$)", "flat()", text).strip().removeprefix("brms::")
    if stan := re.fullmatch(r"(.*\))\s*T\s*\[([^,]*),([^,]*)\]", code, re.DOTALL):
        ends = zip(("lb", "ub"), stan.groups()[1:], strict=True)
        code = stan[1] + "".join(f", {key} = {end}" for key, end in ends if end.strip())
    outside = re.search(r"\)\s*,\s*[lu]b\s*=.*[^)]$", code, re.DOTALL)
    parsed = parse_expression(f"prior({code})" if outside else code)
    call = parsed.operands[0] if outside else parsed
    if not isinstance(call, Call) or not isinstance(parsed, Call) or not call.function:
        raise InputError(f"{text!r} isn't a prior. Write one like normal(0, 3), constant(1) or flat.")
    given = list(zip(call.keywords, call.operands, strict=True))
    given += list(zip(parsed.keywords, parsed.operands, strict=True))[1:] if outside else []
    bounds = {key: number(node) for key, node in given if key in ("lb", "ub") and node != Name("NA")}
    rest = [(key, node) for key, node in given if key not in ("lb", "ub")]
    plain = Call(tuple(node for _, node in rest), call.function, tuple(key for key, _ in rest))
    return plain, bounds.get("lb"), bounds.get("ub")


def product(node: Node) -> tuple[float, dict[str, float]]:
    """A scale such as `sqrt(sigma^2 / 4)`, as a number and the power of each name. Anything else has none."""
    node = unbracketed(node)
    if isinstance(node, Name):
        return 1.0, {node.name: 1.0}
    if not any(isinstance(part, Name) for part in walk(node)):
        return number(node), {}
    if isinstance(node, Call) and node.function == "sqrt" and len(node.operands) == 1:
        parts = [(node.operands[0], 0.5)]
    elif isinstance(node, Operation) and node.operators in (("*",), ("/",)):
        parts = [(node.operands[0], 1.0), (node.operands[1], 1.0 if node.operators == ("*",) else -1.0)]
    elif isinstance(node, Operation) and node.operators == ("^",):
        parts = [(node.operands[0], number(node.operands[1]))]
    else:
        return np.nan, {}
    total, powers = 1.0, dict[str, float]()
    for part, power in parts:
        factor, names = product(part)
        with np.errstate(all="ignore"):
            total *= float(np.power(factor, power)) if factor > 0 else np.nan
        powers |= {name: powers.get(name, 0) + power * own for name, own in names.items()}
    return total, powers


def transform(key: str) -> tuple[str, float, bool]:
    """A key such as `1/sigma^2` or `log(sigma)`: the name, its power, and whether that is logged."""
    key = key.strip()
    if found := re.fullmatch(r"log\s*\((.+)\)", key):
        name, power, logged = transform(found[1])
        return (key, 1, False) if logged else (name, power, True)
    if found := re.fullmatch(r"1\s*/(.+)", key):
        outer = -1.0
    elif found := re.fullmatch(r"(.+)(?:\^|\*\*)\s*(-?\d+(?:\.\d+)?|\(-?\d+(?:\.\d+)?\))", key):
        outer = float(found[2].strip("()"))
    elif found := re.fullmatch(r"(?:sqrt)?\((.+)\)", key):
        outer = 0.5 if key.startswith("sqrt") else 1.0
    else:
        return key, 1, False
    name, power, logged = transform(found[1])
    return (key, 1, False) if logged or not outer else (name, power * outer, False)
