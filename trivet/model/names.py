"""How R writes numbers and sorts text, and how brms turns column labels into parameter names."""

import unicodedata
from collections import Counter
from collections.abc import Iterable
from math import isfinite

from trivet.errors import InputError

_RENAMED = str.maketrans(
    dict.fromkeys(" ()[],\"'?`\t\r\n", "")
    | {"+": "P", "-": "M", "*": "MU", "/": "D", "^": "E", "=": "EQ", "$": "USD"}
)
# The Unicode collation order of what comes before the digits, and of accents.
_SYMBOLS = "\t\n\r _-–—,;:!?.·'’\"“”()[]{}@*/\\&#%`^°+±×<=>|~≤≥$£€"
_SYMBOLS_FIRST = {ord(symbol): rank for rank, symbol in enumerate(_SYMBOLS)}  # fewer than ord("0")
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335"
_LETTERS = str.maketrans(
    {"ø": "o\u0338", "ł": "l\u0335", "đ": "d\u0335", "æ": "a\u0335e", "œ": "o\u0335e", "ß": "s\u0335s"}
)


def normalised(text: str) -> str:
    """One spelling for letters that Unicode can write in two ways, as macOS and Windows do."""
    return unicodedata.normalize("NFC", text)


def brms_name(label: str) -> str:
    """`I(x^2)` becomes `IxE2`, and `factor(g)2` becomes `factorg2`."""
    return label.translate(_RENAMED)


def number_text(value: float) -> str:
    """A number to 15 digits, in fixed or scientific notation, whichever is shorter."""
    if not isfinite(value):
        return str(value).title()
    mantissa, exponent = f"{value:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = max(len(mantissa.partition(".")[2]) - int(exponent), 0)
    return min(f"{value + 0.0:.{decimals}f}", f"{mantissa}e{exponent}", key=len)


def english_order(text: str) -> tuple[str, list[int], str]:
    """A sort key: by letters first, then by accents, and only then with lower case before upper."""
    if text.isascii():
        return text.lower().translate(_SYMBOLS_FIRST), [], text.swapcase()
    letters = ""
    accents: list[int] = []
    for character in unicodedata.normalize("NFKD", text.lower().translate(_LETTERS)):
        if unicodedata.combining(character) and letters:
            accents += [0] * (len(letters) - 1 - len(accents)) + [
                _ACCENTS.find(character) + 1 or ord(character)
            ]
        else:
            letters += character
    return letters.translate(_SYMBOLS_FIRST), accents, text.swapcase()


def require_distinct(names: Iterable[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(
                f"Two parameters would both be named {name!r}, since brms's names drop spaces and "
                "brackets, and join columns to their levels. Rename one of the columns or levels."
            )


def suffix(parameter: str) -> str:
    """What marks the names of a parameter's predictor, as in `b_sigma`. Those of mu have nothing."""
    return "" if parameter == "mu" else f"_{parameter}"
