"""A user's density in Numba, and the samplers that call it."""

from functools import cache, cached_property
from threading import Event
from typing import Any

import numba
import numpy as np
from numba.core.types import CPointer, double, int64, uint64, voidptr

from trivet.engine import Array
from trivet.errors import EngineError
from trivet.scouting import Chain, Task

from ..internals import RunningChain, kernel_target
from .graphs import Graphs

_DOUBLES = CPointer(double)
_DIFFERENCE = 1e-6  # the step of a central difference, over its coordinate's size


class Compiled:
    """`level(u)` is the log density, and `both(u)` adds its gradient. Neither raises."""

    def __init__(self, graphs: Graphs, whole: np.ndarray) -> None:
        self._graphs, self._continuous = graphs, np.flatnonzero(~whole)
        self.size, self.table = len(whole), np.zeros(1)  # what `kernel_target` reads

    @cached_property
    def level(self) -> Any:
        function = self._graphs.compiled([self._graphs.log_density(jacobian=True)])

        @numba.njit(nogil=True)
        def level(at: Array) -> float:
            try:
                found = function(at)[0].item()
            except Exception:
                return -np.inf
            return found if np.isfinite(found) else -np.inf

        return level

    @cached_property
    def both(self) -> Any:
        if not len(self._continuous) or (outputs := self._graphs.with_gradient()) is None:
            return _differenced(self.level, self._continuous)
        function = self._graphs.compiled(outputs)

        @numba.njit(nogil=True)
        def both(at: Array) -> tuple[float, Array]:
            try:
                found, gradient = function(at)
            except Exception:
                return -np.inf, np.zeros(len(at))
            return found.item() if np.isfinite(found.item()) else -np.inf, gradient.copy()

        return both

    @cached_property
    def density(self) -> Any:
        both = self.both

        @numba.cfunc(int64(uint64, _DOUBLES, _DOUBLES, _DOUBLES, voidptr))
        def density(size: int, at: Any, gradient_out: Any, level_out: Any, _table: Any) -> int:
            level, gradient = both(numba.carray(at, size))
            level_out[0] = level
            for i in range(size):
                gradient_out[i] = gradient[i] or 1e-100  # nutpie won't start where one is 0
                level += gradient[i]
            return 0 if np.isfinite(level) else 3  # a divergence

        return density

    @property
    def expand(self) -> Any:
        return _copying()

    def nutpie(self, stopped: Event, task: Task) -> Chain:
        """nutpie can't be given a metric, so it adapts in every run."""
        target = kernel_target(self, self.size, lambda seed: task.start.copy())
        settings = {"num_tune": task.warmup, "num_draws": task.samples}
        dense = task.metric.ndim == 2
        try:
            chain = RunningChain(
                target,
                task.seed,
                dense,
                settings | {"target_accept": task.acceptance, "maxdepth": task.depth},
            )
            while not chain.finished(0.1):
                if stopped.is_set():
                    chain.stop()
                    raise EngineError("nutpie was stopped.")
            values, diverged = (part[task.warmup :] for part in chain.result(["reported"]))
        except RuntimeError as error:
            reason = " ".join(str(error).partition("Stack backtrace")[0].split())
            raise EngineError(f"nutpie stopped: {reason}") from error
        levels, accepted, steps = (
            chain.statistic(n)[task.warmup :] for n in ("logp", "mean_tree_accept", "n_steps")
        )
        return Chain(values, levels, diverged.astype(bool), accepted.mean(), steps.mean())


def _differenced(level: Any, continuous: np.ndarray) -> Any:
    """NUTS is still exact with an approximate gradient, as it weighs points by the density itself."""

    @numba.njit(nogil=True)
    def both(at: Array) -> tuple[float, Array]:
        gradient, moved = np.zeros(len(at)), at.copy()
        for i in continuous:
            step = _DIFFERENCE * (1 + abs(at[i]))
            moved[i] = at[i] + step
            above = level(moved)
            moved[i] = at[i] - step
            gradient[i], moved[i] = (above - level(moved)) / (2 * step), at[i]
        return level(moved), gradient

    return both


@cache
def _copying() -> Any:
    @numba.cfunc(int64(uint64, uint64, _DOUBLES, _DOUBLES, voidptr))
    def expand(size: int, _count: int, at: Any, out: Any, _table: Any) -> int:
        for i in range(size):
            out[i] = at[i]
        return 0

    return expand
