"""Correct samplers, of every kind that must not be accused."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np

from trivet.engine import Array, Engine, load
from trivet.harness import check, compare
from trivet.model import Model
from trivet.report.result import Result
from trivet.study import foreign, walks
from trivet.study.gibbs import HALF_CAUCHY, LOG_WALK, Gibbs, Switches
from trivet.study.models import random_regression, uncentred_quadratic
from trivet.study.posteriors import RIGHT, Named, draw

MODELS = 8  # for each kind, in one study


@dataclass(frozen=True)
class Trial:
    """One check, with the draws that it judged and some from the right posterior."""

    result: Result
    chains: list[Array]
    truth: Callable[[], Array]


def check_sampler(
    sampler: Callable[..., Array],
    model: Model,
    seed: int,
    shape: tuple[int, int] | None = None,
    **options: Any,
) -> Trial:
    """Check a sampler that can draw more or, given a `shape`, only that many chains and draws of it."""
    engine = "handrolled" if model.groups else "exact"
    chains: list[Array] = []

    def recording(model: Model, samples: int, rng: np.random.Generator) -> Array:
        chains.append(sampler(model, samples, rng))
        return chains[-1]

    if shape:
        rng = np.random.default_rng(seed)
        draws = np.array([recording(model, shape[1], rng) for _ in range(shape[0])])
        options["draws"] = dict(zip(model.parameters, draws.transpose(2, 0, 1), strict=True))
    else:
        options["sampler"] = recording
    result = check(model, engines=[engine], seed=seed, **options)
    judged = chains[-result.models[0].engines["user"].chains :]
    return Trial(result, judged, lambda: _truth(model, engine))


_truths: dict[str, Array] = {}


def _truth(model: Model, engine: str) -> Array:
    if model.fingerprint not in _truths:
        _truths[model.fingerprint] = load(engine)(model).sample([1], 100_000).draws[0, ::5, :10].copy()
    return _truths[model.fingerprint]


@dataclass(frozen=True)
class Regression:
    """A Gibbs sampler, judged against the exact posterior by `check`."""

    weight: float  # its share of the runs
    sampler: Gibbs
    shape: tuple[int, int] | None = None
    parameters: int | None = None
    rows: int | None = None

    @property
    def can_draw(self) -> bool:
        return self.shape is None

    def trial(self, study_seed: int, seed: int, alpha: float) -> Trial:
        model = random_regression(study_seed * MODELS + seed % MODELS, self.parameters, self.rows)
        sampler = self.sampler if self.sampler.own_seed is None else replace(self.sampler, own_seed=seed)
        return check_sampler(sampler, model, seed, self.shape, alpha=alpha)


@dataclass(frozen=True)
class Walk:
    """Random walks on awkward targets, set against each other or against independent draws by `compare`."""

    weight: float
    targets: tuple[str, ...]
    shape: tuple[int, int]
    can_draw = False

    def trial(self, study_seed: int, seed: int, alpha: float) -> Trial:
        rng = np.random.default_rng(seed)
        mine = walks.walk(self.targets, *self.shape, rng)
        truth = walks.independent(self.targets, 20_000, rng)
        theirs = truth if seed % 2 else walks.walk(self.targets, *self.shape, rng)
        return compare_draws(mine, theirs, truth, seed, alpha)


@dataclass(frozen=True)
class Foreign:
    """Draws in another program's form, set against four plain chains by `compare`."""

    weight: float
    form: foreign.Form
    posteriors: tuple[str, ...]
    can_draw = False

    def trial(self, study_seed: int, seed: int, alpha: float) -> Trial:
        rng = np.random.default_rng(seed)
        posterior = RIGHT[rng.choice(self.posteriors)]
        truth = draw(posterior, 4, 5000 if posterior.normals < 10 else 1000, 0, rng)
        return compare_draws(self.form(posterior, rng), truth, truth, seed, alpha)


@dataclass(frozen=True)
class Rounded:
    """Exact draws of collinear coefficients, whose log-likelihood feels their last digits."""

    weight: float
    can_draw = False

    def trial(self, study_seed: int, seed: int, alpha: float) -> Trial:
        def saved(model: Model, samples: int, rng: np.random.Generator) -> Array:
            draws = _exact(model).sample([int(rng.integers(2**31))], samples).draws[0]
            return foreign.to_digits(draws, 4 + seed % 5)

        return check_sampler(saved, uncentred_quadratic(study_seed), seed, (4, 5000), alpha=alpha)


