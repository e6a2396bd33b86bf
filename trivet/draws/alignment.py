"""Lining several parties' columns up, where none of them is taken to be right."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.discrete import Coding, coding
from trivet.draws.hints import likely_pairs, map_options, rival_levels
from trivet.draws.libraries import is_byproduct, under_brms_names
from trivet.draws.mapping import parse_map, rename
from trivet.draws.matching import never_saved, only_option, subset
from trivet.draws.spelling import columns_for, reading_note
from trivet.errors import InputError, listing
from trivet.names import by_stem, stem

if TYPE_CHECKING:
    from trivet.model import Model


@dataclass(frozen=True)
class Alignment:
    """The parameters that the parties share, and how to get them from each party's columns."""

    names: tuple[str, ...]
    left_out: Mapping[str, Sequence[str]]  # for each party that has other columns
    byproducts: Sequence[str]  # columns that are no parameters, such as brms's lprior
    unmatched: str  # what keeps the parties from agreeing whatever their draws, and the options to add
    rivals: tuple[str, str] | None  # unmatched names that look like two levels of one factor
    _maps: Mapping[str, Mapping[str, str]]
    _sources: Mapping[str, Mapping[str, str]]  # each party's column for each shared name
    _coding: Coding
    _model: "Model | None"

    def columns(self, party: str, draws: Draws) -> Draws:
        """The party's draws of `names`, all finite."""
        sources = self._sources[party]
        try:
            draws = self._coding.applied(_renamed(draws, self._maps[party], self._model).taken(sources))
            draws.require_finite()
        except InputError as error:
            raise InputError(f"{party}: {error}") from None
        return draws.noting(*reading_note(sources))


def align(
    parties: Mapping[str, Draws | Sequence[str]],
    map: Mapping[str, str] | None = None,
    only: str | Sequence[str] | None = None,
    derived: Mapping[str, Collection[str]] | None = None,
    model: "Model | None" = None,
) -> Alignment:
    """Line up parties, each given as its draws or, if it has yet to sample, as its parameters' names.

    A party's `derived` columns are compared where every party has them, and otherwise aren't missed.
    With the `model` that a party belongs to, other libraries' names are read as its parameters.
    """
    heads = {label: _head(party) for label, party in parties.items()}
    maps = _fitting(heads, map or {})
    heads = {label: _renamed(head, maps[label], model) for label, head in heads.items()}
    heads, byproducts = _apart_from_byproducts(heads, model) if not only else (heads, [])
    sources, doubts = _respelt(heads)
    everything = list(dict.fromkeys(name for label in sorted(sources) for name in sources[label]))
    asked = subset(everything, only) if only else everything
    for name in asked:
        if stem(name) in doubts:
            raise InputError(doubts[stem(name)])
    heads = {label: head.taken(sources[label]) for label, head in heads.items()}
    codes = coding(heads)
    aside = {*codes.idle, *codes.obstacles}
    for head in () if only else heads.values():
        aside |= set(never_saved(head, asked))
    shared = [name for name in asked if name not in aside and all(name in own for own in sources.values())]
    obstacles = [codes.obstacles[name] for name in asked if name in codes.obstacles]
    chosen = set(shared)
    spare = {label: set((derived or {}).get(label, ())) for label in sources}
    needed = {name for label, own in sources.items() for name in own if only or own[name] not in spare[label]}
    lacking = [name for name in asked if name in needed and name not in chosen and name not in aside]
    if not shared or (only and lacking):
        raise InputError(_refusal(heads, lacking if only else [], obstacles))
    extras = {label: [name for name in own if name not in chosen] for label, own in sources.items()}
    left_out = {label: names for label, names in extras.items() if names}
    return Alignment(
        tuple(each for name in shared for each in codes.expanded(name)),
        left_out,
        byproducts,
        _unmatched(heads, shared, lacking, obstacles),
        rival_levels(*_leftovers(heads, lacking)),
        maps,
        {label: {name: own[name] for name in shared} for label, own in sources.items()},
        codes,
        model,
    )


