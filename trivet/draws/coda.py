"""CODA, as JAGS and BUGS write it: a file for each chain, and an index of each parameter's lines."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from trivet.draws.cells import require_room
from trivet.draws.container import Draws
from trivet.errors import InputError, listing

_INDEX = re.compile(r"(.*)(?:index\.txt|\.ind)", re.IGNORECASE)
_CHAIN = re.compile(r"(.*?)(?:(?:chain)?\d+\.txt|\.out)", re.IGNORECASE)


def index_of(chain: Path) -> Path | None:
    """The index that lies beside a chain's file, if it is one."""
    if found := _CHAIN.fullmatch(chain.name):
        for ending in ("index.txt", "Index.txt", ".ind"):
            if (index := chain.with_name(found[1] + ending)).is_file():
                return index
    return None


def chains_for_indexes(paths: Sequence[Path]) -> list[Path]:
    """`paths` without indexes. An index that is given without any of its chains stands for them all."""
    chains = []
    for path in paths:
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
    (first_name, first_block), *_ = blocks.items()
    for name, block in blocks.items():
        if not np.array_equal(block[:, 0], first_block[:, 0]):
            raise InputError(f"{first_name} and {name} were monitored over different iterations.")
    order = np.argsort(first_block[:, 0], kind="stable")
    return Draws(tuple(blocks), (np.column_stack([block[order, 1] for block in blocks.values()]),))
