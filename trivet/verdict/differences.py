"""Every test between two parties: the difference, its Monte Carlo error, and what it could have shown."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
from scipy.special import rel_entr, stdtrit

from trivet.engine import Array
from trivet.verdict.summary import EXACT, FEATURES, STATISTICS, Summary, take

POWER_Z = 1.645  # a difference at the resolution is caught 95 times in 100
HEAVY_KURTOSIS = 10  # above it, the errors of a mean and an SD can't be estimated well, if they exist
KURTOSIS_ESS = 5000  # from here on, a party that shows light tails is believed
# How far a difference of one unit of resolution moves each share, in SDs of one draw's flag.
_GAIN = {"q2.5": 1.0, "q97.5": 1.0, "median": 0.8, "spread": 1.14}
_ROUNDING = 1e-5  # relative: draws are often saved with six digits


@dataclass(frozen=True)
class Tests:
    """Tests of one party against another. Each array has an entry for each test."""

    quantity: np.ndarray
    statistic: np.ndarray
    value: Array  # in the units that `Difference` describes
    error: Array  # such that value / error is nearly Student-t
    df: Array
    # [test, party]: each party's squared error in units of resolution, or 0 if the test doesn't set it.
    blur: Array

    def __len__(self) -> int:
        return len(self.value)

    def where(self, keep: np.ndarray) -> "Tests":
        return Tests(*(getattr(self, field.name)[keep] for field in fields(self)))

    @cached_property
    def z(self) -> Array:
        return self.value / self.error

    def critical(self, level: float) -> Array:
        """The |z| that each test passes by chance with probability `level`."""
        return -stdtrit(self.df, level / 2)


def _joined(parts: list[Tests]) -> Tests:
    return Tests(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Tests)))


def heavy_tailed(first: Summary, second: Summary) -> np.ndarray:
    """Parameters to judge on ranks. One party's wild draws don't excuse it from the test of its SD."""
    sizes = np.array([first.ess("bulk"), second.ess("bulk")])
    believed = (sizes >= KURTOSIS_ESS) | (sizes == sizes.max(axis=0))
    kurtosis = np.array([first.margins.kurtosis, second.margins.kurtosis])
    peaked = kurtosis > HEAVY_KURTOSIS
    by_quantiles = peaked.any(axis=0) & first.long_tailed & second.long_tailed
    return (peaked | ~believed).all(axis=0) | by_quantiles | np.isinf(kurtosis).any(axis=0)


def differences(first: Summary, second: Summary) -> Tests:
    """Test `first` less `second`. Both must have the same parameters, in the same order."""
    parts = [_margin_tests(first, second), _pair_tests(first, second)]
    if first.likelihood and second.likelihood:  # it is thinned, so it doesn't set the resolution
        likelihood = _margin_tests(first.likelihood, second.likelihood)
        parts.append(replace(likelihood, blur=0 * likelihood.blur))
    return _joined(parts)


def _tests(
    names: np.ndarray, statistic: str, value: Array, variances: Array, df: Array, error: Array | None = None
) -> Tests:
    """`variances` and `df` are [party, test]. Welch's rule combines the degrees of freedom."""
    total = variances.sum(axis=0)
    combined = 1 / ((variances / total) ** 2 / df).sum(axis=0)
    error = np.sqrt(total) if error is None else error
    return Tests(names, np.full(len(names), statistic), value, error, combined, variances.T)


