"""How columns of draws are named, and how lists of names are read and shown."""

import re
from collections.abc import Iterable, Sequence
from itertools import product

# What R, pandas, Polars and trivet itself call the columns of a bare matrix.
_PLACEHOLDER = re.compile(r"(V|X|var|column_|\.\.\.)?\d+")


def placeholders(count: int) -> tuple[str, ...]:
    return tuple(f"V{column}" for column in range(1, count + 1))


def are_placeholders(names: Iterable[str]) -> bool:
    return all(_PLACEHOLDER.fullmatch(name) for name in names)


def elements(name: str, axes: Sequence[Iterable[object]]) -> list[str]:
    """`name[i,j]` for each combination of the axes' labels, the last varying fastest."""
    return [f"{name}[{','.join(map(str, labels))}]" for labels in product(*axes)] if axes else [name]


def stem(name: str) -> str:
    """The array that an element belongs to."""
    return name.partition("[")[0]


def indices(name: str) -> list[str]:
    """What is in an element's brackets, for each axis."""
    found = re.fullmatch(r"[^\[]+\[([^\[\]]*)\]", name)
    return [index.strip() for index in found[1].split(",")] if found else []


def by_stem(names: Iterable[str]) -> dict[str, list[str]]:
    arrays: dict[str, list[str]] = {}
    for name in names:
        arrays.setdefault(stem(name), []).append(name)
    return arrays


def numbered(name: str, shape: Sequence[int]) -> list[str]:
    return elements(name, [range(1, size + 1) for size in shape])


def split_outside_brackets(text: str, separator: str) -> list[str]:
    return re.split(rf"{separator}(?![^\[]*\])", text)


def parse_names(names: str | Sequence[str]) -> tuple[str, ...]:
    """A list of names, or one text with commas between them. The comma in `L[1,2]` is no separator."""
    listed = split_outside_brackets(names, ",") if isinstance(names, str) else names
    return tuple(str(name).strip() for name in listed)
