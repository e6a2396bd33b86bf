"""The engine of a program: one survey, and then any number of long chains that need no more tuning."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property
from threading import Event
from typing import Any

import numpy as np

from trivet.engine import Array, Run
from trivet.errors import EngineError, InputError, listing
from trivet.scouting.chains import LongChain
from trivet.scouting.funnels import STOOD_IN, stand_in
from trivet.scouting.space import Chain, Sample, Space, Task
from trivet.scouting.survey import Survey, pilot, survey
from trivet.system.processes import usable_cores
from trivet.system.runtime import serial_blas

_WARMUP = 30  # draws that part a chain from the survey's
_WORK = 4e10  # for a reference: its gradients, times the numbers that each has to go through
_LEAST_DRAWS = 8000


class Scouted:
    def __init__(
        self, space: Space, columns: Sequence[str], starts: Array | None, versions: Mapping[str, str]
    ) -> None:
        self._space, self._starts, self.parameters, self.versions = space, starts, columns, versions

    @property
    def most_draws(self) -> int:
        """So that a program that mixes badly ends as inconclusive, and doesn't run for hours."""
        space = self._space
        if len(space.centre) and self._stand_in:
            return int(self._stand_in.most_draws)
        modes = self._survey.modes if len(space.centre) else []
        gradients = max((mode.gradients * 1.5**mode.tuning.caution for mode in modes), default=1)
        gradients = 1.5 if modes and self._survey.branches else gradients
        return max(int(_WORK / gradients / space.work), _LEAST_DRAWS)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        if not len(self._space.centre):  # it has only generated quantities
            return Run(np.stack([self._report(np.empty((samples, 0)), seed) for seed in seeds]))
        found = self._survey
        if self._stand_in:
            run = self._stand_in.sample(seeds, samples, warmup)
            values = np.stack([self._report(one, seed) for one, seed in zip(run.draws, seeds, strict=True)])
            return Run(values, acceptance=run.acceptance, notes=(*found.notes, STOOD_IN))
        early = max(_WARMUP, found.settling) if warmup is None else warmup
        with self._threads() as (pool, sample, stopped):
            chains = [LongChain(self._space, sample, stopped, found, seed) for seed in seeds]
            drawn = list(
                pool.map(
                    lambda at: chains[at].draw(at % len(found.modes), early + samples), range(len(seeds))
                )
            )
            values = np.stack([self._report(one, seed) for (one, _), seed in zip(drawn, seeds, strict=True)])
        return Run(
            values[:, early:],
            values[:, :early] if early else None,
            divergences=sum(int(diverged[early:].sum()) for _, diverged in drawn),
            notes=(*found.notes, *_notes(found, chains)),
        )

    def pilot(self, seed: int) -> Run | None:
        """A few draws from the bulk of one mode, where that can be had quickly."""
        if not len(self._space.centre) or self._space.whole.any():
            return None
        with self._running() as run:
            found = pilot(self._space, run)
        return None if found is None else Run(self._report(found, seed)[None])

    @cached_property
    def _survey(self) -> Survey:
        with self._running() as run:
            return survey(self._space, run, self._starts)

    @cached_property
    def _stand_in(self) -> Any:
        return stand_in(self._space, self._survey)

    @contextmanager
    def _running(self) -> Iterator[Callable[[Sequence[Task]], list[Chain | EngineError]]]:
        with self._threads() as (pool, sample, _), np.errstate(all="ignore"):

            def attempt(task: Task) -> Chain | EngineError:
                try:
                    return sample(task)
                except EngineError as error:
                    return error

            yield lambda tasks: list(pool.map(attempt, tasks))

    @contextmanager
    def _threads(self) -> Iterator[tuple[ThreadPoolExecutor, Sample, Event]]:
        """The runs are stopped first, or an interrupted pool would wait for them."""
        stopped = Event()
        with (
            serial_blas(),
            ThreadPoolExecutor(usable_cores()) as pool,
            self._space.sampling(stopped) as sample,
        ):
            try:
                yield pool, sample, stopped
            finally:
                stopped.set()
                pool.shutdown(wait=False, cancel_futures=True)

    def _report(self, coordinates: Array, seed: int) -> Array:
        values = self._space.report(coordinates, self.parameters, seed)
        if (undefined := ~np.isfinite(values).all(axis=0)).any():
            names = listing(np.array(self.parameters)[undefined].tolist(), 4)
            raise InputError(
                f"The {self._space.kind} gives NaN or infinite values of {names}. Mend that, or leave it out "
                "of the comparison with --only."
            )
        return values


def _notes(found: Survey, chains: Sequence[LongChain]) -> Iterator[str]:
    if found.branches:
        yield f"NUTS is slow here, so {found.branches.length} Metropolis draws follow each of its own."
    if caution := max(tuning.caution for chain in chains for tuning in chain.tunings):
        times = "once" if caution == 1 else f"{caution} times"
        yield f"Divergences made the reference shorten its steps {times}."
    if failures := [error for chain in chains for error in chain.failures]:
        yield f"A chain of the reference failed, and went on from another point. {failures[0]}"
