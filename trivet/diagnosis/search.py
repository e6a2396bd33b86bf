"""Find whose full conditional a sampler's draws violate, in as few evaluations of the density as will do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from trivet.diagnosis.identities import SHIFT, WIDTH, score_flows
from trivet.diagnosis.posterior import Posterior
from trivet.diagnosis.readings import OWN, Reading
from trivet.diagnosis.space import Scale
from trivet.diagnosis.views import Sweeps, View
from trivet.names import stem

PLAIN = 2.2  # times what chance allows: enough to rank the variables, and to tell causes apart
_BUDGET = 3  # times the posterior's quick number of evaluations
_FIRST_DRAWS, _GROWTH = 600, 3
_OPEN_SHARE = 0.3  # of the budget is spent on every column. After that, the least suspect are dropped
_LEAST_LIVE, _MOST_VIEWED, _MOST_COMPARED = 3, 8, 5  # columns; columns in another view; variables
_LISTED = 0.5  # of the leader's size. Less than that may be no more than the leader's effect on it


@dataclass(frozen=True)
class Violation:
    """A variable whose draws don't follow its full conditional."""

    reading: Reading
    steps: np.ndarray  # that show it best. There are none where only scores could
    count: int  # draws of each batch that it took
    size: float
    cleared: bool = False  # whether it does follow it, given earlier values of other variables

    @property
    def name(self) -> str:
        return self.reading.name


def violations(posterior: Posterior, sweeps: Sweeps) -> list[Violation]:
    """The largest first."""
    live, found = np.arange(len(sweeps.columns)), []
    if posterior.scores:  # one gradient reads every coordinate, so it says where steps are worth taking
        scored = [one for one in _scored(posterior, sweeps) if one.excess > 1]
        tied = {one.name for one in posterior.variables if one.kind == "tied"}
        found = [Violation(one, live[:0], 0, one.size) for one in scored if one.name in tied]
        names = sweeps.stems[sweeps.columns]
        wanted = np.isin(names, [one.name for one in scored]) | sweeps.space.whole[sweeps.columns]
        live = live[(wanted | (not scored)) & ~np.isin(names, list(tied))]
    found += _stepped(sweeps, live, _BUDGET * posterior.evaluations) if len(live) else []
    found.sort(key=lambda one: -one.size)
    if len(set(sweeps.stems)) > 1:
        found = [_in_its_turn(sweeps, one, posterior.evaluations) for one in found[:_MOST_COMPARED]]
    return sorted(found, key=lambda one: (one.cleared, -one.size))


def leading(found: Sequence[Violation]) -> list[Violation]:
    return [one for one in found if not one.cleared and one.size >= _LISTED * found[0].size]


def _stepped(sweeps: Sweeps, live: np.ndarray, budget: float) -> list[Violation]:
    view, names = sweeps.view(), sweeps.stems[sweeps.columns]
    count = sweeps.per_batch(min(_FIRST_DRAWS, budget / (2 * len(live) + 1)))
    while True:
        gains, found, suspicion = view.gains(live, count), [], np.zeros(len(live))
        for name in dict.fromkeys(names[live].tolist()):
            own = names[live] == name
            reading = view.read(live[own], gains[:, :, own])
            suspicion[own] = np.maximum(reading.excesses[: own.sum()], 0.9 * reading.excesses[-1])
            if reading.excess > 1:
                best = np.argsort(-reading.excesses[: own.sum()], kind="stable")
                found.append(Violation(reading, live[own][best], count, reading.size))
        left = (budget - view.evaluations) / sweeps.batches
        if count == sweeps.length or any(one.reading.excess > PLAIN for one in found):
            return found
        wanted = min(_GROWTH * count, sweeps.length)
        if view.evaluations + sweeps.batches * (wanted - count) * (2 * len(live) + 1) > _OPEN_SHARE * budget:
            affordable = int(left / (sweeps.length - count) / 2)
            kept = max(affordable, len(live) // 2, _LEAST_LIVE, int((suspicion > 1).sum()))
            live = np.sort(live[np.argsort(-suspicion, kind="stable")[:kept]])
        more = min(wanted - count, int(left / (2 * len(live) + 1)))
        if more < min(count / 4, wanted - count):
            return found
        count += more


def _in_its_turn(sweeps: Sweeps, violation: Violation, budget: float) -> Violation:
    """Read it again as its update saw the other variables, which clears one that only follows a wrong one."""
    steps = violation.steps[:_MOST_VIEWED]
    if not len(steps):
        return violation
    count = min(violation.count, sweeps.per_batch(budget / 2 / (2 * len(steps) + 1)))

    def read(view: View) -> Reading:
        return view.read(steps, view.gains(steps, count))

    saved = read(sweeps.view())
    at = saved.worst
    for view in sweeps.earlier_views(violation.name):
        seen = read(view)
        fall = abs(saved.mean[at]) - abs(seen.mean[at])
        if fall > max(abs(saved.mean[at]) / 3, 2.5 * np.hypot(saved.error[at], seen.error[at])):
            size = min(violation.size, violation.size * seen.size / max(saved.size, 1e-12))
            violation = replace(violation, size=size, cleared=seen.excess <= 1)
        if violation.cleared:
            break
    return violation


def _scored(posterior: Posterior, sweeps: Sweeps) -> list[Reading]:
    assert posterior.scores
    rows = sweeps.rows((), 0, sweeps.per_batch(min(posterior.evaluations, 2e6 / len(sweeps.stems))))
    found = posterior.scores(rows.reshape(-1, rows.shape[-1]))
    coordinates, gradient = (
        part.reshape(*rows.shape[:2], -1) for part in (found.coordinates, found.gradient)
    )
    owners, scale = np.array([stem(name) for name in found.owners]), Scale(coordinates)
    typical = np.quantile(abs(np.nan_to_num(found.gradient)), 0.68, axis=0)
    lengths = np.minimum(1 / np.maximum(typical, 1e-300), scale.spread)
    flows = score_flows(coordinates, gradient * lengths, lengths, scale)
    terms = np.zeros((*flows.shape[:3], OWN))
    terms[..., [SHIFT, WIDTH]] = flows
    errors = replace(sweeps.errors, columns=len(owners))
    parts = {name: np.flatnonzero(owners == name) for name in dict.fromkeys(owners.tolist())}
    return [
        Reading.of(name, own, terms[:, :, own].mean(axis=1), terms[:, :, own], errors)
        for name, own in parts.items()
    ]
