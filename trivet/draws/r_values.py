"""R's arrays and lists, read a part at a time, so that any code or cache beside the draws is ignored."""

from functools import cached_property
from typing import Any

import numpy as np
from rdata.conversion import convert_char
from rdata.parser import RObjectType

_NUMBERS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.CPLX)


class RValue:
    """A view of one of the objects that rdata parses."""

    def __init__(self, parsed: Any, encoding: str) -> None:
        self._parsed, self._encoding = parsed.referenced_object or parsed, encoding
        self.is_list = self._parsed.info.type is RObjectType.VEC
        self.is_array = self._parsed.info.type in (*_NUMBERS, RObjectType.STR)

    @cached_property
    def attributes(self) -> dict[str, "RValue"]:
        found, pair = {}, self._parsed.attributes
        while pair is not None and pair.info.type is RObjectType.LIST:
            symbol = pair.tag.referenced_object or pair.tag
            found[self._text(symbol.value)] = RValue(pair.value[0], self._encoding)
            pair = pair.value[1]
        return found

    def attribute(self, name: str) -> list[Any]:
        """An attribute that is a vector. It is empty if it is absent."""
        value = self.attributes.get(name)
        return value.flat.tolist() if value and value.is_array else []

    def is_a(self, *classes: str) -> bool:
        return not set(classes).isdisjoint(self.attribute("class"))

    @cached_property
    def items(self) -> list["RValue"]:
        return [RValue(item, self._encoding) for item in self._parsed.value] if self.is_list else []

    @property
    def named(self) -> dict[str, "RValue"]:
        return dict(zip(self.attribute("names"), self.items, strict=False))

    @cached_property
    def flat(self) -> np.ndarray:
        """The cells in R's order. A factor's are its levels, and a missing number is NaN."""
        cells = self._parsed.value
        if self._parsed.info.type is RObjectType.STR:
            return np.array([self._text(cell) for cell in cells], dtype=object)
        if levels := self.attribute("levels"):
            return np.array(["NA", *levels], dtype=object)[np.ma.filled(cells, 0).astype(int)]
        cells = np.ma.filled(cells.astype(float), np.nan) if np.ma.isMaskedArray(cells) else cells
        return cells.astype("datetime64[s]") if self.is_a("POSIXct") else cells

    @property
    def array(self) -> np.ndarray:
        return self.flat.reshape([int(size) for size in self.attribute("dim")] or -1, order="F")

    @property
    def labels(self) -> list[list[str]]:
        """Each axis's dimnames, which are empty where it has none."""
        if dimnames := self.attributes.get("dimnames"):
            return [axis.flat.tolist() if axis.is_array else [] for axis in dimnames.items]
        return [[] for _ in self.array.shape]

    def axis_names(self, attribute: str = "dimnames") -> list[str]:
        return self.attributes[attribute].attribute("names") if attribute in self.attributes else []

    def _text(self, parsed: Any) -> str:
        text = convert_char(parsed, default_encoding=self._encoding)
        return "NA" if text is None else str(text)
