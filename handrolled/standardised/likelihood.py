"""The families that this fast path takes, each under its default link, and their loops over the rows.

A row's density comes from families/. This file adds derivatives by hand, and quicker ways to sum.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.model import FAMILIES, Model

from ..families import LINKS, Row
from ..families.continuous import gaussian_core, student_core, student_height
from ..families.counts import binomial, negbinomial_core, poisson
from ..families.links import plain
from ..families.special import stirling
from ..jit import addressable, inline, summing
from ..vectors import exp, log1p, total
from .response import BOUNDING, EACH, SLOPES, TOTAL, Response

SMALL = 16  # counts up to this are summed term by term


class Shortcuts(NamedTuple):
    core: Callable[..., float]  # the part of a row's log density that has mu in it
    # A row's slope and curvature (minus the second derivative), and a curvature that is never negative.
    derivatives: Callable[..., tuple[float, float, float]]
    log_normaliser: Callable[[Response, Array], float] | None = None  # the rest, over all rows
    total: Callable[[Array, Array], float] | None = None  # of the cores, from y and η


@inline
def _gaussian_derivatives(y: float, mu: float, known: float, sigma: float) -> tuple[float, float, float]:
    precision = 1 / (known + sigma**2)
    return (y - mu) * precision, precision, precision


@summing
def _gaussian_normaliser(response: Response, auxiliary: Array) -> float:
    sigma, known, result = auxiliary[0], response.known, 0.0
    if sigma > 0:
        precision = 1 / sigma**2
        for i in range(len(known) * response.has_errors):
            result -= log1p(known[i] * precision) / 2
        result -= len(known) * math.log(sigma)
    return result


@inline
def _student_derivatives(
    y: float, mu: float, known: float, sigma: float, nu: float
) -> tuple[float, float, float]:
    """The last is the curvature of the parabola below the density, which makes Newton's method EM."""
    inverse = 1 / (nu * (known + sigma**2) + (y - mu) ** 2)
    weight = (nu + 1) * inverse
    return weight * (y - mu), weight * (1 - 2 * (y - mu) ** 2 * inverse), weight


@inline
def _student_normaliser(response: Response, auxiliary: Array) -> float:
    return _gaussian_normaliser(response, auxiliary) + len(response.y) * student_height(auxiliary[1])


@inline
def _binomial_derivatives(y: float, log_odds: float, trials: float = 1.0) -> tuple[float, float, float]:
    odds = exp(max(min(log_odds, 200.0), -200.0))
    complement = 1 / (1 + odds)
    curvature = trials * odds * complement**2
    return y - trials * odds * complement, curvature, curvature


@summing
def _bernoulli_total(y: Array, log_odds: Array) -> float:
    """Each row's log is of a number from 1 to 2, so a thousand can be multiplied and share one log."""
    result = 0.0
    for first in range(0, len(y), 1000):
        outcomes, predictors, product = y[first : first + 1000], log_odds[first : first + 1000], 1.0
        for i in range(len(outcomes)):
            margin = (2 * outcomes[i] - 1) * predictors[i]
            result += 0.0 if margin > 0 else margin
            product *= 1 + exp(-abs(margin))
        result -= math.log(product)
    return result


@inline
def _poisson_derivatives(y: float, log_mean: float) -> tuple[float, float, float]:
    mean = exp(min(log_mean, 200.0))
    return y - mean, mean, mean


@inline
def _negbinomial_derivatives(y: float, log_mean: float, shape: float) -> tuple[float, float, float]:
    return _binomial_derivatives(y, log_mean - math.log(shape), y + shape)


@summing
def _negbinomial_normaliser(response: Response, auxiliary: Array) -> float:
    """Σ log [Γ(y + shape) / (Γ(shape) shapeʸ)], which is Σ Σ log(1 + j / shape) over each j below y."""
    shape, inverse, result = auxiliary[0], 1 / auxiliary[0], 0.0
    for j in range(len(response.exceeding)):
        result += response.exceeding[j] * log1p(j * inverse)
    counts, times = response.large[0], response.large[1]
    if len(counts):
        so_far = _stirling_sum(float(SMALL), shape, inverse)
        for i in range(len(counts)):
            result += times[i] * (_stirling_sum(counts[i], shape, inverse) - so_far)
    return result


