"""A plain Python log density as a target."""

import inspect
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np

from trivet.draws.function import describe
from trivet.engine import Array, Engine, load
from trivet.errors import InputError, listing
from trivet.runner import Variable, columns_of
from trivet.system import limits
from trivet.system.runtime import version
from trivet.targets.supports import call_source, read_support, scattered
from trivet.verdict.parties import Likelihood

MAX_PARAMETERS = 1000
_PROBES = 48
_FURTHER = (10.0, 0.1, 1e2, 1e-2, 1e3, 1e4, 1e6)  # reaches to try where nothing near 1 has any density
_TESTED_DRAWS = 600  # at which the log density is itself compared between parties
_WORTH_A_LOOP = 20_000  # points, from which a compiled density is called from compiled code
_UNDEFINED = (ArithmeticError, ValueError)  # what arithmetic raises outside its domain


class Density:
    """A posterior that is known by its log density, up to a constant.

    `log_density` takes one point by keyword, on the natural scale, and needs no gradient or Jacobian. It
    may be compiled by `numba.njit`. `supports` gives each keyword one of "real", "positive",
    "interval(-1, 1)", "integer(1, 49)" and "simplex[3]", followed by a shape such as [10] for an array.
    """

    def __init__(
        self, log_density: Callable[..., float], supports: Mapping[str, str], *, name: str | None = None
    ) -> None:
        if not callable(log_density) or not isinstance(supports, Mapping) or not supports:
            raise InputError('A Density takes a function and its supports, as in Density(f, {"mu": "real"}).')
        self.log_density, self.supports = log_density, dict(supports)
        self.name = name or getattr(log_density, "__name__", "density").strip("<>")
        self._variables = tuple(read_support(*entry) for entry in supports.items())
        count = sum(int(np.prod(one.shape)) for one in self._variables)
        limits.require("parameters in a Density", count, MAX_PARAMETERS)
        self.parameters = columns_of(self._variables)
        try:
            inspect.signature(log_density).bind(**supports)
        except TypeError as error:
            raise InputError(
                f"The log density is called with the keywords {listing(supports)}, but Python says: {error}. "
                "Give each of its parameters a support, and bind any data with functools.partial."
            ) from None

    @property
    def runner(self) -> "DensityRunner":
        """A new one each time, as the function's data may have changed."""
        return DensityRunner(self.log_density, self._variables)

    def __repr__(self) -> str:
        return f"<Density {self.name}: {listing(self.supports)}>"


