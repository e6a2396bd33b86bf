"""Draws in delimited text, with or without a header. Stan's CSV is one kind."""

import re
from collections.abc import Sequence
from dataclasses import replace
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

_COMMENT_LINES = 500
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")
_DECIMAL = re.compile(r"\W?\d[\d ]*[.,]\d+([eE][+-]?\d+)?\W?")


def read_text(path: Path, given: Sequence[str] | None, encoding: str | None, decimal: str | None) -> Draws:
    comments = _comments(path, encoding)
    skipped = cmdstan.leading_rows(comments)
    names, values, notes = read_numbers(path, encoding, decimal)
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


def read_numbers(
    path: Path, encoding: str | None, decimal: str | None = None
) -> tuple[list[str] | None, Array, list[str]]:
    """The header if there is one, the cells as numbers, and notes on what was skipped."""
    frame = read_delimited(path, encoding=encoding, decimal=decimal, comment="#")
    for question in frame.attrs["questions"].values():
        raise InputError(question)
    if frame.empty:
        raise InputError("There is a header, but no draws.")
    header = [name for name in frame.columns if isinstance(name, str)]
    if any(_DECIMAL.fullmatch(name) for name in header):
        word = next((name for name in header if name and not looks_numeric(name)), "")
        raise InputError(f"The line before line {frame.index[0]} has {word!r} among its numbers.")
    # A lone heading with blanks to its right is a title.
    headed = bool(header) and not (sum(map(bool, header)) == 1 and "" in header[1:])
    unnamed = placeholders(frame.shape[1])
    if not headed:
        frame.columns = unnamed
    elif header.count("") > 1:  # cbind() leaves a column that was no variable without a name
        frame.columns = [name or (unnamed[column] if column else "") for column, name in enumerate(header)]
    names, values, notes = frame_values(frame, frame.index)
    return names if headed else None, values, [*frame.attrs.get("reading_notes", ()), *notes]


def _comments(path: Path, encoding: str | None) -> list[str]:
    """The first lines that start with #. A spreadsheet's error in the first column starts so too."""
    comments = []
    with open_text(path, encoding) as file:
        for number, line in enumerate(file, 1):
            if line.startswith("#"):
                if error := _SPREADSHEET_ERROR.match(line):
                    raise InputError(f"Line {number} holds {error[0]!r}, which isn't a number.")
                if number < _COMMENT_LINES:
                    comments.append(line.strip())
    return comments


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
