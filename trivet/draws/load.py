"""One entry for every kind of source: files or objects, one or several."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from trivet.draws.axes import parse_axes
from trivet.draws.cells import require_room
from trivet.draws.container import Draws, pooled
from trivet.draws.labelled import from_xarray
from trivet.draws.memory import from_array, from_frame, from_mapping
from trivet.draws.positions import named
from trivet.draws.reading import Reading
from trivet.names import parse_names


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


def from_object(source: Any, reading: Reading, *, one_chain: bool = False) -> Draws:
    """Draws from any supported object. With `one_chain`, a mapping's arrays have no axis for chains."""
    if isinstance(source, Draws):
        return source
    if hasattr(source, "coords") or hasattr(source, "posterior"):
        return from_xarray(source, reading)
    if hasattr(source, "columns"):
        return from_frame(source, reading.names)
    if isinstance(source, Mapping):
        return from_mapping(source, reading.names, one_chain=one_chain)
    if fields := getattr(getattr(source, "dtype", None), "names", None):
        return from_mapping({name: source[name] for name in fields}, reading.names, one_chain=one_chain)
    return from_array(source, reading)


def _is_whole_source(item: Any) -> bool:
    """Whether an item of a list is a chain or more, rather than one row of a matrix."""
    if isinstance(item, str | os.PathLike | Mapping | Draws):
        return True
    return len(getattr(item, "shape", ())) > 1
