"""Test each fault's posterior against the suspect's draws. It is claimed only if every statistic fits."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from trivet.diagnosis.faults import hypotheses
from trivet.diagnosis.hypothesis import AS_GOOD, MISFIT, OVERLAP, Hypothesis
from trivet.diagnosis.porting import of_a_port, without_correlations
from trivet.diagnosis.posterior import Posterior
from trivet.diagnosis.slips import of_a_program
from trivet.engine import Array, Engine, load
from trivet.errors import TrivetError, UnsupportedModelError
from trivet.model import Model
from trivet.system.seeds import derive
from trivet.verdict.differences import differences
from trivet.verdict.findings import Cause
from trivet.verdict.mixing import effective_size
from trivet.verdict.summary import summarise
from trivet.verdict.tests import Tests

_COLUMNS = 40  # the most parameters that a fault is tested on
_MARGIN = 4  # a prediction's ESS, over the suspect's
_TRIAL, _MOST_DRAWS, _MOST_VALUES = 2000, 400_000, 30_000_000
_REWEIGHT_FROM = 0.6  # the share of its ESS that reweighting must keep, where a refit could be had instead
_APPROXIMATION = 0.06  # predictions are approximate: this share of the largest difference may remain
_SIMULATED = 3  # times as much for a faulty sampler, whose posterior depends on how its other updates mix


@dataclass(frozen=True)
class Explanation:
    """The faults that would give the suspect's draws: the best fit, then any as good."""

    faults: tuple[Hypothesis, ...] = ()
    culprits: tuple[str, ...] = ()  # where all of those agree on them
    only_dependence: bool | None = None  # whether the margins are right, though no fault fits

    @property
    def causes(self) -> tuple[Cause, ...]:
        named = self.faults and self.faults[0].id
        return tuple(Cause(fault.id, fault.text) for fault in self.faults if named and fault.id)

    @property
    def hints(self) -> tuple[str, ...]:
        return tuple(
            f"Worth a look: the draws are as they would be if {one.text}."
            for one in self.faults
            if not one.id
        )


def explain_formula(
    model: Model, names: Sequence[str], chains: Sequence[Array], seed: int, libraries: Collection[str] = ()
) -> Explanation | None:
    """Of these chains of [draw, name], from these `libraries`. None if the right posterior fits them."""
    if (certain := without_correlations(model, names, chains)) and certain.model:
        kept = [at for at, name in enumerate(names) if name not in certain.culprits]
        others = [names[at] for at in kept], [chain[:, kept] for chain in chains]
        rest = explain_formula(certain.model, *others, seed, libraries) if kept else None
        named = [fault for fault in rest.faults if fault.id] if rest else []
        return Explanation((certain, *named), certain.culprits)
    evidence = _Evidence(model.parameters, _quickest_engine(model), names, chains, seed)
    means = dict(zip(evidence.names, evidence.summary.margins.mean, strict=True))
    own = hypotheses(model, evidence.pool.reshape(-1, len(model.parameters)), means)
    return _explanation(evidence, [*own, *of_a_port(model, libraries)])


