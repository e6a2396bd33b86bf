"""A user's NumPyro model run forwards, for calibration by simulation."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import distributions, handlers
from numpyro.infer import util
from numpyro.primitives import Messenger

from trivet.engine import Array
from trivet.errors import InputError, listing


class _Observing(Messenger):
    """Gives each observed site other `data`, or with none, draws it in the shape of its own."""

    def __init__(self, model: Callable[..., Any], data: Mapping[str, Any] | None = None) -> None:
        super().__init__(model)
        self._data = data

    def process_message(self, site: dict[str, Any]) -> None:
        if site["type"] != "sample" or not site["is_observed"]:
            return
        if self._data is not None:
            site["value"] = self._data[site["name"]]
            return
        shape = jnp.shape(site["value"])[: jnp.ndim(site["value"]) - site["fn"].event_dim]
        site["fn"] = site["fn"].expand(jnp.broadcast_shapes(shape, site["fn"].batch_shape))
        site["value"], site["is_observed"] = None, False


class NumPyroSimulation:
    def __init__(
        self,
        model: Callable[..., Any],
        arguments: Sequence[Any],
        keywords: Mapping[str, Any],
        named: Mapping[str, Any],
    ) -> None:
        """`named` are its numerical arguments, by name."""
        self._model, self._arguments, self._keywords = model, tuple(arguments), dict(keywords)
        try:
            with jax.enable_x64(True):
                sites = self._sites(handlers.seed(model, 0))
        except NotImplementedError:
            raise _refusal("a distribution that has no draws") from None
        observed = {name: site["value"] for name, site in sites.items() if site["is_observed"]}
        self._latent, self._observed = [name for name in sites if name not in observed], list(observed)
        # The arguments that hold observed values get the simulated ones too.
        self._holders = {}
        for name, value in observed.items():
            alike = [key for key in named if _is_same(named[key], value)]
            if name in alike or len(alike) == 1:
                self._holders[name if name in alike else alike[0]] = name
        obstacles = [
            f"the factor, mask or scale of {name}" for name, site in sites.items() if _is_weighted(site)
        ]
        obstacles += [
            f"{name}, which is observed only in part"
            for name in observed
            if name in set(named) - set(self._holders)
        ]
        obstacles += [] if observed else ["its lack of an observed site"]
        if obstacles:
            raise _refusal(listing(obstacles))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not hasattr(type(self), name)}

    def parameters(self, rng: np.random.Generator) -> dict[str, Any]:
        return self._drawn(rng, {}, self._latent)

    def data(self, parameters: Mapping[str, Any], rng: np.random.Generator) -> dict[str, Any]:
        data = self._drawn(rng, dict(parameters), self._observed)
        return data | {key: data[name] for key, name in self._holders.items()}

    def log_densities(self, points: dict[str, Array], data: Mapping[str, Any]) -> tuple[Array, Array]:
        with jax.enable_x64(True):
            return jax.tree.map(
                np.asarray, self._densities(points, {name: data[name] for name in self._observed})
            )

    def _drawn(self, rng: np.random.Generator, given: dict[str, Any], names: Sequence[str]) -> dict[str, Any]:
        with jax.enable_x64(True):
            values = self._forward(int(rng.integers(2**62)), given)
            return {name: np.asarray(values[name]) for name in names}

    def _sites(self, model: Callable[..., Any]) -> dict[str, Any]:
        sites = handlers.trace(model).get_trace(*self._arguments, **self._keywords)
        return {name: site for name, site in sites.items() if site["type"] == "sample"}

    @cached_property
    def _forward(self) -> Callable[..., dict[str, Any]]:
        def forward(seed: Any, given: dict[str, Any]) -> dict[str, Any]:
            model = handlers.seed(handlers.substitute(_Observing(self._model), given), jax.random.key(seed))
            return {name: site["value"] for name, site in self._sites(model).items()}

        return jax.jit(forward)

    @cached_property
    def _densities(self) -> Callable[..., Any]:
        def at(point: dict[str, Any], data: dict[str, Any]) -> tuple[Any, Any]:
            def typed(site: dict[str, Any]) -> Any:
                value = point.get(site["name"]) if site["type"] == "sample" else None
                return value.astype(int) if value is not None and site["fn"].support.is_discrete else value

            model = handlers.substitute(handlers.seed(_Observing(self._model, data), 0), substitute_fn=typed)
            terms, _ = util.compute_log_probs(model, self._arguments, self._keywords, {})
            return sum(terms[name] for name in self._observed), sum(terms[name] for name in self._latent)

        return jax.jit(jax.vmap(at, (0, None)))


def _is_same(argument: Any, observed: Any) -> bool:
    """An argument may have been rounded to single precision."""
    return np.shape(argument) == np.shape(observed) and np.allclose(argument, observed, rtol=1e-6, atol=0)


def _is_weighted(site: dict[str, Any]) -> bool:
    inner = site["fn"]
    while not isinstance(inner, distributions.Unit | distributions.MaskedDistribution):
        if not hasattr(inner, "base_dist"):
            return site["scale"] is not None
        inner = inner.base_dist
    return True


def _refusal(reason: str) -> InputError:
    return InputError(
        f"The NumPyro model can't simulate its own data, because of {reason}. "
        "Give a trivet.Simulator with --simulator (simulator= in Python)."
    )
