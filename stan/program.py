"""The runner of a user's own Stan program."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from math import prod
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import stanio

from trivet.draws.cmdstan import bracketed
from trivet.engine import Array
from trivet.errors import EngineError, InputError, listing
from trivet.model.stan_names import COORDINATES
from trivet.names import numbered
from trivet.runner import columns_of
from trivet.scouting import Chain, SpaceRunner, Task
from trivet.scouting.outline import Outline
from trivet.scouting.space import Sample
from trivet.scouting.supports import Block
from trivet.system.outputs import SIGNATURE
from trivet.system.processes import process_group
from trivet.tables.program_data import read_program_data

from .cmdstan import finding
from .cmdstan.compiling import compile_program
from .cmdstan.running import Runner
from .cmdstan.serving import DataError, Question, Server
from .legend import brms_names
from .reading import Source, explain
from .rounding import REPAIRS

_SATURATED = 40.0  # a coordinate beyond which a draw is written as its bound


class StanProgram(SpaceRunner):
    """Its columns are named as in `theta[1]` or `L[1,2]`."""

    kind, engines, volatile = "Stan program", ("stan",), False
    installed_versions = staticmethod(finding.installed_versions)

    def __init__(self, path: str | Path, data: Any = None) -> None:
        if not (path := Path(path).absolute()).is_file():
            raise InputError(f"There is no file {path}.")
        self.data = read_program_data(data)
        self._source = Source.read(path)
        self._used = self._source.fitted(self.data)
        self._executable = compile_program(path)
        server = self._server
        if not server.columns:
            raise InputError(f"{path.name} has no parameters or generated quantities to compare.")
        self._places = {bracketed(name): place for place, name in enumerate(server.columns)}
        self._blocks = _blocks(server.own, server.coordinates)
        self._order = [self._places[name] for one in self._blocks for name in numbered(one.name, one.shape)]
        self.centre = np.zeros(len(server.coordinates))
        self.read(self._blocks)
        derived = _blocks(server.columns[len(server.own) :], [])
        self.derived = [name for one in derived for name in numbered(one.name, one.shape)]
        if path.read_bytes().startswith(f"// {SIGNATURE}".encode()):
            columns = (*columns_of(self.variables), *self.derived)
            self.internal = list(filter(COORDINATES.match, columns))
            self.brms_names = brms_names(path.read_text("utf-8", "replace"), columns, self.data)
        self._outline = Outline()
        self._outline.add(self._source.code.replace(" ", ""))
        for name, value in self._used.items():
            self._outline.add_values(value, name)
        self.data_size = self._outline.size

    def __getstate__(self) -> dict[str, Any]:
        """Another process starts a server of its own."""
        return {key: value for key, value in vars(self).items() if key not in ("_server", "_runner")}

    @cached_property
    def _runner(self) -> Runner:
        return Runner(self._executable, self._used)

    @cached_property
    def _server(self) -> Server:
        try:
            return Server(self._executable, self._runner.data)
        except DataError as error:
            raise InputError(explain(str(error), self._source, self.data)) from None

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self._outline.identity()

    def constrain(self, coordinates: Array) -> Array:
        return self._server.ask(Question.CONSTRAIN, coordinates, keep=self._order)

    def unconstrain(self, points: Array) -> Array:
        repaired, first = np.array(points, float), 0
        for one, words in zip(self._blocks, self._types, strict=True):
            own, first = slice(first, first + prod(one.shape)), first + prod(one.shape)
            for kind in words & REPAIRS.keys():
                with np.errstate(all="ignore"):
                    values = REPAIRS[kind](repaired[:, own].reshape(len(points), *one.shape))
                repaired[:, own] = values.reshape(repaired[:, own].shape)
        return self.confirmed(self._unconstrain(repaired[:, np.argsort(self._order)], 0), points)

    def _unconstrain(self, values: Array, seed: int) -> Array:
        """From Stan's own order. A unit vector's coordinates also have a length, which is drawn afresh."""
        coordinates, first = self._server.ask(Question.UNCONSTRAIN, values), 0
        for one, words in zip(self._blocks, self._types, strict=True):
            own, first = slice(first, first + one.size), first + one.size
            if "unit_vector" in words:
                size = (len(values), one.size // one.shape[-1])
                lengths = np.sqrt(np.random.default_rng([seed, first]).chisquare(one.shape[-1], size))
                coordinates[:, own] *= np.repeat(lengths, one.shape[-1], axis=1)
        return coordinates

    @cached_property
    def _types(self) -> list[set[str]]:
        declarations = self._source.declarations()
        return [next((words for words in declarations if one.name in words), set()) for one in self._blocks]

    def evaluate(self, coordinates: Array) -> tuple[Array, Array]:
        found = self._server.ask(Question.GRADIENT, coordinates)
        return np.where(np.isfinite(found[:, 0]), found[:, 0], -np.inf), found[:, 1:]

    def natural_density(self, coordinates: Array) -> Array:
        return self._server.ask(Question.DENSITY, coordinates)[:, 0]

    def report(self, coordinates: Array, columns: Sequence[str], seed: int) -> Array:
        places = [self._places[name] for name in columns]
        question = Question.REPORT if max(places) >= len(self._order) else Question.CONSTRAIN
        values = self._server.ask(question, coordinates, seed, places)
        if np.isnan(values).all(axis=1).any() and self._server.failure:
            raise EngineError(f"The program's generated quantities fail at some draws: {self._said()}")
        return values

    def objection(self, coordinates: Array) -> str:
        level = self._server.ask(Question.GRADIENT, coordinates[None])[0, 0]
        if self._server.failure:
            return f"Stan says: {self._said()}"
        return "Its gradient isn't finite." if np.isfinite(level) else f"Its log density is {level}."

    def _said(self) -> str:
        said = re.sub(r"Exception: |\./|, column \d+ to (line \d+, )?column \d+", "", self._server.failure)
        missing = [name for name, value in self._used.items() if np.any(np.not_equal(value, value))]
        return f"{said}.{f' The data have missing values in {listing(missing)}.' if missing else ''}"

    @contextmanager
    def sampling(self, stopped: Event) -> Iterator[Sample]:
        with process_group() as group:
            yield partial(self._sample, group)

    def _sample(self, group: int | None, task: Task) -> Chain:
        own, point = self._server.own, self._server.ask(Question.CONSTRAIN, task.start[None])[0]
        start = {name: one.extract_reshape(point) for name, one in stanio.parse_header(",".join(own)).items()}
        settings: dict[str, Any] = {"iter_warmup": 0, "iter_sampling": task.samples, "adapt_engaged": False}
        settings |= {"step_size": task.step, "max_treedepth": task.depth}
        columns = ["lp__", "divergent__", "accept_stat__", "n_leapfrog__", *own]
        found = self._runner.parameters_chain(columns, task.seed, settings, start, task.metric, group)
        coordinates = self._unconstrain(found[:, 4:], task.seed)
        if np.isnan(coordinates).any():
            raise EngineError(f"A chain went where Stan can't place it: {self._said()}")
        coordinates = np.nan_to_num(coordinates, posinf=_SATURATED, neginf=-_SATURATED)
        return Chain(coordinates, found[:, 0], found[:, 1] > 0, found[:, 2].mean(), found[:, 3].mean())


def _blocks(columns: Sequence[str], coordinates: Sequence[str]) -> list[Block]:
    """From Stan's names, such as `L.2.1`. Each part of a tuple or a complex number is a variable."""
    shapes: dict[str, tuple[int, ...]] = {}
    for column in columns:
        name, *index = column.split(".") if re.fullmatch(r"\w+(\.\d+)*", column) else [bracketed(column)]
        shapes[name] = tuple(map(int, index))  # the last element's is the shape
    sizes = dict.fromkeys(shapes, 0)
    for column in coordinates:
        if (name := column.partition(".")[0]) in sizes:
            sizes[name] += 1
    parts = [name for name in shapes if not name.isidentifier()]
    # Parts have a coordinate each, unless they are constrained together: then they are read as tied.
    spare = len(coordinates) - sum(size for name, size in sizes.items() if name.isidentifier())
    sizes |= {name: int(number < spare) for number, name in enumerate(parts)}
    return [Block(name, shape, sizes[name]) for name, shape in shapes.items()]
