"""A party that the user names: saved draws, or any target to be sampled."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from trivet.draws import Draws, load_draws, parse_map, parse_names
from trivet.draws.labelled import labelled
from trivet.draws.positions import named
from trivet.engine import Engine, HasPilot, Run, load
from trivet.errors import UnsupportedModelError
from trivet.harness.charts import Chart
from trivet.harness.densities import Port
from trivet.model import Model
from trivet.names import are_placeholders
from trivet.system.runtime import version
from trivet.targets import Target, as_target, names_a_program
from trivet.targets.density import Density
from trivet.targets.program import Program, library_of
from trivet.verdict.look import BUDGET
from trivet.verdict.parties import Party, Sampler

_FORMULA_ENGINES = ("exact", "handrolled", "stan")  # the first that covers a formula samples it


def opened(source: Any, data: Any, *, names: Any, **reading: Any) -> Draws | Target:
    """A model comes with all its derived quantities. `names` are only for draws that have none."""
    if _is_model(source):
        target = as_target(source, data)
        return target.including(target.derived)
    draws = load_draws(source, **reading)
    return named(draws, parse_names(names)) if names and are_placeholders(draws.names) else draws


def _is_model(source: Any) -> bool:
    if isinstance(source, str | PathLike):
        return names_a_program(fspath(source)) or Path(source).suffix.lower() in (".toml", ".py")
    return bool(callable(source) or library_of(source) or isinstance(source, Model | Program | Density))


def columns_in(source: Draws | Target) -> Draws | Sequence[str]:
    return source if isinstance(source, Draws) else shown_columns(source)


def shown_columns(target: Target) -> list[str]:
    """Without those that only serve its sampler, such as an export's coordinates."""
    internal = set(getattr(getattr(target, "runner", None), "internal", ()))
    return [name for name in target.parameters if name not in internal]


def as_saved(draws: Draws, program: Target) -> Draws:
    """A Bambi model's draws with the labels and the mark that its own files have."""
    if library_of(getattr(program.subject, "source", program.subject)) != "bambi":
        return draws
    return replace(labelled(draws, program.labels), versions={"bambi": version("bambi")})


def brms_spelling(source: Draws | Target, others: Sequence[Draws | Target]) -> dict[str, str] | None:
    """An exported Stan program's column for each name, if the others have brms's names and not its own."""
    names = getattr(getattr(source, "runner", None), "brms_names", {})
    theirs = {
        name for one in others for name in (one.names if isinstance(one, Draws) else shown_columns(one))
    }
    own, brms = {column for column in names if names[column]}, set(names.values())
    if isinstance(source, Draws) or theirs.isdisjoint(brms - own) or theirs & (own - brms):
        return None
    kept = (column for column in shown_columns(source) if names.get(column, column) or column in theirs)
    return {names.get(column) or column: column for column in kept}


def side_sampler(
    name: str, target: Target, shared: Callable[[Draws], Draws], names: Sequence[str], **settings: Any
) -> Sampler:
    """`shared` takes the target's draws to those of `names`."""
    return Sampler(name, engine=_SideEngine(target, shared, names), **settings)


def port_of(party: Party, map: Mapping[str, str] | None) -> Port | None:
    """The party with its density, if that is over columns that are all compared."""
    if not (isinstance(party, Sampler) and isinstance(engine := party.engine, _SideEngine)):
        return None
    chart = Chart.of(engine.target, engine.shared, parse_map(map) if isinstance(map, str | list) else map)
    return Port(party.name, chart, party) if chart else None


class _SideEngine:
    """A target's best engine, with its draws under the shared names. It is set up when it first draws."""

    def __init__(self, target: Target, shared: Callable[[Draws], Draws], names: Sequence[str]) -> None:
        self.target, self._shared, self.parameters = target, shared, names
        self.versions: Mapping[str, str] = {}

    @cached_property
    def _engine(self) -> Engine:
        return _best_engine(self.target)

    def shared(self, draws: Draws) -> Draws:
        return self._shared(draws.select(shown_columns(self.target)))

    @property
    def most_draws(self) -> int:
        return getattr(self._engine, "most_draws", 1000 * BUDGET)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        return self._aligned(self._engine.sample(seeds, samples, warmup))

    def pilot(self, seed: int) -> Run | None:
        run = self._engine.pilot(seed) if isinstance(self._engine, HasPilot) else None
        return run and self._aligned(run)

    def _aligned(self, run: Run) -> Run:
        self.versions = self._engine.versions
        draws = self.shared(Draws(tuple(self._engine.parameters), tuple(run.draws)))
        return replace(run, draws=np.stack(draws.chains), warmup=None, notes=(*run.notes, *draws.notes))


def _best_engine(target: Target) -> Engine:
    if not target.model:
        return next(iter(target.engines().values()))(target.subject)
    *earlier, last = _FORMULA_ENGINES
    for name in earlier:
        with suppress(UnsupportedModelError):
            return load(name)(target.subject)
    return load(last)(target.subject)
