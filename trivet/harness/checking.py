"""`check`: the verdict on a target's engines, and on what the user brings."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from trivet.errors import InputError, within_memory
from trivet.harness.baseline_files import BaselineFile
from trivet.harness.densities import against_target, check_densities
from trivet.harness.engines import DEFAULT_ENGINES, Choice, Lineup, Update, as_party, versions
from trivet.harness.judging import against, narrowed
from trivet.harness.modes import labels_of
from trivet.harness.pipeline import Pipeline
from trivet.harness.references import Request, build, goal_for, reach, reference_for, source_digest
from trivet.harness.several import apart_from, merged, named_users
from trivet.harness.sides import port_of
from trivet.harness.sparing import CrossCheck, cross_check
from trivet.harness.user import User
from trivet.names import stem
from trivet.report.result import Result
from trivet.system import seeds
from trivet.system.jobs import run_jobs
from trivet.system.progress import progress
from trivet.system.provenance import recording
from trivet.targets import Target, TargetLike, as_targets, with_derived
from trivet.targets.brms import Fit, is_a_fit, open_fit
from trivet.verdict.findings import ModelResult
from trivet.verdict.look import BUDGET, DRAWN_RESOLUTION, Goal
from trivet.verdict.parties import Chains, Party
from trivet.verdict.wording import joined, scoped


@within_memory()
def check(
    model: TargetLike | Sequence[TargetLike],
    *,
    data: Any = None,
    engines: Choice = None,
    sampler: Callable[..., Any] | str | None = None,
    command: str | None = None,
    draws: Any = None,
    parties: Mapping[str, Any] | None = None,
    burn: int = 0,
    names: str | Sequence[str] | None = None,
    axes: str | Sequence[str] | None = None,
    map: Mapping[str, str] | None = None,
    only: str | Sequence[str] | None = None,
    exchangeable: str | Sequence[str] | None = None,
    timeout: float | None = None,
    encoding: str | None = None,
    decimal: str | None = None,
    baseline: str | PathLike[str] | None = None,
    alpha: float = 0.001,
    resolution: float | None = None,
    margin: float | None = None,
    budget: int = BUDGET,
    diagnose: bool = True,
    run_code: bool = False,
    seed: int | None = None,
    scheduler: str | None = None,
    workers: int | None = None,
) -> Result:
    """Say whether independent fits of a model, or of each of several, agree within Monte Carlo error.

    A model is a formula `Model`, a `Program`, a `Density`, a PyMC or Bambi model, a frozen SciPy
    distribution, or the path of a model file or of a Stan or JAGS file with its `data`.
    `engines` are names, or a mapping from names to engine classes. A `sampler`, `command` or `draws`
    joins as the party "user", and `parties` are draws or models under names of their own. With a
    `baseline`, the user's parties or the engines are judged against it. With a `margin`, they agree if
    every difference is shown to be smaller than that many posterior SDs.
    Correct samplers are accused in at most `alpha` of calls, over all the models together.
    A saved brms fit gives a model, and its draws too unless you bring others. If no formula covers it,
    `run_code` lets its own code run. `diagnose=False` skips the search for a disagreement's cause.
    """
    seed, goal = seeds.resolve(seed), Goal(alpha, resolution, budget, margin=margin)
    options = {"burn": burn, "names": names, "axes": axes, "map": map, "only": only, "timeout": timeout}
    with recording("trivet.check(), in Python") as recorder:
        if fit := _fit_among(model, run_code):
            model = fit.model
            if fit.draws and not parties and all(source is None for source in (sampler, command, draws)):
                parties, options["only"] = {"brms": fit.draws}, only or fit.only
        targets = as_targets(model, data, parties.values() if isinstance(parties, Mapping) else ())
        if not parties:
            users = list(filter(None, [User.of(sampler, command, draws, encoding, decimal, **options)]))
        elif any(source is not None for source in (sampler, command, draws)):
            raise InputError("--party takes the place of --draws, --sampler and --command. Name each party.")
        else:
            reading = {"burn": burn, "names": names, "axes": axes, "encoding": encoding, "decimal": decimal}
            users = named_users(parties, data, reading, **options)
        baselines = BaselineFile(Path(baseline)) if baseline else None
        provenance = recorder.so_far()
    user = users[0] if users else None
    tasks = [
        _Task(one, _engines(one, engines, user, bool(baseline)), baselines.party(one) if baselines else None)
        for one in targets
    ]
    taken = {name for task in tasks for name in Lineup.of(task.engines, task.target).factories}
    users = apart_from(users, taken | {"baseline"}) if parties else users

    # A program keeps every core busy by itself.
    programs = not all(one.model for one in targets) or any(one.program for one in users)
    in_turn = not scheduler and (len(targets) == 1 or workers == 1 or programs)
    workers = 1 if in_turn else workers
    job = _Job(
        users,
        replace(goal, alpha=alpha / len(targets) / max(len(users), 1)),
        seed,
        diagnose,
        exchangeable,
        in_turn,
    )
    # The user's code may have changed since an interrupted run, so only the engines' work is resumed.
    resumable = len(targets) > 1 and not user and not baseline and not isinstance(engines, Mapping)
    key = resumable and repr(
        ([(t.name, t.fingerprint) for t in targets], engines, goal, seed, diagnose, source_digest())
    )
    label = "" if in_turn else f"Checking with seed {seed}"
    results = run_jobs(job, tasks, scheduler=scheduler, workers=workers, resume=key or None, label=label)
    return Result(tuple(results), seed, alpha, versions(), provenance)


def _fit_among(models: Any, run_code: bool) -> Fit | None:
    several = models if isinstance(models, list | tuple) else [models]
    if not any(map(is_a_fit, several)):
        return None
    if len(several) > 1:
        raise InputError("A brms fit is checked by itself, since it brings its own draws.")
    return open_fit(several[0], run_code=run_code)


def _engines(target: Target, engines: Choice, user: User | None, baseline: bool) -> Choice:
    """Those that take part, if they and the other parties are enough for a verdict."""
    if baseline and engines is None:
        engines = () if user else DEFAULT_ENGINES if target.model else None
    count = len(Lineup.of(engines, target).factories)
    if count + bool(user) + baseline < (2 if target.model else 1):
        raise InputError("A verdict takes two parties. Name more --engines, or use `trivet fit` for one.")
    if user and baseline and user.options["only"] and count:
        raise InputError("With --baseline and --only, leave out --engines: they fit every parameter.")
    return engines


@dataclass(frozen=True)
class _Task:
    target: Target
    engines: Choice
    baseline: Party | None


@dataclass(frozen=True)
class _Job:
    """The check of one target, wherever it runs."""

    users: Sequence[User]
    goal: Goal
    seed: int
    diagnoses: bool
    exchangeable: str | Sequence[str] | None
    shows_progress: bool

    def __call__(self, task: _Task) -> ModelResult:
        target = task.target
        if self.shows_progress:
            with progress(logged=not target.model) as show:
                result = self._judge(task, lambda text: show(f"{target.name}, {text}"))
        else:
            result = self._judge(task, lambda text: None)
        own = [result.engines[user.name].parameters for user in self.users]
        compared = [
            name for name in (own[0] if own else target.parameters) if all(name in one for one in own)
        ]
        others = [name for name in target.parameters if any(name not in one for one in own)]
        return replace(
            scoped(result, list(compared), others), name=target.name, description=target.describe()
        )

    def _judge(self, task: _Task, update: Update) -> ModelResult:
        target, baseline = task.target, task.baseline
        seed = seeds.derive(self.seed, target.fingerprint)
        pipeline = Pipeline(target, self.goal, seed, update, self.diagnoses)
        if baseline:  # which can speak only for the derived quantities that it holds
            target = copy(target)
            target.derived = tuple(name for name in target.derived if name in baseline.summary.names)
        if self.users:
            update(f"{joined([user.name for user in self.users])}: starting")
            parties = [user.party(target, seed) for user in self.users]  # bad input shows before any engine
            return merged(
                {
                    user.name: self._judge_own(user, party, replace(task, target=target), pipeline)
                    for user, party in zip(self.users, parties, strict=True)
                }
            )
        if baseline:
            # A fit of the user's was checked by nothing, so it doesn't outweigh the engines.
            baseline.trusted = not baseline.fixed
            return _with_engines(
                task, replace(pipeline, target=target.including(baseline.summary.names)), [], [baseline]
            )
        if not target.model:
            request = self._request(with_derived(target), task.engines)
            return build(replace(request, goal=replace(self.goal, surplus=2.2)), seed, update).result
        return _with_engines(task, pipeline, [], [])

    def _judge_own(self, user: User, party: Chains, task: _Task, pipeline: Pipeline) -> ModelResult:
        target, update = task.target.including(party.summary.names), pipeline.update
        pipeline, labels = replace(pipeline, target=target), labels_of(target, self.exchangeable)
        port = port_of(party, user.options["map"])
        densities = against_target(port, target, pipeline.seed, update, {stem(name) for name in labels})
        if densities.mismatch and not self.goal.margin:
            return densities.alone()
        if task.baseline:
            baseline = narrowed(task.baseline, party.summary.names)
            return densities.applied(_with_engines(task, pipeline, [party], [baseline]))
        found = reference_for(party, self._request(target, task.engines, party), task.engines, update)
        return densities.applied(against(found, party, pipeline))

    def _request(self, target: Target, engines: Choice, user: Party | None = None) -> Request:
        resolution, margin = self.goal.resolution, self.goal.margin
        if margin:  # a reference much sharper than saved draws would only be slow
            wanted = max(margin / 2, reach(user) if user and user.fixed else 0)
            resolution = wanted if wanted < (resolution or DRAWN_RESOLUTION) else resolution
        goal = goal_for(target, resolution, user)
        return Request(target, Lineup.of(engines, target), goal, labels_of(target, self.exchangeable))


def _with_engines(task: _Task, pipeline: Pipeline, users: list[Party], baselines: list[Party]) -> ModelResult:
    """The engines, if there are any, as parties like the rest."""
    target = pipeline.target or task.target
    samplers = Lineup.of(task.engines, target).samplers(target, pipeline.seed, pipeline.update)
    if users or baselines:
        crossed = CrossCheck(check_densities(target, samplers, pipeline.seed))
    else:
        crossed = cross_check(target, samplers, pipeline.goal, pipeline.seed, pipeline.update)
    return crossed.applied(pipeline.judge([*users, *map(as_party, samplers), *baselines]))
