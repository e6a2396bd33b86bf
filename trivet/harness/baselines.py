"""`baseline`: store a cross-checked posterior, for later checks that run no engine."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from trivet.errors import InputError, within_memory
from trivet.harness import references
from trivet.harness.baseline_files import BaselineFile
from trivet.harness.engines import Choice, Lineup, versions
from trivet.model import ModelLike
from trivet.report.result import Result
from trivet.system import seeds
from trivet.system.outputs import claim
from trivet.system.progress import progress
from trivet.system.runtime import serial_blas
from trivet.targets import as_targets
from trivet.verdict.look import Goal


@within_memory()
def baseline(
    model: ModelLike | Sequence[ModelLike],
    out: str | PathLike[str],
    *,
    engines: Choice = None,
    resolution: float | None = None,
    seed: int | None = None,
) -> Result:
    """Cross-check the engines and, only if they agree, store the most precise of them in the file `out`.

    Any other models in that file stay in it.
    """
    targets, seed, lineup = as_targets(model), seeds.resolve(seed), Lineup.of(engines)
    goal, path = Goal(references.ALPHA, resolution), Path(out)
    if not lineup.factories:
        raise InputError("A baseline needs at least one engine.")
    claim(path)
    BaselineFile(path, may_be_new=True)  # one that can't be kept is refused before the long work
    with progress() as update, serial_blas():
        built = {
            one: references.build(one, lineup, goal, seeds.derive(seed, one.fingerprint), update)
            for one in targets
        }
    results = []
    for one, found in built.items():
        result = replace(found.result, description=one.describe())
        if len(lineup.factories) == 1 and found.sound:
            result = replace(
                result, verdict=None, sentence=f"{found.anchor.name} alone, with no cross-check."
            )
        results.append(result)
    if all(result.verdict in ("agree", None) for result in results):
        fitted = [(one, found.anchor) for one, found in built.items()]
        notes = BaselineFile(path, may_be_new=True).store(fitted)
        results = [replace(result, notes=(*result.notes, *notes)) for result in results]
    return Result(tuple(results), seed, goal.alpha, versions())
