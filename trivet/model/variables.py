"""What a formula's expressions evaluate to. A missing number is NaN, and a missing level has the code -1."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from trivet.errors import InputError, listing
from trivet.model.names import brms_name, english_order, number_text

type Floats = NDArray[np.float64]
type Integers = NDArray[np.int64]
type Mask = NDArray[np.bool_]
type Variable = Numbers | Factor | Basis | Undecided


@dataclass(frozen=True)
class Numbers:
    values: Floats  # [row], or no dimension for a constant
    labels: Mapping[float, str] = field(default_factory=dict)  # SPSS's or Stata's

    @property
    def missing(self) -> Mask:
        return np.isnan(self.values)

    def take(self, rows: Mask) -> "Numbers":
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Contrasts:
    """The columns that stand for a factor in a design."""

    values: Floats  # [level, column]
    suffixes: tuple[str, ...]  # that end the columns' names


@dataclass(frozen=True)
class Factor:
    codes: Integers
    levels: tuple[str, ...]
    ordered: bool = False
    logical: bool = False  # FALSE and TRUE, which also serve as 0 and 1
    text: bool = False  # plain text, whose levels' positions mean nothing
    contrasts: Contrasts | None = None  # in place of R's default ones

    @property
    def missing(self) -> Mask:
        return self.codes < 0

    def take(self, rows: Mask) -> "Factor":
        """These rows, without the levels that none of them has."""
        codes = self.codes[rows]
        if self.logical:
            return replace(self, codes=codes)
        present = np.flatnonzero(np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:])
        kept = replace(self, codes=codes).with_levels([self.levels[code] for code in present])
        return replace(kept, contrasts=self.contrasts)

    def with_levels(self, levels: Sequence[str]) -> "Factor":
        """The same values under another list of levels. Values that aren't in it become missing."""
        position = {level: code for code, level in enumerate(levels)}
        recoded = np.array([position.get(level, -1) for level in self.levels] + [-1])
        return Factor(recoded[self.codes], tuple(levels), self.ordered, text=self.text)

    def in_order(self, levels: Sequence[str], what: str) -> "Factor":
        """The levels in the order that a user gave, which must cover the data."""
        own = {brms_name(level): level for level in self.levels} | {level: level for level in self.levels}
        levels = [own.get(level, level) for level in levels]  # a coefficient's name may have been copied
        if len(set(levels)) < len(levels):
            raise InputError(f"{what} lists a level twice.")
        reordered = replace(self.with_levels(levels), text=False)
        if left_out := np.unique(self.codes[reordered.missing & ~self.missing]).tolist():
            raise InputError(
                f"{what} leaves out {listing(repr(self.levels[code]) for code in left_out)}. "
                "List every level in the data, with the baseline first."
            )
        return reordered


@dataclass(frozen=True)
class Basis:
    """Several columns from one expression, as poly() gives."""

    values: Floats  # [row, column]

    @property
    def missing(self) -> Mask:
        return np.isnan(self.values[:, 0])

    def take(self, rows: Mask) -> "Basis":
        return Basis(self.values[rows])


@dataclass(frozen=True)
class Undecided:
    """A column that could be numbers or levels, so that the formula has to say which."""

    problem: str
    factor: Factor
    numbers: Numbers | None
    groups: bool = True  # whether it may serve as a grouping factor as it stands

    @property
    def missing(self) -> Mask:
        return self.factor.missing

    def take(self, rows: Mask) -> "Undecided":
        return replace(self, factor=self.factor.take(rows), numbers=self.numbers and self.numbers.take(rows))


def logical(truth: Mask, missing: Mask) -> Factor:
    return Factor(np.where(missing, -1, truth.astype(np.int64)), ("FALSE", "TRUE"), logical=True)


def text_factor(codes: Integers, texts: Sequence[str | None]) -> Factor:
    """The factor of `texts[codes]`, sorted as R would. Texts may repeat, and None is missing."""
    levels = sorted({text for text in texts if text is not None}, key=english_order)
    return Factor(codes, tuple(text or "" for text in texts), text=True).with_levels(levels)


def level_text(value: float) -> str:
    return str(int(value)) if float(value).is_integer() and abs(value) < 1e17 else number_text(value)


def as_factor(variable: Variable, label: object) -> Factor:
    """Numbers become levels in their numeric order, named by their value labels if they have any."""
    match variable:
        case Factor():
            return variable
        case Undecided():
            return variable.factor
        case Numbers() if variable.values.ndim:
            distinct = np.unique(variable.values[~variable.missing])
            codes = np.where(variable.missing, -1, np.searchsorted(distinct, variable.values))
            texts = tuple(variable.labels.get(value) or level_text(value) for value in distinct.tolist())
            return Factor(codes, texts).with_levels(list(dict.fromkeys(texts)))
    raise InputError(f"{label} can't be used as a factor.")


def as_numbers(variable: Variable, label: object) -> Floats:
    match variable:
        case Numbers():
            return variable.values
        case Factor(logical=True):
            return np.where(variable.missing, np.nan, variable.codes)
        case Factor():
            raise InputError(
                f"{label} must hold numbers, but has the levels {listing(map(repr, variable.levels))}."
            )
        case Undecided():
            raise InputError(variable.problem)
    raise InputError(
        f"{label} gives several columns, so it can only be a term of its own or in an interaction."
    )
