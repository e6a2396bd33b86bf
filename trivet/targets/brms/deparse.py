"""R's calls as the text that they were parsed from."""

import json
import re

from trivet.draws.r_values import RValue
from trivet.errors import InputError

# From the loosest. Any %operator% binds as %% does.
_LEVELS = ("~", "| ||", "& &&", "!", "== != < > <= >=", "+ -", "* /", "%%", ":", "unary", "^", "$ ::")
_BINDING = {operator: level for level, operators in enumerate(_LEVELS) for operator in operators.split()}


def deparse(value: RValue, within: int = -1) -> str:
    """`within` is how tightly the operator around it binds. A call that code has built may lack brackets."""
    if value.kind == "symbol":
        return quoted(value.content)
    if value.kind == "null":
        return "NULL"
    if value.is_array:
        cells = [_literal(cell) for cell in value.flat.tolist()]
        return cells[0] if len(cells) == 1 else f"c({', '.join(cells)})"
    if value.kind != "call":
        raise InputError("Its formula holds an R object, and not only text.")
    (_, head), *arguments = value.content
    name, parts = head.content if head.kind == "symbol" else "", [part for _, part in arguments]
    level = _BINDING.get("%%" if name.startswith("%") else name)
    if level is not None and len(parts) == 2:
        left, right = (level + 1, level) if name == "^" else (level, level + 1)
        sign = name if name in (":", "^", "$", "::") else f" {name} "
        text = deparse(parts[0], left) + sign + deparse(parts[1], _BINDING["unary"] if name == "^" else right)
    elif level is not None and len(parts) == 1:
        level = _BINDING["unary"] if name in "+-" else level
        text = name + deparse(parts[0], level)
    else:
        listed = ", ".join((f"{tag} = " if tag else "") + deparse(part) for tag, part in arguments)
        return f"{'' if name == '(' else deparse(head)}({listed})"
    return f"({text})" if level < within else text


def quoted(name: str) -> str:
    return name if re.fullmatch(r"([^\W\d_]|\.(?!\d))[\w.]*|", name) else f"`{name}`"


def _literal(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, str):
        return json.dumps(cell, ensure_ascii=False)
    return repr(cell).removesuffix(".0").replace("inf", "Inf").replace("nan", "NA")
