"""The sides of a comparison: stored summaries, given draws, and samplers that can draw more."""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np

from trivet.engine import Array, Engine, HasMarginals, Run
from trivet.errors import EngineError
from trivet.system.seeds import derive
from trivet.verdict.findings import PartyResult, Traces
from trivet.verdict.labels import Relabelling
from trivet.verdict.margins import Margins
from trivet.verdict.repeats import distinct_chains
from trivet.verdict.rounding import step_at
from trivet.verdict.rows import Order, in_order
from trivet.verdict.summary import Summary, made_exact, margin_of, shifted_by, summarise
from trivet.verdict.warmup import Transient, find_transient

CHAINS = 4
FIRST_DRAWS = 4000
_MANY_PARAMETERS, _FIRST_OF_MANY = 30, 6000  # about what a spared engine then needs, so one round may do
_MOST_CHAINS = 64  # in one round, for a sampler whose chains have a length of its own choosing
_SCREENED = 25_000  # draws. An engine's screen may be stored in place of its draws, so it takes more
_TRACED, _TRACE_STEPS = 8, 400


@dataclass(frozen=True)
class Likelihood:
    """A model's log-likelihood, and the most draws that it is worth evaluating at."""

    evaluate: Callable[[Array], Array]
    most_draws: int
    name: str = "log-likelihood"

    def margin(self, chains: Sequence[Array], rounding: Array) -> Margins:
        stride = ceil(sum(map(len, chains)) / self.most_draws)
        # Each chain starts where the last left off, so that short ones don't all give their first draw.
        skipped = -np.cumsum([0, *map(len, chains)]) % stride
        thinned = [
            some for chain, skip in zip(chains, skipped, strict=False) if len(some := chain[skip::stride])
        ]
        draws = np.concatenate(thinned)
        values = self._at(draws)
        margin = margin_of(self.name, np.split(values, np.cumsum([*map(len, thinned)])[:-1]))
        return shifted_by(margin, self._moved_by(rounding, draws, values, margin.sd[0]))

    def _moved_by(self, rounding: Array, draws: Array, values: Array, sd: float) -> float:
        """How far the draws' rounding may have moved it: rounding them once more shows that."""
        some = slice(None, None, max(1, len(draws) // 100))
        steps = step_at(rounding, draws[some].T).T
        if not steps.any() or not sd:
            return 0.0
        nudge = steps * np.random.default_rng(0).uniform(-0.5, 0.5, steps.shape)
        changes = np.array([self._at(draws[some] + way * nudge) - values[some] for way in (1, -1)])
        changes = changes[:, (abs(changes) < 1e50).all(axis=0)]  # a nudge may leave the support
        return 2 * float(abs(changes.mean()) + changes.var() / sd) if changes.size else 0.0

    def _at(self, draws: Array) -> Array:
        with np.errstate(all="ignore"):  # a faulty sampler's draws may lie outside the support
            return np.nan_to_num(self.evaluate(draws), nan=-1e100, neginf=-1e100)


@dataclass(frozen=True)
class Impossible:
    """Draws outside a parameter's support."""

    parameter: str
    share: float
    furthest: float
    bound: float


@dataclass
class Party:
    """A posterior that is known through its summary alone."""

    name: str
    summary: Summary = field(init=False)
    chain_count: int = 0
    seconds: float = 0.0
    setup_seconds: float = 0.0
    acceptance: Mapping[str, float] = field(default_factory=dict)
    divergences: int = 0
    versions: Mapping[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    traces: Traces | None = None
    transient: Transient | None = None
    impossible: Impossible | None = None
    order: Order = field(default_factory=Order)
    relabel: Relabelling | None = None  # that its summary is under
    exact: bool = False
    stored: bool = False  # from the cache or a baseline
    reference: bool = False  # one of the engines, rather than something of the user's
    trusted: bool = False  # never the suspect
    fixed: bool = False  # draws that can't be added to, which may agree at a coarser resolution
    own_basis: bool = False  # whether it may have built its smooths' bases itself, with other signs
    turned: tuple[str, ...] = ()  # the wiggles whose signs have been changed
    spared: bool = False  # an engine whose gradient has vouched for the others, so it too may stop early

    @property
    def count(self) -> int:
        return int(self.summary.margins.count[0])

    def without_draws(self) -> "Party":
        party = Party(self.name)
        vars(party).update({key: getattr(self, key) for key in Party.__dataclass_fields__})
        party.summary = replace(self.summary, ranks=None)
        return party

    def result(self) -> PartyResult:
        levels = self.summary.margins.levels
        shown = np.searchsorted(levels, _shown_levels(levels))
        return PartyResult(
            parameters=self.summary.table(),
            levels=levels[shown],
            quantiles=self.summary.margins.quantiles[:, shown],
            chains=self.chain_count,
            draws=self.count,
            seconds=self.seconds,
            setup_seconds=self.setup_seconds,
            exact=self.exact,
            stored=self.stored,
            acceptance=self.acceptance,
            divergences=self.divergences,
            versions=self.versions,
            traces=self.traces,
        )


def _shown_levels(levels: Array) -> Array:
    inner = levels[(levels > 0) & (levels < 1)]
    return inner[:: max(1, len(inner) // 100)]


@dataclass
class Chains(Party):
    """A party whose draws are at hand."""

    likelihood: Likelihood | None = None
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of each parameter's support
    given: list[Array] = field(default_factory=list)  # the chains as they came, less their copies
    chains: list[Array] = field(default_factory=list)  # the same draws, in order
    copies: int = 0  # chains left out because they repeat another

    def hold(self, names: Sequence[str], chains: Sequence[Array]) -> None:
        """Take these chains of [draw, name] as the party's evidence."""
        self.given = self.chains = distinct_chains(chains)
        self.copies += sum(map(len, chains)) > sum(map(len, self.given))
        if self.relabel:
            self.chains = [self.relabel(chain) for chain in self.chains]
        if not self.reference:
            self.chains, self.order = in_order(self.chains, saved=not isinstance(self, Sampler))
        self.chain_count = len(self.chains)
        summary = summarise(names, self.chains, screening=_SCREENED * (10 if self.reference else 1))
        if self.likelihood:
            summary = summary.with_derived(self.likelihood.margin(self.chains, summary.margins.rounding))
        self.summary = summary.discounted(self.order.discount) if self.order.discount > 1 else summary
        self.impossible = self._impossible()
        ordered = not self.order.shuffled and self.order.duplicated == 1
        self.transient = find_transient(names, self.chains) if ordered else None
        if self.transient:  # --burn counts the rows as they came
            self.transient = replace(self.transient, burn=self.transient.burn * self.order.interleaved)

    def relabelled(self, relabelling: Relabelling | None) -> None:
        self.relabel = relabelling
        self.hold(self.summary.names, self.given)

    def turn(self, wiggles: Sequence[str]) -> None:
        if wiggles:
            self.turned = (*self.turned, *wiggles)
            self.hold(self.summary.names, _negated(self.given, self.summary.names, wiggles))

    def _impossible(self) -> Impossible | None:
        """The bound itself is allowed, since a draw may have been rounded to it."""
        margins = self.summary.margins
        for column, name in enumerate(margins.names):
            ends = margins.quantiles[column, [0, -1]]
            for bound, end, way in zip(self.bounds.get(name, ()), ends, (-1, 1), strict=False):
                if way * (end - bound) > 1e-6 * abs(bound):
                    beyond = sum(np.count_nonzero(way * (c[:, column] - bound) > 0) for c in self.chains)
                    return Impossible(name, beyond / self.count, float(end), bound)
        return None


def _negated(chains: Sequence[Array], names: Sequence[str], some: Sequence[str]) -> list[Array]:
    return [chain * np.where(np.isin(names, some), -1, 1) if some else chain for chain in chains]


def trace(names: Sequence[str], chains: Sequence[Array], warmup: Sequence[Array] | None) -> Traces:
    """A few hundred steps of the first few chains, for the report."""
    chains = chains[:CHAINS]
    scalars = [column for column, name in enumerate(names) if "[" not in name] or list(range(len(names)))
    columns = sorted({*scalars[: _TRACED // 2], *scalars[-_TRACED // 2 :]})
    burn = 0 if warmup is None else min(map(len, warmup))
    length = min(map(len, chains))
    steps = np.unique(np.linspace(0, burn + length - 1, _TRACE_STEPS).astype(int))
    values = [chain[steps[steps >= burn] - burn][:, columns] for chain in chains]
    if warmup is not None and burn:
        early = [one[-burn:][steps[steps < burn]][:, columns] for one in warmup[: len(chains)]]
        values = [np.vstack(parts) for parts in zip(early, values, strict=True)]
    return Traces(tuple(names[column] for column in columns), steps.astype(float), np.array(values), burn)


@dataclass(kw_only=True)
class Sampler(Chains):
    """A party that can draw more. Each round runs new chains, with seeds keyed by name, round and chain."""

    engine: Engine
    seed: int
    rounds: int = 0
    own_length: int | None = None  # of its chains, if it doesn't give the number of draws asked for
    harvest: float = 1.0  # draws for each one asked for: an ensemble gives one for each walker

    def start(self) -> None:
        if not self.rounds:
            many = self.spared and len(self.engine.parameters) > _MANY_PARAMETERS
            self.draw(_FIRST_OF_MANY if many else FIRST_DRAWS)

    def draw(self, total: int, *, afresh: bool = False) -> None:
        """Draw until there are about `total` draws, on top of those so far or else `afresh`."""
        # A sampler that ignores its seed would only repeat itself, so one longer chain replaces the last.
        kept = [] if afresh or self.copies else self.given
        more = total - sum(map(len, kept))
        chains = 1 if self.copies else CHAINS
        if self.own_length and not self.copies:
            chains = int(np.clip(ceil(more / self.own_length), CHAINS, _MOST_CHAINS))
        run = self.run(chains, self.own_length or max(ceil(more / chains / self.harvest), 250), kept=kept)
        names = self.engine.parameters
        self.hold(names, [*kept, *_negated(list(run.draws), names, self.turned)])
        self.fixed = bool(self.copies and self.own_length)

    def run(self, chains: int, samples: int, warmup: int | None = None, kept: Sequence[Array] = ()) -> Run:
        """Run new chains, and add their timings and rates to those of the chains `kept`."""
        seeds = [derive(self.seed, self.name, self.rounds, chain) for chain in range(chains)]
        start = time.perf_counter()
        run = self.engine.sample(seeds, samples, warmup)
        seconds = time.perf_counter() - start
        if not np.isfinite(run.draws).all():
            raise EngineError(f"{self.name} returned draws that are NaN or infinite.")
        self.rounds += 1
        if run.draws.shape[1] * len(run.draws) < chains * samples / 4:
            self.own_length = run.draws.shape[1]

        added = run.draws.shape[0] * run.draws.shape[1]
        self.harvest = max(added / (chains * samples), 1)
        share = added / (added + sum(map(len, kept)))
        self.seconds = seconds + self.seconds * bool(kept)
        self.divergences = run.divergences + self.divergences * bool(kept)
        self.acceptance = {
            update: share * float(rate) + (1 - share) * self.acceptance.get(update, float(rate))
            for update, rate in run.acceptance.items()
        }
        self.versions, self.notes = dict(self.engine.versions), list(run.notes)
        warmups = None if run.warmup is None else list(run.warmup)
        self.traces = self.traces or trace(self.engine.parameters, list(run.draws), warmups)
        return run


@dataclass(kw_only=True)
class Integrated(Party):
    """An engine's exact marginals. Dependence and the log-likelihood come from its independent draws."""

    sampler: Sampler

    def turn(self, wiggles: Sequence[str]) -> None:
        engine = self.sampler.engine
        assert isinstance(engine, HasMarginals)
        if wiggles:
            self.sampler.turn(wiggles)
            self.turned = self.sampler.turned
            self.summary = made_exact(self.sampler.summary, engine, self.turned)


def exact_party(sampler: Sampler) -> Party:
    assert isinstance(sampler.engine, HasMarginals)
    sampler.draw(int(np.clip(2e7 / len(sampler.engine.parameters), 50_000, 200_000)))
    party = Integrated(sampler.name, sampler=sampler)
    vars(party).update(vars(sampler.without_draws()))
    party.summary = made_exact(sampler.summary, sampler.engine)
    party.exact = party.trusted = True
    party.traces = party.transient = None
    return party
