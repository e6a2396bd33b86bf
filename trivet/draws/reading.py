"""What the user said about a source."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Reading:
    names: tuple[str, ...] | None = None  # of the columns, by position
    axes: tuple[str, ...] | None = None  # of a bare array with three
    burn: int = 0
    encoding: str | None = None
    decimal: str | None = None
