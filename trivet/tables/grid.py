"""Finds the table in a grid of cells: below any title, above any notes, and without empty rows."""

from array import array
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trivet import limits
from trivet.errors import InputError
from trivet.tables import cells
from trivet.tables.numbers import Notation, decimal_question, two_spellings, typed_columns
from trivet.tables.request import Request

HEADER_ROWS = 60  # rows in which the header is looked for
_PADDING = " \t\r\n\0\u00a0\u3000\u200b\u2009\u202f\ufeff\x1a"
_SUMMARIES = {"total", "totals", "grand total", "sum", "mean", "average", "summe", "gesamt", "합계", "평균"}

_STATISTICS = {"sd", "std", "stdev", "se", "sem", "median", "min", "max", "n", "count"}  # only below those


class Grid:
    """Rows of text, kept as one flat array so that millions of them stay small.

    `rows` yields each row's number in the file and its cells. `unit` is what the file's owner calls a row.
    """

    def __init__(self, rows: Iterable[tuple[int, list[str]]], source: str, unit: str) -> None:
        self.source, self.unit = source, unit
        numbers, widths = array("q"), array("q")
        chunks: list[pa.Array] = []
        pending: list[str] = []
        for number, row in rows:
            numbers.append(number)
            widths.append(len(row))
            pending += row
            if len(pending) > 100_000 or not number % 100_000:
                chunks.append(_trimmed(pending))
                pending = []
                limits.require(f"rows in {source}", len(numbers), limits.MAX_ROWS)
                limits.require(f"cells in {source}", sum(map(len, chunks)), limits.MAX_TABLE_CELLS)
        self._cells = pa.concat_arrays([*chunks, _trimmed(pending)])
        ends = np.cumsum(widths, dtype=np.int64)
        starts = ends - np.asarray(widths)
        used = np.flatnonzero(pc.not_equal(self._cells, "").to_numpy(zero_copy_only=False))
        first, last = np.searchsorted(used, starts), np.searchsorted(used, ends)
        kept = last > first
        if not kept.any():
            raise InputError(f"{source} is empty.")
        self._numbers, self._starts = np.asarray(numbers)[kept], starts[kept]
        self._widths, self._filled = np.asarray(widths)[kept], (last - first)[kept]
        self._extents = used[last[kept] - 1] + 1 - self._starts  # up to the last cell that isn't empty

    def table(self, request: Request, notation: Notation, row_names: bool = False) -> pd.DataFrame:
        """The table. With no header, its columns are numbered from 0.

        With `row_names`, a header may be one cell short.
        """
        header = self._header(request)
        start = 0 if header is None else header + 1
        end = self._end(start)
        body = slice(start, end)
        names = self._names(header, body, row_names, notation.separator)
        limits.require(f"cells in {self.source}", len(names) * (end - start), limits.MAX_TABLE_CELLS)
        texts = [self._column(at, body) for at in range(len(names))]
        respelt = request.respellings(names)
        meant = [respelt.get(str(name), name) for name in names]
        used = [at for at, name in enumerate(meant) if name in request.wanted]
        measured = [at for at in used if meant[at] not in request.categories] if request.wanted else None
        columns, doubtful = typed_columns(texts, notation, measured)
        frame = pa.table(columns, names=[str(at) for at in range(len(names))]).to_pandas()
        frame.columns = pd.Index(names)
        frame.index = pd.Index(self._numbers[body], name=self.unit)
        notes = []
        if header:
            notes.append(
                f"The header of {self.source} is in {self._place(header)}; what is above it was skipped."
            )
        if end < len(self._numbers):
            notes.append(
                f"Skipped the notes or totals at the end of {self.source}, from {self._place(end)} on."
            )
        frame.attrs["reading_notes"] = notes
        frame.attrs["two_spellings"] = {
            names[at]: pair
            for at in used
            if columns[at].type == pa.float64() and (pair := two_spellings(texts[at]))
        }
        frame.attrs["questions"] = {
            names[at]: decimal_question(names[at], texts[at], self._numbers[body], self.unit)
            for at in doubtful
        }
        return frame

    def _header(self, request: Request) -> int | None:
        """The first of the rows with the most wanted names, or else with the most different words."""
        usual = np.median(self._filled[: 4 * HEADER_ROWS])

        def merit(at: int) -> tuple[tuple[int, int], int, bool]:
            words = {name for name in map(column_name, self._row(at)) if _is_word(name)}
            return request.count_in(words), len(words), 2 * self._filled[at] > usual

        best = max(range(min(HEADER_ROWS, len(self._numbers))), key=merit)
        if merit(best)[1]:
            return best
        counting = [str(at) for at in range(self._widths[0] - 1)]  # pandas's default column names
        return 0 if counting and self._row(0) == ["", *counting] else None

    def _end(self, start: int) -> int:
        """Where the data ends. Below it are totals, or sparse rows of words that their columns never hold."""
        usual = np.median(self._filled[start:]) if start < len(self._filled) else 0
        end = len(self._numbers)
        sure = True
        for last in reversed(range(max(start + 1, end - HEADER_ROWS), end)):
            row = {at: cell for at, cell in enumerate(self._row(last)) if cell}
            first = min(row)
            label = row[first].casefold().rstrip(":. ")
            if label in _SUMMARIES | _STATISTICS and usual > 1:
                row, sure = {first: row[first]}, label in _SUMMARIES
            elif 2 * len(row) > usual or not all(map(_is_word, row.values())):
                break
            if any(
                pc.index(self._column(at, slice(start, last)), cell).as_py() >= 0 for at, cell in row.items()
            ):
                break
            end = last if sure else end
        return end

    def _names(
        self, header: int | None, body: slice, row_names: bool, separator: str | None
    ) -> list[str] | list[int]:
        """The columns' names, once every row is seen to fit under them."""
        widths, extents = self._widths[body], self._extents[body]
        if header is None:
            names: list[str] | list[int] = list(range(extents.max()))
            least = most = self._widths[0] if self._widths[0] < len(names) else len(names)
        else:
            names = [column_name(cell) for cell in self._row(header)]
            least, most = self._extents[header], len(names)
            if row_names and len(widths) and (widths == most + 1).all() and (extents > most).any():
                labels = self._column(0, body)
                if len(pc.unique(labels)) == len(labels):
                    return ["", *names]
            names = names[: max(least, min(most, extents.max(initial=0)))]
        # Some programs leave off a row's empty last cells. One or two short rows are more likely damaged.
        short = widths < least
        habitual = header is not None and separator != " " and short.sum() >= max(3, len(short) / 10)
        misfits = (extents > most) | (short & (not habitual))
        if misfits.any():
            at = body.start + int(misfits.argmax())
            raise InputError(
                f"In {self.source}, {self._place(at)} has {self._widths[at]} cells, but "
                f"{self._place(header or 0)} has {most}. Is a cell left out, the file cut short, "
                "or a separator inside a cell that has no quotes?"
            )
        return names

    def _row(self, at: int) -> list[str]:
        return self._cells.slice(self._starts[at], self._widths[at]).to_pylist()

    def _column(self, at: int, rows: slice) -> pa.Array:
        return self._cells.take(pa.array(self._starts[rows] + at, mask=self._widths[rows] <= at))

    def _place(self, at: int) -> str:
        return f"{self.unit} {self._numbers[at]}"


def column_name(cell: object) -> str:
    return " ".join(cells.tidy(str(cell)).split())


def _trimmed(texts: list[str]) -> pa.Array:
    return pc.utf8_trim(pa.array(texts, pa.large_string()), _PADDING)


def _is_word(cell: str) -> bool:
    return not cells.is_missing(cell) and not cells.looks_numeric(cell)
