"""A program's identity: a digest of its structure, and its data apart from that."""

import re
from hashlib import sha256
from typing import Any

import numpy as np

from trivet.engine import Array


class Outline:
    """Arrays of numbers stay arrays, since a baseline allows for their last digits between machines."""

    def __init__(self) -> None:
        self._structure = bytearray()
        self.arrays: dict[str, Array] = {}

    def add(self, *words: object) -> None:
        self._structure += re.sub(r" at 0x[0-9a-f]+", "", repr(words)).encode()

    def add_values(self, values: Any, name: str | None = None) -> None:
        """Those with a name are always kept apart, so that a change to them can be named."""
        array = np.asarray(values.toarray() if hasattr(values, "toarray") else values)
        if array.dtype.kind not in "biuf":
            self.add(str(array.tolist()))
        elif array.size == 0 or (array.size == 1 and not name):
            self.add(array.shape, [f"{value:.13g}" for value in array.astype(float).flat])
        else:
            numbers = np.atleast_1d(array).astype(float)
            finite = np.isfinite(numbers)
            self.add(np.flatnonzero(~finite).tolist(), numbers[~finite].tolist(), () if name else array.shape)
            label = f"values of {name}" if name else "constants"
            label += f" ({len(self.arrays) + 1})" if label in self.arrays else ""
            self.arrays[label] = np.where(finite, numbers, 0)

    @property
    def size(self) -> int:
        return sum(array.size for array in self.arrays.values())

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {"program": sha256(self._structure).hexdigest()[:24]}, self.arrays
