"""Sparing NUTS most of its draws, where gradients show more cheaply that the other engines are right.

NUTS is there to show two things. Equal densities show that the engines have one model. The identities in
`verdict/scores.py` show that an engine's draws come from it, at one gradient a draw. Where either falls
short, nothing is concluded from it: NUTS draws on to the full resolution, and the draws decide.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from trivet.engine import Array, HasMarginals, HasScores
from trivet.harness.densities import DensityCheck, check_densities
from trivet.harness.engines import Update
from trivet.model import Model
from trivet.system.processes import usable_cores
from trivet.targets import Target
from trivet.verdict.advice import round_up
from trivet.verdict.findings import Comparison, ModelResult
from trivet.verdict.look import Goal, ailment
from trivet.verdict.parties import Sampler
from trivet.verdict.rounds import MOST_GROWTH, most_draws
from trivet.verdict.scores import BATCHES, misfit
from trivet.verdict.wording import joined

_CHEAP_PARAMETERS = 10
_MOST_PARAMETERS, _MOST_VALUES, _MOST_GRADIENTS = 3000, 80_000_000, 300_000
_FIRST_ESS, _GRADIENTS_PER_ESS, _ATTEMPTS = 12_000, 2, 3
_COMPARED, _ROWS_AT_ONCE = 48, 512  # draws at which the densities are compared, and sent to an engine at once


@dataclass(frozen=True)
class CrossCheck:
    """What is known of a formula's engines before their draws are compared."""

    densities: DensityCheck
    spared: Sequence[str] = ()
    fits: dict[str, float] = field(
        default_factory=dict
    )  # the resolution at which each engine fits the density

    def applied(self, result: ModelResult) -> ModelResult:
        if self.fits:
            fits = [Comparison((name,), round_up(found, 3), "density") for name, found in self.fits.items()]
            result = replace(result, comparisons=(*result.comparisons, *fits))
        if self.fits and result.verdict == "agree":
            clause = _fit_clause(result, f"the log density of {joined(self.spared)}")
            result = replace(result, sentence=f"{result.sentence.removesuffix('.')}, and {clause}.")
        return self.densities.applied(result)


def backed(sentence: str, result: ModelResult, engines: Sequence[str]) -> str | None:
    """A user's agreement with the reference, and what that rests on. None if no engine was spared."""
    if not any(one.by == "density" for one in result.comparisons):
        return None
    among = [one for one in result.comparisons if one.by == "draws" and set(one.parties) <= set(engines)]
    resolution = max(min(one.resolution for one in among if name in one.parties) for name in engines)
    return (
        f"{sentence.removesuffix('.')}; {joined(engines)} match at {round_up(resolution):g}, "
        f"and {_fit_clause(result, 'their log density')}."
    )


def _fit_clause(result: ModelResult, density: str) -> str:
    fits = [one for one in result.comparisons if one.by == "density"]
    names, resolution = [one.parties[0] for one in fits], max(one.resolution for one in fits)
    return f"the draws of {joined(names)} follow {density} at a resolution of {round_up(resolution):g}"


def is_costly(model: Model) -> bool:
    """Whether NUTS would take more than a moment to reach the full resolution."""
    plain = model.family == "gaussian" and not (model.terms or model.features or model.hyperscales)
    return not (plain and len(model.parameters) <= _CHEAP_PARAMETERS)


