"""R's serialisation format, as "R Internals" gives it, read as data. Closures and byte code are passed over.

A fitted model holds compiled code, promises and pointers, at which the rdata package stops.
"""

import codecs
import struct
from io import BytesIO
from typing import Any

import numpy as np

from trivet.draws.cells import require_room
from trivet.draws.r_values import RValue
from trivet.errors import InputError
from trivet.model.names import number_text

_SYMBOL, _PAIRS, _ENVIRONMENT, _CALL, _TEXT, _BYTECODE = 1, 2, 4, 6, 9, 21
_POINTER, _WEAK, _RAW, _S4, _ALTREP, _NULL, _REFERENCE = 22, 23, 24, 25, 238, 254, 255
_LOGICAL, _INTEGER, _DOUBLE, _COMPLEX, _STRINGS, _LISTS = 10, 13, 14, 15, 16, (19, 20)
_LINKED = (_PAIRS, _CALL, 3, 5, 17)  # and closures, promises and dots
_BUILT_IN, _PACKAGES, _SINGLETONS, _MISSING = (7, 8), (247, 248, 249), (241, 242, 250, 252, 253), 251
_SHARED_CODE, _REPEATED_CODE, _CODE_WITH_ATTRIBUTES = 244, 243, (239, 240)
_HAS_ATTRIBUTES, _HAS_TAG, _LATIN1, _UTF8 = 1 << 9, 1 << 10, 1 << 14, 1 << 15
_MISSING_INTEGER = -(2**31)


def read_object(content: bytes, encoding: str | None) -> RValue:
    """`encoding` is for text that doesn't give its own."""
    try:
        return _Reader(content, encoding).item()
    except (struct.error, IndexError, EOFError):
        raise InputError("This R file is cut short, or damaged.") from None


