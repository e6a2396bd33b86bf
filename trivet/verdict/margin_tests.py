"""Tests of each parameter's own distribution. Arrays lead with an axis for the two parties."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import rel_entr

from trivet.engine import Array
from trivet.verdict.margins import BODY, EXACT, FEATURES, STATISTICS, TAILS, Margins
from trivet.verdict.rounding import step_at
from trivet.verdict.tests import Tests

HEAVY_KURTOSIS = 10  # above it, the errors of a mean and an SD can't be estimated well, if they exist
KURTOSIS_ESS = 5000  # from here on, a party that shows light tails is believed
# How far a difference of one unit of resolution moves each share, in SDs of one draw's flag.
_GAIN = {"q2.5": 1.0, "q97.5": 1.0, "median": 0.8, "spread": 1.14}
_LEVELS = {"q2.5": [0.025], "q97.5": [0.975], "median": [0.5], "spread": [0.07, 0.93]}
_FINE_LEVELS = 200  # with as many, a distribution function can be read between its knots
# A sticky chain that is short of a tail may have missed visits this many times longer than any it made.
_MISSED_VISITS, _MADE_VISITS = 8, 1.5


def heavy_tailed(first: Margins, second: Margins) -> np.ndarray:
    """Parameters to judge on ranks. One party's wild draws don't excuse it from the test of its SD."""
    sizes = np.array([first.size("bulk"), second.size("bulk")])
    believed = (sizes >= KURTOSIS_ESS) | (sizes == sizes.max(axis=0))
    kurtosis = np.array([first.kurtosis, second.kurtosis])
    peaked = kurtosis > HEAVY_KURTOSIS
    by_quantiles = peaked.any(axis=0) & first.long_tailed & second.long_tailed
    return (peaked | ~believed).all(axis=0) | by_quantiles | np.isinf(kurtosis).any(axis=0)


class MarginTests:
    """Tests of the first party less the second, which have the same parameters in the same order."""

    def __init__(self, first: Margins, second: Margins) -> None:
        self.parties, self.names = (first, second), np.array(first.names)
        self.heavy = heavy_tailed(first, second)
        self.count = self.each("count")
        self.constant = self.each("constant")

    def each(self, field: str) -> np.ndarray:
        return np.array([getattr(party, field) for party in self.parties])

    def basic(self) -> Tests:
        """Means, SDs, interval ends, medians and spreads. These set the resolution."""
        with np.errstate(divide="ignore", invalid="ignore"):
            parts = [
                (self._means(), ~self.heavy),
                (self._sds(), ~self.heavy & ~self.constant.any(axis=0)),
            ]
        for statistic in STATISTICS[2:]:
            tests = self._shares(statistic)
            sets_resolution = self.heavy[:, None] | statistic.startswith("q")
            parts.append(
                (replace(tests, blur=tests.blur * sets_resolution / _GAIN[statistic] ** 2), np.True_)
            )
        floor = self.coarseness * np.where(self.heavy, 1, 1 / 3)
        return Tests.joined([replace(tests, floor=floor).where(kept & ~self.equal) for tests, kept in parts])

    def further(self) -> Tests:
        """Both tails as far as the draws go, the shape between them, and the size of a point mass."""
        lower, body = (0, *TAILS), ("median", "spread", "q2.5", "q97.5")
        parts = [
            self._furthest("lower tail", lower, *self.sizes("lower tail")),
            self._furthest("upper tail", [1 - level for level in lower], *self.sizes("upper tail")),
            self._furthest("shape", BODY, *np.min([self.sizes(feature) for feature in body], axis=0)),
        ]
        tests = [part.where(~self.equal) for part in parts]
        if (massed := ~np.isnan(self.each("atom")).all(axis=0)).any():
            tests.append(self._point_masses().where(massed))
        return Tests.joined(tests).aside()

    def sizes(self, feature: str, bulk_credit: float = 1) -> tuple[Array, Array]:
        """Effective sizes and their degrees of freedom.

        A chain that has yet to visit a tail looks as if it mixed well there. So no statistic is
        credited with more than `bulk_credit` times the bulk ESS, or with more than the draws.
        """
        ess = np.array([np.minimum(p.size(feature), bulk_credit * p.size("bulk")) for p in self.parties])
        exact = ess >= EXACT
        ess = np.where(exact, ess, np.minimum(ess, self.count))
        # A constant says nothing of its own mixing, so it is taken to mix as the other party does.
        ess = np.where(self.constant & ~exact, self.count * np.minimum(ess / self.count, 1)[::-1], ess)
        columns = [FEATURES.index(feature), FEATURES.index("bulk")]
        return ess, np.array([party.df[:, columns].min(axis=1) for party in self.parties])

    def steps(self, values: Array) -> Array:
        """Each party's rounding at values[name, ...], where the other's draws are finer. Otherwise 0."""
        steps = np.array([step_at(party.rounding, values) for party in self.parties])
        return np.where(steps > 3 * np.array([step_at(p.grid, values) for p in self.parties[::-1]]), steps, 0)

    @cached_property
    def typical_steps(self) -> Array:
        return self.steps(
            abs(np.array([p.quantile(q) for p in self.parties for q in (0.07, 0.93)])).max(axis=0)
        )

    @cached_property
    def coarseness(self) -> Array:
        """The step that one party's draws were rounded to, in posterior SDs of the other's."""
        width, sd = self.each("width"), self.each("sd")
        scale = np.where(self.heavy & (width > 0), width, sd)[::-1]
        steps = self.typical_steps
        return np.divide(steps, scale, out=np.zeros_like(steps), where=scale > 0).max(axis=0)

    @cached_property
    def equal(self) -> np.ndarray:
        """Constants that match to the digits that they were saved with, or to single precision."""
        ends = np.hstack([party.quantiles[:, [0, -1]] for party in self.parties])
        size, whole = abs(ends).max(axis=1), (ends % 1 == 0).all(axis=1)
        allowed = self.typical_steps.max(axis=0) / 2 + 1.2e-6 * size * ~whole
        return self.constant.any(axis=0) & (
            np.ptp(ends, axis=1) <= allowed * self.constant.all(axis=0) + 1e-12
        )

    def _means(self) -> Tests:
        """Both errors use the larger SD: a run that misses a long tail has a low mean and a low SD."""
        first, second = self.parties
        ess, df = self.sizes("mean", bulk_credit=2)
        gap, widest, coarse = first.mean - second.mean, np.maximum(first.sd, second.sd), self.coarseness
        unit = np.where(second.sd > 0, second.sd, np.where(widest > 0, widest, abs(gap)))
        stretch = np.maximum(widest / unit, 1)
        error, allowance = np.sqrt((1 / ess).sum(axis=0)), np.minimum(coarse / 2, coarse**2 / 4)
        return Tests.of(
            self.names, "mean", gap / unit, 1 / ess, df, error=error * stretch, allowance=allowance * stretch
        )

    def _sds(self) -> Tests:
        """The log ratio. Each error is the larger of the party's own, and that for the other's tails."""
        ess, df = self.sizes("sd", bulk_credit=2)
        own_ess, _ = self.sizes("sd", bulk_credit=np.inf)
        excess = self.each("kurtosis") - 1
        shared = np.maximum(np.minimum(excess.max(axis=0), np.maximum(excess.min(axis=0), HEAVY_KURTOSIS)), 1)
        variances = np.maximum(excess / own_ess, shared / ess) / 4
        allowance = np.where(self.coarseness > 2, 1e6, self.coarseness**2 / 4)
        value = np.log(self.parties[0].sd / self.parties[1].sd)
        return Tests.of(self.names, "sd", value, variances, df, allowance=allowance)

    def _shares(self, statistic: str) -> Tests:
        """The shares of draws beyond a common cut, by the likelihood ratio of two binomials."""
        levels = _LEVELS[statistic]
        ess, df = self.sizes(statistic)
        # The cut is a quantile of the party with the coarser grid, or else of the more precise one.
        grids = [len(party.levels) for party in self.parties]
        first_cuts = (
            ess[0] >= ess[1] if grids[0] == grids[1] else np.full(len(self.names), grids[0] < grids[1])
        )
        if self.heavy.any():
            low, high = self._unreached
            missed = {"q2.5": low, "q97.5": high, "median": (low + high) / 2, "spread": low + high}[statistic]
            share = sum(min(level, 1 - level) for level in levels)
            ess = 1 / (1 / ess + self.heavy * missed**2 / (share * (1 - share)))
        knots = np.where(first_cuts[:, None], *(_knots(party, levels) for party in self.parties))
        shares = _nearest(self._beyond(knots, np.array(levels) > 0.5).sum(axis=-1).clip(0, 1))
        value, error = _worst(*_binomial_difference(shares, ess[..., None]))
        return Tests.of(self.names, statistic, value, 1 / ess, df, error=error)

    def _furthest(self, statistic: str, levels: Sequence[float], ess: Array, df: Array) -> Tests:
        """The worst difference of shares, over both parties' quantiles at these levels."""
        found = [_knots(party, levels) for party in self.parties]
        owner = np.repeat([0, 1], [knots.shape[-1] for knots in found])
        upper = np.full(len(owner), statistic == "upper tail")
        bounds = self._beyond(np.concatenate(found, axis=-1), upper, owner)
        shares = _nearest(bounds).reshape(2, len(self.names), -1)
        short = shares < shares[::-1]
        sizes = ess[..., None] * np.ones_like(shares)
        if statistic != "shape":
            sizes /= np.clip((self.count / ess)[..., None], 1, np.where(short, _MISSED_VISITS, _MADE_VISITS))
        # A cut at a party's own draw flatters the other, so the smaller share gets one draw more.
        shares = np.minimum(shares + short / sizes, shares.max(axis=0))
        value, error = _worst(*_binomial_difference(shares, sizes))
        tests = Tests.of(self.names, statistic, value, 1 / ess, df, error=error)
        return replace(tests, share=tests.share / len(owner))

    def _point_masses(self) -> Tests:
        first, second = self.each("atom")
        cuts = np.nan_to_num(np.where(np.isnan(first), second, first))[:, None]
        bounds = self._beyond(np.array([cuts, np.ones_like(cuts)]), np.array([False]), np.array([-1]))[..., 0]
        masses = bounds[..., 0] - bounds[::-1, ..., 1]
        ess, df = self.sizes("point mass")
        value, error = _binomial_difference(_nearest(masses.clip(0, 1)), ess)
        return Tests.of(self.names, "point mass", value, 1 / ess, df, error=error)

    def _beyond(self, knots: Array, upper: np.ndarray, owner: Array | None = None) -> Array:
        """Each party's share under the `_knots`, or over the `upper` ones: [bound, party, name, side, cut].

        Draws may pile up on a cut, so one side counts them and the other doesn't. The two bounds allow for
        rounding and, where the cuts have an `owner`, for what the other party has between its knots.
        """
        cuts, movable = knots
        steps = self.steps(cuts)
        span = self.each("width").max(axis=0)
        span = np.where(span > 0, span, np.ptp([p.quantiles[:, [0, -1]] for p in self.parties], axis=(0, 2)))
        # Far enough off the cut that a value rounded either way counts as on it.
        near = np.minimum(1e-5 * abs(cuts), span[:, None] / 3000) + 1e-300
        offset = np.maximum(np.maximum(near, np.spacing(abs(cuts))), 0.51 * steps.max(axis=0) * movable)
        sides = cuts[:, None] + np.array([1, -1])[:, None] * offset[:, None]
        bounds = np.empty((2, 2, *sides.shape))
        for at, party in enumerate(self.parties):
            reach = steps[at][:, None] / 2
            low = high = party.shares_upto((sides - reach).reshape(len(cuts), -1)).reshape(3, *sides.shape)
            if reach.any():
                high = party.shares_upto((sides + reach).reshape(len(cuts), -1)).reshape(3, *sides.shape)
            read = True if owner is None else owner == at
            bounds[:, at] = np.where(read, low[1], low[0]), np.where(read, high[1], high[2])
        return np.where(upper, 1 - bounds[::-1, :, :, ::-1], bounds)

    @cached_property
    def _unreached(self) -> Array:
        """[end, party, name]: the other's share of draws beyond this party's furthest.

        A random walk on a heavy tail makes rare, very long excursions. A run without one is short
        of about this share, and nothing in its own draws shows it, so it counts as Monte Carlo error.
        """
        shares = np.zeros((2, 2, len(self.names)))
        for at, (party, other) in enumerate((self.parties, self.parties[::-1])):
            if party.levels[0] == 0:  # only draws have a furthest
                ends = np.column_stack([np.nextafter(party.quantile(0), -np.inf), party.quantile(1)])
                ends += self.steps(ends).max(axis=0) * [-1, 1]
                shares[:, at] = abs(np.array([0, 1]) - other.shares_upto(ends)[1]).T
        return shares


