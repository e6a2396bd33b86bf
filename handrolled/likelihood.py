"""The loop over the rows. It is compiled once for each family and link, and kernels call it by its address.

So a new family compiles one small function, and costs the others nothing.
"""

from functools import cache
from typing import Any

import numpy as np

from trivet import model as records
from trivet.engine import Array
from trivet.model import Model

from . import families
from .families import FAMILIES, LINKS, SMALL, Response
from .jit import addressable, call, inline
from .vectors import total

MOST_AUXILIARY = 4
# What the loop is asked for. `rows` comes with each row's η, and is overwritten.
TOTAL = 0  # it returns the log-likelihood
EACH = 1  # rows get the part of their log-likelihood that depends on η
SLOPES = 2  # rows get their slopes, and `curvatures` minus their second derivatives
BOUNDING = 3  # the same, with curvatures that are never negative


@inline
def over_rows(task: int, response: Response, auxiliary: Array, rows: Array, curvatures: Array) -> float:
    return call(response.address, (np.int64(task), response, auxiliary, rows, curvatures))


@cache
def _loop(name: str, link: str) -> Any:
    family, record = FAMILIES[name], records.FAMILIES[name]
    log_density: Any = family.log_density
    own_scale, of_mu, inverse = link == family.link, LINKS[family.link].of_mu, LINKS[link].inverse
    derivatives: Any = family.derivatives if own_scale else None
    quick_total: Any = family.total if own_scale else None
    log_normaliser: Any = family.log_normaliser
    # Numba drops the branches that these rule out.
    first, stop = int(not (record.trials or record.se)), len(record.parameters)

    def loop(task: int, response: Response, auxiliary: Array, rows: Array, curvatures: Array) -> float:
        y, known, step = response.y, response.known, response.step
        a, b, c, d = auxiliary[0], auxiliary[1], auxiliary[2], auxiliary[3]
        if task >= SLOPES:
            for i in range(len(rows)):
                rest = (known[i], a, b, c, d)[first:stop]
                if derivatives is not None:
                    slope, curvature, bounding = derivatives(y[i], rows[i], *rest)
                else:
                    slope, curvature = 0.0, 0.0
                    for side in range(-1, 2):
                        eta = rows[i] + side * step
                        level = log_density(y[i], eta if own_scale else of_mu(inverse(eta)), *rest)
                        slope += level * side / (2 * step)
                        curvature += level * (-1 if side else 2) / step**2
                    bounding = curvature if curvature > 0 else slope**2
                rows[i], curvatures[i] = slope, bounding if task == BOUNDING else curvature
            return 0.0
        if quick_total is not None:  # noqa: SIM102
            if task == TOTAL:
                return quick_total(y, rows)
        for i in range(len(rows)):
            rest = (known[i], a, b, c, d)[first:stop]
            rows[i] = log_density(y[i], rows[i] if own_scale else of_mu(inverse(rows[i])), *rest)
        if task == EACH:
            return 0.0
        if log_normaliser is not None:
            return total(rows) + log_normaliser(response, auxiliary)
        return total(rows)

    loop.__name__ = loop.__qualname__ = f"{name}_{link}"
    # The cache notices edits only within the package.
    return addressable(loop, cached=log_density.__module__ == families.__name__)


class Likelihood:
    """A model's rows. Its family's other parameters come as `auxiliary`, padded to MOST_AUXILIARY."""

    def __init__(self, model: Model) -> None:
        record, y = records.FAMILIES[model.family], model.y.copy()
        known = np.full(len(y), float(not record.se))
        if model.trials is not None:
            known[:] = model.trials
        if model.se is not None:
            known[:] = model.se**2
        counts = y if record.response.whole and model.auxiliary else y[:0]
        exceeding = len(counts) - np.sort(counts).searchsorted(np.arange(SMALL), side="right")
        large = np.array(np.unique(counts[counts > SMALL], return_counts=True), float)
        step = 1e-4 * (1.0 if model.located_response is None else float(model.located_response.std()) or 1.0)
        response = Response(y, known, model.se is not None, exceeding.astype(float), large, step, 0)
        self._loop = _loop(model.family, model.link)
        self.response = response._replace(address=self._loop.address(TOTAL, response, y, y, y))

    def total(self, eta: Array, auxiliary: Array) -> float:
        return self._loop(TOTAL, self.response, auxiliary, eta.copy(), np.empty(0))

    def derivatives(self, eta: Array, auxiliary: Array, task: int) -> tuple[Array, Array]:
        """Each row's slope and curvature, at eta[draw, row] and auxiliary[draw, parameter]."""
        slopes, curvatures = np.array(eta, order="C"), np.empty(eta.shape)
        for own in zip(np.array(auxiliary, order="C"), slopes, curvatures, strict=True):
            self._loop(task, self.response, *own)
        return slopes, curvatures


def auxiliary_names(model: Model) -> list[str]:
    """The family's parameters after mu, padded with blanks."""
    names = [parameter.name for parameter in records.FAMILIES[model.family].parameters[1:]]
    return names + [""] * (MOST_AUXILIARY - len(names))
