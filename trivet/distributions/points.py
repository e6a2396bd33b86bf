"""Points at which to compare densities."""

import numpy as np

from trivet.engine import Array
from trivet.model import Model, Support


def spread_of_points(model: Model, rng: np.random.Generator, count: int) -> Array:
    """Points on the data's scale, where the likelihood is moderate enough for the priors to show."""
    located = model.located_response
    centre, spread = (0.0, 1.0) if located is None else (located.mean(), float(located.std() or 1))

    def normal(sd: float) -> Array:
        return rng.normal(0, sd, count)

    def size(column: Array) -> float:
        return float(np.sqrt(np.mean(column**2))) or 1.0

    def inside(support: Support) -> Array:
        if np.isfinite(support.upper):
            return support.lower + (support.upper - support.lower) * rng.uniform(0.1, 0.9, count)
        return support.lower + np.exp(1 + normal(1)) if np.isfinite(support.lower) else normal(1)

    columns = {name: inside(support) for name, support in model.scalars.items()}
    columns |= {name: spread * np.exp(normal(0.7)) for name in ("sigma", *model.hyperscales)}
    for parameter, predictor in model.predictors.items():
        scale = spread if parameter == "mu" else 1.0
        for name, column in zip(predictor.coefficients, predictor.X.T, strict=True):
            columns[name] = normal(scale / size(column) / np.sqrt(len(predictor.coefficients)))
        for term in predictor.groups:
            sds = [scale / size(column) / 2 for column in term.Z.T]
            columns |= {name: sd * np.exp(normal(0.5)) for name, sd in zip(term.sds, sds, strict=True)}
            columns |= {name: rng.uniform(-0.9, 0.9, count) / (len(sds) - 1) for name in term.cors}
            columns |= {name: normal(sds[at % len(sds)]) for at, name in enumerate(term.effects)}
    if "b_Intercept" in columns:
        columns["b_Intercept"] += centre
    return np.column_stack([columns[name] for name in model.parameters])
