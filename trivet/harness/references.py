"""The posterior that a user's party is judged against: cross-checked once, then cached."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.harness.engines import Choice, Lineup, Update, as_party
from trivet.harness.landmarks import Landmarks
from trivet.harness.modes import strays, symmetry
from trivet.harness.pipeline import Pipeline
from trivet.harness.sparing import cross_check
from trivet.system.files import cache_folder, lock
from trivet.system.runtime import digest_of_sources
from trivet.system.seeds import derive
from trivet.system.storage import fetch, store
from trivet.targets import Target
from trivet.verdict.findings import ModelResult
from trivet.verdict.labels import Relabelling
from trivet.verdict.look import Goal, Look, ailment
from trivet.verdict.parties import Chains, Party

ALPHA = 1e-5  # for the engines among themselves: an error of theirs would recur in every run
_LANDMARKS = 64
_SAMPLE_DRAWS, _SAMPLE_VALUES = 40_000, 1_000_000


@dataclass(frozen=True)
class Reference:
    """The engines' verdict on each other, and the most reliable of them, with a surplus of ESS."""

    result: ModelResult
    anchor: Party
    sound: bool  # whether the anchor is exact, or is healthy and backed by a second route if there is one
    sample: list[Array] = field(default_factory=list)  # a program's anchor's chains, thinned
    landmarks: Landmarks | None = None


@dataclass(frozen=True)
class Request:
    """What decides a reference, beside its seed."""

    target: Target
    lineup: Lineup
    goal: Goal
    exchangeable: Sequence[str] = ()
    relabelling: Relabelling | None = None  # one that only the user's draws showed


