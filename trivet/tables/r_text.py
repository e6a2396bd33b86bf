"""Data as R or BUGS write them in text. They are parsed as literals, and nothing in them is evaluated.

R fills an array by column, and BUGS by row. A `list(...)` whose arrays say `.Data =` is BUGS's, since R
never writes that. Assignments are R's.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NoReturn

import numpy as np

from trivet.errors import InputError
from trivet.system import limits

INITS = "inits"  # the entry that holds initial values, which are no data
_TOKEN = re.compile(
    r"""\s+|\#.*|;
    |(?P<number>(?:0[xX][\da-fA-F.]+(?:[pP][-+]?\d+)?|(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)L?)
    |(?P<word>[^\W\d][\w.]*|\.[\w.]+)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`)
    |(?P<sign><-|\S)""",
    re.VERBOSE,
)
_CONSTANTS: dict[str, Any] = {"TRUE": 1.0, "T": 1.0, "FALSE": 0.0, "F": 0.0, "Inf": np.inf, "NULL": None}
_CONSTANTS |= dict.fromkeys(["NA", "NA_real_", "NA_integer_", "NaN"], np.nan) | {"NA_character_": "NA"}
_TITLES = ("data", "inits", "inits1", "inits2", "init", "initial")
_CASTS = ("as.integer", "as.numeric", "as.double")
_EMPTY = ("integer", "numeric", "double", "logical", "character")


@dataclass
class _Arguments:
    unnamed: list[Any] = field(default_factory=list)
    named: dict[str, Any] = field(default_factory=dict)
    in_order: list[Any] = field(default_factory=list)

    def bound(self, *names: str) -> list[Any]:
        """By name and then by position, as R matches them. One that is left out is None."""
        rest = iter(self.unnamed)
        return [self.named[name] if name in self.named else next(rest, None) for name in names]


def parse_r_text(text: str, source: str) -> dict[str, Any]:
    """Assignments, one `list(...)`, or BUGS's columns under headings such as `y[]` and `x[,2]`."""
    return _Parser(text, source).data()


class _Parser:
    def __init__(self, text: str, source: str) -> None:
        self._text, self._source, self._at = text, source, 0
        found = (token for token in _TOKEN.finditer(text) if token.lastgroup)
        self._tokens = [(token.lastgroup, token[0], token.start()) for token in found]
        self._tokens += [("end", "the end of the file", len(text.rstrip()))] * 3
        self._place = "assignment"  # or "list", for one that stands alone, or "assigned list"

    def data(self) -> dict[str, Any]:
        data: dict[str, Any] = {}
        for name, value in self._entries():
            if name in data:
                self._fail(f"{name} is given twice")
            data[name] = value
        return data

    def _entries(self) -> Iterator[tuple[str, Any]]:
        lists, initial = 0, False
        while self._kind() != "end":
            above = self._heading().lower()
            if self._peek(1) == "[":
                yield from self._columns().items()
                continue
            name = self._name() if self._peek(1) in ("<-", "=") else None
            if not name and self._peek() not in ("list", "structure"):
                self._fail(f"data are `name <- value` or one `list(...)`, but it has {self._peek()}")
            self._place = "assignment" if name else "list"
            value = self._value()
            label = (
                name.lower()
                if name
                else above.rpartition("data")[2]
                if "data" in above or not initial
                else "init"
            )
            if "init" in label and isinstance(value, dict | list) and (not name or label.startswith("init")):
                if not initial:
                    yield INITS, value
                initial = True
            elif (lists := lists + (not name)) > 1:
                self._fail(
                    "it has a second list. Join it to the first, or head it Inits if it is initial values"
                )
            elif isinstance(value, dict):
                yield from value.items()
            elif name:
                yield name, value
            else:
                self._fail("it holds one array, where the data must be a list with names")

    def _heading(self) -> str:
        """The comments before an entry, and the title that a BUGS document gives it."""
        _, last, start = self._tokens[self._at - 1] if self._at else (None, "", 0)
        if self._peek().lower() in _TITLES and self._peek(1) not in ("<-", "=", "["):
            while self._kind() != "end" and self._peek() != "list" and self._peek(1) != "[":
                self._at += 1
        return self._text[start + len(last) : self._tokens[self._at][2]]

    def _columns(self) -> dict[str, Any]:
        headings = []
        while self._peek(1) == "[":
            name, later = self._take(), []
            self._take("[")
            while self._peek() == ",":
                self._take()
                later.append(self._count(self._number()) - 1)
            self._take("]")
            headings.append((name, tuple(later)))
        cells = []
        while self._kind() != "end" and self._peek() != "END":
            cells.append(self._number())
        self._at += self._peek() == "END"
        if len(cells) % len(headings):
            self._fail(f"{len(cells)} values don't fill {len(headings)} columns")
        table, arrays = np.reshape(cells, (-1, len(headings))), {}
        for (name, index), column in zip(headings, table.T, strict=True):
            if name not in arrays:
                indices = [other for of, other in headings if of == name]
                if len(set(map(len, indices))) > 1 or len(set(indices)) < len(indices) or (-1 in index):
                    self._fail(f"the headings of {name} don't name each of its columns once")
                sizes = [len(table), *(max(axis) + 1 for axis in zip(*indices, strict=True))]
                arrays[name] = np.full(self._shape(sizes), np.nan)
            arrays[name].T[index[::-1]] = column
        return arrays

    def _value(self) -> Any:
        if self._kind() == "text":
            return self._take()[1:-1]
        if self._kind() == "word" and self._peek(1) == "(":
            return self._call()
        first = self._number()
        if self._peek() != ":":
            return first
        self._take()
        span = self._number() - first
        return first + np.sign(span) * np.arange(self._count(abs(span)) + 1)

    def _number(self) -> Any:
        sign = -1 if self._peek() in "+-" and self._take() == "-" else 1
        if self._peek() in _CONSTANTS:
            value = _CONSTANTS[self._take()]
            return value if sign > 0 else -value
        if self._kind() != "number":
            self._fail(f"a number should come, not {self._peek()}")
        digits = self._take().removesuffix("L")
        return sign * (float.fromhex(digits) if "x" in digits.lower() else float(digits))

    def _call(self) -> Any:
        start, function, outer = self._at, self._take(), self._place
        if function not in ("c", "list", "structure", "matrix", "array", "rep", *_CASTS, *_EMPTY):
            self._fail(f"{function}() is code, which trivet doesn't run. Save the values with dump() in R")
        if function == "list" and outer == "assignment":
            self._place = "assigned list"
        given = self._arguments()
        self._place = outer
        try:
            return self._built(function, given, start)
        except InputError:
            raise
        except (TypeError, ValueError, IndexError):
            self._at = start
            self._fail(f"{function}() has arguments that aren't plain data")

    def _built(self, function: str, given: _Arguments, start: int) -> Any:
        match function:
            case "c":
                return np.hstack(given.in_order) if given.in_order else np.empty(0)
            case "list":
                return given.in_order if given.unnamed else given.named
            case "structure":
                return self._structure(given, start)
            case "array":
                values, sizes = given.bound("data", "dim")
                return self._filled(values, sizes, "F")
            case "matrix":
                values, rows, columns, by_row = given.bound("data", "nrow", "ncol", "byrow")
                rows = rows or np.size(values) / (columns or 1)
                return self._filled(values, [rows, columns or np.size(values) / rows], "C" if by_row else "F")
            case "rep" if set(given.named) <= {"x", "times", "each"}:
                values, times, each = given.bound("x", "times", "each")
                times, each = (1 if count is None else self._count(count) for count in (times, each))
                self._shape([np.size(values), times, each])
                return np.tile(np.repeat(values, each), times)
            case "as.integer" | "as.numeric" | "as.double":
                values = np.asarray(given.in_order[0], float)
                values = values.ravel("F") if values.ndim else values
                return np.trunc(values) if function == "as.integer" else values
            case _ if function in _EMPTY:
                return np.zeros(self._count(given.in_order[0]) if given.in_order else 0)
        raise ValueError

    def _structure(self, given: _Arguments, start: int) -> Any:
        (values,) = given.bound(".Data")
        labels = given.named.get(".Names", given.named.get("names"))
        if isinstance(values, list) and labels is not None:
            return dict(zip(map(str, np.ravel(labels)), values, strict=True))
        sizes = given.named.get(".Dim", given.named.get("dim"))
        if sizes is None:
            return values
        order, marked = "F", ".Data" in given.named
        if self._place != "assignment" and "dim" not in given.named and np.sum(np.ravel(sizes) > 1) > 1:
            words = [word for _, word, _ in self._tokens[start : self._at]]
            words = words[words.index(".Dim") if ".Dim" in words else 0 :]
            from_r = any(word == ":" or word == "as.integer" or re.fullmatch(r"\d+L", word) for word in words)
            if marked and self._place == "list":
                order = "C"
            elif marked or not (from_r or self._place == "assigned list"):
                self._fail(
                    "an array may be filled by row, as in BUGS, or by column, as in R. For BUGS's order, "
                    "write structure(.Data = c(...), .Dim = ...) in a list(...) that stands alone. For R's, "
                    "write dim in place of .Dim"
                )
        return self._filled(values, sizes, order)

    def _filled(self, values: Any, sizes: Any, order: Any) -> np.ndarray:
        shape = self._shape(sizes)
        if np.size(values) == 1:
            return np.full(shape, np.ravel(values)[0])
        if np.size(values) != np.prod(shape):
            self._fail(f"{np.size(values):,} values don't fill an array of {' × '.join(map(str, shape))}")
        return np.reshape(values, shape, order=order)

    def _shape(self, sizes: Any) -> tuple[int, ...]:
        shape = tuple(map(self._count, np.ravel(sizes)))
        self._count(np.prod(shape, dtype=float))
        return shape

    def _count(self, size: Any) -> int:
        if not isinstance(size, int | float | np.number) or not 0 <= size < np.inf or size != int(size):
            self._fail(f"a size must be a whole number, not {size}")
        limits.require(f"values in {self._source}", int(size), limits.MAX_ROWS)
        return int(size)

    def _arguments(self) -> _Arguments:
        given = _Arguments()
        self._take("(")
        while self._peek() != ")":
            name = self._name() if self._peek(1) == "=" else None
            given.in_order.append(value := self._value())
            if name is None:
                given.unnamed.append(value)
            else:
                given.named[name] = value
            if self._peek() != ")":
                self._take(",")
        self._take()
        return given

    def _name(self) -> str:
        name = self._take().strip("\"'`")
        self._take()
        return name

    def _kind(self) -> str | None:
        return self._tokens[self._at][0]

    def _peek(self, ahead: int = 0) -> str:
        return self._tokens[self._at + ahead][1]

    def _take(self, expected: str | None = None) -> str:
        if expected and self._peek() != expected:
            self._fail(f"{expected!r} should come, not {self._peek()}")
        self._at += 1
        return self._peek(-1)

    def _fail(self, reason: str) -> NoReturn:
        line = self._text.count("\n", 0, self._tokens[self._at][2]) + 1
        raise InputError(f"Can't read {self._source} at line {line}: {reason}.")
