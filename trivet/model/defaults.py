"""brms 2.23's default priors, some of which depend on the response."""

from math import ceil, floor

import numpy as np

from trivet.model.priors import Prior
from trivet.model.variables import Floats


def default_priors(family: str, y: Floats, offset: Floats | None) -> dict[str, Prior]:
    """The default for each class of parameter."""
    location, scale = 0.0, 2.5
    if family not in ("bernoulli", "binomial"):
        linked = np.log(np.where(y == 0, 0.1, y)) if family in ("poisson", "negbinomial") else y
        median = float(np.median(linked))
        scale = max(scale, _round_to_tenth(1.4826 * float(np.median(np.abs(linked - median)))))
        location = _round_to_tenth(median) - (0 if offset is None else float(offset.mean()))
    spread = Prior("student_t", (3, 0, scale))
    return {
        "b": Prior("flat"),
        "Intercept": Prior("student_t", (3, float(f"{location:.15g}"), scale)),
        "sd": spread,
        "cor": Prior("lkj", (1,)),
        "sigma": spread,
        "nu": Prior("gamma", (2, 0.1)),
        "shape": Prior("inv_gamma", (0.4, 0.3)),
    }


def _round_to_tenth(value: float) -> float:
    """R's round(value, 1), which settles near-ties differently from Python's."""
    tenths = floor(10 * value)
    down, up = tenths / 10, ceil(10 * value) / 10
    below, above = value - down, up - value
    return down if below < above or (below == above and tenths % 2 == 0) else up