def goal_for(target: Target, resolution: float | None, user: Party | None = None) -> Goal:
    """A program is costly to sample, so its reference has a smaller surplus. Saved draws may cap either's."""
    if resolution or not (user and user.fixed):
        return Goal(ALPHA, resolution) if target.model else Goal(ALPHA, resolution, surplus=5)
    # Steps keep like draws on one cached reference.
    steps = np.floor(4 * np.log2(np.clip(reach(user) / Goal().target, 1, 4)))
    if target.model:  # the engines still check each other in full
        return Goal(ALPHA, surplus=Goal().surplus / 2 ** int(min(steps // 2, 3)))
    return Goal(ALPHA, round(Goal().target * 2 ** float(steps / 4), 4), surplus=2.2)


def reach(party: Party) -> float:
    """The resolution that it would reach against a reference with no error."""
    return float(Look([party], ALPHA).resolution / np.sqrt(2))


def reference_for(user: Chains, request: Request, engines: Choice, update: Update) -> Reference:
    """The reference, built again if the user's first draws show labels or a mode that its own didn't."""
    found, target = reference(request, update), request.target
    if not found.sample or user.impossible or user.summary.names != target.parameters:
        return found
    if (
        not found.anchor.relabel
        and _far_apart(user, found.anchor)
        and (relabelling := symmetry(target, [user.chains, found.sample]))
    ):
        found = reference(request := replace(request, relabelling=relabelling), update)
    ordered = found.anchor.relabel or (lambda draws: draws)
    starts = strays(target, *(ordered(np.concatenate(chains)) for chains in (user.chains, found.sample)))
    if starts is None:
        return found
    update("exploring where only the user's draws go")
    return reference(replace(request, lineup=Lineup.of(engines, target, starts)), update)


def _far_apart(user: Party, anchor: Party) -> bool:
    """As they are in some margin, where one has labels that the other lacks."""
    ours, theirs = user.summary.margins, anchor.summary.margins
    gaps = [abs(ours.quantile(level) - theirs.quantile(level)) for level in (0.025, 0.5, 0.975)]
    return bool((np.max(gaps, axis=0) > np.minimum(ours.width, theirs.width)).any())


def reference(request: Request, update: Update) -> Reference:
    """Its seed comes from the target, so a result is the same whether or not it was cached."""
    seed = derive(0, request.target.fingerprint)
    if not request.lineup.cacheable:
        return build(request, seed, update)
    if found := _stored(request):
        return found
    update("waiting for the reference")
    with lock(_path(request)):
        if found := _stored(request):
            return found
        built = build(request, seed, update)
        _class_versions.cache_clear()  # building may have installed CmdStan
        return store(_path(request), built)


def build(request: Request, seed: int, update: Update) -> Reference:
    target, goal = request.target, request.goal
    samplers = request.lineup.samplers(target, seed, update)
    crossed = cross_check(target, samplers, goal, seed, update)
    parties = [as_party(sampler) for sampler in samplers]
    preferred = max(parties, key=lambda party: (party.exact, not party.spared))
    if not target.model:
        for sampler in samplers:
            update(f"{sampler.name}: first draws")
            sampler.start()
        chains = [sampler.chains for sampler in samplers]
        relabelling = request.relabelling or symmetry(target, chains, request.exchangeable)
        for sampler in samplers if relabelling else ():
            sampler.relabelled(relabelling)
    result = crossed.applied(Pipeline(target, goal, seed, update, diagnoses=False).judge(parties, preferred))
    anchor = min(
        parties,
        key=lambda party: (
            party.name in result.suspects,
            not party.exact,
            bool(ailment(party)),
            party.spared,
        ),
    )
    sound = result.verdict != "disagree" and (anchor.exact or _backed(anchor, parties, goal))
    if target.model or not isinstance(anchor, Chains):
        return Reference(result, anchor.without_draws(), sound)
    stride = ceil(anchor.count / min(_SAMPLE_DRAWS, _SAMPLE_VALUES // len(target.parameters)))
    sample = [chain[::stride].copy() for chain in anchor.given]
    landmarks = Landmarks.of(target, np.concatenate(sample), _LANDMARKS)
    if sound and len(parties) == 1:
        update(f"{anchor.name}: checking its draws")
        result, sound = _audited(result, target, anchor, sample)
    return Reference(result, anchor.without_draws(), sound, sample, landmarks)


def _audited(
    result: ModelResult, target: Target, anchor: Party, sample: Sequence[Array]
) -> tuple[ModelResult, bool]:
    """What can be said of a lone engine, and whether it is sound. Its second route is the density."""
    from trivet.diagnosis.audit import audit

    name = anchor.name
    ess = anchor.summary.ess("bulk").min()
    found = audit(target, sample, ess, ALPHA, anchor.relabel) if target.log_density else None
    if found and not found.passed:
        return replace(result, verdict="inconclusive", sentence=found.failure(name)), False
    note = found.note(name) if found else f"{name} gives no density, so nothing else confirms its draws."
    result = replace(result, notes=(*result.notes, note))
    if result.verdict != "agree":
        return result, True
    if found and found.resolution:
        sentence = (
            f"Agree: the draws of {name} fit the density itself, at a resolution of {found.resolution:g} (a "
            "shift of that many posterior SDs would have been caught). No second sampler took part."
        )
        return replace(result, sentence=sentence, resolution=found.resolution), True
    sentence = f"Agree: the chains of {name} match each other, but were compared with nothing else."
    return replace(result, sentence=sentence), True


def _backed(anchor: Party, parties: Sequence[Party], goal: Goal) -> bool:
    """An engine that struggles doesn't hold up the verdict, if another confirms the anchor."""
    others = [party for party in parties if party is not anchor and not ailment(party)]
    looks = [Look([anchor, other], goal.alpha) for other in others]
    confirmed = any(not look.flags() and not look.unresolved(goal) for look in looks)
    return not ailment(anchor) and (confirmed or len(parties) == 1)


def _stored(request: Request) -> Reference | None:
    try:
        found: Reference = fetch(_path(request))
    except LookupError:
        return None
    if found.landmarks and found.landmarks.shift(request.target) != 0:
        return None
    engines = {name: replace(party, stored=True) for name, party in found.result.engines.items()}
    return replace(found, result=replace(found.result, engines=engines))


def _path(request: Request) -> Path:
    target, goal, relabelling = request.target, request.goal, request.relabelling
    engines = [(name, *_identity(factory)) for name, factory in request.lineup.factories.items()]
    labels = request.exchangeable, relabelling and (relabelling.key.tolist(), relabelling.names)
    derived = target.parameters if target.derived else ()
    key = repr((target.fingerprint, derived, engines, goal.resolution, goal.surplus, labels, source_digest()))
    return cache_folder("references") / f"{sha256(key.encode()).hexdigest()[:32]}.npz"


def _identity(factory: Any) -> tuple[Any, ...]:
    if hasattr(factory, "__qualname__"):
        return factory.__module__, factory.__qualname__, _class_versions(factory)
    return (factory.installed_versions(),)


@cache
def _class_versions(factory: Any) -> dict[str, str]:
    return factory.installed_versions()


@cache
def source_digest() -> str:
    """Tells builds of trivet apart, since those installed from git share a version number."""
    specs = [find_spec(f"trivet{part}") for part in ("", ".handrolled", ".reference", ".stan")]
    return digest_of_sources(Path(spec.origin).parent for spec in specs if spec and spec.origin)
