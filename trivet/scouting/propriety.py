"""Signs that a program's posterior is improper."""

from typing import NoReturn

import numpy as np

from trivet.engine import Array
from trivet.errors import InputError, listing
from trivet.runner import columns_of
from trivet.scouting.space import Space

_PAST_LOGS = 1e4  # the first distance at which a logarithm overflows
# Distances, and a fall in the log density that any proper one makes in them. Aslant, rounding tells early.
_ALONG_AXIS = (1e1, 1e2, 5e2, _PAST_LOGS, 1e6, 1e12, 1e30), 30.0
_ASLANT = (1e1, 1e2, 5e2, _PAST_LOGS, 1e6, 1e9), 5.0
_OVERFLOWING = 1e100
_LEVEL = 1e-9  # the least spread of the gradient in any direction, over the greatest


def require_falling(space: Space, base: Array, directions: Array) -> None:
    """The density must fall both ways along each direction, for as far as numbers go."""
    level = space.evaluate(base[None])[0][0]
    for direction in (way * one / abs(one).max() for one in directions if one.any() for way in (1, -1)):
        distances, fall = _ALONG_AXIS if np.count_nonzero(direction) == 1 else _ASLANT
        for distance in distances:
            far = (base + distance * direction)[None]
            if np.isnan(space.unconstrain(space.constrain(far))).any():
                if distance != _PAST_LOGS:
                    break
                _refuse(space, base, direction)
            if space.evaluate(far)[0][0] < level - fall:
                break
        else:
            _refuse(space, base, direction)


def require_proper(space: Space, coordinates: Array, gradients: Array) -> None:
    """Of a mode's first draws. Along a level ridge, the gradient is 0 at all of them."""
    with np.errstate(all="ignore"):
        extreme = (abs(coordinates) > np.log(_OVERFLOWING)).mean(axis=0) > 0.3
        sizes = np.median(abs(space.constrain(coordinates[::10])), axis=0)
        if extreme.any() and (lost := ~(sizes < _OVERFLOWING)).any():
            _name(space, lost)
    free = ~space.whole
    spread, directions = coordinates[:, free].std(axis=0), []
    if not len(spread):
        return
    if abs(coordinates).max() > 1e2:  # it may have run off by now
        directions += [
            np.median(coordinates, axis=0) * free,
            abs(coordinates).max(axis=0) == abs(coordinates).max(),
        ]
    if len(spread) < len(gradients) / 2 and np.isfinite(gradients).all():
        scales = np.where((rms := np.sqrt((gradients[:, free] ** 2).mean(axis=0))) > 0, rms, 1)
        _, singular, axes = np.linalg.svd(gradients[:, free] / scales, full_matrices=False)
        if singular[-1] <= _LEVEL * singular[0]:
            directions.append(np.zeros(len(free)))
            directions[-1][free] = np.where(abs(axes[-1]) > 1e-8, axes[-1] / scales, 0)
    nearest = coordinates[abs(coordinates).max(axis=1).argmin()]
    require_falling(space, nearest, np.array(directions, float))


def _refuse(space: Space, base: Array, direction: Array) -> NoReturn:
    """It names what moves in this direction, and what has run off already."""
    moved = base + (abs(direction) > 0.05) * (0.5 + 1e-3 * abs(base))
    before, after = space.constrain(np.array([base, moved]))
    _name(space, (before != after) | (abs(before) > 1e20))


def _name(space: Space, chosen: np.ndarray) -> NoReturn:
    names = listing(np.array(columns_of(space.variables))[chosen].tolist(), 4)
    raise InputError(
        f"The posterior of the {space.kind} seems to be improper: {names} can run off without limit, and the "
        "density doesn't fall. Check for a missing prior, or parameters that the data can't tell apart."
    )
