"""Rough sizes and starting values, from the response alone. They decide speed, and never the posterior."""

import math
from typing import NamedTuple

import numpy as np

from trivet import model as records
from trivet.engine import Array
from trivet.model import FAMILIES, Model

from ..families import LINKS


class Guess(NamedTuple):
    eta: float
    unit: float  # a change in η that one row can just about notice


def _typical_response(model: Model) -> tuple[float, float]:
    """Mu's likely value, and the rows' spread around it."""
    family, y = FAMILIES[model.family], model.y
    support = family.parameters[0].support
    if support.upper == 1:
        shares = y if model.trials is None else y / np.maximum(model.trials, 1)
        mean = float(np.clip(shares.mean(), 0.02, 0.98))
        return mean, math.sqrt(mean * (1 - mean))
    if support.lower == 0 or family.log_scale:
        positive = y[y > 0] if (y > 0).any() else np.ones(1)
        y = np.log(positive) if family.log_scale else positive
    spread = float(
        np.std(y - model.offset if model.offset is not None and model.located_response is y else y)
    )
    return float(y.mean()), spread or 1.0


def guess_parameters(model: Model) -> dict[str, float]:
    """A value for each of the family's parameters."""
    mean, spread = _typical_response(model)
    shape = mean**3 / spread**2 if model.family == "inverse.gaussian" else 1.0
    usual = {"mu": mean, "sigma": spread, "beta": spread / 2, "nu": 7.0, "shape": shape, "phi": 3.0}
    parameters = FAMILIES[model.family].parameters
    return {one.name: usual.get(one.name, min(1.0, one.support.upper / 3)) for one in parameters}


def guess_predictors(model: Model) -> dict[str, Guess]:
    family, values, guesses = FAMILIES[model.family], guess_parameters(model), {}
    for name, predictor in model.predictors.items():
        if family.joint_link and name in model.means:
            guesses[name] = Guess(0.0, 1.0)
            continue
        support, value, link = family.parameter(name).support, values[name], LINKS[predictor.link].roughly
        spread = (value - support.lower) * (1 - value if support.upper == 1 else 1)
        if support.lower == -math.inf:
            spread = _typical_response(model)[1]
            if records.LINKS[predictor.link].support.upper == 1:
                value, spread = min(max(value, 0.05), 0.95), min(spread, 0.25)
            elif predictor.link != "identity":
                value = (value if predictor.link == "inverse" else max(value, spread / 10)) or spread
                spread = min(spread, abs(value))
        nudge = spread if predictor.link == "identity" else 1e-3 * spread
        guesses[name] = Guess(link(value), abs(link(value + nudge) - link(value)) * spread / nudge or spread)
    return guesses


def guess_thresholds(model: Model) -> Array:
    counts = np.bincount(model.y.astype(int), minlength=len(model.categories) + 1)[1:] + 0.5
    shift = 0.0 if model.offset is None else model.offset.mean()
    return shift + np.array(list(map(LINKS[model.link].roughly, counts.cumsum()[:-1] / counts.sum())))