@lru_cache(maxsize=1)
def _exact(model: Model) -> Engine:
    return load("exact")(model)


def compare_draws(mine: Named, theirs: Named, truth: Named, seed: int, alpha: float) -> Trial:
    def matrix(draws: Named) -> Array:
        return np.concatenate([values.reshape(*values.shape[:2], -1) for values in draws.values()], axis=-1)

    result = compare({"user": mine, "other": theirs}, seed=seed, alpha=alpha)
    return Trial(result, list(matrix(mine)), lambda: np.concatenate(list(matrix(truth))))


_STICKY = Gibbs(Switches(proposal=HALF_CAUCHY))
_WALKING = Gibbs(Switches(proposal=LOG_WALK, walk=True))
_ANTITHETIC = Gibbs(Switches(overrelax=-0.85))
_SKEWED, _HEAVY, _DISCRETE = (
    ("gamma", "lognormal"),
    ("student3", "cauchy", "pareto"),
    ("poisson", "rare", "coin"),
)
_CURVED = ("normal", "funnel", "banana", "mean and scale")

KINDS: Mapping[str, Regression | Walk | Foreign | Rounded] = {
    "systematic scan": Regression(12, Gibbs()),
    "random scan": Regression(3, Gibbs(Switches(random_scan=True))),
    "antithetic": Regression(4, _ANTITHETIC),
    "thinned": Regression(4, Gibbs(Switches(proposal=LOG_WALK, thin=5))),
    "sticky": Regression(1.5, _STICKY),
    "Metropolis, omitting a constant": Regression(1.5, _WALKING),
    "ignoring its seed": Regression(4, Gibbs(own_seed=0)),
    "7 rows: skewed and heavy-tailed": Regression(4, Gibbs(), parameters=3, rows=7),
    "20 parameters": Regression(1.5, Gibbs(), parameters=20),
    "100 parameters": Regression(0.4, Gibbs(), parameters=100),
    "100 parameters, 4 × 1,000": Regression(1.5, Gibbs(), (4, 1000), parameters=100),
    "systematic scan, 4 × 1,000": Regression(8, Gibbs(), (4, 1000)),
    "systematic scan, 2 × 100": Regression(5, Gibbs(), (2, 100)),
    "antithetic, 4 × 1,000": Regression(4, _ANTITHETIC, (4, 1000)),
    "Metropolis, 4 × 2,000": Regression(5, _WALKING, (4, 2000)),
    "sticky, 1 × 2,000": Regression(6, _STICKY, (1, 2000)),
    "sticky, 4 × 2,000": Regression(8, _STICKY, (4, 2000)),
    "sticky, one long chain of 100,000": Regression(4, _STICKY, (1, 100_000)),
    "skewed, 4 × 1,000": Walk(4, _SKEWED, (4, 1000)),
    "skewed, 4 × 20,000": Walk(3, _SKEWED, (4, 20_000)),
    "heavy-tailed, 4 × 1,000": Walk(4, _HEAVY, (4, 1000)),
    "heavy-tailed, 4 × 20,000": Walk(4, _HEAVY, (4, 20_000)),
    "discrete, 4 × 1,000": Walk(5, _DISCRETE, (4, 1000)),
    "discrete, 4 × 20,000": Walk(3, _DISCRETE, (4, 20_000)),
    "emcee, flattened": Foreign(4, foreign.flat_emcee, _CURVED),
    "a few chains, interleaved": Foreign(2, foreign.interleaved, _CURVED),
    "resampled particles": Foreign(3, foreign.particles, _CURVED),
    "shuffled rows": Foreign(3, foreign.shuffled, _CURVED),
    "shuffled Metropolis": Foreign(2, foreign.shuffled_metropolis, _CURVED),
    "shuffled within chains": Foreign(2, foreign.shuffled_chains, _CURVED),
    "many short chains": Foreign(3, foreign.short_chains, _CURVED),
    "rounded to a few digits": Foreign(3, foreign.rounded, (*_CURVED, "slab", "group SD")),
    "rounded, with the log-likelihood": Rounded(2),
    "mixture with other labels": Foreign(2, foreign.other_labels, ("mixture",)),
    "curved dependence": Foreign(4, foreign.chains, (*_CURVED[1:], "wave", "product")),
    "point masses and long tails": Foreign(3, foreign.chains, ("rare slab", "slab", "group SD")),
    "40 to 200 parameters": Foreign(0.6, foreign.chains, ("40 parameters", "sum to zero", "200 parameters")),
}