@inline
def _stirling_sum(count: float, shape: float, inverse: float) -> float:
    return (count + shape - 0.5) * log1p(count * inverse) - count + stirling(count + shape)


SHORTCUTS = {
    ("gaussian", "identity"): Shortcuts(gaussian_core, _gaussian_derivatives, _gaussian_normaliser),
    ("student", "identity"): Shortcuts(student_core, _student_derivatives, _student_normaliser),
    ("bernoulli", "logit"): Shortcuts(binomial, _binomial_derivatives, total=_bernoulli_total),
    ("binomial", "logit"): Shortcuts(binomial, _binomial_derivatives),
    ("poisson", "log"): Shortcuts(poisson, _poisson_derivatives),
    ("negbinomial", "log"): Shortcuts(negbinomial_core, _negbinomial_derivatives, _negbinomial_normaliser),
}


@cache
def _loop(name: str, link: str) -> Any:
    shortcuts: Any = SHORTCUTS[name, link]
    core, derivatives, log_normaliser, quick_total = shortcuts
    record, inverse = FAMILIES[name], LINKS[link].inverse
    # Numba drops the branches that these rule out.
    first, stop, others = (
        int(not (record.trials or record.se)),
        len(record.parameters),
        len(record.parameters) - 1,
    )

    def loop(task: int, response: Response, auxiliary: Array, rows: Array, curvatures: Array) -> float:
        y, known, a, b = response.y, response.known, auxiliary[0], auxiliary[1]
        if task >= SLOPES:
            for i in range(len(rows)):
                slope, curvature, bounding = derivatives(y[i], rows[i], *(known[i], a, b)[first:stop])
                rows[i], curvatures[i] = slope, bounding if task == BOUNDING else curvature
            return 0.0
        if quick_total is not None:  # noqa: SIM102
            if task == TOTAL:
                return quick_total(y, rows)
        rest = (plain(a), plain(b))[:others]
        for i in range(len(rows)):
            rows[i] = core(Row(y[i], math.nan, math.nan, known[i]), inverse(rows[i]), *rest)
        if task == EACH:
            return 0.0
        if log_normaliser is not None:
            return total(rows) + log_normaliser(response, auxiliary)
        return total(rows)

    loop.__name__ = loop.__qualname__ = f"{name}_{link}"
    return addressable(loop, cached=True)


class Likelihood:
    """A model's rows. Its family's other parameters come as `auxiliary`, padded to MOST_AUXILIARY."""

    def __init__(self, model: Model) -> None:
        record, y = FAMILIES[model.family], model.y.copy()
        known = np.full(len(y), float(not record.se))
        if model.trials is not None:
            known[:] = model.trials
        if model.se is not None:
            known[:] = model.se**2
        counts = y if record.response.whole and model.auxiliary else y[:0]
        exceeding = len(counts) - np.sort(counts).searchsorted(np.arange(SMALL), side="right")
        large = np.array(np.unique(counts[counts > SMALL], return_counts=True), float)
        response = Response(y, known, model.se is not None, exceeding.astype(float), large, 0)
        self._loop = _loop(model.family, model.link)
        self.response = response._replace(address=self._loop.address(TOTAL, response, y, y, y))

    def derivatives(self, eta: Array, auxiliary: Array, task: int) -> tuple[Array, Array]:
        """Each row's slope and curvature, at eta[draw, row] and auxiliary[draw, parameter]."""
        slopes, curvatures = np.array(eta, order="C"), np.empty(eta.shape)
        for own in zip(np.array(auxiliary, order="C"), slopes, curvatures, strict=True):
            self._loop(task, self.response, *own)
        return slopes, curvatures
