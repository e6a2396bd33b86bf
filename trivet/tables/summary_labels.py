"""Finds the cells that may label a summary row, such as `Total (n=5)`, `North Total` or `Std. Dev.`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from trivet.tables.numbers import is_plain_numbers


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SUMS_AND_MEANS = _words(
    "total totals subtotal subtotals sum mean means average averages avg summe zwischensumme gesamtsumme "
    "gesamt insgesamt ergebnis gesamtergebnis mittelwert durchschnitt somme moyenne suma soma promedio "
    "media média totale totaal gemiddelde all overall итого всего 합계 소계 총계 평균 合计 合計 总计 平均"
)
_OTHER_STATISTICS = _words(
    "sd std stdev stddev deviation standardabweichung se sem stderr error var variance median min minimum "
    "max maximum range m n count 표준편차"
)
_STATISTICS = _SUMS_AND_MEANS | _OTHER_STATISTICS
_QUALIFIERS = _words("grand sub sous st standard dev err of sample column général general")
# These are also ratings, names and codes.
_EVERYDAY = _words(
    "average avg all overall media média suma soma somme moyenne durchschnitt promedio ergebnis "
    "sd std se sem error var min minimum max maximum range m n count"
)
_PERCENTILE = r"^\d\d?(\.\d+)? ?%$"


@dataclass(frozen=True)
class Label:
    """A kind of label. `North Total` and `South Total` are of one kind."""

    column: int
    statistics: frozenset[str]
    qualifiers: (
        frozenset[str] | None
    )  # such as "grand", or None if it has other words, as `Total Recall` does
    quantile: float | None = None  # 0.25 for `25%`

    @property
    def alone(self) -> bool:
        """Whether it names a statistic and nothing else."""
        return self.qualifiers is not None

    @property
    def sum_or_mean(self) -> bool:
        return bool(self.statistics & _SUMS_AND_MEANS)

    @property
    def everyday(self) -> bool:
        return self.statistics <= _EVERYDAY

    @property
    def plain(self) -> bool:
        """Whether a row of data would hardly be called so."""
        return self.alone and not self.everyday


def labelled_rows(texts: Mapping[int, pa.Array]) -> dict[int, Label]:
    """Each row that has such a cell, in order."""
    pattern = rf"(^|\PL)({'|'.join(sorted(_STATISTICS))})(\PL|$)"
    found: dict[int, Label] = {}
    for column, text in texts.items():
        if is_plain_numbers(text):
            continue
        worded = pc.unique(text.filter(pc.match_substring_regex(text, r"[^\PLeE]")))  # as 1e-3 is a number
        likely = pc.match_substring_regex(pc.replace_substring(worded, ".", ""), pattern, ignore_case=True)
        cells = worded.filter(likely)
        labels = [_label(column, cell) for cell in cells.to_pylist()]
        if any(labels):
            which = pc.index_in(text, cells).fill_null(-1).to_numpy()
            for row in np.flatnonzero(which >= 0).tolist():
                label = labels[which[row]]
                if label and (row not in found or label.plain > found[row].plain):
                    found[row] = label
        if any(label and not label.sum_or_mean for label in labels):
            found |= _percentiles(column, text, found)
    return dict(sorted(found.items()))


def _percentiles(column: int, text: pa.Array, labels: Mapping[int, Label]) -> dict[int, Label]:
    """Rows such as `25%` that go on from another statistic, as in pandas's `describe`. Others are doses."""
    found: dict[int, Label] = {}
    for row in pc.indices_nonzero(pc.match_substring_regex(text, _PERCENTILE)).to_pylist():
        if row - 1 in labels or row - 1 in found:
            found[row] = Label(column, frozenset(), frozenset(), float(text[row].as_py().rstrip("%")) / 100)
    return found


def _label(column: int, cell: str) -> Label | None:
    words = frozenset(re.findall(r"[^\W_]+", re.sub(r"\(.*\)|\bn ?= ?\d+|\.", "", cell.casefold())))
    others = words - _STATISTICS
    label = Label(column, words & _STATISTICS, others if others <= _QUALIFIERS else None)
    return label if label.sum_or_mean or (label.statistics and label.alone) else None
