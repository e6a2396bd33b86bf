"""The party `user`: a function, a command or some draws."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from trivet.draws import CommandSampler, Draws, FunctionSampler, load_draws, match, rename
from trivet.errors import InputError
from trivet.harness.engines import likelihood_of
from trivet.model import Model
from trivet.verdict.parties import Chains, Likelihood, Sampler, trace

USER = "user"


@dataclass(frozen=True)
class User:
    """What the user brought, and how its columns are to be read."""

    sampler: Callable[..., Any] | str | None
    command: str | None
    draws: Draws | None
    options: Mapping[str, Any]

    @classmethod
    def of(
        cls,
        sampler: Any,
        command: str | None,
        draws: Any,
        encoding: str | None,
        decimal: str | None,
        **options: Any,
    ) -> "User | None":
        sources = sum(source is not None for source in (sampler, command, draws))
        if sources > 1:
            raise InputError("Give only one of --draws, --sampler and --command.")
        if not sources:
            if unused := [name for name, value in options.items() if value]:
                raise InputError(f"--{unused[0]} goes with --draws, --sampler or --command.")
            return None
        if draws is not None:
            draws = load_draws(
                draws,
                burn=options["burn"],
                names=options["names"],
                axes=options["axes"],
                encoding=encoding,
                decimal=decimal,
            )
            draws = rename(draws, options["map"])
        return cls(sampler, command, draws, options)

    def party(self, model: Model, seed: int) -> tuple[Chains, Sequence[str]]:
        """The party and the parameters that it has. Bad input shows here, before any engine runs."""
        if self.draws is not None:
            draws = match(self.draws, model.parameters, only=self.options["only"], model=model)
            return given(USER, draws, _likelihood(model, draws.names)), draws.names
        engine = (
            FunctionSampler(self.sampler, model, **self.options)
            if self.sampler is not None
            else CommandSampler(self.command or "", model, **self.options)
        )
        sampler = Sampler(USER, engine=engine, seed=seed, likelihood=_likelihood(model, engine.parameters))
        sampler.start()
        return sampler, engine.parameters


def _likelihood(model: Model, names: Sequence[str]) -> Likelihood | None:
    return likelihood_of(model) if tuple(names) == model.parameters else None


def given(name: str, draws: Draws, likelihood: Likelihood | None = None) -> Chains:
    party = Chains(
        name, likelihood=likelihood, fixed=True, divergences=draws.divergences, notes=[*draws.notes]
    )
    party.hold(draws.names, draws.chains)
    party.traces = trace(draws.names, draws.chains, draws.warmup)
    return party
