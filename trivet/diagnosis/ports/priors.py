"""The form of a difference that involves one variable alone, which is nearly always in its prior.

Only the ratio of the two priors can be seen. It names them both where it is that of two round scales, or of
a round scale and a usual slip of it, to six digits.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from trivet.diagnosis.ports.pair import LEAST_POINTS, Pair, moved
from trivet.engine import Array

_PRECISION = 1e-6  # of the ratio's range. PyMC keeps some constants in single precision
_MOST_ELEMENTS = 300
_ROUND = np.outer(10.0 ** np.arange(-3, 7), [1, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9]).ravel()
_TWO_DIGITS = np.outer(10.0 ** np.arange(-7, 6), np.arange(10, 100)).ravel()
_SLIPS = {-0.5: "a precision for an SD", 0.5: "a variance for an SD", -1: "a scale and its inverse confused"}
_KERNELS: Mapping[str, Callable[[Array], Array]] = {
    "normal": lambda z: -(z**2) / 2,
    "cauchy": lambda z: -np.log1p(z**2),
    "student_t(3": lambda z: -2 * np.log1p(z**2 / 3),
    "student_t(4": lambda z: -2.5 * np.log1p(z**2 / 4),
    "laplace": lambda z: -abs(z),
}
_TERMS: Mapping[str, Callable[[Array], Array]] = {
    "log": np.log,
    "linear": lambda x: x,
    "square": np.square,
    "inverse": np.reciprocal,
    "inverse square": lambda x: x**-2.0,
    "log square": lambda x: np.log(x) ** 2,
    "log complement": lambda x: np.log1p(-x),
}


class Form(NamedTuple):
    text: str
    certain: bool = False  # whether it is too exact a match for numerical error to have made
    simple: bool = True


class _Reading(NamedTuple):
    """Two priors, or one against none, that have a curve's ratio."""

    misfit: float  # the share of the slack that it uses
    scales: tuple[float, ...]
    text: str


def prior_form(pair: Pair, name: str, bases: Array, floor: float) -> Form:
    columns = pair.variables[name][:_MOST_ELEMENTS]
    trials = np.array([[moved(bases[0], [at], other[at]) for other in bases[:4]] for at in columns])
    matter = np.array(columns)[~pair.gaps(trials).are_level(floor)] if len(columns) > 1 else np.array(columns)
    label = pair.columns[matter[0]].name if len(matter) == 1 else name
    curve = _Curve.along(pair, label, matter[[0, -1]], bases) if len(matter) else None
    return (curve and next(curve.forms(), None)) or Form(
        f"A term in {label} alone differs, such as its prior.", simple=False
    )