def _sizes(parties: tuple[Summary, Summary], feature: str, bulk_credit: float) -> tuple[Array, Array]:
    """Effective sizes and their degrees of freedom, as [party, parameter].

    A chain that has yet to visit a tail looks as if it mixed well there. So no statistic is
    credited with more than `bulk_credit` times the bulk ESS, or with more than the draws.
    """
    count = np.array([party.margins.count for party in parties])
    ess = np.array([np.minimum(party.ess(feature), bulk_credit * party.ess("bulk")) for party in parties])
    exact = ess >= EXACT
    ess = np.where(exact, ess, np.minimum(ess, count))
    # A constant says nothing of its own mixing, so it is taken to mix as the other party does.
    constant = np.array([party.constant for party in parties])
    ess = np.where(constant & ~exact, count * np.minimum(ess / count, 1)[::-1], ess)
    columns = [FEATURES.index(feature), FEATURES.index("bulk")]
    return ess, np.array([party.margins.df[:, columns].min(axis=1) for party in parties])


def _margin_tests(first: Summary, second: Summary) -> Tests:
    parties, names = (first, second), np.array(first.names)
    heavy = heavy_tailed(first, second)
    ends = np.hstack([party.margins.quantiles[:, [0, -1]] for party in parties])
    equal = (first.constant | second.constant) & (np.ptp(ends, axis=1) <= _ROUNDING * abs(ends[:, 0]) + 1e-12)
    varying = ~first.constant & ~second.constant

    with np.errstate(divide="ignore", invalid="ignore"):
        parts = [
            _mean_test(parties, names).where(~heavy & ~equal),
            _sd_test(parties, names).where(~heavy & varying),
        ]
    for statistic in STATISTICS[2:]:
        tests = _share_test(parties, names, statistic, heavy)
        sets_resolution = heavy[:, None] | statistic.startswith("q")
        parts.append(replace(tests, blur=tests.blur * sets_resolution / _GAIN[statistic] ** 2).where(~equal))
    return _joined(parts)


def _mean_test(parties: tuple[Summary, Summary], names: np.ndarray) -> Tests:
    """Both errors use the larger SD: a run that misses a long tail has a low mean and a low SD."""
    first, second = (party.margins for party in parties)
    ess, df = _sizes(parties, "mean", bulk_credit=2)
    widest = np.maximum(first.sd, second.sd)
    unit = np.where(second.sd > 0, second.sd, np.where(widest > 0, widest, abs(first.mean - second.mean)))
    error = np.sqrt((1 / ess).sum(axis=0)) * np.maximum(widest / unit, 1)
    return _tests(names, "mean", (first.mean - second.mean) / unit, 1 / ess, df, error)


def _sd_test(parties: tuple[Summary, Summary], names: np.ndarray) -> Tests:
    """The log of the ratio. Each error is the larger of the party's own, and that for the other's tails."""
    ess, df = _sizes(parties, "sd", bulk_credit=2)
    own_ess, _ = _sizes(parties, "sd", bulk_credit=np.inf)
    excess = np.array([party.margins.kurtosis - 1 for party in parties])
    shared = np.maximum(np.minimum(excess.max(axis=0), np.maximum(excess.min(axis=0), HEAVY_KURTOSIS)), 1)
    variances = np.maximum(excess / own_ess, shared / ess) / 4
    return _tests(names, "sd", np.log(parties[0].margins.sd / parties[1].margins.sd), variances, df)


