"""`compare`: the verdict on draws and programs, with no formula."""

import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from trivet.draws import Alignment, Draws, align, load_draws, load_function, parse_names
from trivet.draws.function import describe
from trivet.draws.matching import subset
from trivet.draws.positions import named
from trivet.engine import Engine, Run, load
from trivet.errors import InputError, listing, within_memory
from trivet.harness.engines import versions
from trivet.harness.pipeline import Pipeline
from trivet.harness.user import given
from trivet.names import are_placeholders
from trivet.report.result import Result
from trivet.runner import columns_of
from trivet.system import seeds
from trivet.system.progress import progress
from trivet.system.runtime import serial_blas
from trivet.verdict.findings import ModelResult
from trivet.verdict.look import BUDGET, Goal
from trivet.verdict.parties import FIRST_DRAWS, Party, Sampler
from trivet.verdict.wording import scoped


@within_memory()
def compare(
    parties: Mapping[str, Any] | Sequence[str | PathLike[str]],
    *,
    data: str | PathLike[str] | Mapping[str, Any] | None = None,
    burn: int = 0,
    names: str | Sequence[str] | None = None,
    axes: str | Sequence[str] | None = None,
    map: Mapping[str, str] | None = None,
    only: str | Sequence[str] | None = None,
    exchangeable: str | Sequence[str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    alpha: float = 0.001,
    resolution: float | None = None,
    budget: int = BUDGET,
    seed: int | None = None,
) -> Result:
    """Say whether two or more parties have the same posterior.

    A party is draws in any form, a PyMC model, "model.py:function" giving one, or "model.stan" with its
    `data`. `names` names unnamed columns, and `map` applies to each party that has those columns.
    Parties with different parameters never agree, unless `only` says which to compare.
    `exchangeable` lists the arrays whose indices are a mixture's labels, where the draws don't show it.
    """
    seed, goal = seeds.resolve(seed), Goal(alpha, resolution, budget)
    sources = parties if isinstance(parties, Mapping) else _labelled(parties)
    if len(sources) < 2:
        raise InputError("A comparison takes two or more parties.")
    with progress() as update, serial_blas(), redirect_stdout(sys.stderr):
        sides = []
        for label, source in sources.items():
            update(f"{label}: loading")
            sides.append(_Side.open(str(label), source, data, burn, names, axes, encoding, decimal))
        alignment = align({side.label: side.columns for side in sides}, map, only)
        if alignment.unmatched:  # no number of draws would make them agree
            goal = replace(goal, budget=min(budget, FIRST_DRAWS))
        labels = subset(alignment.names, exchangeable, "--exchangeable") if exchangeable else ()
        pipeline = Pipeline(None, goal, seed, update, exchangeable=labels, rivals=alignment.rivals)
        result = pipeline.judge([side.party(alignment, seed) for side in sides])
    return Result((_admitting(result, alignment, asked=bool(only)),), seed, alpha, versions())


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
    label: str
    source: Draws | Engine
    setup_seconds: float = 0.0

    @classmethod
    def open(
        cls,
        label: str,
        source: Any,
        data: Any,
        burn: int,
        names: Any,
        axes: Any,
        encoding: str | None,
        decimal: str | None,
    ) -> "_Side":
        start = time.perf_counter()
        if program := _program(source, data):
            return cls(label, program, time.perf_counter() - start)
        draws = load_draws(source, burn=burn, axes=axes, encoding=encoding, decimal=decimal)
        return cls(
            label, named(draws, parse_names(names)) if names and are_placeholders(draws.names) else draws
        )

    @property
    def columns(self) -> Draws | Sequence[str]:
        return self.source if isinstance(self.source, Draws) else self.source.parameters

    def party(self, alignment: Alignment, seed: int) -> Party:
        if isinstance(self.source, Draws):
            return given(self.label, alignment.columns(self.label, self.source))
        engine = _Aligned(self.source, self.label, alignment, alignment.names, self.source.versions)
        return Sampler(self.label, engine=engine, seed=seed, setup_seconds=self.setup_seconds)


@dataclass
class _Aligned:
    program: Engine
    label: str
    alignment: Alignment
    parameters: Sequence[str]
    versions: Mapping[str, str]

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        run = self.program.sample(seeds, samples, warmup)
        draws = self.alignment.columns(self.label, Draws(tuple(self.program.parameters), tuple(run.draws)))
        return replace(run, draws=np.stack(draws.chains), warmup=None)


def _program(source: Any, data: Any) -> Engine | None:
    if isinstance(source, str | PathLike):
        text = fspath(source)
        if text.lower().endswith(".stan"):
            return _engine(load("stan", "programs")(text, data))
        if not text.rpartition(":")[0].endswith(".py"):
            return None
        source = load_function(text)
    if callable(source) and not type(source).__module__.startswith("pymc"):
        try:
            source = source()
        except Exception as error:
            raise InputError(f"The function for a PyMC model raised {describe(error)}.") from error
        return _engine(load("pymc", "programs")(source))
    return _engine(load("pymc", "programs")(source)) if type(source).__module__.startswith("pymc") else None


def _engine(runner: Any) -> Engine:
    columns = [
        name for name in (*columns_of(runner.variables), *runner.derived) if name not in runner.internal
    ]
    return runner.engine(runner.engines[0], columns)


def _admitting(result: ModelResult, alignment: Alignment, *, asked: bool) -> ModelResult:
    """Say what was compared. Agreement on part of it isn't agreement, unless that was `asked` for."""
    notes = [f"Compared: {listing(alignment.names)}."]
    notes += [f"Not compared, of {label}: {listing(names)}." for label, names in alignment.left_out.items()]
    result = replace(result, notes=(*notes, *result.notes))
    if alignment.unmatched and result.verdict != "disagree":
        sentence = f"Inconclusive: the shared parameters show no difference, but {alignment.unmatched}"
        result = replace(result, verdict="inconclusive", sentence=sentence)
    left_out = dict.fromkeys(name for names in alignment.left_out.values() for name in names)
    return scoped(result, alignment.names, list(left_out) if asked or alignment.unmatched else ())
