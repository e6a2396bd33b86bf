"""Named chains, whatever they were read from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from trivet.draws.lazy import Change, LazyChains
from trivet.draws.software import merged
from trivet.engine import Array
from trivet.errors import InputError, listing
from trivet.names import stem


@dataclass(frozen=True)
class Draws:
    """One party's chains, which may differ in length. No method copies them before they are used."""

    names: tuple[str, ...]
    chains: Sequence[Array]  # each [draw, name], after warm-up
    warmup: Sequence[Array] | None = None  # what came before each chain, where it was saved
    notes: tuple[str, ...] = ()
    divergences: int = 0
    # Second names from an array's own labels: `r_g[a,Intercept]` for `r_g[1,1]`.
    aliases: Mapping[str, str] = field(default_factory=dict)
    # For each column of text, its categories. The column holds their places in this list.
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    singles: frozenset[str] = frozenset()  # columns that repeat what was given as a single number
    versions: Mapping[str, str] = field(default_factory=dict)  # of the software, as the source records them

    @property
    def lazy(self) -> LazyChains:
        return LazyChains.of(self.chains)

    @property
    def labels(self) -> dict[str, str]:
        """For each column whose array has labels, its name with them."""
        return {name: alias for alias, name in self.aliases.items() if "[" in alias}

    @property
    def size(self) -> int:
        return sum(self.lazy.lengths) * len(self.names)

    def select(self, names: Sequence[str]) -> "Draws":
        return self if tuple(names) == self.names else self.taken({name: name for name in names})

    def taken(self, sources: Mapping[str, str], changes: Mapping[str, Change] | None = None) -> "Draws":
        """A column for each key of `sources`, from the column that it names. `changes` go by key."""
        position = {name: column for column, name in enumerate(self.names)}
        return self.at([position[source] for source in sources.values()], list(sources), changes)

    def at(
        self, columns: Sequence[int], names: Sequence[str], changes: Mapping[str, Change] | None = None
    ) -> "Draws":
        """The columns at these places, under these names."""
        changes = changes or {}
        due = {at: changes[name] for at, name in enumerate(names) if name in changes}
        now = {self.names[column]: name for column, name in zip(columns, names, strict=True)}
        return replace(
            self,
            names=tuple(names),
            chains=self.lazy.picked(columns, due),
            warmup=self.warmup and LazyChains.of(self.warmup).picked(columns, due),
            aliases={
                stem(now[name]) + alias.removeprefix(stem(alias)): now[name]
                for alias, name in self.aliases.items()
                if name in now and now[name].partition("[")[1:] == name.partition("[")[1:]
            },
            categories={
                now[name]: each
                for name, each in self.categories.items()
                if name in now and now[name] not in changes
            },
            singles=frozenset(now[name] for name in self.singles if name in now),
        )

    def beside(self, other: "Draws") -> "Draws":
        """With more columns of the same draws, which take the place of any of the same name."""
        new = set(other.names)
        kept = self.select([name for name in self.names if name not in new])
        warmup = (
            kept.warmup and other.warmup and LazyChains.of(kept.warmup).beside(LazyChains.of(other.warmup))
        )
        return replace(
            kept,
            names=kept.names + other.names,
            chains=kept.lazy.beside(other.lazy),
            warmup=warmup,
            aliases={**kept.aliases, **other.aliases},
        )

    def noting(self, *notes: str) -> "Draws":
        return replace(self, notes=tuple(dict.fromkeys(self.notes + notes)))

    def after(self, burn: int) -> "Draws":
        """These draws with each chain's first `burn` counted as warm-up."""
        if burn < 0:
            raise InputError(f"--burn must be 0 or more, not {burn}.")
        if burn == 0:
            return self
        chains = self.lazy
        if burn >= (shortest := min(chains.lengths)):
            raise InputError(f"--burn {burn} leaves nothing of a chain of {shortest:,} draws.")
        early = chains.cut(0, burn)
        warmup = LazyChains.of(self.warmup).followed_by(early) if self.warmup else early
        return replace(self, chains=chains.cut(burn), warmup=warmup)

    def require_finite(self) -> None:
        for number, chain in enumerate(self.chains, 1):
            if not (finite := np.isfinite(chain)).all():
                draw, column = np.argwhere(~finite)[0]
                what = "NaN (a missing value)" if np.isnan(chain[draw, column]) else "infinite"
                dropped = len(self.warmup[number - 1]) if self.warmup else 0
                raise InputError(
                    f"{self.names[column]} is {what} at draw {dropped + draw + 1} of chain {number}; "
                    f"{(~finite).sum():,} of that chain's values aren't finite."
                )


def pooled(parts: Sequence[Draws], labels: Sequence[str]) -> Draws:
    """All the chains of `parts`, which must have the same columns. Messages call them by `labels`."""
    first = parts[0]
    if len(parts) == 1:
        return first
    for part, label in zip(parts, labels, strict=True):
        unshared, text = set(part.names) ^ set(first.names), set(part.categories) ^ set(first.categories)
        if unshared or text:
            raise InputError(
                f"{labels[0]} and {label} aren't chains of one run: "
                f"only one of them has {'' if unshared else 'text in '}{listing(sorted(unshared or text))}."
            )
    categories = {
        name: tuple(dict.fromkeys(each for part in parts for each in part.categories[name]))
        for name in first.categories
    }
    places = {name: {each: at for at, each in enumerate(every)} for name, every in categories.items()}
    parts = [_lined_up(part, first, places) for part in parts]
    warmups = [LazyChains.of(part.warmup or part.lazy.cut(0, 0)) for part in parts]
    return replace(
        first,
        chains=LazyChains.joined([part.lazy for part in parts]),
        warmup=LazyChains.joined(warmups) if any(part.warmup for part in parts) else None,
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        divergences=sum(part.divergences for part in parts),
        categories=categories,
        versions=merged([part.versions for part in parts]),
    )


def _lined_up(part: Draws, first: Draws, places: Mapping[str, Mapping[str, int]]) -> Draws:
    """`part` with the columns of `first`, by label if they have one, and its categories at `places`."""
    if part.names == first.names and part.aliases == first.aliases and not places:
        return part
    sources = {name: name for name in first.names}
    sources |= {name: part.aliases[alias] for alias, name in first.aliases.items() if alias in part.aliases}
    if len(set(sources.values())) < len(sources):
        unshared = listing(sorted(set(part.aliases) ^ set(first.aliases)))
        raise InputError(f"These aren't chains of one run: only some of them have {unshared}.")
    changes: dict[str, Change] = {
        name: partial(_recoded, np.array([place[each] for each in part.categories[name]]))
        for name, place in places.items()
    }
    return part.taken(sources, changes)


def _recoded(codes: np.ndarray, column: Array) -> Array:
    return codes[column.astype(int)]
