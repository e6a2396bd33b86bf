"""A Stan program while it is being written: lines in any order, each for one section of a block."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from trivet.model import Model

from ..layout import Layout

# Each block's sections in order, and the comment that opens each.
_BLOCKS = {
    "functions": {"functions": ""},
    "data": {
        "data": "",
        "arguments": "priors, each as its kind and then its arguments",
        "tuning": "tuning, which changes the speed and not the posterior",
    },
    "transformed data": {"transformed data": ""},
    "parameters": {"parameters": ""},
    "transformed parameters": {"transformed parameters": ""},
    "model": {
        "priors": "priors",
        "jacobians": "the Jacobians of the speed devices",
        "bridges": "tuning, which the exported data switch off",
        "likelihood": "likelihood",
    },
    "generated quantities": {"generated quantities": ""},
}


class Source:
    def __init__(self, model: Model) -> None:
        self.model, self.layout = model, Layout(model)
        self._sections: dict[str, list[str]] = defaultdict(list)
        # By parameter, the statements that add all but the intercept and X * b to its linear predictor.
        self.addends: dict[str, list[str]] = defaultdict(list)

    def add(self, section: str, *lines: str) -> None:
        self._sections[section] += lines

    def volume(self, name: str) -> str:
        """Declare a variable for the log Jacobian of the device that gives `name`."""
        self.add("transformed parameters", f"real volume_{name};")
        self.add("jacobians", f"target += volume_{name};")
        return f"volume_{name}"

    def noise(self, parameters: Iterable[str]) -> str:
        return "sigma" if self.layout.has_noise(parameters) else "1"

    def text(self, library: Sequence[str]) -> str:
        """The program, with those functions of the library that it calls."""
        written = [line for lines in self._sections.values() for line in lines]
        used: list[str] = []
        while used != (called := [f for f in library if _name(f) in _calls([*written, *used])]):
            used = called
        sections = self._sections | {"functions": [*used, *self._sections["functions"]]}
        lines = []
        for block, parts in _BLOCKS.items():
            body = []
            for part in filter(sections.get, parts):
                body += [f"// {parts[part]}"] * bool(parts[part]) + sections[part]
            if body:
                lines += [f"{block} {{", *indented(body), "}"]
        return "\n".join(lines) + "\n"


def indented(lines: Iterable[str]) -> list[str]:
    return [f"  {line}" for line in "\n".join(lines).splitlines()]


def _code(text: str) -> str:
    return re.sub(r"(?s)//[^\n]*|/\*.*?\*/", "", text).replace("_lupdf", "_lpdf")


def _name(function: str) -> str:
    return re.findall(r" (\w+)\(", _code(function))[0]


def _calls(lines: Iterable[str]) -> set[str]:
    return set(re.findall(r"(\w+)\(", _code("\n".join(lines))))
