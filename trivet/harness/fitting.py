"""`fit`: one engine's draws, with no verdict."""

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING, Any

from trivet.engine import Array, HasMarginals
from trivet.errors import InputError, listing
from trivet.harness.engines import Lineup, bind, versions
from trivet.names import by_stem, indices
from trivet.report.result import Result
from trivet.system import limits, seeds
from trivet.system.outputs import SIGNATURE
from trivet.system.progress import progress
from trivet.system.runtime import serial_blas
from trivet.targets import Target, TargetLike, as_targets, with_derived
from trivet.verdict.findings import ModelResult
from trivet.verdict.look import ailment
from trivet.verdict.margin_tests import heavy_tailed
from trivet.verdict.parties import Sampler
from trivet.verdict.summary import made_exact

if TYPE_CHECKING:
    from xarray import DataTree

MAX_CHAINS = 1000


def fit(
    model: TargetLike,
    engine: str | None = None,
    *,
    data: Any = None,
    chains: int = 4,
    samples: int = 1000,
    warmup: int | None = None,
    seed: int | None = None,
) -> "DataTree":
    """Draw `samples` a chain after warm-up, as an ArviZ DataTree with a variable for each parameter.

    The engine is by default `handrolled`, or a program's own. `warmup=None` leaves warm-up to the engine.
    The seed is kept in the posterior's attributes.
    """
    return Fit.run(as_targets([model], data)[0], engine, chains, samples, warmup, seeds.resolve(seed)).tree()


@dataclass(frozen=True)
class Fit:
    target: Target
    sampler: Sampler
    draws: Array  # [chain, draw, parameter]

    @classmethod
    def run(
        cls, target: Target, engine: str | None, chains: int, samples: int, warmup: int | None, seed: int
    ) -> "Fit":
        target = with_derived(target)
        lineup = Lineup.of([engine or "handrolled"] if engine or target.model else None, target)
        engine, factory = next(iter(lineup.factories.items()))
        if chains < 1 or samples < 1 or (warmup or 0) < 0:
            raise InputError("--chains and --samples must be 1 or more, and --warmup 0 or more.")
        limits.require("chains", chains, MAX_CHAINS)
        values = chains * (samples + (warmup or 0)) * len(target.parameters)
        limits.require("values to hold (draws × parameters)", values, limits.MAX_DRAW_VALUES)
        with progress(logged=not target.model) as update, serial_blas():
            update(f"{engine}: setting up")
            sampler = bind(engine, factory, target, seed)
            update(f"{engine}: drawing {chains * samples:,}")
            return cls(target, sampler, sampler.run(chains, samples, warmup).draws)

    def result(self) -> Result:
        party = self.sampler
        party.likelihood = None
        party.hold(self.target.parameters, list(self.draws))
        sentence = f"{party.name} drew {len(self.draws)} chains of {self.draws.shape[1]:,}."
        notes = [*party.notes, *([f"{party.divergences:,} divergences."] if party.divergences else [])]
        if isinstance(party.engine, HasMarginals):
            party.summary, party.exact = made_exact(party.summary, party.engine), True
        elif why := ailment(party):
            sentence += f" Don't rely on them: it {why}."
        heavy = compress(party.summary.names, heavy_tailed(party.summary.margins, party.summary.margins))
        if not party.exact and (names := list(heavy)):
            notes.append(f"Heavy tails, so trust the interval and not the mean or SD: {listing(names)}.")
        engines, description = {party.name: party.result()}, self.target.describe()
        entry = ModelResult(self.target.name, sentence, engines, description=description, notes=tuple(notes))
        return Result((entry,), party.seed, versions=versions())

    def tree(self) -> "DataTree":
        import xarray

        party = self.sampler
        names, first = self.target.parameters, 0
        variables, coordinates = {}, {"chain": range(self.draws.shape[0]), "draw": range(self.draws.shape[1])}
        # A formula's brackets hold labels, and each element is a variable. A program's arrays stay whole.
        for name, columns in (
            {name: [name] for name in names} if self.target.model else by_stem(names)
        ).items():
            shape = [] if self.target.model else list(map(int, indices(columns[-1])))
            axes = {f"{name}_dim_{axis}": range(1, size + 1) for axis, size in enumerate(shape)}
            values = self.draws[..., first : first + len(columns)].reshape(*self.draws.shape[:2], *shape)
            # A DataTree reads "/" in a name as a path, so a level's slash becomes a division sign.
            variables[name.replace("/", "∕")] = (("chain", "draw", *axes), values)
            coordinates, first = coordinates | axes, first + len(columns)
        about = {"engine": party.name, "seed": party.seed, "divergences": party.divergences}
        about |= {f"acceptance_{update}": rate for update, rate in party.acceptance.items()}
        posterior = xarray.Dataset(variables, coordinates, about)
        return xarray.DataTree.from_dict(
            {"/": xarray.Dataset(attrs={"history": SIGNATURE}), "posterior": posterior}
        )