def cross_check(
    target: Target, samplers: Sequence[Sampler], goal: Goal, seed: int, update: Update
) -> CrossCheck:
    """Compare the engines' densities, and mark those that may be spared."""
    densities = check_densities(target, samplers, seed)
    nuts = [one for one in samplers if isinstance(one.engine, HasScores)]
    others = [one for one in samplers if not isinstance(one.engine, HasScores | HasMarginals)]
    model = target.model
    if not (model and nuts and others and is_costly(model)) or goal.resolution or goal.margin:
        return CrossCheck(densities)
    if densities.mismatch or len(model.parameters) > _MOST_PARAMETERS:
        return CrossCheck(densities)
    scorer, fits = min(nuts, key=lambda one: one.name != "stan").engine, {}  # Stan takes many points at once
    assert isinstance(scorer, HasScores)
    for sampler in others:
        update(f"{sampler.name}: first draws")
        sampler.start()
        if sampler.impossible:
            return CrossCheck(densities)
        if (there := check_densities(target, samplers, seed, _spread(sampler, _COMPARED))).mismatch:
            return CrossCheck(there)
        if not (found := _fit(sampler, scorer, goal, update)):
            return CrossCheck(densities)
        fits[sampler.name] = found
    for one in nuts:
        one.spared = True
    return CrossCheck(densities, [one.name for one in nuts], fits)


def _fit(sampler: Sampler, scorer: HasScores, goal: Goal, update: Update) -> float | None:
    """The resolution at which a sampler's draws fit the density, if that reaches the goal's."""
    most = min(_MOST_GRADIENTS, _MOST_VALUES // len(sampler.engine.parameters))
    if scorer.scores(_spread(sampler, 1)) is None:
        return None
    ess = float(_FIRST_ESS)
    for _ in range(_ATTEMPTS):
        if ess > most or not _reaches(sampler, ess, min(goal.budget, most_draws(sampler)), update):
            return None
        update(f"{sampler.name}: checking its draws against the density")
        count = int(min(_GRADIENTS_PER_ESS * ess, sampler.count, most)) // BATCHES * BATCHES
        values, coordinates, gradient = _scored(sampler, scorer, count)
        if not (np.isfinite(coordinates).all() and np.isfinite(gradient).all()):
            return None
        found = misfit(values, coordinates, gradient)
        if found.bound <= goal.target:
            return found.bound
        if found.is_real:
            return None
        ess *= max(1.3 * (found.bound / goal.target) ** 2, 1.5)
    return None


def _reaches(sampler: Sampler, ess: float, budget: int, update: Update) -> bool:
    """Draw until every parameter is worth about `ess` draws, unless that is out of reach."""
    while (growth := ess / sampler.summary.ess("bulk").min()) > 1.2:
        if sampler.fixed or sampler.count * min(growth, MOST_GROWTH) > budget:
            return False
        if sampler.rounds > 1 and sampler.count * growth > budget:
            return False
        total = int(sampler.count * min(growth, MOST_GROWTH * (1 if ailment(sampler) else 4)))
        update(f"{sampler.name}: going on to {total:,} draws")
        sampler.draw(min(total, budget))
    return not ailment(sampler)


def _spread(sampler: Sampler, count: int) -> Array:
    """So many draws, evenly spaced along the chains."""
    ends = np.cumsum([len(chain) for chain in sampler.chains])
    places = np.arange(count) * ends[-1] // count
    parts = zip(sampler.chains, ends, np.split(places, np.searchsorted(places, ends[:-1])), strict=True)
    return np.concatenate([chain[own - end + len(chain)] for chain, end, own in parts])


def _scored(sampler: Sampler, scorer: HasScores, count: int) -> tuple[Array, Array, Array]:
    """Standardised draws, with single parameters first, and their coordinates and gradients."""
    draws, margins = _spread(sampler, count), sampler.summary.margins
    order = np.argsort(["[" in name for name in margins.names], kind="stable")

    def part(points: Array) -> list[Array]:
        found = scorer.scores(points)
        assert found
        standard = np.clip((points - margins.quantile(0.5)) / margins.width, -5, 5)[:, order]
        return [one.astype(np.float32) for one in (standard, found[0] - origin, found[1])]

    first = scorer.scores(draws[:1])
    assert first
    origin = first[0]  # single precision would lose a narrow posterior that lies far from 0
    with ThreadPoolExecutor(usable_cores()) as pool:
        parts = pool.map(part, np.array_split(draws, -(-count // _ROWS_AT_ONCE)))
        values, coordinates, gradient = map(np.concatenate, zip(*parts, strict=True))
    return values, coordinates, gradient
