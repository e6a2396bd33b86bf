"""Comparing columns of text between parties, and what was given as a single number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.lazy import Change
from trivet.errors import listing

MOST_CATEGORIES = 200


@dataclass
class Coding:
    """What to do with each such column, by the name that the parties share."""

    # To be compared through an indicator for each category that any party visited.
    categories: dict[str, list[str]] = field(default_factory=dict)
    idle: list[str] = field(default_factory=list)  # never varies, and no party says otherwise
    obstacles: dict[str, str] = field(default_factory=dict)  # why it can't be compared

    def expanded(self, name: str) -> list[str]:
        return [f"{name}[{each}]" for each in self.categories[name]] if name in self.categories else [name]

    def applied(self, draws: Draws) -> Draws:
        """`draws` with indicators in the place of text. A category that they never visit is all zeros."""
        if not draws.categories:
            return draws
        changes: dict[str, Change] = {}
        for name, own in draws.categories.items():
            for indicator, each in zip(self.expanded(name), self.categories[name], strict=True):
                changes[indicator] = partial(np.equal, own.index(each) if each in own else -1)
        return draws.taken({each: name for name in draws.names for each in self.expanded(name)}, changes)


def coding(parties: Mapping[str, Draws]) -> Coding:
    """Decide from parties whose columns have the shared names, and which hold their first draw at least."""
    found = Coding()
    for name in sorted({name for draws in parties.values() for name in (*draws.categories, *draws.singles)}):
        holders = {label: draws for label, draws in parties.items() if name in draws.names}
        fixed = {label: _fixed_value(draws, name) for label, draws in holders.items()}
        visited = [set(draws.categories.get(name, ())) for draws in holders.values()]
        every = sorted(set.union(*visited))
        if all(fixed.values()):
            if len(set(fixed.values())) == 1:
                found.idle.append(name)
            else:  # a setting, such as the model's name, or a parameter that is stuck
                found.obstacles[name] = f"{name} is always {_by_party(fixed)}"
        elif not every or len(holders) < len(parties):
            continue
        elif not all(visited):
            kinds = {
                label: "text" if name in draws.categories else "a number" for label, draws in holders.items()
            }
            found.obstacles[name] = f"{name} is {_by_party(kinds)}"
        elif len(every) > MOST_CATEGORIES:
            found.obstacles[name] = f"{name} has {len(every):,} categories, too many to compare"
        elif sum(map(len, visited)) == len(every):
            found.obstacles[name] = (
                f"the parties share none of the categories of {name} ({listing(every, 6)})"
            )
        else:
            found.categories[name] = every
    return found


def _fixed_value(draws: Draws, name: str) -> str | None:
    texts: Sequence[str] = draws.categories.get(name, ())
    if texts:
        return repr(texts[0]) if len(texts) == 1 else None
    return f"{draws.select([name]).chains[0][0, 0]:.12g}" if name in draws.singles else None


def _by_party(values: Mapping[str, str | None]) -> str:
    return " but ".join(f"{value} in {label}" for label, value in values.items())
