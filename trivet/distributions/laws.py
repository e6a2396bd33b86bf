"""The distribution of a model's rows, at given values of its family's parameters.

Arrays are [point, row], or broadcast to that.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from trivet.distributions.families import FAMILIES, FamilyEntry
from trivet.distributions.links import LOG_CHANCES, inverse_link, log_one_minus_exp
from trivet.engine import Array
from trivet.errors import entry
from trivet.model import FAMILIES as RECORDS

_SHARES = ("zi", "hu", "zoi", "coi")
_TRIES = 12


@dataclass(frozen=True)
class Law:
    """A family with an entry of its own. The others build on this."""

    family: str
    link: str
    eta: Array
    named: Mapping[str, Array]  # the parameters beside mu, and any trials

    def log_density(self, y: Array) -> Array:
        if quick := self._entry.quick.get(self.link):
            return quick(y, self.eta, **self.named)
        if self._entry.density:
            return self._entry.density(y, **self._arguments)
        return self._scipy("logpdf", y)

    def log_below(self, y: Array) -> Array:
        """log P(Y ≤ y)"""
        return self._log_sum(np.full((), -1.0), y) if self._entry.summed else self._scipy("logcdf", y)

    def log_above(self, y: Array) -> Array:
        """log P(Y > y)"""
        return self._log_sum(y, np.full((), np.inf)) if self._entry.summed else self._scipy("logsf", y)

    def log_between(self, lower: Array, upper: Array) -> Array:
        """log P(lower < Y ≤ upper), from the tail that keeps the precision."""
        if self.family in FAMILIES and self._entry.summed:
            return self._log_sum(lower, upper)
        if np.isposinf(upper).all():
            return self.log_above(lower)
        if np.isneginf(lower).all():
            return self.log_below(upper)
        below, above = self.log_below(upper), self.log_above(lower)
        nearer = np.minimum(below, above)
        beyond = np.where(below < above, self.log_below(lower), self.log_above(upper))
        return np.where(nearer > -np.inf, nearer + log_one_minus_exp(beyond - nearer), -np.inf)

    def draw(self, rng: np.random.Generator) -> Array:
        """One too large to hold is infinite."""
        if self._entry.draw:
            return self._entry.draw(rng, **self._arguments)
        return self._entry.scipy.draw(self._arguments, self.eta.shape, rng)

    def draw_between(self, lower: Array, upper: Array, rng: np.random.Generator) -> Array:
        """A draw above `lower`, and at most `upper`: by trying a few times, and then by bisection."""
        y, lower, upper = (np.array(one) for one in np.broadcast_arrays(self.draw(rng), lower, upper))
        for attempt in range(_TRIES + 1):
            if not (outside := (y <= lower) | (y > upper)).any():
                break
            named = {name: np.broadcast_to(value, y.shape)[outside] for name, value in self.named.items()}
            rest = replace(self, eta=self.eta[outside], named=named)
            y[outside] = (
                rest.draw(rng) if attempt < _TRIES else rest._invert(lower[outside], upper[outside], rng)
            )
        return y

    def _invert(self, lower: Array, upper: Array, rng: np.random.Generator) -> Array:
        whole = RECORDS[self.family].response.whole
        mass = self.log_between(lower, upper)
        target = mass + np.log(rng.random(len(mass)))
        reach = 1e9 if whole else 1e300
        low, high = (np.arcsinh(np.clip(end, -reach, reach)) for end in (lower + whole, upper + whole))
        for _ in range(40 if whole else 70):
            middle = (low + high) / 2
            value = np.floor(np.sinh(middle)) if whole else np.sinh(middle)
            short = self.log_between(lower, value) < target
            low, high = np.where(short, middle, low), np.where(short, high, middle)
        y = np.clip(np.floor(np.sinh(high)) if whole else np.sinh(high), lower + whole, upper)
        return np.where((mass > -np.inf) & (y < reach / 2), y, np.inf)

    def at(self, rows: Any) -> Self:
        """The law of some of the rows."""
        named = {
            name: value[..., rows] if np.shape(value)[-1:] == self.eta.shape[-1:] else value
            for name, value in self.named.items()
        }
        return replace(self, eta=self.eta[..., rows], named=named)

    @property
    def _entry(self) -> FamilyEntry:
        return entry(FAMILIES, self.family, "family", "The harness")

    @cached_property
    def _arguments(self) -> dict[str, Array]:
        return {"mu": inverse_link(self.link, self.eta), **self.named}

    def _log_sum(self, lower: Array, upper: Array) -> Array:
        first, last = np.maximum(lower + 1, 0), np.minimum(upper, self.named["trials"])
        total = np.full(self.eta.shape, -np.inf)
        for step in range(int(np.max(last - first, initial=-1)) + 1):
            total = np.where(first + step <= last, np.logaddexp(total, self.log_density(first + step)), total)
        return total

    def _scipy(self, method: str, *first: Any) -> Array:
        return self._entry.scipy.call(method, *first, named=self._arguments)


class _WithMasses(Law):
    """A base family mixed with a mass at 0, and perhaps one at 1. Beyond a hurdle, the base is never 0."""

    @cached_property
    def _base(self) -> Law:
        named = {name: value for name, value in self.named.items() if name not in _SHARES}
        return Law(str(RECORDS[self.family].base), self.link, self.eta, named)

    @property
    def _share(self) -> Array:
        return next(self.named[name] for name in _SHARES if name in self.named)

    @property
    def _counts(self) -> bool:
        return RECORDS[self.family].response.whole

    @cached_property
    def _log_weight(self) -> Array:
        """Of the base family, above 0."""
        weight = np.log1p(-self._share)
        return (
            weight - log_one_minus_exp(self._base.log_density(np.zeros(())))
            if "hu" in self.named and self._counts
            else weight
        )

    def log_density(self, y: Array) -> Array:
        density, mass = self._log_weight + self._base.log_density(y), np.log(self._share)
        if "coi" in self.named:
            ones = self.named["coi"]
            return np.where(y == 0, mass + np.log1p(-ones), np.where(y == 1, mass + np.log(ones), density))
        return np.where(
            y == 0, np.logaddexp(mass, density) if "zi" in self.named and self._counts else mass, density
        )

    def log_above(self, y: Array) -> Array:
        return np.where(y < 0, 0, self._log_weight + self._base.log_above(np.maximum(y, 0)))

    def log_below(self, y: Array) -> Array:
        return log_one_minus_exp(self.log_above(y))

    def draw(self, rng: np.random.Generator) -> Array:
        shape = self.eta.shape
        if "hu" in self.named and self._counts:
            y = self._base.draw_between(np.zeros(()), np.full((), np.inf), rng)
        else:
            y = self._base.draw(rng)
        return np.where(rng.random(shape) < self._share, rng.random(shape) < self.named.get("coi", 0), y)


class _Ordinal(Law):
    def _log_chances(self, category: Array) -> tuple[Array, Array]:
        """Of being in this category or below, and of being above."""
        cuts = np.pad(self.named["thresholds"], ((0, 0), (1, 1)), constant_values=((0, 0), (-np.inf, np.inf)))
        gap = cuts[:, category.astype(int)] - self.eta
        return entry(LOG_CHANCES, self.link, "link", "The harness")(self.named["disc"] * gap)

    def log_below(self, y: Array) -> Array:
        return self._log_chances(y)[0]

    def log_above(self, y: Array) -> Array:
        return self._log_chances(y)[1]

    def log_density(self, y: Array) -> Array:
        return self.log_between(y - 1, y)

    def draw(self, rng: np.random.Generator) -> Array:
        level = np.log(rng.random(self.eta.shape))
        return np.ones(()) + np.sum(
            [level > self.log_below(np.array([at + 1])) for at in range(self.named["thresholds"].shape[1])],
            axis=0,
        )


class _Nominal(Law):
    """`eta` is [category, point, row], without the first category."""

    @property
    def _log_odds(self) -> Array:
        return np.concatenate([np.zeros_like(self.eta[:1]), self.eta])

    def log_density(self, y: Array) -> Array:
        return np.take_along_axis(
            special.log_softmax(self._log_odds, axis=0), y.astype(int)[None, None] - 1, 0
        )[0]

    def draw(self, rng: np.random.Generator) -> Array:
        return np.ones(()) + np.argmax(self._log_odds + rng.gumbel(size=self._log_odds.shape), axis=0)


def law(family: str, link: str, eta: Array, named: Mapping[str, Array]) -> Law:
    kind = (
        _WithMasses
        if RECORDS[family].base
        else {"cumulative": _Ordinal, "categorical": _Nominal}.get(family, Law)
    )
    return kind(family, link, eta, named)
