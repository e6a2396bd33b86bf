"""Check a reference's own draws against its density, before it may accuse anyone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from trivet.diagnosis.identities import (
    SHIFT,
    Points,
    flows,
    in_batches,
    score_flows,
    spread_out,
    taking_turns,
    tuned,
)
from trivet.diagnosis.posterior import Posterior, in_order
from trivet.diagnosis.space import Scale, Space
from trivet.engine import Array
from trivet.errors import listing
from trivet.names import stem
from trivet.verdict.advice import round_up
from trivet.verdict.tests import POWER_Z

_STEP = 1.2  # posterior SDs
_MOST_STEPPED, _MOST_SCORED = 40, 200  # parameters
_UNSEEN = 12  # draws. A region that should hold fewer may have none by chance, and then no spread shows it
_NEGLIGIBLE = 1e-3  # of the mass, flowing one way
_SCORE_COST = 3  # evaluations
_SHARP, _BLIND = 0.25, 1.0  # resolutions: scores that reach the first will do; the second shows nothing


@dataclass(frozen=True)
class Audit:
    """Each parameter that was tried, with how it did."""

    names: tuple[str, ...]
    excess: Array  # its worst identity, over what Monte Carlo error allows
    resolutions: Array  # the shift in posterior SDs that would have been caught 95 times in 100
    draws: int
    complete: bool = True  # whether every parameter was tried

    @property
    def passed(self) -> bool:
        return bool((self.excess <= 1).all())

    @property
    def resolution(self) -> float | None:
        """Over the parameters about which it shows anything. None if there are none."""
        seen = self.resolutions[self.resolutions <= _BLIND]
        return round_up(float(seen.max())) if len(seen) else None

    def note(self, party: str) -> str:
        if self.resolution is None:
            return f"{party} couldn't be checked against the density, so nothing else confirms it."
        blind = list(dict.fromkeys(np.array(self.names)[~(self.resolutions <= _BLIND)].tolist()))
        which = "any parameter" if self.complete else f"any of the {len(self.names)} parameters tried"
        but = f" but {listing(blind, 4)}" if blind else ""
        return (
            f"{party} was checked against the density itself, at {self.draws:,} of its draws, and fits it. "
            f"A shift of {self.resolution:g} posterior SDs in {which}{but} would have been caught, "
            "though a missed mode would not."
        )

    def failure(self, party: str) -> str:
        worst = int(self.excess.argmax())
        return (
            f"Inconclusive: the draws of {party} don't fit the density that they should come from. Along "
            f"{self.names[worst]} they miss by {min(self.excess[worst], 999):.1f} times what Monte Carlo "
            "error allows. Check that the density depends on its arguments alone, and try a "
            "parameterisation that is easier to sample."
        )


def audit(
    posterior: Posterior,
    chains: Sequence[Array],
    ess: float,
    alpha: float,
    relabel: Callable[[Array], Array] | None = None,
) -> Audit:
    """Right draws fail in at most `alpha` of calls. `ess` is their least effective size.

    Each step moves one parameter, and the others by their regression on it. That tests its margin, where
    a step of its own would be blind along a ridge.
    """
    if relabel:
        posterior, chains = in_order(posterior, relabel), [relabel(chain) for chain in chains]
    space = Space(posterior.variables)
    draws = in_batches([chain[:, : len(space.columns)] for chain in chains], ess)
    if not posterior.scores:
        return _by_steps(posterior, space, draws, np.ones(len(space.columns), bool), ess, alpha)
    scored, tied = _by_scores(posterior, space, draws, ess, alpha / 2)
    if scored.passed and not space.whole.any() and (scored.resolutions <= _SHARP).all():
        return scored
    if space.tied.all():
        return tied
    # A score misleads at an edge that the support doesn't declare, so exact steps have the last word.
    stepped = _by_steps(posterior, space, draws, ~space.tied, ess, alpha / 2)
    return Audit(
        stepped.names + tied.names,
        np.concatenate([stepped.excess, tied.excess]),
        np.concatenate([stepped.resolutions, tied.resolutions]),
        stepped.draws,
        stepped.complete and tied.complete,
    )


def _by_steps(
    posterior: Posterior, space: Space, draws: Array, movable: np.ndarray, ess: float, alpha: float
) -> Audit:
    assert posterior.log_density
    scale = Scale(space.coordinates(_some(draws, 8000)))
    columns = taking_turns([one.name for one in space.variables], movable, _MOST_STEPPED)
    smooth = movable & ~space.whole
    steps = _STEP * scale.correlations(columns) * scale.spread * np.outer(smooth[columns], smooth)
    own = np.arange(len(columns)), columns
    steps[own] = np.where(space.whole, np.maximum(np.rint(scale.spread), 1), _STEP * scale.spread)[columns]
    steps = tuned(space, posterior.log_density, draws, steps)
    points = Points(space, posterior.log_density, _some(draws, posterior.evaluations / (2 * len(steps) + 1)))
    coordinates = points.coordinates[..., columns]
    terms = flows(points.gains(steps), coordinates, space.lengths(steps, columns), scale, columns)
    names = [space.columns[column] for column in columns]
    return _judged(names, terms, scale.standard(coordinates, columns), ess, alpha, len(names) == sum(movable))


def _by_scores(
    posterior: Posterior, space: Space, draws: Array, ess: float, alpha: float
) -> tuple[Audit, Audit]:
    """Of every coordinate, and of those that can't be stepped, each by itself."""
    assert posterior.scores
    some = _some(draws, min(posterior.evaluations / _SCORE_COST, 2e6 / draws.shape[-1]))
    found = posterior.scores(some.reshape(-1, some.shape[-1]))
    coordinates, gradient = (
        part.reshape(*some.shape[:2], -1) for part in (found.coordinates, found.gradient)
    )
    scale, owners = Scale(coordinates), np.array(found.owners)
    variables = list(map(stem, found.owners))

    def along(wanted: np.ndarray, *, followed: bool) -> Audit:
        kept = taking_turns(variables, wanted, _MOST_SCORED)
        own, lengths = coordinates[..., kept], scale.spread[kept]
        steps = scale.correlations(kept) * scale.spread
        slopes = gradient @ steps.T if followed else gradient[..., kept] * lengths
        terms, complete = score_flows(own, slopes, lengths, scale, kept), len(kept) == sum(wanted)
        return _judged(owners[kept].tolist(), terms, scale.standard(own, kept), ess, alpha, complete)

    tied = np.isin(variables, [one.name for one in posterior.variables if one.kind == "tied"])
    return along(np.ones(len(owners), bool), followed=True), along(tied, followed=False)


def _judged(
    names: Sequence[str], terms: Array, standard: Array, ess: float, alpha: float, complete: bool
) -> Audit:
    count = terms.shape[0] * terms.shape[1]
    if not names:
        return Audit((), np.empty(0), np.empty(0), count)
    means, allowance = terms.mean(axis=1), _NEGLIGIBLE + _UNSEEN / min(count, ess)
    error = np.maximum(means.std(axis=0, ddof=1) / np.sqrt(len(means)), 1e-9)
    critical = -stdtrit(len(means) - 1, alpha / error.size / 2)
    excess = (np.maximum(abs(means.mean(axis=0)) - allowance, 0) / error).max(axis=1) / critical
    # Tilting the draws until a coordinate moves by one SD moves a term's mean by their covariance.
    response = abs((terms[..., SHIFT] * (standard - standard.mean(axis=(0, 1)))).mean(axis=(0, 1)))
    caught = (critical + POWER_Z) * error[:, SHIFT] + allowance
    return Audit(tuple(names), excess, caught / (response + 1e-12), count, complete)


def _some(draws: Array, count: float) -> Array:
    return draws[:, spread_out(draws.shape[1])[: max(int(count / len(draws)), 2)]]
