"""Test each slip against the draws of the variable whose update is wrong."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from trivet.diagnosis.conditionals import shapes
from trivet.diagnosis.conditionals.arguments import Argument, gains_under, wrong_arguments
from trivet.diagnosis.conditionals.factors import factors
from trivet.diagnosis.conditionals.priors import normal_priors
from trivet.diagnosis.conditionals.slip import Slip, Trial
from trivet.diagnosis.hypothesis import AS_GOOD, MISFIT, OVERLAP
from trivet.diagnosis.readings import Reading
from trivet.diagnosis.search import Violation
from trivet.diagnosis.views import Sweeps, View
from trivet.engine import Array
from trivet.verdict.findings import Cause

_MOST_STEPS, _SCREEN_DRAWS, _MOST_FINALISTS = 6, 300, 5
_LEAST_DRAWS, _MOST_DRAWS = 1200, 30_000
_TELLING = 1.3  # times what chance allows. A lesser violation is fitted by almost any slip
_BEYOND_CHANCE = 4  # times what chance allows
_APPROXIMATION = 0.06  # of the violation may remain
_SHARP = 3.0  # the z that may remain in the test that showed it best
_OVERSPEND = 4  # times its budget, which a first look at the costly slips may take
_NOTABLE = 6  # tests


def explain_update(
    sweeps: Sweeps, violation: Violation, budget: float, *, with_priors: bool
) -> tuple[list[Cause], str | None]:
    """The slips that fit, likeliest first. Failing that, what the update samples, if that is simple.

    Without `with_priors`, slips in priors and Jacobians are left to a search that knows the model.
    """
    if not len(steps := violation.steps[:_MOST_STEPS]):
        return [], None
    wanted = sweeps.per_batch(np.clip(violation.count * sweeps.batches, _LEAST_DRAWS, _MOST_DRAWS))
    afforded = min(wanted, sweeps.per_batch(budget / 2 / (2 * len(steps) + 1)))
    saved = _Evidence(sweeps.view(), steps, max(afforded, min(violation.count, wanted)), budget / 2)
    if saved.unexplained.excess < _TELLING:
        return [], None
    views, description = sweeps.earlier_views(violation.name), None
    for evidence in chain([saved], (_Evidence(view, steps, afforded, budget / 4) for view in views)):
        trial = evidence.trial
        slips = [*shapes.of_a_draw(trial), *wrong_arguments(trial)]
        if with_priors:
            slips += [*shapes.jacobians(trial), *normal_priors(trial), *shapes.weights(trial)]
        forms = [(*form, evidence.score(form[0])) for form in factors(trial)]
        forms = sorted((form for form in forms if form[2] < np.inf), key=lambda form: form[2])
        scored = evidence.scores(slips)
        # There are so many wrong arguments that one may well match a simple factor's size by chance.
        if forms and evidence.unexplained.excess < _BEYOND_CHANCE:
            scored = [entry for entry in scored if not isinstance(entry[1].gains, Argument)]
        if scored and (not forms or scored[0][0] <= forms[0][2] + AS_GOOD):
            return _named(scored)
        if forms and not description:
            rivals = [slip.text for slip, _, score in forms[1:] if score <= forms[0][2] + 2 * AS_GOOD]
            description = f"The update of {violation.name} samples about {forms[0][0].text}."
            if with_priors and forms[0][1] and not rivals:
                return [Cause(id, f"{description} {text}") for id, text in forms[0][1]], None
            description += f" The draws can't tell that from {rivals[0]}." if rivals else ""
    return [], description


def _named(scored: Sequence[tuple[float, Slip]]) -> tuple[list[Cause], str | None]:
    (least, first), best = scored[0], dict[str, Cause]()
    for score, slip in scored:
        if first.id and slip.id and score <= least + AS_GOOD:
            best.setdefault(slip.id, Cause(slip.id, slip.text))
    return list(best.values()), None if first.id else first.text


class _Evidence:
    def __init__(self, view: View, steps: np.ndarray, count: int, budget: float) -> None:
        self.trial, self.count, self.budget = Trial(view, steps, count), count, budget
        self.unexplained = view.read(steps, self.trial.gains)

    def scores(self, slips: Sequence[Slip]) -> list[tuple[float, Slip]]:
        """Of those that fit, best first. A quick look spares most of the costly ones their test."""
        arguments = [slip for slip in slips if isinstance(slip.gains, Argument) and slip.steps is None]
        others = [slip for slip in slips if not any(slip is one for one in arguments)]
        scored = [(self.score(slip), slip) for slip in (*others, *self._finalists(arguments))]
        return sorted((entry for entry in scored if entry[0] < np.inf), key=lambda entry: entry[0])

    def _finalists(self, slips: Sequence[Slip]) -> list[Slip]:
        if not (slips := slips[: int(_OVERSPEND * self.budget / (3 * _SCREEN_DRAWS))]):
            return []
        view, sweeps = self.trial.view, self.trial.sweeps
        trial = Trial(view, self.trial.chosen[:1], sweeps.per_batch(_SCREEN_DRAWS))
        slack = 2 * _APPROXIMATION * view.read(trial.chosen, trial.gains).excess
        misfits = np.full(len(slips), np.inf)
        for at, gains in enumerate(gains_under([slip.gains for slip in slips], trial)):  # type: ignore[misc]
            if _meaningful(gains) and not np.allclose(gains, trial.gains, atol=1e-3, equal_nan=True):
                misfits[at] = view.read(trial.chosen, np.nan_to_num(gains, nan=-np.inf)).excess
        return [slips[at] for at in np.argsort(misfits)[:_MOST_FINALISTS] if misfits[at] < max(1.2, slack)]

    def score(self, slip: Slip) -> float:
        """How badly it fits, where the right conditional fails. It is ∞ if it doesn't fit."""
        trial, before, sweeps = self.trial, self.unexplained, self.trial.sweeps
        if slip.cost:
            steps = trial.chosen if slip.steps is None else slip.steps
            if not len(steps) or slip.cost * _SCREEN_DRAWS > _OVERSPEND * self.budget:
                return np.inf
            # First at a few draws, unless it has been screened already.
            counts = [_SCREEN_DRAWS, self.budget / 2 / slip.cost]
            for count in dict.fromkeys(min(sweeps.per_batch(one), self.count) for one in counts):
                trial = Trial(trial.view, steps, count)
                before = trial.view.read(steps, trial.gains)
                if (after := self._under(slip, trial, before)) is None:
                    return np.inf
        else:
            after = self._under(slip, trial, before)
        if after is None or before.excess < _TELLING:
            return np.inf
        notable = np.argsort(-before.z, axis=None)[:_NOTABLE]
        notable = notable[before.z.flat[notable] > 3]
        slack = _APPROXIMATION * before.z.max()
        if after.z[before.worst] > max(_SHARP, slack):
            return np.inf
        return float((after.z.flat[notable] ** 2).sum() / OVERLAP + slip.rarity)

    @staticmethod
    def _under(slip: Slip, trial: Trial, before: Reading) -> Reading | None:
        """The identities under a slip, if they hold."""
        if not _meaningful(gains := slip.gains(trial)):
            return None
        after = trial.view.read(trial.chosen, np.where(np.isnan(gains), -np.inf, gains))
        slack = _APPROXIMATION * min(before.z.max(), abs(before.mean).max() / np.median(after.error[:, 0]))
        allowed = np.maximum(after.critical(MISFIT, len(after.z)), slack)
        return after if (after.z <= allowed).all() else None


def _meaningful(gains: Array) -> bool:
    """Whether it says anything of nearly every draw. A slip under which no step is taken would fit any."""
    return bool(np.isnan(gains).mean() < 0.05 and (gains > -5).mean() > 0.1)
