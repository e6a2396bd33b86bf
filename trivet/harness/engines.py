"""Engines as parties: which ones take part, and binding them to a model."""

import platform
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from trivet import distributions
from trivet.draws import parse_names
from trivet.engine import Engine, HasMarginals, load
from trivet.errors import InputError, UnsupportedModelError
from trivet.model import Model, ModelLike, as_model
from trivet.runtime import version
from trivet.verdict.parties import Likelihood, Party, Sampler, exact_party

DEFAULT_ENGINES = ("handrolled", "pymc", "stan")
_LIKELIHOOD_TERMS = 2e7  # draws × rows

type Update = Callable[[str], None]
type Factory = Callable[[Model], Engine]
type Choice = str | Sequence[str] | Mapping[str, Factory] | None


@dataclass(frozen=True)
class Lineup:
    """The engines that were asked for. An optional one joins where it applies."""

    factories: Mapping[str, Any]
    optional: tuple[str, ...] = ()

    @classmethod
    def of(cls, engines: Choice) -> "Lineup":
        if engines is None:
            return cls({name: load(name) for name in (*DEFAULT_ENGINES, "exact")}, ("exact",))
        if isinstance(engines, Mapping):
            return cls(engines)
        return cls({name: load(name) for name in parse_names(engines)})

    def samplers(self, model: Model, seed: int, update: Update) -> list[Sampler]:
        """Set up every engine. One that can't run is an error, never a check on fewer engines."""
        samplers = []
        for name, factory in self.factories.items():
            update(f"{name}: setting up")
            try:
                samplers.append(bind(name, factory, model, seed))
            except UnsupportedModelError:
                if name not in self.optional:
                    raise
        return samplers


def bind(name: str, factory: Factory, model: Model, seed: int) -> Sampler:
    start = time.perf_counter()
    engine = factory(model)
    seconds = time.perf_counter() - start
    return Sampler(
        name, engine=engine, seed=seed, likelihood=likelihood_of(model), setup_seconds=seconds, reference=True
    )


def as_party(sampler: Sampler) -> Party:
    return exact_party(sampler) if isinstance(sampler.engine, HasMarginals) else sampler


def likelihood_of(model: Model) -> Likelihood:
    """The number of draws that it is evaluated at falls with the rows, unless their sums will do."""
    from_sums = distributions.has_sufficient_sums(model)
    most = 50_000 if from_sums else int(min(max(_LIKELIHOOD_TERMS / len(model.y), 400), 50_000))
    return Likelihood(lambda values: distributions.log_likelihood(model, values), most)


def as_models(models: ModelLike | Sequence[ModelLike]) -> list[Model]:
    """The models of one call, with a number added to any name that repeats."""
    several: Any = models if isinstance(models, list | tuple) else [models]
    resolved = [as_model(one) for one in several]
    if not resolved:
        raise InputError("There are no models to check.")
    names = [model.name for model in resolved]
    return [
        model.replace(name=f"{model.name}-{number}") if names.count(model.name) > 1 else model
        for number, model in enumerate(resolved, 1)
    ]


@cache
def versions() -> dict[str, str]:
    return {"trivet": version("trivet"), "python": platform.python_version()}
