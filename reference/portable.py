"""Stand-ins for the two PyTensor operations whose machine code works only in the process that made it.

PyTensor reaches BLAS and SciPy's digamma through Python objects, which a file can't hold.
"""

from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Apply, Op, node_rewriter
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_default_op_cache_key

_WORTH_BLAS = 100  # entries


class MatrixTimesVector(Op):
    """A matrix of data, or its transpose, times a vector. Its long side is best the contiguous one."""

    __props__ = ("transposed",)

    def __init__(self, transposed: bool = False) -> None:
        self.transposed = transposed

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, inputs, [pt.dvector()])

    def perform(self, node: Any, inputs: Any, output_storage: Any) -> None:
        matrix, vector = inputs
        output_storage[0][0] = vector @ matrix if self.transposed else matrix @ vector

    def infer_shape(self, node: Any, shapes: Any) -> list[tuple[Any]]:
        return [(shapes[0][self.transposed],)]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        return [pt.zeros_like(inputs[0]), MatrixTimesVector(not self.transposed)(inputs[0], cotangents[0])]


times: Any = MatrixTimesVector(transposed=True)  # of a matrix [element of the vector, row]


@register_funcify_default_op_cache_key(MatrixTimesVector)
def _lower_product(op: MatrixTimesVector, **_: Any) -> Any:
    transposed = op.transposed

    def product(matrix: Any, vector: Any) -> Any:
        if matrix.size > _WORTH_BLAS:
            vector = np.ascontiguousarray(vector)
            return np.dot(vector, matrix) if transposed else np.dot(matrix, vector)
        result = np.zeros(matrix.shape[1] if transposed else matrix.shape[0])
        for i in range(matrix.shape[0]):
            for j in range(matrix.shape[1]):
                result[j if transposed else i] += matrix[i, j] * vector[i if transposed else j]
        return result

    return numba_njit(product)


@node_rewriter([pt.psi])
def digamma_as_series(_graph: Any, node: Any) -> list[Any]:
    """The asymptotic series, six steps up the recurrence: good to 1e-9. It enters only the gradient."""
    x = pt.cast(node.inputs[0], "float64")
    y = x + 6
    w = 1 / y**2
    series = pt.log(y) - 0.5 / y - w * (1 / 12 - w * (1 / 120 - w * (1 / 252 - w / 240)))
    return [series - sum(1 / (x + step) for step in range(6))]
