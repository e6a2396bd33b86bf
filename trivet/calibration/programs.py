"""The joint distribution of a target that is no formula, from its own simulation or the user's."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from trivet.calibration.closeness import Closeness
from trivet.calibration.joint import EXTREME, FormulaJoint, Joint, Quantity, ReplicationError
from trivet.calibration.scores import FIT, LOG_LIKELIHOOD, LOG_PRIOR, spread_out
from trivet.calibration.simulator import Simulator, Values
from trivet.draws.function import describe, load_name
from trivet.engine import Array
from trivet.errors import InputError, TrivetError, listing, suggestion
from trivet.names import by_stem, indices, stem
from trivet.runner import CanSimulate, HasData, Simulation, Variable, columns_of, split, write_json_data
from trivet.targets import Target
from trivet.targets.program import ProgramTarget

_TRAINING = 1000  # simulations
_SMALL = 10  # elements of an array, all of which are then ranked


@dataclass(frozen=True)
class Simulated:
    """What a sampler gets in place of its target."""

    name: str
    parameters: tuple[str, ...]
    data: dict[str, Any]


def joint_of(target: Target, simulator: Simulator | str | None) -> Joint:
    simulator = load_name(simulator) if isinstance(simulator, str) else simulator
    if target.model:
        if simulator:
            raise InputError("A formula simulates its own data, so leave out the simulator.")
        return FormulaJoint(target.model)
    assert isinstance(target, ProgramTarget)
    if isinstance(simulator, Simulator):
        return ProgramJoint(target, simulator)
    if simulator is None and isinstance(target.runner, CanSimulate):
        return ProgramJoint(target, target.runner.simulation())
    wrong = f"The simulator is a {type(simulator).__name__}." if simulator else ""
    raise InputError(
        f"{wrong or f'A {target.runner.kind} has no way to simulate data.'} Give --simulator FILE.py:NAME "
        "(simulator= in Python), where that is a trivet.Simulator(draw_parameters, draw_data)."
    )


class ProgramJoint:
    def __init__(self, target: ProgramTarget, source: Simulator | Simulation) -> None:
        self.variables, self._source = target.variables, source
        self._bounds = np.array([target.bounds[column] for column in target.parameters]).T
        self._known = dict(target.runner.data) if isinstance(target.runner, HasData) else {}
        self.subject = Simulated(target.name, target.parameters, self._known)
        self.prior: Mapping[str, Quantity] = {}
        rng = np.random.default_rng(0)
        if not isinstance(source, Simulator):
            self.fit: Mapping[str, Quantity] = {LOG_LIKELIHOOD: self._own_likelihood}
            self.prior = {LOG_PRIOR: self._own_prior}
        elif source.log_likelihood:
            self.fit = {LOG_LIKELIHOOD: self._users_likelihood}
        else:
            self._closeness, self.fit = self._learnt(rng), {FIT: self._near}
        with suppress(ReplicationError):  # mistakes in a simulator show here, and not as failed replications
            truth = self.draw_prior(rng, 1)
            next(iter(self.fit.values()))(self.simulated(truth[0], rng), truth)

    def draw_prior(self, rng: np.random.Generator, count: int) -> Array:
        draws = np.array([self._point(_called(self._source.parameters, rng)) for _ in range(count)])
        if len(outside := np.argwhere((draws < self._bounds[0]) | (draws > self._bounds[1]))):
            row, column = outside[0]
            raise InputError(
                f"The simulator drew {self.subject.parameters[column]} = {draws[row, column]:.6g}, "
                "which is outside its support."
            )
        return draws

    def simulated(self, truth: Array, rng: np.random.Generator) -> Simulated:
        return Simulated(self.subject.name, self.subject.parameters, self._known | self._data(truth, rng))

    def ranked(self, parameters: Sequence[str]) -> list[int]:
        return spread_out(
            parameters, {one for each in by_stem(parameters).values() if len(each) > _SMALL for one in each}
        )

    def write_data(self, subject: Simulated, folder: Path) -> Path:
        return write_json_data(subject, folder)  # type: ignore[arg-type]

    def _data(self, truth: Array, rng: np.random.Generator) -> dict[str, Any]:
        if not np.isfinite(truth).all():
            raise ReplicationError(EXTREME)
        data = _called(self._source.data, values_at(self.variables, truth), rng)
        if not isinstance(data, Mapping) or not data:
            raise InputError('The simulator must return its data by name, as in {"y": y}.')
        unknown = [name for name in data if name not in self._known]
        if self._known and unknown and isinstance(self._source, Simulator):
            raise InputError(
                f"The simulator gives {unknown[0]}, which isn't among the program's data."
                f"{suggestion(str(unknown[0]), self._known)}"
            )
        arrays = {name: np.asarray(value) for name, value in data.items()}
        if texts := [name for name, array in arrays.items() if array.dtype.kind not in "iufb"]:
            raise InputError(f"The simulator's {texts[0]} must be a number or an array of numbers.")
        if any(np.isinf(array).any() or np.isnan(array).all() for array in arrays.values() if array.size):
            raise ReplicationError(EXTREME)
        return {name: array if array.ndim else array.item() for name, array in arrays.items()}

    def _point(self, values: Values) -> Array:
        if not isinstance(values, Mapping):
            raise InputError(
                f"The simulator must return {listing(one.name for one in self.variables)} by name."
            )
        parts = []
        for one in self.variables:
            if one.name not in values and stem(one.name) not in values:
                raise InputError(f"The simulator gives no value for {one.name}.")
            value = np.asarray(values.get(one.name, values.get(stem(one.name))), float)
            if one.name not in values:  # an element of an array that is partly observed
                with suppress(IndexError):
                    value = value[tuple(int(index) - 1 for index in indices(one.name))]
            if np.squeeze(value).shape != tuple(size for size in one.shape if size != 1):
                raise InputError(f"The simulator's {one.name} has shape {value.shape}, not {one.shape}.")
            parts.append(value.ravel())
        return np.concatenate(parts)

    def _learnt(self, rng: np.random.Generator) -> Closeness:
        points, data = [], []
        for point in self.draw_prior(rng, _TRAINING):
            with suppress(ReplicationError):
                data.append(self._data(point, rng))
                points.append(point)
        if not data:
            raise InputError(EXTREME)
        return Closeness(self.ranked(columns_of(self.variables)), np.array(points), data)

    def _near(self, subject: Simulated, points: Array) -> Array:
        return self._closeness(subject.data, points)

    def _own_likelihood(self, subject: Simulated, points: Array) -> Array:
        assert not isinstance(self._source, Simulator)
        return self._source.log_densities(split(self.variables, points), subject.data)[0]

    def _own_prior(self, subject: Simulated, points: Array) -> Array:
        assert not isinstance(self._source, Simulator)
        return self._source.log_densities(split(self.variables, points), subject.data)[1]

    def _users_likelihood(self, subject: Simulated, points: Array) -> Array:
        assert isinstance(self._source, Simulator) and self._source.log_likelihood
        inside = ((self._bounds[0] <= points) & (points <= self._bounds[1])).all(axis=1)
        levels = np.full(len(points), -np.inf)
        for row in np.flatnonzero(inside):
            level = _called(self._source.log_likelihood, values_at(self.variables, points[row]), subject.data)
            levels[row] = np.sum(level)
        return levels


def values_at(variables: Sequence[Variable], point: Array) -> dict[str, Any]:
    """Each variable as a number or an array of its own, which is of integers if the variable is."""
    values, first = {}, 0
    for one in variables:
        own, first = point[first : first + len(one.columns)], first + len(one.columns)
        own = own.astype(int if one.kind == "integer" else float)
        values[one.name] = own.reshape(one.shape) if one.shape else own.item()
    return values


def _called(function: Callable[..., Any], *arguments: Any) -> Any:
    try:
        with np.errstate(all="ignore"):
            return function(*arguments)
    except TrivetError:
        raise
    except Exception as error:
        if "too large" in str(error) or isinstance(error, OverflowError):  # as NumPy's Poisson says
            raise ReplicationError(EXTREME) from error
        raise InputError(f"The simulator raised {describe(error)}.") from error
