"""One entry for every kind of source: files or objects, one or several."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from trivet.draws.axes import parse_axes
from trivet.draws.cells import require_room
from trivet.draws.container import Draws, pooled
from trivet.draws.indexes import places_rows
from trivet.draws.memory import from_object
from trivet.draws.names import are_placeholders, parse_names
from trivet.draws.reading import Reading
from trivet.errors import InputError, listing


def load_draws(
    source: Any,
    *,
    burn: int = 0,
    names: str | Sequence[str] | None = None,
    axes: str | Sequence[str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
) -> Draws:
    """Read chains from a path, folder or pattern, from an object, or from a list of either.

    `burn` draws are dropped from each chain, after any warm-up that the source marks as such.
    `names` names the columns by position, and `axes` the axes of a bare array that has three.
    """
    given = parse_names(names) if names else None
    reading = Reading(given, parse_axes(axes) if axes else None, burn, encoding, decimal)
    several = isinstance(source, list | tuple) and len(source) > 0 and all(map(_is_whole_source, source))
    sources = source if several else [source]
    if all(isinstance(each, str | os.PathLike) for each in sources):
        from trivet.draws.files import read_files

        found = read_files(sources, reading)
    else:
        found = ((f"item {number}", from_object(each, reading)) for number, each in enumerate(sources, 1))
    labels, parts, held = [], [], 0
    for label, part in found:
        held += part.size
        require_room(held)
        labels.append(label)
        parts.append(part)
    if len({part.names for part in parts}) > 1:
        parts = [named(part, None) for part in parts]  # columns are lined up by name, so none may repeat
    return named(pooled(parts, labels), given).after(burn)


def named(draws: Draws, given: Sequence[str] | None) -> Draws:
    """`draws` under the names given by position, if there are any. No name may occur twice."""
    # Names that pointed out a chain or iteration column have been applied already.
    if given and draws.names not in (tuple(given), tuple(name for name in given if not places_rows(name))):
        optional = draws.singles.union(draws.categories)
        if len(given) == len(draws.names) - len(optional):  # text and single numbers keep their names
            rest = iter(given)
            given = [name if name in optional else next(rest) for name in draws.names]
        if len(given) != len(draws.names):
            raise InputError(
                f"--names lists {len(given)} names, but the draws have {len(draws.names)} columns "
                f"({listing(draws.names)}). Name every column; those that match no parameter are left out."
            )
        if not are_placeholders(draws.names):
            pairs = [f"{old} as {new}" for old, new in zip(draws.names, given, strict=True) if old != new]
            draws = draws.noting(f"Named by position: {listing(pairs)}.")
        draws = draws.at(range(len(given)), given)
    if len(set(draws.names)) < len(draws.names):
        repeated = [repr(name) for name, count in Counter(draws.names).items() if count > 1]
        raise InputError(f"More than one column is called {listing(repeated)}. Name each once, with --names.")
    return draws


def _is_whole_source(item: Any) -> bool:
    """Whether an item of a list is a chain or more, rather than one row of a matrix."""
    if isinstance(item, str | os.PathLike | Mapping | Draws):
        return True
    return len(getattr(item, "shape", ())) > 1
