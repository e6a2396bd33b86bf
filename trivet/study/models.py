"""Made-up regressions for the study's samplers."""

from collections.abc import Mapping
from functools import lru_cache

import numpy as np

from trivet.engine import Array
from trivet.model import Model

WEAK = {"b": "normal(0, 30)", "sigma": "cauchy(0, 2.5)"}


def regression(
    predictors: Array, y: Array, priors: Mapping[str, str] = WEAK, lead: str = "0 + Intercept"
) -> Model:
    columns = {f"x{number}": column for number, column in enumerate(predictors.T, 1)}
    return Model(f"y ~ {' + '.join([lead, *columns])}", {"y": y, **columns}, priors=priors)


def orthogonal(rows: int, columns: int, seed: int) -> tuple[Array, Array]:
    """Predictors and a residual with mean 0 and SD 1, all exactly uncorrelated."""
    noise = np.random.default_rng(seed).standard_normal((rows, columns + 1))
    basis = np.linalg.qr(np.column_stack([np.ones(rows), noise]))[0][:, 1:] * np.sqrt(rows)
    return basis[:, :-1], basis[:, -1]


@lru_cache(maxsize=64)
def random_regression(
    seed: int, parameters: int | None = None, rows: int | None = None, centred: bool = False
) -> Model:
    """Correlated predictors of mixed scales, the first of them 0/1, and priors that matter."""
    rng = np.random.default_rng(seed)
    slopes = (parameters or int(rng.integers(3, 7))) - 2
    rows = rows or int(rng.integers(25, 150)) + 3 * slopes
    shared = 0.5 / np.sqrt(slopes) * rng.standard_normal((rows, 1))
    offsets = rng.uniform(-1, 1, slopes) / np.sqrt(slopes)
    predictors = (rng.standard_normal((rows, slopes)) + shared + offsets) * rng.lognormal(0, 0.5, slopes)
    predictors[:, 0] = rng.permutation(rows) < 0.4 * rows
    y = (
        rng.normal(0, 2)
        + predictors @ rng.normal(0, 1, slopes)
        + rng.lognormal(0.5, 0.6) * rng.standard_normal(rows)
    )
    prior = f"normal(0, {rng.choice([0.5, 2, 3, 5])})"
    priors = {"b": prior, "sigma": f"cauchy(0, {rng.choice([1, 2.5, 5])})"}
    if centred:
        return regression(predictors, y, priors | {"Intercept": prior}, lead="1")
    return regression(predictors, y, priors)


@lru_cache(maxsize=1)
def uncentred_quadratic(seed: int) -> Model:
    rng = np.random.default_rng(seed)
    year = np.arange(1980.0, 2021)
    y = 0.01 * (year - 2000) ** 2 + rng.standard_normal(len(year))
    return Model("y ~ year + I(year^2)", {"y": y, "year": year})
