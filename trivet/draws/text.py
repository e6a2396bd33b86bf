"""Draws in delimited text, with or without a header. Stan's CSV is one kind."""

import csv
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from trivet.draws import cmdstan, software
from trivet.draws.cells import Table, require_room, table_of
from trivet.draws.container import Draws
from trivet.draws.layout import STAN_RECORD, from_table
from trivet.draws.memory import frame_table
from trivet.draws.reading import Reading
from trivet.errors import InputError
from trivet.names import placeholders, split_outside_brackets
from trivet.tables.cells import looks_numeric
from trivet.tables.delimited import read_delimited
from trivet.tables.grid import column_name
from trivet.tables.text import open_text

_COMMENT_LINES = 500
_NO_DRAWS = "There is a header, but no draws."
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|[A-Z/0]+!)")
_DECIMAL = re.compile(r"\W?\d[\d ]*[.,]\d+([eE][+-]?\d+)?\W?")


def read_text(path: Path, reading: Reading) -> Draws:
    comments = _comments(path, reading.encoding)
    skipped = cmdstan.leading_rows(comments)
    table, headed, notes = read_numbers(path, reading.encoding, reading.decimal)
    if not headed:
        table = _supply_header(table, comments)
    if cmdstan.wrote(comments) or any(map(STAN_RECORD.fullmatch, table.names)):
        table = replace(table, names=[cmdstan.bracketed(name) for name in table.names])
    if skipped >= table.shape[0]:
        raise InputError("The run stopped during warm-up, so there are no draws." if skipped else _NO_DRAWS)
    draws = from_table(table.rows(slice(skipped, None)), reading.names).noting(*notes)
    if skipped > 1:
        draws = replace(draws, warmup=from_table(table.rows(slice(skipped)), reading.names).chains)
    return replace(draws, versions=software.in_comments(comments))


def read_numbers(path: Path, encoding: str | None, decimal: str | None) -> tuple[Table, bool, list[str]]:
    """The cells, whether they had a header, and notes on what was skipped."""
    if decimal != "," and (table := _read_plain(path, encoding)):
        return table, True, []
    frame = read_delimited(path, encoding=encoding, decimal=decimal, comment="#")
    for question in frame.attrs["questions"].values():
        raise InputError(question)
    if frame.empty:
        raise InputError(_NO_DRAWS)
    header = [name for name in frame.columns if isinstance(name, str)]
    if (whole := _rejoined(header)) != header and frame.iloc[:, len(whole) :].isna().all(axis=None):
        frame, header = frame.iloc[:, : len(whole)].set_axis(whole, axis=1), whole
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
    return frame_table(frame, frame.index), headed, [*frame.attrs.get("reading_notes", ())]


def _rejoined(header: Sequence[str]) -> list[str]:
    """The names of a header without quotes, in which `L[1,2]` was split at its comma."""
    names: list[str] = []
    for cell in header:
        if names and names[-1].count("[") > names[-1].count("]"):
            names[-1] += f",{cell}"
        else:
            names.append(cell)
    return names


def _read_plain(path: Path, encoding: str | None) -> Table | None:
    """A header and rows of numbers with commas between, if that is all. Only the result takes memory."""
    with open_text(path, encoding) as file:
        rows = sum(not line.startswith("#") for line in file) - 1
        file.seek(0)
        lines = (line for line in file if not line.startswith("#"))
        try:
            names = [column_name(cell) for cell in next(csv.reader(lines, skipinitialspace=True), ())]
        except csv.Error:
            return None
        if rows < 1 or len(names) < 2 or not all(names[1:]) or any(map(_is_no_name, names)):
            return None
        require_room(rows * len(names))
        try:
            values = np.loadtxt(lines, delimiter=",", comments=None, quotechar='"', ndmin=2, max_rows=rows)
        except ValueError:
            return None
    return table_of([(names, values)]) if values.shape[1] == len(names) else None


def _is_no_name(cell: str) -> bool:
    return looks_numeric(cell) or ";" in cell or bool(_DECIMAL.fullmatch(cell))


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


def _supply_header(table: Table, comments: Sequence[str]) -> Table:
    """Names from the comment that `numpy.savetxt` makes of a header, or else placeholders."""
    width = len(table.names)
    if comments:
        names = [name.strip('"') for name in split_outside_brackets(comments[-1].strip("# "), r"[\s,;]+")]
        if len(names) == width and all(re.match(r"[^\W\d]", name) for name in names):
            return replace(table, names=names)
    # pandas heads unnamed columns with their numbers.
    first = table.blocks.take(np.arange(width), slice(1))[0]
    if any(np.array_equal(first, np.arange(start, start + width)) for start in range(1 + (width > 2))):
        table = table.rows(slice(1, None))
    return replace(table, names=placeholders(width))
