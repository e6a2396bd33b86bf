"""Compiling a program's PyMC model into Numba functions of its coordinates and its arrays.

nutpie's own compiler fixes the sizes, and takes seconds in every process.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph import graph_inputs, graph_replace, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import in2out

from .emitter import Program
from .internals import numba_function


# With fast math, a draw's last digits would depend on whether the code came from the cache.
@pytensor.config.change_flags(floatX="float64", numba__fastmath=False)
def lower(
    program: Program, arrays: Mapping[str, Any], free: Sequence[str], reported: Sequence[str]
) -> dict[str, Any]:
    """`evaluate` gives the log density and its gradient, and `report` the reported values, end to end."""
    model = program.build(dict(arrays))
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

    logp = rewrite_graph(model.logp(), include=["canonicalize", "stabilize", "local_remove_check_parameter"])
    logp = _without_normalisers(logp, values)
    gradient: Any = pt.grad(logp, values, disconnected_inputs="ignore")
    shown = model.replace_rvs_by_values([model[name] for name in reported])
    return {"evaluate": compiled(logp, _end_to_end(gradient)), "report": compiled(_end_to_end(shown))}


def _end_to_end(tensors: Sequence[Any]) -> Any:
    return pt.concatenate([tensor.ravel() for tensor in tensors])


def _without_normalisers(logp: Any, variables: list[Any]) -> Any:
    """Every log-gamma of data alone only adds a constant, and for counts it is most of a row's cost."""

    @node_rewriter([pt.gammaln])
    def as_zero(_graph: Any, node: Any) -> list[Any] | None:
        varies = {variable.name for variable in variables} & {v.name for v in graph_inputs(node.inputs)}
        return None if varies else [pt.zeros_like(node.inputs[0], dtype=node.outputs[0].dtype)]

    return rewrite_graph(logp, include=[], custom_rewrite=in2out(as_zero))
