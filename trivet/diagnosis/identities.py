"""Identities that right draws satisfy, given only their density.

Take a draw x, a point y one step away, and Barker's chance of accepting it, a = p(y) / (p(x) + p(y)).
As much mass flows from x to y as back, so a·F(x, y) has mean 0 for every F that changes sign when x and y
swap. That is exact at edges and kinks, for integers and in heavy tails, and a bounded F keeps every term
bounded. As the step shrinks, it becomes Stein's identity for the score.

Arrays are [batch, draw, ...]. Batches are long stretches of the chains, whose spread gives the errors.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import expit

from trivet.diagnosis.space import Scale, Space
from trivet.engine import Array

SHIFT, WIDTH, SKEW, POSITION = range(4)  # the identities of one step
_ESS_PER_BATCH, _LEAST_BATCHES, _MOST_BATCHES = 20, 16, 100
_TUNING_POINTS, _TUNING_ROUNDS, _LEAST_ACCEPTANCE = 32, 4, 0.27
_VALUES_AT_ONCE = 2_000_000


def in_batches(chains: Sequence[Array], ess: float) -> Array:
    """Chains of [draw, column] as [batch, draw, column]."""
    draws = np.concatenate(chains)
    count = min(int(np.clip(ess / _ESS_PER_BATCH, _LEAST_BATCHES, _MOST_BATCHES)), len(draws))
    return draws[: len(draws) // count * count].reshape(count, -1, draws.shape[1])


def spread_out(length: int) -> np.ndarray:
    """A batch's draws, in an order whose first few are always about evenly spaced."""
    return np.argsort(np.arange(length) * (5**0.5 - 1) / 2 % 1)


def taking_turns(
    variables: Sequence[str], wanted: np.ndarray, most: int, first: Sequence[int] = ()
) -> np.ndarray:
    """Up to `most` of the wanted columns, each variable taking its turn. Those in `first` lead theirs."""
    names, turn = np.array(variables), np.zeros(len(variables))
    rank = np.full(len(variables), len(variables))
    rank[list(first)] = np.arange(len(first))
    for name in set(variables):
        own = np.flatnonzero(names == name)
        own = own[spread_out(len(own))]
        turn[own[np.argsort(rank[own], kind="stable")]] = np.arange(len(own))
    candidates = np.flatnonzero(wanted)
    return np.sort(candidates[np.lexsort((rank[candidates], turn[candidates]))[:most]])


class Points:
    """Draws to step from, with their coordinates and log density."""

    def __init__(self, space: Space, log_density: Callable[[Array], Array], values: Array) -> None:
        self.space, self.log_density, self.values = space, log_density, values
        self.coordinates = space.coordinates(values)
        self.levels = self.levels_at(values, np.isfinite(self.coordinates).all(axis=-1))

    def levels_at(self, points: Array, wanted: np.ndarray) -> Array:
        levels = np.full(wanted.shape, -np.inf)
        if wanted.any():
            with np.errstate(all="ignore"):
                rows = points.reshape(-1, points.shape[-1]) if wanted.all() else points[wanted]
                levels[wanted] = self.log_density(rows)
        levels[~(levels < np.inf)] = -np.inf
        return levels

    def gains(self, steps: Array) -> Array:
        """The log ratio of densities for each of steps[step, column], as [batch, draw, step, up or down]."""
        ways = np.stack([steps, -steps], axis=1).reshape(-1, steps.shape[1])
        found = np.empty((len(ways), *self.levels.shape))
        size = max(1, _VALUES_AT_ONCE // self.values.size)  # a program is called as seldom as can be
        usable = np.isfinite(self.levels)
        for start in range(0, len(ways), size):
            taken = [self.space.stepped(self.values, self.coordinates, way) for way in ways[start:][:size]]
            moved, jacobians = (np.stack(part) for part in zip(*taken, strict=True))
            wanted = usable & np.isfinite(jacobians)
            with np.errstate(invalid="ignore"):
                gains = self.levels_at(moved, wanted) - self.levels + jacobians
            found[start : start + size] = np.where(wanted, gains, -np.inf)
        return np.moveaxis(found.reshape(len(steps), 2, *self.levels.shape), (0, 1), (2, 3))


def tuned(space: Space, log_density: Callable[[Array], Array], draws: Array, steps: Array) -> Array:
    """The steps, shortened where they are seldom accepted. A step much too long shows nothing."""
    rows = draws.reshape(-1, draws.shape[-1])
    points = Points(space, log_density, rows[None, spread_out(len(rows))[:_TUNING_POINTS]])
    steps, unsettled = steps.copy(), np.arange(len(steps))
    usable = max(np.isfinite(points.levels).mean(), 1e-9)
    for _ in range(_TUNING_ROUNDS):
        acceptance = expit(points.gains(steps[unsettled])).mean(axis=(0, 1, 3)) / usable
        low = acceptance < _LEAST_ACCEPTANCE
        steps[unsettled[low]] *= np.clip(acceptance[low] / 0.4, 0.15, 1)[:, None]
        steps[:, space.whole] = np.ceil(steps[:, space.whole])
        if not len(unsettled := unsettled[low]):
            break
    return steps


def flows(gains: Array, coordinates: Array, lengths: Array, scale: Scale, columns: np.ndarray) -> Array:
    """The terms of each identity, as [batch, draw, step, identity]. Step i is about coordinate columns[i].

    `coordinates` are those of `columns`, and `lengths` are how far each step moves its own.
    """
    up, down = expit(gains[..., 0]), expit(gains[..., 1])
    rise, fall = 2 * up - 1, 2 * down - 1
    above, below = (scale.standard(coordinates + way * lengths / 2, columns) for way in (1, -1))
    terms = (
        up - down,
        up * rise + down * fall,
        up * (rise**2 - 0.3) - down * (fall**2 - 0.3),
        (up * above - down * below) / 2,
    )
    return np.stack(terms, axis=-1)


def score_flows(
    coordinates: Array, slopes: Array, lengths: Array, scale: Scale, columns: np.ndarray | slice = slice(None)
) -> Array:
    """Stein's identities for a shift and a width, as `flows` gives its own. They assume a smooth density.

    `slopes` are the log density's, along each step.
    """
    usable = np.isfinite(coordinates).all(axis=-1) & np.isfinite(slopes).all(axis=-1)
    slopes, spread = np.where(usable[..., None], slopes, 0), scale.spread[columns]
    bent = np.tanh(np.nan_to_num(coordinates - scale.centre[columns]) / spread / 3)
    widths = 3 * bent * slopes + usable[..., None] * (1 - bent**2) * lengths / spread
    return np.stack([slopes, -widths], axis=-1) / 2
