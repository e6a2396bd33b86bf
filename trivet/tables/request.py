"""What a caller says about the table that it wants read."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from trivet.errors import InputError


@dataclass(frozen=True)
class Request:
    sheet: str | int | None = None  # a name, or a position from 1
    encoding: str | None = None
    decimal: str | None = None  # the mark in columns that read both ways
    wanted: Collection[str] = ()  # the columns that will be used, if not all
    categories: Collection[str] = ()  # those of them that won't be used as numbers

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark is '.' or ',', not {self.decimal!r}.")

    def respellings(self, header: Iterable[object]) -> dict[str, str]:
        """Headings that differ from a wanted name only in letter case, where no other fits, and that name."""
        names = [name for name in header if isinstance(name, str)]
        absent = [name for name in self.wanted if name not in names]
        found = {}
        for name in absent:
            fits = [other for other in (*names, *absent) if other.casefold() == name.casefold()]
            if len(fits) == 2 and fits[0] not in self.wanted:
                found[fits[0]] = name
        return found

    def positions(self, header: Sequence[object]) -> dict[int, str]:
        """Where in the header the wanted names are."""
        respelt = self.respellings(header)
        meant = [respelt.get(name, name) if isinstance(name, str) else "" for name in header]
        return {at: name for at, name in enumerate(meant) if name in self.wanted}

    def count_in(self, cells: Iterable[str]) -> tuple[int, int]:
        """How many wanted names are among these cells: in any letter case, and exactly."""
        cells = set(cells)
        folded = {cell.casefold() for cell in cells}
        return sum(name.casefold() in folded for name in self.wanted), len(cells.intersection(self.wanted))
