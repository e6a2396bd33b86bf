"""CODA, as JAGS and BUGS write it: a file for each chain, and an index of each parameter's lines."""

import re
from collections.abc import Sequence
from functools import reduce
from itertools import filterfalse
from pathlib import Path

import numpy as np

from trivet.draws.cells import require_room
from trivet.draws.container import Draws
from trivet.errors import InputError, listing

_INDEX = re.compile(r"(.*)(?:index\.txt|\.ind)", re.IGNORECASE)
_NO_CHAIN = re.compile(r"(.*)(?:index0|chain0|table\d+)\.txt")
_CHAIN = re.compile(r"(.*?)(?:(?:chain)?\d+\.txt|\.out)", re.IGNORECASE)


def index_of(chain: Path) -> Path | None:
    """The index that lies beside a chain's file, if it is one."""
    if not _is_summary(chain) and (found := _CHAIN.fullmatch(chain.name)):
        for ending in ("index.txt", "Index.txt", ".ind"):
            if (index := chain.with_name(found[1] + ending)).is_file():
                return index
    return None


def _is_summary(path: Path) -> bool:
    """Whether JAGS wrote it for a monitor that pools the chains, as pD does, or that keeps only a mean."""
    found = _NO_CHAIN.fullmatch(path.name)
    index = "index0.txt" if path.name.endswith("chain0.txt") else "index.txt"
    return bool(found and path.with_name(found[1] + index).is_file())


def chains_for_indexes(paths: Sequence[Path]) -> list[Path]:
    """`paths` without indexes. An index that is given without any of its chains stands for them all."""
    chains = []
    if all(map(_is_summary, paths)):
        raise InputError(
            f"{paths[0].name} is JAGS's summary of the chains. Name their folder, or their index."
        )
    for path in filterfalse(_is_summary, paths):
        if re.fullmatch(r".*CODAchain\d+\.txt", path.name) and not index_of(path):
            raise InputError(f"{path.name} can't be read without its CODAindex.txt in the same folder.")
        if not _INDEX.fullmatch(path.name):
            chains.append(path)
        elif not any(index_of(other) == path for other in paths):
            if not (own := [other for other in sorted(path.parent.iterdir()) if index_of(other) == path]):
                raise InputError(f"{path.name} is a CODA index, but no chain's file lies beside it.")
            chains += own
    return chains


def read_chain(path: Path, index: Path, encoding: str | None) -> Draws:
    from trivet.draws.text import read_numbers
    from trivet.tables.text import open_text

    with open_text(index, encoding) as file:
        lines = list(file)
    cells, _, _ = read_numbers(path, encoding, ".")
    for texts in cells.categories.values():
        raise InputError(f"A CODA chain has only numbers, but this one holds {listing(texts, 4)}.")
    table = cells.blocks.take(np.arange(len(cells.names)), ...)
    if table.shape[1] != 2:
        raise InputError(
            f"A CODA chain has an iteration and a value on each line, not {table.shape[1]} cells."
        )
    spans = {}
    for number, line in enumerate(lines, 1):
        if found := re.fullmatch(r'\s*"?(.+?)"?\s+(\d+)\s+(\d+)\s*', line):
            spans[found[1]] = (int(found[2]) - 1, int(found[3]))
        elif line.strip():
            raise InputError(f"Line {number} of {index.name} isn't a name, a first line and a last line.")
    if not spans or not all(0 <= first < last for first, last in spans.values()):
        raise InputError(f"{index.name} lists no parameters, or lines that can't be.")
    if (listed := max(last for _, last in spans.values())) != len(table):
        raise InputError(f"{index.name} lists {listed:,} lines, but the chain has {len(table):,}.")
    require_room(sum(last - first for first, last in spans.values()))
    blocks = {name: table[first:last] for name, (first, last) in spans.items()}
    shared = reduce(np.intersect1d, (block[:, 0] for block in blocks.values()))
    if not len(shared):
        raise InputError(f"There is no iteration at which all of {listing(blocks)} were monitored.")
    columns = []
    for name, block in blocks.items():
        iterations, rows = np.unique(block[:, 0], return_index=True)
        if len(rows) < len(block):
            raise InputError(f"The lines that {index.name} gives for {name} repeat an iteration.")
        columns.append(block[rows[np.isin(iterations, shared)], 1])
    draws = Draws(tuple(blocks), (np.column_stack(columns),))
    if any(len(block) > len(shared) for block in blocks.values()):
        return draws.noting(
            f"Only the {len(shared):,} iterations at which everything was monitored are used."
        )
    return draws
