"""Climbing to the density's peaks by L-BFGS. Its first steps are short, as far points may be slow."""

from collections import deque
from collections.abc import Generator, Sequence
from dataclasses import dataclass

import numpy as np

from trivet.engine import Array
from trivet.scouting.space import Space

_STEPS, _EARLY, _BACKTRACKS, _MEMORY = 100, 5, 12, 8
_SETTLED, _NOISY = 1e-7, 1e-2  # the rise that is left at a peak, and at one whose gradient is inexact


@dataclass(frozen=True)
class Climb:
    end: Array
    height: float
    converged: bool  # or else it may be on its way down a funnel's neck, which has no mass
    early: Array  # where it was after a few steps


def climb(space: Space, starts: Sequence[Array]) -> list[Climb]:
    """The climbs go in step, so that each call of the density serves them all."""
    going = {number: _climbing(start) for number, start in enumerate(starts)}
    asked, done = {number: next(one) for number, one in going.items()}, {}
    while asked:
        levels, gradients = space.evaluate(np.array(list(asked.values())))
        for number, level, gradient in zip(list(asked), levels, gradients, strict=True):
            try:
                asked[number] = going[number].send((level, gradient))
            except StopIteration as stop:
                done[number] = stop.value
                del asked[number]
    return [done[number] for number in going]


def _climbing(at: Array) -> Generator[Array, tuple[float, Array], Climb]:
    level, gradient = yield at
    memory: deque[tuple[Array, Array]] = deque(maxlen=_MEMORY)
    early, reach, boost = at, 1.0, 1.0
    for number in range(_STEPS):
        step = _direction(gradient, memory) if memory else gradient
        rise, longest = gradient @ step, abs(step).max()
        if not longest > 0 or (memory and rise < _SETTLED):
            return Climb(at, level, bool(rise < _SETTLED), early)
        step = step * (min(boost, reach / longest) if memory else reach / longest)
        for _ in range(_BACKTRACKS):
            reached, slope = yield at + step
            if reached > level and np.isfinite(slope).all():
                break
            step = step / 4
        else:
            return Climb(at, level, bool(rise < _NOISY), early)
        if step @ (gradient - slope) > 0:
            memory.append((step, gradient - slope))
        boost = (
            2 * boost if step @ slope > 0.3 * step @ gradient else 1.0
        )  # up a wall, Newton's steps are short
        at, level, gradient, reach = at + step, reached, slope, max(1.0, 2 * abs(step).max())
        early = at if number < _EARLY else early
    return Climb(at, level, False, early)


def _direction(gradient: Array, memory: Sequence[tuple[Array, Array]]) -> Array:
    """The two-loop recursion."""
    direction, weights = gradient, []
    for step, change in reversed(memory):
        weights.append(step @ direction / (step @ change))
        direction = direction - weights[-1] * change
    step, change = memory[-1]
    direction = direction * (step @ change) / (change @ change)
    for (step, change), weight in zip(memory, reversed(weights), strict=True):
        direction = direction + (weight - change @ direction / (step @ change)) * step
    return direction
