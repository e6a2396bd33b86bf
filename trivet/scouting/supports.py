"""Reading a program's supports off its transform, as bounds may come from data or other parameters."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from math import inf, prod

import numpy as np

from trivet.engine import Array
from trivet.runner import Variable

_PROBES = 12
_REACHES = (700.0, 1e-100), (33.0, 1e-11)  # a far coordinate, and how near to its bound that is


@dataclass(frozen=True)
class Block:
    """A variable, before its support is known."""

    name: str
    shape: tuple[int, ...]
    size: int  # of its coordinates


def read_supports(
    blocks: Sequence[Block],
    constrain: Callable[[Array], Array],
    centre: Array,
    integers: Mapping[str, Variable],
) -> tuple[list[Variable], list[str]]:
    """The variables, and the owner of each coordinate. `integers` are known already."""
    rng, variables, owners = np.random.default_rng(0), [], []
    continuous = np.repeat([one.name not in integers for one in blocks], [one.size for one in blocks])
    reaches = np.geomspace(0.3, 5, _PROBES)[:, None]
    around = centre + continuous * reaches * rng.standard_normal((_PROBES, len(centre)))
    column = coordinate = 0
    for block in blocks:
        inputs, outputs = (
            slice(coordinate, coordinate + block.size),
            slice(column, column + prod(block.shape)),
        )
        coordinate, column = inputs.stop, outputs.stop

        def at(own: Array | float, others: Array = around, i: slice = inputs, o: slice = outputs) -> Array:
            coordinates = others.copy()
            coordinates[:, i] = own
            with np.errstate(all="ignore"):
                return constrain(coordinates)[:, o]

        if block.name in integers:
            variable, places = integers[block.name], np.arange(block.size)
        elif not prod(block.shape):
            variable, places = Variable(block.name, block.shape), None
        elif (found := _places(block, at, around[0])) is None:
            variable, places = _joint(block, at, around[:, inputs]), None
        else:
            variable, places = _elementwise(block, at), found
        variables.append(variable)
        owners += [block.name] * block.size if places is None else [variable.columns[i] for i in places]
    return variables, owners


def _places(block: Block, at: Callable[..., Array], base: Array) -> np.ndarray | None:
    """The column that each coordinate moves, if it moves just one. Each probe gives a bit of the answer."""
    if block.size != prod(block.shape):
        return None
    bits = 1 << np.arange(max(block.size - 1, 1).bit_length())
    chosen = (np.arange(block.size) & bits[:, None]) > 0
    moves = np.vstack([np.zeros(block.size), chosen, ~chosen])
    values = at(0.1 + 0.3 * moves, np.tile(base, (len(moves), 1)))
    moved, others = np.split(values[1:] != values[0], 2)
    return np.argsort(bits @ moved) if (moved != others).all() else None


def _elementwise(block: Block, at: Callable[..., Array]) -> Variable:
    """An end of the support is where the value stops moving."""
    ends = [_end(at, -1), _end(at, 1)]
    usable = ~np.isnan(at(0.0)).any(axis=1)
    if not usable.any():
        return Variable(block.name, block.shape, "tied")
    lower, upper = np.minimum(*ends)[usable], np.maximum(*ends)[usable]
    (least, fixed_below), (most, fixed_above) = _bound(lower, -1), _bound(upper, 1)
    return Variable(
        block.name, block.shape, "interval" if fixed_below and fixed_above else "tied", least, most
    )


def _end(at: Callable[..., Array], way: int) -> Array:
    """On a bound itself, another variable may have no room left. A nearer probe then gives fewer digits."""
    end = np.array(np.nan)
    for reach, error in _REACHES:
        far, near = at(way * reach), at(way * reach * 0.9)
        with np.errstate(invalid="ignore"):
            settled, beyond = np.isclose(far, near, rtol=1e-11, atol=error), np.sign(far - near) * inf
        rounded = np.round(far, 11) if error > 1e-20 else np.where(abs(far) < error, 0, far)
        end = np.where(np.isnan(end), np.where(settled, rounded, beyond), end)
    return np.where(np.isnan(end), way * inf, end)


def _bound(ends: Array, way: int) -> tuple[float, bool]:
    """What holds for all of ends[probe, element], and whether they are all the same."""
    if not np.allclose(ends, ends[0], rtol=1e-12, atol=0):  # it moves with another parameter
        return way * inf, False
    outermost = way * (way * ends[0]).max()
    return float(f"{outermost:.15g}") + 0.0, bool(np.allclose(ends[0], outermost, rtol=1e-12, atol=0))


def _joint(block: Block, at: Callable[..., Array], own: Array) -> Variable:
    """A constraint on several elements. Of the usual bounds, it has those that even far points keep."""
    values = np.vstack([at(own), at(8 * own), at(-30.0), at(30.0)])
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values):
        return Variable(block.name, block.shape, "tied")
    least, most = values.min() + 1e-14, values.max() - 1e-14
    rows = values.reshape(-1, block.shape[-1] if block.shape else 1)
    free = prod(block.shape) - prod(block.shape[:-1])
    if least >= 0 and block.size == free and np.allclose(rows.sum(axis=1), 1):
        ordered = (np.diff(rows) >= 0).all() and block.size > 0
        return Variable(block.name, block.shape, "tied" if ordered else "simplex", 0.0, 1.0)
    lower = 0.0 if least >= 0 else -1.0 if least >= -1 else -inf
    return Variable(block.name, block.shape, "tied", lower, 1.0 if most <= 1 else inf)
