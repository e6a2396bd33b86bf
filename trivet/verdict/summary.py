"""One party's posterior with its Monte Carlo errors: all that a comparison needs, without the draws."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtr

from trivet.engine import Array, HasMarginals
from trivet.verdict.dependence import Pairs, Ranks, Screen, correlations, screen, screened
from trivet.verdict.margins import EXACT, KEY_LEVELS, Margins, measure, normal_scores, stacked
from trivet.verdict.mixing import Layout
from trivet.verdict.rounding import EXACTLY, rounding_of, step_at

EXACT_LEVELS = np.union1d(ndtr(np.linspace(-3.7, 3.7, 60)), KEY_LEVELS)  # symmetric about a half
_THREADS_FROM = 500_000  # values
_BLOCK_VALUES, _BLOCK_COLUMNS = 2**20, 32  # measured at a time, which bounds the memory used
_LEAST_REST = 20  # draws apart from a point mass


@dataclass(frozen=True)
class Summary:
    """A party's parameters and their dependence."""

    margins: Margins
    pairs: Pairs
    screen: Screen | None = None
    # What isn't a parameter: the log-likelihood, and a parameter's draws apart from its point mass.
    derived: Margins | None = None
    ranks: Ranks | None = None  # while the draws are at hand
    discount: float = 1.0  # by which every ESS has been divided

    @property
    def names(self) -> tuple[str, ...]:
        return self.margins.names

    def ess(self, feature: str) -> Array:
        return self.margins.size(feature)

    def select(self, names: Sequence[str]) -> "Summary":
        wanted = set(names)
        pairs = self.pairs.take([pair for pair in self.pairs.names if wanted.issuperset(pair)])
        return replace(self, margins=self.margins.take(names), pairs=pairs)

    def with_derived(self, more: Margins) -> "Summary":
        return replace(
            self,
            derived=stacked([self.derived, more], len(self.derived.names) + len(more.names))
            if self.derived
            else more,
        )

    def discounted(self, factor: float) -> "Summary":
        """As if the draws were worth `factor` times fewer."""

        def fewer(table: Any) -> Any:
            ess = table.ess / factor
            return replace(table, ess=ess, df=np.maximum(np.minimum(table.df, ess), 1))

        tables = {
            name: fewer(table) for name in ("margins", "pairs", "derived") if (table := vars(self)[name])
        }
        return replace(self, discount=self.discount * factor, **tables)

    def table(self) -> dict[str, dict[str, float]]:
        """The figures that reports show for each parameter."""
        margins = self.margins
        sampled = self.ess("mean") < EXACT
        columns = {
            "mean": margins.mean,
            "sd": margins.sd,
            "median": margins.quantile(0.5),
            "q2.5": margins.quantile(0.025),
            "q97.5": margins.quantile(0.975),
            "mcse_mean": sampled * margins.sd / np.sqrt(self.ess("mean")),
            "mcse_sd": sampled * margins.sd * np.sqrt((margins.kurtosis - 1) / (4 * self.ess("sd"))),
            "mcse_q2.5": sampled * self._quantile_error(0.025, self.ess("q2.5")),
            "mcse_q97.5": sampled * self._quantile_error(0.975, self.ess("q97.5")),
            "ess_bulk": np.where(sampled, self.ess("bulk"), margins.count),
            "ess_tail": np.where(sampled, np.minimum(self.ess("q2.5"), self.ess("q97.5")), margins.count),
            "rhat": margins.rhat,
        }
        for key in ("ess_bulk", "ess_tail", "rhat"):  # a constant has none
            columns[key] = np.where(margins.constant, np.nan, columns[key])
        rows = np.column_stack(list(columns.values())).tolist()
        return {
            name: dict(zip(columns, row, strict=True)) for name, row in zip(self.names, rows, strict=True)
        }

    def _quantile_error(self, level: float, ess: Array) -> Array:
        """The share's error times the quantile function's slope, taken over two errors each way."""
        errors = np.sqrt(level * (1 - level) / ess)
        lows, highs = (
            np.maximum(level - 2 * errors, level / 25),
            np.minimum(level + 2 * errors, 0.96 + level / 25),
        )
        rises = [
            np.ptp(np.interp(ends, self.margins.levels, knots))
            for *ends, knots in zip(lows, highs, self.margins.quantiles, strict=True)
        ]
        return errors * rises / (highs - lows)


