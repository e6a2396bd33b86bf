"""Short chains from every start find the modes, weigh them roughly, and tune NUTS for each.

Its random stream is fixed, so what it finds depends on the program alone.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import inf, log
from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError
from trivet.runner import columns_of
from trivet.scouting.branches import Branches, branches_for
from trivet.scouting.modes import Mode, log_flow
from trivet.scouting.propriety import require_proper
from trivet.scouting.space import Chain, Space, Task
from trivet.scouting.starts import find_starts, quick_start
from trivet.scouting.tuning import Tuning, first_tuning, fitted_metric

NEGLIGIBLE = 1e-4  # a mode's mass, over the largest one's
_LEAST_SCOUTS = 4
_MOST_EXTRA = 5  # windows for scouts that are still on their way


class Window(NamedTuple):
    """A run at one tuning. Shallow trees keep down the cost of a scout that is stuck."""

    draws: int
    depth: int
    doubt: float = inf  # how wrong a log mass may then be, for each coordinate. Finite ones weed the scouts
    warmup: int = 0


_WINDOWS = (
    *(Window(draws, 5) for draws in (4, 8, 12)),
    Window(30, 5, 4),
    Window(50, 7, 2),
    Window(100, 8, 1),
)
_ADAPTING = Window(40, 6, 3, warmup=120), Window(100, 8, 1, warmup=250)
_PILOT = Window(800, 7, warmup=300)
_LAST = Window(200, 10, warmup=300)


@dataclass(frozen=True)
class Survey:
    modes: list[Mode]  # in the order in which chains should start in them
    shares: Array  # of the mass, roughly
    settling: int  # draws in which a chain is likely to have left the mode of its start
    joined: bool  # whether chains jump between the modes
    branches: Branches | None
    notes: tuple[str, ...]


@dataclass
class _Scout:
    at: Array
    tuning: Tuning
    given: bool = False  # whether it started from a user's draw, which earns it every window
    chains: list[Chain] = field(default_factory=list)
    slopes: list[Array] = field(default_factory=list)

    def record(self, space: Space, chain: Chain) -> None:
        self.chains, self.at = [*self.chains[-1:], chain], chain.coordinates[-1]
        self.slopes = [*self.slopes[-1:], space.evaluate(chain.coordinates)[1]]
        self.tuning = self.tuning if space.adapts else self.tuning.stepped(chain.acceptance)

    @property
    def rising(self) -> bool:
        """The log density of settled draws has a variance of about half their dimension."""
        early, late = np.array_split(self.chains[-1].levels, 2)
        return bool(late.mean() - early.mean() > 3 + 2 * np.sqrt(len(self.at)))


type Run = Callable[[Sequence[Task]], list[Chain | EngineError]]


def survey(space: Space, run: Run, given: Array | None) -> Survey:
    rng = np.random.default_rng(0)
    starts = find_starts(space, rng)
    theirs = np.empty((0, len(space.centre))) if given is None else space.unconstrain(given)
    theirs = theirs[~np.isnan(theirs).any(axis=1)]
    theirs = theirs[np.isfinite(space.evaluate(theirs)[0])]
    points = [(point, False) for point in starts.points] + [(point, True) for point in theirs]
    party = _Party(space, run, rng, [_Scout(at, first_tuning(space, at, rng), mark) for at, mark in points])
    windows = _ADAPTING if space.adapts else _WINDOWS
    for window in windows:
        party.advance(window)
    for _ in range(_MOST_EXTRA):
        if any(
            scout.rising or not 0.5 < scout.chains[-1].acceptance < 0.97 + space.adapts
            for scout in party.scouts
        ):
            party.advance(windows[-1]._replace(depth=10))
    modes = party.finish()
    modes, shares, leaving, aside = _weighed(space, modes)
    for mode in modes:
        require_proper(space, mode.coordinates, space.evaluate(mode.coordinates)[1])

    notes = party.notes(starts.tried + len(theirs), starts.stranded + aside)
    if len(modes) > 1:
        notes.append(_about(space, modes, shares, leaving, starts.complete))
    branches = branches_for(space, modes[0], rng) if len(modes) == 1 else None
    # A round has few chains, so they start in the largest mode, the hardest to leave, and the smallest.
    order = list(dict.fromkeys([0, int(leaving.argmin()), len(modes) - 1, *range(len(modes))]))
    settling = int(min(5 * len(modes) / max(leaving[1:].min(initial=1), 1e-9), 2000)) * starts.complete
    return Survey(
        [modes[at] for at in order], shares[order], settling, starts.complete, branches, tuple(notes)
    )


def pilot(space: Space, run: Run) -> Array | None:
    """The coordinates of one short chain, at a tenth of a survey's cost. None unless it seems settled."""
    rng = np.random.default_rng(0)
    start = quick_start(space, rng)
    party = _Party(space, run, rng, [scout := _Scout(start, first_tuning(space, start, rng))])
    for window in (*(() if space.adapts else _WINDOWS), _PILOT):
        party.advance(window._replace(doubt=inf))
    chain = scout.chains[-1]
    settled = not scout.rising and chain.acceptance > 0.5 and chain.diverged.mean() < 0.05
    return chain.coordinates if settled else None


