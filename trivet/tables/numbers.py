"""Turns columns of text into numbers, where every cell is one and the decimal mark is beyond doubt."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trivet.tables.cells import COMMA_NUMBER, MISSING, POINT_NUMBER, SPREADSHEET_ERROR

_SPACES = "[ '’\u00a0\u202f]"
_OTHER = {".": ",", ",": "."}
_WRITTEN = {
    ".": rf"{POINT_NUMBER}|[+-]?[1-9][0-9]{{0,2}}((,|{_SPACES})[0-9]{{3}})+(\.[0-9]*)?",
    ",": rf"{COMMA_NUMBER}|[+-]?[1-9][0-9]{{0,2}}((\.|{_SPACES})[0-9]{{3}})+(,[0-9]*)?",
}
_LABEL = r"^0[0-9]|[.,]$"  # such as the month 01.2024, or the rank 1.


@dataclass(frozen=True)
class Notation:
    """What is known of how a file writes its numbers, before its cells are looked at."""

    separator: str | None = None  # None in a workbook
    decimal: str | None = None  # the mark that the user gave
    native: Collection[int] = ()  # a workbook's columns with true fractions, which come to us with points


def typed_columns(
    texts: list[pa.Array], notation: Notation, measured: Collection[int] | None
) -> tuple[list[pa.Array], list[int]]:
    """Each column as numbers if it can be, or else as text, and the columns whose decimal mark is in doubt.

    `measured` are the columns that are to be used as numbers, and None stands for all. The others may hold
    codes such as 1,2, so they can cast doubt on a mark but never prove one.
    """
    texts = [_with_nulls(text) for text in texts]
    readings = [_readings(text, "." if at in notation.native else ".,") for at, text in enumerate(texts)]
    two_ways = [at for at, found in enumerate(readings) if _differ(*found.values())]
    marks = {at: next(iter(found)) for at, found in enumerate(readings) if found}
    if two_ways:
        seen = {at: marks[at] for at in marks if len(readings[at]) == 1 and at not in notation.native}
        proven = {
            mark
            for at, mark in seen.items()
            if (measured is None or at in measured) and not _any_match(texts[at], _LABEL)
        }
        # One --decimal serves a table and its draws, and a sampler's file may well have the other mark.
        given = None if measured is None and len(proven) == 1 else notation.decimal
        for at in two_ways:
            marks[at] = given or _decimal_mark(texts[at], notation.separator, proven, set(seen.values()))
    typed = [
        _exact(text, readings[at][marks[at]]) if marks.get(at) else text for at, text in enumerate(texts)
    ]
    return typed, [at for at in two_ways if not marks[at]]


def _decimal_mark(text: pa.Array, separator: str | None, proven: set[str], seen: set[str]) -> str:
    """The mark of a column that reads both ways, as 1,234 and 5,678 do, or "" if nothing settles it."""
    sign = "." if _any_match(text, r"\.") else ","
    usual = "," if separator == ";" else "."
    hundreds = _any_match(text, "^[+-]?[0-9]{3}$")
    # A program that wrote the decimal 2.05 as 2,050 would have written 987 as 987,000.
    if hundreds and _any_match(text, "[.,][0-9]{2}0$"):
        proven = proven | {_OTHER[sign]}
    if sign != usual:
        pasted = sign == "." and proven == {","} and not hundreds  # from a program that knows only points
        return next(iter(proven)) if len(proven) == 1 and not pasted else ""
    undisputed = proven == {sign} or not (proven or hundreds or _OTHER[sign] in seen)
    return sign if undisputed else ""


def decimal_question(name: object, text: pa.Array, places: np.ndarray, unit: str) -> str:
    """What to ask about a column whose decimal mark is in doubt."""
    row = pc.index(pc.match_substring_regex(text, "[0-9][.,][0-9]"), True).as_py()
    cell = text[row].as_py()
    sign = "." if "." in cell else ","
    return (
        f"The column {name!r} has {cell!r} in {unit} {places[row]}, which could be "
        f"{float(_digits(text[row : row + 1], sign)[0].as_py()):g} (--decimal '{sign}') or "
        f"{cell.replace(sign, '')} (--decimal '{_OTHER[sign]}'). Give the file's decimal mark with "
        "--decimal (decimal= in Python or a model file)."
    )


def numbers_among(text: pa.Array, mark: str) -> pa.Array:
    """The cells that are numbers under this decimal mark, rewritten with a point. The others are null."""
    if mark == "." and is_plain_numbers(text):
        return text
    text = pc.replace_substring(text, "−", "-")
    return _digits(pc.if_else(_matches(text, _WRITTEN[mark]), text, None), mark)


def two_spellings(column: pa.Array) -> tuple[str, str] | None:
    """A pair such as 1.1 and 1.10, which are one number but may be two identifiers."""
    padded = column.filter(pc.ends_with(column, "0"))
    padded = padded.filter(pc.match_substring_regex(padded, "[.,][0-9]*[1-9]0+$"))
    twins = column.filter(pc.is_in(column, pc.utf8_rtrim(padded, "0"))) if len(padded) else padded
    if not len(twins):
        return None
    return twins[0].as_py(), padded[pc.index(pc.utf8_rtrim(padded, "0"), twins[0]).as_py()].as_py()


def _with_nulls(text: pa.Array) -> pa.Array:
    missing = pc.is_in(text, pa.array(sorted(MISSING), pa.large_string()))
    if any(pc.any(pc.starts_with(text, start)).as_py() for start in ("#", "Err:")):
        missing = pc.or_kleene(missing, _matches(text, SPREADSHEET_ERROR))
    return pc.if_else(missing, None, text)


def _readings(text: pa.Array, marks: str) -> dict[str, pa.Array]:
    """The column's values under each of these decimal marks that fits all its cells."""
    try:
        found = {".": pc.cast(text, pa.float64())}
    except pa.ArrowInvalid:
        text = pc.replace_substring(text, "−", "-")
        found = {}
    else:
        if not pc.any(pc.match_substring(text, ".")).as_py():
            return dict.fromkeys(".,", found["."])
    for mark in marks:
        fits = (
            mark not in found and _all_match(text[:50], _WRITTEN[mark]) and _all_match(text, _WRITTEN[mark])
        )
        if fits and not _mixed(text):
            found[mark] = pc.cast(_digits(text, mark), pa.float64())
    return found


