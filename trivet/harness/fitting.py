"""`fit`: one engine's draws, with no verdict."""

from dataclasses import dataclass
from itertools import compress
from typing import TYPE_CHECKING

from trivet.engine import Array, HasMarginals, load
from trivet.errors import InputError, listing
from trivet.harness.engines import bind, versions
from trivet.model import Model, ModelLike, as_model
from trivet.report.result import Result
from trivet.system import limits, seeds
from trivet.system.outputs import SIGNATURE
from trivet.system.progress import progress
from trivet.system.runtime import serial_blas
from trivet.targets import FormulaTarget
from trivet.verdict.findings import ModelResult
from trivet.verdict.look import ailment
from trivet.verdict.margin_tests import heavy_tailed
from trivet.verdict.parties import Sampler
from trivet.verdict.summary import made_exact

if TYPE_CHECKING:
    from xarray import DataTree

MAX_CHAINS = 1000


def fit(
    model: ModelLike,
    engine: str = "handrolled",
    *,
    chains: int = 4,
    samples: int = 1000,
    warmup: int | None = None,
    seed: int | None = None,
) -> "DataTree":
    """Draw `samples` a chain after warm-up, as an ArviZ DataTree with a variable for each parameter.

    `warmup=None` leaves warm-up to the engine. The seed is kept in the posterior's attributes.
    """
    return Fit.run(as_model(model), engine, chains, samples, warmup, seeds.resolve(seed)).tree()


@dataclass(frozen=True)
class Fit:
    model: Model
    sampler: Sampler
    draws: Array  # [chain, draw, parameter]

    @classmethod
    def run(
        cls, model: Model, engine: str, chains: int, samples: int, warmup: int | None, seed: int
    ) -> "Fit":
        if chains < 1 or samples < 1 or (warmup or 0) < 0:
            raise InputError("--chains and --samples must be 1 or more, and --warmup 0 or more.")
        limits.require("chains", chains, MAX_CHAINS)
        values = chains * (samples + (warmup or 0)) * len(model.parameters)
        limits.require("values to hold (draws × parameters)", values, limits.MAX_DRAW_VALUES)
        with progress() as update, serial_blas():
            update(f"{engine}: setting up")
            sampler = bind(engine, load(engine), FormulaTarget(model), seed)
            update(f"{engine}: drawing {chains * samples:,}")
            return cls(model, sampler, sampler.run(chains, samples, warmup).draws)

    def result(self) -> Result:
        party = self.sampler
        party.likelihood = None
        party.hold(self.model.parameters, list(self.draws))
        sentence = f"{party.name} drew {len(self.draws)} chains of {self.draws.shape[1]:,}."
        notes = [*party.notes, *([f"{party.divergences:,} divergences."] if party.divergences else [])]
        if isinstance(party.engine, HasMarginals):
            party.summary, party.exact = made_exact(party.summary, party.engine), True
        elif why := ailment(party):
            sentence += f" Don't rely on them: it {why}."
        heavy = compress(party.summary.names, heavy_tailed(party.summary.margins, party.summary.margins))
        if not party.exact and (names := list(heavy)):
            notes.append(f"Heavy tails, so trust the interval and not the mean or SD: {listing(names)}.")
        engines, description = {party.name: party.result()}, self.model.describe()
        entry = ModelResult(self.model.name, sentence, engines, description=description, notes=tuple(notes))
        return Result((entry,), party.seed, versions=versions())

    def tree(self) -> "DataTree":
        import xarray

        party = self.sampler
        # A DataTree reads "/" in a name as a path, so a level's slash becomes a division sign.
        variables = {
            name.replace("/", "∕"): (("chain", "draw"), self.draws[..., column])
            for column, name in enumerate(self.model.parameters)
        }
        coordinates = {"chain": range(self.draws.shape[0]), "draw": range(self.draws.shape[1])}
        about = {"engine": party.name, "seed": party.seed, "divergences": party.divergences}
        about |= {f"acceptance_{update}": rate for update, rate in party.acceptance.items()}
        posterior = xarray.Dataset(variables, coordinates, about)
        return xarray.DataTree.from_dict(
            {"/": xarray.Dataset(attrs={"history": SIGNATURE}), "posterior": posterior}
        )
