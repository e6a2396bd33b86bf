"""JAX functions as NumPy ones, in double precision whatever the user's own setting, and their identity."""

from collections.abc import Callable
from threading import RLock
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Literal

from trivet.engine import Array
from trivet.scouting.outline import Outline

BLOCK = 256  # rows in one call. It is fixed, as JAX compiles again for every shape
_TRACING = RLock()  # NumPyro keeps its handlers in one global stack


class Compiled:
    """A function that is compiled at its first call, from any thread."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._compiled: Any = None

    def __call__(self, *arguments: Any) -> Any:
        with jax.enable_x64(True):
            with _TRACING:
                self._compiled = self._compiled or jax.jit(self._function).lower(*arguments).compile()
            return jax.tree.map(np.asarray, self._compiled(*arguments))


def padded(rows: np.ndarray) -> np.ndarray:
    return np.pad(rows, [(0, BLOCK - len(rows))] + [(0, 0)] * (rows.ndim - 1))


def over_points(function: Callable[[Any], Any]) -> Callable[[Array], Any]:
    """From a function of one point, to one of [point, ...] whose outputs have that first axis too."""

    def block(points: Any, count: Any) -> Any:
        def fill(row: Any, found: Any) -> Any:
            return jax.tree.map(lambda all, one: all.at[row].set(one), found, function(points[row]))

        empty = jax.tree.map(lambda one: jnp.zeros((BLOCK, *one.shape)), jax.eval_shape(function, points[0]))
        return jax.lax.fori_loop(0, count, fill, empty)

    compiled = Compiled(block)

    def call(points: Array) -> Any:
        parts = (points[first : first + BLOCK] for first in range(0, len(points) or 1, BLOCK))
        found = [compiled(padded(np.asarray(part, float)), len(part)) for part in parts]
        return jax.tree.map(lambda *blocks: np.concatenate(blocks)[: len(points)], *found)

    return call


def describe(traced: Any, outline: Outline) -> bool:
    """Add a jaxpr to the outline. Gives whether it calls back to Python."""
    jaxpr, hidden = getattr(traced, "jaxpr", traced), False
    for constant in getattr(traced, "consts", ()):
        outline.add_values(jax.random.key_data(constant) if "key" in str(constant.dtype) else constant)
    numbers = {variable: number for number, variable in enumerate((*jaxpr.constvars, *jaxpr.invars))}

    def add(variables: Any) -> None:
        for variable in variables:
            if isinstance(variable, Literal):
                outline.add_values(variable.val)
            else:
                outline.add(numbers.setdefault(variable, len(numbers)))

    for equation in jaxpr.eqns:
        outline.add(equation.primitive.name)
        hidden |= "callback" in equation.primitive.name
        add((*equation.invars, *equation.outvars))
        for name, value in sorted(equation.params.items()):
            for part in value if isinstance(value, tuple) else [value]:
                if hasattr(part, "eqns"):
                    hidden |= describe(part, outline)
                elif not callable(part) and not name.endswith(("_fun", "_thunk")):
                    outline.add(name, str(part))
    add(jaxpr.outvars)
    return hidden
