"""`compare`: the verdict on draws and programs, with no formula."""

import shlex
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from trivet import seeds
from trivet.draws import Draws, load_draws, load_function, match, parse_map, parse_names, rename
from trivet.draws.function import describe
from trivet.draws.load import named
from trivet.draws.matching import subset
from trivet.draws.names import are_placeholders
from trivet.engine import Engine, Run, load
from trivet.errors import InputError, listing
from trivet.harness.engines import versions
from trivet.harness.user import given
from trivet.report.terminal import progress
from trivet.result import ModelResult, Result
from trivet.runtime import serial_blas
from trivet.verdict.look import BUDGET, Goal
from trivet.verdict.parties import Party, Sampler
from trivet.verdict.rounds import settle
from trivet.verdict.wording import joined, model_result, round_up


def compare(
    parties: Mapping[str, Any] | Sequence[str | PathLike[str]],
    *,
    data: str | PathLike[str] | Mapping[str, Any] | None = None,
    burn: int = 0,
    names: str | Sequence[str] | None = None,
    map: Mapping[str, str] | None = None,
    only: str | Sequence[str] | None = None,
    encoding: str | None = None,
    alpha: float = 0.001,
    resolution: float | None = None,
    budget: int = BUDGET,
    seed: int | None = None,
) -> Result:
    """Say whether two or more parties have the same posterior.

    A party is draws in any form, a PyMC model, "model.py:function" giving one, or "model.stan" with its
    `data`. `names` names unnamed columns, and `map` applies to each party that has those columns.
    Parties with different parameters never agree, unless `only` says which to compare.
    """
    seed, goal = seeds.resolve(seed), Goal(alpha, resolution, budget)
    sources = parties if isinstance(parties, Mapping) else _labelled(parties)
    if len(sources) < 2:
        raise InputError("A comparison takes two or more parties.")
    with progress() as update, serial_blas(), redirect_stdout(sys.stderr):
        sides = []
        for label, source in sources.items():
            update(f"{label}: loading")
            sides.append(_Side.open(str(label), source, data, burn, names, encoding))
        _apply_map(sides, map or {})
        shared, left_out = _shared(sides, only)
        result = model_result(
            "comparison", settle([side.party(shared, seed) for side in sides], goal, update)
        )
    return Result((_admitting(result, shared, left_out, asked=bool(only)),), seed, alpha, versions())


def _labelled(paths: Sequence[str | PathLike[str]]) -> dict[str, Any]:
    """Short names for the parties: the files' own, or more of the path where those repeat."""
    if isinstance(paths, str) or not all(isinstance(path, str | PathLike) for path in paths):
        raise InputError('Give the parties by name, as in compare({"mine": draws, "theirs": other}).')
    choices = [Path(p).stem for p in paths], [Path(p).name for p in paths], [fspath(p) for p in paths]
    numbered = [f"{Path(path).name} ({number})" for number, path in enumerate(paths, 1)]
    labels = next((labels for labels in choices if len(set(labels)) == len(paths)), numbered)
    return dict(zip(labels, paths, strict=True))


@dataclass
class _Side:
    """Draws, or a program together with a stand-in draw that carries its parameters' names."""

    label: str
    draws: Draws
    program: Engine | None = None
    setup_seconds: float = 0.0
    mapping: Mapping[str, str] | None = None

    @classmethod
    def open(cls, label: str, source: Any, data: Any, burn: int, names: Any, encoding: str | None) -> "_Side":
        start = time.perf_counter()
        if program := _program(source, data):
            stand_in = Draws(tuple(program.parameters), (np.full((1, len(program.parameters)), 0.5),))
            return cls(label, stand_in, program, time.perf_counter() - start)
        draws = load_draws(source, burn=burn, encoding=encoding)
        return cls(
            label, named(draws, parse_names(names)) if names and are_placeholders(draws.names) else draws
        )

    def party(self, names: Sequence[str], seed: int) -> Party:
        if self.program:
            engine = _Renamed(self.program, self.mapping, names, self.program.versions)
            return Sampler(self.label, engine=engine, seed=seed, setup_seconds=self.setup_seconds)
        try:
            return given(self.label, replace(match(self.draws, names), notes=self.draws.notes))
        except InputError as error:
            raise InputError(f"{self.label}: {error}") from None


