"""Lining several parties' columns up, where no model says what the parameters are."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.mapping import parse_map, rename
from trivet.draws.matching import match, subset
from trivet.errors import InputError, listing


@dataclass(frozen=True)
class Alignment:
    """The parameters that the parties share, and how to get them from each party's columns."""

    names: tuple[str, ...]
    left_out: Mapping[str, Sequence[str]]  # for each party that has other columns
    unmatched: str  # what keeps the parties from agreeing whatever their draws, and the options to add
    _maps: Mapping[str, Mapping[str, str]]

    def columns(self, party: str, draws: Draws) -> Draws:
        """The party's draws of `names`."""
        try:
            draws = rename(draws, self._maps[party])
            return replace(match(draws, self.names), notes=draws.notes)
        except InputError as error:
            raise InputError(f"{party}: {error}") from None


def align(
    parties: Mapping[str, Draws | Sequence[str]],
    map: Mapping[str, str] | None = None,
    only: str | Sequence[str] | None = None,
) -> Alignment:
    """Line up parties, each given as its draws or, if it has yet to sample, as its parameters' names."""
    heads = {label: _head(party) for label, party in parties.items()}
    maps = _fitting(heads, map or {})
    heads = {label: rename(head, maps[label]) for label, head in heads.items()}
    plain = {name for head in heads.values() for name in head.names if name not in head.aliases}
    spelt = {}
    for label, head in heads.items():  # an array's labels are used where another party spells with them
        labelled = {name: alias for alias, name in head.aliases.items() if alias in plain}
        spelt[label] = [labelled.get(name, name) for name in head.names]
    everything = list(dict.fromkeys(name for label in sorted(spelt) for name in spelt[label]))
    common = set.intersection(*(set(names) for names in spelt.values()))
    wanted = subset(everything, only) if only else [name for name in everything if name in common]
    if not wanted or not common.issuperset(wanted):
        lacking = f"Not every party has {listing([n for n in wanted if n not in common])}."
        columns = "".join(f"\n  {label}: {listing(names)}" for label, names in spelt.items())
        raise InputError(
            f"{lacking if wanted else 'The parties have no parameter in common.'}{columns}\n"
            "Say which is which with --map theirs=yours, or name unnamed columns with --names."
        )
    chosen = set(wanted)
    extras = {label: [name for name in names if name not in chosen] for label, names in spelt.items()}
    left_out = {label: names for label, names in extras.items() if names}
    return Alignment(tuple(wanted), left_out, "" if only else _unmatched(wanted, left_out), maps)


def _head(party: Draws | Sequence[str]) -> Draws:
    """One draw, which is enough to carry the names."""
    if isinstance(party, Draws):
        return replace(party, chains=(party.chains[0][:1],), warmup=None)
    return Draws(tuple(party), (np.full((1, len(party)), 0.5),))


def _fitting(heads: Mapping[str, Draws], mapping: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """Each entry goes to the parties that it fits, and must fit one."""
    fitting: dict[str, dict[str, str]] = {label: {} for label in heads}
    for yours, meaning in (mapping if isinstance(mapping, Mapping) else parse_map(mapping)).items():
        refusals = []
        for label, head in heads.items():
            try:
                rename(head, {yours: meaning})
                fitting[label][yours] = meaning
            except InputError as error:
                refusals.append(error)
        if len(refusals) == len(heads):
            raise refusals[0]
    return fitting


def _unmatched(shared: Sequence[str], left_out: Mapping[str, Sequence[str]]) -> str:
    if not left_out:
        return ""
    partial = {name.partition("[")[0] for names in left_out.values() for name in names}
    stems = dict.fromkeys(n if n.partition("[")[0] in partial else n.partition("[")[0] for n in shared)
    unmatched = " and ".join(f"{listing(names, 4)} of {label}" for label, names in left_out.items())
    return (
        f"nothing matches {unmatched}. Line them up with --map, or add --only {shlex.quote(','.join(stems))}"
    )
