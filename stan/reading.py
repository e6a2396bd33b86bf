"""What stanc says of a user's program, and its data in the types that it declares."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trivet.errors import InputError, listing

from .cmdstan.compiling import translate


@dataclass(frozen=True)
class Source:
    path: Path
    code: str  # with its includes, and without comments or layout
    inputs: Mapping[str, Any]  # the type and the number of dimensions of each variable in its data block

    @classmethod
    def read(cls, path: Path) -> "Source":
        inputs = json.loads(translate(path, "--info"))["inputs"]
        code = translate(path, "--auto-format", "--canonicalize=includes,strip-comments")
        return cls(path, " ".join(code.split()), inputs)

    def declarations(self) -> list[set[str]]:
        """The words of each declaration in the parameters block, apart from its sizes and bounds."""
        block = re.search(r"(?:^|\}) ?parameters \{(.*?)\} ?(?:transformed p|model|generated|$)", self.code)
        text, count = block[1] if block else "", 1
        while count:
            text, count = re.subn(r"\[[^\[\]]*\]|<[^<>;]*>", " ", text)
        return [set(re.findall(r"\w+", declaration)) for declaration in text.split(";")]

    def fitted(self, data: Mapping[str, Any]) -> dict[str, Any]:
        """The data that the program reads. An array may be absent, as it may have no elements."""
        missing = [name for name in self.inputs if name not in data]
        if missing and not data:
            raise InputError(f"{self.path.name} needs data. Give them with --data FILE: {listing(missing)}.")
        if any(not self.inputs[name]["dimensions"] for name in missing):
            raise InputError(f"The data lack {listing(missing)}, which {self.path.name} declares.{has(data)}")
        return {name: _typed(name, data[name], **kind) for name, kind in self.inputs.items() if name in data}


def has(data: Mapping[str, Any]) -> str:
    return f" They have {listing(data)}."


def _typed(name: str, value: Any, type: Any, dimensions: int) -> Any:
    """R doesn't tell a number from a vector of one, nor 3 from 3.0."""
    if type not in ("int", "real"):
        return value
    try:
        array = np.asarray(value, float)
    except TypeError:
        raise InputError(f"The program declares {name} as {type}, but in the data it is a tuple.") from None
    if array.size == 1:
        array = array.reshape((1,) * dimensions)
    if type == "int" and not (whole := np.isfinite(array) & (array == np.rint(array))).all():
        found = array[~whole].flat[0]
        raise InputError(
            f"The program declares {name} as int, but in the data it holds "
            f"{'a missing value' if np.isnan(found) else found}."
        )
    array = array.astype(int) if type == "int" else array
    return array if array.ndim else array.item()


def explain(said: str, source: Source, data: Mapping[str, Any]) -> str:
    """Why the program refused its data, from what it `said`."""
    said = re.sub(r"Exception: |program_namespace::program: |\./", "", said)
    name = (re.search(r"variable name=(\w+)", said) or ["", ""])[1]
    if name and name not in data:
        return f"The data lack {name}, which {source.path.name} declares.{has(data)}"
    if sizes := re.search(r"dims declared=\((.*?)\); dims found=\((.*?)\)", said):
        declared, found = (f"the shape ({size})" if size else "one number" for size in sizes.groups())
        return f"In the data, {name} has {found}, but {source.path.name} declares it with {declared}."
    return f"The data don't fit {source.path.name}: {said}"
