"""The stopping rule: draw in growing rounds until the verdict is settled or the budget is spent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import combinations, count
from math import inf
from typing import Literal

from trivet.system.limits import MAX_DRAW_VALUES
from trivet.verdict.findings import Verdict
from trivet.verdict.labels import Relabelling
from trivet.verdict.look import Contest, Flag, Goal, Look, ailment
from trivet.verdict.parties import Chains, Party, Sampler
from trivet.verdict.repeats import same_draws

MOST_ROUNDS = 16
LEAST_GROWTH, MOST_GROWTH = 1.15, 12
_ROOM, _SPARED_ROOM = 1.06, 1.3  # beyond the forecast. A short round is mostly warm-up, so it gets more
CONFIRMING_ESS = 3000  # fresh draws are at least this good, so that a cause can be told from its rivals
MOST_FLOOR = 0.8  # of the resolution: with more of it down to rounding, draws are of no use


@dataclass
class Outcome:
    verdict: Verdict
    look: Look
    goal: Goal
    flags: set[Flag] = field(default_factory=set)
    suspects: list[str] = field(default_factory=list)
    # Why a difference accuses nobody, or why no difference isn't agreement.
    doubt: Literal["divergences", "shuffled", "copies", "wild", "labels", "margin"] | None = None
    relabelling: Relabelling | None = None


def settle(
    parties: Sequence[Party], goal: Goal, update: Callable[[str], None], anchor: Party | None = None
) -> Outcome:
    """Judge parties that have made their first draws. A flag counts once it recurs in fresh ones, if any."""

    def draw(sampler: Sampler, total: float, *, afresh: bool = False) -> None:
        total = int(min(total, goal.budget, most_draws(sampler)))
        update(f"{sampler.name}: {'confirming on' if afresh else 'going on to'} {total:,} draws")
        sampler.draw(total, afresh=afresh)

    accusation: set[Flag] = set()
    for number in count():
        look = Look(parties, goal.alpha, goal.margin)
        samplers = _samplers(parties) if number < MOST_ROUNDS else []
        totals = {s.name: total for s in samplers if (total := _next_total(s, look, goal, s is anchor))}
        flags = look.flags()
        if any(party.impossible for party in parties):
            return _judged(look, goal)
        confirmed = bool(accusation & flags)
        if totals and not confirmed:
            flags = look.flags(interim=True)
        if not flags and not totals:
            if _are_copies(parties):
                return Outcome("inconclusive", look, goal, doubt="copies")
            settled = not look.unresolved(goal) and not any(map(ailment, parties))
            if settled and any(look.wild()):
                return Outcome("inconclusive", look, goal, doubt="wild")
            return Outcome("agree" if settled else "inconclusive", look, goal)

        suspects = look.suspects(flags) if flags else []
        involved = [s for s in samplers if any(s.name in flag.parties for flag in flags)]
        accused = [s for s in involved if s.name in suspects] or involved
        if confirmed and not suspects and len(parties) > 2 and totals:
            accused = []  # the difference is real, but it takes sharper parties to say whose it is
        elif flags and (confirmed or not accused):
            return _judged(look, goal)
        accusation = flags
        for sampler in samplers:
            if any(sampler is other for other in accused):
                draw(sampler, _confirming_total(sampler, flags), afresh=True)
            elif sampler.name in totals:
                draw(sampler, totals[sampler.name])
    raise AssertionError("unreachable")


def _judged(look: Look, goal: Goal) -> Outcome:
    cautious = look.cautious()
    if not (flags := cautious.flags()):
        return Outcome("inconclusive", look, goal, look.flags(), doubt="shuffled")
    excused = {contest.names for contest in look.contests if contest.down_to_divergences}
    if all(flag.parties in excused for flag in flags):
        return Outcome("inconclusive", look, goal, flags, doubt="divergences")
    return Outcome("disagree", look, goal, flags, cautious.suspects(flags) or look.suspects(flags))


def _are_copies(parties: Sequence[Party]) -> bool:
    """Whether all the parties hold the same draws, so that none checks another."""
    held = [party for party in parties if isinstance(party, Chains)]
    return len(held) == len(parties) > 1 and all(
        same_draws([one.chains, other.chains], [one.summary.margins, other.summary.margins])
        for one, other in combinations(held, 2)
    )


def _samplers(parties: Sequence[Party]) -> list[Sampler]:
    return [party for party in parties if isinstance(party, Sampler) and not party.fixed]


def most_draws(sampler: Sampler) -> int:
    """As many as can be held, or as a costly engine says that it can afford."""
    held = MAX_DRAW_VALUES // len(sampler.engine.parameters)
    return min(held, getattr(sampler.engine, "most_draws", held))


def shortfall(party: Party, contest: Contest, resolution: float) -> float:
    """The multiple of its draws that a party needs, for its contest to reach `resolution`."""
    if contest.floor > MOST_FLOOR * resolution:
        return inf
    partner, allowed = contest.partner(party), (resolution - contest.floor) ** 2
    room = allowed - contest.blur(partner)
    if isinstance(partner, Sampler) or room < allowed / 10:
        room = max(room, allowed / 2)  # the partner will do its half, or else is beyond help
    return contest.blur(party) / room


def _next_total(sampler: Sampler, look: Look, goal: Goal, is_anchor: bool) -> float | None:
    """The number of draws to go on to, or None if the sampler is done."""
    contest, budget = look.sharpest(sampler), min(goal.budget, most_draws(sampler))
    if sampler.count >= 0.98 * budget:
        return None
    enough = goal.enough(contest.first, contest.second)
    spared = (contest.first.spared or contest.second.spared) and not is_anchor
    for resolution in (enough if spared else goal.target, enough):
        growth = _growth(sampler, contest, resolution, goal.surplus * is_anchor)
        hopeless = sampler.count >= budget / 20 and growth * sampler.count > 4 * budget and not is_anchor
        if growth < inf and not hopeless:
            spare = _SPARED_ROOM if sampler.spared else _ROOM
            return sampler.count * min(max(spare * growth, LEAST_GROWTH), MOST_GROWTH) if growth > 1 else None
    return None


def _growth(sampler: Sampler, contest: Contest, resolution: float, surplus: float) -> float:
    growth = shortfall(sampler, contest, resolution)
    if surplus:
        growth = contest.blur(sampler) * surplus / resolution**2
    elif contest.resolution <= resolution:
        growth = 0
    elif contest.blur(contest.partner(sampler)) < 0.9 * (resolution - contest.floor) ** 2 and growth > 0.8:
        growth = max(growth, 1.01)  # nearly there by the forecast, but not by the tests
    return max(growth, 2) if ailment(sampler) and not sampler.divergences else growth


def _confirming_total(sampler: Sampler, flags: set[Flag]) -> float:
    if Flag((sampler.name,), "", "warm-up") in flags:
        return sampler.count  # longer chains would dilute it
    ess = sampler.summary.ess("bulk").min()
    return sampler.count * min(max(CONFIRMING_ESS / ess, 2), MOST_GROWTH)
