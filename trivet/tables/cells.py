"""What the text in a cell means: a missing value, a number or a word."""

import re
import unicodedata

MISSING = frozenset(["", "NA", "<NA>", "NaN", "nan", "."])
# Such as #DIV/0!, #NAME? and #N/A, in any of Excel's languages, and LibreOffice's Err:502.
SPREADSHEET_ERROR = r"#[¡¿]?[A-ZÀ-ÞĀ-žА-Я][A-ZÀ-ÞĀ-žА-Я/.0]+[!?]|#(N/[ABD]|NV|Н/Д)|Err:5[0-9][0-9]"

_EXPONENT = r"([eE][+-]?[0-9]+)?"
POINT_NUMBER = rf"[+-]?(([0-9]+\.?[0-9]*|\.[0-9]+){_EXPONENT}|(?i:inf|infinity))"
COMMA_NUMBER = POINT_NUMBER.replace(r"\.", ",")
_NUMBER = re.compile(POINT_NUMBER)
_DIGITS = re.compile(rf"[+-]?[.,]?[0-9][0-9.,]*{_EXPONENT}")
_QUANTITY = re.compile(rf"[<>≤≥~$€£¥₩(']?\s?[+-]?[.,]?\d[\d.,:'’\s]*{_EXPONENT}[^\d_]{{0,8}}")
_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\u200e\u200f\u202a-\u202e\ufeff]")


def tidy(text: str) -> str:
    """Text without control codes or outer spaces, and with one spelling for each accented letter."""
    return unicodedata.normalize("NFC", _INVISIBLE.sub("", text)).strip()


def is_missing(text: str) -> bool:
    """Whether this cell of a text file or workbook stands for a missing value."""
    return text in MISSING or bool(re.fullmatch(SPREADSHEET_ERROR, text))


def number(text: str) -> float:
    """The value of a number written with a decimal point, or else NaN."""
    return float(text) if _NUMBER.fullmatch(text) else float("nan")


def looks_numeric(text: str) -> bool:
    """Whether this is a number in some country's notation."""
    return bool(_DIGITS.fullmatch(text) or _NUMBER.fullmatch(text))


def looks_measured(text: str) -> bool:
    """Whether this is a number, perhaps with a unit or sign of some kind: `12 kg`, `$5`, `<0.1` or `1:30`."""
    return bool(_QUANTITY.fullmatch(text))
