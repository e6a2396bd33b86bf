"""`--party`: several parties of the user's own, each judged by itself against the same reference."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from trivet.draws.alignment import maps_by_party
from trivet.errors import InputError
from trivet.harness.sides import columns_in, opened
from trivet.harness.sparing import backed
from trivet.harness.user import User
from trivet.verdict.findings import ModelResult, worst
from trivet.verdict.wording import agreement, joined


def named_users(
    parties: Mapping[str, Any], data: Any, reading: Mapping[str, Any], **options: Any
) -> list[User]:
    """`reading` says how draws are read. Each entry of the map goes to the parties that it fits."""
    if not isinstance(parties, Mapping):
        raise InputError('Give the parties by name, as in parties={"brms": "fit.rds", "port": "port.nc"}.')
    sources = {str(name): opened(source, data, **reading) for name, source in parties.items()}
    maps = maps_by_party({name: columns_in(source) for name, source in sources.items()}, options["map"])
    return [User.named(name, source, options | {"map": maps[name]}) for name, source in sources.items()]


def apart_from(users: Sequence[User], engines: Collection[str]) -> list[User]:
    return [replace(user, name=f"{user.name} (yours)") if user.name in engines else user for user in users]


def merged(results: Mapping[str, ModelResult]) -> ModelResult:
    """One result from each party's. The worst gives the verdict, and the others are told in notes."""
    first, *_ = every = list(results.values())
    if len(every) == 1:
        return first
    verdict = worst(result.verdict for result in every)
    engines = {name: results[name].engines[name] for name in results}
    engines |= {name: party for result in every for name, party in result.engines.items()}
    resolution = max((result.resolution for result in every if result.resolution), default=None)
    sentence = " ".join(dict.fromkeys(result.sentence for result in every if result.verdict == verdict))
    reference = "the reference" + "".join(f" ({one.parties[1]})" for one in first.comparisons[:1])
    if verdict == "agree" and first.margin:
        sentence = (
            f"Agree: {joined(list(results))} each match {reference} "
            f"within the margin of {first.margin:g}, which on a mean is in posterior SDs."
        )
    elif verdict == "agree" and resolution:
        spared = agreement([*results, reference], resolution)
        others = [name for name in engines if name not in results]
        sentence = backed(spared, first, others) or agreement(list(engines), resolution)

    def pooled(field: str) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(item for result in every for item in getattr(result, field)))

    return replace(
        first,
        sentence=sentence,
        engines=engines,
        verdict=verdict,
        resolution=resolution,
        suspects=pooled("suspects"),
        culprits=pooled("culprits"),
        causes=tuple(
            replace(cause, text=f"For {name}: {cause.text}")
            for name in results
            for cause in results[name].causes
        ),
        differences=tuple(sorted(pooled("differences"), key=lambda one: -abs(one.value) / one.band)),
        notes=(
            *(f"{name}: {result.sentence}" for name, result in results.items() if result.verdict != verdict),
            *pooled("notes"),
        ),
        scope=pooled("scope"),
        comparisons=pooled("comparisons"),
    )