class _Party:
    """The scouts, which go through their windows together."""

    def __init__(self, space: Space, run: Run, rng: np.random.Generator, scouts: list[_Scout]) -> None:
        self._space, self._run, self._rng, self.scouts = space, run, rng, scouts
        self._failures: list[EngineError] = []
        self._lost = 0  # scouts that were left where there is no mass

    def advance(self, window: Window) -> None:
        self._draw(window)
        for scout in self.scouts:
            scout.tuning = replace(scout.tuning, metric=self._mode([scout]).covariance)
        if window.doubt < inf:
            self._weed(window.doubt)

    def finish(self) -> list[Mode]:
        """Scouts in one mode pool what they have learnt, and try it in a last window."""
        for group in self._groups():
            tuning = Tuning(
                self._mode(group).covariance, float(np.median([one.tuning.step for one in group]))
            )
            for scout in group:
                scout.tuning = tuning
        self._draw(_LAST)
        modes = []
        for group in self._groups():
            diverged = np.concatenate([scout.chains[-1].diverged for scout in group]).mean()
            step = float(np.median([scout.tuning.step for scout in group]))
            tuning = Tuning(group[0].tuning.metric, step, int(diverged > 0) + int(diverged > 0.01))
            modes.append(replace(self._mode(group), tuning=tuning))
        return modes

    def notes(self, tried: int, aside: int) -> list[str]:
        notes = []
        if lost := self._lost + aside:
            notes.append(
                f"The reference searched from {tried} starting points, and set aside {lost} of its searches, "
                "which stuck where there is next to no mass."
            )
        if failures := self._failures:
            notes.append(f"The reference went on after {len(failures)} short chains failed. {failures[0]}")
        return notes

    def _draw(self, window: Window) -> None:
        seeds, warmup = self._rng.integers(2**31, size=len(self.scouts)), window.warmup * self._space.adapts
        tasks = [
            scout.tuning.task(scout.at, int(seed), window.draws, warmup, window.depth)
            for scout, seed in zip(self.scouts, seeds, strict=True)
        ]
        going = []
        for scout, found in zip(self.scouts, self._run(tasks), strict=True):
            if isinstance(found, EngineError):
                self._failures.append(found)
                require_proper(self._space, scout.at[None], np.zeros((0, len(scout.at))))
            else:
                scout.record(self._space, found)
                going.append(scout)
        if not going:
            raise EngineError(f"No chain of the {self._space.kind} could run. {self._failures[-1]}")
        self.scouts = going

    def _mode(self, group: Sequence[_Scout]) -> Mode:
        """Where a group was in its latest window. Its shape also draws on the window before, if need be."""
        free, chains = ~self._space.whole, [scout.chains[-1] for scout in group]
        first = -1 if sum(len(chain.levels) for chain in chains) > 3 * free.sum() + 8 else 0
        coordinates = np.vstack([chain.coordinates for scout in group for chain in scout.chains[first:]])
        slopes = np.vstack([slope for scout in group for slope in scout.slopes[first:]])
        tuning = group[0].tuning
        return Mode(
            np.vstack([chain.coordinates for chain in chains]),
            np.concatenate([chain.levels for chain in chains]),
            self._space.whole,
            fitted_metric(coordinates[:, free], slopes[:, free], tuning.variances),
            tuning,
            float(np.mean([chain.gradients for chain in chains])),
        )

    def _groups(self) -> list[list[_Scout]]:
        """The scouts whose draws overlap, with the weightiest first."""
        groups: list[tuple[Mode, list[_Scout]]] = []
        for mode, scout in sorted(
            ((self._mode([one]), one) for one in self.scouts), key=lambda p: -p[0].log_mass
        ):
            if (group := next((group for first, group in groups if first.overlaps(mode)), None)) is None:
                groups.append((mode, group := []))
            group.append(scout)
        return [group for _, group in groups]

    def _weed(self, doubt: float) -> None:
        """Keep a few scouts in each region that may have mass."""
        groups = self._groups()
        masses = [self._mode(group[:1]).log_mass for group in groups]
        # A scout that doesn't move has learnt nothing of the volume around it.
        moving = [
            mass for mass, group in zip(masses, groups, strict=True) if group[0].chains[-1].acceptance > 0.3
        ]
        least = max(moving, default=-inf) + log(NEGLIGIBLE) - doubt * (5 + len(self._space.centre))
        kept = [
            group
            for group, mass in zip(groups, masses, strict=True)
            if mass > least or any(scout.given or (scout.rising and doubt > 2) for scout in group)
        ]
        self._lost += len(groups) - len(kept)
        each = -(-_LEAST_SCOUTS // len(kept))
        self.scouts = [
            replace(group[number % len(group)], given=any(scout.given for scout in group))
            for group in kept
            for number in range(each if doubt <= 1 else min(each, len(group)))
        ]


def _weighed(space: Space, modes: list[Mode]) -> tuple[list[Mode], Array, Array, int]:
    """The modes that count, largest first, their shares, the chance of a jump out, and how many don't count.

    A mode is set aside only if both its volume and the jumps to and from it say that it is negligible.
    """
    modes = sorted(modes, key=lambda mode: -mode.log_mass)
    rough = np.array([mode.log_mass - modes[0].log_mass for mode in modes])
    flows = [(log_flow(space, modes, 0, at), log_flow(space, modes, at, 0)) for at in range(1, len(modes))]
    inward, outward = np.array([(0.0, 0.0), *flows]).T
    with np.errstate(invalid="ignore"):
        bridged = np.where(np.isfinite(inward - outward), inward - outward, rough)
    kept = np.maximum(rough + 0.1 * len(space.centre), bridged) > log(NEGLIGIBLE)
    masses = np.where(np.maximum(inward, outward) > log(0.05), bridged, rough)[kept]
    shares = np.exp(masses - np.logaddexp.reduce(masses))
    return [modes[at] for at in np.flatnonzero(kept)], shares, np.exp(outward[kept]), int((~kept).sum())


def _about(space: Space, modes: list[Mode], shares: Array, leaving: Array, joined: bool) -> str:
    points = [space.constrain(mode.coordinates) for mode in modes]
    means, sds = (np.array([summary(one, axis=0) for one in points]) for summary in (np.mean, np.std))
    column = int((np.ptp(means, axis=0) / (sds.mean(axis=0) + 1e-300)).argmax())
    listed = ", ".join(
        f"{mean:.3g} ({100 * share:.2g}%)" for mean, share in zip(means[:6, column], shares, strict=False)
    )
    found = (
        f"The reference found {len(modes)} modes, with {columns_of(space.variables)[column]} near {listed}"
        f"{' and elsewhere' * (len(modes) > 6)}."
    )
    if not joined:
        return f"{found} There are too many more to weigh, so each of its chains keeps to one."
    if leaving[1:].min() < 1e-3:
        return f"{found} Those masses are rough, as its chains can seldom jump between them."
    return f"{found} Those masses are rough, but its chains jump between them and so weigh them exactly."
