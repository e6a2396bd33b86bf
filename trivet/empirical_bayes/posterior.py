"""Means and 95% intervals: of a normal distribution, by quadrature, or from a sampler."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from trivet import engine
from trivet.engine import Array
from trivet.errors import UnsupportedModelError
from trivet.model import Model
from trivet.system import limits
from trivet.system.seeds import derive

type Intervals = dict[str, dict[str, float]]

_LEVELS = np.array([0.025, 0.5, 0.975])
_KEYS = ("mean", "sd", "q2.5", "median", "q97.5")
_CHAINS = 4
_USUAL_SAMPLES = 10_000


@dataclass(frozen=True)
class Posterior:
    intervals: Intervals
    source: str  # completes "Posterior means ..."
    notes: tuple[str, ...] = ()


def normal_intervals(names: Sequence[str], centres: Array, sds: Array) -> Intervals:
    """For those that have an SD."""
    half = ndtri(_LEVELS[-1]) * sds
    columns = np.c_[sds, centres - half, centres + half].tolist()
    return {
        name: dict(zip(("sd", "q2.5", "q97.5"), row, strict=True))
        for name, row in zip(names, columns, strict=True)
        if np.isfinite(row).all()
    }


def posterior(model: Model, sampler: str | None, samples: int | None, seed: int) -> Posterior:
    """By quadrature where that applies, unless a sampler is named."""
    if sampler in (None, "exact"):
        try:
            found = engine.load("exact")(model).marginals(_LEVELS)
        except UnsupportedModelError:
            if sampler:
                raise
        else:
            rows = np.c_[found.mean, found.sd, found.quantiles].tolist()
            table = {
                n: dict(zip(_KEYS, row, strict=True)) for n, row in zip(model.parameters, rows, strict=True)
            }
            return Posterior(table, "by quadrature")
    return _sampled(model, sampler or "handrolled", samples, seed)


def _sampled(model: Model, sampler: str, samples: int | None, seed: int) -> Posterior:
    from trivet.verdict.summary import summarise

    width = _CHAINS * len(model.parameters)
    samples = samples or int(np.clip(1e7 // width, 1000, _USUAL_SAMPLES))
    limits.require("draws × parameters", samples * width, limits.MAX_DRAW_VALUES)
    run = engine.load(sampler)(model).sample(
        [derive(seed, sampler, chain) for chain in range(_CHAINS)], samples
    )
    table = summarise(model.parameters, list(run.draws)).table()
    notes = list(run.notes)
    if run.divergences:
        notes.append(f"{run.divergences:,} transitions diverged.")
    size, rhat = (
        np.min([row["ess_bulk"] for row in table.values()]),
        np.max([row["rhat"] for row in table.values()]),
    )
    if not (size >= 400 and rhat <= 1.01):
        notes.append(
            f"The chains haven't mixed well (R-hat up to {rhat:.3f}): raise --samples or change --engine."
        )
    source = f"from {_CHAINS} × {samples:,} draws of {sampler}, with an ESS of at least {size:,.0f}"
    return Posterior({name: dict(row) for name, row in table.items()}, source, tuple(notes))
