"""One run of JAGS: a script for a model and its data, and what that script writes."""

import re
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError
from trivet.names import indices, stem
from trivet.system.processes import process_group, usable_cores
from trivet.tables.r_text import parse_r_text

from .finding import Jags
from .source import Source

type State = dict[
    str, Array
]  # by node, with NaN for an element that JAGS is to choose, or that is no parameter

_GLM = ("glm::Generic", "glm::Holmes-Held")
# The factories of samplers that each choice turns off.
SAMPLERS = {"conjugate": _GLM, "block": (), "slice": (*_GLM, "bugs::Conjugate")}
_MODULES = {"mix": ("dnormmix", "dbetabin"), "msm": ("dmstate", "mexp")}
_CENTRED = "trivet.centred"
_NOISE = re.compile(r"WARNING: (Unused|Adaptation).*(\n[\w., ]+$)?|RUNTIME ERROR:|^-+$", re.M)


class JagsError(EngineError):
    """JAGS stopped, with the message that this holds."""


@dataclass(frozen=True)
class Settings:
    samplers: str = "conjugate"
    generator: str = "base::Mersenne-Twister"
    thin: int = 1
    # JAGS writes six digits. A column that is far from 0 for its SD is written as its distance from these.
    centres: Mapping[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Graph:
    """What JAGS made of a model."""

    size: int
    sampled: list[str]  # the unobserved nodes that the data inform, such as `mu` and `p[2,1:3]`
    samplers: frozenset[str]  # each such node, with the method that updates it
    state: State  # of all unobserved stochastic nodes
    data: State  # with what the data block computes


class Session:
    """JAGS, bound to a model and its data."""

    def __init__(self, jags: Jags, source: Source, data: Mapping[str, Any]) -> None:
        self.jags, self.source, self.data = jags, source, data
        self._dumped = _dump(data)

    def compile(self, start: State, samplers: str = "conjugate") -> Graph:
        commands = ['samplers to "samplers"', 'parameters to "state"', 'data to "given"']
        with (
            process_group() as group,
            self._run(Settings(samplers), 1, start, commands, group) as (folder, said),
        ):
            rows = [line.split("\t") for line in (folder / "samplers").read_text().splitlines()]
            sampled, methods = [row[2] for row in rows], frozenset(" ".join(row[1:]) for row in rows)
            size = int(re.findall(r"Total graph size: (\d+)", said)[-1])
            return Graph(size, sampled, methods, _read_state(folder / "state"), _read_state(folder / "given"))

    def graph(self, start: State) -> Graph:
        """After `a <- b`, JAGS has one node, which it calls by the name that sorts first. So the names of
        deterministic nodes are made to sort last, and those of partly deterministic arrays before them.
        """
        random = {one.name for one in self.source.relations if one.distribution}
        computed = {one.name for one in self.source.relations if not one.distribution}
        names = {name: ("zzz.a." if name in random else "zzz.b.") + name for name in computed}
        back = {new: name for name, new in names.items()}
        source = self.source.renaming(names, everywhere=True)
        found = Session(self.jags, source, _renamed(self.data, names)).compile(_renamed(start, names))
        sampled = [back.get(stem(node), stem(node)) + node.removeprefix(stem(node)) for node in found.sampled]
        state = {name: value for name, value in _renamed(found.state, back).items() if name in random}
        return Graph(found.size, sampled, found.samplers, state, _renamed(found.data, back))

    def unobserving(self, name: str) -> "Session":
        """The model with no data for one of its stochastic nodes."""
        free = f"{name}.unobserved"
        blank = {free: np.full(np.shape(self.data[name]), np.nan)} if name in self.data else {}
        return Session(
            self.jags, self.source.renaming({name: free}, everywhere=False), {**self.data, **blank}
        )

    def chain(
        self,
        nodes: Iterable[str],
        settings: Settings,
        seed: int,
        start: State,
        warmup: int,
        samples: int,
        group: int | None,
    ) -> dict[str, Array]:
        """The draws of each element of these nodes. The first half of warm-up adapts."""
        commands = [f"update {warmup}"]
        watched = dict.fromkeys([*nodes, *([_CENTRED] if settings.centres else [])])
        commands += [f"monitor {node}, thin({settings.thin})" for node in watched]
        commands += [f"update {samples * settings.thin}", "coda *"]
        with self._run(settings, seed, start, commands, group) as (folder, _):
            draws = _read_coda(folder, samples)
        distances = [draws.pop(name) for name in list(draws) if stem(name) == _CENTRED]
        pairs = zip(settings.centres.items(), distances, strict=True)
        return draws | {column: centre + distance for (column, centre), distance in pairs}

    def log_density(self, state: State, group: int | None) -> float:
        """With the parameters given as data, JAGS's deviance is that of the whole joint density."""
        known = {
            name: np.where(np.isnan(value), self.data.get(name, value), value)
            for name, value in state.items()
        }
        session = Session(self.jags, self.source, {**self.data, **known})
        return -session.chain(["deviance"], Settings(), 1, {}, 2, 1, group)["deviance"][0] / 2

    @contextmanager
    def _run(
        self, settings: Settings, seed: int, start: State, commands: Sequence[str], group: int | None
    ) -> Iterator[tuple[Path, str]]:
        needed = [module for module, words in _MODULES.items() if set(words) & set(self.source.words)]
        script = [f"load {module}" for module in ("glm", "dic", "lecuyer", *needed)]
        # Tempering is slow, and proposes values at which JAGS stops.
        unwanted = [*SAMPLERS[settings.samplers], *(["mix::TemperedMix"] if "mix" in needed else [])]
        script += [f'set factory "{name}" off, type(sampler)' for name in unwanted]
        script += ['model in "model"', *(['data in "data"'] if self._dumped else []), "compile"]
        script += ['parameters in "start"', "initialize", *commands]
        centred = [
            f"{_CENTRED}[{number}] <- {column} - ({centre!r})"
            for number, (column, centre) in enumerate(settings.centres.items(), 1)
        ]
        generator = f'".RNG.name" <- "{settings.generator}"\n".RNG.seed" <- {seed or 1}\n'
        files = {
            "model": self.source.with_nodes(centred),
            "data": self._dumped,
            "start": generator + _dump(start),
        }
        try:
            with tempfile.TemporaryDirectory(prefix="trivet-") as scratch:
                folder = Path(scratch)
                for name, text in files.items():
                    (folder / name).write_text(text, encoding="utf-8")
                done = self.jags.run("\n".join(script), folder, group)
                if done.returncode:
                    said = " ".join(_NOISE.sub("", done.stderr).split()) or f"status {done.returncode}"
                    raise JagsError(said.rstrip("."))
                yield folder, done.stdout
        except OSError as error:
            raise EngineError(f"Can't run JAGS in {tempfile.gettempdir()}: {error}.") from error


def in_parallel[T, R](work: Callable[[T, int | None], R], tasks: Iterable[T]) -> list[R]:
    """`work(task, process group)` for each task. An error or Ctrl-C stops them all."""
    # Leaving the group ends the chains, so it is left before the pool waits for its threads.
    with ThreadPoolExecutor(usable_cores()) as pool, process_group() as group:
        try:
            return list(pool.map(lambda task: work(task, group), tasks))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def place_of(column: str) -> tuple[int, ...]:
    """An element's index in its node's array. JAGS holds a scalar as an array of one."""
    return tuple(int(index) - 1 for index in indices(column)) or (0,)


def _renamed(values: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    return {names.get(name, name): value for name, value in values.items()}


def _dump(values: Mapping[str, Any]) -> str:
    lines = []
    for name, value in values.items():
        array = np.clip(np.asarray(value, float), -1e308, 1e308)  # JAGS reads no Inf
        cells = ",".join(map(repr, array.ravel("F").tolist())).replace("nan", "NA")
        sizes = ",".join(map(str, array.shape or (1,)))
        lines += [f'"{name}" <- structure(c({cells}), .Dim = c({sizes}))\n'] if array.size else []
    return "".join(lines)


def _read_state(path: Path) -> State:
    values = parse_r_text(path.read_text(), "JAGS's output")
    return {name: np.atleast_1d(value) for name, value in values.items() if not name.startswith(".")}


def _read_coda(folder: Path, samples: int) -> dict[str, Array]:
    import pyarrow as pa
    from pyarrow import csv

    names = [line.split()[0] for line in (folder / "CODAindex.txt").read_text().splitlines()]
    try:
        values = csv.read_csv(
            folder / "CODAchain1.txt",
            csv.ReadOptions(column_names=["iteration", "", "value"], use_threads=False),
            csv.ParseOptions(delimiter=" "),
            csv.ConvertOptions(include_columns=["value"], column_types={"value": pa.float64()}),
        )["value"].to_numpy()
        return dict(zip(names, values.reshape(len(names), samples), strict=True))
    except ValueError as error:
        raise EngineError(
            f"JAGS couldn't write all its draws in {tempfile.gettempdir()}. "
            "Is that disk full? Set TMPDIR to a folder with more space."
        ) from error
