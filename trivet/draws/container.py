"""Named chains, whatever they were read from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from trivet.engine import Array
from trivet.errors import InputError, listing


@dataclass(frozen=True)
class Draws:
    """One party's chains, which may differ in length."""

    names: tuple[str, ...]
    chains: tuple[Array, ...]  # each [draw, name], after warm-up
    warmup: tuple[Array, ...] | None = None  # what came before each chain, where it was saved
    notes: tuple[str, ...] = ()
    divergences: int = 0
    # Second names from an array's own labels: `r_g[a,Intercept]` for `r_g[1,1]`.
    aliases: Mapping[str, str] = field(default_factory=dict)

    def select(self, names: Sequence[str]) -> "Draws":
        if tuple(names) == self.names:
            return self
        position = {name: column for column, name in enumerate(self.names)}
        columns = [position[name] for name in names]
        return self.transformed(names, lambda chain: chain[:, columns])

    def transformed(self, names: Sequence[str], change: Callable[[Array], Array]) -> "Draws":
        """These draws under `names`, with `change` applied to each chain and its warm-up."""
        warmup = None if self.warmup is None else tuple(map(change, self.warmup))
        return replace(self, names=tuple(names), chains=tuple(map(change, self.chains)), warmup=warmup)

    def noting(self, *notes: str) -> "Draws":
        return replace(self, notes=tuple(dict.fromkeys(self.notes + notes)))

    def after(self, burn: int) -> "Draws":
        """These draws with each chain's first `burn` counted as warm-up."""
        if burn < 0:
            raise InputError(f"--burn must be 0 or more, not {burn}.")
        if burn == 0:
            return self
        shortest = min(map(len, self.chains))
        if burn >= shortest:
            raise InputError(f"--burn {burn} leaves nothing of a chain of {shortest:,} draws.")
        earlier = self.warmup or tuple(chain[:0] for chain in self.chains)
        warmup = tuple(np.vstack([old, new[:burn]]) for old, new in zip(earlier, self.chains, strict=True))
        return replace(self, chains=tuple(chain[burn:] for chain in self.chains), warmup=warmup)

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
        if unshared := set(part.names) ^ set(first.names):
            raise InputError(
                f"{labels[0]} and {label} aren't chains of one run: "
                f"only one of them has {listing(sorted(unshared))}."
            )
    parts = [part.select(first.names) for part in parts]
    warmups = [part.warmup or tuple(chain[:0] for chain in part.chains) for part in parts]
    return replace(
        first,
        chains=tuple(chain for part in parts for chain in part.chains),
        warmup=tuple(chain for each in warmups for chain in each) if any(p.warmup for p in parts) else None,
        notes=tuple(dict.fromkeys(note for part in parts for note in part.notes)),
        divergences=sum(part.divergences for part in parts),
    )
