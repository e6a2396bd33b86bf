"""Name the cause of a disagreement: work out each known fault's posterior, and keep those that fit.

faults (with recoding and gibbs) lists what could be wrong, and fitting tests each against the draws.
pairing finds right draws under the wrong names, and needs no model.
"""

from dataclasses import dataclass

from trivet.diagnosis.fitting import explain
from trivet.diagnosis.pairing import mispairings
from trivet.errors import EngineError, listing
from trivet.model import Model
from trivet.result import Cause
from trivet.verdict.parties import Chains
from trivet.verdict.rounds import Outcome

__all__ = ["Finding", "diagnose"]


@dataclass(frozen=True)
class Finding:
    causes: tuple[Cause, ...]
    notes: tuple[str, ...] = ()


def diagnose(model: Model, suspect: Chains, outcome: Outcome, seed: int) -> Finding:
    """The faults whose posterior matches the suspect's draws, likeliest first, or else where to look."""
    other = next(party for party in outcome.look.parties if party.name != suspect.name)
    paired = mispairings(suspect.summary.table(), other.summary.table())
    if paired and paired[0].id == "names-swapped":
        return Finding(paired)
    chains, warmup = suspect.chains, []
    transient = suspect.transient
    if transient and transient.material and transient.chance < 1e-3:
        chains = [chain[min(transient.burn, len(chain) // 2) :] for chain in chains]
        fix = f"Drop each chain's first {transient.burn:,} draws or more, with --burn {transient.burn}."
        warmup = [Cause("warmup-kept", f"Warm-up is left in the draws. {fix}")]
    try:
        fitting = explain(model, suspect.summary.names, chains, seed)
    except EngineError as error:
        return Finding((), (f"No cause was looked for: {error}",))
    if fitting is None and warmup:
        return Finding(tuple(warmup))
    hints = tuple(
        f"Worth a look: the draws are as they would be if {h.text}." for h in fitting or () if not h.id
    )
    if fitting and fitting[0].id:
        return Finding((*(Cause(h.id, h.text) for h in fitting if h.id), *warmup), hints)
    return Finding(paired, hints) if paired else Finding((), (_pointer(suspect, outcome), *hints))


def _pointer(suspect: Chains, outcome: Outcome) -> str:
    excess: dict[str, float] = {}
    for contest in outcome.look.contests:
        if suspect.name in contest.names:
            for at in (contest.excess > 1).nonzero()[0]:
                quantity = str(contest.tests.quantity[at])
                excess[quantity] = max(excess.get(quantity, 0), contest.excess[at])
    ranked = sorted(excess, key=lambda quantity: -excess[quantity])
    off = [quantity for quantity in ranked if quantity in suspect.summary.names]
    if not off:
        return f"No listed cause fits. The margins agree, so look at the dependence: {listing(ranked, 4)}."
    rest = f"Also off: {listing(off[1:], 6)}." if off[1:] else "The other parameters agree."
    return f"No listed cause fits. Look first at the update of {off[0]}, which is furthest off. {rest}"