def summarise(names: Sequence[str], chains: Sequence[Array], *, screening: int = 0) -> Summary:
    """Summarise chains of [draw, name], which may differ in length.

    A verdict needs more: every pair screened, on up to `screening` draws, and the rest of each point mass.
    """
    layout = Layout([len(chain) for chain in chains])
    scores, kept = normal_scores(layout.count), screened(names)
    place = {column: row for row, column in enumerate(kept)}
    ranks = np.empty((len(kept), layout.count), np.int32)
    width = int(np.clip(_BLOCK_VALUES // layout.count, 1, _BLOCK_COLUMNS))
    distinct = np.empty(len(names))

    def block(start: int) -> Margins:
        some = names[start : start + width]
        columns = np.empty((len(some), layout.count))
        np.concatenate([chain[:, start : start + width].T for chain in chains], axis=1, out=columns)
        margins, found, distinct[start : start + width] = measure(some, list(columns), layout, scores)
        for column, one in enumerate(found, start):
            if column in place:
                ranks[place[column]] = one
        return margins

    with ThreadPoolExecutor(2) as pool:
        each: Any = pool.map if layout.count * len(names) >= _THREADS_FROM else map
        margins = stacked(each(block, range(0, len(names), width)), len(names))
        held = Ranks(tuple(names[column] for column in kept), ranks, scores, layout)
        screened_pairs = pool.submit(screen, held, screening) if screening else None
        pairs = correlations(held, each)
    margins = replace(margins, rounding=rounding_of(margins.grid, distinct))
    if not screened_pairs:
        return Summary(margins, pairs)
    rests = [_rest(margins, chains, column) for column in np.flatnonzero(~np.isnan(margins.atom)).tolist()]
    derived = stacked(found, len(found)) if (found := [rest for rest in rests if rest]) else None
    return Summary(margins, pairs, screened_pairs.result(), derived, held)


def margin_of(name: str, chains: Sequence[Array]) -> Margins:
    """One quantity, from chains of [draw]."""
    layout = Layout([len(chain) for chain in chains])
    return measure([name], [np.concatenate(chains, dtype=float)], layout, normal_scores(layout.count))[0]


def _rest(margins: Margins, chains: Sequence[Array], column: int) -> Margins | None:
    """A chain without its visits to a point mass is a chain on the rest."""
    atom = margins.atom[column]
    kept = [rest for chain in chains if len(rest := chain[chain[:, column] != atom, column])]
    if sum(map(len, kept)) < _LEAST_REST:
        return None
    # Rounding moves the nearest draws into the mass. That shifts the rest by a step, unless many are near.
    step = max(float(step_at(margins.rounding[[column]], np.array([atom]))[0]), np.spacing(abs(atom)))
    if np.mean(abs(np.concatenate(kept) - atom) < 2.5 * step) > 0.02:
        return None
    return shifted_by(margin_of(f"{margins.names[column]} apart from {atom + 0.0:.4g}", kept), step)


def shifted_by(margin: Margins, shift: float) -> Margins:
    """A derived quantity that rounding may have moved so far: it gets the step which allows as much."""
    step = np.array([[2 * np.sqrt(shift * (margin.sd[0] + shift)), EXACTLY[1]]])
    return replace(margin, grid=np.array([EXACTLY]), rounding=step)


def made_exact(summary: Summary, engine: HasMarginals, turned: Sequence[str] = ()) -> Summary:
    """Put exact marginals in place of those of an engine's draws. Its pairs keep their small errors."""
    known = engine.marginals(EXACT_LEVELS)
    negated = np.isin(summary.names, turned)
    shares = np.broadcast_to(EXACT_LEVELS, known.quantiles.shape)
    margins = replace(
        summary.margins,
        levels=EXACT_LEVELS,
        mean=np.where(negated, -known.mean, known.mean),
        sd=known.sd,
        kurtosis=np.where(np.isfinite(known.sd), summary.margins.kurtosis, np.inf),
        rhat=np.ones(len(known.mean)),
        ess=np.full_like(summary.margins.ess, EXACT),
        df=np.full_like(summary.margins.df, EXACT),
        quantiles=np.where(negated[:, None], -known.quantiles[:, ::-1], known.quantiles),
        below=shares,
        upto=shares,
    )
    return replace(summary, margins=margins)
