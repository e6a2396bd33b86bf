"""Eliminating the group effects from a weighted least-squares problem, a column at a time."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from trivet.engine import Array

from .rows import Column, Rows


@dataclass(frozen=True)
class Link:
    """Level j's pull falls by `weight[j]` times the effect of level `parent[j]` in an earlier column."""

    column: int
    parent: NDArray[np.intp]
    weight: Array


@dataclass(frozen=True)
class Evidence:
    """What the data say of one column's effects, given the coefficients and the earlier columns."""

    information: Array  # [level]
    pull: Array  # [level], with the coefficients at zero
    slope: Array  # [level, coefficient]: the pull falls by slope @ coefficients
    links: tuple[Link, ...]


def parents(fine: Column, coarse: Column) -> NDArray[np.intp] | None:
    """The level of `coarse` that holds each level of `fine`, or None if the two are crossed."""
    parent = np.zeros(fine.levels, dtype=np.intp)
    parent[fine.index] = coarse.index
    return parent if np.array_equal(parent[fine.index], coarse.index) else None


def eliminate(rows: Rows, response: Array, weight: Array, sds: Array) -> tuple[Array, list[Evidence]]:
    """The table [X, response] with the effects integrated out, and each column's evidence.

    Taking a share of each level's own fit out of its rows leaves them independent with unit
    variance. That is exact for nested terms, and near enough for crossed ones.
    """
    root = np.sqrt(weight)
    table = np.column_stack([rows.X, response]) * root[:, None]
    designs = [column.z * root for column in rows.columns]
    evidence = []
    for place, column in reversed(list(enumerate(rows.columns))):
        z = designs[place]
        information = column.sums(z * z)
        inflation = np.sqrt(1 + sds[place] ** 2 * information)
        removed = z * (sds[place] ** 2 / (inflation * (1 + inflation)))[column.index]
        products = np.column_stack([column.sums(z * values) for values in table.T])
        table -= removed[:, None] * products[column.index]
        links = []
        for earlier in range(place):
            if (parent := parents(column, rows.columns[earlier])) is not None:
                links.append(Link(earlier, parent, column.sums(z * designs[earlier])))
                designs[earlier] = designs[earlier] - removed * links[-1].weight[column.index]
        evidence.append(Evidence(information, products[:, -1], products[:, :-1], tuple(links)))
    return table, evidence[::-1]