def _knots(party: Margins, levels: Sequence[float]) -> Array:
    """A party's quantiles at those of `levels` that it has, and whether it can be read a little off each."""
    at = np.flatnonzero((abs(party.levels[:, None] - np.array(levels)) < 1e-9).any(axis=1))
    jumps = party.upto[:, at] - party.below[:, at] > 1e-3
    return np.array([party.quantiles[:, at], jumps | (len(party.levels) >= _FINE_LEVELS)])


def _nearest(bounds: Array) -> Array:
    """Of the shares that bounds[bound, party, ...] allow, the two that are closest together."""
    low, high = bounds
    second = np.clip((low[0] + high[0]) / 2, low[1], high[1])
    return np.array([np.clip(second, low[0], high[0]), second])


def _worst(value: Array, error: Array) -> tuple[Array, Array]:
    at = np.arange(len(value)), abs(value / error).argmax(axis=1)
    return value[at], error[at]


def _binomial_difference(shares: Array, ess: Array) -> tuple[Array, Array]:
    """The difference of two parties' shares, and the error that makes it the likelihood ratio's root."""
    shares = shares.clip(0, 1)
    pooled = np.clip((ess * shares).sum(axis=0) / ess.sum(axis=0), 1e-15, 1 - 1e-15)
    deviance = 2 * (ess * (rel_entr(shares, pooled) + rel_entr(1 - shares, 1 - pooled))).sum(axis=0)
    value = shares[0] - shares[1]
    error = np.sqrt(pooled * (1 - pooled) * (1 / ess).sum(axis=0))
    return value, np.divide(abs(value), np.sqrt(abs(deviance)), out=error, where=deviance > 0.01)