def explain_program(
    posterior: Posterior,
    sample: Sequence[Array],
    names: Sequence[str],
    chains: Sequence[Array],
    seed: int,
    *,
    reweighted: bool,
) -> Explanation | None:
    """The same, from the `sample` of a program's reference."""
    pool = np.concatenate(sample)
    pool = pool[: len(pool) // 2 * 2].reshape(2, -1, pool.shape[1])
    evidence = _Evidence(posterior.parameters, pool, names, chains, seed)
    return _explanation(
        evidence, of_a_program(posterior.variables, posterior.parameters, reweighted=reweighted)
    )


def _explanation(evidence: "_Evidence", candidates: Iterable[Hypothesis]) -> Explanation | None:
    tests = evidence.unexplained
    if _fits(tests, slack=0):
        return None
    scored = [(score, one) for one in candidates if (score := evidence.score(one)) is not None]
    if not scored:
        return Explanation(only_dependence=_fits(tests.where(tests.statistic != "correlation"), slack=0))
    scored.sort(key=lambda entry: entry[0])
    good = [hypothesis for score, hypothesis in scored if score <= scored[0][0] + AS_GOOD]
    best: dict[str | None, Hypothesis] = {}
    for hypothesis in good:
        best.setdefault(hypothesis.id, hypothesis)
    shared = tuple(name for name in good[0].culprits if all(name in one.culprits for one in good))
    return Explanation(tuple(best.values()), shared)


def _fits(tests: Tests, slack: float) -> bool:
    allowed = np.maximum(tests.evenly().critical(MISFIT), slack)
    return bool((abs(tests.z) <= allowed).all())


def _quickest_engine(model: Model) -> Engine:
    if not model.groups and not model.hyperscales:
        with suppress(UnsupportedModelError):
            return load("exact")(model)
    return load("handrolled")(model)


@dataclass
class _Moments:
    mean: Array
    sd: Array
    ess: Array


class _Evidence:
    """The suspect's draws, and a pool from the right posterior: given, or a larger one from an engine."""

    def __init__(
        self,
        parameters: Sequence[str],
        right: Engine | Array,
        names: Sequence[str],
        chains: Sequence[Array],
        seed: int,
    ) -> None:
        self.seed, self.parameters = derive(seed, "diagnosis"), parameters
        trial = right if isinstance(right, np.ndarray) else self._draw(right, 2 * _TRIAL)
        everything = np.array([parameters.index(name) for name in names])
        kept = _telling(names, chains, trial[..., everything])
        self.names, self.columns = [names[at] for at in kept], everything[kept]
        self.summary = summarise(self.names, [chain[:, kept] for chain in chains])
        self.wanted_ess = _MARGIN * np.median(self.summary.ess("bulk"))
        self.most = min(_MOST_DRAWS, _MOST_VALUES // len(parameters))
        self.pool = right if isinstance(right, np.ndarray) else self._draw(right, self._enough(trial))
        self.pool_ess = effective_size(list(self.pool[..., self.columns]))
        self.unexplained = self._tests(list(self.pool))
        self.slack = _APPROXIMATION * abs(self.unexplained.z).max(initial=0)
        notable = self.unexplained.where(abs(self.unexplained.z) > 2.5)
        self.notable = set(zip(notable.quantity, notable.statistic, strict=True))

    def score(self, hypothesis: Hypothesis) -> float | None:
        """How badly the fault's posterior fits, where the suspect is off. None if it doesn't fit."""
        try:
            chains = self._predict(hypothesis)
        except (TrivetError, FloatingPointError, np.linalg.LinAlgError):  # such as an improper posterior
            return None
        if chains is None:
            return None
        tests = self._tests(chains)
        # A prediction too noisy to tell the suspect from the right posterior would fit anything.
        sharp = tests.blur.sum(axis=1).max() < 4 * self.unexplained.blur.sum(axis=1).max()
        if not sharp or not _fits(tests, self.slack * (_SIMULATED if hypothesis.simulate else 1)):
            return None
        notable = [key in self.notable for key in zip(tests.quantity, tests.statistic, strict=True)]
        return float((tests.z[notable] ** 2).sum() / OVERLAP + hypothesis.rarity)

    def _predict(self, hypothesis: Hypothesis) -> list[Array] | None:
        """The fault's chains, or None if a quick look at its means and SDs rules it out."""
        pool = self.pool.reshape(-1, self.pool.shape[-1])
        if hypothesis.transform:
            trial = hypothesis.transform(self.pool[:, : _TRIAL // len(self.pool)])
            return list(hypothesis.transform(self.pool)) if self._plausible(self._moments(trial)) else None
        if hypothesis.log_weight:
            logs = hypothesis.log_weight(pool)
            weights = np.exp(logs - logs.max())
            weights /= weights.sum()
            efficiency = 1 / (len(weights) * weights @ weights)
            if efficiency > (_REWEIGHT_FROM if hypothesis.model else 0.05):
                return self._reweighted(weights, efficiency)
        rng = np.random.default_rng(self.seed)
        if hypothesis.model:
            refit = partial(self._refit, load("handrolled")(hypothesis.model), hypothesis.model)
            trial = refit(_TRIAL)
        elif hypothesis.simulate:
            trial = hypothesis.simulate(pool, _TRIAL, rng)
        else:
            return None
        if not np.isfinite(trial).all() or not self._plausible(self._moments(trial)):
            return None
        count = self._enough(trial)
        return list(hypothesis.simulate(pool, count, rng) if hypothesis.simulate else refit(count))

    def _refit(self, engine: Engine, model: Model, count: int) -> Array:
        """Draws of another model, which may hold some of the parameters constant."""
        draws = self._draw(engine, count)
        if model.parameters == tuple(self.parameters):
            return draws
        columns = model.columns(draws.reshape(-1, draws.shape[-1]))
        return np.stack([columns[name] for name in self.parameters], axis=-1).reshape(*draws.shape[:2], -1)

    def _reweighted(self, weights: Array, efficiency: float) -> list[Array] | None:
        """Systematic resampling keeps the draws in order, so their ESS can be estimated as usual."""
        pool = self.pool.reshape(len(weights), -1)
        values = pool[:, self.columns]
        mean = weights @ values
        if not self._plausible(
            _Moments(mean, np.sqrt(weights @ (values - mean) ** 2), efficiency * self.pool_ess)
        ):
            return None
        picks = np.searchsorted(np.cumsum(weights), (np.arange(len(weights)) + 0.5) / len(weights))
        return [pool[np.minimum(picks, len(weights) - 1)]]

    def _moments(self, draws: Array) -> _Moments:
        chosen = draws[..., self.columns]
        return _Moments(chosen.mean(axis=(0, 1)), chosen.std(axis=(0, 1)), effective_size(list(chosen)))

    def _plausible(self, predicted: _Moments) -> bool:
        """A loose test, which spares the full one. Heavy tails are left to that."""
        margins = self.summary.margins
        theirs = np.minimum(self.summary.ess("mean"), self.summary.ess("sd"))
        allowed = (5 + _SIMULATED * self.slack) * np.sqrt(
            1 / theirs + 1 / np.minimum(predicted.ess, len(self.pool) * self.pool.shape[1])
        )
        shift = abs(margins.mean - predicted.mean) / np.maximum(margins.sd, predicted.sd)
        stretch = abs(np.log(margins.sd / predicted.sd)) / np.sqrt(np.maximum(margins.kurtosis - 1, 2) / 2)
        return bool(((np.maximum(shift, stretch) <= allowed) | (margins.kurtosis > 10)).all())

    def _tests(self, chains: Sequence[Array]) -> Tests:
        predicted = summarise(self.names, [chain[:, self.columns] for chain in chains])
        return differences(self.summary, predicted, further=False)

    def _enough(self, trial: Array) -> int:
        count = trial.shape[0] * trial.shape[1]
        ess = min(effective_size(list(trial[..., self.columns])).min(), count)
        return int(min(max(count * self.wanted_ess / ess, 10 * _TRIAL), self.most))

    def _draw(self, engine: Engine, count: int) -> Array:
        return engine.sample([derive(self.seed, count, chain) for chain in range(2)], count // 2).draws


def _telling(names: Sequence[str], chains: Sequence[Array], right: Array) -> np.ndarray:
    """The columns to test on: the population-level ones, and the group effects that are furthest off."""
    theirs = np.concatenate([chain[:: max(1, len(chain) // _TRIAL)] for chain in chains])
    mean, sd = right.mean(axis=(0, 1)), right.std(axis=(0, 1))
    off = np.nan_to_num(abs(theirs.mean(axis=0) - mean) / sd + abs(np.log(theirs.std(axis=0) / sd)))
    is_effect = np.array([name.startswith("r_") for name in names])
    return np.sort(np.lexsort((-off, is_effect))[:_COLUMNS])
