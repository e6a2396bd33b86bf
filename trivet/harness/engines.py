"""Engines as parties: which ones take part, and binding them to a target."""

import platform
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from trivet.draws import parse_names
from trivet.engine import Engine, HasMarginals, load
from trivet.errors import UnsupportedModelError
from trivet.system.runtime import version
from trivet.targets import Target
from trivet.verdict.parties import Party, Sampler, exact_party

DEFAULT_ENGINES = ("handrolled", "pymc", "stan")

type Update = Callable[[str], None]
type Factory = Callable[[Any], Engine]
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

    def samplers(self, target: Target, seed: int, update: Update) -> list[Sampler]:
        """Set up every engine. One that can't run is an error, never a check on fewer engines."""
        samplers = []
        for name, factory in self.factories.items():
            update(f"{name}: setting up")
            try:
                samplers.append(bind(name, factory, target, seed))
            except UnsupportedModelError:
                if name not in self.optional:
                    raise
        return samplers


def bind(name: str, factory: Factory, target: Target, seed: int) -> Sampler:
    start = time.perf_counter()
    engine = factory(target.subject)
    seconds = time.perf_counter() - start
    return Sampler(
        name,
        engine=engine,
        seed=seed,
        likelihood=target.likelihood,
        bounds=target.bounds,
        setup_seconds=seconds,
        reference=True,
    )


def as_party(sampler: Sampler) -> Party:
    return exact_party(sampler) if isinstance(sampler.engine, HasMarginals) else sampler


@cache
def versions() -> dict[str, str]:
    return {"trivet": version("trivet"), "python": platform.python_version()}
