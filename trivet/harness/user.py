"""A party of the user's own: a function, a command, some draws or a program."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from trivet.draws import CommandSampler, Draws, FunctionSampler, load_draws, match, rename
from trivet.draws.labelled import by_position
from trivet.errors import InputError
from trivet.harness.sides import as_saved, brms_spelling, shown_columns, side_sampler
from trivet.system import provenance
from trivet.targets import Target, names_a_program
from trivet.verdict.parties import CHAINS, Chains, Sampler, trace

USER = "user"


@dataclass(frozen=True)
class User:
    """What the user brought, and how its columns are to be read."""

    sampler: Callable[..., Any] | str | None
    command: str | None
    draws: Draws | None
    options: Mapping[str, Any]
    name: str = USER
    program: Target | None = None  # a model of the user's own, which is sampled as a party

    @classmethod
    def named(cls, name: str, source: Draws | Target, options: Mapping[str, Any]) -> "User":
        if isinstance(source, Draws):
            return cls(None, None, rename(source, options["map"]), options, name)
        return cls(None, None, None, options, name, source)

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
        for one in draws if isinstance(draws, list | tuple) else [draws]:
            if isinstance(one, str | PathLike) and names_a_program(fspath(one)):
                raise InputError(
                    f"{one} is a program, not a file of draws. A model comes first, a sampler goes with "
                    "--sampler, and a second program with --party NAME=PROGRAM."
                )
            if isinstance(one, str | PathLike) and Path(one).suffix.lower() in (".json", ".r"):
                raise InputError(
                    f"{one} isn't in a format for draws. A program's data go with --data, and a sampler's "
                    "script with --command."
                )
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
        for word in command.split() if isinstance(command, str) else ():
            provenance.note(word.strip("'\""))  # only the words that are files are kept
        return cls(sampler, command, draws, options)

    def party(self, target: Target, seed: int) -> Chains:
        """The party, with its first draws. Bad input shows here, before any engine runs."""
        if self.draws is not None:
            draws = self._matched(self.draws, target)
            return given(self.name, draws, **_knowledge(target, draws.names))
        if self.program:
            return self._sampled(self.program, target, seed)
        options = {
            "wanted": target.parameters,
            "optional": target.derived,
            "labels": target.labels,
            **self.options,
        }
        engine = (
            FunctionSampler(self.sampler, target.subject, **options)
            if self.sampler is not None
            else CommandSampler(self.command or "", target.subject, target.write_data, **options)
        )
        sampler = Sampler(USER, engine=engine, seed=seed, **_knowledge(target, engine.parameters))
        sampler.own_basis = bool(self.command) and "{data}" not in str(self.command)
        sampler.start()
        return sampler

    def _matched(self, draws: Draws, target: Target) -> Draws:
        try:
            draws, only = by_position(draws, target.labels), self.options["only"]
            return match(draws, target.parameters, only=only, model=target.model, optional=target.derived)
        except InputError as error:
            raise InputError(str(error) if self.name == USER else f"{self.name}: {error}") from None

    def _sampled(self, program: Target, target: Target, seed: int) -> Chains:
        spelling = None if self.options["map"] else brms_spelling(program, [target])

        def shared(draws: Draws) -> Draws:
            draws = draws.taken(spelling) if spelling else draws
            draws = as_saved(draws, program) if target.model else draws
            return self._matched(rename(draws, self.options["map"]), target)

        columns = tuple(shown_columns(program))
        names = shared(Draws(columns, (np.empty((0, len(columns))),))).names
        sampler = side_sampler(self.name, program, shared, names, seed=seed, **_knowledge(target, names))
        sampler.start()
        return sampler


def _knowledge(target: Target, names: Sequence[str]) -> dict[str, Any]:
    """What the target can say about draws of these parameters. Its likelihood needs them all."""
    return {
        "bounds": target.bounds,
        "likelihood": target.likelihood if tuple(names) == target.parameters else None,
    }


def given(name: str, draws: Draws, **knowledge: Any) -> Chains:
    party = Chains(name, fixed=True, divergences=draws.divergences, notes=[*draws.notes], **knowledge)
    party.versions, party.own_basis = draws.versions, True
    party.hold(draws.names, list(draws.chains))
    step = party.order.interleaved  # a trace shows one of the chains that took turns
    warmup = draws.warmup and [chain[::step] for chain in draws.warmup]
    party.traces = trace(draws.names, [chain[::step] for chain in draws.chains[:CHAINS]], warmup)
    return party
