"""Writing Python source."""

import ast
import re
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

from trivet.model import Model
from trivet.system.outputs import SIGNATURE

_WIDTH = 110
RUNNING = """\
if __name__ == "__main__":
    draws = fit()
    print(az.summary(draws, var_names=[name for name in draws.posterior if not name.endswith("__")]))
    draws.to_netcdf(Path(__file__).with_name("model_draws.nc"))"""


def quoted(text: str) -> str:
    """A literal of any text, on one line."""
    return repr(text) if {"'", '"'} & set(text) else f'"{repr(text)[1:-1]}"'


def call(function: str, *arguments: str) -> str:
    line = f"{function}({', '.join(arguments)})"
    return line if len(line) < 85 else f"{function}(\n" + "".join(f"    {a},\n" for a in arguments) + ")"


def listed(values: Iterable[Any], margin: int = 0) -> str:
    """A list's literal, on several lines if it is long. `margin` is the indentation that it will get."""
    items = [_literal(value) for value in values]
    if sum(len(item) + 2 for item in items) < 70 - margin:
        return f"[{', '.join(items)}]"
    lines = ["   "]
    for item in items:
        if len(lines[-1]) + len(item) + 2 + margin > _WIDTH:
            lines.append("   ")
        lines[-1] += f" {item},"
    return "\n".join(["[", *lines, "]"])


def dictionary(entries: Mapping[str, Any]) -> str:
    lines = (f"{quoted(name)}: {_literal(value)}," for name, value in entries.items())
    return "{" + "".join(f"\n{indented([line])}" for line in lines) + "\n" * bool(entries) + "}"


def indented(lines: Iterable[str], spaces: int = 4) -> str:
    return "\n".join(line and " " * spaces + line for line in "\n".join(lines).split("\n"))


def header(model: Model, table: str, needs: str) -> str:
    # Python would take "coding:" in the first two lines for the file's encoding.
    described = f"Model: {model.formula} ({model.describe().family})"
    lines = [f"{SIGNATURE}. Its data are in {table}.", f"It needs {needs}.", described]
    return "\n".join(map(comment, lines))


def comment(text: str) -> str:
    return f"# {''.join(c if c.isprintable() else ' ' for c in text)}"


def version_check(module: str, library: str, oldest: tuple[int, int]) -> str:
    needs = f"This model needs {library} {oldest[0]}.{oldest[1]} or later"
    return (
        f'if tuple(map(int, {module}.__version__.split(".")[:2])) < {oldest}:\n'
        f'    raise ImportError(f"{needs}, and this is {library} {{{module}.__version__}}.")'
    )


def sources(code: str, *files: Path) -> str:
    """The source of each function or class in these files that `code` calls, at first or second hand."""
    known = {name: source for file in files for name, source in _definitions(file).items()}
    used: set[str] = set()
    while new := known.keys() & set(re.findall(r"(?<![\w.])(\w+)\(", code)) - used:
        used |= new
        code = "\n".join(known[name] for name in new)
    return "".join(f"{source}\n\n\n" for name, source in known.items() if name in used)


@cache
def _definitions(file: Path) -> dict[str, str]:
    source = file.read_text(encoding="utf-8")
    nodes = (node for node in ast.parse(source).body if isinstance(node, ast.FunctionDef | ast.ClassDef))
    return {node.name: str(ast.get_source_segment(source, node)) for node in nodes}


def _literal(value: Any) -> str:
    if isinstance(value, list | tuple):
        return listed(value, 4)
    return quoted(value) if isinstance(value, str) else repr(value)
