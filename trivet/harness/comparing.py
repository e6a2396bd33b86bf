"""`compare`: the verdict on draws and programs, none of which is taken to be right."""

import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass, replace
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from trivet.draws import Alignment, Draws, align
from trivet.draws.matching import subset
from trivet.errors import InputError, listing, within_memory
from trivet.harness.densities import compare_ports
from trivet.harness.engines import versions
from trivet.harness.pipeline import Pipeline
from trivet.harness.sides import as_saved, brms_spelling, opened, port_of, shown_columns, side_sampler
from trivet.harness.user import given
from trivet.model import Model
from trivet.names import by_stem, stem
from trivet.report.result import Result
from trivet.system import seeds
from trivet.system.progress import progress
from trivet.system.provenance import recording
from trivet.system.runtime import serial_blas
from trivet.targets import Target
from trivet.targets.brms import formula_behind
from trivet.verdict.findings import ModelResult
from trivet.verdict.look import BUDGET, Goal
from trivet.verdict.parties import FIRST_DRAWS, Party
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
    margin: float | None = None,
    budget: int = BUDGET,
    seed: int | None = None,
) -> Result:
    """Say whether two or more parties have the same posterior.

    A party is draws in any form, or any model that `check` takes. `data` goes with Stan and JAGS files.
    Models over the same parameters are first compared by their densities.
    `names` names unnamed columns, and `map` applies to each party that has those columns.
    Parties with different parameters never agree, unless `only` says which to compare.
    `exchangeable` lists the arrays whose indices are a mixture's labels, where the draws don't show it.
    With a `margin`, they agree if every difference is shown to be smaller than that, in units of resolution.
    """
    seed, goal = seeds.resolve(seed), Goal(alpha, resolution, budget, margin=margin)
    sources = parties if isinstance(parties, Mapping) else labelled(parties)
    if len(sources) < 2:
        raise InputError("A comparison takes two or more parties.")
    with (
        progress() as update,
        serial_blas(),
        redirect_stdout(sys.stderr),
        recording("trivet.compare(), in Python") as recorder,
    ):
        reading = {"burn": burn, "names": names, "axes": axes, "encoding": encoding, "decimal": decimal}
        sides = []
        for label, source in sources.items():
            update(f"{label}: loading")
            start = time.perf_counter()
            sides.append(_Side(str(label), opened(source, data, **reading), time.perf_counter() - start))
        provenance = recorder.so_far()
        derived = {side.label: getattr(side.source, "derived", ()) for side in sides}
        model = _formula_among([side.source for side in sides], sources.values())
        for side in sides:
            others = [other.source for other in sides if other is not side]
            side.spelling, side.labelled = None if map else brms_spelling(side.source, others), bool(model)
        alignment = align({side.label: side.columns for side in sides}, map, only, derived, model)
        if alignment.unmatched:  # no number of draws would make them agree
            goal = replace(goal, budget=min(budget, FIRST_DRAWS))
        labels = subset(alignment.names, exchangeable, "--exchangeable") if exchangeable else ()
        everyone = [side.party(alignment, seed) for side in sides]
        ports = [port for party in everyone if (port := port_of(party, map))]
        densities = compare_ports(ports, seed, update, {stem(name) for name in labels})
        alike = len(ports) == len(sides) and all(ports[0].chart.meeting(port.chart) for port in ports)
        if densities.mismatch and alike and not margin:
            result = densities.alone()
        else:
            pipeline = Pipeline(None, goal, seed, update, exchangeable=labels, rivals=alignment.rivals)
            result = densities.applied(pipeline.judge(everyone))
    return Result(
        (_admitting(result, alignment, asked=bool(only)),),
        seed,
        alpha,
        versions(),
        provenance,
    )


def _formula_among(opened: Sequence[Draws | Target], sources: Iterable[Any]) -> Model | None:
    """The first party's formula, or that of the first brms fit, says what other libraries' names mean."""
    for one, source in zip(opened, sources, strict=True):
        fit = isinstance(one, Draws) and "brms" in one.versions
        if model := formula_behind(source) if fit else getattr(one, "model", None):
            return model
    return None


def labelled(paths: Sequence[str | PathLike[str]]) -> dict[str, Any]:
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
    source: Draws | Target
    setup_seconds: float
    spelling: Mapping[str, str] | None = None  # its column for each name, where it goes by other names
    labelled: bool = False  # whether a formula is there to read its library's labels

    @property
    def columns(self) -> Draws:
        if isinstance(self.source, Draws):
            return self.source
        names = tuple(shown_columns(self.source))
        return self._named(Draws(names, (np.empty((0, len(names))),)), self.source)

    def _named(self, draws: Draws, program: Target) -> Draws:
        draws = draws.taken(self.spelling) if self.spelling else draws
        return as_saved(draws, program) if self.labelled else draws

    def party(self, alignment: Alignment, seed: int) -> Party:
        if isinstance(source := self.source, Draws):
            return given(self.label, alignment.columns(self.label, source))

        def shared(draws: Draws) -> Draws:
            return alignment.columns(self.label, self._named(draws, source))

        return side_sampler(
            self.label, source, shared, alignment.names, seed=seed, setup_seconds=self.setup_seconds
        )


def _admitting(result: ModelResult, alignment: Alignment, *, asked: bool) -> ModelResult:
    """Say what was compared. Agreement on part of it isn't agreement, unless that was `asked` for."""
    notes = [f"Compared: {listing(alignment.names)}."]
    notes += [f"Not compared, of {label}: {listing(names)}." for label, names in alignment.left_out.items()]
    if alignment.byproducts:
        notes.append(f"Left out, being no parameters: {listing(by_stem(alignment.byproducts))}.")
    result = replace(result, notes=(*notes, *result.notes))
    if alignment.unmatched and result.verdict != "disagree":
        sentence = f"Inconclusive: the shared parameters show no difference, but {alignment.unmatched}"
        result = replace(result, verdict="inconclusive", sentence=sentence)
    left_out = dict.fromkeys(name for names in alignment.left_out.values() for name in names)
    return scoped(result, alignment.names, list(left_out) if asked or alignment.unmatched else ())
