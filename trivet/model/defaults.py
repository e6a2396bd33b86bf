"""brms 2.23's default priors, some of which depend on the response."""

from math import ceil, floor

import numpy as np

from trivet.model.families import LINKS, Family
from trivet.model.predictor import Predictor
from trivet.model.priors import Prior
from trivet.model.variables import Floats


def default_priors(family: Family, y: Floats, mu: Predictor) -> dict[str, Prior]:
    """The default for each class of parameter."""
    location, scale = 0.0, 2.5
    if of_response := LINKS["log" if family.log_scale else mu.link].of_response:
        linked = of_response(y)
        median = float(np.median(linked))
        scale = max(scale, _round_to_tenth(1.4826 * float(np.median(np.abs(linked - median)))))
        location = _round_to_tenth(median) - (0 if mu.offset is None else float(mu.offset.mean()))
    spread = Prior("student_t", (3, 0, scale))
    return {
        "b": Prior("flat"),
        "Intercept": Prior("student_t", (3, float(f"{location:.15g}"), scale)),
        "sd": spread,
        "cor": Prior("lkj", (1,)),
        **{parameter.name: parameter.prior or spread for parameter in family.parameters[1:]},
    }


def _round_to_tenth(value: float) -> float:
    """R's round(value, 1), which settles near-ties differently from Python's."""
    tenths = floor(10 * value)
    down, up = tenths / 10, ceil(10 * value) / 10
    below, above = value - down, up - value
    return down if below < above or (below == above and tenths % 2 == 0) else up
