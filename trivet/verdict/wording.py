"""An outcome in words, and as the `ModelResult` that reports are drawn from."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from math import comb

import numpy as np

from trivet.errors import listing
from trivet.names import stem
from trivet.verdict.advice import remedy, round_up
from trivet.verdict.dependence_tests import screened_names
from trivet.verdict.differences import blurred
from trivet.verdict.equivalence import furthest
from trivet.verdict.findings import JOINT, STATISTICS, Comparison, Difference, ModelResult
from trivet.verdict.look import WILD, Contest, Look, ailment
from trivet.verdict.margin_tests import MarginTests, heavy_tailed
from trivet.verdict.margins import Margins
from trivet.verdict.parties import Chains, Party, Sampler
from trivet.verdict.rounds import MOST_FLOOR, Outcome
from trivet.verdict.rows import SHUFFLE_DISCOUNT

_LISTED = 300  # differences for each pair of parties
_ALWAYS_LISTED = 30  # parameters
_ROUTINE = ("mean", "sd", "q2.5", "q97.5", "correlation")  # listed even where they show nothing
_WHOLE = ("log-likelihood", "log density")  # quantities of a whole draw
_CUT = {"q2.5": 0.025, "q97.5": 0.975, "median": 0.5}


def model_result(name: str, outcome: Outcome) -> ModelResult:
    """Its sentence has yet to give its scope, which `scoped` adds once that is all known."""
    look = outcome.look
    found = [one for contest in look.contests for one in _differences(contest)]
    found.sort(key=lambda one: -abs(one.value) / one.band)
    margin = look.margin if len(look.parties) > 1 else None
    if outcome.verdict == "agree" and margin:
        bound = min(round_up(furthest(look).bound), margin)
        sentence = (
            f"Agree: {joined([party.name for party in look.parties])} match within the margin of {margin:g} "
            f"(every difference is shown to be under {bound:g}, which on a mean is in posterior SDs)."
        )
    elif outcome.verdict == "agree":
        sentence = agreement([party.name for party in look.parties], look.resolution)
    else:
        sentence = (_disagreement if outcome.verdict == "disagree" else _doubt)(outcome, found)
    notes, scope = list(_notes(look)), list(_pairs_left_out(look))
    if turned := {p.name: p.turned for p in look.parties if p.turned}:
        arrays = dict.fromkeys(stem(name) for names in turned.values() for name in names)
        scope.insert(0, f"up to the signs of the basis behind {joined(list(arrays))}")
        notes += [
            f"{party}: Shown with the opposite sign: {listing(names, len(names))}. In R, rounding decides "
            "which way each column of a smooth's basis points, and either way gives the same curve."
            for party, names in turned.items()
        ]
    if relabelling := outcome.relabelling:
        scope.insert(0, f"up to the labels of {joined(relabelling.names)}")
        where = "within a party" if relabelling.switches else "between the parties"
        notes.append(
            f"The components' labels switch {where}, so each draw's components were put in increasing "
            f"order of {relabelling.key_name}. They are shown so here."
        )
    return ModelResult(
        name=name,
        sentence=sentence,
        engines={party.name: party.result() for party in look.parties},
        verdict=outcome.verdict,
        resolution=round_up(look.resolution, 3),
        suspects=tuple(outcome.suspects),
        differences=tuple(found),
        notes=tuple(dict.fromkeys(notes)),
        scope=tuple(scope),
        margin=margin,
        comparisons=tuple(
            Comparison(one.names, round_up(one.resolution, 3))
            for one in look.contests
            if one.first is not one.second
        ),
    )


def scoped(
    result: ModelResult, compared: Sequence[str] = (), not_compared: Sequence[str] = ()
) -> ModelResult:
    """Put what the verdict is limited to at the start of its sentence."""
    scope = result.scope
    if not_compared and compared:
        total = len(compared) + len(not_compared)
        scope = (f"comparing only {len(compared):,} of {total:,} parameters ({listing(compared, 3)})", *scope)
    elif not_compared:
        scope = ("with no parameter that all the parties have", *scope)
    sentence = result.sentence.replace(":", "".join(f", {clause}" for clause in scope) + ":", 1)
    return replace(result, sentence=sentence, scope=scope, not_compared=tuple(not_compared))


def _pairs_left_out(look: Look) -> Iterator[str]:
    count = len(look.parties[0].summary.names)
    screened = max(len(screened_names(c.first.summary, c.second.summary)) for c in look.contests)
    measured = min(len(party.summary.pairs.names) for party in look.parties)
    if count > 1 and screened < 2 and not measured:
        yield "comparing each parameter by itself, but not how they vary together"
    elif 0 < screened < count:
        yield f"with dependence screened among only {screened:,} of the {count:,} parameters"
    elif not screened and measured < comb(count, 2):
        yield f"with only {measured:,} of the {comb(count, 2):,} pairs compared"


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def agreement(names: Sequence[str], resolution: float) -> str:
    return (
        f"Agree: {joined(names)} match within Monte Carlo error, at a resolution of {round_up(resolution):g} "
        "(a difference of that many posterior SDs would have been caught)."
    )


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
    if party := next((party for party in look.parties if party.impossible), None):
        return f"Disagree: {lead} {_impossible(party)}"
    return f"Disagree: {lead} {_evidence(look, found)} {_reached(look)}"


def _impossible(party: Party) -> str:
    found = party.impossible
    assert found
    side = "below" if found.furthest < found.bound else "above"
    return (
        f"{found.parameter} can't be {side} {found.bound:g}, but {round(found.share * party.count):,} of the "
        f"{party.count:,} draws in {party.name} are, as far as {found.furthest:.3g}."
    )


def _evidence(look: Look, found: Sequence[Difference]) -> str:
    real = [one for one in found if one.significant]
    if not real:
        party = next(party for party in look.parties if look.starts_far(party))
        return _far_start(party)
    # A reader can act on a parameter's mean or SD, so one is named even where another is further off.
    worst = min(real, key=lambda one: (one.quantity in _WHOLE, one.statistic not in _ROUTINE))
    if constant := _constant(look, worst):
        return constant
    allows = (
        f"the margin of {look.margin:g} and Monte Carlo error allow"
        if look.margin
        else "Monte Carlo error allows"
    )
    return (
        f"Against {worst.other}, the {STATISTICS[worst.statistic]} of {worst.quantity} in {worst.party} "
        f"differs by {worst.text}, {abs(worst.value) / worst.band:.1f} times what {allows}."
    )


def _digits(margin: Margins) -> int:
    """Enough to show a mean to a tenth of its SD."""
    return 2 + int(np.log10(1 + np.nan_to_num(abs(margin.mean[0]) / margin.sd[0])))


def _constant(look: Look, found: Difference) -> str | None:
    """A difference in words, where it is that of a parameter which never moves."""
    sides = [party for party in look.parties if party.name in (found.party, found.other)]
    if found.quantity not in sides[0].summary.names:
        return None
    margins = [party.summary.margins.take([found.quantity]) for party in sides]
    if not any(one.constant[0] for one in margins):
        return None
    first, second = (
        f"is always {one.mean[0]:.12g} in {party.name}"
        if one.constant[0]
        else f"has the mean {one.mean[0]:.{_digits(one)}g} and the SD {one.sd[0]:.2g} in {party.name}"
        for party, one in zip(sides, margins, strict=True)
    )
    return f"{found.quantity} {first}, but {second}."


def _doubt(outcome: Outcome, found: Sequence[Difference]) -> str:
    look = outcome.look
    everyone = joined([party.name for party in look.parties])
    match outcome.doubt:
        case "divergences":
            diverging = [party.name for party in look.parties if party.reference and party.divergences]
            return (
                f"Inconclusive: {joined(diverging)} had divergences, so this difference accuses nobody. "
                f"{_evidence(look, found)} More draws won't settle it: choose other --engines, or firmer "
                f"priors. {_reached(look)}"
            )
        case "shuffled":
            shuffled = joined([party.name for party in look.parties if party.order.shuffled])
            return (
                f"Inconclusive: the rows of {shuffled} show no autocorrelation, so they may be shuffled or "
                f"resampled, and this difference wouldn't stand on 1 in {SHUFFLE_DISCOUNT} of them. "
                f"{_evidence(look, found)} To settle it, give the chains apart and in the order drawn "
                "(from RStan, as.array(fit) and not extract(fit)). If the draws really are independent, "
                f"give four or more runs as chains, or {SHUFFLE_DISCOUNT} times as many."
            )
        case "copies":
            return (
                f"Inconclusive: {everyone} hold the same draws, so neither checks the other. "
                "Compare runs that were made apart, with different seeds."
            )
        case "wild":
            party, name = next(look.wild())
            return (
                f"Inconclusive: a few draws of {name} in {party.name} lie over {WILD} times further out than "
                "any of the other party's. They are too few to test on ranks, and too far out to pass over. "
                "Look at those draws, or take ten times as many."
            )
        case "margin":
            return _undecided(look)
        case "labels":
            assert outcome.relabelling
            return (
                f"Inconclusive: {everyone} match only once those labels are swapped. If they number a "
                f"mixture's components, say so with --exchangeable '{','.join(outcome.relabelling.names)}'. "
                "If their order means something, the parties differ."
            )
    if ailing := [party for party in look.parties if ailment(party)]:
        party = ailing[0]
        contest, ruled_out = look.sharpest(party), "no difference was found, but none is ruled out,"
        why = f"since {party.name} {ailment(party)}"
    else:
        contest = max(look.unresolved(outcome.goal), key=lambda contest: contest.resolution)
        if contest.floor > MOST_FLOOR * outcome.goal.enough(contest.first, contest.second):
            return _too_rounded(contest)
        party = max(contest.first, contest.second, key=contest.blur)
        ruled_out = f"differences of {round_up(contest.resolution):g} posterior SDs or more are ruled out,"
        limit = str(contest.tests.quantity[contest.resolutions.argmax()])
        limit = f"the pair {limit.replace(' ~ ', ' and ')}" if " ~ " in limit else limit
        why = f"but not smaller ones: {party.name} has too few effective draws of {limit}"
    return f"Inconclusive: {ruled_out} {why}. {_reached(look)} {remedy(party, contest, outcome.goal)}"


def _undecided(look: Look) -> str:
    """What is shown to be neither inside the margin nor outside it."""
    (contest, at, size, bound), margin = furthest(look), look.margin or 0
    if at < 0 or contest.floor > MOST_FLOOR * margin:
        return _too_rounded(contest)
    tests, party = contest.measured, max(contest.first, contest.second, key=contest.blur)
    error, shown = bound - size, abs(tests.z[at]) > contest.critical[at]
    # A size that chance explains may well be 0. Twice the room covers the noise of the next run.
    growth = (2 * error / max(abs(margin - size * shown), 1e-9)) ** 2 * (1 if shown else 2)
    more = "a larger --budget" if isinstance(party, Sampler) and not party.fixed else "more draws"
    short = [
        one.name for one in (contest.first, contest.second) if contest.blur(one) > contest.blur(party) / 4
    ]
    advice = (
        f"About {round_up(max(growth, 2)):g} times the draws of {joined(short)} should settle it"
        if growth < 100
        else f"It lies so near the margin that even {more} may not settle it"
    )
    unit = "posterior SDs" if tests.statistic[at] == "mean" else "in the margin's units"
    return (
        f"Inconclusive: the {STATISTICS[tests.statistic[at]]} of {tests.quantity[at]} differs by about "
        f"{size:.2g} {unit} between {joined(contest.names)}, and perhaps by {round_up(bound):g}, "
        f"so it is shown to be neither inside the margin of {margin:g} nor outside it. {advice}."
    )


def _too_rounded(contest: Contest) -> str:
    tests = MarginTests(contest.first.summary.margins, contest.second.summary.margins)
    at = tests.coarseness.argmax()
    steps = tests.typical_steps[:, at]
    return (
        f"Inconclusive: no difference was found, but {contest.names[steps.argmax()]} holds {tests.names[at]} "
        f"only in steps of {steps.max():.2g}, which is {tests.coarseness[at]:.2g} posterior SDs. "
        "More draws won't settle it: save them with more digits."
    )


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
            plural = "s" * (party.divergences > 1)
            yield f"{party.name} had {party.divergences:,} divergence{plural} in {party.count:,} draws."
        if isinstance(party, Chains) and party.copies:
            seed = " It seems to ignore its seed." if isinstance(party, Sampler) else ""
            yield f"{party.name} repeats the same chain, so the copies were left out.{seed}"
        if look.starts_far(party):
            yield _far_start(party)
        yield from _order_notes(party)
    contest = min(look.contests, key=lambda contest: contest.resolution)
    first, second = contest.first.summary.margins, contest.second.summary.margins
    names = np.array(first.names)
    if heavy := names[heavy_tailed(first, second)].tolist():
        yield f"Heavy tails, so judged on ranks and not on mean and SD: {listing(heavy)}."
    if hidden := blurred(contest.first.summary, contest.second.summary):
        yield f"Not compared, as the draws have too few digits for it: {listing(hidden)}."
    for party in look.parties:
        moves = np.any([~other.summary.margins.constant for other in look.parties], axis=0)
        if stuck := names[party.summary.margins.constant & moves].tolist():
            yield f"Constant in {party.name}, but not in every party: {listing(stuck)}."
    if constant := names[np.all([party.summary.margins.constant for party in look.parties], axis=0)].tolist():
        yield f"Constant in every party, so compared by equality: {listing(constant)}."


def _order_notes(party: Party) -> Iterator[str]:
    name, order = party.name, party.order
    if order.interleaved > 1:
        yield f"The rows of {name} are {order.interleaved:,} chains taking turns, so they were taken apart."
    if order.transposed:
        yield f"The chains of {name} each follow on from the last, so its axes were read as [draw, chain]."
    if order.duplicated > 1:
        distinct = party.count / order.duplicated
        yield f"{name} has duplicate rows, as from resampling, so it is worth about {distinct:,.0f} draws."
    if order.discount > 1:
        yield (
            f"The chains of {name} differ {order.discount:.2g} times more than their rows suggest, as if "
            "each were shuffled, so its ESS was divided by that."
        )
    elif order.shuffled and party.chain_count == 1:
        yield (
            f"{name} is one chain with no autocorrelation. If its rows were shuffled, its ESS is too high "
            "and the resolution too fine."
        )


def _differences(contest: Contest) -> Iterator[Difference]:
    if contest.first is contest.second:
        return
    tests = contest.tests
    routine = np.isin(tests.statistic, _ROUTINE) | (tests.blur.sum(axis=1) > 0)
    shown = np.flatnonzero(routine | (contest.excess > 1))
    leading = [name for name in contest.first.summary.names if "[" not in name][:_ALWAYS_LISTED]
    always = shown[np.isin(tests.quantity[shown], [*leading, *_WHOLE])]
    for at in np.union1d(always, shown[np.argsort(-contest.excess[shown])][:_LISTED]):
        quantity, value = str(tests.quantity[at]), float(tests.value[at])
        statistic = str(tests.statistic[at])
        band = float(contest.critical[at] * tests.error[at] + tests.allowance[at])
        yield Difference(
            *contest.names, quantity, statistic, value, band, _size(contest, quantity, statistic, value)
        )


def _size(contest: Contest, quantity: str, statistic: str, value: float) -> str:
    if statistic == "mean":
        return f"{value:+.3g} SD" if abs(value) >= 1 else f"{value:+.3f} SD"
    if statistic == "sd":
        return f"{np.expm1(value):+.1%}" if value < 1 else f"a factor of {np.exp(value):.3g}"
    if statistic in JOINT:
        return f"{value:+.3f}"
    share = f"{float(f'{100 * value:.2g}'):+g}% of the draws"
    if statistic not in _CUT or quantity not in contest.first.summary.names:
        return share
    first, second = contest.first.summary.margins, contest.second.summary.margins
    row = first.names.index(quantity)
    unit = second.width[row]
    shift = first.quantile(_CUT[statistic])[row] - second.quantile(_CUT[statistic])[row]
    return f"{shift / unit:+.2g} SD" if shift and unit else share
