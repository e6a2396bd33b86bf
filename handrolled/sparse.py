"""Cholesky factors of a matrix with a sparse block for the group effects and a dense border.

Davis (2006), Direct methods for sparse linear systems, chapter 4.
"""

import math
from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.errors import UnsupportedModelError

from .jit import Indices, inline, kernel
from .vectors import add_multiple, dot

MOST_ENTRIES = 50_000_000
_ROUNDING = 1e-14  # a pivot that has shrunk further than this has no digits left
_BROKEN = 1e5  # one that is this many times as far below 0 shows that rounding has spoilt the factor
_LONG = 12  # entries, from which a vectorised loop repays its start


class Pattern(NamedTuple):
    """Where a lower-triangular factor isn't zero. Entries are stored by column, the diagonal first."""

    starts: Indices  # of each column's entries, and then their end
    rows: Indices  # of each entry
    row_starts: Indices  # of each row's stretch of `left`
    left: Indices  # [entry left of the diagonal, by row; its place, and the end of its column]


@kernel
def _reach(rows: np.ndarray, columns: np.ndarray, scratch: np.ndarray, found: np.ndarray) -> int:
    """Count the factor's entries below the diagonal, and list as many as `found` holds.

    The matrix's own are given in order of rows. Each fills in its row along its path up the elimination tree.
    """
    parents, visited = scratch[0], scratch[1]
    count = 0
    for entry in range(len(rows)):
        row, column = rows[entry], columns[entry]
        while column < row and visited[column] != row and count <= MOST_ENTRIES:
            visited[column] = row
            if count < found.shape[1]:
                found[0, count], found[1, count] = row, column
            count += 1
            if parents[column] < 0:
                parents[column] = row
            column = parents[column]
    return count


def analyse(rows: np.ndarray, columns: np.ndarray, sparse: int, border: int) -> Pattern:
    """The pattern for a block with entries at (rows, columns) below its diagonal, then `border` full rows."""
    size = sparse + border
    filled = np.empty((2, 0), np.int64)
    below = _reach(rows, columns, np.full((2, sparse), -1), filled) if len(rows) else 0
    if below + border * size > MOST_ENTRIES:
        raise UnsupportedModelError(
            f"The engine 'handrolled' can't fit this model: its {sparse:,} group effects are tied to each "
            f"other and to the coefficients in more than {MOST_ENTRIES:,} ways. Use the other engines."
        )
    if below:
        filled = np.empty((2, below), np.int64)
        _reach(rows, columns, np.full((2, sparse), -1), filled)
    bordering = np.nonzero(np.tri(border, size, sparse - 1, dtype=bool))
    rows = np.concatenate([filled[0], bordering[0] + sparse, np.arange(size)])
    columns = np.concatenate([filled[1], bordering[1], np.arange(size)])
    columns, rows = np.divmod(np.sort(columns * size + rows), size)
    starts = columns.searchsorted(np.arange(size + 1))
    by_row = np.argsort(rows, kind="stable")
    by_row = by_row[rows[by_row] != columns[by_row]]
    row_starts = rows[by_row].searchsorted(np.arange(size + 1))
    left = np.column_stack([by_row, starts[columns[by_row] + 1]])
    return Pattern(*(indices.astype(np.uint32) for indices in (starts, rows, row_starts, left)))


