"""Where scouts set out from: every distinct peak that dispersed climbs reach, and its mirror images."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trivet.engine import Array
from trivet.errors import InputError
from trivet.scouting.climbing import Climb, climb
from trivet.scouting.propriety import require_falling
from trivet.scouting.space import Space
from trivet.scouting.symmetry import images

_WAVE, _MOST_WAVES = 16, 6
_MOST_PROBES, _PROBING_WORK = 1000, 20_000_000
_REACHES = (2, 1, 2, 4, 2, 0.3, 2, 6)  # of starts from the centre. Stan's own is 2
_FURTHER = (0.1, 10, 1, 30, 3, 100, 0, 1000, 2, 1e4)  # where those have no density
_MOST_PEAKS, _MOST_UNSETTLED, _EARLY = 48, 4, 2
_CONTENDER = 15.0  # how far below the highest a peak may be, and still call for a closer search
_RESOLUTION = 1e-9  # the narrowest posterior that is looked for, relative to its coordinates
_VALLEY = np.linspace(0, 1, 9)[1:-1, None]


@dataclass(frozen=True)
class Starts:
    points: list[Array]
    tried: int
    stranded: int = 0  # climbs that gave up far below the best
    complete: bool = True  # whether they take in every copy of the leading modes, where labels can switch


def find_starts(space: Space, rng: np.random.Generator) -> Starts:
    """More waves follow for as long as they find new peaks of some height."""
    if space.whole.any():  # which have no slope to climb
        return Starts(list(_dispersed(space, rng, _WAVE)), _WAVE)
    climbs = climb(space, list(_dispersed(space, rng, _WAVE)))
    best = max(climbs, key=lambda one: one.height)
    level = ~space.evaluate(np.array([one.early for one in climbs]))[1].any(axis=0)
    require_falling(
        space, best.early, np.vstack([_axes(np.flatnonzero(level)[:8], space), best.end - best.early])
    )
    peaks = _distinct(space, [], [one for one in climbs if one.converged])
    for _ in range(1, _MOST_WAVES):
        wave = climb(space, list(_around(space, rng, peaks or [best])))
        climbs, known = climbs + wave, _contenders(peaks, space)
        peaks = _distinct(space, peaks, [one for one in wave if one.converged])
        if {round(one.height, 1) for one in _contenders(peaks, space)} <= {
            round(one.height, 1) for one in known
        }:
            break
    leading = _contenders(peaks, space)
    copies = images(space, leading, _MOST_PEAKS) if len(leading) <= _MOST_PEAKS else None
    if copies is None:  # a few of each height will have to do
        heights = [round(one.height, 2) for one in peaks]
        peaks = [one for number, one in enumerate(peaks) if heights[:number].count(heights[number]) < 2]
    climbs.sort(key=lambda one: -one.height)
    floor = (peaks[0] if peaks else climbs[0]).height - _CONTENDER - len(space.centre)
    unsettled = _distinct(space, peaks, [one for one in climbs if not one.converged and one.height > floor])
    ends = [*peaks[:_MOST_PEAKS], *[one for one in unsettled if not one.converged][:_MOST_UNSETTLED]]
    points = [*(one.end for one in ends), *(copies or ()), *(one.early for one in climbs[:_EARLY])]
    if len(sound := _resolved(space, points)) < len(points):
        points = [*sound, *_dispersed(space, rng, _EARLY)]
    stranded = sum(not one.converged and one.height <= floor for one in climbs)
    return Starts(points, len(climbs), stranded, copies is not None)


def quick_start(space: Space, rng: np.random.Generator) -> Array:
    """The best of a few climbs, or its early part if it may have gone down a funnel."""
    best = max(climb(space, list(_dispersed(space, rng, _WAVE // 2))), key=lambda one: one.height)
    return best.end if best.converged else best.early


def _resolved(space: Space, points: Sequence[Array]) -> list[Array]:
    """Not those so far down a funnel that only rounding holds them there. Their mass would be made up."""
    nudges = _RESOLUTION * (1 + np.abs(points)) * np.random.default_rng(0).uniform(-1, 1, np.shape(points))
    falls = space.evaluate(np.array(points))[0] - space.evaluate(points + nudges)[0]
    return [point for point, fall in zip(points, falls, strict=True) if abs(fall) < 1]


def _axes(coordinates: np.ndarray, space: Space) -> Array:
    return (coordinates[:, None] == np.arange(len(space.centre))).astype(float)


def _contenders(peaks: Sequence[Climb], space: Space) -> list[Climb]:
    return [one for one in peaks if one.height > peaks[0].height - _CONTENDER - len(space.centre)]


def _scattered(space: Space, rng: np.random.Generator, reaches: Sequence[float]) -> Array:
    """Every other one keeps the integers where the language starts them, as others may be impossible."""
    reach = np.resize(reaches, 4 * _WAVE)[:, None]
    points = space.centre + reach * rng.uniform(-1, 1, (len(reach), len(space.centre)))
    centre, (lower, upper) = space.centre[space.whole], space.limits
    spread = reach * (1 + abs(centre)) / 2
    low, high = np.where(
        np.isfinite(upper - lower), space.limits[:, None], [centre - spread, centre + spread]
    )
    anywhere = np.rint(rng.uniform(low - 0.499, high + 0.499)).clip(lower, upper)
    points[:, space.whole] = np.where(np.arange(len(reach))[:, None] % 4 < 3, anywhere, centre)
    return points


def _usable(space: Space, points: Array, count: int) -> Array:
    """The first of them with a density and a gradient. No more are evaluated than need be."""
    found: list[Array] = []
    for some in np.array_split(points, -(-len(points) // (count // 2))):
        levels, gradients = space.evaluate(some)
        found += list(some[np.isfinite(levels) & np.isfinite(gradients).all(axis=1)])
        if len(found) >= count:
            break
    return np.reshape(found[:count], (-1, len(space.centre)))


def _dispersed(space: Space, rng: np.random.Generator, count: int) -> Array:
    points = np.vstack(
        [_scattered(space, rng, reaches) for reaches in (_REACHES, *[_FURTHER] * 6, *[_REACHES] * 8)]
    )
    if not len(found := _usable(space, points, count)):
        near = space.centre + 0.1 * ~space.whole
        raise InputError(
            f"The {space.kind} can't start: it has no density at any of {len(points)} points tried within "
            f"its declared supports. {space.objection(near)}"
        )
    return found


def _around(space: Space, rng: np.random.Generator, peaks: Sequence[Climb]) -> Array:
    """Points that may lie under an unknown peak: the density falls from them towards the nearest known one.

    A probe costs far less than a climb. Each moves all or some coordinates of the highest peak, at its own
    scale, which may be far from the centre's.
    """
    peak, size = peaks[0].end, len(space.centre)
    count = int(np.clip(_PROBING_WORK // space.work, 4 * _WAVE, _MOST_PROBES))
    reach = rng.choice([1, 2, 3], (count, 1)) * (1 + abs(peak - space.centre))
    # A run of neighbours, as they are likely to be one variable's.
    first, length = rng.integers(size, size=(count, 1)), np.floor((2.0 * size) ** rng.random((count, 1)))
    moved = (np.arange(size) - first) % size < length
    points = np.where(moved, space.centre + reach * rng.uniform(-1, 1, (count, size)), peak)
    levels, gradients = space.evaluate(points)
    usable = np.isfinite(levels) & np.isfinite(gradients).all(axis=1)
    ends = np.array([one.end for one in peaks])
    nearest = ends[np.argmin([((points - end) ** 2).sum(axis=1) for end in ends], axis=0)]
    away = np.flatnonzero(usable & (((nearest - points) * gradients).sum(axis=1) < 0))
    wholly = np.flatnonzero(usable & moved.all(axis=1))
    chosen = [*away[np.argsort(-levels[away])][:6], *wholly[:6], *away, *wholly]
    return points[list(dict.fromkeys(chosen))[:_WAVE]]


def _distinct(space: Space, known: Sequence[Climb], new: Sequence[Climb]) -> list[Climb]:
    """Highest first. A point is the same as another if there is no dip on the line between them."""
    kept = list(known)
    for one in sorted(new, key=lambda one: -one.height):
        nearest = sorted(kept, key=lambda other: np.linalg.norm(other.end - one.end))[:3]
        if not any(_joined(space, one, other) for other in nearest):
            kept.append(one)
    return sorted(kept, key=lambda one: -one.height)


def _joined(space: Space, one: Climb, other: Climb) -> bool:
    """The line is probed closely beside the lower end, as a narrow peak may stand on a wide one's slope."""
    low, high = sorted((one, other), key=lambda end: end.height)
    shares = np.vstack([[[1e-3], [1e-2], [0.05]], _VALLEY])
    return bool(space.evaluate(low.end + shares * (high.end - low.end))[0].min() > low.height - 0.05)
