"""Which parameters and differences deserve a reader's attention, when there are too many to list."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from math import copysign, inf, isfinite

from trivet.verdict.findings import Difference, ModelResult, PartyResult

_ELEMENT = re.compile(r"(r_[^\[]+)\[.*(,[^,]*)\]|([^\[]+)\[.*\]", re.DOTALL)
_FEW = 12  # a model with no more parameters than this has each of them listed


def family_of(name: str) -> str:
    """`r_Subject[*,Days]` for `r_Subject[308,Days]`, `theta[*]` for `theta[3]`, and a scalar's own name."""
    found = _ELEMENT.fullmatch(name)
    return f"{found[1] or found[3]}[*{found[2] or ''}]" if found else name


def excess(difference: Difference) -> float:
    """The difference in units of its Monte Carlo band. Beyond ±1 it is real."""
    if difference.band > 0:
        return difference.value / difference.band
    return copysign(inf, difference.value) if difference.value else 0.0


def extreme(party: PartyResult, names: Iterable[str], *statistics: str, largest: bool = False) -> float:
    """The smallest or largest of these statistics over the parameters that have them; else NaN."""
    values = (party.parameters[name][statistic] for name in names for statistic in statistics)
    return (max if largest else min)(filter(isfinite, values), default=float("nan"))


class Selection:
    """One model's result, sorted into what is listed and what is summarised."""

    def __init__(self, model: ModelResult) -> None:
        self.model = model
        self.parties, self.not_compared = model.engines, set(model.not_compared)
        # The party that sets scales and orders: one above suspicion, and exact if there is one.
        self.reference = min(self.parties, key=lambda p: (p in model.suspects, not self.parties[p].exact))
        self.names = list(dict.fromkeys(name for party in self.parties.values() for name in party.parameters))

    def having(self, name: str) -> dict[str, Mapping[str, float]]:
        """Each party's summary of one parameter. A party may have been asked for only some."""
        return {p: party.parameters[name] for p, party in self.parties.items() if name in party.parameters}

    def summary(self, name: str) -> Mapping[str, float]:
        return self.parties[self.reference].parameters.get(name) or next(iter(self.having(name).values()))

    def spread(self, name: str) -> float:
        """A stand-in for the posterior SD that exists for heavy tails too."""
        summary = self.summary(name)
        return (summary["q97.5"] - summary["q2.5"]) / 3.92

    def blamed(self, difference: Difference) -> str:
        """The side of a difference to show it against."""
        suspects = self.model.suspects
        turned = difference.other in suspects and difference.party not in suspects
        return difference.other if turned else difference.party

    @cached_property
    def findings(self) -> list[Difference]:
        """Real differences, worst first. One that recurs against several parties is given once."""
        kept: dict[tuple[str, str, str], Difference] = {}
        for found in sorted(self.model.differences, key=lambda found: -abs(excess(found))):
            if found.significant:
                kept.setdefault((self.blamed(found), found.quantity, found.statistic), found)
        return list(kept.values())

    def telling(self, most: int) -> list[Difference]:
        """Up to `most` findings, worst first. Each quantity gets a row before any gets a second."""
        seen: Counter[tuple[str, str]] = Counter()
        turns = {}
        for found in sorted(self.findings, key=lambda found: found.statistic not in ("mean", "sd")):
            turns[found] = seen[key := (self.blamed(found), found.quantity)]
            seen[key] += 1
        chosen = set(sorted(self.findings, key=turns.__getitem__)[:most])
        return [found for found in self.findings if found in chosen]

    @cached_property
    def flagged(self) -> set[tuple[str, str]]:
        """Each party and quantity with a real difference. With no suspect, both sides are marked."""
        return {
            (party, found.quantity)
            for found in self.model.differences
            if found.significant
            for party in ([self.blamed(found)] if self.model.suspects else [found.party, found.other])
        }

    @cached_property
    def families(self) -> dict[str, list[str]]:
        """The vectors and group effects that are summarised, with their members."""
        members = defaultdict(list)
        for name in self.names if len(self.names) > _FEW else ():
            members[family_of(name)].append(name)
        return {family: names for family, names in members.items() if len(names) > 4}

    @cached_property
    def scalars(self) -> list[str]:
        return [name for name in self.names if family_of(name) not in self.families]

    def listed(self, most: int) -> list[str]:
        """Up to `most` parameters, in the model's order: those most off, then the scales and the rest."""
        known = set(self.names)
        off = dict.fromkeys(found.quantity for found in self.findings if found.quantity in known)
        ends = self.scalars[: most // 4] + self.scalars[::-1][: most // 4]
        asked = [name for name in self.scalars if name not in self.not_compared] if self.not_compared else []
        chosen = set(
            list(dict.fromkeys([*list(off)[: (most + 1) // 2], *asked, *ends, *self.scalars]))[:most]
        )
        return [name for name in self.names if name in chosen]
