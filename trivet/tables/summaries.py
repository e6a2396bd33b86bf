"""Decides which rows are totals, means and the like, and not data.

A label alone settles nothing: `Average` is also a rating, and `Total` a kind of knee replacement. A row is
skipped when its numbers are the statistic of other rows. Where label and numbers conflict, it is kept with a
note or asked about.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from math import prod

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trivet.tables.numbers import is_plain_numbers
from trivet.tables.summary_labels import Label, labelled_rows
from trivet.tables.summary_numbers import Fit, Ledger

_SUGGESTIVE = 0.2  # a fit this unlikely by chance is worth a second look
_TELLING = 1e-2  # this bears out a label that could be data's
_CONCLUSIVE = 1e-3  # and this needs no label
_PATIENCE = 3  # a label that misfits this much more often than it fits is a level of a factor
_FOOT = 6  # rows that a block of statistics below the data may have
_LONGEST_GROUP = 2000  # rows in which a subtotal without a label is looked for


class DoubtfulRowError(Exception):
    """A row that may or may not be data."""

    def __init__(self, row: int, reason: str) -> None:
        self.row, self.reason = row, reason


@dataclass(frozen=True)
class _Case:
    """The evidence on the rows that have one kind of label."""

    label: Label
    fits: dict[int, Fit]
    at_foot: bool  # whether they are all among the last rows
    among_categories: bool  # whether the label's column repeats its values, rather than naming each row
    skipped: list[int]  # the rows that fit, whatever their labels

    @property
    def summary(self) -> bool:
        label, some = self.label, list(self.fits)[:_FOOT]
        return all(fit.whole for fit in self.fits.values()) and (
            label.plain
            or self._chance < _TELLING
            or (self._closing and not self.among_categories)
            or (label.alone and all(self._beside_another(row) for row in some))
        )

    @property
    def question(self) -> str:
        """Why to ask about rows that aren't clearly summaries, or "" if they are data."""
        label, single = self.label, len(self.fits) == 1
        if all(fit.whole for fit in self.fits.values()):
            ask = label.alone and (self.at_foot or (label.sum_or_mean and not single))
            return ask * "may be a summary of the rows above, or may fit them by chance"
        share = sum(fit.share for fit in self.fits.values()) / len(self.fits)
        ask = (
            (label.plain and single and (self.at_foot or share > 0 or not self.among_categories))
            or (
                self._chance < (_SUGGESTIVE if self.at_foot else _TELLING)
                and share >= 0.5
                and not label.everyday
            )
            or (self._chance < _TELLING and share > 0.5)
            or (self._closing and share > 0 and not self.among_categories)
        )
        return ask * "is labelled as a summary, but not all its numbers are that of the rows above"

    @property
    def worth_a_note(self) -> bool:
        return self.label.plain or (self.label.sum_or_mean and self.at_foot and len(self.fits) == 1)

    @property
    def _chance(self) -> float:
        return prod(fit.chance for fit in self.fits.values())

    @property
    def _closing(self) -> bool:
        """Whether this is a bare word for a sum or a mean, below the data."""
        return self.label.alone and self.label.sum_or_mean and self.at_foot

    def _beside_another(self, row: int) -> bool:
        return any(other in self.skipped and other not in self.fits for other in (row - 1, row + 1))


def summary_rows(texts: Mapping[int, pa.Array], used: Collection[int]) -> tuple[list[int], list[int]]:
    """The rows to skip, and those kept though they look like summaries.

    With no `used` columns, as in draws, only labelled rows are skipped.
    """
    labels = labelled_rows(texts)
    if not labels and not used:
        return [], []
    ledger = Ledger(texts, used)
    kept = _skip_labelled(ledger, labels, texts)
    if used and not ledger.skipped:
        _refuse_subtotals(ledger)
        _refuse_total_on_top(ledger)
        kept = sorted({*kept, *_skip_unlabelled(ledger, texts)})
    if ledger.skipped:
        after = ledger.skipped[-1] + 1
        strays = [row for row in range(after, ledger.rows)[: _FOOT + 1] if ledger.has_numbers[row]]
        if strays and ledger.rows - after <= min(_FOOT, (after - len(ledger.skipped)) / 2):
            raise DoubtfulRowError(strays[0], "is among the last rows, below a summary of the others")
    return ledger.skipped, kept


