"""Replicating until the verdict is settled. The schedule counts replications, never time."""

from collections import Counter
from dataclasses import dataclass, field
from hashlib import sha256
from math import ceil, isfinite
from numbers import Integral
from typing import Any

import numpy as np

from trivet.calibration.assessment import Assessment, assess
from trivet.calibration.experiment import Experiment
from trivet.calibration.joint import EXTREME
from trivet.calibration.result import Calibration
from trivet.calibration.scores import ECDF, SCORES
from trivet.engine import Array
from trivet.errors import EngineError, InputError, listing, notify
from trivet.system import limits
from trivet.system.checkpoints import Checkpoints
from trivet.system.jobs import by_value, run_jobs
from trivet.targets import Target
from trivet.verdict.findings import Verdict

ALPHA = 0.001
COARSE = 0.25  # the coarsest resolution that may agree, unless the user asks for another
BUDGET = 40_000  # replications, unless the user gives their number
_PILOT = 200
_ALPHA_SHARES = (0.1, 0.7, 0.2)  # of the pilot, the round that it plans, and one more
_MOST_FAILING = 0.01


@dataclass
class _Tally:
    """All replications so far."""

    gaps: Array
    slopes: Array  # summed
    failures_bias: bool
    count: int = 0
    repeated: int = 0
    failures: Counter[str] = field(default_factory=Counter)

    def add(self, batches: list[dict[str, Any]], count: int) -> None:
        self.gaps = np.concatenate([self.gaps, *(batch["gaps"] for batch in batches)])
        self.slopes = sum((batch["slopes"] for batch in batches), self.slopes)
        self.repeated += sum(batch["repeated"] for batch in batches)
        self.failures.update(reason for batch in batches for reason in batch["failures"])
        self.count = count

    @property
    def mean_slopes(self) -> Array:
        return self.slopes / max(len(self.gaps), 1)

    @property
    def troubled(self) -> bool:
        """Whether too many replications failed. Data that can't be simulated never reach the sampler."""
        excused = 0 if self.failures_bias else self.failures[EXTREME]
        return self.repeated + self.failures.total() - excused > _MOST_FAILING * (self.count - excused)

    def assess(self, alpha: float) -> Assessment:
        gaps = self.gaps if len(self.gaps) else np.zeros((1, *self.gaps.shape[1:]))
        if self.failures_bias and (missing := self.count - len(self.gaps)):
            # Give the failed replications the gaps that would best excuse the sampler.
            excuse = -np.clip(gaps.sum(axis=0) / missing, -1, 1)
            gaps = np.concatenate([gaps, np.broadcast_to(excuse, (missing, *excuse.shape))])
        return assess(gaps, self.mean_slopes, alpha)


def calibrate(
    experiment: Experiment,
    target: Target,
    *,
    aim: float,
    replications: int | None,
    resolution: float | None,
    alpha: float,
    scheduler: str | None,
    workers: int | None,
) -> Calibration:
    """Run `replications`, or else as many as `resolution` (by default, `aim`) takes."""
    _require_options(experiment, replications, resolution, alpha)
    size = len(experiment.quantities)
    budget = replications or min(BUDGET, limits.MAX_DRAW_VALUES // (size * SCORES))
    tally = _Tally(np.empty((0, size, SCORES), np.float32), np.zeros((size, 2)), experiment.failures_bias)
    identity, keys, goal = _identity(experiment), [], replications or min(_PILOT, budget)
    for share in (1.0,) if replications else _ALPHA_SHARES:
        tasks = [
            range(n, min(n + experiment.batch, goal)) for n in range(tally.count, goal, experiment.batch)
        ]
        key = identity and f"{identity} {tally.count} {goal}"
        keys.append(key)
        try:
            batches = run_jobs(
                experiment.run,
                tasks,
                scheduler=scheduler,
                workers=workers,
                resume=key,
                keep=True,
                label=f"Replications {tally.count + 1:,} to {goal:,}, seed {experiment.seed}",
            )
        except KeyboardInterrupt:
            if identity:
                notify(f"To resume, repeat the call with --seed {experiment.seed}.")
            raise
        tally.add(batches, goal)
        found = tally.assess(alpha * share)
        reached = _reached(experiment, tally, found)
        goal = min(budget, _needed(tally.count, reached, resolution or aim, tally.count > _PILOT))
        if (found.excess > 1).any() or tally.troubled or goal <= tally.count:
            break
    for key in filter(None, keys):
        Checkpoints(key).discard()
    if not len(tally.gaps) and not tally.repeated:
        raise EngineError(f"Every replication failed. {tally.failures.most_common(1)[0][0]}")
    return _conclude(experiment, target, tally, found, resolution or COARSE, alpha)


def _require_options(
    experiment: Experiment, replications: int | None, resolution: float | None, alpha: float
) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"--alpha must be between 0 and 1, not {alpha}.")
    if resolution is not None and not 0 < resolution <= 1:
        raise InputError(f"--resolution must be above 0 and at most 1, not {resolution}.")
    if replications is not None:
        if not isinstance(replications, Integral) or replications < 1:
            raise InputError(f"--replications must be a whole number, 1 or more, not {replications}.")
        most = limits.MAX_DRAW_VALUES // (len(experiment.quantities) * SCORES)
        limits.require("replications for this model", replications, most)


