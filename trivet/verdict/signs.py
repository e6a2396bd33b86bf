"""A smooth's wiggles, whose signs belong to the basis that a party used.

Turning a column of the basis round, with its coefficient, leaves the curve and the prior as they were. In R,
rounding decides which way each column points. So draws that may come from a basis of their own get the one
sign for each wiggle that best fits another party. The tests then judge them as they would any draws.
"""

from collections.abc import Sequence

import numpy as np

from trivet.engine import Array
from trivet.names import stem
from trivet.verdict.parties import Chains, Integrated, Party
from trivet.verdict.summary import Summary

_TELLING = 4.0  # standard errors. A statistic that either sign leaves closer than this has no say


def wiggles_among(names: Sequence[str]) -> list[str]:
    """By brms's names: `s_sx_1[2]`, beside `sds_sx_1`."""
    present = set(names)
    return [name for name in names if name.startswith("s_") and f"sd{stem(name)}" in present]


def align_signs(parties: Sequence[Party], wiggles: Sequence[str]) -> None:
    """Turn the wiggles of each party that may have its own basis. A stored fit can't turn, so others do."""
    fixed = min(parties, key=lambda party: (party.own_basis, isinstance(party, Chains)))
    fixed = next((party for party in parties if party.stored and party.fixed), fixed)
    for party in parties:
        free = party.own_basis or (fixed.stored and fixed.fixed)
        if free and party is not fixed and isinstance(party, Chains | Integrated):
            party.turn(opposed(party.summary, fixed.summary, wiggles))


def opposed(own: Summary, other: Summary, wiggles: Sequence[str]) -> list[str]:
    """The wiggles whose signs differ, by their means and their correlations with every parameter."""
    if not (wiggles := [name for name in wiggles if name in own.names]):
        return []
    names, count = [*wiggles, *(name for name in own.names if name not in set(wiggles))], len(wiggles)
    ours, theirs = (_signed_statistics(one, names, count) for one in (own, other))
    noise = sum(1 / one.margins.take(names).size("bulk") for one in (own, other))
    variance = np.maximum.outer(np.asarray(noise)[:count], np.append(noise, 0))
    telling = abs(ours) + abs(theirs) > _TELLING * np.sqrt(variance)
    votes = np.where(telling, ours * theirs / variance, 0)

    # The clearest wiggle is settled first, and then has a say in the others.
    signs, pull = np.zeros(count), votes[:, count:].sum(axis=1)
    for _ in wiggles:
        at = np.where(signs == 0, abs(pull), -1).argmax()
        signs[at] = -1 if pull[at] < 0 else 1
        pull += signs[at] * votes[:, at]
    return [name for name, sign in zip(wiggles, signs, strict=True) if sign < 0]


def _signed_statistics(summary: Summary, names: Sequence[str], count: int) -> Array:
    """For each of the first `count` names: its rank correlation with each, and then its median in SDs."""
    found, margins = np.zeros((count, len(names) + 1)), summary.margins.take(names[:count])
    np.divide(margins.quantile(0.5), margins.width, out=found[:, -1], where=margins.width > 0)
    if screen := summary.screen:
        place = {name: at for at, name in enumerate(screen.names)}
        columns = [at for at, name in enumerate(names) if name in place]
        rows = [at for at in columns if at < count]
        there = ([place[names[at]] for at in some] for some in (rows, columns))
        found[np.ix_(rows, columns)] = screen.pairs[0, :, 0][np.ix_(*there)]
    return found
