"""Which of a sampler's updates are wrong, by the best route that its target allows."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from trivet.diagnosis.conditionals import explain_update
from trivet.diagnosis.identities import POSITION, SHIFT, SKEW, WIDTH, taking_turns
from trivet.diagnosis.posterior import Posterior
from trivet.diagnosis.readings import OWN, Errors
from trivet.diagnosis.reweighting import culprit_by_regression
from trivet.diagnosis.search import PLAIN, Violation, leading, violations
from trivet.diagnosis.space import Space
from trivet.diagnosis.views import Sweeps
from trivet.engine import Array
from trivet.errors import TrivetError, listing
from trivet.names import stem
from trivet.runner import columns_of
from trivet.verdict.findings import Cause
from trivet.verdict.look import Goal
from trivet.verdict.parties import CHAINS, Chains, Sampler
from trivet.verdict.rounds import most_draws

_MOST_COLUMNS, _LEAST_EVALUATIONS = 48, 200  # the second is for each column
_MORE = 2  # times the draws so far, which a live sampler is asked for once if they don't settle it
_ENOUGH = 0.75 * PLAIN


@dataclass(frozen=True)
class Evidence:
    suspect: Chains
    chains: Sequence[Array]  # the suspect's, without warm-up
    sample: Sequence[Array]  # of a program's reference
    excess: Mapping[str, float]  # of the quantities that are off, furthest first
    goal: Goal

    def covers(self, posterior: Posterior) -> bool:
        """Whether the draws have all of the posterior's own parameters."""
        own = columns_of(posterior.variables)
        return self.suspect.summary.names[: len(own)] == own


@dataclass(frozen=True)
class Updates:
    symptom: str  # what the conditionals show, or why they show nothing
    culprits: tuple[str, ...] = ()
    causes: tuple[Cause, ...] = ()
    account: str | None = None  # of what the first culprit samples, where no cause fits


def wrong_updates(posterior: Posterior, evidence: Evidence, *, explained: bool) -> Updates:
    """If the fault is `explained` already, this only looks for where it lies."""
    if not evidence.covers(posterior):
        return Updates("It takes draws of every parameter to tell whose update is wrong.")
    space, suspect = Space(posterior.variables), evidence.suspect
    off = [part for quantity in evidence.excess for part in quantity.split(" ~ ")]
    places = {name: place for place, name in enumerate(space.columns)}
    first = [places[name] for name in dict.fromkeys(off) if name in places]
    if (most := min(posterior.evaluations // _LEAST_EVALUATIONS, _MOST_COLUMNS)) < min(len(places), 4):
        return Updates("The density is too costly to read each full conditional.")
    columns = taking_turns(list(map(stem, space.columns)), np.ones(len(places), bool), most, first)
    inflation = suspect.order.discount * suspect.order.caution
    errors = Errors(float(suspect.summary.ess("bulk")[columns].min()), len(columns), inflation)
    if posterior.log_density:
        return _by_the_density(posterior, evidence, space, columns, errors, explained)
    name = evidence.sample and culprit_by_regression(space, columns, evidence.chains, evidence.sample, errors)
    if not name:
        return Updates("With no density, nothing shows whose update is wrong.")
    return Updates(
        f"Given the other parameters, {name} isn't distributed as it is in the reference.", (name,)
    )


def _by_the_density(
    posterior: Posterior,
    evidence: Evidence,
    space: Space,
    columns: np.ndarray,
    errors: Errors,
    explained: bool,
) -> Updates:
    suspect, log_density = evidence.suspect, posterior.log_density
    assert log_density

    def search(chains: Sequence[Array], errors: Errors) -> tuple[Sweeps, list[Violation]]:
        sweeps = Sweeps(space, log_density, chains, columns, errors, suspect.summary.margins.rounding)
        return sweeps, violations(posterior, sweeps)

    chains = evidence.chains
    sweeps, found = search(chains, errors)
    unclear = not any(one.reading.excess > _ENOUGH and not one.cleared for one in found)
    if unclear and not explained and (more := _more_draws(evidence)):
        more = [suspect.relabel(chain) for chain in more] if suspect.relabel else more
        growth = 1 + sum(map(len, more)) / sum(map(len, chains))
        sweeps, found = search([*chains, *more], replace(errors, ess=errors.ess * growth))
    if len(found) > 1 and all(one.cleared for one in found):
        text = (
            f"Each of {listing([one.name for one in found])} follows its conditional only given the others' "
            "values from the sweep before. Give each update the newest value of every other parameter, and "
            "save all parameters from the same sweep."
        )
        return Updates(text, causes=(Cause("dependence", text),))
    if not (leaders := leading(found)):
        return Updates(
            "No full conditional is shown to be wrong, as when a mode has the wrong weight, or the fault is "
            "small beside the draws."
        )
    names = [one.name for one in leaders]
    if explained:
        return Updates(_symptom(sweeps, leaders), tuple(names))
    account = None
    for one in leaders[:2]:  # between two that are as wrong, a slip that fits decides
        causes, said = explain_update(sweeps, one, posterior.evaluations, with_priors=not posterior.model)
        account = said if one is leaders[0] else account
        if causes and (one is leaders[0] or not account):
            return Updates("", tuple(dict.fromkeys([one.name, *names])), tuple(causes))
    return Updates(_symptom(sweeps, leaders), tuple(names), account=account)


def _more_draws(evidence: Evidence) -> list[Array]:
    sampler = evidence.suspect
    if not isinstance(sampler, Sampler) or sampler.fixed or sampler.copies:
        return []
    wanted = min(_MORE * sampler.count, min(evidence.goal.budget, most_draws(sampler)) - sampler.count)
    burn = max(len(all) - len(kept) for all, kept in zip(sampler.chains, evidence.chains, strict=True))
    if wanted >= sampler.count / 2 and not burn:
        with suppress(TrivetError):  # the verdict stands without them
            return list(
                sampler.run(CHAINS, sampler.own_length or int(wanted / CHAINS / sampler.harvest)).draws
            )
    return []


def _symptom(sweeps: Sweeps, leaders: Sequence[Violation]) -> str:
    reading = leaders[0].reading
    row, test = reading.worst
    # An identity's mean is the flow that would put the draws right, so its sign is the opposite of theirs.
    low = reading.mean[row, test] > 0
    if not len(leaders[0].steps):
        how = "don't follow it"
    elif test >= OWN:
        other = sweeps.space.columns[sweeps.columns[(test - OWN) % len(sweeps.columns)]]
        how = f"depend on {other} otherwise than it does"
    else:
        how = {
            SHIFT: f"are too {'low' if low else 'high'}",
            WIDTH: f"are too {'wide' if low else 'narrow'}",
            POSITION: f"are too {'narrow' if low else 'wide'}",
            SKEW: "have another shape",
        }[test]
    one = row < len(reading.columns) and len(leaders[0].steps)
    name = sweeps.space.columns[reading.columns[row]] if one else reading.name
    text = f"Held against its full conditional, the draws of {name} {how}."
    if others := [one.name for one in leaders[1:]]:
        text += f" The draws of {listing(others)} are off too, as happens when they share an update."
    return text
