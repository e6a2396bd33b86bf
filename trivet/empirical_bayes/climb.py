"""`trivet.ladder`: the five rungs of one model."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import compress
from math import inf, isnan, nan
from pathlib import Path

import numpy as np

from trivet import engine as engines
from trivet.errors import InputError, TrivetError
from trivet.model import Model, ModelLike, as_model
from trivet.system import limits, outputs, seeds
from trivet.system.runtime import serial_blas

from .design import Design
from .evidence import best_scales, holding, mode_given, scale_units, void_correlations
from .families import require_covered
from .likelihood import Unpenalised, maximise_likelihood
from .mode import is_conjugate
from .optimise import Optimum
from .posterior import Posterior, normal_intervals, posterior
from .results import Ladder, Rung
from .scales import Xi, check_fixed, free_names, medians

FILES = ("ladder.html", "ladder.json")
MOST_UNKNOWNS = 5_000  # finding which of them the data determine takes their square in memory


def ladder(
    model: ModelLike,
    *,
    fix: Mapping[str, float] | None = None,
    engine: str | None = None,
    samples: int | None = None,
    check: bool = False,
    seed: int | None = None,
    out: str | Path | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> Ladder:
    """Estimate a model by ML, MAP, ML-II, MAP-II and full Bayes.

    `fix` gives the scales for the MAP rung; the others take their hyperprior's median. A posterior that
    has no closed form comes from `exact` where that applies, or else from 4 chains of `samples` draws of
    `handrolled`; `engine` names another. `check` has the default engines cross-check the posterior given
    ML-II's scales. `out` is a folder for the web page and the JSON.
    """
    model = as_model(model)
    require_covered(model)
    if samples is not None and samples < 100:
        raise InputError(f"samples must be at least 100, not {samples}.")
    seed, fixed = seeds.resolve(seed), check_fixed(model, fix or {})
    limits.require(
        "coefficients and effects in a ladder", len(model.parameters) - len(free_names(model)), MOST_UNKNOWNS
    )
    if engine:
        engines.load(engine)
    paths = [Path(out) / name for name in FILES] if out is not None else []
    for path in paths:
        outputs.claim(path)

    try:
        with serial_blas():
            result = _Climb(model, engine, samples, seed).run(fixed, progress)
    except np.linalg.LinAlgError as error:
        raise TrivetError(
            "At these scales the coefficients' posterior is singular to rounding. "
            "Rescale the predictors, or fix less extreme values."
        ) from error
    if check:
        from trivet import harness

        result = replace(result, check=harness.check(result.given("ml2"), seed=seed))
    if paths:
        from .page import to_html

        for path, text in zip(paths, (to_html(result), outputs.to_json(result.to_dict())), strict=True):
            outputs.write_text(path, text)
    return result


class _Climb:
    def __init__(self, model: Model, sampler: str | None, samples: int | None, seed: int) -> None:
        self._model, self._sampler, self._samples, self._seed = model, sampler, samples, seed
        self._design = Design(model)
        self._unpenalised = Unpenalised(self._design)
        self._units = scale_units(self._design, self._unpenalised.error_scale())
        self._free = free_names(model)

    def run(self, fixed: dict[str, float], progress: Callable[[str], None]) -> Ladder:
        model = self._model
        progress("Maximising the likelihood")
        rungs = {"ml": self._ml()}
        progress("Maximising the marginal likelihood")
        optima = {
            key: best_scales(self._design, self._units, hyperprior=key == "map2") for key in ("ml2", "map2")
        }
        middle, flat = medians(model, fixed, optima["ml2"].xi)
        rungs["map"] = self._map(middle, list(fixed), flat)
        points = {"map": middle} | {key: optimum.xi for key, optimum in optima.items()}
        conditionals = {key: holding(model, xi, self._units) for key, xi in points.items()}

        progress("Finding the full posterior")
        full = self._posterior(model, "full")
        for key, optimum in optima.items():
            progress("Finding the posterior given the scales")
            rungs[key] = self._empirical(key, optimum, conditionals[key], full)
        rungs["full"] = _full(full)
        return Ladder(model, rungs, self._seed, points, conditionals)

    def _posterior(self, model: Model, key: str) -> Posterior:
        return posterior(model, self._sampler, self._samples, seeds.derive(self._seed, "ladder", key))

    def _ml(self) -> Rung:
        names, found = self._design.names, maximise_likelihood(self._unpenalised, self._units)
        not_unique, not_finite = (
            tuple(compress(names, mask)) for mask in (found.not_unique, found.not_finite)
        )
        scales, notes = self._reported(found.family)
        if not_finite:
            notes.append(f"Not finite for {_listed(not_finite)}: some rows can be predicted with certainty.")
        if not_unique:
            notes.append(
                f"Not unique for {_listed(not_unique)}: the rows determine only combinations of them. "
                "The values shown are the smallest that fit best."
            )
        return Rung(
            "The maximum of the likelihood, with Wald intervals.",
            self._ordered(dict(zip(names, found.theta.tolist(), strict=True)) | scales),
            normal_intervals(names, found.theta, found.se),
            boundary=found.family.boundary,
            not_unique=not_unique + found.family.undetermined,
            not_finite=not_finite,
            notes=tuple(notes),
        )

    def _map(self, xi: Xi, fixed: list[str], flat: list[str]) -> Rung:
        mode, names = mode_given(self._design, xi), self._design.names
        middling = [name for name in self._free if name not in (*fixed, *flat)]
        sources = (
            (fixed, "Fixed: {}."),
            (middling, "At the hyperprior's median: {}."),
            (flat, "At ML-II's value, since a flat prior has no median: {}."),
        )
        intervals = "exact" if is_conjugate(self._model) else "Laplace's normal"
        return Rung(
            f"The posterior mode given the scales, with {intervals} intervals.",
            self._ordered(dict(zip(names, mode.theta.tolist(), strict=True)) | xi),
            normal_intervals(names, mode.theta, mode.sd()),
            notes=tuple(text.format(_listed(group)) for group, text in sources if group),
        )

    def _empirical(self, key: str, optimum: Optimum, conditional: Model, full: Posterior) -> Rung:
        mode, names, exact = (
            mode_given(self._design, optimum.xi),
            self._design.names,
            is_conjugate(self._model),
        )
        sds = mode.sd()
        normal = normal_intervals(names, mode.theta, sds)
        for name, centre in zip(names, mode.theta.tolist(), strict=True):
            normal[name] |= {"mean": centre, "median": centre}
        given = Posterior(normal, "in closed form")
        if names and not exact:
            given = self._posterior(conditional, key) if self._free else full
            given = replace(
                given, intervals=given.intervals | {n: normal[n] for n in compress(names, sds == 0)}
            )

        scales, notes = self._reported(optimum)
        target = "marginal likelihood" if exact else "Laplace approximation of the marginal likelihood"
        target += " times the hyperprior" * (key == "map2")
        first = f"The scales maximise the {target}." if self._free else "There is no scale to estimate."
        return Rung(
            f"{first} Posterior means {'given them, ' * bool(self._free)}{given.source}.",
            self._ordered(_centres(given) | scales),
            given.intervals,
            approximation=None if exact else "laplace",
            log_marginal_likelihood=mode.log_evidence,
            boundary=optimum.boundary,
            not_unique=optimum.undetermined,
            notes=(*notes, *given.notes),
        )

    def _reported(self, optimum: Optimum) -> tuple[dict[str, float], list[str]]:
        """The optimum with its boundaries as their limits, and what there is to say about it."""
        xi = {name: float(value) for name, value in optimum.xi.items()}
        for name in optimum.boundary:
            if name in self._units:
                xi[name] = 0.0
            elif name in ("nu", "shape") and xi[name] > 2:
                xi[name] = inf
        if xi.keys() >= set(self._free):
            xi |= dict.fromkeys(void_correlations(self._model, xi), nan)
        notes = []
        if optimum.boundary:
            edges = [f"{name} = {xi[name]:.3g}" for name in optimum.boundary]
            notes.append(f"The optimum is on the boundary: {_listed(edges)}.")
        if optimum.undetermined:
            notes.append(f"Other values of {_listed(optimum.undetermined)} do as well.")
        return xi, notes

    def _ordered(self, values: Mapping[str, float]) -> dict[str, float]:
        return {name: float(values[name]) for name in self._model.parameters if name in values}


def _full(found: Posterior) -> Rung:
    notes = found.notes
    if meanless := [name for name, row in found.intervals.items() if isnan(row["mean"])]:
        notes += (f"The median is shown for {_listed(meanless)}, whose mean doesn't exist.",)
    return Rung(f"Posterior means {found.source}.", _centres(found), found.intervals, notes=notes)


def _centres(found: Posterior) -> dict[str, float]:
    return {
        name: row["median"] if isnan(row["mean"]) else row["mean"] for name, row in found.intervals.items()
    }


def _listed(names: Sequence[str]) -> str:
    return ", ".join(names[:4]) + (f" and {len(names) - 4:,} more" if len(names) > 4 else "")
