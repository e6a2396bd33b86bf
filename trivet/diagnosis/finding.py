"""From a disagreement to its culprits and causes. A name is given only on evidence for it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from trivet.diagnosis.fitting import Explanation, explain_formula, explain_program
from trivet.diagnosis.hypothesis import DEPENDENCE
from trivet.diagnosis.pairing import mispairings, shifted_array
from trivet.diagnosis.posterior import Posterior, in_order
from trivet.diagnosis.updates import Evidence, Updates, wrong_updates
from trivet.engine import Array
from trivet.errors import EngineError, UnsupportedModelError, listing
from trivet.names import stem
from trivet.runner import columns_of
from trivet.verdict.findings import JOINT, Cause
from trivet.verdict.parties import Chains
from trivet.verdict.rounds import Outcome

_DEPENDENCE = Cause(DEPENDENCE.id or "", DEPENDENCE.text)


@dataclass(frozen=True)
class Finding:
    causes: tuple[Cause, ...]
    notes: tuple[str, ...] = ()
    culprits: tuple[str, ...] = ()


def diagnose(
    outcome: Outcome,
    posterior: Posterior | None,
    seed: int,
    rivals: Sequence[str] | None = None,
    sample: Sequence[Array] = (),
) -> Finding:
    """The faults that match the suspect's draws, likeliest first, and the updates that are wrong.

    `rivals` are as for `mispairings`. `sample` has some chains of a program's reference.
    """
    plain = (_DEPENDENCE,) if all(flag.statistic in JOINT for flag in outcome.flags) else ()
    suspect = next(
        (p for p in outcome.look.parties if p.name in outcome.suspects and isinstance(p, Chains)), None
    )
    own, other, *_ = sorted(outcome.look.parties, key=lambda party: party.name not in outcome.suspects)
    label = "" if posterior else own.name  # with a target, only the user's columns can be mapped
    tables = own.summary.table(), other.summary.table()
    paired = mispairings(*tables, party=label, rivals=rivals)
    if not suspect or (paired and (not posterior or paired[0].id == "names-swapped")):
        if suspect and posterior and (shifted := shifted_array(*tables)):
            return Finding((shifted[1], *paired), (), (shifted[0],))
        return Finding(paired or plain)
    chains, warmup = _settled(suspect)
    if not posterior:
        return Finding(plain or warmup)
    if suspect.relabel and suspect.summary.names != posterior.parameters:
        sample = ()
    elif suspect.relabel:
        posterior, sample = in_order(posterior, suspect.relabel), [suspect.relabel(chain) for chain in sample]
    evidence = Evidence(suspect, chains, sample, _excesses(suspect, outcome), outcome.goal)
    try:
        with np.errstate(all="ignore"):
            return _of_a_target(posterior, evidence, seed, warmup, plain, paired)
    except EngineError as error:
        return Finding((), (f"No cause was looked for: {error}",))


def _of_a_target(
    posterior: Posterior,
    evidence: Evidence,
    seed: int,
    warmup: tuple[Cause, ...],
    plain: tuple[Cause, ...],
    paired: tuple[Cause, ...],
) -> Finding:
    names, chains = evidence.suspect.summary.names, evidence.chains
    whole: Explanation | None = Explanation()
    if posterior.model:
        with suppress(UnsupportedModelError):  # the conditionals can still be read
            whole = explain_formula(posterior.model, names, chains, seed, evidence.suspect.versions)
    elif evidence.sample:
        reweighted = not (posterior.log_density and evidence.covers(posterior))
        whole = explain_program(posterior, evidence.sample, names, chains, seed, reweighted=reweighted)
    if whole is None and warmup:
        return Finding(warmup)
    whole = whole or Explanation()
    if whole.faults and whole.faults[0].of_the_output:
        return Finding((*whole.causes, *warmup), whole.hints, whole.culprits)
    if evidence.suspect.impossible:
        return _outside_the_support(posterior, evidence.suspect)
    found = wrong_updates(posterior, evidence, explained=bool(whole.causes))
    if whole.causes and not _contradicts(found, whole):
        return Finding((*whole.causes, *warmup), whole.hints, found.culprits or whole.culprits)
    causes = found.causes or paired
    if not causes and not whole.faults and not found.account:
        causes = (_DEPENDENCE,) if whole.only_dependence else plain if whole == Explanation() else ()
    if causes:
        return Finding((*causes, *warmup), whole.hints, found.culprits)
    if found.culprits:
        note = f"No listed cause fits. {found.account or found.symptom}"
        return Finding(warmup, (note, *whole.hints), found.culprits)
    pointer = _pointer(posterior, evidence, found)
    return replace(pointer, causes=warmup, notes=(*pointer.notes, *whole.hints))


def _contradicts(found: Updates, whole: Explanation) -> bool:
    """Whether a fault that fits the margins lies in other updates than the one that is shown to be wrong."""
    touched = {name for fault in whole.faults for name in fault.culprits}
    local = all(fault.culprits for fault in whole.faults)
    return bool(local and found.culprits and not touched & set(found.culprits))


def _settled(suspect: Chains) -> tuple[list[Array], tuple[Cause, ...]]:
    """Its chains without any warm-up that was left in, and that as a cause."""
    transient = suspect.transient
    if not (transient and transient.material and transient.chance < 1e-3):
        return suspect.chains, ()
    steps = transient.burn // suspect.order.interleaved
    fix = f"Drop each chain's first {transient.burn:,} draws or more, with --burn {transient.burn}."
    chains = [chain[min(steps, len(chain) // 2) :] for chain in suspect.chains]
    return chains, (Cause("warmup-kept", f"Warm-up is left in the draws. {fix}"),)


def _outside_the_support(posterior: Posterior, suspect: Chains) -> Finding:
    assert suspect.impossible
    name, names = suspect.impossible.parameter, suspect.summary.names
    variable = next((one for one in posterior.variables if name in one.columns), None)
    own = columns_of(posterior.variables)
    if variable and posterior.unbounded_density and names[: len(own)] == own:
        draws = np.concatenate(suspect.chains)[:, : len(own)]
        values = draws[:, own.index(name)]
        outside = draws[(values < variable.lower) | (values > variable.upper)]
        levels = posterior.unbounded_density(outside[:: max(1, len(outside) // 50)])
        if len(levels) and np.isfinite(levels).all():
            note = (
                f"The log density is finite at those draws, so the support of {variable.name}, "
                f'"{variable.support}", may be what is wrong. If it is right, reject proposals outside it.'
            )
            return Finding((), (note,))
    return Finding(
        (), (f"No listed cause fits. The update of {stem(name)} leaves its support.",), (stem(name),)
    )


def _excesses(suspect: Chains, outcome: Outcome) -> dict[str, float]:
    """How far off each quantity is, over what Monte Carlo error allows, furthest first."""
    excess: dict[str, float] = {}
    for contest in outcome.look.contests:
        if suspect.name in contest.names:
            for at in (contest.excess > 1).nonzero()[0]:
                quantity = str(contest.tests.quantity[at])
                excess[quantity] = max(excess.get(quantity, 0), contest.excess[at])
    return dict(sorted(excess.items(), key=lambda entry: -entry[1]))


def _pointer(posterior: Posterior, evidence: Evidence, found: Updates) -> Finding:
    """Where to look, when no update is shown to be wrong."""
    ranked, own = list(evidence.excess), set(columns_of(posterior.variables))
    off = [quantity for quantity in ranked if quantity in evidence.suspect.summary.names]
    if not off:
        return Finding(
            (),
            (f"No listed cause fits. The margins agree, so look at the dependence: {listing(ranked, 4)}.",),
        )
    if evidence.covers(posterior) and not own.intersection(off):
        derived = tuple(dict.fromkeys(map(stem, off)))
        note = f"The model's own parameters agree, so check how {listing(derived, 4)} is computed from them."
        return Finding((), (note,), derived)
    rest = f"Also off: {listing(off[1:], 6)}." if off[1:] else "The other parameters agree."
    return Finding((), (f"No listed cause fits. {found.symptom} {off[0]} is furthest off. {rest}",))
