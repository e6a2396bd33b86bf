"""`check`: the verdict on a target's engines, and on what the user brings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from trivet.errors import InputError, within_memory
from trivet.harness.baseline_files import BaselineFile
from trivet.harness.densities import check_densities
from trivet.harness.engines import DEFAULT_ENGINES, Choice, Lineup, Update, as_party, versions
from trivet.harness.pipeline import Pipeline
from trivet.harness.references import Reference, reference, source_digest
from trivet.harness.user import USER, User
from trivet.model import ModelLike
from trivet.report.result import Result
from trivet.system import seeds
from trivet.system.jobs import run_jobs
from trivet.system.progress import progress
from trivet.targets import Target, as_targets
from trivet.verdict.findings import ModelResult, Verdict
from trivet.verdict.look import BUDGET, Goal
from trivet.verdict.parties import Chains, Party
from trivet.verdict.wording import agreement, scoped


@within_memory()
def check(
    model: ModelLike | Sequence[ModelLike],
    *,
    engines: Choice = None,
    sampler: Callable[..., Any] | str | None = None,
    command: str | None = None,
    draws: Any = None,
    burn: int = 0,
    names: str | Sequence[str] | None = None,
    axes: str | Sequence[str] | None = None,
    map: Mapping[str, str] | None = None,
    only: str | Sequence[str] | None = None,
    timeout: float | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    baseline: str | PathLike[str] | None = None,
    alpha: float = 0.001,
    resolution: float | None = None,
    budget: int = BUDGET,
    diagnose: bool = True,
    seed: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Result:
    """Say whether independent fits of a model, or of each of several, agree within Monte Carlo error.

    `engines` are names, or a mapping from names to engine classes. A `sampler`, `command` or `draws`
    joins as the party "user". With a `baseline`, the user's party or the engines are judged against it.
    Correct samplers are accused in at most `alpha` of calls, over all the models together.
    `diagnose=False` skips the search for a disagreement's cause.
    """
    targets, seed = as_targets(model), seeds.resolve(seed)
    goal = Goal(alpha, resolution, budget)
    options = {"burn": burn, "names": names, "axes": axes, "map": map, "only": only, "timeout": timeout}
    user = User.of(sampler, command, draws, encoding, decimal, **options)
    if baseline and engines is None:
        engines = () if user else DEFAULT_ENGINES
    lineup = Lineup.of(engines)
    if len(lineup.factories) + bool(user) + bool(baseline) < 2:
        raise InputError("A verdict takes two parties. Name more --engines, or use `trivet fit` for one.")
    if user and baseline and only and lineup.factories:
        raise InputError("With --baseline and --only, leave out --engines: they fit every parameter.")
    baselines = BaselineFile(Path(baseline)) if baseline else None
    tasks = [(one, baselines and baselines.party(one)) for one in targets]

    in_turn = not scheduler and (len(targets) == 1 or workers == 1)
    job = _Job(lineup, user, replace(goal, alpha=alpha / len(targets)), seed, diagnose, in_turn)
    # The user's code may have changed since an interrupted run, so only the engines' work is resumed.
    resumable = len(targets) > 1 and not user and not baseline and not isinstance(engines, Mapping)
    key = resumable and repr(
        ([(t.name, t.fingerprint) for t in targets], engines, goal, seed, diagnose, source_digest())
    )
    label = "" if in_turn else f"Checking with seed {seed}"
    results = run_jobs(job, tasks, scheduler=scheduler, workers=workers, resume=key or None, label=label)
    return Result(tuple(results), seed, alpha, versions())


@dataclass(frozen=True)
class _Job:
    """The check of one target, wherever it runs."""

    lineup: Lineup
    user: User | None
    goal: Goal
    seed: int
    diagnoses: bool
    shows_progress: bool

    def __call__(self, task: tuple[Target, Party | None]) -> ModelResult:
        target, baseline = task
        if self.shows_progress:
            with progress() as show:
                result = self._judge(target, baseline, lambda text: show(f"{target.name}, {text}"))
        else:
            result = self._judge(target, baseline, lambda text: None)
        compared = result.engines[USER].parameters if self.user else target.parameters
        others = [name for name in target.parameters if name not in compared] if self.user else []
        return replace(
            scoped(result, list(compared), others), name=target.name, description=target.describe()
        )

    def _judge(self, target: Target, baseline: Party | None, update: Update) -> ModelResult:
        seed = seeds.derive(self.seed, target.fingerprint)
        pipeline = Pipeline(target, self.goal, seed, update, self.diagnoses)
        stored = [baseline] if baseline else []
        users: list[Party] = []
        if self.user:
            update(f"{USER}: starting")
            user = self.user.party(target, seed)
            if not baseline:
                return _against(reference(target, self.lineup, self.goal.resolution, update), user, pipeline)
            users, stored = [user], [_narrowed(baseline, user.summary.names)]
        samplers = self.lineup.samplers(target, seed, update)
        densities = check_densities(target, samplers, seed)
        return densities.applied(pipeline.judge([*users, *map(as_party, samplers), *stored]))


def _against(found: Reference, user: Chains, pipeline: Pipeline) -> ModelResult:
    """The engines have checked each other, and the user's party meets the most reliable of them."""
    anchor, engines = _narrowed(found.anchor, user.summary.names), found.result
    anchor.trusted = found.sound
    anchor.reference = len(engines.engines) == 1  # if another engine backs it, divergences excuse nothing
    own = pipeline.judge([user, anchor])
    result = replace(
        own,
        engines={USER: own.engines[USER], **engines.engines},
        differences=own.differences + engines.differences,
        notes=tuple(dict.fromkeys(own.notes + engines.notes)),
    )
    if not found.sound and not user.impossible:
        sentence = f"{engines.sentence} That is among the engines, so {USER} can't be judged."
        verdict: Verdict = "disagree" if engines.verdict == "disagree" else "inconclusive"
        return replace(result, verdict=verdict, sentence=sentence, suspects=engines.suspects, causes=())
    if engines.verdict != "agree":
        return replace(result, notes=(*result.notes, f"Among the engines: {engines.sentence}"))
    if own.verdict == "agree" and own.resolution:
        resolution = max(own.resolution, engines.resolution or 0)
        return replace(result, resolution=resolution, sentence=agreement(list(result.engines), resolution))
    return result


def _narrowed(party: Party, names: Sequence[str]) -> Party:
    narrowed = party.without_draws()
    narrowed.summary, narrowed.transient = narrowed.summary.select(names), None
    return narrowed