def _renamed(draws: Draws, map: Mapping[str, str], model: "Model | None") -> Draws:
    return under_brms_names(rename(draws, map), model) if model else rename(draws, map)


def _apart_from_byproducts(
    heads: Mapping[str, Draws], model: "Model | None"
) -> tuple[dict[str, Draws], list[str]]:
    """Where the parties are in brms's terms, without what only some save beside the parameters.

    That includes brms's `Intercept`, which is at the predictors' means. Another party's may well be at zero.
    """
    brms = {label for label, head in heads.items() if "b_Intercept" in by_stem(head.names)}
    if not model and len(brms) < len(heads):
        return dict(heads), []
    common = set.intersection(*(set(head.names) for head in heads.values())) - {"lprior"}
    common -= {"Intercept"} if 0 < len(brms) < len(heads) else set()
    kept, dropped = {}, dict[str, None]()
    for label, head in heads.items():
        own = common if label in brms else {*common, "Intercept"}
        spare = dict.fromkeys(name for name in head.names if name not in own and is_byproduct(name, model))
        kept[label], dropped = (
            head.select([name for name in head.names if name not in spare]),
            dropped | spare,
        )
    return kept, list(dropped)


def maps_by_party(
    parties: Mapping[str, Draws | Sequence[str]], map: Mapping[str, str] | None
) -> dict[str, dict[str, str]]:
    """Each party's share of the entries, as `align` would give them out."""
    return _fitting({label: _head(party) for label, party in parties.items()}, map or {})


def _head(party: Draws | Sequence[str]) -> Draws:
    """The names, with the first draw if there is one."""
    if isinstance(party, Draws):
        return replace(party, chains=party.lazy.cut(0, 1), warmup=None)
    return Draws(tuple(party), (np.empty((0, len(party))),))


def _fitting(heads: Mapping[str, Draws], mapping: Mapping[str, str]) -> dict[str, dict[str, str]]:
    """An entry goes to the party that it names, as in `mine:a=b`, or else to all that it fits."""
    fitting: dict[str, dict[str, str]] = {label: {} for label in heads}
    for entry, meaning in (mapping if isinstance(mapping, Mapping) else parse_map(mapping)).items():
        plain = any(entry in head.names for head in heads.values())
        named = [] if plain else [label for label in heads if entry.startswith(f"{label}:")]
        refusals = []
        for label in named or heads:
            yours = entry.removeprefix(f"{label}:") if named else entry
            try:
                rename(heads[label], {yours: meaning})
                fitting[label][yours] = meaning
            except InputError as error:
                refusals.append(error)
        if len(refusals) == len(named or heads):
            raise refusals[0]
    return fitting


def _respelt(heads: Mapping[str, Draws]) -> tuple[dict[str, dict[str, str]], dict[str, str]]:
    """Each party's columns by the names that all will use, and the arrays whose numbering is ambiguous."""
    spellings = {
        label: _spelling(head, [other for other in heads.values() if other is not head])
        for label, head in heads.items()
    }

    def oddness(label: str) -> tuple[int, int, str]:
        """The party with the fewest dots, spaces and indices of 0 sets the spelling."""
        text = "\n".join(spellings[label].values())
        return text.count("."), len(re.findall(r"(?<!\d)0(?!\d)|, ", text)), label

    known: dict[str, None] = {}
    doubts: dict[str, str] = {}
    sources = {}
    for label, head in sorted(heads.items(), key=lambda item: oddness(item[0])):
        spelt = spellings[label]
        own = head.taken({name: column for column, name in spelt.items()})
        found, unsure = columns_for(own, list(known))
        shared = {name: each for each, name in found.items()}
        sources[label] = {shared.get(name, name): column for column, name in spelt.items()}
        known |= dict.fromkeys(sources[label])
        hint = f" To rename only the columns of {label}, write --map '{label}:OLD=NEW'."
        doubts |= {array: f"{label}: {text}{hint}" for array, text in unsure.items()}
    return {label: sources[label] for label in heads}, doubts