@dataclass(frozen=True)
class _Curve:
    """The log of the second density over the first, along one element."""

    name: str
    parties: tuple[str, str]
    x: Array
    y: Array
    slack: Array

    @classmethod
    def along(cls, pair: Pair, name: str, ends: np.ndarray, bases: Array) -> "_Curve | None":
        """None unless it is the same for two elements, from two places."""
        grid = _grid(pair, ends[0])
        lines = [moved(np.tile(bases[n], (len(grid), 1)), [at], grid[:, None]) for n, at in enumerate(ends)]
        gaps = pair.gaps(np.array(lines))
        known = np.isfinite(gaps.value[0])
        if known.sum() < LEAST_POINTS:
            return None
        own, other = gaps.at((0, known)), gaps.at((1, known))
        floor = _PRECISION * np.ptp(own.value)
        apart = own.less(other)
        if not floor or not apart.at(np.isfinite(apart.value)).are_level(floor):
            return None
        return cls(name, pair.names, grid[known], own.value, own.slack + floor)

    def forms(self) -> Iterator[Form]:
        """Those that fit, the most telling first."""
        name, (first, second) = self.name, self.parties
        terms = self._fit()
        usual = {"log", "log complement"} if "log complement" in terms else {"log"}
        power = round(terms.get("log", 0))
        if set(terms) == usual and all(abs(each - power) < 1e-4 for each in terms.values()) and power:
            factor = f"{name}(1 - {name})" if len(usual) > 1 else name
            factor = factor if abs(power) == 1 else f"({factor})^{abs(power)}".replace(f"({name})", name)
            yield Form(
                f"The density of {second if power > 0 else first} has a factor of {factor} that the other's "
                "lacks, as when a Jacobian is missing from one of them.",
                self._sharp,
            )
        named = list(self._named(terms)) if self._sharp else []
        # A vague prior differs from none only in the last digits, so those choose among the matches.
        least = min((one.misfit for one in named), default=0)
        readings: dict[str, _Reading] = {}
        for one in named:
            if one.misfit <= max(3 * least, 1e-4):
                readings.setdefault(" ".join(f"{scale:.3g}" for scale in one.scales), one)
        if readings:
            best, *others = readings.values()
            rivals = [one.text for one in others][:2]
            yield Form(" Or, with the same ratio, ".join([best.text, *rivals]), certain=True)
        if terms:
            yield Form(f"The density of {second} is that of {first} times {_factor(name, terms)}.")

    @property
    def _sharp(self) -> bool:
        return bool(np.median(self.slack) < 10 * _PRECISION * np.ptp(self.y))

    def _matches(self, curves: Array) -> Iterator[tuple[int, float]]:
        """Those of curves[curve, point] that are this one up to a constant, and how much slack each uses."""
        left = curves - (self.y - self.y[best := self.slack.argmin()])
        misfits = (abs(left - left[:, [best]]) / (self.slack + self.slack[best])).max(axis=1)
        return ((at, misfits[at]) for at in np.flatnonzero(misfits <= 1).tolist())

    def _fit(self) -> dict[str, float]:
        """The fewest of the usual terms that make up the curve, with their coefficients."""
        with np.errstate(all="ignore"):
            usable = {term: y for term, f in _TERMS.items() if np.isfinite(y := f(self.x)).all()}
        for size in (1, 2, 3):
            for chosen in combinations(usable, size):
                basis = np.column_stack([*(usable[term] for term in chosen), np.ones(len(self.x))])
                scaled = basis / self.slack[:, None]
                lengths = np.linalg.norm(scaled, axis=0)
                found = np.linalg.lstsq(scaled / lengths, (self.y - self.y[0]) / self.slack)[0] / lengths
                if any(self._matches((basis @ found)[None])):
                    return dict(zip(chosen, found.tolist(), strict=False))
        return {}

    def _named(self, terms: Mapping[str, float]) -> Iterator[_Reading]:
        if set(terms) in ({"linear"}, {"inverse"}) and self.x.min() > 0:
            rates, (term,) = np.r_[_TWO_DIGITS, 1 / _TWO_DIGITS], terms
            for at, misfit in self._matches(np.outer(rates - 1 / rates, _TERMS[term](self.x))):
                what, both = "rate" if term == "linear" else "scale", (rates[at], 1 / rates[at])
                yield _Reading(misfit, both, self._slip(self.name, what, both, "a rate for a scale"))
        if set(terms) - {"log"} == {"log square"}:
            centre = -terms.get("log", 0) / 2 / terms["log square"]
            yield from self._scales(f"log({self.name})", np.log(self.x) - centre, centre, ["normal"])
        elif set(terms) == {"linear", "square"}:
            centre = -terms["linear"] / 2 / terms["square"]
            yield from self._scales(self.name, self.x - centre, centre, ["normal"])
        else:
            families = [family for family in _KERNELS if family != "laplace" or self.x.min() < 0]
            yield from self._scales(self.name, self.x, 0, families)

    def _slip(self, name: str, what: str, scales: tuple[float, float], why: str) -> str:
        (one, mine), (other, theirs) = sorted(zip(self.parties, scales, strict=True), key=_is_round)
        return f"{name}'s prior has {what} {mine:.3g} in {one} where {other} has {theirs:.3g}: {why}."

    def _scales(self, name: str, x: Array, centre: float, families: list[str]) -> Iterator[_Reading]:
        first, second = self.parties
        scales = np.tile(_ROUND, len(families))
        priors = [
            f"{family}{', ' if '(' in family else '('}{centre:.4g}, {scale:g})"
            for family in families
            for scale in _ROUND
        ]
        curves = np.vstack([_KERNELS[family](x / _ROUND[:, None]) for family in families])
        for sign, has, lacks in ((1, second, first), (-1, first, second)):
            for at, misfit in self._matches(sign * curves):
                text = f"{name} has the prior {priors[at]} in {has}, and it is missing from {lacks}."
                yield _Reading(misfit, (scales[at],), text)
        for family, ((ones, others), why) in product(families, _slipped()):
            kernel, what = _KERNELS[family], "SD" if family == "normal" else "scale"
            for at, misfit in self._matches(kernel(x / others[:, None]) - kernel(x / ones[:, None])):
                both = ones[at], others[at]
                yield _Reading(misfit, both, self._slip(name, what, both, why))
        ends = [self.y.argmin(), self.y.argmax()]
        rises = np.diff(curves[:, ends]).ravel()
        pairs = np.argwhere(abs(rises - rises[:, None] - np.ptp(self.y)) <= self.slack[ends].sum())
        for at, misfit in self._matches(curves[pairs[:, 1]] - curves[pairs[:, 0]]):
            one, other = pairs[at]
            text = f"{name}'s prior is {priors[other]} in {second} where {first} has {priors[one]}."
            yield _Reading(misfit, (scales[one], scales[other]), text)


