"""Faults planted in trivet's own engines, on models where NUTS would be spared if they went unseen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np
from scipy.special import expit

from trivet.engine import Array, Run, load
from trivet.harness import check
from trivet.harness.engines import DEFAULT_ENGINES
from trivet.model import Model, Prior
from trivet.report.result import Result

_PRIOR_SD, _SLOPE = 3.0, "b_x"


@cache
def model_of(seed: int, grouped: bool) -> Model:
    rng, rows = np.random.default_rng(seed), 60
    x, z, g = *rng.standard_normal((2, rows)), np.arange(rows) % 12
    table, priors = {"x": x, "z": z, "g": g}, {"b": f"normal(0, {_PRIOR_SD})"}
    if grouped:
        y = rng.poisson(np.exp(1.5 + 0.3 * x + rng.normal(0, 0.6, 12)[g]))
        return Model("y ~ x + (1 | g)", table | {"y": y}, family="poisson", priors=priors)
    y = rng.binomial(1, expit(0.5 * x - 0.5 * z))
    return Model("y ~ x + z", table | {"y": y}, family="bernoulli", priors=priors)


@cache
def _built(name: str, model: Model) -> Any:
    return load(name)(model)


@dataclass(frozen=True)
class _Posterior:
    mean: Array
    sd: Array
    along: Array  # how each parameter follows the slope, for one SD of it
    at: int


@cache
def _posterior(model: Model) -> _Posterior:
    draws, at = _built("handrolled", model).sample([1], 400_000).draws[0], model.parameters.index(_SLOPE)
    sd = draws.std(axis=0)
    free = np.array([model.supports[name].lower == -np.inf for name in model.parameters])
    return _Posterior(draws.mean(axis=0), sd, free * np.cov(draws.T)[at] / sd[at], at)


class _Moved:
    """The hand-written sampler, with the slope's draws moved. The rest follow, which hides it best."""

    def __init__(self, move: Callable[[Array], Array], model: Model) -> None:
        self._engine, self._move, self._known = _built("handrolled", model), move, _posterior(model)
        self.parameters, self.versions = self._engine.parameters, self._engine.versions

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        run, known = self._engine.sample(seeds, samples, warmup), self._known
        standard = ((run.draws - known.mean) / known.sd)[..., [known.at]]
        return replace(run, draws=run.draws + self._move(standard) * known.along)


def _in_draws(move: Callable[[float, Array], Array], size: float) -> dict[str, Any]:
    return {"handrolled": partial(_Moved, partial(move, size))}


def _in_density(name: str, size: float) -> dict[str, Any]:
    """Moving the slope's normal prior tilts the posterior, whose mean then moves by `size` SDs."""

    def engine(model: Model) -> Any:
        known = _posterior(model)
        prior = Prior("normal", (size * _PRIOR_SD**2 / known.sd[known.at], _PRIOR_SD))
        return load(name)(model.replace(priors=dict(model.priors) | {_SLOPE: prior}))

    return {name: engine}


PLANTED: Mapping[str, Callable[[float], dict[str, Any]]] = {
    "nothing": lambda size: {},
    "handrolled: a mean": partial(_in_draws, lambda size, z: size + 0 * z),
    "handrolled: an SD": partial(_in_draws, lambda size, z: -size * z),
    # An interval's end has three times the unit of a mean.
    "handrolled: an interval's end": partial(_in_draws, lambda size, z: -3 * size * np.clip(z - 0.96, 0, 1)),
    "pymc: its density": partial(_in_density, "pymc"),
    "stan: its density": partial(_in_density, "stan"),
}


def check_planted(name: str, size: float, model: Model, seed: int) -> Result:
    engines = {one: partial(_built, one) for one in DEFAULT_ENGINES} | PLANTED[name](size)
    return check(model, engines=engines, seed=seed, diagnose=False)
