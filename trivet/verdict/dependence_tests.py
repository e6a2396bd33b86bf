"""Tests of how parameters depend on each other. Arrays lead with an axis for the two parties."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from itertools import product
from math import comb
from typing import NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.verdict.margin_tests import MarginTests
from trivet.verdict.margins import FEATURES
from trivet.verdict.summary import Summary
from trivet.verdict.tests import Tests

_MEASURED = 6  # of each kind: the screen's largest differences, which are then given their errors
_WORTH_MEASURING = 3.5  # standard errors, were a draw's influence of variance 1
_LEAST_VARIANCE = 0.5  # of that influence, so that rare coincidences aren't taken for normal errors
_ESS_FOR_ORDER = 25  # times its square: a finer function needs ranks that are better known
_STORED_ERROR = 0.0005  # a baseline keeps the screen to three decimals
_HARDLY_VARYING = 0.4  # the variance of normal scores that is left, as by a coin that falls 1 in 4
_LEAST_ARRAY = 4
_ROWS_AT_ONCE = 200
_OVERALL = "overall dependence"


class _Lead(NamedTuple):
    """A statistic on which the screens differ."""

    z: float
    quantity: str
    statistic: str
    members: tuple[int, ...]  # places among the parameters
    orders: tuple[int, ...]  # of `Ranks.function`: one for each member, or one for their total
    values: tuple[float, float]


def screened_names(first: Summary, second: Summary) -> list[str]:
    """The parameters whose pairs both parties have screened."""
    if not first.screen or not second.screen or not (first.ranks or second.ranks):
        return []
    ours, theirs = set(first.names), set(second.screen.names)
    return [name for name in first.screen.names if name in ours and name in theirs]


class DependenceTests:
    def __init__(self, first: Summary, second: Summary, margins: MarginTests) -> None:
        self.parties, self.margins = (first, second), margins
        self.place = {name: at for at, name in enumerate(first.names)}
        self.varying = ~margins.constant.any(axis=0)
        self.bulk, self.bulk_df = margins.sizes("bulk")
        self.count = margins.count[:, :1]
        # Rounding ties draws together in one party alone, which weakens its dependence.
        self.lost = 2 * abs(np.subtract(*margins.each("tied"))) * (margins.coarseness > 0)
        self.screened = [name for name in screened_names(first, second) if self.varying[self.place[name]]]
        self.columns = np.array([self.place[name] for name in self.screened], dtype=int)

    def correlations(self) -> Tests:
        """The rank correlations that both parties measured in full."""
        first, second = (party.pairs for party in self.parties)
        theirs = {frozenset(pair): pair for pair in second.names}
        names = [
            pair
            for pair in first.names
            if frozenset(pair) in theirs and all(self.varying[self.place[name]] for name in pair)
        ]
        tables = first.take(names), second.take([theirs[frozenset(pair)] for pair in names])
        members = np.array([[self.place[name] for name in pair] for pair in names], dtype=int).reshape(-1, 2)
        ess = np.minimum([table.ess for table in tables], self._most(members))
        df = np.minimum([table.df for table in tables], self.bulk_df[:, members].min(axis=2))
        # A correlation of nearly constant parameters rests on a few draws, and stands for as little.
        weights = (
            ((1 - self.margins.each("tied").max(axis=0)) / _HARDLY_VARYING)
            .clip(1e-9, 1)[members]
            .prod(axis=1)
        )
        variance = np.max([*(table.variance for table in tables), 1 / weights - 1], axis=0)
        # Ranks are estimates too. Their error is of order 1 / ESS, and is all that is left near ±1.
        variances = variance / ess + (1 / ess + 1e-5) ** 2
        value = tables[0].correlation - tables[1].correlation
        allowance = (self.lost + self.margins.coarseness**2 / 12)[members].sum(axis=1)
        labels = list(map(" ~ ".join, names))
        tests = Tests.of(labels, "correlation", value, variances, df, allowance=allowance)
        return replace(tests, blur=tests.blur * weights[:, None])

    def screen(self, measured: Tests) -> tuple[Tests, Tests]:
        """The correlations that stand out beside those `measured`, and the other dependence that does.

        Each test of the second table has its share of all the statistics that it was picked from.
        """
        known = {frozenset(quantity.split(" ~ ")) for quantity in measured.quantity.tolist()}
        plain = [
            lead
            for lead in (self._pairs([1], [1]) if len(measured) < comb(len(self.screened), 2) else ())
            if frozenset(lead.quantity.split(" ~ ")) not in known
        ]
        screens = [party.screen for party in self.parties if party.screen]
        orders = range(1, min(len(screen.pairs) for screen in screens) + 1)
        in_triples = [n for n in self.screened if all(n in s.names[: len(s.triples)] for s in screens)]
        totals, pairs = list(self._totals()), comb(len(self.screened), 2)
        parts = [
            self._measure([*self._pairs([2], [1, 2]), *self._pairs([1], [2])]).sharing(0.5, 3 * pairs),
            self._measure([*self._pairs(orders[2:], orders), *self._pairs(orders[:2], orders[2:])]).sharing(
                0.25, (len(orders) ** 2 - 4) * pairs
            ),
            self._measure(self._triples(in_triples)).sharing(0.15, comb(len(in_triples), 3)),
            self._measure(totals).sharing(0.1, len(totals)),
        ]
        return self._measure(plain), Tests.joined(parts)

    def _most(self, members: np.ndarray) -> Array:
        """The largest ESS that a statistic of members[..., member] is credited with."""
        slowest = self.bulk[:, members].min(axis=-1)
        return np.minimum(2 * slowest, self.count.reshape(2, *[1] * (slowest.ndim - 1)))

    def _noise(self, members: np.ndarray) -> Array:
        """About the variance that each party's screen has, for a statistic of members[..., member]."""
        thinning = [party.screen.noise for party in self.parties if party.screen]
        return ((1 / self._most(members)).T + thinning).T

    def _rows(self, names: Sequence[str]) -> list[np.ndarray]:
        """Where these parameters are in each party's screen."""
        places = [{n: at for at, n in enumerate(p.screen.names)} for p in self.parties if p.screen]
        return [np.array([place[name] for name in names], dtype=int) for place in places]

    def _pairs(self, left: Sequence[int], right: Sequence[int]) -> Iterator[_Lead]:
        """The largest differences between a function of one parameter and a function of a later one."""
        screens, rows = [p.screen.pairs for p in self.parties if p.screen], self._rows(self.screened)
        ours, theirs = np.array(left, dtype=int), np.array(right, dtype=int)
        noise = self._noise(self.columns[:, None])
        finest = np.sqrt(self.bulk[:, self.columns].min(axis=0) / _ESS_FOR_ORDER)
        later = np.arange(len(self.screened))
        for start in range(0, len(later) * bool(len(ours) and len(theirs)), _ROWS_AT_ONCE):
            some = later[start : start + _ROWS_AT_ONCE]
            first, second = (
                screen[np.ix_(ours - 1, at[some], theirs - 1, at)]
                for screen, at in zip(screens, rows, strict=True)
            )
            error = np.sqrt(np.maximum(noise[:, some, None], noise[:, None]).sum(axis=0))
            z = abs(first - second) * ((some[:, None] < later) / error)[:, None]
            z *= (ours[:, None] <= finest[some])[..., None, None] & (theirs[:, None] <= finest)
            for a, i, b, j in _largest(z):
                orders = int(ours[a]), int(theirs[b])
                kind = {2: "correlation", 3: "curved dependence"}.get(sum(orders), "joint shape")
                yield _Lead(
                    z[a, i, b, j],
                    f"{self.screened[some[i]]} ~ {self.screened[j]}",
                    "scale dependence" if orders == (2, 2) else kind,
                    (self.columns[some[i]], self.columns[j]),
                    orders,
                    (first[a, i, b, j], second[a, i, b, j]),
                )

    def _triples(self, names: Sequence[str]) -> list[_Lead]:
        first, second = (
            party.screen.triples[np.ix_(at, at, at)]
            for party, at in zip(self.parties, self._rows(names), strict=True)
            if party.screen
        )
        i, j, k = places = np.indices(first.shape)
        members = np.array([self.place[name] for name in names], dtype=int)[np.moveaxis(places, 0, -1)]
        z = abs(first - second) * ((i < j) & (j < k)) / np.sqrt(self._noise(members).sum(axis=0))
        return [
            _Lead(
                z[at],
                " ~ ".join(names[one] for one in at),
                "joint shape",
                tuple(members[at]),
                (0, 0, 0),
                (first[at], second[at]),
            )
            for at in _largest(z)
        ]

    def _totals(self) -> Iterator[_Lead]:
        """A constraint on a long array, such as a fixed sum or length, is faint in pairs but not in total."""
        arrays = defaultdict(list)
        for name in self.screened:
            arrays[re.sub(r"\[.*\]", "[*]", name) if "[" in name else re.sub(r"\d+", "*", name)].append(name)
        if len(arrays) > 1:
            arrays["all parameters"] = self.screened
        for (label, names), order in product(arrays.items(), (1, 2)):
            if len(names) >= _LEAST_ARRAY:
                first, second = (
                    float(party.screen.pairs[order - 1, :, order - 1][np.ix_(at, at)].sum(dtype=float))
                    / len(names)
                    for party, at in zip(self.parties, self._rows(names), strict=True)
                    if party.screen
                )
                members = tuple(self.place[name] for name in names)
                error = max(first, second, 1e-9) * np.sqrt(self._noise(np.array(members)).sum())
                yield _Lead(abs(first - second) / error, label, _OVERALL, members, (order,), (first, second))

    def _measure(self, leads: Sequence[_Lead]) -> Tests:
        chosen = sorted((lead for lead in leads if lead.z > _WORTH_MEASURING), key=lambda lead: -lead.z)
        chosen = chosen[:_MEASURED]
        with ThreadPoolExecutor(2) as pool:
            found = np.array(list(pool.map(self._errors, chosen))).reshape(-1, 6).T
        tests = Tests.of(
            [lead.quantity for lead in chosen],
            [lead.statistic for lead in chosen],
            found[0],
            found[1:3],
            found[3:5],
            allowance=found[5],
        )
        # A total's variance is measured as its SD would be, by a log ratio.
        sizes = [2 * max(lead.values) if lead.statistic == _OVERALL else 1 for lead in chosen]
        tests = replace(tests, scale=tests.scale / np.array(sizes))
        # One statistic may be found under several orders. It is reported once, at its worst.
        tests = tests.where(np.argsort(-abs(tests.z)))
        keys = np.char.add(tests.quantity, tests.statistic)
        return tests.where(np.unique(keys, return_index=True)[1]).aside()

    def _errors(self, lead: _Lead) -> list[float]:
        """The difference, each party's variance and degrees of freedom, and the allowance."""
        members, values = np.array(lead.members), list(lead.values)
        ess, df = self._most(members), self.bulk_df[:, members].min(axis=1)
        total = lead.statistic == _OVERALL
        scale = max(values) if total else 1.0
        variance, allowance = _LEAST_VARIANCE * scale**2, 0.0
        for at, party in enumerate(self.parties):
            if held := party.ranks:
                place = {name: row for row, name in enumerate(held.names)}
                rows = [place[party.names[member]] for member in members]
                values[at], influence = (
                    held.total(rows, *lead.orders) if total else held.product(rows, lead.orders)
                )
                size, degrees = held.layout.effective([influence])
                ess[at], df[at] = min(ess[at], size[0] / party.discount), min(df[at], degrees[0])
                variance = max(variance, influence.variance)
            else:  # with no draws to measure, it is taken to mix as badly as its members do in any respect
                slowest = min(ess[at], party.margins.ess[members, : FEATURES.index("bulk") + 1].min())
                ess[at] = 1 / (1 / slowest + (party.screen.noise if party.screen else 0))
                allowance += _STORED_ERROR
        # Errors in the ranks weaken a dependence, and a fine function's the most.
        fineness = np.square(np.maximum(lead.orders, 1)) * (8 / len(members) if total else 1)
        weakened = max(*map(abs, values), total) / self.bulk[:, members].min(axis=0)
        allowance += float(np.sum(fineness * (weakened + self.lost[members])))
        return [values[0] - values[1], *(variance / ess), *df, allowance]


def _largest(z: np.ndarray) -> list[tuple[int, ...]]:
    flat = np.flatnonzero(z > _WORTH_MEASURING)
    flat = flat[np.argsort(-z.ravel()[flat])[:_MEASURED]]
    return list(zip(*np.unravel_index(flat, z.shape), strict=True))
