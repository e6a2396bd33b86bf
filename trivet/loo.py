"""Ranking models by ArviZ's PSIS-LOO, with a posterior predictive plot.

This is an extra that a plain check never runs. Its page is a file of its own, since it shows the
response's distribution.
"""

import warnings
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from trivet import distributions
from trivet.engine import Array
from trivet.errors import InputError
from trivet.model import FAMILIES, Model
from trivet.report.page import Block, Callout, Section, render_page
from trivet.report.plots import GREY, Plot
from trivet.report.table import Row, Table
from trivet.report.text import counted
from trivet.system import limits, outputs, seeds
from trivet.system.text import printable
from trivet.verdict.mixing import effective_size

FILE = "loo.html"
MOST_ROWS = 200_000
_MOST_DRAWS = 10_000  # more are thinned to this
_REPLICATES = 200
_BINS = 30
_BLOCK = 1 << 21  # draws × rows held at once


@dataclass(frozen=True)
class Score:
    """One model's expected log predictive density (elpd) for new rows."""

    name: str
    rows: int
    elpd: float
    se: float
    p_loo: float  # the effective number of parameters
    largest_k: float
    k_threshold: float
    unreliable_rows: int  # whose Pareto k is above the threshold
    elpd_by_row: Array = field(repr=False, compare=False)
    pareto_k: Array = field(repr=False, compare=False)
    difference: float = 0.0  # from the best model
    difference_se: float = 0.0


@dataclass(frozen=True)
class Ranking:
    sets: tuple[tuple[Score, ...], ...]  # of models that share their rows and response, each best first
    notes: tuple[str, ...]

    @property
    def sentence(self) -> str:
        ranked = [_finding(*scores[:2]) for scores in self.sets if len(scores) > 1]
        return " ".join(ranked) or "No two models share their rows and response, so there is no ranking."

    def tables(self) -> list[Table]:
        header = ["model", "elpd", "SE", "difference", "its SE", "p_loo", "largest k", "high k"]
        return [Table(header, [_row(score) for score in scores]) for scores in self.sets]

    def to_dict(self) -> dict[str, Any]:
        """Totals alone: nothing in it belongs to one row."""
        models = [
            {"set": number, "rank": rank}
            | {key: value for key, value in asdict(score).items() if not isinstance(value, np.ndarray)}
            for number, scores in enumerate(self.sets, 1)
            for rank, score in enumerate(scores, 1)
        ]
        return {"sentence": self.sentence, "models": models, "notes": list(self.notes)}

    def __str__(self) -> str:
        from trivet.report.terminal import plain, table_lines

        tables = [plain(table_lines(table)).rstrip() for table in self.tables()]
        return "\n\n".join([printable(f"PSIS-LOO: {self.sentence}"), *tables, *map(printable, self.notes)])


def require_feasible(models: Sequence[Model], folder: Path | None = None) -> None:
    """Refuse what `compare_models` would, so that it can be done before any sampling."""
    for model in models:
        limits.require("rows for PSIS-LOO", len(model.y), MOST_ROWS)
        if model.prior_only:
            raise InputError(f"PSIS-LOO needs a posterior, but {model.name} samples the prior alone.")
    if folder is not None:
        outputs.claim(folder / FILE)


