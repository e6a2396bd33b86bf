"""How many independent draws some chains are worth, and how well that number is itself known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trivet.engine import Array

BATCHES = 2048
# An estimated ESS is about as noisy as a variance from a fifth as many independent draws.
DRAWS_PER_DEGREE = 5
MANY_CHAINS = 16  # from here on, a chain needn't cover the posterior by itself
CHAINS_AS_BATCHES = 100  # from here on, the spread between chains alone gives the errors
_GROUPS = 4  # of many chains, for R-hat


@dataclass(frozen=True)
class Batched:
    """A series, reduced to what its Monte Carlo error depends on."""

    sums: Array  # [batch], about the mean of all chains
    variance: float


class Layout:
    """Chains of any lengths, laid end to end and cut into batches that never span two of them."""

    def __init__(self, lengths: Sequence[int]) -> None:
        self.count = sum(lengths)
        self.lengths = np.array(lengths)
        self.offsets = np.cumsum(lengths) - lengths
        self._whole_chains = len(lengths) >= CHAINS_AS_BATCHES
        if self._whole_chains:
            self._starts = self.offsets
        else:
            size = max(1, self.count // BATCHES)
            by_chain = [np.arange(at, at + n, size) for at, n in zip(self.offsets, lengths, strict=True)]
            self._starts = np.concatenate(by_chain)
            self._chain_breaks = np.cumsum([len(starts) for starts in by_chain])[:-1]
        self._sizes = np.diff(self._starts, append=self.count)
        self._halves = np.unique(np.concatenate([self.offsets, self.offsets + self.lengths // 2]))
        self._half_sizes = np.diff(self._halves, append=self.count)
        chain = np.searchsorted(self.offsets, self._halves, "right") - 1
        group = chain * _GROUPS // len(lengths) if len(lengths) >= MANY_CHAINS else chain
        self._parts = np.unique(2 * group + (self._halves > self.offsets[chain]), return_inverse=True)[1]

    def batch(self, series: np.ndarray) -> Batched:
        """Reduce a series of flags, or of numbers whose mean isn't far beyond their SD."""
        flags = series.dtype == bool
        sums = np.add.reduceat(series, self._starts, dtype=np.int32 if flags else None).astype(float)
        mean = sums.sum() / self.count
        square = mean if flags else float(np.einsum("i,i", series, series)) / self.count
        return Batched(sums - mean * self._sizes, max(square - mean**2, 0.0))

    def effective(self, series: Sequence[Batched]) -> tuple[Array, Array]:
        """The effective size of each series, and the degrees of freedom of that estimate."""
        sums = np.array([one.sums for one in series]).reshape(len(series), len(self._starts))
        variance_of_sum, df = self._between_chains(sums) if self._whole_chains else self._geyer(sums)
        independent = self.count * np.array([one.variance for one in series])
        time = np.divide(variance_of_sum, independent, out=np.ones(len(series)), where=independent > 0)
        size = self.count / np.maximum(time, 1 / np.log10(max(self.count, 10)))
        return size, np.maximum(np.minimum(df, size / DRAWS_PER_DEGREE), 1)

    def _between_chains(self, sums: Array) -> tuple[Array, Array]:
        """Chains are independent of each other, however short or sticky each one is."""
        squares = sums * sums
        total, fourth = squares.sum(axis=1), (squares * squares).sum(axis=1)
        # Satterthwaite's degrees of freedom, which fall where a few chains make most of the spread.
        df = np.divide(3 * total**2, fourth, out=np.full(len(sums), np.inf), where=fourth > 0)
        chains = len(self.lengths)
        return total * chains / (chains - 1), np.minimum(df, chains - 1)

    def _geyer(self, sums: Array) -> tuple[Array, Array]:
        """Geyer's (1992) initial monotone sequence, on the batches.

        Autocovariances are taken about the mean of all chains, so chains that sit apart are worth few draws.
        """
        chains = np.split(sums, self._chain_breaks, axis=1)
        padded = 2 ** int(np.ceil(np.log2(4 + 2 * max(chain.shape[1] for chain in chains))))
        power = sum(np.abs(np.fft.rfft(chain, padded)) ** 2 for chain in chains)
        lagged = np.fft.irfft(power, padded)[:, : padded // 2]
        pairs = np.maximum(np.minimum.accumulate(lagged[:, ::2] + lagged[:, 1::2], axis=1), 0)
        lags = np.maximum(4 * (pairs > 1e-12 * lagged[:, :1]).sum(axis=1) - 1, 3)
        window = np.minimum(lags / len(self._starts), 2 * self.lengths.max() / self.count)
        # Estimating the mean takes the window's share of the variance out of the sum.
        return (2 * pairs.sum(axis=1) - lagged[:, 0]) / np.maximum(1 - window, 0.25), 1 / window

    def rhat(self, series: np.ndarray) -> float:
        """Split R-hat: the spread of all draws, over the spread within halves of chains.

        Many chains are first joined into a few groups, as in Margossian and others' nested R-hat.
        It then shows whether they still drift, and not whether each is long.
        """
        sizes = np.bincount(self._parts, self._half_sizes)
        means = np.bincount(self._parts, np.add.reduceat(series, self._halves)) / sizes
        squares = np.add.reduceat(series * series, self._halves).sum(dtype=float) - sizes @ means**2
        within = squares / max(self.count - len(sizes), 1)
        between = sizes @ (means - sizes @ means / self.count) ** 2 / self.count
        if between < 1e-9:
            return 1.0
        between *= len(sizes) / (len(sizes) - 1)
        return float(np.sqrt(1 - len(sizes) / self.count + between / max(within, 1e-12)))

    def clustering(self, rows: np.ndarray) -> float:
        """How many of these rare rows come at a visit, weighted by size. It is 1 for independent draws."""
        stretches = 64
        counts = np.bincount(rows * stretches // self.count, minlength=stretches) - len(rows) / stretches
        return float(counts @ counts) * stretches / (stretches - 1) / len(rows) / (1 - len(rows) / self.count)


def effective_size(chains: Sequence[Array]) -> Array:
    """The effective size for the mean of each column, from chains of [draw, column]."""
    layout = Layout([len(chain) for chain in chains])
    pooled = np.concatenate(chains)
    return layout.effective([layout.batch(column) for column in (pooled - pooled.mean(axis=0)).T])[0]
