"""The general sampler as the engine for a user's own log density."""

import time
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from math import prod
from typing import NoReturn

import numpy as np

from trivet.engine import Array, Run
from trivet.errors import EngineError, InputError, listing
from trivet.runner import Variable, columns_of
from trivet.system.jobs import by_value, run_jobs

from ..chains import installed_versions
from .checks import ImproperError, UndefinedError
from .funnels import find_funnels
from .sampler import GeneralSampler
from .supports import Integer, Interval, Simplex, Support
from .walk import LogDensity, is_compiled

_MOST_EVALUATIONS = {False: 8e6, True: 6e8}  # for a reference, by whether the density is compiled
_SEVERAL = 4
_WORTH_PROCESSES = 4.0  # seconds. Where chains run never changes their draws


class DensitySampler:
    """`refuse(point, advice)` raises the message for a point where a user's own function fails.

    Only such a function is sent to other processes, since a program's would have to be compiled there.
    """

    def __init__(
        self,
        log_density: LogDensity,
        variables: Sequence[Variable],
        starts: Array | None,
        refuse: Callable[[Array, str], NoReturn] | None = None,
    ) -> None:
        self.parameters, self.versions, self._refuse = columns_of(variables), installed_versions(), refuse
        self._compiled = is_compiled(log_density)
        supports = [support for variable in variables for support in _supports(variable)]
        start = time.perf_counter()
        self._sampler = self._explaining(partial(GeneralSampler, log_density, supports, starts))
        self._seconds = (time.perf_counter() - start) / self._sampler.evaluations
        self.evaluations = self._sampler.plan.evaluations  # for each draw
        self.most_draws = max(int(_MOST_EVALUATIONS[self._compiled] / self.evaluations), 4000)

    @staticmethod
    def sees_hierarchy(trace: Array) -> bool:
        """Whether several coordinates of trace[draw, coordinate] narrow with one scale."""
        funnels = find_funnels(trace, len(trace) / 4, np.zeros(trace.shape[1], bool))[0]
        return max(Counter(s for one in funnels.values() for s in one.scales).values(), default=0) >= _SEVERAL

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        run = self._explaining(partial(self._sample, seeds, samples, warmup))
        if self._compiled or self.evaluations < 50:
            return run
        advice = (
            "This density takes many evaluations. Compiled by numba.njit, it would be sampled far sooner."
        )
        return replace(run, notes=(*run.notes, advice))

    def _sample(self, seeds: Sequence[int], samples: int, warmup: int | None) -> Run:
        seconds = self._seconds * self.evaluations * samples * len(seeds)
        if (
            self._compiled
            or not self._refuse
            or seconds < _WORTH_PROCESSES
            or not _can_be_sent(self._sampler)
        ):
            return self._sampler.sample(seeds, samples, warmup)
        one_chain = partial(self._sampler.sample, samples=samples, warmup=warmup)
        runs = run_jobs(one_chain, [[seed] for seed in seeds])
        rates = {name: float(np.mean([run.acceptance[name] for run in runs])) for name in runs[0].acceptance}
        draws, early = (np.concatenate([getattr(run, part) for run in runs]) for part in ("draws", "warmup"))
        return Run(draws, early, rates)

    def _explaining[T](self, work: Callable[[], T]) -> T:
        try:
            return work()
        except UndefinedError as error:
            if not self._refuse:
                raise
            self._refuse(
                error.point,
                "The posterior has mass right beside that point. Narrow the support, or return -inf where "
                "the density is 0.",
            )
        except ImproperError as error:
            names = listing([self.parameters[column] for column in error.columns], 4)
            raise EngineError(
                f"The density seems to be improper: {names} can run off without limit, and it doesn't fall. "
                "Check for a missing prior, a wrong sign or a wrong support."
            ) from None


def _supports(variable: Variable) -> list[Support]:
    if variable.kind == "simplex":
        return [Simplex(variable.shape[-1])] * prod(variable.shape[:-1])
    kind = Integer if variable.kind == "integer" else Interval
    return [kind(variable.lower, variable.upper)] * prod(variable.shape)


def _can_be_sent(sampler: GeneralSampler) -> bool:
    with suppress(InputError):
        return bool(by_value(sampler))
    return False
