"""An outcome in words, and as the `ModelResult` that reports are drawn from."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from math import ceil, floor, isfinite, log10
from typing import Any

import numpy as np

from trivet.errors import listing
from trivet.result import Difference, ModelResult
from trivet.verdict.differences import heavy_tailed
from trivet.verdict.look import LEAST_ESS, Contest, Look, ailment
from trivet.verdict.parties import Chains, Party, Sampler
from trivet.verdict.repeats import same_stream
from trivet.verdict.rounds import Outcome, shortfall

_LISTED = 300  # differences for each pair of parties
_ALWAYS_LISTED = 30  # parameters
_CUT = {"q2.5": 0.025, "q97.5": 0.975, "median": 0.5}
_PHRASE = {
    "mean": "mean of",
    "sd": "SD of",
    "q2.5": "2.5% quantile of",
    "q97.5": "97.5% quantile of",
    "median": "median of",
    "spread": "spread of",
    "correlation": "rank correlation of",
}


def model_result(name: str, outcome: Outcome) -> ModelResult:
    look = outcome.look
    found = [one for contest in look.contests for one in _differences(contest)]
    found.sort(key=lambda one: -abs(one.value) / one.band)
    sentence = {"agree": _agreement, "disagree": _disagreement, "inconclusive": _doubt}[outcome.verdict]
    return ModelResult(
        name=name,
        sentence=sentence(outcome, found),
        engines={party.name: party.result() for party in look.parties},
        verdict=outcome.verdict,
        resolution=round_up(look.resolution, 3),
        suspects=tuple(outcome.suspects),
        differences=tuple(found),
        notes=tuple(dict.fromkeys(_notes(look))),
    )


def round_up(value: float, digits: int = 2) -> float:
    if not isfinite(value) or value <= 0:
        return value
    unit = 10.0 ** (floor(log10(value)) + 1 - digits)
    return float(f"{ceil(value / unit - 1e-9) * unit:.{digits}g}")


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def agreement(names: Sequence[str], resolution: float) -> str:
    return (
        f"Agree: {joined(names)} match within Monte Carlo error, at a resolution of {round_up(resolution):g} "
        "(a difference of that many posterior SDs would have been caught)."
    )


def _agreement(outcome: Outcome, _found: Sequence[Difference]) -> str:
    look = outcome.look
    return " ".join([agreement([party.name for party in look.parties], look.resolution), *_twins(look)])


def _twins(look: Look) -> Iterator[str]:
    for first, second in combinations([party for party in look.parties if isinstance(party, Chains)], 2):
        if same_stream(first.chains[0], second.chains[0]):
            yield f"But {first.name} and {second.name} hold the same draws, so neither checks the other."


def _reached(look: Look) -> str:
    if look.resolution > 2:
        return "No useful resolution was reached (coarser than 2 posterior SDs)."
    return f"The resolution reached was {round_up(look.resolution):g}."


def _disagreement(outcome: Outcome, found: Sequence[Difference]) -> str:
    look, suspects = outcome.look, outcome.suspects
    if suspects:
        lead = f"{joined(suspects)} {'is' if len(suspects) == 1 else 'are'} off."
    else:
        involved = [p.name for p in look.parties if any(p.name in flag.parties for flag in outcome.flags)]
        lead = f"{joined(involved)} differ, and nothing shows which is right."
    return f"Disagree: {lead} {_evidence(look, found)} {_reached(look)}"


def _evidence(look: Look, found: Sequence[Difference]) -> str:
    real = [one for one in found if one.significant]
    if not real:
        party = next(party for party in look.parties if look.starts_far(party))
        return _far_start(party)
    # A reader can act on a parameter, so one is named even where the log-likelihood is further off.
    worst = min(real, key=lambda one: one.quantity == "log-likelihood")
    return (
        f"Against {worst.other}, the {_PHRASE[worst.statistic]} {worst.quantity} in {worst.party} differs by "
        f"{worst.text}, {abs(worst.value) / worst.band:.1f} times what Monte Carlo error allows."
    )


def _doubt(outcome: Outcome, found: Sequence[Difference]) -> str:
    look = outcome.look
    if outcome.flags:
        diverging = [party.name for party in look.parties if party.reference and party.divergences]
        return (
            f"Inconclusive: {joined(diverging)} had divergences, so this difference accuses nobody. "
            f"{_evidence(look, found)} More draws won't settle it: choose other --engines, or firmer priors. "
            f"{_reached(look)}"
        )
    unresolved = look.unresolved(outcome.goal)
    ailing = [party for party in look.parties if ailment(party)]
    if ailing:
        party = ailing[0]
        contest, ruled_out = look.sharpest(party), "no difference was found, but none is ruled out,"
        why = f"since {party.name} {ailment(party)}"
    else:
        contest = max(unresolved, key=lambda contest: contest.resolution)
        party = max(contest.first, contest.second, key=contest.blur)
        ruled_out = f"differences of {round_up(contest.resolution):g} posterior SDs or more are ruled out,"
        limit = contest.tests.quantity[contest.resolutions.argmax()]
        why = f"but not smaller ones: {party.name} has too few effective draws of {limit}"
    enough = outcome.goal.enough(contest.first, contest.second)
    return f"Inconclusive: {ruled_out} {why}. {_reached(look)} {_remedy(party, contest, enough)}"


def _remedy(party: Party, contest: Contest, enough: float) -> str:
    if party.stored:
        return f"Store {party.name} again with --resolution {enough:g}, or ask for a coarser one."
    if party.summary.constant.all():
        return "More draws of a stuck chain won't settle it."
    ess = party.summary.ess("bulk").min()
    # A small ESS is often an overestimate, so the advice leaves more room.
    growth = max(shortfall(party, contest, enough), 1) * (3 if ess < LEAST_ESS else 1.5)
    needed = round_up(party.count * growth)
    advice = (
        f"About {needed:,.0f} draws in all, in place of {party.count:,}, should reach the {enough:g} needed"
    )
    if party.divergences:
        return f"{advice}, once the divergences are dealt with."
    if isinstance(party, Sampler) and not party.fixed:
        return f"{advice}: raise --budget, or accept a coarser --resolution."
    return f"{advice}."


def _far_start(party: Party) -> str:
    assert party.transient
    return (
        f"{party.name} starts {party.transient.distance:,.0f} SDs from where {party.transient.parameter} "
        f"settles, as if warm-up were kept: drop it with --burn {party.transient.burn}."
    )


def _notes(look: Look) -> Iterator[str]:
    for party in look.parties:
        yield from (f"{party.name}: {note}" for note in party.notes)
        if party.divergences:
            yield f"{party.name} had {party.divergences:,} divergences in {party.count:,} draws."
        if isinstance(party, Chains) and party.copies:
            seed = " It seems to ignore its seed." if isinstance(party, Sampler) else ""
            yield f"{party.name} repeats the same chain, so the copies were left out.{seed}"
        if look.starts_far(party):
            yield _far_start(party)
    contest = min(look.contests, key=lambda contest: contest.resolution)
    first_summary, second_summary = contest.first.summary, contest.second.summary
    names = np.array(first_summary.names)
    if heavy := names[heavy_tailed(first_summary, second_summary)].tolist():
        yield f"Heavy tails, so judged on ranks and not on mean and SD: {listing(heavy)}."
    for party in look.parties:
        moves = np.any([~other.summary.constant for other in look.parties], axis=0)
        if stuck := names[party.summary.constant & moves].tolist():
            yield f"Constant in {party.name}, but not in every party: {listing(stuck)}."
    if constant := names[np.all([party.summary.constant for party in look.parties], axis=0)].tolist():
        yield f"Constant in every party, so compared by equality: {listing(constant)}."


def _differences(contest: Contest) -> Iterator[Difference]:
    if contest.first is contest.second:
        return
    tests = contest.tests
    extra = np.isin(tests.statistic, ("median", "spread")) & (tests.blur.sum(axis=1) == 0)
    shown = np.flatnonzero(~extra | (contest.excess > 1))
    leading = [name for name in contest.first.summary.names if "[" not in name][:_ALWAYS_LISTED]
    always = shown[np.isin(tests.quantity[shown], [*leading, "log-likelihood"])]
    for at in np.union1d(always, shown[np.argsort(-contest.excess[shown])][:_LISTED]):
        quantity, value = str(tests.quantity[at]), float(tests.value[at])
        statistic: Any = str(tests.statistic[at])
        band = float(contest.critical[at] * tests.error[at])
        yield Difference(
            *contest.names, quantity, statistic, value, band, _size(contest, quantity, statistic, value)
        )


def _size(contest: Contest, quantity: str, statistic: str, value: float) -> str:
    if statistic == "mean":
        return f"{value:+.3g} SD" if abs(value) >= 1 else f"{value:+.3f} SD"
    if statistic == "sd":
        return f"{np.expm1(value):+.1%}" if value < 1 else f"a factor of {np.exp(value):.3g}"
    if statistic == "correlation":
        return f"{value:+.3f}"
    points = f"{100 * value:+.2g} points of share"
    if statistic not in _CUT or quantity not in contest.first.summary.names:
        return points
    row, first, second = (
        contest.first.summary.names.index(quantity),
        contest.first.summary,
        contest.second.summary,
    )
    unit = (second.quantile(0.93)[row] - second.quantile(0.07)[row]) / 2.95  # a normal's SD
    shift = first.quantile(_CUT[statistic])[row] - second.quantile(_CUT[statistic])[row]
    return f"{shift / unit:+.2g} SD" if shift and unit else points
