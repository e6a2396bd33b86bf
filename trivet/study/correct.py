"""Correct samplers, of every kind that must not be accused."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import trivet
from trivet.engine import Array, load
from trivet.model import Model
from trivet.result import Result
from trivet.study import walks
from trivet.study.gibbs import HALF_CAUCHY, LOG_WALK, Gibbs, Switches
from trivet.study.models import random_regression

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
    result = trivet.check(model, engines=[engine], seed=seed, **options)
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
        result = trivet.compare({"user": mine, "other": theirs}, seed=seed, alpha=alpha)
        return Trial(
            result, list(np.stack([*mine.values()], axis=-1)), lambda: np.stack([*truth.values()], axis=-1)[0]
        )


_STICKY = Gibbs(Switches(proposal=HALF_CAUCHY))
_WALKING = Gibbs(Switches(proposal=LOG_WALK, walk=True))
_ANTITHETIC = Gibbs(Switches(overrelax=-0.85))
_SKEWED, _HEAVY, _DISCRETE = (
    ("gamma", "lognormal"),
    ("student3", "cauchy", "pareto"),
    ("poisson", "rare", "coin"),
)

KINDS: Mapping[str, Regression | Walk] = {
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
}
