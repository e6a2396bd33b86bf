"""The posterior that a user's party is judged against: cross-checked once, then cached."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from trivet.harness.densities import check_densities
from trivet.harness.engines import Lineup, Update, as_party
from trivet.harness.pipeline import Pipeline
from trivet.system.files import cache_folder, lock
from trivet.system.runtime import digest_of_sources
from trivet.system.seeds import derive
from trivet.system.storage import fetch, store
from trivet.targets import Target
from trivet.verdict.findings import ModelResult
from trivet.verdict.look import Goal, Look, ailment
from trivet.verdict.parties import Party

ALPHA = 1e-5  # for the engines among themselves: an error of theirs would recur in every run


@dataclass(frozen=True)
class Reference:
    """The engines' verdict on each other, and the most reliable of them, with ten times the ESS needed."""

    result: ModelResult
    anchor: Party
    sound: bool  # whether the anchor is exact, or is healthy and backed by another engine if there is one


def reference(target: Target, lineup: Lineup, resolution: float | None, update: Update) -> Reference:
    """Its seed comes from the target, so a result is the same whether or not it was cached."""
    goal = Goal(ALPHA, resolution)
    if not all(hasattr(factory, "installed_versions") for factory in lineup.factories.values()):
        return build(target, lineup, goal, derive(0, target.fingerprint), update)
    path = _path(target, lineup, goal)
    try:
        return _marked_stored(fetch(path))
    except LookupError:
        update("waiting for the reference")
    with lock(path):
        try:
            return _marked_stored(fetch(_path(target, lineup, goal)))
        except LookupError:
            built = build(target, lineup, goal, derive(0, target.fingerprint), update)
            _versions.cache_clear()  # building may have installed CmdStan
            return store(_path(target, lineup, goal), built)


def build(target: Target, lineup: Lineup, goal: Goal, seed: int, update: Update) -> Reference:
    samplers = lineup.samplers(target, seed, update)
    densities = check_densities(target, samplers, seed)
    parties = [as_party(sampler) for sampler in samplers]
    preferred = max(parties, key=lambda party: party.exact)
    result = densities.applied(
        Pipeline(target, goal, seed, update, diagnoses=False).judge(parties, preferred)
    )
    anchor = min(
        parties, key=lambda party: (party.name in result.suspects, not party.exact, bool(ailment(party)))
    )
    sound = result.verdict != "disagree" and (anchor.exact or _backed(anchor, parties, goal))
    return Reference(result, anchor.without_draws(), sound)


def _backed(anchor: Party, parties: Sequence[Party], goal: Goal) -> bool:
    """An engine that struggles doesn't hold up the verdict, if another confirms the anchor."""
    others = [party for party in parties if party is not anchor and not ailment(party)]
    looks = [Look([anchor, other], goal.alpha) for other in others]
    confirmed = any(not look.flags() and not look.unresolved(goal) for look in looks)
    return not ailment(anchor) and (confirmed or len(parties) == 1)


def _marked_stored(found: Reference) -> Reference:
    engines = {name: replace(party, stored=True) for name, party in found.result.engines.items()}
    return replace(found, result=replace(found.result, engines=engines))


def _path(target: Target, lineup: Lineup, goal: Goal) -> Path:
    engines = [
        (name, factory.__module__, factory.__qualname__, _versions(factory))
        for name, factory in lineup.factories.items()
    ]
    key = repr((target.fingerprint, engines, goal.target, source_digest()))
    return cache_folder("references") / f"{sha256(key.encode()).hexdigest()[:32]}.npz"


@cache
def _versions(factory: Any) -> dict[str, str]:
    return factory.installed_versions()


@cache
def source_digest() -> str:
    """Tells builds of trivet apart, since those installed from git share a version number."""
    specs = [find_spec(f"trivet{part}") for part in ("", ".handrolled", ".reference", ".stan")]
    return digest_of_sources(Path(spec.origin).parent for spec in specs if spec and spec.origin)
