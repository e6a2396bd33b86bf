"""Are the parties' densities one model? That tells a different model from a broken sampler."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from trivet.diagnosis.ports import Match, Mismatch, Pair, Side, Terms, examine, find_terms
from trivet.distributions import spread_of_points
from trivet.engine import Array, HasDensity, HasPilot
from trivet.errors import TrivetError
from trivet.harness.charts import Chart
from trivet.harness.engines import Update
from trivet.system.seeds import derive
from trivet.targets import Target
from trivet.verdict.findings import Cause, ModelResult
from trivet.verdict.parties import FIRST_DRAWS, Chains, Sampler
from trivet.verdict.wording import joined

POINTS = 16
_LEAST_DRAWS = 500
_SLOW_TO_START = {"pymc", "numpyro"}  # engines that compile in every process


@dataclass(frozen=True)
class DensityCheck:
    notes: tuple[str, ...] = ()
    mismatch: Mismatch | None = None
    differing: tuple[str, ...] = ()  # the parties between which it was found
    suspects: tuple[str, ...] = ()
    drawn: Chains | None = None  # the party at whose draws it was found

    def alone(self) -> ModelResult:
        """The result where the densities settle it, and nothing more is sampled."""
        assert self.drawn
        note = f"The densities settled it, so only a few draws of {self.drawn.name} are shown."
        return self.applied(
            ModelResult("comparison", "", {self.drawn.name: self.drawn.result()}, notes=(note,))
        )

    def applied(self, result: ModelResult) -> ModelResult:
        """`result` with this finding. Parties with different densities never agree, but within a margin."""
        result = replace(result, notes=(*result.notes, *self.notes))
        if not (found := self.mismatch):
            return result
        text = (
            f"{joined(self.differing)} are different models, as their log densities don't differ by a "
            f"constant. {found.shift}"
        ).strip()
        if result.margin and result.verdict != "disagree":
            return replace(result, notes=(f"{text} {found.form} The margin decides.", *result.notes))
        return replace(
            result,
            verdict="disagree",
            sentence=f"{result.sentence} {text}" if result.verdict == "disagree" else f"Disagree: {text}",
            suspects=tuple(dict.fromkeys([*result.suspects, *self.suspects])),
            causes=(Cause("different-model", found.form), *result.causes),
            culprits=found.culprits or result.culprits,
        )


@dataclass(frozen=True)
class Port:
    """A party with a density. Without a sampler, it is only evaluated at the others' draws."""

    name: str
    chart: Chart
    sampler: Sampler | None = None

    @property
    def cost(self) -> int:
        target = self.chart.target
        return 1 if target.model else 2 * (next(iter(target.engines())) in _SLOW_TO_START)

    def drawn(self, *, quick: bool) -> Chains | None:
        """Its first round, or else a `quick` pilot, if it has one and has yet to draw."""
        sampler = self.sampler
        assert sampler
        if not quick:
            sampler.start()
            return sampler
        engine = sampler.engine
        if sampler.rounds or not isinstance(engine, HasPilot) or not (run := engine.pilot(sampler.seed)):
            return None
        party = Chains(self.name, reference=True, versions=engine.versions)
        party.hold(engine.parameters, list(run.draws))
        return party


def compare_ports(
    ports: Sequence[Port], seed: int, update: Update, labels: Collection[str] = ()
) -> DensityCheck:
    """At the draws of each port in turn, the cheapest first, until a difference shows."""
    caveats: dict[tuple[str, ...], str] = {}
    failures: dict[str, TrivetError] = {}
    turns = [(port, False) for port in sorted(ports, key=lambda port: port.cost) if port.sampler]
    for pilot, quick in [*((port, True) for port, _ in turns[:1]), *turns]:
        if not (others := [port for port in ports if port is not pilot and pilot.chart.meeting(port.chart)]):
            continue
        update(f"{pilot.name}: first draws")
        try:
            drawn = pilot.drawn(quick=quick)
        except TrivetError as error:  # a slip may have left it improper, which another's draws can show
            failures |= {} if quick else {pilot.name: error}
            continue
        if not drawn:
            continue
        update("comparing the densities")
        found = {other.name: _examined(pilot, other, drawn, seed, labels) for other in others}
        if differing := {name: one for name, one in found.items() if isinstance(one, Mismatch)}:
            alike = all(
                _examined(one, other, drawn, seed, labels) == Match()
                for one, other in combinations(others, 2)
            )
            backed = Match() in found.values()
            suspects = tuple(differing) if backed else (pilot.name,) if len(others) > 1 and alike else ()
            name, mismatch = next(iter(differing.items()))
            return DensityCheck((), mismatch, _in_order(ports, pilot.name, name), suspects, drawn)
        for name, one in found.items():
            assert isinstance(one, Match)
            both = _in_order(ports, pilot.name, name)
            caveats[both] = one.caveat or caveats.get(both, "")
    for failure in failures.values():
        raise failure
    for first, second in combinations(ports, 2):
        caveats.setdefault((first.name, second.name), "aren't over the same parameters")
    return DensityCheck(tuple(_note(both, caveat) for both, caveat in caveats.items()))


