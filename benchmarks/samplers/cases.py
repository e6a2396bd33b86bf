"""The models to time: the real data beside the checkout, and generated data."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from trivet.model import Model
from trivet.system import seeds

from .responses import DRAWS, FAMILIES, FIRST, TRIALS, is_first

REAL = Path(__file__).parents[3] / "shared" / "cases"
TARGETS = {
    "Gaussian regression": 15,
    "Student-t, logistic, Poisson and negative binomial regression": 15,
    "Gaussian multilevel": 20,
    "other multilevel": 4,
    "regression in other families": 10,
    "multilevel in other families": 4,
}


@dataclass(frozen=True)
class Generated:
    family: str
    rows: int
    columns: int
    groups: int = 0
    slopes: bool = False

    @property
    def name(self):
        grouping = f"_{self.groups}{'slopes' if self.slopes else 'groups'}" if self.groups else ""
        return f"{self.family}_{self.rows}x{self.columns}{grouping}"

    @classmethod
    def named(cls, name):
        """The case of any such name, or None."""
        parts = re.fullmatch(rf"({'|'.join(DRAWS)})_(\d+)x(\d+)(?:_(\d+)(groups|slopes))?", name)
        return parts and cls(parts[1], int(parts[2]), int(parts[3]), int(parts[4] or 0), parts[5] == "slopes")

    def model(self, seed):
        rng = np.random.default_rng(seeds.derive(seed, self.name))
        predictors = self.columns - 1
        X = rng.standard_normal((self.rows, predictors)) + 0.5 * rng.standard_normal((self.rows, 1))
        eta = 0.5 + X @ rng.standard_normal(predictors) * 0.7 / np.sqrt(predictors)
        data = {f"x{j}": column for j, column in enumerate(X.T)}
        formula = f"y ~ {' + '.join(data)}"
        if self.groups:
            data["g"] = group = rng.permutation(self.rows) % self.groups
            effects = rng.standard_normal((2, self.groups))[:, group]
            eta += 0.7 * effects[0] + 0.4 * self.slopes * effects[1] * X[:, 0]
            formula += " + (1 + x0 | g)" if self.slopes else " + (1 | g)"
        data["y"] = DRAWS[self.family](eta, rng)
        priors = {"b": "normal(0, 2)"}
        if self.family == "distributional":
            formula, priors["b_sigma"] = f"bf({formula}, sigma{formula[1:]})", priors["b"]
        elif self.family == "censored":
            formula, data["last"] = f"y | cens(last){formula[1:]}", 1 * (data["y"] == data["y"].max())
        elif self.family.endswith("_binomial"):
            formula = f"y | trials({TRIALS}){formula[1:]}"
        family = FAMILIES.get(self.family, self.family)
        return Model(formula, data, family=family, priors=priors, name=self.name)


# Peers take half a minute on a multilevel model. So only these have one: the costliest densities, and each
# sort of structure. Any other runs by its name.
_IN_GROUPS = (
    *("gamma", "exgaussian", "cumulative", "categorical", "distributional", "censored"),
    *("zero_inflated_negbinomial", "hurdle_negbinomial"),
)
USUAL = (
    Generated("gaussian", 100, 3),
    Generated("gaussian", 1000, 200),
    Generated("gaussian", 1_000_000, 3),
    Generated("student", 1000, 10),
    Generated("bernoulli", 10_000, 10),
    Generated("poisson", 1000, 50),
    Generated("negbinomial", 1000, 5),
    Generated("gaussian", 5000, 5, 200),
    Generated("bernoulli", 1000, 3, 50),
    Generated("poisson", 300, 3, 30, slopes=True),
    Generated("poisson", 1000, 30, 40),
    *(Generated(family, 500, 5) for family in DRAWS if family not in FIRST),
    *(Generated(family, 600, 4, 30) for family in _IN_GROUPS),
)
LARGE = (
    Generated("gaussian", 100_000, 50),
    Generated("bernoulli", 1000, 200),
    Generated("bernoulli", 10_000, 200),
    Generated("poisson", 100_000, 5),
    Generated("bernoulli", 1_000_000, 3),
    Generated("gaussian", 100_000, 3, 1000),
    Generated("student", 1000, 3, 50),
    Generated("negbinomial", 2000, 5, 100),
)


def fresh(count, seed):
    """Names of cases at random sizes: each family in turn, and every other one in groups."""
    rng = np.random.default_rng(seeds.derive(seed, "fresh"))
    for at in range(count):
        rows = int(100 * 30 ** rng.random())
        columns = int(3 * min(rows / 30, 30) ** rng.random())
        groups = at % 2 * int(8 * (rows / 50) ** rng.random())
        yield Generated(FIRST[at % 5], rows, columns, groups, bool(rng.integers(2))).name


def names(large):
    real = sorted(path.stem for path in REAL.glob("*.toml"))
    return [*real, *(case.name for case in (USUAL + LARGE if large else USUAL))]


def load(name, seed):
    generated = Generated.named(name)
    return generated.model(seed) if generated else Model.from_file(REAL / f"{name}.toml")


def kind(model):
    if not is_first(model):
        return list(TARGETS)[4 + bool(model.terms)]
    return list(TARGETS)[2 * bool(model.groups) + (model.family != "gaussian")]
