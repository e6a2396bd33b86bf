"""`baseline`: store a cross-checked posterior, for later checks that run no engine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from trivet.errors import InputError, within_memory
from trivet.harness import references
from trivet.harness.baseline_files import BaselineFile, Fitted
from trivet.harness.engines import Choice, Lineup, Update, versions
from trivet.harness.landmarks import Landmarks
from trivet.harness.modes import labels_of, symmetry
from trivet.harness.pipeline import Pipeline
from trivet.harness.user import User
from trivet.report.result import Result
from trivet.system import seeds
from trivet.system.outputs import claim
from trivet.system.progress import progress
from trivet.system.runtime import serial_blas
from trivet.targets import Target, TargetLike, as_targets, with_derived
from trivet.verdict.findings import ModelResult
from trivet.verdict.look import Goal
from trivet.verdict.wording import scoped

_LANDMARKS = 6


@within_memory()
def baseline(
    model: TargetLike | Sequence[TargetLike],
    out: str | PathLike[str],
    *,
    data: Any = None,
    engines: Choice = None,
    draws: Any = None,
    burn: int = 0,
    names: str | Sequence[str] | None = None,
    axes: str | Sequence[str] | None = None,
    map: Mapping[str, str] | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    exchangeable: str | Sequence[str] | None = None,
    resolution: float | None = None,
    seed: int | None = None,
) -> Result:
    """Cross-check the engines and, only if they agree, store the most precise of them in the file `out`.

    With `draws`, read as in `check`, those are stored in the engines' place, if their chains are healthy.
    Any other models in that file stay in it.
    """
    seed, path = seeds.resolve(seed), Path(out)
    targets = as_targets(model, data)
    user = User.of(
        None, None, draws, encoding, decimal, burn=burn, names=names, axes=axes, map=map, only=None
    )
    if user and (engines is not None or resolution is not None or len(targets) > 1):
        raise InputError(
            "--draws are stored as they are, for one model, so leave out --engines and --resolution."
        )
    if not all(Lineup.of(engines, one).factories for one in targets if not user):
        raise InputError("A baseline needs at least one engine.")
    claim(path)
    BaselineFile(path, may_be_new=True)  # one that can't be kept is refused before the long work
    results, fitted = [], []
    for target in targets:
        with progress(logged=not target.model) as update, serial_blas():
            own_seed = seeds.derive(seed, target.fingerprint)
            if user:
                result, fit = _of_draws(target, user, exchangeable, own_seed, update)
            else:
                result, fit = _of_engines(
                    with_derived(target), engines, exchangeable, resolution, own_seed, update
                )
        results.append(result)
        fitted.append(fit)
    if all(result.verdict in ("agree", None) for result in results):
        notes = BaselineFile(path, may_be_new=True).store(fitted)
        results = [replace(result, notes=(*result.notes, *notes)) for result in results]
    return Result(tuple(results), seed, references.ALPHA, versions())


def _of_engines(
    target: Target, engines: Choice, exchangeable: Any, resolution: float | None, seed: int, update: Update
) -> tuple[ModelResult, Fitted]:
    goal = references.goal_for(target, resolution)
    request = references.Request(target, Lineup.of(engines, target), goal, labels_of(target, exchangeable))
    found = references.build(request, seed, update)
    result = scoped(replace(found.result, description=target.describe()))
    if target.model and len(request.lineup.factories) == 1 and found.sound:
        result = replace(result, verdict=None, sentence=f"{found.anchor.name} alone, with no cross-check.")
    landmarks = Landmarks.of(target, np.concatenate(found.sample), _LANDMARKS) if found.sample else None
    return result, Fitted(target, found.anchor, landmarks)


def _of_draws(
    target: Target, user: User, exchangeable: Any, seed: int, update: Update
) -> tuple[ModelResult, Fitted]:
    """The draws meet only themselves, which shows their health and what a like fit could be held to."""
    party = user.party(target, seed)
    target = target.including(party.summary.names)
    labels = labels_of(target, exchangeable)
    if not target.model and (relabelling := symmetry(target, [party.chains], labels)):
        party.relabelled(relabelling)
    result = Pipeline(target, Goal(resolution=1), seed, update, diagnoses=False).judge([party])
    if result.verdict == "agree":
        sentence = (
            "Your draws were stored with no cross-check. Against a fit like them, a later check can reach a "
            f"resolution of about {result.resolution:.2g}."
        )
        result = replace(result, verdict=None, sentence=sentence)
    landmarks = Landmarks.of(target, np.concatenate(party.given), _LANDMARKS)
    return replace(result, description=target.describe()), Fitted(target, party, landmarks)
