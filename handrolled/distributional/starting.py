"""Points from which the pilot run can start."""

from collections.abc import Iterator

import numpy as np

from trivet.engine import Array

from ..rivals import own_sizes_of
from ..scales import CORRELATION
from .coefficients import BOUNDED
from .columns import unbend
from .guesses import guess_parameters, guess_thresholds
from .problem import Problem


def _size(values: Array) -> float:
    return float(np.sqrt(np.sum(values**2) / len(values))) or 1.0


def guess_scales(problem: Problem) -> Array:
    """Each SD lets its part of a predictor vary by about half of that predictor's unit."""
    model, names, scales = problem.model, problem.names, problem.scales
    units = {name: guess.unit for name, guess in problem.guesses.items()}
    guesses = dict.fromkeys(model.ar.coefficients if model.ar else (), 0.0) | guess_parameters(model)
    guesses["sderr"] = units[model.means[0]] / 2
    sizes = own_sizes_of(model)
    for term in model.terms:
        guesses |= {
            name: units[feed] / (2 * sizes[name]) for name, feed in zip(term.sds, term.feeds, strict=True)
        }
    governed: dict[str, list[float]] = {}
    for column in problem.columns:
        shrunk = model.horseshoes[column.predictor].overall if column.prior.kind == "horseshoe" else None
        if scale := shrunk or column.prior.scale_name:
            relative = column.prior.times_sigma and not shrunk
            unit = units[column.predictor] / (guesses["sigma"] if relative else 1)
            governed.setdefault(scale, []).append(unit / (2 * _size(column.values)))
    guesses |= {name: float(np.median(own)) for name, own in governed.items()}
    result = scales.constants.copy()
    learnt = np.array([guesses.get(names[at], 1.0) for at in scales.learnt])
    result[scales.learnt] = np.where(scales.bounds == CORRELATION, 0, learnt)
    return result


def guess_thetas(problem: Problem, rng: np.random.Generator) -> Iterator[Array]:
    """First the θ that makes each η level. The others are for links that can leave a support."""
    model, columns, table = problem.model, problem.columns, problem.coefficients.table
    beta, spreads = np.array([column.prior.loc * column.is_learnt for column in columns]), np.zeros(problem.k)
    places = {column.name: j for j, column in enumerate(columns)}
    for name, predictor in model.predictors.items():
        own, guess = [places[coefficient] for coefficient in predictor.coefficients], problem.guesses[name]
        wanted = guess.eta - (np.zeros(len(model.y)) if predictor.offset is None else predictor.offset)
        if predictor.thresholds:
            beta[[places[threshold] for threshold in predictor.thresholds]] = guess_thresholds(model)
        elif predictor.centred:
            beta[own[0]] = wanted.mean()
        elif own:
            beta[own] = np.linalg.lstsq(predictor.X, wanted)[0]
        spreads[own] = [guess.unit / _size(columns[j].values) for j in own]
    lower, upper = np.array([(one.support.lower, one.support.upper) for one in columns]).reshape(-1, 2).T
    margins = np.where(table["kind"] == BOUNDED, np.minimum(abs(table["width"]) / 4, 1), 0)
    for reach in (0, *np.geomspace(0.01, 30, 300)):
        moved = np.clip(
            beta + reach * spreads * rng.standard_normal(problem.k), lower + margins, upper - margins
        )
        effects = np.zeros(problem.effect_count)
        for (p, _), own in zip(problem.design.uses, problem.design.columns, strict=True):
            if reach and not model.predictors[problem.predictors[p]].coefficients:
                effects[own] = problem.guesses[problem.predictors[p]].eta
        yield np.concatenate([effects, unbend(problem.coefficients, moved)[0]])