def _spelling(head: Draws, others: Sequence[Draws]) -> dict[str, str]:
    """A party's name for each column: by label where another's names, order or size call for it."""
    theirs = {name for other in others for name in other.names}
    sizes = [{array: len(names) for array, names in by_stem(other.names).items()} for other in others]
    spelt = {name: name for name in head.names}
    for array, aliases in by_stem(head.aliases).items():
        labels = [alias for alias in aliases if alias != array]
        used = any(alias in theirs and alias not in spelt for alias in labels)
        # Positions in an array of another size say nothing of which elements are absent.
        used |= bool(labels) and any(size.get(array, len(labels)) != len(labels) for size in sizes)
        for other in others:
            places = [other.aliases.get(alias) for alias in labels]
            used |= any(places) and places != [head.aliases[alias] for alias in labels]
        if used:
            spelt |= {head.aliases[alias]: alias for alias in labels}
        elif array in aliases and array in theirs:  # an array of one, against a plain number
            spelt[head.aliases[array]] = array
    return spelt


def _leftovers(heads: Mapping[str, Draws], lacking: Sequence[str]) -> tuple[Draws, list[str], list[str]]:
    """The party least like brms, its unmatched names, and those of the party most like it."""
    unshared = set(lacking)
    spare = {label: [name for name in head.names if name in unshared] for label, head in heads.items()}
    order = sorted(
        heads, key=lambda label: (sum(n.startswith("b_") or n == "sigma" for n in spare[label]), label)
    )
    mine, theirs = order[0], order[-1]
    missing = [name for name in spare[theirs] if name not in heads[mine].names]
    if "b_Intercept" in heads[theirs].names:  # then its Intercept is brms's centred one
        missing = [name for name in missing if name != "Intercept"]
    return heads[mine], spare[mine], missing


def _advice(heads: Mapping[str, Draws], lacking: Sequence[str]) -> list[str]:
    leftovers = _leftovers(heads, lacking)
    return map_options(*leftovers) if likely_pairs(*leftovers) or rival_levels(*leftovers) else []


def _refusal(heads: Mapping[str, Draws], lacking: Sequence[str], obstacles: Sequence[str]) -> str:
    lines = [
        f"Not every party has {listing(lacking)}." if lacking else "The parties have no parameter in common."
    ]
    lines += [f"  {label}: {listing(head.names)}" for label, head in heads.items()]
    lines += [f"Not comparable: {listing(obstacles)}."] if obstacles else []
    common = set.intersection(*(set(head.names) for head in heads.values()))
    lines += _advice(
        heads, [name for head in heads.values() for name in head.names if name not in common]
    ) or ["Say which is which with --map theirs=yours, or name unnamed columns with --names."]
    return "\n".join(lines)


def _unmatched(
    heads: Mapping[str, Draws], shared: Sequence[str], lacking: Sequence[str], obstacles: Sequence[str]
) -> str:
    if not lacking and not obstacles:
        return ""
    unshared, chosen = set(lacking), set(shared)
    spare = {label: [name for name in head.names if name in unshared] for label, head in heads.items()}
    listed = " and ".join(f"{listing(names, 4)} of {label}" for label, names in spare.items() if names)
    causes = ", and ".join([*obstacles, *([f"nothing matches {listed}"] if lacking else [])])
    only = only_option(shared, [name for head in heads.values() for name in head.names if name not in chosen])
    if advice := _advice(heads, lacking):
        return "\n".join([f"{causes}.", *advice, f"To compare only what matched, add {only}"])
    return (
        f"{causes}. {'Line them up with --map, or' if lacking else 'If that is as it should be,'} add {only}"
    )
