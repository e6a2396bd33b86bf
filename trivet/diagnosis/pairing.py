"""Right draws under the wrong names, or with another baseline. Two parties' summaries are enough to tell."""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
import scipy

from trivet.engine import Array
from trivet.errors import listing
from trivet.names import stem
from trivet.verdict.findings import Cause

type Figures = Mapping[str, Mapping[str, float]]  # a summary's table

_FIGURES = ("mean", "sd", "q2.5", "q97.5")
_OFF, _FITS, _PLAIN = 3.0, 4.5, 8.0  # standard errors: may be misplaced; matches; calls for a cause
_ROUNDING = 0.005  # SDs, added to each error
_MOST_MOVED, _MOST_LEVELS, _MOST_OPTIONS = 1000, 25, 12


def mispairings(
    own: Figures, other: Figures, *, party: str = "", rivals: Sequence[str] | None = None
) -> tuple[Cause, ...]:
    """The cause, if every margin of `own` matches one of `other` under another pairing or baseline.

    `party` goes before the columns in a --map. `rivals` are unmatched names that may be a factor's levels.
    """
    names = [name for name in own if name in other]
    ours, theirs = _Margins.of(own, names), _Margins.of(other, names)
    gaps = ours.gaps(theirs)
    off = np.flatnonzero(gaps > _OFF)
    if not len(off) or gaps.max() < _PLAIN or len(off) > _MOST_MOVED:
        return ()
    if moved := _pairing(ours[off], theirs[off], [names[at] for at in off]):
        return (Cause("names-swapped", _swap_text(moved, party)),)
    off = np.flatnonzero(gaps > _FITS)
    text = _baseline(ours[off], theirs[off], [names[at] for at in off], rivals)
    return (Cause("reference-level", text),) if text else ()


def shifted_array(own: Figures, other: Figures) -> tuple[str, Cause] | None:
    """An array whose every element has the margin of its neighbour, where the parties otherwise match."""
    names = [name for name in own if name in other]
    ours, theirs = _Margins.of(own, names), _Margins.of(other, names)
    off = {stem(names[at]) for at in np.flatnonzero(ours.gaps(theirs) > _FITS)}
    places = np.flatnonzero([stem(name) in off for name in names])
    for shift, sign in ((1, "-"), (-1, "+")) if len(off) == 1 and len(places) > 2 else ():
        if ours[places].gaps(theirs[np.roll(places, shift)]).max() <= _FITS:
            (name,) = off
            text = (
                f"Each {name}[i] has the posterior of {name}[i {sign} 1]. Check whether its index counts "
                "from 0 or from 1, where it is updated and where it is saved."
            )
            return name, Cause("off-by-one", text)
    return None


@dataclass(frozen=True)
class _Margins:
    values: Array  # [..., figure]
    errors: Array

    @staticmethod
    def of(table: Figures, names: Sequence[str]) -> "_Margins":
        values = np.array([[table[name][figure] for figure in _FIGURES] for name in names], float)
        errors = np.array([[table[name][f"mcse_{figure}"] for figure in _FIGURES] for name in names], float)
        spread = (values[:, 3:] - values[:, 2:3]) / 4
        return _Margins(values, np.hypot(errors, _ROUNDING * spread + 1e-9 * abs(values) + 1e-150))

    def __getitem__(self, index: Any) -> "_Margins":
        return _Margins(self.values[index], self.errors[index])

    def negated(self) -> "_Margins":
        mirrored = [0, 1, 3, 2]
        return _Margins(self.values[..., mirrored] * [-1, 1, -1, -1], self.errors[..., mirrored])

    def gaps(self, other: "_Margins") -> Array:
        """The widest difference, in standard errors. A moment that doesn't exist shows none."""
        with np.errstate(invalid="ignore"):
            gaps = abs(self.values - other.values) / np.hypot(self.errors, other.errors)
        return np.nan_to_num(gaps, nan=0, posinf=1e100).max(axis=-1)


def _best_pairs(ours: _Margins, theirs: _Margins) -> np.ndarray | None:
    """The row of `theirs` for each of `ours`, if all of them fit."""
    gaps = ours[:, None].gaps(theirs)
    rows, places = scipy.optimize.linear_sum_assignment(np.minimum(gaps, 1e3) ** 2)
    return places if gaps[rows, places].max() <= _FITS else None


def _pairing(ours: _Margins, theirs: _Margins, names: Sequence[str]) -> dict[str, str]:
    places = _best_pairs(ours, theirs)
    pairs = () if places is None else zip(names, places, strict=True)
    return {name: names[place] for name, place in pairs if name != names[place]}


def _swap_text(moved: Mapping[str, str], party: str) -> str:
    whose, prefix = (f" of {party}", f"{party}:") if party else ("", "")
    pairs = listing([f"{a} matches {b}" for a, b in moved.items()], 6)
    text = (
        f"The draws{whose} match under other names: {pairs}. "
        "Check the order of the columns or levels, and any --names or --map."
    )
    if len(moved) > _MOST_OPTIONS:
        return text
    options = " ".join(f"--map {shlex.quote(f'{prefix}{a}={b}')}" for a, b in moved.items())
    return f"{text} If the columns really have these names, add {options}"


def _baseline(ours: _Margins, theirs: _Margins, names: Sequence[str], rivals: Sequence[str] | None) -> str:
    """With a new baseline, the intercept gains that level's coefficient, and the other levels lose it."""
    if len(names) > _MOST_LEVELS:
        return ""
    own, other = ours[:, :1], theirs[:, :1]  # the means
    intercepts = [at for at, name in enumerate(names) if "intercept" in name.lower()]
    fix = "Use the same baseline in both."
    if rivals and intercepts:  # neither party has a column for the other's baseline
        shifts = _Margins(own.values - other.values, np.hypot(own.errors, other.errors))
        opposite = _Margins(-shifts.values[intercepts[0]], shifts.errors[intercepts[0]])
        if (np.delete(shifts.gaps(opposite), intercepts[0]) <= _FITS).all():
            return f"The draws match if {' and '.join(rivals)} are each other's baselines. {fix}"
    for intercept, level in product(intercepts or range(len(names)), range(len(names))):
        means = other.values - other.values[level]
        means[intercept], means[level] = other.values[intercept] + other.values[level], -other.values[level]
        places = _best_pairs(own, _Margins(means, other.errors + other.errors[level]))
        if places is None or intercept == level or places[intercept] != intercept:
            continue
        if ours[np.argmax(places == level)].gaps(theirs[level].negated()) <= _FITS:
            return (
                f"The draws match if the level of {names[level]} is one party's baseline, which moves "
                f"{listing(names, 6)}. {fix}"
            )
    return ""
