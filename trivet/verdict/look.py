"""One look at all the parties: what differs, who is off, and how sharply the rest agree."""

from collections.abc import Collection, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from trivet.engine import Array
from trivet.errors import InputError
from trivet.verdict.differences import differences
from trivet.verdict.parties import Party
from trivet.verdict.tests import POWER_Z, Tests

DRAWN_RESOLUTION = 0.05
SPARED_RESOLUTION = 0.2
FIXED_RESOLUTION = 0.25
BUDGET = 10_000_000
# How alpha is shared. Every look before the last is this much stricter, and there are few of them.
TESTS_SHARE, WARMUP_SHARE, INTERIM = 0.93, 0.05, 0.001
MISSED_PER_DIVERGENCE = 100  # the share of the posterior that NUTS may miss, over its share of divergences
WILD = 100  # times as far out as the other party's furthest draw
MOST_RHAT, LEAST_ESS, MOST_DIVERGENT = 1.05, 100, 0.01


@dataclass(frozen=True)
class Goal:
    """What a verdict has to establish, and the most draws that a party may spend on it."""

    alpha: float = 0.001
    resolution: float | None = None
    budget: int = BUDGET
    surplus: float = 10  # times the ESS needed, for a reference whose error recurs in every run
    margin: float | None = None  # differences within it are accepted

    def __post_init__(self) -> None:
        if not 0 < self.alpha <= 0.5:
            raise InputError(f"--alpha is a false-alarm rate, above 0 and at most 0.5, not {self.alpha}.")
        if self.resolution is not None and not 0 < self.resolution <= 1:
            raise InputError(
                f"--resolution is in posterior SDs, above 0 and at most 1, not {self.resolution}."
            )
        if self.margin is not None and not 0 < self.margin < 1:
            raise InputError(f"--margin is in posterior SDs, above 0 and below 1, not {self.margin}.")
        if self.budget < 1000:
            raise InputError(f"--budget must be at least 1,000 draws, not {self.budget}.")

    @property
    def target(self) -> float:
        """The resolution that parties draw towards."""
        return self.resolution or DRAWN_RESOLUTION

    def enough(self, *parties: Party) -> float:
        """The coarsest resolution at which these parties may agree."""
        own = (FIXED_RESOLUTION if p.fixed else SPARED_RESOLUTION if p.spared else 0 for p in parties)
        return self.resolution or max(DRAWN_RESOLUTION, *own)


@dataclass(frozen=True)
class Flag:
    """A test that failed. Kept warm-up and impossible draws are flags on one party alone."""

    parties: tuple[str, ...]
    quantity: str
    statistic: str
    positive: bool = True  # so that only a difference in the same direction confirms it


@dataclass(frozen=True)
class Contest:
    """The tests between two parties, and their chance of any false alarm."""

    first: Party
    second: Party
    measured: Tests
    alpha: float
    margin: float = 0.0

    @cached_property
    def tests(self) -> Tests:
        return self.measured.beyond(self.margin) if self.margin else self.measured

    @property
    def names(self) -> tuple[str, str]:
        return self.first.name, self.second.name

    @cached_property
    def critical(self) -> Array:
        return self.tests.critical(self.alpha)

    @cached_property
    def excess(self) -> Array:
        """Each difference over its Monte Carlo band."""
        return abs(self.tests.z) / self.critical

    @cached_property
    def resolutions(self) -> Array:
        return (self.critical + POWER_Z) * np.sqrt(self.tests.blur.sum(axis=1)) + self.tests.floor

    @property
    def floor(self) -> float:
        """The part of the resolution that is down to rounding."""
        return float(self.tests.floor.max(initial=0))

    @property
    def resolution(self) -> float:
        return float(self.resolutions.max()) if len(self.tests) else np.inf

    def blur(self, party: Party) -> float:
        """A party's part of the squared resolution, which falls in proportion to its draws."""
        band = POWER_Z - 1.02 * ndtri(self.alpha * self.tests.share / 2)  # t is a little above z
        return float((self.tests.blur[:, int(party is not self.first)] * band**2).max(initial=0))

    @property
    def down_to_divergences(self) -> bool:
        """Whether a reference diverges enough to explain the differences, which then accuse nobody."""
        rates = [party.divergences / party.count for party in (self.first, self.second) if party.reference]
        missed = MISSED_PER_DIVERGENCE * max(rates, default=0)
        largest = (abs(self.tests.z) * np.sqrt(self.tests.blur.sum(axis=1))).max(initial=0)
        return largest < 3 * missed + 2 * np.sqrt(missed)  # what losing that much of a tail can do

    def partner(self, party: Party) -> Party:
        return self.second if party is self.first else self.first

    def flags(self, strictness: float) -> set[Flag]:
        tests = self.tests.where(self.excess > 1)
        tests = tests.where(abs(tests.z) > tests.critical(self.alpha * strictness))
        found = zip(tests.quantity.tolist(), tests.statistic.tolist(), (tests.z > 0).tolist(), strict=True)
        return {Flag(self.names, *one) for one in found}


