"""Draws in xarray's labelled arrays, as ArviZ keeps them."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trivet.draws.cells import require_room
from trivet.draws.container import Draws
from trivet.draws.memory import from_array, from_mapping
from trivet.draws.reading import Reading
from trivet.draws.software import in_attributes
from trivet.errors import InputError, listing
from trivet.names import elements, numbered


def from_xarray(source: Any, reading: Reading) -> Draws:
    """ArviZ's DataTree, its posterior group alone, or what `az.extract` makes of it."""
    if hasattr(source, "to_dataset") and not hasattr(source, "data_vars"):  # a DataArray
        if "draw" not in source.coords.keys() | set(source.dims):
            return from_array(source.values, reading)
        own = [axis for axis in source.dims if axis not in ("chain", "draw", "sample")]
        if own in (["label"], ["variable"], ["parameter"]) and own[0] in source.coords:  # several, stacked
            source = source.to_dataset(own[0])
        elif source.name is None:
            return from_array(source.transpose(..., *own).values, reading)
        else:
            source = source.to_dataset()
    posterior = getattr(source, "posterior", source)
    draws = replace(_from_dataset(posterior), versions=in_attributes(source, posterior))
    diverging = getattr(getattr(source, "sample_stats", None), "diverging", None)
    if diverging is not None:
        draws = replace(draws, divergences=int(diverging.sum()))
    saved = getattr(source, "warmup_posterior", None)
    if saved is not None and saved.sizes.get("draw") and set(saved.data_vars) == set(posterior.data_vars):
        draws = replace(draws, warmup=_from_dataset(saved).select(draws.names).chains)
    return draws


def with_labels(draws: Draws, labels: Mapping[str, Sequence[Sequence[object]]]) -> Draws:
    """`draws` with the labels of each array's axes as its elements' second names.

    Where labels are numbers that could be taken for positions, they are the only names.
    """
    present = set(draws.names)
    aliases = dict(draws.aliases)
    instead: dict[str, str] = {}
    for name, axes in labels.items():
        if all(isinstance(axis, range) for axis in axes):
            continue
        pairs = dict(zip(elements(name, axes), numbered(name, [*map(len, axes)]), strict=True))
        if len(pairs) < np.prod([*map(len, axes)]) or not present.issuperset(pairs.values()):
            continue  # the labels repeat, or the array was left out
        if any(label != place and label in present for label, place in pairs.items()):
            instead |= {place: label for label, place in pairs.items()}
            pairs = {label: label for label in pairs}
        aliases |= pairs
    return replace(draws.taken({instead.get(name, name): name for name in draws.names}), aliases=aliases)


def labelled(draws: Draws, labels: Mapping[str, Sequence[Sequence[object]]]) -> Draws:
    """A model's draws, which are named by position, as its own software would label them."""
    return with_labels(
        draws, {name: [_labels(np.asarray(axis)) for axis in axes] for name, axes in labels.items()}
    )


def by_position(draws: Draws, labels: Mapping[str, Sequence[Sequence[object]]]) -> Draws:
    """`draws`, with each array that has a model's own `labels` named by its positions in that model.

    A model's groups may be labelled 3, 1, 2, or 2, 3, 5. Only the model can say where those stand.
    """
    places: dict[str, str] = {}
    for name, axes in labels.items():
        theirs = elements(name, [_labels(np.asarray(axis)) for axis in axes])
        if len(set(theirs)) == len(theirs) and all(label in draws.aliases for label in theirs):
            columns = (draws.aliases[label] for label in theirs)
            places |= zip(columns, numbered(name, [*map(len, axes)]), strict=True)
    if all(column == place for column, place in places.items()):
        return draws
    moved = draws.taken({places.get(name, name): name for name in draws.names})
    return replace(moved, aliases={alias: at for alias, at in draws.aliases.items() if at not in places})


def _from_dataset(dataset: Any) -> Draws:
    stacked = "draw" not in dataset.dims and "sample" in dataset.dims
    leading = ("sample",) if stacked else ("chain", "draw")
    variables = {str(name): array for name, array in dataset.data_vars.items()}
    others = [name for name, array in variables.items() if leading[-1] not in array.dims]
    if len(others) == len(variables):
        raise InputError("There is no posterior group with the dimensions chain and draw.")
    require_room(sum(array.size for array in variables.values()))
    arrays, labels = {}, {}
    if stacked:
        places = {"chain": ".chain", "draw": ".iteration"}
        arrays = {column: dataset[name].values for name, column in places.items() if name in dataset.coords}
    for name, array in variables.items():
        if name not in others:
            array = array if leading[0] in array.dims else array.expand_dims("chain")
            ordered = array.transpose(*leading, ...)
            arrays[name] = ordered.values
            labels[name] = [_labels(ordered[axis].values) for axis in ordered.dims[len(leading) :]]
    draws = with_labels(from_mapping(arrays, None, one_chain=stacked), labels)
    return draws.noting(f"Left out, having no draws: {listing(others)}.") if others else draws


def _labels(coordinate: np.ndarray) -> Sequence[object]:
    """An axis's labels. The numbers from 0 that an axis has by default are positions, so count from 1."""
    if coordinate.dtype.kind in "iu" and np.array_equal(coordinate, np.arange(len(coordinate))):
        return range(1, len(coordinate) + 1)
    return coordinate.astype(str).tolist()
