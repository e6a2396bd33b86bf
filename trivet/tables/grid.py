"""Finds the table in a grid of cells: below any title, above any notes, and without empty or summary rows."""

from array import array
from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from trivet.errors import InputError, listing
from trivet.system import limits
from trivet.tables import cells
from trivet.tables.numbers import Notation, decimal_question, two_spellings, typed_columns
from trivet.tables.request import Request
from trivet.tables.summaries import DoubtfulRowError, summary_rows

HEADER_ROWS = 60  # rows in which the header is looked for
_PADDING = " \t\r\n\0\u00a0\u3000\u200b\u2009\u202f\ufeff\x1a"
_SEARCHED_COLUMNS = 20  # in which, beside the wanted ones, summary rows are looked for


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
        rows = np.arange(0 if header is None else header + 1, len(self._numbers))
        above = [
            f"The header of {self.source} is in {self._place(header or 0)}; what is above it was skipped."
        ]
        body, notes = self._data_rows(rows, self._used(header, request, row_names))
        names = self._names(header, body, row_names, notation.separator)
        limits.require(f"cells in {self.source}", len(names) * len(body), limits.MAX_TABLE_CELLS)
        texts = [self._column(at, body) for at in range(len(names))]
        used = request.positions(names)
        measured = [at for at in used if used[at] not in request.categories] if request.wanted else None
        columns, doubtful = typed_columns(texts, notation, measured)
        frame = pa.table(columns, names=[str(at) for at in range(len(names))]).to_pandas()
        frame.columns = pd.Index(names)
        frame.index = pd.Index(self._numbers[body], name=self.unit)
        frame.attrs["reading_notes"] = above * bool(header) + notes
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

    def _used(self, header: int | None, request: Request, row_names: bool) -> list[int]:
        """Where the wanted columns are in the rows below the header."""
        if header is None or header + 1 == len(self._numbers):
            return []
        names = [column_name(cell) for cell in self._row(header)]
        shift = int(row_names and self._extents[header + 1] > len(names))
        return [at + shift for at in request.positions(names)]

    def _data_rows(self, rows: np.ndarray, used: list[int]) -> tuple[np.ndarray, list[str]]:
        """These rows without summaries or the notes below them, and what to tell the user of that."""
        body = self._above_notes(rows)
        if not len(body):
            return body, []
        searched = sorted({*range(min(self._extents[body].max(), _SEARCHED_COLUMNS)), *used})
        try:
            skipped, kept = summary_rows({at: self._column(at, body) for at in searched}, used)
        except DoubtfulRowError as error:
            raise InputError(
                f"In {self.source}, {self._shown(body[error.row])} {error.reason}. If it isn't data, delete "
                "it. If it is, move it in among the other rows, or give it another label."
            ) from None
        notes = []
        if skipped:
            shown = listing([self._shown(at) for at in body[skipped[:4]]] + [""] * len(skipped[4:]), 4)
            notes.append(f"Skipped what sums up other rows of {self.source}: {shown}.")
        notes += [
            f"Kept {self._shown(at)} as data. If it sums up other rows, delete it." for at in body[kept]
        ]
        summaries = body[skipped]
        body = self._above_notes(np.delete(body, skipped)) if skipped else body
        if len(below := np.setdiff1d(rows[rows > body.max(initial=0)], summaries)):
            notes.append(f"Skipped the notes at the end of {self.source}, from {self._place(below[0])} on.")
        return body, notes

    def _above_notes(self, rows: np.ndarray) -> np.ndarray:
        """These rows without the last ones that are sparse, and have words that their columns never hold."""
        usual = np.median(self._filled[rows]) if len(rows) else 0
        for _ in range(min(HEADER_ROWS, len(rows) - 1)):
            row = {at: cell for at, cell in enumerate(self._row(rows[-1])) if cell}
            if 2 * len(row) > usual or not all(map(_is_word, row.values())):
                break
            if any(pc.index(self._column(at, rows[:-1]), cell).as_py() >= 0 for at, cell in row.items()):
                break
            rows = rows[:-1]
        return rows

    def _names(
        self, header: int | None, body: np.ndarray, row_names: bool, separator: str | None
    ) -> list[str] | list[int]:
        """The columns' names, once every row is seen to fit under them."""
        widths, extents = self._widths[body], self._extents[body]
        if header is None:
            if row_names and len(widths) == widths[0] + 1 and (widths[1:] == len(widths)).all():
                return list(range(len(widths)))  # R's square matrix, whose labels are numbers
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
            at = body[misfits.argmax()]
            raise InputError(
                f"In {self.source}, {self._place(at)} has {self._widths[at]} cells, but "
                f"{self._place(header or 0)} has {most}. Is a cell left out, the file cut short, "
                "or a separator inside a cell that has no quotes?"
            )
        return names

    def _row(self, at: int) -> list[str]:
        return self._cells.slice(self._starts[at], self._widths[at]).to_pylist()

    def _column(self, at: int, rows: np.ndarray) -> pa.Array:
        return self._cells.take(pa.array(self._starts[rows] + at, mask=self._widths[rows] <= at))

    def _place(self, at: int) -> str:
        return f"{self.unit} {self._numbers[at]}"

    def _shown(self, at: int) -> str:
        """A row's place, and its first word if it has one."""
        word = next(filter(_is_word, self._row(at)), None)
        return self._place(at) + (f" ({word[:40]!r})" if word else "")


def column_name(cell: object) -> str:
    return " ".join(cells.tidy(str(cell)).split())


def _trimmed(texts: list[str]) -> pa.Array:
    return pc.utf8_trim(pa.array(texts, pa.large_string()), _PADDING)


def _is_word(cell: str) -> bool:
    return not cells.is_missing(cell) and not cells.looks_numeric(cell)