@dataclass
class _Renamed:
    program: Engine
    mapping: Mapping[str, str] | None
    parameters: Sequence[str]
    versions: Mapping[str, str]

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        run = self.program.sample(seeds, samples, warmup)
        draws = rename(Draws(tuple(self.program.parameters), tuple(run.draws)), self.mapping)
        return replace(run, draws=np.stack(draws.select(self.parameters).chains), warmup=None)


def _program(source: Any, data: Any) -> Engine | None:
    if isinstance(source, str | PathLike):
        text = fspath(source)
        if text.lower().endswith(".stan"):
            return load("stan", "programs")(text, data)
        if not text.rpartition(":")[0].endswith(".py"):
            return None
        source = load_function(text)
    if callable(source) and not type(source).__module__.startswith("pymc"):
        try:
            source = source()
        except Exception as error:
            raise InputError(f"The function for a PyMC model raised {describe(error)}.") from error
        return load("pymc", "programs")(source)
    return load("pymc", "programs")(source) if type(source).__module__.startswith("pymc") else None


def _apply_map(sides: Sequence[_Side], mapping: Mapping[str, str]) -> None:
    """Each entry goes to the parties that it fits, and must fit one."""
    fitting: dict[str, dict[str, str]] = {side.label: {} for side in sides}
    for yours, meaning in (mapping if isinstance(mapping, Mapping) else parse_map(mapping)).items():
        refusals = []
        for side in sides:
            try:
                rename(side.draws.transformed(side.draws.names, lambda chain: chain[:1]), {yours: meaning})
                fitting[side.label][yours] = meaning
            except InputError as error:
                refusals.append(error)
        if len(refusals) == len(sides):
            raise refusals[0]
    for side in sides:
        side.mapping = fitting[side.label]
        side.draws = rename(side.draws, side.mapping)


def _shared(
    sides: Sequence[_Side], only: str | Sequence[str] | None
) -> tuple[list[str], dict[str, list[str]]]:
    """The parameters to compare, in an order that doesn't depend on the parties', and what else each has."""
    plain = {name for side in sides for name in side.draws.names if name not in side.draws.aliases}
    for side in sides:  # an array's labels are used where another party spells its names with them
        spelt = {name: label for label, name in side.draws.aliases.items() if label in plain}
        side.draws = replace(side.draws, names=tuple(spelt.get(name, name) for name in side.draws.names))
    everything = list(
        dict.fromkeys(n for side in sorted(sides, key=lambda s: s.label) for n in side.draws.names)
    )
    common = set.intersection(*(set(side.draws.names) for side in sides))
    wanted = subset(everything, only) if only else [name for name in everything if name in common]
    if not wanted or not common.issuperset(wanted):
        lacking = f"Not every party has {listing([n for n in wanted if n not in common])}."
        columns = "".join(f"\n  {side.label}: {listing(side.draws.names)}" for side in sides)
        raise InputError(
            f"{lacking if wanted else 'The parties have no parameter in common.'}{columns}\n"
            "Say which is which with --map theirs=yours, or name unnamed columns with --names."
        )
    chosen = set(wanted)
    extras = {side.label: [name for name in side.draws.names if name not in chosen] for side in sides}
    return wanted, {label: names for label, names in extras.items() if names}


def _admitting(
    result: ModelResult, shared: list[str], left_out: dict[str, list[str]], asked: bool
) -> ModelResult:
    """Say what was compared. Agreement on part of it isn't agreement, unless that was asked for."""
    notes = [f"Compared: {listing(shared)}."]
    notes += [f"Left out of {label}: {listing(names)}." for label, names in left_out.items()]
    result = replace(result, notes=(*notes, *result.notes))
    if asked or not left_out or result.verdict != "agree":
        return result
    partial = {name.partition("[")[0] for names in left_out.values() for name in names}
    stems = dict.fromkeys(n if n.partition("[")[0] in partial else n.partition("[")[0] for n in shared)
    unmatched = joined([f"{listing(names, 4)} of {label}" for label, names in left_out.items()])
    sentence = (
        f"Inconclusive: the shared parameters match at a resolution of {round_up(result.resolution or 0):g}, "
        f"but nothing matches {unmatched}. Line them up with --map, or add "
        f"--only {shlex.quote(','.join(stems))}"
    )
    return replace(result, verdict="inconclusive", sentence=sentence)
