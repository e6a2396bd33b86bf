"""Dates written as text, read only if the whole column can be read in one way."""

import re
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

import numpy as np

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:[\d:.+Z-]+)?")
_DATE = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
    rf"(\d{{1,4}}|{_MONTH})(?:st|nd|rd|th)?(?:[-/.,年년 ]+|(?={_MONTH}))"
    rf"(\d{{1,2}}|{_MONTH})(?:st|nd|rd|th)?(?:[-/.,月월 ]+|(?<=[a-z]))"
    r"(\d{1,4})[.日일]?"
    r"(?:[, T]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?(?:([ap])m)?)?",
    re.IGNORECASE | re.ASCII,
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_ORDERS = ((0, 1, 2), (2, 1, 0), (2, 0, 1))  # where the year, the month and the day may be
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class UnclearDateError(Exception):
    """A cell that keeps a column of dates from being read."""

    def __init__(self, cell: str, reason: str) -> None:
        self.cell, self.reason = cell, reason


def days_since_1970(texts: Sequence[str], sure: bool) -> np.ndarray | None:
    """The days, or None if these aren't dates.

    Codes such as 1.2.10 look like dates with short years, and are taken for them only if `sure`.
    """
    if all(_ISO.fullmatch(text) for text in texts):
        return _valid(texts, np.array([_iso_days(text) for text in texts]))
    found = [_DATE.fullmatch(text) for text in texts]
    parts = [match for match in found if match]
    if 2 * len(parts) <= len(texts):
        return None
    readings = np.array([[_days(match, order) for match in parts] for order in _ORDERS])
    if np.isnan(readings).all():
        short = [match for match in parts if len(match[3]) == 2 and len(match[1]) != 4]
        if len(short) == len(parts) and (sure or re.search("[/A-Za-z]", short[0][0])):
            raise UnclearDateError(short[0][0], "has no four-digit year")
        return None
    if None in found:
        raise UnclearDateError(texts[found.index(None)], "isn't one")
    best = _valid(texts, min(readings, key=lambda days: np.isnan(days).sum()))
    for other in readings:
        if not np.isnan(other).any() and (other != best).any():
            raise UnclearDateError(
                texts[int(np.argmax(other != best))], "could have the day or the month first"
            )
    return best


def look_serial(values: np.ndarray) -> bool:
    """Whether these could all be dates from 1982 to 2064 as a spreadsheet counts them."""
    present = values[~np.isnan(values)]
    return len(present) > 1 and bool(((present >= 30_000) & (present <= 60_000)).all())


def _valid(texts: Sequence[str], days: np.ndarray) -> np.ndarray:
    if np.isnan(days).any():
        raise UnclearDateError(
            texts[int(np.isnan(days).argmax())], "is no real date, or is written unlike the rest"
        )
    return days


def _iso_days(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
    except ValueError:
        return np.nan
    return (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) / timedelta(days=1)


def _days(match: re.Match[str], order: tuple[int, int, int]) -> float:
    """The date with its parts in this order, or NaN if there is none such."""
    year, month, day = (match[at + 1] for at in order)
    hour, minute, second, half = match.groups()[3:]
    try:
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3].lower()) + 1
        hours = int(hour) % 12 + 12 * (half in "pP") if half else int(hour or 0)
        moment = datetime(int(year), number, int(day), hours, int(minute or 0), tzinfo=UTC)
    except ValueError:
        return np.nan
    moment += timedelta(seconds=float(second or 0))
    return (moment - _EPOCH) / timedelta(days=1) if len(year) == 4 else np.nan