def against_target(
    port: Port | None, target: Target, seed: int, update: Update, labels: Collection[str]
) -> DensityCheck:
    """The target is taken to be right, so it is the port that a difference accuses."""
    if not (port and port.sampler):
        return DensityCheck()
    names = port.sampler.engine.parameters
    if not (chart := Chart.of(target, lambda draws: draws.select(names), None)):
        return DensityCheck()
    name = target.name if target.name != port.name else "the target"
    found = compare_ports([Port(name, chart), port], seed, update, labels)
    return replace(found, suspects=(port.name,)) if found.mismatch else found


def _in_order(ports: Sequence[Port], *names: str) -> tuple[str, ...]:
    return tuple(port.name for port in ports if port.name in names)


def _note(names: Sequence[str], caveat: str) -> str:
    if caveat:
        return f"The log densities of {joined(names)} {caveat}, so the draws decide."
    return f"The log densities of {joined(names)} match, up to a constant, at their draws and beyond."


def _examined(one: Port, other: Port, source: Chains, seed: int, labels: Collection[str]) -> Match | Mismatch:
    if not (columns := one.chart.meeting(other.chart)):
        return Match("aren't over the same parameters")
    names, targets = [column.name for column in columns], (one.chart.target, other.chart.target)
    place = {name: at for at, name in enumerate(source.summary.names)}
    draws = np.concatenate(source.given)[:, [place[name] for name in names]]
    rng = np.random.default_rng(derive(seed, "densities"))
    most = int(np.clip(min(target.evaluations for target in targets) // 4, _LEAST_DRAWS, FIRST_DRAWS))
    first, second = (Side(port.name, port.chart.over(names)) for port in (one, other))
    pair = Pair(first, second, columns, rng.permutation(draws)[:most], rng)
    kinds = {getattr(target.describe(), "kind", "formula") for target in targets}
    return examine(pair, one_language=len(kinds) == 1, labels=labels)


def check_densities(
    target: Target, samplers: Sequence[Sampler], seed: int, points: Array | None = None
) -> DensityCheck:
    """Of a formula's engines, at these points or far and wide. The harness's density says whose is off."""
    engines = {s.name: s.engine for s in samplers if isinstance(s.engine, HasDensity)}
    if len(engines) < 2 or not (target.model and target.log_density):
        return DensityCheck()
    rng = np.random.default_rng(derive(seed, "densities"))
    points = spread_of_points(target.model, rng, POINTS) if points is None else points
    values = {name: engine.log_density(points) for name, engine in engines.items()}
    umpire = target.log_density(points)
    # Far from zero, the last bit of a parameter moves the density by more than a fixed allowance would.
    nudged = target.log_density(points * (1 + 1e-15 * rng.choice([-1, 1], points.shape)))
    with np.errstate(invalid="ignore"):
        moved = np.nan_to_num(abs(nudged - umpire) / np.maximum(abs(umpire), 1), posinf=0)
    allowed = 1e-5 + (1e-8 + 10 * np.median(moved)) * abs(umpire)
    if not (odd := [name for name, own in values.items() if _gap(next(iter(values.values())), own, allowed)]):
        note = f"The log densities of {joined(list(engines))} match, up to a constant, at {POINTS} points."
        return DensityCheck((note,))
    suspects = tuple(name for name, own in values.items() if _gap(own, umpire, allowed))
    both = sorted((next(iter(engines)), odd[0]), key=lambda name: name in suspects)
    first, second = (Side(name, engines[name].log_density) for name in both)
    pair = Pair(first, second, target.variables, spread_of_points(target.model, rng, 4 * POINTS), rng)
    terms = find_terms(pair) if pair.overlap else Terms()
    form = f"{terms.text} Mend the engine's density, not its sampler.".strip()
    return DensityCheck((), Mismatch(terms.culprits, form, ""), tuple(both), suspects)


def _gap(first: Array, second: Array, allowed: Array) -> float:
    """How far they are from differing by a constant. Where a density is all but zero, it may underflow."""
    first, second = (np.where(values < -1e20, -np.inf, values) for values in (first, second))
    finite = np.isfinite(first)
    if not np.array_equal(finite, np.isfinite(second)):
        return np.inf
    if not finite.any():
        return 0.0
    difference, allowed = first[finite] - second[finite], allowed[finite]
    nearest = allowed.argmin()
    gaps = abs(difference - difference[nearest])
    return float(gaps[gaps > allowed + allowed[nearest]].max(initial=0))
