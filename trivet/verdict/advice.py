"""What would settle an inconclusive verdict."""

from math import ceil, floor, isfinite, log10

import numpy as np

from trivet.verdict.look import LEAST_ESS, MOST_RHAT, Contest, Goal
from trivet.verdict.mixing import MANY_CHAINS, effective_size
from trivet.verdict.parties import Chains, Party, Sampler
from trivet.verdict.rounds import most_draws, shortfall


def round_up(value: float, digits: int = 2) -> float:
    if not isfinite(value) or value <= 0:
        return value
    unit = 10.0 ** (floor(log10(value)) + 1 - digits)
    return float(f"{ceil(value / unit - 1e-9) * unit:.{digits}g}")


def remedy(party: Party, contest: Contest, goal: Goal) -> str:
    """What to do about `party`, which keeps its contest from agreeing."""
    enough, partner = goal.enough(contest.first, contest.second), contest.partner(party)
    if party.stored and not party.fixed:
        return f"Store {party.name} again with --resolution {enough:g}, or ask for a coarser one."
    if hindrance := _hindrance(party):
        return hindrance
    if party.trusted and not isinstance(party, Sampler):
        coarser = round_up(contest.resolution * 1.05)
        return f"The reference has had all the draws that it can afford, so accept --resolution {coarser:g}."
    if party.divergences and contest.resolution <= enough:
        return "More draws won't settle it: deal with the divergences."
    growth = shortfall(party, contest, enough)
    if not isfinite(growth):
        return "More draws won't settle it until they are saved with more digits."
    # Two parties that are both short share the work, or one would have to make up for the other.
    own = {party.name: _more_draws(party, growth)}
    half = (enough - contest.floor) ** 2 / 2
    if partner is not party and partner.fixed and contest.blur(partner) > half:
        own = {one.name: _more_draws(one, contest.blur(one) / half) for one in (party, partner)}
    needed = own[party.name]
    advice = f"About {needed:,} draws in all, in place of {party.count:,},"
    if len(own) > 1:
        advice = f"About {needed:,} draws of {party.name} and {own[partner.name]:,} of {partner.name}"
    advice += f" should reach the {enough:g} needed"
    if party.divergences:
        advice += ", once the divergences are dealt with"
    if isinstance(party, Sampler) and not party.fixed:
        return f"{advice}{_budget(party, needed, goal)}."
    return f"{advice}.{_iterations(party, max(own.values()))}"


def _more_draws(party: Party, growth: float) -> int:
    """A small ESS is often an overestimate, so the advice then leaves more room."""
    ess = party.summary.ess("bulk").min()
    return int(round_up(party.count * max(growth, 1) * (3 if ess < LEAST_ESS else 1.5)))


def _budget(sampler: Sampler, needed: int, goal: Goal) -> str:
    if needed > (most := most_draws(sampler)):
        return f", but it is limited to {most:,}: compare fewer parameters, or accept a coarser --resolution"
    return f": raise --budget to {needed}, or accept a coarser --resolution" if needed > goal.budget else ""


def _iterations(party: Party, needed: int) -> str:
    if not 1 < party.chain_count < MANY_CHAINS or party.order.interleaved > 1:
        return ""
    each = int(round_up(needed / party.chain_count))
    is_brms = "arviz" not in party.versions and any(name.startswith("b_") for name in party.summary.names)
    setting = f", which brms gives with iter = {2 * each}" if is_brms else ""
    return f" That is {party.chain_count} chains of {each:,} after warm-up{setting}."


def _hindrance(party: Party) -> str | None:
    """What more draws of the same kind wouldn't mend."""
    margins = party.summary.margins
    if margins.constant.all():
        return "More draws of a stuck chain won't settle it."
    if party.order.duplicated > 2:
        return "Its rows are mostly duplicates, so it needs more distinct draws, and not more rows."
    ess, worst = margins.size("bulk"), margins.size("bulk").argmin()
    if party.order.discount > 1:
        return "Each run is worth far fewer draws than it has rows, so it needs more runs, or larger ones."
    if ess[worst] >= LEAST_ESS:
        drifts = party.chain_count >= MANY_CHAINS and margins.rhat.max() > MOST_RHAT
        return "Its chains haven't settled: give them more warm-up." if drifts else None
    if isinstance(party, Chains) and party.chain_count > 1 and party.count >= 100 * party.chain_count:
        own = [chain[:, [worst]] - np.median(chain[:, worst]) for chain in party.chains]
        if effective_size([np.sign(chain) for chain in own])[0] > 10 * ess[worst]:
            return (
                "Its chains are stuck in different places, so more draws won't settle it. "
                "Look for several modes, or for an update that can't cross between them."
            )
    if ess[worst] < 5 + 2 * party.chain_count and party.count > 100 * ess[worst]:
        return (
            "Its chains barely move, so no number of draws can be promised to settle it: mend their mixing."
        )
    return None
