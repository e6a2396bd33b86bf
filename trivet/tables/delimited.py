"""CSV and its relatives: cells separated by commas, semicolons, tabs, bars or spaces."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from trivet.errors import InputError
from trivet.system import limits
from trivet.tables.cells import COMMA_NUMBER, is_missing
from trivet.tables.grid import Grid
from trivet.tables.numbers import Notation
from trivet.tables.request import Request
from trivet.tables.text import not_text, open_text, require_file

_SEPARATORS = "\t;|, "  # on a tie the earlier wins, as a comma may be a decimal mark
_QUOTED = re.compile(r'(?<![^\s;|,])("[^"]*")+')
_NONE = "\x1f"  # stands in for the separator of a file with one column


def read_delimited(path: Path, *, comment: str | None = None, **options: Any) -> pd.DataFrame:
    """Read a text table, leaving out lines that start with `comment`.

    Columns that hold only numbers are numeric, and the index holds line numbers. With no header the columns
    are the integers from 0, and a column of R's row names is named "". `options` are a Request's.
    """
    request = Request(**options)
    require_file(path, limits.MAX_FILE_BYTES)
    with open_text(path, request.encoding) as file:
        lines: Iterator[str] = (
            ("\n" if line.startswith(comment) else line for line in file) if comment else file
        )
        top = list(islice(lines, 300))
        if top and top[0].startswith("# "):  # as NumPy marks a header
            top[0] = top[0][2:]
        sample = [line for line in top if line.strip()]
        if any(line.count("\0") > len(line) / 3 for line in sample[:1]):
            raise not_text(path, request.encoding)
        separator = _separator(sample)
        lines = chain(top, lines)
        if separator == " ":
            lines = (line.strip() + "\n" for line in lines)
        grid = Grid(_rows(lines, separator, path), path.name, "line")
    # Without quotes or points, a row with one comma too many may hold a decimal comma, not a row name.
    row_names = separator != "," or any('"' in line or "." in line for line in sample[1:])
    return grid.table(request, Notation(separator, request.decimal), row_names)


def _separator(lines: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells."""
    bare = _QUOTED.sub("x", "".join(lines)).rstrip("\n").split("\n")
    lone_numbers = all(re.fullmatch(COMMA_NUMBER, line) or is_missing(line) for line in bare[1:])
    if len(bare) > 1 and lone_numbers and "," not in bare[0]:
        return _NONE

    def regularity(separator: str) -> int:
        widths = Counter(_width(line, separator) for line in bare)
        return max((count for width, count in widths.items() if width > 1), default=0)

    best = max(_SEPARATORS, key=regularity)
    return best if regularity(best) > (len(bare) > 3) else _NONE


def _width(line: str, separator: str) -> int:
    if separator != " ":
        return line.count(separator) + 1
    cells = line.split()
    other = any(re.search("[,;|]", cell) and not re.fullmatch(COMMA_NUMBER, cell) for cell in cells)
    return 1 if other or "\t" in line else len(cells)


def _rows(lines: Iterable[str], separator: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the line that it starts on."""
    # The added last line is an empty row, unless a quote is still open.
    reader = csv.reader(chain(lines, ["\n"]), delimiter=separator, skipinitialspace=True)
    first = last = 0
    row: list[str] = []
    try:
        for row in reader:
            first, last = last + 1, reader.line_num
            if last > first and _holds_rows(row, separator):
                raise _open_quote(first, path)
            yield first, row
    except csv.Error:
        raise _open_quote(last + 1, path) from None
    if row:
        raise _open_quote(first, path)


def _holds_rows(row: list[str], separator: str) -> bool:
    """Whether a cell runs over what look like further rows, as when two stray quotes pair up."""
    further = [line for cell in row for line in cell.split("\n")[1:]]
    prose = separator == " " or len(row) == 1 or any(f"{separator} " in line for line in further)
    return not prose and all(line.count(separator) == len(row) - 1 for line in further[:-1] or further)


def _open_quote(line: int, path: Path) -> InputError:
    return InputError(
        f'In {path.name}, a quote (") in line {line} is never closed, or its cell is far too long.'
    )
