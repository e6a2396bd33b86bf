"""Draws in delimited text, with or without a header. Stan's CSV is one kind."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from trivet.draws import cmdstan
from trivet.draws.container import Draws
from trivet.draws.layout import from_table
from trivet.draws.memory import frame_values
from trivet.draws.names import placeholders, split_outside_brackets
from trivet.engine import Array
from trivet.errors import InputError
from trivet.tables.cells import looks_numeric
from trivet.tables.delimited import read_delimited
from trivet.tables.text import open_text

_MOST_COMMENTS = 500


def read_text(path: Path, given: Sequence[str] | None, encoding: str | None) -> Draws:
    with open_text(path, encoding) as file:
        lines = (line.strip() for line in islice(file, _MOST_COMMENTS))
        comments = list(takewhile(lambda line: line.startswith("#"), filter(None, lines)))
    skipped = cmdstan.leading_rows(comments)
    names, values, notes = read_numbers(path, encoding)
    if names is None:
        names, values = _supply_header(values, comments)
    if "lp__" in names:
        names = [cmdstan.bracketed(name) for name in names]
    if skipped >= len(values) > 0:
        raise InputError("The run stopped during warm-up, so there are no draws.")
    draws = from_table(names, values[skipped:], given).noting(*notes)
    if skipped > 1:
        draws = replace(draws, warmup=from_table(names, values[:skipped], given).chains)
    return draws


def read_numbers(path: Path, encoding: str | None) -> tuple[list[str] | None, Array, list[str]]:
    """The header if there is one, the cells as numbers, and notes on what was skipped."""
    frame = read_delimited(path, encoding=encoding, comment="#")
    if frame.empty:
        raise InputError("There is a header, but no draws.")
    headed = isinstance(frame.columns[0], str)
    if headed and any(looks_numeric(name) and not name.isdigit() for name in frame.columns):
        word = next((name for name in frame.columns if name and not looks_numeric(name)), "")
        raise InputError(f"The line before line {frame.index[0]} has {word!r} among its numbers.")
    if not headed:
        frame.columns = placeholders(frame.shape[1])
    names, values = frame_values(frame, frame.index)
    return names if headed else None, values, frame.attrs.get("reading_notes", [])


def _supply_header(values: Array, comments: Sequence[str]) -> tuple[list[str], Array]:
    """Names from the comment that `numpy.savetxt` makes of a header, or else placeholders."""
    width = values.shape[1]
    if comments:
        names = [name.strip('"') for name in split_outside_brackets(comments[-1].strip("# "), r"[\s,;]+")]
        if len(names) == width and all(re.match(r"[^\W\d]", name) for name in names):
            return names, values
    # pandas heads unnamed columns with their numbers.
    if any(np.array_equal(values[0], np.arange(start, start + width)) for start in range(1 + (width > 2))):
        values = values[1:]
    return list(placeholders(width)), values
