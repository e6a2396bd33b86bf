"""A source's cells as numbers: TRUE and FALSE are 1 and 0, and other text is coded by category."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

import numpy as np

from trivet.draws.lazy import Blocks
from trivet.engine import Array
from trivet.errors import InputError
from trivet.system import limits

_MISSING = frozenset(["", "NA", "<NA>", "NaN", "nan", "NaT", "None"])
_TRUTH = {"true": 1.0, "t": 1.0, "false": 0.0, "f": 0.0}
_TIME = re.compile(r"\d\d?:\d\d:\d\d|\d{4}[-/]\d\d[-/]\d\d|\d\d?[./]\d\d?[./]\d{4}")
_FRACTION = re.compile(r"\W?\d*[.,]\d+([eE][+-]?\d+)?\D{0,8}")
_DECIMAL_COMMA = re.compile(r"[+-]?\d+,\d+([eE][+-]?\d+)?")
_MANY_NUMBERS = 20


@dataclass(frozen=True)
class Table:
    """Named columns of numbers, over rows or over [chain, draw]."""

    names: Sequence[str]
    blocks: Blocks
    categories: dict[int, tuple[str, ...]] = field(default_factory=dict)  # by column, as they first appear

    @property
    def shape(self) -> tuple[int, ...]:
        return self.blocks.arrays[0].shape[:-1]

    def rows(self, kept: slice) -> "Table":
        return replace(self, blocks=Blocks([array[kept] for array in self.blocks.arrays]))


def table_of(parts: Iterable[tuple[Sequence[str], np.ndarray]], lines: Sequence[int] | None = None) -> Table:
    """A table from arrays of [..., column] and their columns' names. `lines` are the rows' in a file."""
    names: list[str] = []
    arrays, categories = [], {}
    for own, array in parts:
        if array.dtype.kind in "biuf":
            arrays.append(array)
        else:
            for column, name in enumerate(own):
                values, found = _decoded(name, array[..., column], lines)
                arrays.append(values[..., None])
                if found:
                    categories[len(names) + column] = found
        names += own
    if not names or not prod(arrays[0].shape[:-1]):
        raise InputError("There are no draws.")
    return Table(names, Blocks(arrays), categories)


def as_cells(name: str, source: Any) -> np.ndarray:
    """An array of numbers or text, which shares the source's memory if it can."""
    require_room(prod(getattr(source, "shape", ())))
    try:
        if np.ma.isMaskedArray(source) and source.mask.any():
            source = np.ma.filled(source.astype(float if source.dtype.kind in "biuf" else object), np.nan)
        cells = np.asarray(source)
        if cells.dtype.kind in "cmV":
            raise TypeError(f"its type is {cells.dtype}")
        if cells.dtype.kind == "O" and cells.size and isinstance(cells.flat[0], np.ndarray | list | dict):
            raise TypeError(f"it holds a {type(cells.flat[0]).__name__}")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} isn't a rectangular array of real numbers: {error}.") from None
    return cells


def require_room(values: int) -> None:
    limits.require("draws × parameters", values, limits.MAX_DRAW_VALUES)


def are_times(categories: Iterable[str]) -> bool:
    return all(_TIME.search(each) or each == "NA" for each in categories)


def _decoded(name: str, cells: np.ndarray, lines: Sequence[int] | None) -> tuple[Array, tuple[str, ...]]:
    """A column's numbers or, if it is text, its codes and categories."""
    if cells.dtype.kind != "M":
        with suppress(TypeError, ValueError):
            return cells.astype(float), ()
    places: dict[str, int] = {}
    texts = (str(cell).strip() for cell in (cells.astype(str) if cells.dtype.kind in "SM" else cells).flat)
    codes = np.array([places.setdefault("NA" if text in _MISSING else text, len(places)) for text in texts])
    numbers = [_number(text) for text in places]
    words = [text for text, number in zip(places, numbers, strict=True) if number is None]
    if not words:
        return np.array(numbers, float)[codes].reshape(cells.shape), ()
    if name in words or len(places) - len(words) > _MANY_NUMBERS or any(map(_FRACTION.fullmatch, places)):
        word = next((word for word in words if not _DECIMAL_COMMA.fullmatch(word)), words[0])
        row = int(np.argmax(codes == places[word]))
        raise InputError(
            f"{name} holds {word!r} in {f'row {row + 1}' if lines is None else f'line {lines[row]}'}, "
            "which isn't a number. "
            "Draws have a row for each draw and a column of numbers for each parameter."
        )
    return codes.reshape(cells.shape).astype(float), tuple(places)


def _number(text: str) -> float | None:
    try:
        return np.nan if text == "NA" else float(text)
    except ValueError:
        return _TRUTH.get(text.lower())
