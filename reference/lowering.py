"""Compiling the PyMC model into the two C functions that nutpie calls.

nutpie's own compiler fixes the sizes and takes seconds in every process. These functions read
sizes and data through a table of addresses, so their machine code can be kept and used again.
"""

from collections.abc import Mapping
from typing import Any

import numba
import numpy as np
import pytensor.tensor as pt
from numba import types
from numba.extending import intrinsic
from pymc.pytensorf import compile as compile_graph
from pytensor import config
from pytensor.graph import graph_inputs, graph_replace, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import in2out

from .portable import digamma_as_series
from .regression import build
from .structure import Structure

_DOUBLES = types.CPointer(types.double)


# With fast math, a draw's last digits would depend on whether the code came from the cache.
@config.change_flags(numba__fastmath=False)
def compile_functions(structure: Structure, arrays: Mapping[str, Any]) -> dict[str, Any]:
    """`density` gives the log density and its gradient, and `expand` the reported values."""
    model = build(structure, arrays)
    point = pt.vector("point")
    pieces, start = {}, 0
    for variable in model.free_RVs:
        if variable.ndim:
            size = variable.owner.op.size_param(variable.owner)[0]
            pieces[model.rvs_to_values[variable]] = point[start : (start := start + size)]
        else:
            pieces[model.rvs_to_values[variable]] = point[start]
            start = start + 1

    logp: Any = rewrite_graph(
        model.logp(), include=["canonicalize", "stabilize", "local_remove_check_parameter"]
    )
    logp = _without_normalisers(logp, list(pieces))
    slopes: Any = pt.grad(logp, list(pieces), disconnected_inputs="ignore")
    gradient: Any = pt.concatenate([pt.atleast_1d(slope) for slope in slopes])
    without_digamma = in2out(digamma_as_series)
    gradient = rewrite_graph(gradient, include=[], custom_rewrite=without_digamma)
    (reported,) = model.replace_rvs_by_values([model["reported"]])
    with model:
        evaluate = _reading_table(point, graph_replace([logp, gradient], pieces, strict=False), arrays)
        report = _reading_table(point, graph_replace([reported], pieces, strict=False), arrays)

    # Status codes are nutpie's: a positive one counts as a divergence, and a negative one is fatal.
    @numba.cfunc(types.int64(types.uint64, _DOUBLES, _DOUBLES, _DOUBLES, types.voidptr))
    def density(size: Any, at: Any, gradient_out: Any, logp_out: Any, table: Any) -> int:
        try:
            value, slope = evaluate(numba.carray(at, size), table)
        except Exception:
            return 1
        logp_out[0] = total = value.item()
        for i in range(size):
            gradient_out[i] = slope[i]
            total += slope[i]
        return 0 if np.isfinite(total) else 3

    @numba.cfunc(types.int64(types.uint64, types.uint64, _DOUBLES, _DOUBLES, types.voidptr))
    def expand(size: Any, count: Any, at: Any, out: Any, table: Any) -> int:
        try:
            (values,) = report(numba.carray(at, size), table)
        except Exception:
            return -2
        for i in range(count):
            out[i] = values[i]
        return 0

    return {"density": density, "expand": expand}


def _without_normalisers(logp: Any, variables: list[Any]) -> Any:
    """Every log-gamma of data alone only adds a constant, and for counts it is most of a row's cost."""

    @node_rewriter([pt.gammaln])
    def as_zero(_graph: Any, node: Any) -> list[Any] | None:
        varies = {variable.name for variable in variables} & {v.name for v in graph_inputs(node.inputs)}
        return None if varies else [pt.zeros_like(node.inputs[0], dtype=node.outputs[0].dtype)]

    return rewrite_graph(logp, include=[], custom_rewrite=in2out(as_zero))


@intrinsic
def _pointer(_context: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(types.voidptr))

    return types.voidptr(address), generate


def _reading_table(point: Any, outputs: list[Any], arrays: Mapping[str, Any]) -> Any:
    """A Numba function of a point and a table with each array's address and shape, in `arrays`' order."""
    function = compile_graph([point], outputs, mode="NUMBA", on_unused_input="ignore")
    rows = {name: row for row, name in enumerate(arrays)}
    views = []
    for shared in function.get_shared():
        row = rows[shared.name]
        assert shared.dtype == arrays[shared.name].dtype, f"pm.Data changed the type of {shared.name}"
        shape = "".join(f"table[{row}, {axis + 1}], " for axis in range(shared.ndim))
        views.append(f"carray(pointer(table[{row}, 0]), ({shape}), np.{shared.dtype})")
    source = (
        "def call(point, address):\n"
        f"    table = carray(address, ({len(rows)}, 3), np.int64)\n"
        f"    return inner(point, {', '.join(views)})\n"
    )
    scope = {"__name__": __name__, "carray": numba.carray, "pointer": _pointer, "np": np}
    scope["inner"] = function.vm.jit_fn
    exec(source, scope)  # Numba can't build a tuple of arrays of mixed types in a loop
    return numba.njit(scope["call"], inline="always")
