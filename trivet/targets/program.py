"""A user's own program, density or distribution as a target."""

import re
from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from trivet.engine import Array, Engine, HasDensity, load
from trivet.errors import InputError
from trivet.model import Model
from trivet.model.identity import digest
from trivet.runner import HasData, HasScores, Runner, Scores, columns_of, write_json_data
from trivet.targets.protocol import Factory
from trivet.verdict.findings import ProgramDescription
from trivet.verdict.parties import Likelihood

LANGUAGES = {".stan": "stan", ".bug": "jags", ".bugs": "jags", ".jags": "jags"}
_INCLUDE = re.compile(r'^\s*#include\s+["<]?([^\s">]+)', re.MULTILINE)
_EVALUATIONS = 30_000  # for a runner that doesn't say how many are quick


class Program:
    """A model in another language, as a posterior to check a sampler against.

    `source` is a Stan, JAGS or BUGS file followed by its data, as a mapping or a file's path. Or it is a
    PyMC or Bambi model, or a NumPyro function followed by its arguments. Nothing runs until it is used.
    """

    def __init__(self, source: Any, /, *arguments: Any, **keywords: Any) -> None:
        self.source, self._arguments, self._keywords = source, arguments, keywords
        if isinstance(source, str | PathLike):
            self.source = Path(source).expanduser().absolute()
            self.name, self._language = self.source.stem, LANGUAGES.get(self.source.suffix.lower())
            if not self._language:
                raise InputError(f"{source} isn't a program, whose name ends in {' or '.join(LANGUAGES)}.")
            if not self.source.is_file():
                raise InputError(f"There is no file {source}.")
            if len(arguments) + len(keywords) > 1 or set(keywords) - {"data"}:
                raise InputError(f"Give the data of {source} as one mapping, or as the path of a file.")
        elif library_of(source) in ("pymc", "bambi"):
            self.name, self._language = getattr(source, "name", None) or "model", "pymc"
            if arguments or keywords:
                raise InputError("A PyMC or Bambi model holds its own data, so it takes no more arguments.")
        elif callable(source):
            self.name, self._language = getattr(source, "__name__", "model"), "numpyro"
        else:
            raise InputError(
                "A program is a Stan or JAGS file, a PyMC or Bambi model, or a NumPyro function, "
                f"not {type(source).__name__}."
            )

    @property
    def files(self) -> list[str | PathLike[str]]:
        """Its source, what that includes, and its data, where those are files."""
        if not isinstance(self.source, Path):
            return []
        sources = [self.source]
        for path in sources:  # which grows
            text = path.read_text(errors="replace") if path.is_file() else ""
            named = ((self.source.parent / name).resolve() for name in _INCLUDE.findall(text))
            sources += [one for one in named if one not in sources]
        data = (*self._arguments, *self._keywords.values())
        return [*sources, *(one for one in data if isinstance(one, str | PathLike))]

    @cached_property
    def runner(self) -> Runner:
        return load(self._language or "", "programs")(self.source, *self._arguments, **self._keywords)

    def reread(self) -> Runner:
        """A new runner, as the program's file or its data may have changed."""
        vars(self).pop("runner", None)
        return self.runner

    @property
    def parameters(self) -> tuple[str, ...]:
        """The columns that a sampler must give, such as `mu` and `theta[1]`."""
        return columns_of(self.runner.variables)

    @property
    def data(self) -> dict[str, Any]:
        """The program's data by name, where its language keeps them apart."""
        return self.runner.data if isinstance(self.runner, HasData) else {}

    def __repr__(self) -> str:
        return f"<Program {self.name}>"


def library_of(thing: Any) -> str:
    """The package of a model's class, or of the one that a user's own class extends."""
    packages = (kind.__module__.partition(".")[0] for kind in type(thing).__mro__)
    return next((package for package in packages if package in ("pymc", "bambi", "scipy")), "")


class ProgramTarget:
    model: Model | None = None

    def __init__(self, name: str, subject: Any, runner: Runner, likelihood: Likelihood | None = None) -> None:
        self.name, self.subject, self.runner, self.likelihood = name, subject, runner, likelihood
        self.variables, self.derived, self.volatile = runner.variables, tuple(runner.derived), runner.volatile
        self.parameters = columns_of(self.variables)
        self.labels: Mapping[str, Sequence[Sequence[object]]] = getattr(runner, "labels", {})
        self.bounds: Mapping[str, tuple[float, float]] = {
            column: (one.lower, one.upper) for one in self.variables for column in one.columns
        }
        self.log_density: Callable[[Array], Array] | None = (
            runner.log_density if isinstance(runner, HasDensity) else None
        )
        self.scores: Callable[[Array], Scores] | None = (
            runner.scores if isinstance(runner, HasScores) else None
        )
        self.unbounded_density: Callable[[Array], Array] | None = getattr(runner, "unbounded_density", None)
        self.evaluations: int = getattr(runner, "evaluations", _EVALUATIONS)
        self._identity = runner.identity()
        facts, arrays = self._identity
        self.fingerprint = digest(
            {("facts",): repr((runner.kind, self.variables, facts))}
            | {(label,): array for label, array in arrays.items()}
        )

    def describe(self) -> ProgramDescription:
        return ProgramDescription(
            self.name, self.runner.kind, {one.name: one.support for one in self.variables}
        )

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return self._identity

    def including(self, names: Sequence[str]) -> "ProgramTarget":
        wider, wanted = copy(self), set(names)
        wider.parameters = (*columns_of(self.variables), *(name for name in self.derived if name in wanted))
        return wider

    def engines(self, starts: Array | None = None) -> Mapping[str, Factory]:
        return {name: _OwnEngine(self.runner, name, self.parameters, starts) for name in self.runner.engines}

    def write_data(self, folder: Path) -> Path:
        if not isinstance(self.runner, HasData):
            raise InputError(f"A {self.runner.kind} has no data apart from it, so leave out {{data}}.")
        return write_json_data(self.runner, folder)


@dataclass(frozen=True, eq=False)
class _OwnEngine:
    runner: Runner
    name: str
    columns: tuple[str, ...]
    starts: Array | None

    def __call__(self, _subject: Any) -> Engine:
        return self.runner.engine(self.name, self.columns, self.starts)

    def installed_versions(self) -> dict[str, str]:
        return self.runner.installed_versions()