def _share_test(
    parties: tuple[Summary, Summary], names: np.ndarray, statistic: str, heavy: np.ndarray
) -> Tests:
    """The shares of draws beyond a common cut, by the likelihood ratio of two binomials."""
    levels = {"q2.5": [0.025], "q97.5": [0.975], "median": [0.5], "spread": [0.07, 0.93]}[statistic]
    ess, df = _sizes(parties, statistic, bulk_credit=1)
    # The cut is a quantile of the party with the coarser grid, or else of the more precise one.
    grids = [len(party.levels) for party in parties]
    first_cuts = ess[0] >= ess[1] if grids[0] == grids[1] else np.full(len(names), grids[0] < grids[1])

    if heavy.any():
        low, high = _unreached(parties)
        missed = {"q2.5": low, "q97.5": high, "median": (low + high) / 2, "spread": low + high}[statistic]
        share = sum(min(level, 1 - level) for level in levels)
        ess = 1 / (1 / ess + heavy * missed**2 / (share * (1 - share)))

    def quantile(level: float) -> Array:
        return np.where(first_cuts, *(party.quantile(level) for party in parties))

    width = quantile(0.93) - quantile(0.07)

    def beyond(level: float, side: int) -> Array:
        cut = quantile(level)  # then step off it, so that a value rounded either way counts as on it
        step = side * (np.minimum(_ROUNDING * abs(cut), np.where(width > 0, width / 1e4, np.inf)) + 1e-300)
        if level <= 0.5:
            return np.array([party.share_upto(cut + step) for party in parties])
        return 1 - np.array([party.share_upto(cut - step) for party in parties])

    # Draws may pile up on the cut, so the share is taken with them and without, and the worse is kept.
    shares = np.array([np.sum([beyond(level, side) for level in levels], axis=0) for side in (1, -1)])
    value, error = _binomial_difference(shares.clip(0, 1), ess)
    worse = abs(value / error).argmax(axis=0), np.arange(len(names))
    return _tests(names, statistic, value[worse], 1 / ess, df, error[worse])


def _binomial_difference(shares: Array, ess: Array) -> tuple[Array, Array]:
    """The difference of [..., party, parameter], and the error that makes it the likelihood ratio's root."""
    pooled = np.clip((ess * shares).sum(axis=-2) / ess.sum(axis=0), 1e-15, 1 - 1e-15)
    common = pooled[..., None, :]
    deviance = 2 * (ess * (rel_entr(shares, common) + rel_entr(1 - shares, 1 - common))).sum(axis=-2)
    value = shares[..., 0, :] - shares[..., 1, :]
    error = np.sqrt(pooled * (1 - pooled) * (1 / ess).sum(axis=0))
    return value, np.divide(abs(value), np.sqrt(abs(deviance)), out=error, where=deviance > 0.01)


def _unreached(parties: tuple[Summary, Summary]) -> Array:
    """[end, party, parameter]: the other's share of draws beyond this party's furthest.

    A random walk on a heavy tail makes rare, very long excursions. A run without one is short
    of about this share, and nothing in its own draws shows it, so it counts as Monte Carlo error.
    """
    shares = np.zeros((2, 2, len(parties[0].names)))
    for at, (party, other) in enumerate((parties, parties[::-1])):
        if party.levels[0] == 0:  # only draws have a furthest
            lowest, highest = party.quantile(0), party.quantile(1)
            shares[:, at] = other.share_upto(np.nextafter(lowest, -np.inf)), 1 - other.share_upto(highest)
    return shares


def _pair_tests(first: Summary, second: Summary) -> Tests:
    parties = (first, second)
    varying = {
        name for name, flat in zip(first.names, first.constant | second.constant, strict=True) if not flat
    }
    theirs = set(second.pairs.names)
    names = [pair for pair in first.pairs.names if pair in theirs and varying.issuperset(pair)]
    tables = [take(party.pairs, names) for party in parties]
    position = {name: row for row, name in enumerate(first.names)}
    members = np.array([[position[name] for name in pair] for pair in names], dtype=int).reshape(-1, 2)

    bulk, bulk_df = _sizes(parties, "bulk", bulk_credit=1)
    count = np.array([party.margins.count[0] for party in parties])[:, None]
    ess = np.minimum([table.ess for table in tables], np.minimum(2 * bulk[:, members].min(axis=2), count))
    df = np.minimum([table.df for table in tables], bulk_df[:, members].min(axis=2))
    # Ranks are estimates too. Their error is of order 1 / ESS, and is all that is left near ±1.
    variances = np.maximum(*(table.variance for table in tables)) / ess + (1 / ess + _ROUNDING) ** 2
    labels = np.array([" ~ ".join(pair) for pair in names], dtype=str)
    return _tests(labels, "correlation", tables[0].correlation - tables[1].correlation, variances, df)
