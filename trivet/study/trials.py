"""The study's runs, in batches that any worker can take."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil
from typing import Any

import numpy as np
from scipy.special import ndtri

from trivet import demo
from trivet.engine import load
from trivet.errors import EngineError
from trivet.harness.references import source_digest
from trivet.study.correct import KINDS, Trial, check_sampler, compare_draws
from trivet.study.faulty import ERN_DROPPED_SQUARE, FAULTS, Fault
from trivet.study.foreign import require_emcee
from trivet.study.planted import PLANTED, check_planted, model_of
from trivet.study.posteriors import RIGHT, WRONG, draw
from trivet.study.rules import alarms
from trivet.system.jobs import run_jobs
from trivet.system.seeds import derive
from trivet.verdict.differences import differences
from trivet.verdict.look import DRAWN_RESOLUTION
from trivet.verdict.summary import summarise

ALPHA, LOOSE_ALPHA = 0.001, 0.05
TESTED_SIZE = 1.25 * DRAWN_RESOLUTION
CURVE = (0.3, 0.5, 0.65, 0.8)  # of the tested size
ERN = "dropped square, on ERN model 3"
_BATCH = 25


@dataclass(frozen=True)
class Batch:
    """Runs of one sampler. Its part is "correct", "power", "curve", "cause", "shape" or "planted"."""

    part: str
    name: str
    runs: int
    first: int = 0
    alpha: float = ALPHA
    knob: float | None = None  # a fault's setting, or None for its natural size on random models
    size: float | None = None  # the effect measured at that setting


@dataclass(frozen=True)
class Run:
    verdict: str
    resolution: float
    causes: tuple[str, ...]  # or the suspects, of a planted fault
    alarms: Sequence[bool]  # of the usual rules


def study(seed: int, scale: float = 1, **cluster: Any) -> list[tuple[Batch, Run]]:
    """Every run of the study. `scale` multiplies their number."""
    require_emcee()
    key = f"study {seed} {scale} {source_digest()}"
    scalable = [name for name, fault in FAULTS.items() if fault.scaled]
    sized = run_jobs(_settings, [(name, seed) for name in scalable], label="Sizing faults", **cluster)
    whole = [
        replace(batch, runs=ceil(batch.runs * scale))
        for batch in _plan(dict(zip(scalable, sized, strict=True)))
    ]
    batches = [
        replace(batch, first=first, runs=min(_BATCH, batch.runs - first))
        for batch in whole
        for first in range(0, batch.runs, _BATCH)
    ]
    found = run_jobs(perform, [(batch, seed) for batch in batches], resume=key, label="Study", **cluster)
    return [
        (replace(batch, first=0, runs=0), run)
        for batch, runs in zip(batches, found, strict=True)
        for run in runs
    ]


def _plan(settings: dict[str, list[tuple[float, float]]]) -> Iterator[Batch]:
    weights = sum(kind.weight for kind in KINDS.values())
    for name, kind in KINDS.items():
        yield Batch("correct", name, ceil(8000 * kind.weight / weights))
        yield Batch("correct", name, min(40, ceil(20 * kind.weight)), alpha=LOOSE_ALPHA)
    for name in FAULTS:
        knob, size = settings[name][0] if name in settings else (None, None)
        curve = settings.get(name, [])[1:]
        yield Batch("power", name, 200, knob=knob, size=size)
        yield from (Batch("curve", name, 15, knob=knob, size=size) for knob, size in curve)
        yield Batch("cause", name, 20)
        if knob:
            yield Batch("cause", name, 10, knob=knob, size=size)
    yield Batch("power", ERN, 200)
    yield Batch("cause", ERN, 10)
    yield from (
        Batch("shape", name, 100 if RIGHT[right].normals < 10 else 25) for name, (right, _) in WRONG.items()
    )
    yield from (Batch("planted", name, 100) for name in PLANTED)


def perform(task: tuple[Batch, int]) -> list[Run]:
    batch, study_seed = task
    runs = []
    for number in range(batch.first, batch.first + batch.runs):
        seed = derive(study_seed, batch.part, batch.name, batch.alpha, batch.knob, number)
        if batch.part == "planted":
            found = check_planted(batch.name, TESTED_SIZE, model_of(study_seed, number % 4 == 3), seed)
            runs.append(Run(str(found.verdict), found.resolution or np.inf, tuple(found.suspects), ()))
            continue
        try:
            trial = _trial(batch, study_seed, seed)
        except EngineError:
            if batch.part != "cause":
                raise
            continue  # on a random model a fault may overflow, which is an error with no cause to name
        result = trial.result
        causes = tuple(cause.id for cause in result.causes)
        runs.append(Run(str(result.verdict), result.resolution or np.inf, causes, alarms(trial, batch.alpha)))
    return runs


def _trial(batch: Batch, study_seed: int, seed: int) -> Trial:
    if batch.part == "correct":
        return KINDS[batch.name].trial(study_seed, seed, batch.alpha)
    if batch.part == "shape":
        rng, (name, wrong) = np.random.default_rng(seed), WRONG[batch.name]
        right = RIGHT[name]
        length = 10_000 if right.normals < 10 else 1000
        mine, truth = (draw(one, 4, length, 0.3, rng) for one in (right._replace(of=wrong), right))
        return compare_draws(mine, truth, truth, seed, batch.alpha)
    diagnose = batch.part == "cause"
    if batch.name == ERN:
        return check_sampler(ERN_DROPPED_SQUARE, demo.models()[2], seed, diagnose=diagnose)
    fault = FAULTS[batch.name]
    if batch.knob:
        model, sampler = fault.at(batch.knob, study_seed)
    else:
        model, sampler = fault.natural(seed if diagnose else study_seed), fault.sampler
    return check_sampler(sampler, model, seed, fault.shape, diagnose=diagnose)


def _settings(task: tuple[str, int]) -> list[tuple[float, float]]:
    """The knob that gives a fault the tested size, then smaller ones, each with its measured effect."""
    fault, seed = FAULTS[task[0]], task[1]
    knob, size, slope = TESTED_SIZE, effect(fault, TESTED_SIZE, seed, 1_000_000), 1.0
    for _ in range(8):  # the secant method, on logs
        if abs(size / TESTED_SIZE - 1) < 0.02:
            break
        step, before = (TESTED_SIZE / size) ** (1 / slope), size
        knob *= step
        size = effect(fault, knob, seed, 1_000_000)
        slope = float(np.clip(np.log(size / before) / np.log(step), 0.4, 2))
    return [(knob, size), *((knob * part, effect(fault, knob * part, seed, 300_000)) for part in CURVE)]


def effect(fault: Fault, knob: float, seed: int, draws: int) -> float:
    """The largest change that a fault makes to any statistic, in units of resolution, from long runs."""
    model, sampler = fault.at(knob, seed)
    rng = np.random.default_rng(seed)
    length = fault.shape[1] if fault.shape else draws
    wrong = summarise(model.parameters, [sampler(model, length, rng) for _ in range(draws // length)])
    engine = load("handrolled" if model.groups else "exact")(model)
    right = summarise(model.parameters, list(engine.sample([seed], draws).draws))
    tests = differences(wrong, right, further=False)
    value, ends = tests.value, np.isin(tests.statistic, ("q2.5", "q97.5"))
    # On an interval end, a resolution of 0.05 is the tail share that 0.15 SD is for a normal.
    value[ends] = (ndtri(np.clip(0.025 + value[ends], 1e-9, 1)) - ndtri(0.025)) / 3
    value[tests.statistic == "sd"] = np.expm1(value[tests.statistic == "sd"])
    return float(abs(value[~np.isin(tests.statistic, ("median", "spread"))]).max())
