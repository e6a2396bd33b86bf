"""Chains that stay in their source until they are used, so that all steps make one copy at most."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from trivet.engine import Array

type Indices = NDArray[np.intp]
type Change = Callable[[Array], Array]
# (columns, first draw, last draw + 1) -> each chain's [draw, column]. Only a fresh copy is writeable.
type Read = Callable[[Indices, int, int], Sequence[Array]]

_END = sys.maxsize // 4
_AT_ONCE = 64  # columns, which bounds the temporary arrays


class Blocks:
    """Arrays of [..., column] that lie side by side, without being joined."""

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self.arrays = arrays
        self._starts = np.cumsum([0, *(array.shape[-1] for array in arrays)])
        self.width = int(self._starts[-1])

    def column(self, column: int) -> Array:
        return self.take(np.array([column]), ...)[..., 0]

    def take(self, columns: Indices, rows: Any) -> Array:
        """These rows and columns as floats: a read-only view where one will do, or else a copy."""
        owners = np.searchsorted(self._starts, columns, "right") - 1
        edges = [0, *np.flatnonzero((np.diff(columns) != 1) | (np.diff(owners) != 0)) + 1, len(columns)]

        def piece(start: int, stop: int) -> np.ndarray:
            first = columns[start] - self._starts[owners[start]]
            return self.arrays[owners[start]][..., first : first + stop - start][rows]

        if len(columns) and len(edges) == 2 and not isinstance(rows, np.ndarray):
            if (taken := np.asarray(piece(0, len(columns)))).dtype != float:
                return taken.astype(float)
            taken.flags.writeable = False
            return taken
        taken = np.empty((*self.arrays[0][..., :0][rows].shape[:-1], len(columns)))
        for start, stop in pairwise(edges):
            for at in range(start, stop, _AT_ONCE):
                end = min(at + _AT_ONCE, stop)
                taken[..., at:end] = piece(at, end)
        return taken


class LazyChains(Sequence[Array]):
    """A sequence of chains, each [draw, column]. They may be views of the user's arrays."""

    def __init__(self, read: Read, width: int, lengths: Sequence[int]) -> None:
        self._read, self.width, self.lengths = read, width, tuple(lengths)

    @staticmethod
    def of(chains: Sequence[Array]) -> "LazyChains":
        if isinstance(chains, LazyChains):
            return chains

        def read(columns: Indices, start: int, stop: int) -> list[Array]:
            return [Blocks([chain]).take(columns, slice(start, stop)) for chain in chains]

        return LazyChains(read, chains[0].shape[1], [len(chain) for chain in chains])

    @staticmethod
    def stacked(blocks: Blocks) -> "LazyChains":
        """From blocks of [chain, draw, column]."""

        def read(columns: Indices, start: int, stop: int) -> list[Array]:
            return list(blocks.take(columns, np.s_[:, start:stop]))

        chains, draws, _ = blocks.arrays[0].shape
        return LazyChains(read, blocks.width, [draws] * chains)

    @staticmethod
    def grouped(blocks: Blocks, groups: Sequence[Indices]) -> "LazyChains":
        """From blocks of [row, column], and each chain's rows."""

        def read(columns: Indices, start: int, stop: int) -> list[Array]:
            kept = [group[start:stop] for group in groups]
            rows = np.concatenate(kept)
            if len(rows) and (np.diff(rows) == 1).all():
                taken = blocks.take(columns, slice(rows[0], rows[-1] + 1))
            else:
                taken = blocks.take(columns, rows)
            return [taken[a:b] for a, b in pairwise(np.cumsum([0, *map(len, kept)]))]

        return LazyChains(read, blocks.width, [len(group) for group in groups])

    @staticmethod
    def joined(parts: Sequence["LazyChains"]) -> "LazyChains":
        """All the chains of `parts`."""

        def read(columns: Indices, start: int, stop: int) -> list[Array]:
            return [chain for part in parts for chain in part._read(columns, start, stop)]

        return LazyChains(read, parts[0].width, [length for part in parts for length in part.lengths])

    def picked(self, columns: Sequence[int], changes: Mapping[int, Change] | None = None) -> "LazyChains":
        """These columns. `changes` are functions to apply, by their place in `columns`."""
        sources = np.array(columns, dtype=np.intp)

        def read(wanted: Indices, start: int, stop: int) -> Sequence[Array]:
            chains = self._read(sources[wanted], start, stop)
            due = (
                [(at, changes[c]) for at, c in enumerate(wanted.tolist()) if c in changes] if changes else []
            )
            if due:
                chains = [np.require(chain, requirements="W") for chain in chains]
                for chain in chains:
                    for at, change in due:
                        chain[:, at] = change(chain[:, at])
            return chains

        return LazyChains(read, len(sources), self.lengths)

    def beside(self, other: "LazyChains") -> "LazyChains":
        """These columns, and then those of `other`."""

        def read(columns: Indices, start: int, stop: int) -> list[Array]:
            own = columns < self.width
            halves = (
                self._read(columns[own], start, stop),
                other._read(columns[~own] - self.width, start, stop),
            )
            order = np.argsort(np.argsort(~own, kind="stable"))
            return [Blocks(pair).take(order, ...) for pair in zip(*halves, strict=True)]

        return LazyChains(read, self.width + other.width, self.lengths)

    def cut(self, first: int, last: int = _END) -> "LazyChains":
        """Each chain's draws from `first` up to `last`."""

        def read(columns: Indices, start: int, stop: int) -> Sequence[Array]:
            return self._read(columns, first + start, min(first + stop, last))

        return LazyChains(read, self.width, [max(min(length, last) - first, 0) for length in self.lengths])

    def followed_by(self, later: "LazyChains") -> "LazyChains":
        def read(columns: Indices, start: int, stop: int) -> list[Array]:
            halves = zip(self._read(columns, 0, _END), later._read(columns, 0, _END), strict=True)
            return [np.vstack(pair)[start:stop] for pair in halves]

        return LazyChains(read, self.width, np.add(self.lengths, later.lengths).tolist())

    @cached_property
    def _arrays(self) -> Sequence[Array]:
        arrays = self._read(np.arange(self.width), 0, _END)
        self._read = LazyChains.of(arrays)._read  # lets go of the source
        return arrays

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Any) -> Any:
        return self._arrays[index]

    def __iter__(self) -> Iterator[Array]:
        return iter(self._arrays)

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyChains.of, (self._arrays,)
