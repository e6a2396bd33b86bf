"""A model's rows, sorted into pieces, and the small loops that are compiled for its family and links."""

import math
import re
from collections.abc import Callable
from functools import cache
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from trivet import model as records
from trivet.engine import Array
from trivet.model import Feature, Model

from .. import families
from ..families import FAMILIES, LINKS, Row, Value
from ..families.links import plain
from ..jit import addressable, inline
from .rows import ENDLESS, LB, PIECE, UB, Y2, Rows, Y

GAP = "gap between thresholds"  # a cumulative model's extra predictor
_CENSORED = {-1: (ENDLESS, Y), 0: (ENDLESS, Y), 1: (Y, ENDLESS), 2: (Y, Y2)}
# As shape or phi nears 0, a truncated density levels off while the mass that it is divided by is lost to
# rounding. So below this it is taken to have reached its limit.
_LEAST_SHAPE = 1e-8
_SLOTS = 4  # the most parameters that a family has


class _Source(NamedTuple):
    """Where a loop finds one of the family's parameters."""

    at: int  # among the predictors if it has a link, and else among the auxiliary parameters
    link: str = ""
    lower: float = -math.inf  # these are checked, where the link doesn't keep to them
    upper: float = math.inf


def predictor_names(model: Model) -> list[str]:
    """Mu's come first."""
    return [*model.predictors, *[GAP] * bool(model.thresholds)]


def _sources(model: Model) -> tuple[_Source, ...]:
    names, record, sources = predictor_names(model), records.FAMILIES[model.family], []
    for at, parameter in enumerate(record.parameters):
        if parameter.name not in model.predictors:
            sources.append(_Source(at - 1))
            continue
        place, link, support = (
            names.index(parameter.name),
            model.predictors[parameter.name].link,
            parameter.support,
        )
        if at == 0 and model.thresholds:
            sources += [_Source(place, "identity"), _Source(names.index(GAP), "identity")]
        elif support.covers(records.LINKS[link].support):
            sources.append(_Source(place, link))
        else:
            sources.append(_Source(place, link, support.lower, support.upper))
    return tuple(sources)


def _addressable(loop: Any, cached: bool, *name: object) -> Any:
    loop.__name__ = loop.__qualname__ = re.sub(r"\W+", "_", " ".join(map(str, name)))
    return addressable(loop, cached)


@inline
def _sigma(row: Row, mu: Value, sigma: Value) -> float:
    return sigma.value


def _row_function(family: str, link: str, task: str) -> Callable[..., Any] | None:
    if task == "sigma":
        return _sigma
    if family == "cumulative":
        return families.cumulative(link)
    return FAMILIES[family].tails if task == "tails" else FAMILIES[family].log_density


@cache
def _loop(
    family: str, link: str, task: str, has_known: bool, floors: bool, sources: tuple[_Source, ...]
) -> Any:
    """It fills `out` with log densities, or `out` and `rest` with both tails, for the rows from `first`."""
    function: Any = _row_function(family, link, task)
    count, both = len(sources), task == "tails"
    slots = [*sources, *[_Source(0)] * (_SLOTS - count)]
    # Numba takes all of these as constants, and drops the branches that they rule out.
    f, g, h, k = (LINKS[slot.link or "identity"].inverse for slot in slots)
    varies = tuple(bool(slot.link) for slot in slots)
    rows = tuple(slot.at * bool(slot.link) for slot in slots)
    fixed = tuple(slot.at * (not slot.link) for slot in slots)
    lower, upper = (tuple(float(slot[end]) for slot in slots) for end in (2, 3))

    def loop(
        points: Array, known: Array, etas: Array, auxiliary: Array, first: int, out: Array, rest: Array
    ) -> float:
        y, log_y, log_rest, own = points[0][first:], points[1][first:], points[2][first:], known[first:]
        ea, eb, ec, ed = (
            etas[rows[0]][first:],
            etas[rows[1]][first:],
            etas[rows[2]][first:],
            etas[rows[3]][first:],
        )
        sb, sc, sd = plain(auxiliary[fixed[1]]), plain(auxiliary[fixed[2]]), plain(auxiliary[fixed[3]])
        for i in range(len(out)):
            a = f(ea[i])
            b = g(eb[i]) if varies[1] else sb
            c = h(ec[i]) if varies[2] else sc
            d = k(ed[i]) if varies[3] else sd
            inside = _inside(a, lower[0], upper[0]) & _inside(b, lower[1], upper[1])
            inside &= _inside(c, lower[2], upper[2]) & _inside(d, lower[3], upper[3])
            b = plain(_LEAST_SHAPE) if floors and b.value < _LEAST_SHAPE else b
            row = Row(y[i], log_y[i], log_rest[i], own[i] if has_known else 0.0)
            level, above = _pair(function(row, *(a, b, c, d)[:count]))
            out[i] = level if inside else math.nan
            if both:
                rest[i] = above if inside else math.nan
        return 0.0

    cached = function.__module__.startswith(__package__.rpartition(".")[0])  # only its edits are noticed
    return _addressable(
        loop, cached, family, link, task, has_known, floors, *(f"{s.link}{s.at}" for s in sources)
    )


