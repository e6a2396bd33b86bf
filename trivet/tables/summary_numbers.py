"""Whether a row's numbers are a statistic of other rows, to the digits that are written."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trivet.tables.cells import MISSING
from trivet.tables.numbers import numbers_among

_SAMPLE = 100  # cells at each end of a column that show how it is written
_NESTING = 50  # a total may reach back over this many subtotals


@dataclass(frozen=True)
class Fit:
    """How well a row's numbers fit as a summary."""

    whole: bool = False  # all of them do, or all that will be used are sums
    share: float = 0.0  # of them that do
    chance: float = 1.0  # roughly, that those of a row of data would


class Ledger:
    """A table's numbers, with running sums. A column that reads under either decimal mark is held twice."""

    def __init__(self, texts: Mapping[int, pa.Array], used: Collection[int]) -> None:
        readings = [(at, digits) for at, text in texts.items() for digits in _readings(text)]
        self.rows = len(next(iter(texts.values())))
        self._columns = np.array([at for at, _ in readings], int)
        self._used = np.isin(self._columns, list(used))
        self._digits = [digits for _, digits in readings]
        self._units = np.array([min(map(_unit, _ends(one).to_pylist())) for one in self._digits])
        self._values = np.empty((self.rows, len(readings)))
        for at, digits in enumerate(self._digits):
            self._values[:, at] = pc.cast(digits, pa.float64()).to_numpy(zero_copy_only=False)
        self._values[~(np.abs(self._values) < 1e100)] = np.nan
        self.has_numbers = ~np.isnan(self._values).all(axis=1)
        self._running = np.zeros((self.rows + 1, 2, len(readings)))  # sums and counts, above each row
        np.cumsum(np.nan_to_num(self._values), axis=0, out=self._running[1:, 0])
        np.cumsum(~np.isnan(self._values), axis=0, out=self._running[1:, 1])
        self.restart()

    def restart(self) -> None:
        self.skipped: list[int] = []
        self._left_out = np.zeros_like(self._running[0])
        self._block_starts = [self._running[0]]

    def skip(self, row: int) -> None:
        """Leave a row out of the statistics that later rows are held against. Rows come in order."""
        self._block_starts.append(self._running[row] - self._left_out)
        self._left_out = self._left_out + self._running[row + 1] - self._running[row]
        self.skipped.append(row)

    def as_sum_or_mean(self, row: int, labelled: bool = True) -> Fit:
        """Of all the rows above, or of those since a skipped row. Without a label, every digit must fit."""
        starts = np.array(self._block_starts[:1] + self._block_starts[1:][-_NESTING:])
        return self._best(row, self._running[row] - self._left_out - starts, labelled)

    def as_heading(self, row: int, others: np.ndarray, labelled: bool = True) -> Fit:
        """As the sum or mean of the rows below: up to the next of `others`, or of all but those."""
        below = others[others > row]
        to_next, to_end = self._running[[below[0] if len(below) else -1, -1]] - self._running[row + 1]
        to_end -= (self._running[below + 1] - self._running[below]).sum(axis=0)
        return self._best(row, np.array([to_next, to_end]), labelled)

    def as_other_statistic(self, row: int, quantile: float | None = None) -> Fit:
        """As a spread, an extreme, a centre or a count of the rows above, or of their last block.

        If the label names a `quantile`, only as that.
        """
        above = np.setdiff1d(np.arange(row), self.skipped, assume_unique=True)
        fits = [Fit()]
        for start in {0, *(np.flatnonzero(np.diff(above) > 1)[-1:] + 1)} if len(above) > 1 else ():
            block = self._values[above[start:]]
            with warnings.catch_warnings(action="ignore"):  # of columns with no numbers in the block
                count = (~np.isnan(block)).sum(axis=0)
                sds = np.array([np.nanstd(block, axis=0, ddof=lost) for lost in (0, 1)])
                ranked = np.nanquantile(block, [0, 0.5, 1], axis=0)
                spreads = [sds, sds**2, sds / np.sqrt(count), ranked[2] - ranked[0]]
                statistics = np.vstack([*spreads, ranked, count, np.nanmean(block, axis=0)])
                if quantile is not None:
                    statistics = np.nanquantile(block, [quantile], axis=0)
            slack = (self._row_units(row) + self._units * (self._units < 1)) / 2
            fits.append(self._fit(row, (np.abs(statistics - self._values[row]) <= slack).any(axis=0), slack))
        return max(fits, key=lambda fit: fit.share)

    def next_subtotal(self, start: int, within: int) -> int | None:
        """The first row whose numbers all seem to be sums of the two or more rows from `start`."""
        rows = np.arange(start + 2, min(start + within, self.rows))
        gaps = np.abs(self._running[rows, 0] - self._running[start, 0] - self._values[rows])
        fits = gaps <= self._units / 2
        found = fits.any(axis=1)
        for column in np.unique(self._columns[self._used]):
            found &= fits[:, self._columns == column].any(axis=1)
        return int(rows[found.argmax()]) if found.any() else None

    def _best(self, row: int, blocks: np.ndarray, labelled: bool) -> Fit:
        value, unit = self._values[row], self._row_units(row)
        # A sheet adds up digits that it doesn't show.
        hidden = self._units * (self._units < 1) * labelled
        unit = (unit if labelled else np.minimum(unit, self._units)) + 1e-9 * np.abs(value)
        fits = [Fit()]
        for sums, counts in blocks:
            if counts.max(initial=0) >= (1 if labelled else 2):
                counts = np.maximum(counts, 1)
                sum_slack, mean_slack = (unit + hidden * counts**0.5) / 2, (unit + hidden / counts**0.5) / 2
                is_sum = np.abs(sums - value) <= sum_slack
                is_mean = np.abs(sums / counts - value) <= mean_slack
                slack = np.where(is_mean, mean_slack, sum_slack)
                fits.append(self._fit(row, is_sum | is_mean, slack, is_sum & ~is_mean, sums / counts))
        return max(fits, key=lambda fit: (fit.whole, fit.share))

    def _fit(
        self,
        row: int,
        fits: np.ndarray,
        slack: np.ndarray,
        is_sum: np.ndarray | bool = False,
        means: np.ndarray | None = None,
    ) -> Fit:
        value = self._values[row]
        written, fitting = set(self._columns[~np.isnan(value)]), set(self._columns[fits])
        if not fitting:
            return Fit()
        used = written.intersection(self._columns[self._used])
        whole = fitting == written or (used <= fitting and bool((is_sum & self._used).any()))
        near = self._values[max(row - _SAMPLE, 0) : row] if row > 1 else self._values[row + 1 : _SAMPLE]
        with warnings.catch_warnings(action="ignore"):
            distance = np.abs(value - (np.nanmean(near, axis=0) if means is None else means))
            chances = np.fmin(1, 2 * slack / np.fmax(np.nanstd(near, axis=0), distance))
        chance = np.prod([chances[fits & (self._columns == column)].max() for column in fitting])
        return Fit(whole, len(fitting) / len(written), float(chance))

    def _row_units(self, row: int) -> np.ndarray:
        return np.array([_unit(digits[row].as_py()) for digits in self._digits])


def _readings(text: pa.Array) -> list[pa.Array]:
    """The column's numbers under the decimal marks that fit the most cells, unless it is mostly words."""
    sample = _ends(text)
    found = {mark: numbers_among(sample, mark) for mark in ".,"}
    if found["."] == found[","]:
        del found[","]
    fewest = min(digits.null_count for digits in found.values())
    words = pc.sum(pc.match_substring_regex(sample, r"^\pL")).as_py() or 0
    missing = pc.sum(pc.is_in(sample, pa.array(sorted(MISSING), sample.type))).as_py()
    if len(sample) - fewest < max(1, words - missing):
        return []
    return [numbers_among(text, mark) for mark, digits in found.items() if digits.null_count == fewest]


def _ends(column: pa.Array) -> pa.Array:
    return column if len(column) <= 2 * _SAMPLE else pa.concat_arrays([column[:_SAMPLE], column[-_SAMPLE:]])


def _unit(digits: str | None) -> float:
    """The worth of a number's last digit."""
    exponent = Decimal(digits or 0).as_tuple().exponent
    return 10.0 ** min(exponent, 100) if isinstance(exponent, int) else 1.0
