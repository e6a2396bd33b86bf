"""Name the cause of a disagreement. Some causes show in the draws alone, and others need the target.

For a formula, faults (with recoding and gibbs) lists what could be wrong, and fitting tests each.
pairing finds right draws under the wrong names.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from trivet.diagnosis.hypothesis import DEPENDENCE, Hypothesis
from trivet.diagnosis.pairing import mispairings
from trivet.engine import Array
from trivet.errors import EngineError, listing
from trivet.verdict.findings import JOINT, Cause
from trivet.verdict.parties import Chains
from trivet.verdict.rounds import Outcome

__all__ = ["Finding", "diagnose"]

type Faults = Callable[[Sequence[str], Sequence[Array], int], list[Hypothesis] | None]


@dataclass(frozen=True)
class Finding:
    causes: tuple[Cause, ...]
    notes: tuple[str, ...] = ()


def diagnose(
    outcome: Outcome, faults: Faults | None, seed: int, rivals: Sequence[str] | None = None
) -> Finding:
    """The faults that match the suspect's draws, likeliest first, or else where to look.

    `faults` is the target's own search, where there is a target. `rivals` are as for `mispairings`.
    """
    only_joint = all(flag.statistic in JOINT for flag in outcome.flags)
    plain = (Cause(DEPENDENCE.id or "", DEPENDENCE.text),) if only_joint else ()
    suspect = next(
        (p for p in outcome.look.parties if p.name in outcome.suspects and isinstance(p, Chains)), None
    )
    own, other, *_ = sorted(outcome.look.parties, key=lambda party: party.name not in outcome.suspects)
    label = "" if faults else own.name  # with a target, only the user's columns can be mapped
    paired = mispairings(own.summary.table(), other.summary.table(), party=label, rivals=rivals)
    if not suspect or (paired and (not faults or paired[0].id == "names-swapped")):
        return Finding(paired or plain)
    chains, warmup = suspect.chains, []
    transient = suspect.transient
    if transient and transient.material and transient.chance < 1e-3:
        steps = transient.burn // suspect.order.interleaved
        chains = [chain[min(steps, len(chain) // 2) :] for chain in chains]
        fix = f"Drop each chain's first {transient.burn:,} draws or more, with --burn {transient.burn}."
        warmup = [Cause("warmup-kept", f"Warm-up is left in the draws. {fix}")]
    if not faults:
        return Finding(plain or tuple(warmup))
    try:
        fitting = faults(suspect.summary.names, chains, seed)
    except EngineError as error:
        return Finding((), (f"No cause was looked for: {error}",))
    if fitting is None and (warmup or plain):
        return Finding(tuple(warmup) or plain)
    hints = tuple(
        f"Worth a look: the draws are as they would be if {h.text}." for h in fitting or () if not h.id
    )
    if fitting and fitting[0].id:
        return Finding((*(Cause(h.id, h.text) for h in fitting if h.id), *warmup), hints)
    return Finding(paired, hints) if paired else Finding((), (_pointer(suspect, outcome), *hints))


def _pointer(suspect: Chains, outcome: Outcome) -> str:
    excess = {suspect.impossible.parameter: float("inf")} if suspect.impossible else {}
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