def places(pattern: Pattern, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Where the entries at (rows, columns) are stored."""
    size = len(pattern.starts) - 1
    stored = np.repeat(np.arange(size), np.diff(pattern.starts)) * size + pattern.rows
    return stored.searchsorted(columns.astype(np.int64) * size + rows)


@inline
def _subtract_earlier(pattern: Pattern, entries: Array, j: int, column: Array) -> None:
    """Take from column j each earlier one times its entry in row j. Full ones are taken four at a time."""
    left, own = pattern.left, column[j : len(pattern.starts) - 1]
    earlier, end = np.int64(pattern.row_starts[j]), np.int64(pattern.row_starts[j + 1])
    while earlier < end:
        count = np.int64(0)
        for at in range(earlier, min(earlier + 4, end)):
            count += np.int64(left[at, 1] - left[at, 0])
        if count == 4 * len(own):
            first, second = entries[left[earlier, 0] :], entries[left[earlier + 1, 0] :]
            third, fourth = entries[left[earlier + 2, 0] :], entries[left[earlier + 3, 0] :]
            a, b, c, d = first[0], second[0], third[0], fourth[0]
            for i in range(len(own)):
                own[i] -= a * first[i] + b * second[i] + c * third[i] + d * fourth[i]
            earlier += 4
            continue
        start, stop = left[earlier, 0], left[earlier, 1]
        multiplier = entries[start]
        if stop - start >= _LONG and stop - start == len(own):
            add_multiple(-multiplier, entries[start:stop], own)
        else:
            for place in range(start, stop):
                column[pattern.rows[place]] -= multiplier * entries[place]
        earlier += 1


@inline
def factorise(pattern: Pattern, entries: Array, column: Array) -> tuple[float, float]:
    """Overwrite [[P, h], [hᵀ, c]] with its factor L, whose diagonal is stored as reciprocals.

    Returns ½ log det P and c - hᵀP⁻¹h. The first is infinite if rounding has spoilt the factor.
    `column` is scratch space.
    """
    rows, last = pattern.rows, len(pattern.starts) - 2
    log_determinant, determinant, pivot = 0.0, 1.0, 0.0
    for j in range(last + 1):
        start, end = pattern.starts[j], pattern.starts[j + 1]
        least = _ROUNDING * entries[start]
        if pattern.row_starts[j] < pattern.row_starts[j + 1]:
            for at in range(start, end):
                column[rows[at]] = entries[at]
            _subtract_earlier(pattern, entries, j, column)
            for at in range(start, end):
                entries[at] = column[rows[at]]
        if j < last and entries[start] < -_BROKEN * least:
            return math.inf, 0.0
        pivot = least if entries[start] < least else entries[start]
        if j < last:
            reciprocal = 1 / math.sqrt(pivot)
            entries[start] = 1.0
            for at in range(start, end):
                entries[at] *= reciprocal
            determinant *= reciprocal
            if not 1e-100 < determinant < 1e100:
                log_determinant -= math.log(determinant)
                determinant = 1.0
    return log_determinant - math.log(determinant), pivot


@inline
def _later_part(pattern: Pattern, factor: Array, theta: Array, j: int) -> float:
    """Row j of Lᵀ times θ, without the diagonal."""
    start, end = pattern.starts[j], pattern.starts[j + 1]
    if end - start >= _LONG and end - start == len(theta) - j:
        return dot(factor[start + 1 : end], theta[j + 1 :])
    result = 0.0
    for at in range(np.uint32(start + 1), end):
        result += factor[at] * theta[pattern.rows[at]]
    return result


@inline
def back_substitute(
    pattern: Pattern, factor: Array, noise: Array, theta: Array, first: int, stop: int
) -> None:
    """Solve for theta[first:stop] in θ = P⁻¹h + L⁻ᵀ·noise, given its later entries. Its last one is -1."""
    for j in range(stop - 1, first - 1, -1):
        theta[j] = (noise[j - first] - _later_part(pattern, factor, theta, j)) * factor[pattern.starts[j]]


@inline
def find_noise(pattern: Pattern, factor: Array, theta: Array, noise: Array, first: int, stop: int) -> None:
    """The inverse of `back_substitute`."""
    for j in range(first, stop):
        noise[j - first] = theta[j] / factor[pattern.starts[j]] + _later_part(pattern, factor, theta, j)


@inline
def forward_substitute(pattern: Pattern, factor: Array, slopes: Array) -> None:
    """Turn slopes along θ into slopes along the noise, which are L⁻¹ times them. The last one is spare."""
    for j in range(len(slopes) - 1):
        start, end = pattern.starts[j], pattern.starts[j + 1]
        slopes[j] *= factor[start]
        if end - start == len(slopes) - j:
            add_multiple(-slopes[j], factor[start + 1 : end], slopes[j + 1 :])
        else:
            for at in range(np.uint32(start + 1), end):
                slopes[pattern.rows[at]] -= factor[at] * slopes[j]