def _is_round(entry: tuple[str, float]) -> bool:
    return bool(np.isclose(entry[1], _ROUND, atol=0).any())


@cache
def _slipped() -> list[tuple[tuple[Array, Array], str]]:
    """The first side's scales and the second's, where either side may have made the slip."""
    ways = [((_TWO_DIGITS, _TWO_DIGITS**power), why) for power, why in _SLIPS.items()]
    ways += [((_TWO_DIGITS, _TWO_DIGITS**2), _SLIPS[0.5]), ((_TWO_DIGITS, _TWO_DIGITS**-2), _SLIPS[-0.5])]
    return [way for (one, other), why in ways for way in (((one, other), why), ((other, one), why))]


def _grid(pair: Pair, at: int) -> Array:
    """Far wider than the posterior, within which any two smooth curves look alike."""
    column, draws, steps = pair.columns[at], pair.shared[:, at], np.linspace(-1, 1, 24)
    middle, lower, upper = np.median(draws), column.lower, column.upper
    if column.kind != "interval":
        return np.unique(np.quantile(draws, (steps + 1) / 2, method="nearest"))
    if np.isfinite(upper - lower):
        return lower + (upper - lower) / (1 + (upper - middle) / (middle - lower) * np.exp(3 * steps))
    if np.isfinite(bound := lower if np.isfinite(lower) else upper):
        return bound + (middle - bound) * np.exp(1.5 * steps)
    return middle + max(1.5 * abs(middle), 6 * draws.std()) * steps


def _factor(name: str, terms: Mapping[str, float]) -> str:
    """The ratio as a formula, and what would give it."""
    powers = {"log": name, "log complement": f"(1 - {name})"}
    inside = {
        "linear": f" {name}",
        "square": f" {name}^2",
        "inverse": f"/{name}",
        "inverse square": f"/{name}^2",
        "log square": f" log({name})^2",
    }
    parts = [f"{powers[term]}^{value:.3g}" for term, value in terms.items() if term in powers]
    exponent = " + ".join(f"{value:.3g}{inside[term]}" for term, value in terms.items() if term in inside)
    parts += [f"exp({exponent.replace('+ -', '- ')})"] if exponent else []
    hint = "another mean or rate" if set(terms) == {"linear"} else "other arguments"
    return f"{' '.join(parts)}, as from {hint} in its prior, or a term that one of them lacks"