class _Reader:
    def __init__(self, content: bytes, encoding: str | None) -> None:
        self._stream, self._seen = BytesIO(content), list[RValue]()
        form = self._stream.readline(3).strip()
        if form not in (b"X", b"B", b"A"):
            raise InputError("This isn't a file from R's saveRDS().")
        self._ascii, self._order = form == b"A", ">" if form == b"X" else "<"
        self._word = struct.Struct(f"{self._order}i")
        version, _, _ = self._integer(), self._integer(), self._integer()
        own = self._bytes(self._integer()).decode() if version > 2 else "utf-8"
        self._encoding = encoding or own

    def item(self, flags: int | None = None) -> RValue:
        flags = self._integer() if flags is None else flags
        kind = flags & 255
        if kind == _REFERENCE:
            return self._seen[((flags >> 8) or self._integer()) - 1]
        if kind in (_NULL, _MISSING, *_SINGLETONS):
            return RValue("null" if kind == _NULL else "symbol" if kind == _MISSING else "other", "")
        if kind in _LINKED:
            return self._linked(flags)
        if kind == _ALTREP:
            return self._expanded(self.item(), self.item(), self.item())
        value = RValue("other")
        if kind in (_SYMBOL, _ENVIRONMENT, _POINTER, _WEAK, *_PACKAGES):
            self._seen.append(value)
        value.kind, value.content = self._content(kind, flags)
        if flags & _HAS_ATTRIBUTES:
            value.attributes = self.item().tagged
        return value

    def _content(self, kind: int, flags: int) -> tuple[str, Any]:
        if kind == _TEXT:
            return "other", self._text(flags)
        if kind == _SYMBOL:
            return "symbol", self.item().content
        if kind == _STRINGS:
            return "array", np.array([self.item().content for _ in range(self._length())], object)
        if kind in _LISTS:
            return "list", [self.item() for _ in range(self._length())]
        if kind in (_LOGICAL, _INTEGER):
            cells = self._numbers("i4", self._length())
            missing = cells == _MISSING_INTEGER
            return "array", np.where(missing, np.nan, cells) if missing.any() else cells.astype(
                bool
            ) if kind == _LOGICAL else cells
        if kind in (_DOUBLE, _COMPLEX):
            cells = self._numbers("f8", self._length() * (1 + (kind == _COMPLEX)))
            return "array", cells.view(complex) if kind == _COMPLEX else cells
        self._pass_over(kind)
        return "other", None

    def _pass_over(self, kind: int) -> None:
        parts = {_POINTER: 2, _WEAK: 0, _S4: 0}.get(kind, 0)
        if kind == _RAW and self._ascii:
            self._numbers("S", self._length())
        elif kind in (_RAW, *_BUILT_IN):
            self._bytes(self._length())
        elif kind == _ENVIRONMENT:
            self._integer()
            parts = 4
        elif kind in _PACKAGES:
            self._integer()
            parts = self._integer()
        elif kind == _BYTECODE:
            self._integer()
            self._byte_code()
        elif kind not in (_POINTER, _WEAK, _S4):
            raise IndexError
        for _ in range(parts):
            self.item()

    def _byte_code(self) -> None:
        self.item()
        for _ in range(self._integer()):
            if (kind := self._integer()) == _BYTECODE:
                self._byte_code()
            else:
                self._compiled_call(kind)

    def _compiled_call(self, kind: int) -> None:
        while kind in (_SHARED_CODE, _PAIRS, _CALL, *_CODE_WITH_ATTRIBUTES):
            if kind == _SHARED_CODE:
                _, kind = self._integer(), self._integer()
            for _ in range(1 + (kind in _CODE_WITH_ATTRIBUTES)):
                self.item()
            self._compiled_call(self._integer())
            kind = self._integer()
        self._integer() if kind == _REPEATED_CODE else self.item()

    def _linked(self, flags: int) -> RValue:
        """A call or a pair list, as its cells' tags and values."""
        value = RValue({_CALL: "call", _PAIRS: "pairs"}.get(flags & 255, "other"), [])
        while flags & 255 in _LINKED:
            if flags & _HAS_ATTRIBUTES:
                value.attributes = self.item().tagged | value.attributes
            tag = self.item().content if flags & _HAS_TAG else ""
            value.content.append((tag, self.item()))
            flags = self._integer()
        self.item(flags)
        return value

    def _expanded(self, about: RValue, state: RValue, attributes: RValue) -> RValue:
        """One of R's own compact forms of a vector."""
        form, value = about.content[0][1].content, RValue("other")
        if form in ("compact_intseq", "compact_realseq"):
            count, first, step = state.content
            require_room(int(count))
            value = RValue("array", (first + step * np.arange(count)).astype(int if "int" in form else float))
        elif form == "deferred_string" or form.startswith("wrap_"):
            inner = state.content[0] if state.is_list else state.content[0][1]
            value = RValue(inner.kind, inner.content)
            if form == "deferred_string":
                value.content = np.array(
                    ["NA" if x != x else number_text(float(x)) for x in inner.content], object
                )
        value.attributes = attributes.tagged
        return value

    def _text(self, flags: int) -> str:
        if (length := self._integer()) < 0:
            return "NA"
        encoding = "utf-8" if flags & _UTF8 else "cp1252" if flags & _LATIN1 else self._encoding
        return self._bytes(length).decode(encoding, "replace")

    def _length(self) -> int:
        length = self._integer()
        return length if length >= 0 else (self._integer() << 32) + self._integer() % 2**32

    def _integer(self) -> int:
        return int(self._numbers("i4", 1)[0]) if self._ascii else self._word.unpack(self._stream.read(4))[0]

    def _numbers(self, kind: str, count: int) -> np.ndarray:
        if not self._ascii:
            return np.frombuffer(self._bytes(count * int(kind[1])), self._order + kind).astype(kind)
        require_room(count)
        words = [self._stream.readline().strip().decode() for _ in range(count)]
        if kind == "f8":
            return np.array(
                [np.nan if one == "NA" else float.fromhex(one) if "x" in one else float(one) for one in words]
            )
        return np.array([str(_MISSING_INTEGER) if one == "NA" else one for one in words]).astype(kind)

    def _bytes(self, count: int) -> bytes:
        if self._ascii:
            return codecs.escape_decode(self._stream.readline().rstrip(b"\r\n").replace(b"\\?", b"?"))[0]
        if len(content := self._stream.read(count)) < count:
            raise EOFError
        return content
