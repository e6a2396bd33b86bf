"""The factor that an update has too much of, where no slip gives its size."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import scipy
from scipy.special import expit

from trivet.diagnosis.conditionals.slip import Slip, Trial
from trivet.diagnosis.slips import CHECK_THE_SCALE
from trivet.engine import Array

type Term = Callable[[Trial], Array]

LINEAR, SQUARE = "exp({c} × {x})", "exp({c} × {x}^2)"
_OF_ANY: dict[str, Callable[[Array], Array]] = {LINEAR: np.positive, SQUARE: np.square}
_OF_POSITIVE: dict[str, Callable[[Array], Array]] = {"{x}^{c}": np.log, "exp({c} / {x})": np.reciprocal}
_RARITY = 7  # a coefficient that is fitted suits many faults, so it says little for any


def factors(trial: Trial) -> Iterator[tuple[Slip, tuple[tuple[str, str], ...]]]:
    """Each form, fitted, as the end of "samples ...". The causes follow that it suggests if no other fits."""
    positive, real = (trial.variable.support.startswith(kind) for kind in ("positive", "real"))
    for form, function in ((_OF_POSITIVE if positive else {}) | _OF_ANY).items():
        term = partial(Trial.change_in, function=function)
        if (weight := _fitted(trial, term)) is not None:
            text = f"its conditional times {form.format(c=f'{weight:.2g}', x=trial.name)}"
            causes = _suggested(form, weight) if real else ()
            yield Slip(None, text, partial(_with, term, weight), _RARITY), causes
    if (weight := _fitted(trial, _log_ratios)) is not None and weight > -1:
        text = f"its conditional to the power {1 + weight:.3g}, so too {'narrow' if weight > 0 else 'wide'}"
        yield Slip(None, text, partial(_with, _log_ratios, weight), _RARITY), ()


def _suggested(form: str, weight: float) -> tuple[tuple[str, str], ...]:
    if form == LINEAR:
        return (
            ("prior-mean", "A normal prior that has lost its mean does that."),
            ("offset-missing", "An offset that is left out of the predictor does that."),
        )
    scale = "prior-scale", f"A normal prior about 0 with the wrong scale does that. {CHECK_THE_SCALE}"
    missing = "prior-missing", "A normal prior about 0 that never reaches the update does that."
    return (scale, missing) if weight > 0 else (scale,)


def _log_ratios(trial: Trial) -> Array:
    return np.where(np.isfinite(trial.gains), trial.gains - trial.jacobians, 0)


def _with(term: Term, weight: float, trial: Trial) -> Array:
    return trial.gains + weight * term(trial)


def _fitted(trial: Trial, term: Term) -> float | None:
    """Which end of each step was drawn is a logistic regression on the term, with the gain as its offset."""
    changes = term(trial).ravel()
    gains, unit = trial.gains.ravel(), np.quantile(abs(changes), 0.9)
    if not unit > 0:
        return None
    bounded = np.clip(changes / unit, -2, 2)

    def flow(weight: float) -> float:
        return float(expit(gains + weight * changes / unit) @ bounded)

    for reach in (1, 30, 1e4):
        if flow(-reach) < 0 < flow(reach):
            return float(scipy.optimize.brentq(flow, -reach, reach, xtol=1e-4, rtol=1e-4) / unit)
    return None
