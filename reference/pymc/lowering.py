"""Compiling a program's PyMC model into Numba functions of its coordinates and its arrays.

nutpie's own compiler fixes the sizes, and takes seconds in every process.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph import ancestors, graph_replace, rewrite_graph
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.math import Sum

from .emitter import Program
from .internals import numba_function


# With fast math, a draw's last digits would depend on whether the code came from the cache.
@pytensor.config.change_flags(floatX="float64", numba__fastmath=False)
def lower(program: Program, arrays: Mapping[str, Any], free: Sequence[str]) -> dict[str, Any]:
    """`evaluate` gives the log density and its gradient, and `report` the reported values, end to end."""
    model, made = program.build(dict(arrays))
    inputs = {name: pt.tensor(name, dtype=str(a.dtype), shape=(None,) * a.ndim) for name, a in arrays.items()}
    point, ends = pt.dvector("point"), inputs["ends"]
    values = [model.rvs_to_values[model[name]] for name in free]
    replacements = {model[f"data_{name}"]: given for name, given in inputs.items()}
    for at, value in enumerate(values):
        piece = point[ends[at] : ends[at + 1]] if value.ndim else point[ends[at]]
        replacements[value] = pt.specify_shape(piece, value.type.shape) if any(value.type.shape) else piece

    def compiled(*outputs: Any) -> Any:
        graph = graph_replace(list(outputs), replacements, strict=False)
        arguments = [point, *inputs.values()]
        return numba_function(pytensor.function(arguments, graph, mode="NUMBA", on_unused_input="ignore"))

    logp = log_density(model)
    gradient: Any = pt.grad(logp, values, disconnected_inputs="ignore")
    shown = model.replace_rvs_by_values(list(made.values()))
    return {"evaluate": compiled(logp, _end_to_end(gradient)), "report": compiled(_end_to_end(shown))}


def _end_to_end(tensors: Sequence[Any]) -> Any:
    return pt.concatenate([tensor.ravel() for tensor in tensors])


def log_density(model: Any) -> Any:
    """A model's log density, less any term that has a log-gamma of data alone: most of a count's cost."""
    logp = rewrite_graph(model.logp(), include=["canonicalize", "stabilize", "local_remove_check_parameter"])
    free = {variable.name for variable in model.value_vars}

    @cache
    def varies(variable: Any) -> bool:
        return any(map(varies, variable.owner.inputs)) if variable.owner else variable.name in free

    @cache
    def lightened(term: Any) -> Any:
        if not varies(term):
            costly = any(part.owner and part.owner.op == pt.gammaln for part in ancestors([term]))
            return pt.zeros_like(term) if costly else term
        if not (node := term.owner) or not (places := _summands(node, varies)):
            return term
        inputs = [lightened(each) if at in places else each for at, each in enumerate(node.inputs)]
        return node.op.make_node(*inputs).outputs[term.index]

    return lightened(logp)


def _summands(node: Any, varies: Callable[[Any], bool]) -> Sequence[int]:
    """The inputs to which a constant can be added without changing more than a constant of the output."""
    places = range(len(node.inputs))
    if node.op in (pt.add, pt.sub, pt.neg) or isinstance(node.op, Sum | DimShuffle | MakeVector):
        return places
    if node.op == pt.switch:  # PyMC's branches on a parameter have the same normaliser, or no density
        return places[1:]
    varying = [at for at in places if varies(node.inputs[at])]
    return varying if node.op == pt.mul and len(varying) == 1 else ()
