"""One chain of the general sampler: slices along axes, then independent proposals for all coordinates.

The sweep is compiled once. It calls the log density by its address, whether that is Python or compiled.
Derivation: docs/derivations.md, "The general sampler".
"""

import ctypes
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.random import Generator

from trivet.engine import Array

from .. import target
from ..jit import call, implements, kernel
from ..updates.mixture import Mixture, step_mixture
from ..updates.slice import slice_along
from ..vectors import add_multiple, copy
from .checks import UndefinedError, edge_with_mass
from .supports import constrain
from .warp import Warp, bend, straighten

type LogDensity = Callable[[Array], float]

SLICES, ACCEPTED, EVALUATIONS, UNDEFINED = range(4)  # what a chain counts
_REMEMBERED = 16


class Plan(NamedTuple):
    """Everything that is tuned. A chain never changes it."""

    warp: Warp  # the rest are in the coordinates z that it straightens x into
    axes: Array  # [axis, coordinate], each about as long as the density's SD along it
    slices: float  # in a sweep, on average. They take the axes in turn
    mixture: Mixture
    tries: int  # from the mixture, in a sweep
    sweeps: int  # between draws

    @property
    def evaluations(self) -> float:
        """About how many a draw takes."""
        return (4 * self.slices + self.tries) * self.sweeps


class _Density(NamedTuple):
    parts: np.ndarray  # the supports
    address: int  # of a function that reads the parameters from `slots`, and writes the last one
    slots: Array
    slots_address: int
    counts: Array
    undefined: Array  # [which, coordinate]: the last few places where the density was undefined


class _Straightened(NamedTuple):
    """The density as a function of z."""

    density: _Density
    warp: Warp
    x: Array


class _Line(NamedTuple):
    """The density at origin + t·axis, as a function of t."""

    density: _Straightened
    origin: Array
    axis: Array
    point: Array


@implements(target.log_density, _Density)
def _log_density(density: _Density, x: Array) -> float:
    log_jacobian = constrain(density.parts, x, density.slots)
    if log_jacobian == -math.inf:
        return -math.inf
    density.slots[-1] = math.nan
    call(density.address, (density.slots_address,))
    density.counts[EVALUATIONS] += 1
    if not density.slots[-1] < math.inf:
        copy(x, density.undefined[int(density.counts[UNDEFINED]) % len(density.undefined)])
        density.counts[UNDEFINED] += 1
        return -math.inf
    return density.slots[-1] + log_jacobian


@implements(target.log_density, _Straightened)
def _log_density_of_z(own: _Straightened, z: Array) -> float:
    log_jacobian = bend(own.warp, z, own.x)
    return target.log_density(own.density, own.x) + log_jacobian


@implements(target.log_density, _Line)
def _log_density_on_line(line: _Line, t: Array) -> float:
    copy(line.origin, line.point)
    add_multiple(t[0], line.axis, line.point)
    return target.log_density(line.density, line.point)


@kernel
def _walk(
    own: _Straightened, plan: Plan, z: Array, scratch: Array, rng: Generator, trace: Array, draws: Array
) -> None:
    point, t, spare, counts = scratch[0], scratch[2][:1], scratch[3][:1], own.density.counts
    current = target.log_density(own, z)
    for draw in range(len(draws)):
        for _ in range(plan.sweeps):
            for _ in range(int(plan.slices + rng.random())):
                line, t[0] = _Line(own, z, plan.axes[int(counts[SLICES]) % len(plan.axes)], point), 0.0
                current = slice_along(line, t, 0, 1, False, current, spare, rng)
                if t[0]:
                    copy(point, z)
                counts[SLICES] += 1
            if plan.tries:
                current, accepted = step_mixture(own, z, current, plan.mixture, plan.tries, scratch, rng)
                counts[ACCEPTED] += accepted
        level = current - bend(own.warp, z, own.x)
        constrain(own.density.parts, own.x, draws[draw])
        if len(trace):
            copy(own.x, trace[draw, :-1])
            trace[draw, -1] = level


@kernel
def _level(density: _Density, x: Array) -> float:
    return target.log_density(density, x)


def is_compiled(log_density: LogDensity) -> bool:
    return bool(numba.extending.is_jitted(log_density))


@lru_cache(maxsize=8)
def _compiled_caller(log_density: LogDensity, width: int) -> Any:
    def evaluate(address: Any) -> float:
        slots = numba.carray(address, width + 1)
        try:  # noqa: SIM105
            slots[width] = log_density(slots[:width])
        except Exception:  # compiled code can't tell which, so the density is undefined here
            pass
        return 0.0

    return numba.cfunc(numba.float64(numba.types.CPointer(numba.float64)))(evaluate)


class Chain:
    def __init__(self, log_density: LogDensity, parts: np.ndarray, x: Array, rng: Generator) -> None:
        self.x, self.rng, self.counts = x, rng, np.zeros(4)
        self.width = int(parts["size"].sum())
        slots, errors = np.zeros(self.width + 1), list[BaseException]()

        def evaluate(_: int) -> float:
            try:
                if not errors:
                    slots[-1] = log_density(slots[:-1].copy())
            except (ArithmeticError, ValueError):  # such as an overflow, so the density stays undefined
                pass
            except BaseException as error:  # it can't pass through the kernel, so `advance` raises it
                errors.append(UndefinedError(slots[:-1].copy()) if isinstance(error, Exception) else error)
            return 0.0

        if is_compiled(log_density):
            self._caller = _compiled_caller(log_density, self.width).ctypes
        else:
            self._caller = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_void_p)(evaluate)
        address = ctypes.cast(self._caller, ctypes.c_void_p).value or 0
        undefined = np.zeros((_REMEMBERED, len(x)))
        self._density = _Density(parts, address, slots, slots.ctypes.data, self.counts, undefined)
        self._errors, self._scratch = errors, np.zeros((4, len(x)))

    def advance(self, plan: Plan, draws: Array, trace: Array | None = None) -> None:
        """Fill [draw, parameter]. Each row of `trace` gets the coordinates x, and then the log density."""
        own, z = _Straightened(self._density, plan.warp, self.x), straighten(plan.warp, self.x[None])[0][0]
        with np.errstate(all="ignore"):
            _walk(own, plan, z, self._scratch, self.rng, draws[:0] if trace is None else trace, draws)
        if self._errors:
            raise self._errors.pop()

    def level_at(self, x: Array) -> float:
        """The log density at these coordinates, or NaN where it is undefined."""
        before = self.counts[UNDEFINED]
        with np.errstate(all="ignore"):
            level = _level(self._density, x)
        if self._errors:
            raise self._errors.pop()
        return level if self.counts[UNDEFINED] == before else math.nan

    def require_defined(self) -> None:
        """Rejecting the undefined points that it met would cut off the posterior, if they lie beside it."""
        for undefined in self._density.undefined[: int(self.counts[UNDEFINED])].copy():
            if (edge := edge_with_mass(self.level_at, self.x, undefined)) is not None:
                self.level_at(edge)
                raise UndefinedError(self._density.slots[:-1].copy())