def is_plain_numbers(text: pa.Array) -> bool:
    """A quick test for the usual case, which spares a column slower searches."""
    try:
        pc.cast(text[:50], pa.float64())
        pc.cast(text, pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _differ(*readings: pa.Array) -> bool:
    values = [reading.to_numpy(zero_copy_only=False) for reading in readings]
    return len(values) == 2 and not np.array_equal(values[0], values[1], equal_nan=True)


def _digits(text: pa.Array, mark: str) -> pa.Array:
    """Numbers with a decimal point and no thousands separators."""
    return pc.replace_substring(pc.replace_substring_regex(text, f"{_SPACES}|[{_OTHER[mark]}]", ""), ",", ".")


def _mixed(column: pa.Array) -> bool:
    """Whether both marks occur but never together, so that 2,345 among decimal points may be a slip."""
    points, commas = (pc.match_substring(column, sign) for sign in ".,")
    return pc.any(points).as_py() and pc.any(commas).as_py() and not pc.any(pc.and_(points, commas)).as_py()


def _exact(column: pa.Array, values: pa.Array) -> pa.Array:
    """Whole numbers as integers. Identifiers too long for a float stay as text, so that none are merged."""
    numbers = values.to_numpy(zero_copy_only=False)
    if (np.abs(numbers) >= 2**53).any():
        return column if _all_match(column, "[0-9]{1,40}") else values
    return pc.cast(values, pa.int64()) if (numbers == np.floor(numbers)).all() else values


def _matches(text: pa.Array, pattern: str) -> pa.Array:
    return pc.match_substring_regex(text, f"^({pattern})$")


def _all_match(text: pa.Array, pattern: str) -> bool:
    return pc.all(_matches(text, pattern), min_count=0).as_py()


def _any_match(text: pa.Array, pattern: str) -> bool:
    return pc.any(pc.match_substring_regex(text, pattern), min_count=0).as_py()
