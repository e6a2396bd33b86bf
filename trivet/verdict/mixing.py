"""How many independent draws some chains are worth, and how well that number is itself known."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from trivet.engine import Array

BATCHES = 2048
# An estimated ESS is about as noisy as a variance from a fifth as many independent draws.
DRAWS_PER_DEGREE = 5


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
        size = max(1, self.count // BATCHES)
        by_chain = [
            np.arange(at, at + length, size) for at, length in zip(self.offsets, lengths, strict=True)
        ]
        self._starts = np.concatenate(by_chain)
        self._sizes = np.diff(self._starts, append=self.count)
        self._chain_breaks = np.cumsum([len(starts) for starts in by_chain])[:-1]

    def batch(self, series: np.ndarray) -> Batched:
        """Reduce a series of flags, or of numbers whose mean isn't far beyond their SD."""
        flags = series.dtype == bool
        sums = np.add.reduceat(series, self._starts, dtype=np.int32 if flags else None).astype(float)
        mean = sums.sum() / self.count
        square = mean if flags else float(np.einsum("i,i", series, series)) / self.count
        return Batched(sums - mean * self._sizes, max(square - mean**2, 0.0))

    def effective(self, series: Sequence[Batched]) -> tuple[Array, Array]:
        """The effective size of each series, and the degrees of freedom of that estimate.

        This is Geyer's (1992) initial monotone sequence, on the batches. Autocovariances are
        taken about the mean of all chains, so chains that sit apart are worth very few draws.
        """
        sums = np.array([one.sums for one in series]).reshape(len(series), len(self._starts))
        chains = np.split(sums, self._chain_breaks, axis=1)
        padded = 2 ** int(np.ceil(np.log2(4 + 2 * max(chain.shape[1] for chain in chains))))
        power = sum(np.abs(np.fft.rfft(chain, padded)) ** 2 for chain in chains)
        lagged = np.fft.irfft(power, padded)[:, : padded // 2]
        pairs = np.maximum(np.minimum.accumulate(lagged[:, ::2] + lagged[:, 1::2], axis=1), 0)
        window = np.maximum(4 * (pairs > 1e-12 * lagged[:, :1]).sum(axis=1) - 1, 3) / len(self._starts)
        # Estimating the mean takes the window's share of the variance out of the sum.
        variance_of_sum = (2 * pairs.sum(axis=1) - lagged[:, 0]) / np.maximum(1 - window, 0.25)
        independent = self.count * np.array([one.variance for one in series])
        time = np.divide(variance_of_sum, independent, out=np.ones(len(series)), where=independent > 0)
        size = self.count / np.maximum(time, 1 / np.log10(max(self.count, 10)))
        return size, np.maximum(np.minimum(1 / window, size / DRAWS_PER_DEGREE), 1)

    def rhat(self, series: np.ndarray) -> float:
        """Split R-hat: the spread of all draws, over the spread within halves of chains."""
        starts = np.unique(np.concatenate([self.offsets, self.offsets + self.lengths // 2]))
        sizes = np.diff(starts, append=self.count)
        means = np.add.reduceat(series, starts) / sizes
        squares = np.add.reduceat(series * series, starts) - sizes * means**2
        within = squares.sum() / max(self.count - len(sizes), 1)
        between = sizes @ (means - sizes @ means / self.count) ** 2 / self.count
        if between < 1e-9:
            return 1.0
        between *= len(sizes) / (len(sizes) - 1)
        return float(np.sqrt(1 - len(sizes) / self.count + between / max(within, 1e-12)))


def effective_size(chains: Sequence[Array]) -> Array:
    """The effective size for the mean of each column, from chains of [draw, column]."""
    layout = Layout([len(chain) for chain in chains])
    pooled = np.concatenate(chains)
    return layout.effective([layout.batch(column) for column in (pooled - pooled.mean(axis=0)).T])[0]
