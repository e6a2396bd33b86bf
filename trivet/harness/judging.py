"""Judging a user's party against a reference, and saying what that verdict rests on."""

from collections.abc import Sequence
from dataclasses import replace

from trivet.harness.modes import undeclared
from trivet.harness.pipeline import Pipeline
from trivet.harness.references import Reference
from trivet.harness.sparing import backed
from trivet.verdict.findings import ModelResult, Verdict
from trivet.verdict.parties import Chains, Party
from trivet.verdict.wording import agreement


def against(found: Reference, user: Chains, pipeline: Pipeline) -> ModelResult:
    """The engines have checked each other, and the user's party meets the most reliable of them."""
    anchor, engines = narrowed(found.anchor, user.summary.names), found.result
    anchor.trusted = found.sound
    anchor.reference = len(engines.engines) == 1  # if another engine backs it, divergences excuse nothing
    pipeline = replace(pipeline, diagnoses=pipeline.diagnoses and found.sound, sample=found.sample)
    own = pipeline.judge([user, anchor])
    if found.sound and anchor.reference and anchor.divergences and _misses_density(own, user, pipeline):
        anchor.reference = False
        own = pipeline.judge([user, anchor])
    result = replace(
        own,
        engines={user.name: own.engines[user.name], **engines.engines},
        differences=own.differences + engines.differences,
        comparisons=own.comparisons + engines.comparisons,
        notes=tuple(dict.fromkeys(own.notes + engines.notes)),
    )
    where = "among the engines" if len(engines.engines) > 1 else "of the reference"
    if not found.sound and not user.impossible:
        sentence = f"{engines.sentence} That is {where}, so {user.name} can't be judged."
        verdict: Verdict = "disagree" if engines.verdict == "disagree" else "inconclusive"
        return replace(
            result, verdict=verdict, sentence=sentence, suspects=engines.suspects, causes=(), culprits=()
        )
    whole = found.sample and user.summary.names == found.anchor.summary.names
    if pipeline.target and whole and own.verdict == "disagree" and not anchor.relabel:
        result = replace(
            result, notes=(*undeclared(pipeline.target, [user.chains, found.sample]), *result.notes)
        )
    if engines.verdict != "agree":
        return replace(result, notes=(*result.notes, f"Among the engines: {engines.sentence}"))
    if own.verdict == "agree" and own.resolution and len(engines.engines) > 1 and not own.margin:
        if backing := backed(own.sentence, result, list(engines.engines)):
            fits = [one.resolution for one in engines.comparisons if one.by == "density"]
            return replace(result, resolution=max(own.resolution, *fits), sentence=backing)
        resolution = max(own.resolution, engines.resolution or 0)
        return replace(result, resolution=resolution, sentence=agreement(list(result.engines), resolution))
    return result


def _misses_density(result: ModelResult, user: Chains, pipeline: Pipeline) -> bool:
    """Whether a difference that the reference's divergences excused is shown to be the user's after all."""
    target = pipeline.target
    excused = result.verdict == "inconclusive" and any(one.significant for one in result.differences)
    excused = excused and not user.order.shuffled
    if not (excused and target and target.log_density and user.summary.names == target.parameters):
        return False
    from trivet.diagnosis.audit import audit

    pipeline.update(f"{user.name}: checking its draws against the density")
    ess = user.summary.ess("bulk").min()
    return not audit(target, user.given, ess, pipeline.goal.alpha, user.relabel).passed


def narrowed(party: Party, names: Sequence[str]) -> Party:
    some = party.without_draws()
    some.relabel = party.relabel and party.relabel.within(party.summary.names, names)
    some.summary, some.transient = some.summary.select(names), None
    return some
