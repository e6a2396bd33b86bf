"""R's arrays, lists and calls, as they were saved. Nothing in them is evaluated."""

from functools import cached_property
from typing import Any

import numpy as np


class RValue:
    """`kind` is array, list, symbol, call, pairs, null or other. A call and pairs hold (tag, value) pairs."""

    def __init__(self, kind: str, content: Any = None) -> None:
        self.kind, self.content = kind, content
        self.attributes: dict[str, RValue] = {}

    @property
    def is_list(self) -> bool:
        return self.kind == "list"

    @property
    def is_array(self) -> bool:
        return self.kind == "array"

    @property
    def tagged(self) -> dict[str, "RValue"]:
        return dict(self.content) if self.kind == "pairs" else {}

    @property
    def text(self) -> str:
        """A vector's first cell, or nothing."""
        return str(self.flat[0]) if self.is_array and len(self.flat) else ""

    def attribute(self, name: str) -> list[Any]:
        """An attribute that is a vector. It is empty if it is absent."""
        value = self.attributes.get(name)
        return value.flat.tolist() if value and value.is_array else []

    def is_a(self, *classes: str) -> bool:
        return not set(classes).isdisjoint(self.attribute("class"))

    @property
    def items(self) -> list["RValue"]:
        return self.content if self.is_list else []

    @property
    def named(self) -> dict[str, "RValue"]:
        return dict(zip(self.attribute("names"), self.items, strict=False))

    @cached_property
    def flat(self) -> np.ndarray:
        """The cells in R's order. A factor's are its levels, and a missing number is NaN."""
        cells = self.content
        if cells.dtype != object and (levels := self.attribute("levels")):
            return np.array(["NA", *levels], dtype=object)[np.nan_to_num(cells).astype(int)]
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