def _skip_labelled(ledger: Ledger, labels: dict[int, Label], texts: Mapping[int, pa.Array]) -> list[int]:
    """Skip the rows of each label that always fits. Other labels are data's, so the sums are done again."""
    labels = {row: label for row, label in labels.items() if ledger.has_numbers[row]}
    foot = ledger.rows  # where the labelled rows at the end start
    while foot > max(ledger.rows - 2 * _FOOT, 0) and (foot - 1 in labels or not ledger.has_numbers[foot - 1]):
        foot -= 1
    kept = []
    while True:
        cases = [
            _Case(label, fits, min(fits) >= foot, _repeats(texts[label.column]), ledger.skipped)
            for label, fits in _try_labels(ledger, labels).items()
        ]
        data = [case for case in cases if not case.summary and not case.question]
        if not data:
            break
        kept += [min(case.fits) for case in data if case.worth_a_note]
        settled = {case.label for case in data}
        labels = {row: label for row, label in labels.items() if label not in settled}
    for case in cases:
        if not case.summary:
            raise DoubtfulRowError(min(case.fits, key=lambda row: case.fits[row].whole), case.question)
    return sorted(kept)


def _try_labels(ledger: Ledger, labels: dict[int, Label]) -> dict[Label, dict[int, Fit]]:
    ledger.restart()
    fits: dict[Label, dict[int, Fit]] = defaultdict(dict)
    misfits: dict[Label, int] = defaultdict(int)
    totals = np.array([row for row, label in labels.items() if label.sum_or_mean and not label.everyday], int)
    for row, label in labels.items():
        if misfits[label] > _PATIENCE:
            continue
        fit = (
            ledger.as_sum_or_mean(row)
            if label.sum_or_mean
            else ledger.as_other_statistic(row, label.quantile)
        )
        if not fit.whole and label.sum_or_mean and not label.everyday:
            fit = max(fit, ledger.as_heading(row, totals), key=lambda fit: fit.whole)
        fits[label][row] = fit
        misfits[label] = max(misfits[label] + (-1 if fit.whole else 1), 0)
        if fit.whole:
            ledger.skip(row)
    return fits


def _repeats(text: pa.Array) -> bool:
    return pc.count_distinct(text).as_py() < len(text)


def _skip_unlabelled(ledger: Ledger, texts: Mapping[int, pa.Array]) -> list[int]:
    """Skip a last sum or mean, whatever it is called. Return it instead if it may well fit by chance."""
    last = ledger.rows - 1
    for row in range(max(ledger.rows - _FOOT, 3), ledger.rows):
        fit = ledger.as_sum_or_mean(row, labelled=False)
        if not fit.whole:
            continue
        # Each row that is tried is another chance, so those above the last need more.
        if fit.chance < _CONCLUSIVE ** (1 if row == last else 2) or (
            row == last and fit.chance < _SUGGESTIVE and any(map(_last_stands_out, texts.values()))
        ):
            ledger.skip(row)
        elif row == last and fit.chance < _SUGGESTIVE and not _last_has_ordinary_levels(texts):
            return [row]
    return []


def _last_has_ordinary_levels(texts: Mapping[int, pa.Array]) -> bool:
    """Whether the table has factors, and the last row's level of each is found above it too."""
    factors = [text for text in texts.values() if not is_plain_numbers(text)]
    return bool(factors) and all(pc.any(pc.equal(text[:-1], text[-1])).as_py() for text in factors)


def _last_stands_out(text: pa.Array) -> bool:
    """Whether the last cell is the only empty one, or the only one that is no number."""
    empty = pc.equal(text.fill_null(""), "").to_numpy(zero_copy_only=False)
    return (empty[-1] and not empty[:-1].any()) or (
        is_plain_numbers(text[:-1]) and not is_plain_numbers(text)
    )


def _refuse_total_on_top(ledger: Ledger) -> None:
    """As `World` stands above its countries."""
    fit = ledger.as_heading(0, np.array([], int), labelled=False)
    if fit.whole and fit.chance < _CONCLUSIVE:
        raise DoubtfulRowError(0, "is the sum or the mean of the rows below")


def _refuse_subtotals(ledger: Ledger) -> None:
    if (first := ledger.next_subtotal(0, _LONGEST_GROUP)) is None:
        return
    if (second := ledger.next_subtotal(first + 1, _LONGEST_GROUP)) is not None:
        fits = [ledger.as_sum_or_mean(first, labelled=False)]
        ledger.skip(first)
        fits.append(ledger.as_sum_or_mean(second, labelled=False))
        ledger.restart()
        if all(fit.whole for fit in fits) and prod(fit.chance for fit in fits) < _CONCLUSIVE**1.5:
            raise DoubtfulRowError(
                first, "is the sum of the rows above, and seems to be one of several subtotals"
            )