def _identity(experiment: Experiment) -> str | None:
    """A digest of the model, the seed and the sampler's code, under which a run can resume."""
    try:
        return sha256(by_value(experiment) + experiment.outside_state()).hexdigest()
    except InputError:
        return None


def _untouched(experiment: Experiment, tally: _Tally) -> np.ndarray:
    """The quantities that a single update step leaves alone, which say nothing about it."""
    return (tally.slopes[:, 0] == 0) & experiment.partial


def _reached(experiment: Experiment, tally: _Tally, found: Assessment) -> float:
    return float(found.resolution[~_untouched(experiment, tally)].max(initial=0)) or np.inf


def _needed(count: int, reached: float, wanted: float, last: bool = False) -> int:
    """The replications that `wanted` takes, with a margin; no more if it is reached, or never will be."""
    if reached <= wanted or not isfinite(reached):
        return count
    margin = 1.3 if last else 1.03  # the last round has less of alpha, and no round after it
    return 100 * ceil(margin * count * (reached / wanted) ** 2 / 100)


def _conclude(
    experiment: Experiment, target: Target, tally: _Tally, found: Assessment, bar: float, alpha: float
) -> Calibration:
    names, excess = experiment.quantities, found.excess
    findings = {}
    for row in np.argsort(-excess.max(axis=1), kind="stable"):
        if excess[row].max() > 1:
            smooth = excess[row, : ECDF.start]  # these say more than a point of the ECDF does
            score = int((smooth if smooth.max() > 1 else excess[row]).argmax())
            findings[names[row]] = experiment.finding(
                names[row], score, found.mean[row, score], tally.mean_slopes[row]
            )
    reached = _reached(experiment, tally, found)
    verdict, sentence = _verdict(experiment, tally, findings, reached, bar)
    notes = list(experiment.notes)
    if untouched := [names[row] for row in np.flatnonzero(_untouched(experiment, tally))]:
        notes.append(f"Not tested, since the step never changed them: {listing(untouched)}.")
    failures = dict(tally.failures.most_common())
    if tally.repeated:
        failures["The sampler gave the same chain for two seeds."] = tally.repeated
    if failures:
        notes.append(f"{sum(failures.values()):,} replications failed. They were counted, not redrawn.")
    return Calibration(
        verdict=verdict,
        sentence=sentence,
        resolution=reached,
        replications=tally.count,
        failures=failures,
        findings=findings,
        quantities=names,
        assessment=found,
        method=experiment.method,
        model=target.name,
        description=target.describe(),
        sampler=experiment.sampler,
        seed=experiment.seed,
        alpha=alpha,
        notes=tuple(notes),
    )


def _verdict(
    experiment: Experiment, tally: _Tally, findings: dict[str, str], reached: float, bar: float
) -> tuple[Verdict, str]:
    over = f"over {tally.count:,} replications"
    resolution = f"a resolution of {reached:.2g} ({experiment.meaning.format(f'{reached:.2g}')})"
    if findings:
        (name, finding), *others = findings.items()
        also = f" Also off: {listing([other for other, _ in others], 4)}." if others else ""
        return "disagree", f"Disagree: {experiment.sampler} is miscalibrated {over}. {name}: {finding}.{also}"
    if tally.repeated > _MOST_FAILING * tally.count:
        return "inconclusive", (
            f"Inconclusive: {experiment.sampler} ignores its seed, giving the same chain for two seeds in "
            f"{tally.repeated:,} of {tally.count:,} replications. Use the seed or rng that it is given."
        )
    if not isfinite(reached):
        return (
            "inconclusive",
            f"Inconclusive: {experiment.sampler} is stuck, so nothing was ruled out {over}.",
        )
    if tally.troubled:
        return "inconclusive", (
            f"Inconclusive: {tally.failures.total():,} of {tally.count:,} replications failed, and agreement "
            f"allows {_MOST_FAILING:.0%}. The rest show no fault at {resolution}. "
            f"The commonest failure: {tally.failures.most_common(1)[0][0] if tally.failures else 'repeats.'}"
        )
    if reached > bar:
        return "inconclusive", (
            f"Inconclusive: no fault shows {over}, but only at {resolution}. "
            f"A resolution of {bar:g} takes about --replications {_needed(tally.count, reached, bar)}."
        )
    failed = f", {tally.count - len(tally.gaps):,} of which failed" * (len(tally.gaps) < tally.count)
    return "agree", f"Agree: {experiment.sampler} is calibrated {over}{failed}, at {resolution}."