class Look:
    """Every pair of parties compared, with `alpha` shared among all their tests (Bonferroni)."""

    def __init__(self, parties: Sequence[Party], alpha: float, margin: float | None = None) -> None:
        self.parties, self.alpha, self.margin = parties, alpha, margin
        # A lone party meets itself: that finds nothing, but measures its precision.
        pairs = list(combinations(parties, 2)) or [(parties[0], parties[0])]
        each = TESTS_SHARE * alpha / len(pairs)
        self.contests = [
            Contest(one, other, differences(one.summary, other.summary), each, margin or 0)
            for one, other in pairs
        ]

    def flags(self, *, interim: bool = False) -> set[Flag]:
        strictness = INTERIM if interim else 1
        flags = {flag for contest in self.contests for flag in contest.flags(strictness)}
        for party in self.parties:
            if self.starts_far(party, strictness) and party.transient and party.transient.material:
                flags.add(Flag((party.name,), "", "warm-up"))
            if party.impossible:
                flags.add(Flag((party.name,), party.impossible.parameter, "support"))
        return flags

    def cautious(self) -> "Look":
        """The look that an accusation rests on: rows that may be shuffled count for far fewer draws."""
        if not any(party.order.shuffled for party in self.parties):
            return self
        parties = [copy(party) for party in self.parties]
        for party in parties:
            party.summary = party.summary.discounted(party.order.caution)
        return Look(parties, self.alpha, self.margin)

    def starts_far(self, party: Party, strictness: float = 1) -> bool:
        level = strictness * WARMUP_SHARE * self.alpha / len(self.parties)
        if not party.transient or party.transient.chance >= level:
            return False
        at = party.summary.names.index(party.transient.parameter)  # in a long tail, far is no surprise
        return not any(other.summary.margins.long_tailed[at] for other in self.parties if other is not party)

    def wild(self) -> Iterator[tuple[Party, str]]:
        """Parameters with several draws much further out than even a Cauchy's tail would put them."""
        for contest in self.contests:
            for party in (contest.first, contest.second):
                own, other = party.summary.margins, contest.partner(party).summary.margins
                # A reference with far more draws reaches further, so it is taken at the other's depth.
                count = min(party.count, other.count[0]) if party.reference or party.trusted else party.count
                inner = min(int(np.searchsorted(own.levels, 3.5 / count)), len(own.levels) // 2)
                centre = other.quantile(0.5)[:, None]
                reach = abs(other.quantiles[:, [0, -1]] - centre).max(axis=1)
                far = abs(own.quantiles[:, [inner, -1 - inner]] - centre).max(axis=1) > WILD * reach
                yield from ((party, own.names[at]) for at in np.flatnonzero(far & (reach > 0)))

    def sharpest(self, party: Party) -> Contest:
        """The contest that pins a party down best."""
        return min(
            (c for c in self.contests if party.name in c.names), key=lambda contest: contest.resolution
        )

    @property
    def resolution(self) -> float:
        return max(self.sharpest(party).resolution for party in self.parties)

    def unresolved(self, goal: Goal) -> list[Contest]:
        sharpest = {id(contest): contest for contest in map(self.sharpest, self.parties)}.values()
        return [c for c in sharpest if c.resolution > goal.enough(c.first, c.second)]

    def suspects(self, flags: Collection[Flag]) -> list[str]:
        """The fewest parties without whom the rest agree. None, if others would do as well."""
        open_to_doubt = [party.name for party in self.parties if not party.trusted]
        for size in range(1, len(open_to_doubt) + 1):
            options = [
                (self._worst_without(names), names)
                for names in combinations(open_to_doubt, size)
                if all(set(flag.parties) & set(names) for flag in flags)
            ]
            if options:
                (best, names), *others = sorted(options)
                # Another choice is ruled out if it leaves a difference that chance would seldom give.
                clear = all(left > max(0.8, 1.25 * best) for left, _ in others)
                return list(names) if clear else sorted({f.parties[0] for f in flags if len(f.parties) == 1})
        return []

    def _worst_without(self, names: Collection[str]) -> float:
        rest = [contest for contest in self.contests if not set(contest.names) & set(names)]
        return max((float(contest.excess.max(initial=0)) for contest in rest), default=0.0)


def ailment(party: Party) -> str | None:
    """Why a party's Monte Carlo errors can't be relied on, as the end of a sentence about it."""
    summary = party.summary
    if summary.margins.constant.all():
        return "never moves"
    rhat, ess = summary.margins.rhat, summary.ess("bulk")
    if ess.min() < LEAST_ESS:
        return f"has only about {ess.min():.0f} effective draws of {summary.names[ess.argmin()]}"
    if rhat.max() > MOST_RHAT:
        return f"has chains that differ on {summary.names[rhat.argmax()]} (R-hat {rhat.max():.2f})"
    if party.divergences > MOST_DIVERGENT * party.count:
        return f"diverged in {party.divergences / party.count:.1%} of its draws"
    return None
