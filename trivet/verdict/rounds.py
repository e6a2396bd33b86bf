"""The stopping rule: draw in growing rounds until the verdict is settled or the budget is spent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count

from trivet.limits import MAX_DRAW_VALUES
from trivet.result import Verdict
from trivet.verdict.look import Contest, Flag, Goal, Look, ailment
from trivet.verdict.parties import Party, Sampler

MOST_ROUNDS = 16
LEAST_GROWTH, MOST_GROWTH = 1.15, 12
CONFIRMING_ESS = 3000  # fresh draws are at least this good, so that a cause can be told from its rivals
ANCHOR_MARGIN = 10  # times the ESS needed, for a reference whose error recurs in every run


@dataclass
class Outcome:
    verdict: Verdict
    look: Look
    goal: Goal
    flags: set[Flag] = field(default_factory=set)
    suspects: list[str] = field(default_factory=list)


def settle(
    parties: Sequence[Party], goal: Goal, update: Callable[[str], None], anchor: Party | None = None
) -> Outcome:
    """Judge the parties. A flag counts once it recurs in fresh draws, where there can be any."""

    def draw(sampler: Sampler, total: float, *, afresh: bool = False) -> None:
        total = int(min(total, _budget(sampler, goal)))
        update(f"{sampler.name}: {'confirming on' if afresh else 'going on to'} {total:,} draws")
        sampler.draw(total, afresh=afresh)

    for sampler in _samplers(parties):
        update(f"{sampler.name}: first draws")
        sampler.start()
    accusation: set[Flag] = set()
    for number in count():
        look = Look(parties, goal.alpha)
        samplers = _samplers(parties) if number < MOST_ROUNDS else []
        totals = {s.name: total for s in samplers if (total := _next_total(s, look, goal, s is anchor))}
        flags = look.flags()
        confirmed = bool(accusation & flags)
        if totals and not confirmed:
            flags = look.flags(interim=True)
        if not flags and not totals:
            settled = not look.unresolved(goal) and not any(map(ailment, parties))
            return Outcome("agree" if settled else "inconclusive", look, goal)

        suspects = look.suspects(flags) if flags else []
        involved = [s for s in samplers if any(s.name in flag.parties for flag in flags)]
        accused = [s for s in involved if s.name in suspects] or involved
        if confirmed and not suspects and len(parties) > 2 and totals:
            accused = []  # the difference is real, but it takes sharper parties to say whose it is
        elif flags and (confirmed or not accused):
            return _judged(look.flags(), look, goal)
        accusation = flags
        for sampler in samplers:
            if any(sampler is other for other in accused):
                draw(sampler, _confirming_total(sampler, flags), afresh=True)
            elif sampler.name in totals:
                draw(sampler, totals[sampler.name])
    raise AssertionError("unreachable")


def _judged(flags: set[Flag], look: Look, goal: Goal) -> Outcome:
    excused = {contest.names for contest in look.contests if contest.down_to_divergences}
    if all(flag.parties in excused for flag in flags):
        return Outcome("inconclusive", look, goal, flags)
    return Outcome("disagree", look, goal, flags, look.suspects(flags))


def _samplers(parties: Sequence[Party]) -> list[Sampler]:
    return [party for party in parties if isinstance(party, Sampler) and not party.fixed]


def _budget(sampler: Sampler, goal: Goal) -> int:
    return min(goal.budget, MAX_DRAW_VALUES // len(sampler.engine.parameters))


def shortfall(party: Party, contest: Contest, resolution: float) -> float:
    """The multiple of its draws that a party needs, for its contest to reach `resolution`."""
    partner = contest.partner(party)
    room = resolution**2 - contest.blur(partner)
    if isinstance(partner, Sampler) or room < resolution**2 / 10:
        room = max(room, resolution**2 / 2)  # the partner will do its half, or else is beyond help
    return contest.blur(party) / room


def _next_total(sampler: Sampler, look: Look, goal: Goal, is_anchor: bool) -> float | None:
    """The number of draws to go on to, or None if the sampler is done."""
    contest = look.sharpest(sampler)
    growth = shortfall(sampler, contest, goal.target)
    if is_anchor:
        growth = contest.blur(sampler) * ANCHOR_MARGIN / goal.target**2
    elif contest.resolution <= goal.target:
        growth = 0
    elif contest.blur(contest.partner(sampler)) < 0.9 * goal.target**2 and growth > 0.8:
        growth = max(growth, 1.01)  # nearly there by the forecast, but not by the tests
    if ailment(sampler) and not sampler.divergences:
        growth = max(growth, 2)

    budget = _budget(sampler, goal)
    hopeless = sampler.count >= budget / 20 and growth * sampler.count > 4 * budget and not is_anchor
    if growth <= 1 or hopeless or sampler.count >= 0.98 * budget:
        return None
    return sampler.count * min(max(1.06 * growth, LEAST_GROWTH), MOST_GROWTH)


def _confirming_total(sampler: Sampler, flags: set[Flag]) -> float:
    if Flag((sampler.name,), "", "warm-up") in flags:
        return sampler.count  # longer chains would dilute it
    ess = sampler.summary.ess("bulk").min()
    return sampler.count * min(max(CONFIRMING_ESS / ess, 2), MOST_GROWTH)