class DensityRunner:
    kind = "log density"
    derived: Sequence[str] = ()
    engines: Sequence[str] = ("handrolled",)
    volatile = True

    def __init__(self, function: Callable[..., float], variables: Sequence[Variable]) -> None:
        self._function, self.variables = function, variables
        self.compiled = "numba" in sys.modules and sys.modules["numba"].extending.is_jitted(function)
        self.evaluations = 1_000_000 if self.compiled else 100_000
        self._at = _of_a_point(function, variables)
        self.likelihood = Likelihood(self.log_density, _TESTED_DRAWS, "log density")

    @staticmethod
    def installed_versions() -> dict[str, str]:
        return {"numba": version("numba"), "numpy": version("numpy")}

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """A function's data can hide anywhere, so it is known by its values at fixed points."""
        rng = np.random.default_rng(0)
        for reach in (1.0, *_FURTHER):
            points = scattered(self.variables, rng, np.full(_PROBES, reach))
            values = self._evaluate(points)
            if reach == 1:
                self._require_sensible(points, values)
            if len(finite := values[np.isfinite(values)]) > 1:
                break
        supports = {f"support of {one.name}": one.support for one in self.variables}
        return supports, {"log density": finite - finite[:1]}

    def engine(self, name: str, columns: Sequence[str], starts: Array | None = None) -> Engine:
        return load("density", "programs")(self._for_sampling, self.variables, starts, self._refuse)

    def log_density(self, points: Array) -> Array:
        values = self._evaluate(points)
        return np.where(values < np.inf, values, -np.inf)

    def unbounded_density(self, points: Array) -> Array:
        """Where a user's draws leave the supports, this shows whether the function minds."""
        values = np.full(len(points), np.nan)
        for row, point in enumerate(points.copy()):
            with suppress(Exception), np.errstate(all="ignore"):
                values[row] = self._at(point)
        return values

    @property
    def _for_sampling(self) -> Callable[[Array], float]:
        return _compiled(self._function, tuple(self.variables))[0] if self.compiled else self._at

    def _evaluate(self, points: Array) -> Array:
        """NaN where the density is undefined. It is never called outside the supports."""
        inside, values = self._inside(points), np.full(len(points), -np.inf)
        chosen = np.ascontiguousarray(points[inside])
        found = np.full(len(chosen), np.nan)
        if self.compiled and len(chosen) >= _WORTH_A_LOOP:
            _compiled(self._function, tuple(self.variables))[1](chosen.copy(), found)
        else:
            with np.errstate(all="ignore"):
                for row, point in enumerate(chosen.copy()):
                    try:
                        found[row] = self._at(point)
                    except _UNDEFINED:
                        pass
                    except Exception:
                        self._refuse(chosen[row])
        values[inside] = found
        return values

    def _inside(self, points: Array) -> np.ndarray:
        each = [one for one in self.variables for _ in one.columns]
        lower, upper = np.array([(one.lower, one.upper) for one in each]).T
        whole = np.array([one.kind == "integer" for one in each])
        closed = (lower <= points) & (points <= upper) & (points == np.rint(points))
        return np.where(whole, closed, (lower < points) & (points < upper)).all(axis=1)

    def _require_sensible(self, points: Array, values: Array) -> None:
        """A few undefined values may be overflow, far from the posterior. These patterns aren't."""
        undefined = ~(values < np.inf)
        if not undefined.any():
            return
        if hint := self._narrower_support(points[~undefined][0] if not undefined.all() else abs(points[0])):
            self._refuse(*hint)
        if not undefined.all():
            return
        further = scattered(self.variables, np.random.default_rng(1), np.repeat(_FURTHER, 8))
        if not (self._evaluate(further) < np.inf).any():
            self._refuse(
                points[0], "It is so at every point that was tried. Have its data any missing values?"
            )

    def _narrower_support(self, point: Array) -> tuple[Array, str] | None:
        """A variable that makes the density undefined just as it leaves a usual support."""
        first = 0
        for one in self.variables:
            own, first = slice(first, first + len(one.columns)), first + len(one.columns)
            for support, inner, outer in _USUAL if one.kind == "interval" else ():
                trials = np.tile(point, (len(inner) + len(outer), 1))
                trials[:, own] = np.array([*inner, *outer])[:, None]
                values = self._evaluate(trials)
                kept, left = values[: len(inner)], values[len(inner) :]
                if np.isfinite(kept).all() and np.isnan(left).any() and not np.isfinite(left).any():
                    shape = one.support[one.support.index("[") :] if one.shape else ""
                    hint = f'Is the support of {one.name} "{support}{shape}", and not "{one.support}"?'
                    return trials[len(inner) + np.isnan(left).argmax()], hint
        return None

    def _refuse(self, point: Array, advice: str = "") -> NoReturn:
        """Say what the density does at a point where it fails."""
        shown = listing(
            f"{name} = {value:.6g}" for name, value in zip(columns_of(self.variables), point, strict=True)
        )
        try:
            with np.errstate(all="ignore"):
                value = self._at(point.copy())
        except Exception as error:
            raise InputError(
                f"The log density raised {describe(error)}, at {shown}. {advice}".strip()
            ) from error
        if np.size(value) != 1 or np.ndim(value) or np.asarray(value).dtype.kind not in "iuf":
            what = f"an array of shape {np.shape(value)}. Add up its terms" if np.ndim(value) else repr(value)
            raise InputError(f"The log density must return one number, but it returned {what}.")
        raise InputError(
            f"The log density is {'NaN' if np.isnan(value) else value} at {shown}. {advice}".strip()
        )


def _of_a_point(function: Callable[..., float], variables: Sequence[Variable]) -> Callable[[Array], float]:
    return eval(f"lambda point: {call_source(variables)}", {"function": function, "int64": np.int64})


@lru_cache(maxsize=16)
def _compiled(function: Callable[..., float], variables: tuple[Variable, ...]) -> tuple[Any, Any]:
    """A compiled density at one point, and a loop over many. Its data can't change, so they are kept."""
    njit = sys.modules["numba"].njit
    at = njit(_of_a_point(function, variables))

    def loop(points: Array, values: Array) -> None:
        for row in range(len(points)):
            try:  # noqa: SIM105
                values[row] = at(points[row])
            except Exception:
                pass

    return at, njit(loop)


# A support, values inside it, and values just outside.
_USUAL = (
    ("interval(0, 1)", (0.1, 0.9), (-0.1, 1.1)),
    ("interval(-1, 1)", (-0.9, 0.9), (-1.1, 1.1)),
    ("positive", (0.1, 1.1), (-0.1, -1.1)),
)
