"""Engines as parties: which ones take part, and binding them to a target."""

import platform
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

from trivet.draws import parse_names
from trivet.engine import Array, CompilesApart, HasMarginals, load
from trivet.errors import InputError, UnsupportedModelError
from trivet.system.processes import in_background
from trivet.system.runtime import version
from trivet.targets import Target
from trivet.targets.protocol import Factory
from trivet.verdict.parties import Party, Sampler, exact_party

DEFAULT_ENGINES = ("handrolled", "pymc", "stan")

type Update = Callable[[str], None]
type Choice = str | Sequence[str] | Mapping[str, Factory] | None


@dataclass(frozen=True)
class Lineup:
    """The engines that were asked for. An optional one joins where it applies."""

    factories: Mapping[str, Any]
    optional: tuple[str, ...] = ()
    explores: bool = False  # whether they also start from a user's draws

    @classmethod
    def of(cls, engines: Choice, target: Target, starts: Array | None = None) -> "Lineup":
        if isinstance(engines, Mapping):
            return cls(engines)
        if not target.model:
            own = target.engines(starts)
            chosen = own if engines is None else parse_names(engines)
            if unknown := [name for name in chosen if name not in own]:
                raise InputError(
                    f"The engine {unknown[0]!r} can't sample {target.describe().title}. "
                    f"Leave out --engines, and it is sampled by {' and '.join(own)}."
                )
            return cls({name: own[name] for name in chosen}, explores=starts is not None)
        if engines is None:
            return cls({name: load(name) for name in (*DEFAULT_ENGINES, "exact")}, ("exact",))
        return cls({name: load(name) for name in parse_names(engines)})

    @property
    def cacheable(self) -> bool:
        known = all(hasattr(factory, "installed_versions") for factory in self.factories.values())
        return known and not self.explores

    def samplers(self, target: Target, seed: int, update: Update) -> list[Sampler]:
        """Set up every engine. One that can't run is an error, never a check on fewer engines."""
        compiling = {
            name: in_background(partial(factory.compile, target.subject))
            for name, factory in self.factories.items()
            if isinstance(factory, CompilesApart) and isinstance(factory, type)
        }
        samplers = {}
        for name in sorted(self.factories, key=lambda name: name in compiling):
            update(f"{name}: setting up")
            try:
                samplers[name] = bind(name, self.factories[name], target, seed, compiling.get(name))
            except UnsupportedModelError:
                if name not in self.optional:
                    raise
        return [samplers[name] for name in self.factories if name in samplers]


def bind(
    name: str, factory: Factory, target: Target, seed: int, compiling: Future[Any] | None = None
) -> Sampler:
    start = time.perf_counter()
    if compiling:
        compiling.result()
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
