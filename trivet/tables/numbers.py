"""Turns columns of text into numbers, where every cell is one and the decimal mark is beyond doubt."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trivet.tables.cells import COMMA_NUMBER, MISSING, POINT_NUMBER

_SPACES = "[ '’\u00a0\u202f]"
_PLAIN = {".": POINT_NUMBER, ",": COMMA_NUMBER}
_GROUPED = {
    ".": rf"[+-]?[1-9][0-9]{{0,2}}((,|{_SPACES})[0-9]{{3}})+(\.[0-9]*)?",
    ",": rf"[+-]?[1-9][0-9]{{0,2}}((\.|{_SPACES})[0-9]{{3}})+(,[0-9]*)?",
}


def typed_columns(columns: list[pa.Array], separator: str | None) -> list[pa.Array]:
    """Each column as numbers if it can be, and otherwise as text. Missing values become null.

    A column such as 1,234 and 5,678 reads either way. The file's other columns settle that, or else its
    separator: semicolons go with decimal commas. If neither does, the column stays text.
    """
    missing = pa.array(sorted(MISSING), pa.large_string())
    columns = [pc.if_else(pc.is_in(column, missing), None, column) for column in columns]
    readings = [_readings(column, separator) for column in columns]
    certain = {mark for reading in readings if len(reading) == 1 for mark in reading}
    typed = []
    for column, reading in zip(columns, readings, strict=True):
        marks = list(reading)
        if len(marks) == 2 and not reading["."].equals(reading[","]):
            if _all_match(column, POINT_NUMBER):
                marks = [] if "," in certain or (separator == ";" and not certain) else ["."]
            else:
                marks = list(certain) or [","] * (separator == ";")
            marks = marks if len(marks) == 1 else []
        typed.append(_exact(column, reading[marks[0]]) if marks else column)
    return typed


def two_spellings(column: pa.Array) -> tuple[str, str] | None:
    """A pair such as 1.1 and 1.10, which are one number but may be two identifiers."""
    padded = column.filter(pc.ends_with(column, "0"))
    padded = padded.filter(pc.match_substring_regex(padded, "[.,][0-9]*[1-9]0+$"))
    twins = column.filter(pc.is_in(column, pc.utf8_rtrim(padded, "0"))) if len(padded) else padded
    if not len(twins):
        return None
    return twins[0].as_py(), padded[pc.index(pc.utf8_rtrim(padded, "0"), twins[0]).as_py()].as_py()


def _readings(column: pa.Array, separator: str | None) -> dict[str, pa.Array]:
    """The column's values under each decimal mark that fits all its cells."""
    try:
        values = pc.cast(column, pa.float64())
    except pa.ArrowInvalid:
        column = pc.replace_substring(column, "−", "-")
        found = {}
    else:
        if pc.all(pc.equal(values, pc.floor(values))).as_py() and not _any_has(column, "."):
            return {".": values, ",": values}
        found = {".": values}
    for mark in (".", ","):
        # A spreadsheet's own numbers are written out with points, whatever its country.
        possible = mark not in found and (mark == "." or separator is not None or not _any_has(column, "."))
        pattern = f"{_PLAIN[mark]}|{_GROUPED[mark]}"
        if (
            possible
            and _all_match(column[:50], pattern)
            and _all_match(column, pattern)
            and not _mixed(column)
        ):
            digits = pc.replace_substring_regex(column, f"{_SPACES}|[{',' if mark == '.' else '.'}]", "")
            found[mark] = pc.cast(pc.replace_substring(digits, ",", "."), pa.float64())
    return found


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


def _all_match(column: pa.Array, pattern: str) -> bool:
    return pc.all(pc.match_substring_regex(column, f"^({pattern})$"), min_count=0).as_py()


def _any_has(column: pa.Array, text: str) -> bool:
    return pc.any(pc.match_substring(column, text), min_count=0).as_py()
