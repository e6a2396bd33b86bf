"""The identity of a PyTensor graph, and the bounds of a model's integers."""

from collections.abc import Sequence
from math import inf
from typing import Any

import numpy as np
from pytensor.graph import Constant, Op
from pytensor.graph.traversal import toposort
from pytensor.scalar import ScalarOp

from trivet.runner import Variable
from trivet.scouting.outline import Outline

from .graphs import Graphs, is_random

_LIBRARIES = ("pytensor", "pymc")
# The least and the greatest value of a distribution, from its parameters.
_BOUNDS: dict[str, Any] = {
    "bernoulli": lambda p: (0, 1),
    "binomial": lambda n, p: (0, n),
    "beta_binomial": lambda n, a, b: (0, n),
    "categorical": lambda p: (0, p.shape[-1] - 1),
    "dirichlet_multinomial": lambda n, a: (0, n),
    "discrete_uniform": lambda lower, upper: (lower, upper),
    "discrete_weibull": lambda q, beta: (0, inf),
    "geometric": lambda p: (1, inf),
    "hypergeometric": lambda good, bad, n: (0, n),
    "multinomial": lambda n, p: (0, n),
    "negative_binomial": lambda n, p: (0, inf),
    "poisson": lambda mu: (0, inf),
}


def describe(outputs: Sequence[Any], outline: Outline) -> bool:
    """Add these graphs to the outline. Gives whether they call Python code that it can't see."""
    numbers: dict[Any, int] = {}
    hidden = False

    def number(variable: Any) -> int:
        if variable not in numbers:
            numbers[variable] = len(numbers)
            if isinstance(variable, Constant):
                outline.add_values(variable.data, variable.name)
            elif not variable.owner:
                outline.add(variable.name, str(variable.type))
        return numbers[variable]

    for node in toposort(outputs):
        hidden |= _describe_op(node.op, outline)
        outline.add(
            list(map(number, node.inputs)),
            [(number(one), getattr(one.type, "dtype", "")) for one in node.outputs],
        )
    outline.add(list(map(number, outputs)))
    return hidden


def _describe_op(op: Any, outline: Outline) -> bool:
    kind = type(op)
    outline.add(kind.__name__)
    hidden = kind.__module__.partition(".")[0] not in _LIBRARIES or kind.__name__ in (
        "FromFunctionOp",
        "JAXOp",
    )
    for name in getattr(op, "__props__", None) or ():
        if isinstance(value := getattr(op, name), Op | ScalarOp):
            hidden |= _describe_op(value, outline)
        elif isinstance(value, np.ndarray):
            outline.add_values(value)
        elif not hasattr(value, "outputs") and name != "msg":
            outline.add(name, value)
            hidden |= " at 0x" in repr(value)  # a function, or an object such as a spline
    if inner := getattr(op, "fgraph", None):
        outline.add(getattr(op, "info", None))
        hidden |= describe(inner.outputs, outline)
        outline.add([str(one.type) for one in inner.inputs], _uses(inner))
    return hidden


def _uses(inner: Any) -> list[list[int]]:
    """Which of an inner graph's inputs each node takes, since they have no names to tell them apart."""
    places = {one: place for place, one in enumerate(inner.inputs)}
    taken = [*(node.inputs for node in toposort(inner.outputs)), inner.outputs]
    return [[places.get(one, -1) for one in inputs] for inputs in taken]


def integer(rv: Any, shape: tuple[int, ...], graphs: Graphs, centre: Any) -> Variable:
    """A bound that rests on another variable isn't one that always holds."""
    op = rv.owner.op
    if (rule := _BOUNDS.get(getattr(op, "name", ""))) is None:
        return Variable(rv.name, shape, "integer")
    bounds = []
    for bound, way in zip(rule(*op.dist_params(rv.owner)), (-1, 1), strict=True):
        if hasattr(bound, "owner"):
            fixed = op.name == "categorical" or not is_random(bound)
            bound = graphs.interpreted(graphs.of_values([bound]))(centre)[0] if fixed else way * inf
        bounds.append(float(way * np.max(way * np.asarray(bound, float))))
    return Variable(rv.name, shape, "integer", bounds[0] + 0.0, bounds[1])
