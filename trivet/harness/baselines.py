"""`baseline`: store a cross-checked posterior, for later checks that run no engine."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from trivet.errors import InputError, within_memory
from trivet.harness import references
from trivet.harness.baseline_files import BaselineFile, Fitted
from trivet.harness.engines import Choice, Lineup, versions
from trivet.harness.landmarks import Landmarks
from trivet.harness.modes import labels_of
from trivet.report.result import Result
from trivet.system import seeds
from trivet.system.outputs import claim
from trivet.system.progress import progress
from trivet.system.runtime import serial_blas
from trivet.targets import TargetLike, as_targets, with_derived
from trivet.verdict.wording import scoped

_LANDMARKS = 6


@within_memory()
def baseline(
    model: TargetLike | Sequence[TargetLike],
    out: str | PathLike[str],
    *,
    data: Any = None,
    engines: Choice = None,
    exchangeable: str | Sequence[str] | None = None,
    resolution: float | None = None,
    seed: int | None = None,
) -> Result:
    """Cross-check the engines and, only if they agree, store the most precise of them in the file `out`.

    Any other models in that file stay in it.
    """
    seed, path = seeds.resolve(seed), Path(out)
    requests = [
        references.Request(
            one, Lineup.of(engines, one), references.goal_for(one, resolution), labels_of(one, exchangeable)
        )
        for one in map(with_derived, as_targets(model, data))
    ]
    if not all(request.lineup.factories for request in requests):
        raise InputError("A baseline needs at least one engine.")
    claim(path)
    BaselineFile(path, may_be_new=True)  # one that can't be kept is refused before the long work
    results, fitted = [], []
    for request in requests:
        target = request.target
        with progress(logged=not target.model) as update, serial_blas():
            found = references.build(request, seeds.derive(seed, target.fingerprint), update)
        result = scoped(replace(found.result, description=target.describe()))
        if target.model and len(request.lineup.factories) == 1 and found.sound:
            result = replace(
                result, verdict=None, sentence=f"{found.anchor.name} alone, with no cross-check."
            )
        results.append(result)
        landmarks = Landmarks.of(target, np.concatenate(found.sample), _LANDMARKS) if found.sample else None
        fitted.append(Fitted(target, found.anchor, landmarks))
    if all(result.verdict in ("agree", None) for result in results):
        notes = BaselineFile(path, may_be_new=True).store(fitted)
        results = [replace(result, notes=(*result.notes, *notes)) for result in results]
    return Result(tuple(results), seed, references.ALPHA, versions())
