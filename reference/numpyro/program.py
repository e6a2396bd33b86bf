"""The runner of a NumPyro function with its arguments."""

import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property, partial
from math import inf, prod
from threading import Event
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import handlers
from numpyro.distributions import biject_to, constraints
from numpyro.infer import util

from trivet.draws.function import describe as describe_error
from trivet.engine import Array
from trivet.errors import InputError, TrivetError
from trivet.names import numbered
from trivet.runner import Variable
from trivet.scouting import SpaceRunner
from trivet.scouting.outline import Outline
from trivet.scouting.space import Sample
from trivet.scouting.supports import Block
from trivet.system.runtime import version

from .nuts import Nuts
from .simulating import NumPyroSimulation
from .tracing import describe, over_points


class NumPyroProgram(SpaceRunner):
    """Its variables are the latent sample sites, and its derived quantities the deterministic ones."""

    kind, engines = "NumPyro model", ("numpyro",)

    @staticmethod
    def installed_versions() -> dict[str, str]:
        return {package: version(package) for package in ("numpyro", "jax")}

    def __init__(self, model: Callable[..., Any], /, *arguments: Any, **keywords: Any) -> None:
        self.model, self.arguments, self.keywords = model, arguments, keywords
        name = getattr(model, "__name__", "The model")
        try:
            given = inspect.signature(model).bind(*arguments, **keywords).arguments | keywords
        except TypeError as error:
            raise InputError(
                f"{name} can't be called with the arguments given to trivet.Program: {error}."
            ) from None
        self.data = {
            key: np.asarray(value) if np.ndim(value) else np.asarray(value).item()
            for key, value in given.items()
            if hasattr(value, "__array__") or isinstance(value, int | float | list)
        }
        self._blocks: list[Block] = []
        self._integers: dict[str, Variable] = {}
        self._inner: dict[str, tuple[int, ...]] = {}  # the shape of each variable's coordinates
        self._derived: dict[str, tuple[int, ...]] = {}
        self._totals: dict[str, Any] = {}  # of multinomial counts
        self._outline = Outline()
        try:
            with jax.enable_x64(True):
                jax.eval_shape(self._read_sites)
                if not self._blocks:
                    raise InputError(
                        f"{name} has no latent numpyro.sample site. A log density goes in trivet.Density."
                    )
                self.centre = np.concatenate([self._first(one) for one in self._blocks], axis=None)
                traced = jax.make_jaxpr(lambda at: (self._level(at), self._values(at)))(self.centre)
                self.volatile = describe(traced, self._outline)
        except TrivetError:
            raise
        except Exception as error:  # a user's function can raise anything
            raise InputError(
                f"The NumPyro model {name} raised {describe_error(error).splitlines()[0]}."
            ) from error
        self._outline.add(list(self._derived))
        self.data_size = self._outline.size
        self._constrain = over_points(lambda at: _flat(self._values(at), self._inner))
        self._unconstrain, self._both = (
            over_points(self._coordinates),
            over_points(jax.value_and_grad(self._level)),
        )
        self._natural, self._derive = (
            over_points(lambda at: sum(self._terms(at).values())),
            over_points(self._values),
        )
        self.read(self._blocks, list(self._integers.values()))
        self.derived = [column for one in self._derived.items() for column in numbered(*one)]

    def _read_sites(self) -> None:
        feasible = handlers.substitute(handlers.seed(self.model, 0), substitute_fn=_feasible)
        for name, site in handlers.trace(feasible).get_trace(*self.arguments, **self.keywords).items():
            if site["type"] == "plate" and site["args"][1] not in (None, site["args"][0]):
                raise InputError(f"The plate {name} takes a subsample, so the model's density is random.")
            if site["type"] == "deterministic":
                self._derived[name] = jnp.shape(site["value"])
            elif _is_latent(site):
                support, shape = site["fn"].support, jnp.shape(site["value"])
                self._inner[name] = shape if support.is_discrete else biject_to(support).inverse_shape(shape)
                self._blocks.append(Block(name, shape, prod(self._inner[name])))
                if support.is_discrete:
                    self._read_integer(name, shape, getattr(support, "base_constraint", support))

    def _read_integer(self, name: str, shape: tuple[int, ...], support: Any) -> None:
        """A bound that is traced may rest on another variable."""
        ends = (getattr(support, "lower_bound", 0), getattr(support, "upper_bound", inf))
        lower, upper = (
            way * inf if isinstance(end, jax.core.Tracer) else float(way * np.max(way * np.asarray(end)))
            for end, way in zip((0, 1) if support is constraints.boolean else ends, (-1, 1), strict=True)
        )
        self._integers[name] = Variable(name, shape, "integer", lower + 0.0, upper)
        if isinstance(support, constraints.multinomial) and upper < inf:
            self._totals[name] = np.asarray(support.upper_bound)

    def _first(self, block: Block) -> Array:
        """NumPyro's own starts lie around 0."""
        first = np.zeros(self._inner[block.name])
        if block.name in self._totals:
            first[..., 0] = self._totals[block.name]
        elif one := self._integers.get(block.name):
            first = first.clip(one.lower, one.upper)
        return first

    def _apart(self, vector: Any, shapes: dict[str, tuple[int, ...]]) -> tuple[Any, dict[str, Any]]:
        """The model at a vector's integers, and the vector's other variables."""
        values = _split(vector, shapes)
        integers = {name: values.pop(name).astype(int) for name in self._integers}
        return handlers.condition(handlers.seed(self.model, 0), integers), values

    def _values(self, at: Any) -> dict[str, Any]:
        """Of the variables and the derived quantities."""
        model, free = self._apart(at, self._inner)
        found = util.constrain_fn(model, self.arguments, self.keywords, free, return_deterministic=True)
        return _split(at, self._inner) | found

    def _coordinates(self, point: Any) -> Any:
        shapes = {one.name: one.shape for one in self._blocks}
        model, free = self._apart(point, shapes)
        found = util.unconstrain_fn(model, self.arguments, self.keywords, free)
        return _flat(_split(point, shapes) | found, shapes)

    def _terms(self, at: Any) -> dict[str, Any]:
        """Each site's log density, without a Jacobian."""
        model, free = self._apart(at, self._inner)
        values = util.constrain_fn(model, self.arguments, self.keywords, free)
        terms, sites = util.compute_log_probs(model, self.arguments, self.keywords, values)
        return terms | {
            name: jnp.where(_supported(sites[name]), terms[name], -inf) for name in self._integers
        }

    def _level(self, at: Any) -> Any:
        model, free = self._apart(at, self._inner)
        with handlers.trace() as sites:
            level = -util.potential_energy(model, self.arguments, self.keywords, free)
        possible = jnp.array([_supported(sites[name]) for name in self._integers], bool).all()
        return jnp.where(possible & jnp.isfinite(level), level, -inf)

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self._outline.identity()

    def simulation(self) -> NumPyroSimulation:
        return NumPyroSimulation(self.model, self.arguments, self.keywords, self.data)

    def constrain(self, coordinates: Array) -> Array:
        return self._constrain(coordinates)

    def unconstrain(self, points: Array) -> Array:
        return self.confirmed(self._unconstrain(points), points)

    def evaluate(self, coordinates: Array) -> tuple[Array, Array]:
        return self._both(coordinates)

    def natural_density(self, coordinates: Array) -> Array:
        return self._natural(coordinates)

    def derive(self, coordinates: Array, names: Sequence[str], seed: int) -> dict[str, Array]:
        found = self._derive(coordinates)
        return {name: found[name] for name in names}

    def objection(self, coordinates: Array) -> str:
        terms = over_points(self._terms)(coordinates[None])
        return self.blamed({name: term[0] for name, term in terms.items()})

    @cached_property
    def _nuts(self) -> Nuts:
        return Nuts(self, self._level)

    @contextmanager
    def sampling(self, stopped: Event) -> Iterator[Sample]:
        yield partial(self._nuts.sample, stopped)


def _is_latent(site: dict[str, Any]) -> bool:
    return site["type"] == "sample" and not site["is_observed"]


def _feasible(site: dict[str, Any]) -> Any:
    """A value of the right shape, even for a distribution that can't be drawn from."""
    if not _is_latent(site):
        return None
    support, shape = site["fn"].support, site["fn"].shape(site["kwargs"].get("sample_shape") or ())
    if support.is_discrete:
        return jnp.zeros(shape, int)
    return biject_to(support)(jnp.zeros(biject_to(support).inverse_shape(shape)))


def _supported(site: dict[str, Any]) -> Any:
    return jnp.all(site["fn"].support(site["value"]))


def _split(vector: Any, shapes: dict[str, tuple[int, ...]]) -> dict[str, Any]:
    parts = jnp.split(vector, np.cumsum([prod(shape) for shape in shapes.values()])[:-1])
    return {name: part.reshape(shapes[name]) for name, part in zip(shapes, parts, strict=True)}


def _flat(values: dict[str, Any], order: dict[str, Any]) -> Any:
    return jnp.concatenate([jnp.ravel(values[name]).astype(float) for name in order])
