"""One long chain: NUTS in stretches, with Metropolis jumps between the modes.

Starting NUTS after every jump would be slow. So a walker that jumps away is parked, and is taken up again at
the next jump into its mode. Jumps are reversible, so departures and arrivals have one distribution.
"""

from dataclasses import dataclass, field, replace
from threading import Event

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError
from trivet.scouting.modes import jumps, regions
from trivet.scouting.space import Chain, Sample, Space
from trivet.scouting.survey import Survey
from trivet.scouting.tuning import MOST_CAUTION

_FIRST_STRETCH, _STRETCHES = 500, 6
_ADAPTING_STRETCH, _ADAPTING_WARMUP = 3000, 300
_MOST_FAILURES = 3


@dataclass
class _Walker:
    at: Array
    home: int  # the mode whose tuning it keeps
    made: int = 0
    # Its unused draws, last first: each with its level, whether it diverged, and any jump from it.
    ahead: list[tuple[Array, float, bool, tuple[int, int, Array] | None]] = field(default_factory=list)


class LongChain:
    """After `draw`, it holds what had to be done on the way."""

    def __init__(self, space: Space, sample: Sample, stopped: Event, survey: Survey, seed: int) -> None:
        self._space, self._sample, self._stopped, self._survey = space, sample, stopped, survey
        self._rng = np.random.default_rng(seed)
        self._spacing = survey.branches.length + 1 if survey.branches else 1  # of the draws of NUTS
        self.tunings = [mode.tuning for mode in survey.modes]
        self.failures: list[EngineError] = []

    def draw(self, first: int, count: int) -> tuple[Array, np.ndarray]:
        """Coordinates from the mode `first` on, and which draws diverged."""
        if not (branches := self._survey.branches):
            return self._walk(first, count)[::2]
        roots, levels, diverged = self._walk(first, -(-count // self._spacing))
        grown = branches.grown(self._space, roots, levels, self._rng, self._stopped)
        return grown[:count], diverged.repeat(self._spacing)[:count]

    def _walk(self, first: int, count: int) -> tuple[Array, Array, np.ndarray]:
        coordinates = np.empty((count, len(self._space.centre)))
        levels, diverged = np.empty(count), np.zeros(count, bool)
        parked: list[list[_Walker]] = [[] for _ in self.tunings]
        walker = _Walker(self._typical(first), first)
        for row in range(count):
            if not walker.ahead:
                self._extend(walker, count - row, count)
            coordinates[row], levels[row], diverged[row], jump = walker.ahead.pop()
            if jump:
                source, target, landing = jump
                parked[source].append(walker)
                walker = parked[target].pop() if parked[target] else _Walker(landing, target)
        return coordinates, levels, diverged

    def _typical(self, mode: int) -> Array:
        return np.asarray(self._rng.choice(self._survey.modes[mode].coordinates))

    def _extend(self, walker: _Walker, left: int, count: int) -> None:
        """Stretches start short, so that little is lost if the steps turn out to be too long."""
        survey, least = (
            self._survey,
            _ADAPTING_STRETCH if self._space.adapts else _FIRST_STRETCH // self._spacing,
        )
        length = min(max(least, min(3 * walker.made, count // _STRETCHES)), left)
        if jumping := survey.joined and len(survey.modes) > 1:
            length = min(length, max(int(1.1 * left * survey.shares[walker.home]), walker.made // 4) + 50)
        chain = self._stretch(walker, length)
        walker.at, walker.made = chain.coordinates[-1], walker.made + length
        moves: list[tuple[int, int, Array] | None] = [None] * length
        if jumping:
            targets, sources = (
                self._rng.integers(len(survey.modes), size=length),
                regions(survey.modes, chain.coordinates),
            )
            landings, chances = jumps(self._space, survey.modes, chain.coordinates, chain.levels, targets)
            for row in np.flatnonzero(chances > -self._rng.standard_exponential(length)):
                moves[row] = sources[row], targets[row], landings[row]
        walker.ahead = list(zip(chain.coordinates, chain.levels, chain.diverged, moves, strict=True))[::-1]

    def _stretch(self, walker: _Walker, length: int) -> Chain:
        """One that diverges is drawn again, and the steps then stay smaller.

        Going back to longer steps would keep only the stretches that avoid the hard region.
        """
        while True:
            tuning, seed = self.tunings[walker.home], int(self._rng.integers(2**31))
            try:
                chain = self._sample(
                    tuning.task(walker.at, seed, length, _ADAPTING_WARMUP * self._space.adapts)
                )
            except EngineError as error:
                self.failures.append(error)
                if len(self.failures) >= _MOST_FAILURES or self._stopped.is_set():
                    raise
                walker.at = self._typical(walker.home)
                continue
            if not chain.diverged.any() or tuning.caution == MOST_CAUTION:
                return chain
            self.tunings[walker.home] = replace(tuning, caution=tuning.caution + 1)
