"""The three models of Baldwin and Larson's (2017) ERN study, on synthetic rows.

The posteriors depend on the data only through each sex's count, means, SDs and correlation. The rows
are made to have exactly the study's, so its posteriors are reproduced, though no pointwise figure is.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from trivet.engine import Array

if TYPE_CHECKING:
    from trivet.model import Model

NOTE = (
    "The 81 rows are synthetic. They have each sex's count, means, SDs and correlation in Baldwin and "
    "Larson's (2017) ERN study, and so the same posteriors."
)
FORMULAS = {
    "ern1": "ern_mean ~ 0 + Intercept + anxiety",
    "ern2": "ern_mean ~ 0 + Intercept + anxiety + sex",
    "ern3": "ern_mean ~ 0 + Intercept + anxiety * sex",
}
PRIORS = {"b": "normal(0, 3)", "sigma": "cauchy(0, 2.5)"}


class _Group(NamedTuple):
    """One sex's figures. Each pair is for anxiety, then ERN."""

    size: int
    means: tuple[float, float]
    sds: tuple[float, float]
    correlation: float


_SEXES = (
    _Group(
        22,
        (-0.16054301718379496, -1.0774297209090908),
        (1.301744328985588, 2.1941375149805826),
        -0.4687108270054265,
    ),
    _Group(
        59,
        (0.05986349793294051, -0.9048612644237286),
        (0.8673804374356098, 1.5467800374232232),
        0.00943831591251009,
    ),
)


def rows() -> dict[str, Array]:
    """The synthetic table, by column. It is the same on every call, and describes no real person."""
    rng = np.random.default_rng(2017)
    anxiety, ern = np.vstack([_with_figures(group, rng) for group in _SEXES]).T
    return {
        "ern_mean": ern,
        "anxiety": anxiety,
        "sex": np.repeat([0.0, 1.0], [group.size for group in _SEXES]),
    }


def models() -> list["Model"]:
    """ERN against anxiety; plus sex; plus their interaction."""
    from trivet.model import Model

    return [Model(formula, rows(), priors=PRIORS, name=name) for name, formula in FORMULAS.items()]


def _with_figures(group: _Group, rng: np.random.Generator) -> Array:
    """Normal noise, whitened and then given exactly the group's sample moments."""
    noise = rng.standard_normal((group.size, 2))
    noise -= noise.mean(axis=0)
    white = np.linalg.solve(np.linalg.cholesky(np.cov(noise.T)), noise.T).T
    correlated = white @ np.linalg.cholesky([[1, group.correlation], [group.correlation, 1]]).T
    return correlated * group.sds + group.means
