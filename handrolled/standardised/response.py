"""The rows as kernels see them. They call the family's loop, from likelihood.py, by its address."""

from typing import NamedTuple

import numpy as np

from trivet.engine import Array

from ..jit import call, inline

# What the loop is asked for. `rows` comes with each row's η, and is overwritten.
TOTAL = 0  # it returns the log-likelihood
EACH = 1  # rows get the part of their log-likelihood that depends on η
SLOPES = 2  # rows get their slopes, and `curvatures` minus their second derivatives
BOUNDING = 3  # the same, with curvatures that are never negative


class Response(NamedTuple):
    y: Array
    known: Array  # each row's trials, or its squared standard error
    has_errors: bool
    exceeding: Array  # for each small j, how many counts exceed j
    large: Array  # [distinct count that isn't small, or how often it occurs; which]
    address: int  # of the compiled loop over the rows


@inline
def over_rows(task: int, response: Response, auxiliary: Array, rows: Array, curvatures: Array) -> float:
    own = Response(response.y, response.known, response.has_errors, response.exceeding, response.large, 0)
    return call(response.address, (np.int64(task), own, auxiliary, rows, curvatures))
