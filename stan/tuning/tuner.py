"""The program's tuning and starting points, from a normal model that is close to the real one.

That comes from the rows, and then from a pilot's draws where the model is more than a plain regression.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.model import Model

from .. import bounds
from ..layout import Layout
from ..points import Points
from .approximation import STARTS, Approximation, jitter
from .coefficients import CoefficientTuner
from .effects import EffectTuner
from .least_squares import LeastSquares, NoRows
from .rough_fit import RoughFit


@dataclass(frozen=True)
class Tuning:
    data: dict[str, Any]
    starts: Array  # [point, parameter]
    doubtful: dict[str, tuple[float, float]]  # each SD that may have two modes, and the span of the valley


def tune(model: Model, weights: Array | None, pilot: Array | None = None) -> Tuning:
    """`weights` are those of folded rows, and `pilot` is [draw, parameter]."""
    layout = Layout(model)
    kind = NoRows if model.prior_only else LeastSquares if LeastSquares.suits(layout) else RoughFit
    near = kind(layout, weights, None if pilot is None else Points(model, pilot))
    rng, effects, data = np.random.default_rng(0), EffectTuner(near), layout.no_tuning()
    if weights is not None:
        data |= {"folded": 1, "fold_weights": weights}
    typical = near.numbers | effects.sds
    starts: dict[str, Array] = {}
    for parameter in model.predictors:
        coefficients = CoefficientTuner(near, parameter, effects.centre(parameter))
        data |= coefficients.data()
        typical = coefficients.scales() | typical
        if pilot is None:
            starts |= coefficients.starts(rng)
    data |= effects.data()
    if pilot is not None:
        return Tuning(data, pilot, effects.doubtful)
    starts |= _other_starts(near, typical, rng)
    return Tuning(data, np.column_stack([starts[name] for name in model.parameters]), effects.doubtful)


def _other_starts(
    near: Approximation, typical: dict[str, float], rng: np.random.Generator
) -> dict[str, Array]:
    model = near.model
    fixed = {name: 0.0 for term in model.terms for name in term.cors}
    for term, effects in near.effects.items():
        fixed |= dict(zip(term.effects, effects.ravel(), strict=True))
    if model.ar:
        fixed |= dict(zip(model.ar.coefficients, near.ar, strict=True))
        fixed |= dict.fromkeys(model.ar.errors, 0.0)
    starts = {name: np.full(STARTS, value) for name, value in fixed.items()}
    for name, support in model.scalars.items():
        if name not in starts:
            ends = support.lower, support.upper
            starts[name] = bounds.bounded(
                jitter(rng) + bounds.freed(near.allowed(name, typical[name]), *ends), *ends
            )
    return starts