def compare_models(
    models: Sequence[Model], draws: Sequence[Array], seed: int, folder: Path | None = None
) -> Ranking:
    """Rank models by their draws, each [chain, draw, parameter]. A `folder` gets the page."""
    require_feasible(models, folder)
    thinned = [chains[:, :: -(-chains[..., 0].size // _MOST_DRAWS)] for chains in draws]
    scores = [_score(model, chains) for model, chains in zip(models, thinned, strict=True)]
    alike: dict[bytes, list[int]] = {}
    for number, model in enumerate(models):
        alike.setdefault(_observations(model), []).append(number)

    notes = [
        f"{s.name} has Pareto k above {s.k_threshold:.2g} in {counted(s.unreliable_rows, 'row')}, so its "
        "elpd is unreliable, and probably too high."
        for s in scores
        if s.unreliable_rows
    ]
    if len(alike) > 1:
        notes.append("Models whose rows or response differ can't be compared, so they are listed apart.")
    if any(len({FAMILIES[models[n].family].response.whole for n in set_}) > 1 for set_ in alike.values()):
        notes.append(
            "Densities are set against probabilities, which is fair only if counts vary by well over 1."
        )
    notes += [
        f"{model.name} has ar(), so each of its rows is predicted from the earlier rows as well."
        for model in models
        if model.ar and not model.ar.latent
    ]
    ranking = Ranking(tuple(_ranked([scores[n] for n in set_]) for set_ in alike.values()), tuple(notes))
    if folder is not None:
        outputs.write_text(folder / FILE, _page(ranking, models, thinned, scores, seed))
    return ranking


def _observations(model: Model) -> bytes:
    """What models must share for their scores to be compared."""
    y = model.y
    if model.categories:  # whichever category comes first
        ordered = sorted(model.categories, key=lambda label: (len(label), label))
        y = np.array([ordered.index(label) + 1.0 for label in model.categories])[y.astype(int) - 1]
    parts = {b"y": y, b"cens": model.censoring, b"y2": model.y2, b"weights": model.weights}
    return b"".join(name + (part + 0.0).tobytes() for name, part in parts.items() if part is not None)


def _score(model: Model, chains: Array) -> Score:
    from arviz_stats.base import array_stats

    values = chains.reshape(-1, chains.shape[-1])
    efficiency = float(np.nanmean(effective_size(list(chains[..., :100])))) / len(values)
    parts = []
    step = max(1, _BLOCK // len(values))
    for at in range(0, len(model.y), step):
        by_row = distributions.pointwise_log_likelihood(model, values, slice(at, at + step)).T
        # A row that no parameter moves needs no reweighting, and has no tail to fit.
        moves = np.ptp(by_row, axis=1) > 1e-12
        found = np.array([by_row[:, 0], np.zeros(len(by_row)), np.zeros(len(by_row))])
        if moves.any():
            with warnings.catch_warnings(action="ignore"):  # high k is reported in the notes
                found[:, moves] = array_stats.loo(by_row[moves, None], r_eff=efficiency)
        parts.append(found)
    elpd, k, p_loo = np.hstack(parts)
    threshold = float(min(1 - 1 / np.log10(len(values)), 0.7))
    return Score(
        model.name,
        rows=len(elpd),
        elpd=float(elpd.sum()),
        se=float(array_stats.loo_summary(elpd, p_loo)[1]),
        p_loo=float(p_loo.sum()),
        largest_k=float(k.max()),
        k_threshold=threshold,
        unreliable_rows=int(np.sum(~(k <= threshold))),
        elpd_by_row=elpd,
        pareto_k=k,
    )


def _se_of_sum(by_row: Array) -> float:
    return float(np.sqrt(len(by_row)) * by_row.std())


def _ranked(scores: list[Score]) -> tuple[Score, ...]:
    best = max(scores, key=lambda score: score.elpd)
    return tuple(
        replace(
            score,
            difference=score.elpd - best.elpd,
            difference_se=_se_of_sum(score.elpd_by_row - best.elpd_by_row),
        )
        for score in sorted(scores, key=lambda score: -score.elpd)
    )


def _finding(best: Score, second: Score) -> str:
    gap = f"{-second.difference:.1f} ± {second.difference_se:.1f} in elpd"
    if -second.difference < max(4, 2 * second.difference_se):
        return f"{best.name} ranks first, but its lead over {second.name} ({gap}) is too small to choose by."
    doubt = ", though high Pareto k makes that unsure" * bool(best.unreliable_rows or second.unreliable_rows)
    return f"{best.name} predicts best, ahead of {second.name} by {gap}{doubt}."


def _row(score: Score) -> Row:
    figures = (score.elpd, score.se, score.difference, score.difference_se, score.p_loo)
    return [
        score.name,
        *(f"{x:z.1f}" for x in figures),
        f"{score.largest_k:.2f}",
        f"{score.unreliable_rows:,}",
    ]


def _page(
    ranking: Ranking, models: Sequence[Model], draws: Sequence[Array], scores: Sequence[Score], seed: int
) -> str:
    explanation = (
        "elpd estimates the log predictive density of new rows, so higher is better. A difference is from "
        "the best model. Under 4, or under twice its SE, it says little."
    )
    tables: list[Block] = [explanation, *ranking.tables(), *map(Callout, ranking.notes)]
    rngs = [np.random.default_rng(seeds.derive(seed, "predictive", number)) for number in range(len(models))]
    predictive = list(map(_predictive_plot, models, draws, rngs))
    return render_page(
        "Model comparison",
        ranking.sentence,
        [
            Section("Ranking by PSIS-LOO", tables),
            Section(
                "Pareto k", ["Above the line, a row's estimate is unreliable.", list(map(_k_plot, scores))]
            ),
            Section(
                "Posterior predictive", [f"The response beside {_REPLICATES} simulated ones.", predictive]
            ),
            Section("The models", [{model.name: model.formula for model in models} | {"Seed": str(seed)}]),
        ],
    )


def _k_plot(score: Score) -> Plot:
    plot = Plot(score.name, x_label="row, among those used", y_label="Pareto k").rule(y=score.k_threshold)
    return plot.points(np.arange(score.rows) + 1, score.pareto_k)


def _predictive_plot(model: Model, chains: Array, rng: np.random.Generator) -> Plot:
    values, edges = rng.choice(chains.reshape(-1, chains.shape[-1]), _REPLICATES), _bin_edges(model)

    def shares(y: Array) -> Array:
        return np.histogram(y, edges)[0] / len(y)

    simulated = []
    for some in np.array_split(values, 1 + len(values) * len(model.y) // _BLOCK):
        responses = distributions.simulate_response(model, some, rng)
        simulated += [shares(distributions.with_response(model, y).y) for y in responses]
    low, middle, high = np.quantile(simulated, [0.05, 0.5, 0.95], axis=0).repeat(2, axis=1)
    x = edges.repeat(2)[1:-1]
    plot = Plot(model.name, x_label="response", y_label="share of rows")
    plot.band(x, low, high, GREY, "simulated: median and 90%").line(x, middle, GREY)
    return plot.line(x, shares(model.y).repeat(2), label="observed")


def _bin_edges(model: Model) -> Array:
    low, high = float(model.y.min()), float(model.y.max())
    margin, count = 0.2 * (high - low) or 1.0, int(np.clip(2 * np.sqrt(len(model.y)), 8, _BINS))
    response = FAMILIES[model.family].response
    low, high = max(low - margin, response.lower), min(high + margin, float(np.max(model.greatest_response)))
    if not response.whole:
        return np.linspace(low, high, count + 1)
    low, high = np.floor(low), np.ceil(high)
    width = np.ceil((high - low + 1) / count)
    return np.arange(low, high + width + 1, width) - 0.5
