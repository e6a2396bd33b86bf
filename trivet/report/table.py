"""A table that the terminal, Markdown and HTML each lay out in their own way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from trivet.report.plots import Strip


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""  # set after or under the text, more quietly
    flagged: bool = False
    colour: int | None = None  # a series' colour, shown as a swatch in HTML


type Row = Sequence[str | Cell | Strip]  # a strip is a small plot, for HTML alone


@dataclass(frozen=True)
class Table:
    header: Sequence[str]
    rows: Sequence[Row]
    caption: str = ""
    labels: int = 1  # this many leading columns are words, set left; the rest are numbers

    def cells(self) -> list[list[Cell]]:
        """The header and the rows, for a format that is all text."""
        return [
            [c if isinstance(c, Cell) else Cell(str(c)) for c in row] for row in (self.header, *self.rows)
        ]