@inline
def _inside(parameter: Value, lower: float, upper: float) -> bool:
    return ((lower == -math.inf) | (parameter.value > lower)) & (
        (upper == math.inf) | (parameter.value < upper)
    )


@inline
def _pair(result: Any) -> tuple[float, float]:
    return (result, result) if isinstance(result, float) else result


@cache
def _categorical_loop() -> Any:
    categorical = families.categorical

    def loop(
        points: Array, known: Array, etas: Array, auxiliary: Array, first: int, out: Array, rest: Array
    ) -> float:
        categorical(points[0][first : first + len(out)], etas, first, out, rest)
        return 0.0

    return _addressable(loop, True, "categorical")


def address_of(model: Model, task: str) -> int:
    """Of the loop that finds each row's "density", "tails" or "sigma"."""
    if model.family == "categorical":
        loop = _categorical_loop()
    else:
        has_known = model.trials is not None or model.se is not None or bool(model.categories)
        has_shape = any(one.name in ("shape", "phi") for one in records.FAMILIES[model.family].parameters)
        floors = has_shape and Feature.TRUNCATION in model.features
        loop = _loop(model.family, model.link, task, has_known, floors, _sources(model))
    line, table = np.empty(1), np.empty((1, 1))
    return loop.address(table, line, table, line, 0, line, line)


def _bounds(model: Model) -> tuple[Array, Array]:
    """Each row's lb and ub, infinite where one cuts nothing. A count's lb is less 1."""
    outcome, endless = records.FAMILIES[model.family].response, np.full(len(model.y), np.inf)
    lb = -endless if model.lb is None else np.ceil(model.lb) - 1 if outcome.whole else model.lb
    ub = endless if model.ub is None else np.floor(model.ub) if outcome.whole else model.ub
    cuts = lb > outcome.lower if outcome.lower in outcome.excluded else lb >= outcome.lower
    return np.where(cuts, lb, -np.inf), np.where(ub < model.greatest_response, ub, np.inf)


def describe_rows(model: Model) -> tuple[Rows, np.ndarray]:
    """The rows, with units of 1, and their places among the model's. Under the prior alone there are none."""
    lb, ub = _bounds(model)
    censoring = np.zeros(len(lb)) if model.censoring is None else model.censoring
    kinds = np.array(
        [censoring, np.where(np.isfinite(lb), LB, ENDLESS), np.where(np.isfinite(ub), UB, ENDLESS)], int
    )
    order = np.lexsort(kinds)[: 0 if model.prior_only else None]
    pieces, first = [], 0
    for (code, since, until), run in groupby(kinds.T[order].tolist()):
        stop = first + len(list(run))
        pieces.append((address_of(model, "tails" if code else "density"), first, stop, *_CENSORED[code], 0))
        if (since, until) != (ENDLESS, ENDLESS):
            pieces.append((address_of(model, "tails"), first, stop, since, until, 1))
        first = stop
    points = np.array([model.y, model.y if model.y2 is None else model.y2, lb, ub])[:, order]
    with np.errstate(all="ignore"):
        points = np.ascontiguousarray(np.stack([points, np.log(points), np.log1p(-points)], axis=1))
    known = np.zeros(len(lb)) + len(model.categories)
    known = model.trials if model.trials is not None else known if model.se is None else model.se**2
    weights = np.empty(0) if model.weights is None else model.weights[order]
    size, count = len(order), len(predictor_names(model))
    scratch = np.zeros((count, size)), np.zeros((count, size)), np.zeros(size), np.zeros((8, size))
    return Rows(points, known[order], weights, np.array(pieces, PIECE), np.ones(count), *scratch), order
