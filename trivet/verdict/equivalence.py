"""The verdict under an acceptance margin: agreement takes every difference to be shown inside it.

A difference outside the margin is found as any other is, with the margin as an allowance on each test.
Agreement is by two one-sided tests of each statistic. All must pass, so they need no correction for their
number (an intersection-union test).
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from trivet.engine import Array
from trivet.verdict.look import Contest, Goal, Look, ailment
from trivet.verdict.parties import Party, Sampler
from trivet.verdict.rounds import Outcome, most_draws, settle

FALSE_AGREEMENT = 0.01  # at most, where a difference lies on the margin's edge
_STAGES = (0.8, 0.4, 0.2, 0.1)  # the resolutions that samplers draw towards in turn, as shares of the margin
_WORTH_MORE = 0.15  # a sampler's share of the squared error, below which its draws change nothing


class Reach(NamedTuple):
    """The statistic that could be furthest out, in the resolution's units."""

    contest: Contest
    at: int
    size: float  # as measured
    bound: float  # what it is shown to be within


def settle_within(
    parties: Sequence[Party], goal: Goal, update: Callable[[str], None], anchor: Party | None = None
) -> Outcome:
    """Draw in stages until the margin decides, or no party can sharpen it. The stages share both errors."""
    assert goal.margin
    stages = _STAGES if any(isinstance(party, Sampler) for party in parties) else _STAGES[:1]
    for share in stages:
        resolution = min(share * goal.margin, goal.resolution or 1)
        stage = replace(goal, alpha=goal.alpha / len(stages), resolution=resolution)
        outcome = replace(settle(parties, stage, update, anchor), goal=goal)
        if outcome.verdict == "disagree" or outcome.doubt:
            return outcome
        look = outcome.look
        if any(map(ailment, parties)):
            return replace(outcome, verdict="inconclusive")
        reach = furthest(look)
        if reach.bound < goal.margin:
            if any(look.wild()):
                return replace(outcome, verdict="inconclusive", doubt="wild")
            sharp = not (goal.resolution and look.unresolved(goal))
            return replace(outcome, verdict="agree" if sharp else "inconclusive")
        if not any(_could_help(party, reach.contest, goal) for party in parties):
            break
    return replace(outcome, verdict="inconclusive", doubt="margin")


def furthest(look: Look) -> Reach:
    """Over every pair of parties. A test that sets no resolution counts once it shows a difference."""
    looks = len(_STAGES) if any(isinstance(party, Sampler) for party in look.parties) else 1
    reaches = []
    for contest in look.contests:
        sizes, bounds = _bounds(contest, FALSE_AGREEMENT / looks)
        at = int(bounds.argmax()) if len(bounds) else -1
        reaches.append(Reach(contest, at, *((sizes[at], bounds[at]) if len(bounds) else (0.0, np.inf))))
    return max(reaches, key=lambda reach: reach.bound)


def _bounds(contest: Contest, level: float) -> tuple[Array, Array]:
    tests = contest.measured
    sizes = abs(tests.value) / tests.error * tests.unit
    errors = tests.unit * tests.inflation(contest.margin)
    bounds = sizes + tests.allowance / tests.error * tests.unit - stdtrit(tests.df, level) * errors
    counted = (tests.blur.sum(axis=1) > 0) | (abs(tests.z) > contest.critical)
    return sizes, np.where(counted, bounds + tests.floor, 0)


def _could_help(party: Party, contest: Contest, goal: Goal) -> bool:
    if not isinstance(party, Sampler) or party.fixed or party.name not in contest.names:
        return False
    share = contest.blur(party) / max(contest.blur(party) + contest.blur(contest.partner(party)), 1e-300)
    return share > _WORTH_MORE and party.count < 0.98 * min(goal.budget, most_draws(party))
