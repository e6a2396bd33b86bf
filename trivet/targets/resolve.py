"""From whatever a user gives as a model, to a target."""

import inspect
import sys
from collections.abc import Iterable, Sequence
from contextlib import redirect_stdout
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from trivet.draws.function import describe, load_name
from trivet.errors import InputError, TrivetError
from trivet.model import Model
from trivet.names import by_stem
from trivet.system import provenance
from trivet.system.progress import progress
from trivet.targets.brms import formula_in, is_a_fit
from trivet.targets.density import Density
from trivet.targets.distribution import DistributionRunner
from trivet.targets.formula import FormulaTarget
from trivet.targets.program import LANGUAGES, Program, ProgramTarget, library_of
from trivet.targets.protocol import Target

type TargetLike = Model | Program | Density | str | PathLike[str] | Any  # or PyMC's, Bambi's or SciPy's

_MOST_DERIVED = 200
_KINDS = (
    "a trivet.Model, a trivet.Program, a trivet.Density, a PyMC or Bambi model or a frozen SciPy distribution"
)


def names_a_program(text: str) -> bool:
    """Whether an argument is a program's file, or `file.py:function`."""
    return Path(text).suffix.lower() in LANGUAGES or text.rpartition(":")[0].endswith(".py")


def as_targets(
    models: TargetLike | Sequence[TargetLike], data: Any = None, others: Iterable[Any] = ()
) -> list[Target]:
    """The targets of one call, with a number added to any name that repeats. `data` may be for `others`."""
    several: Any = models if isinstance(models, list | tuple) else [models]
    if not several:
        raise InputError("There are no models to check.")
    if _is_program_file(data):
        raise InputError(f"{data} is a program, so it comes first. Its data go with --data.")
    if data is not None and not any(map(_is_program_file, [*several, *others])):
        raise InputError("--data goes with a Stan or JAGS file. Any other model holds its own data.")
    targets = [as_target(one, data if _is_program_file(one) else None) for one in several]
    names = [target.name for target in targets]
    for number, target in enumerate(targets, 1):
        if names.count(target.name) > 1:
            target.name = f"{target.name}-{number}"
            if target.model:
                targets[number - 1] = FormulaTarget(target.model.replace(name=target.name))
    return targets


def as_target(given: TargetLike, data: Any = None) -> Target:
    if isinstance(given, Model):
        return FormulaTarget(given)
    if isinstance(given, str | PathLike) and is_a_fit(given):
        return FormulaTarget(formula_in(given))
    if isinstance(given, str | PathLike) and not names_a_program(text := fspath(given)):
        if text.endswith(".py"):
            raise InputError(f"Name the function that returns the model too, as in {text}:model.")
        return FormulaTarget(Model.from_file(given))
    with progress(logged=True) as update:
        update("reading the model")
        return _program_target(given, data)


def with_derived(target: Target) -> Target:
    """With its derived quantities too, where no user's draws choose among them: arrays, while they fit."""
    chosen: list[str] = []
    for columns in sorted(by_stem(target.derived).values(), key=len):
        chosen += columns if len(chosen) + len(columns) <= _MOST_DERIVED else []
    return target.including(chosen)


def _is_program_file(given: Any) -> bool:
    return isinstance(given, str | PathLike) and Path(given).suffix.lower() in LANGUAGES


def _program_target(given: Any, data: Any) -> Target:
    name = None
    if _is_program_file(given):
        provenance.note(given)
        given = Program(given, data)
    elif isinstance(given, str | PathLike):
        name = Path(fspath(given).rpartition(":")[0]).stem
        given = _returned(load_name(fspath(given)))
    else:
        given = _returned(given)
    if isinstance(given, Model):
        return FormulaTarget(given)
    if isinstance(given, Density):
        density = given.runner
        return ProgramTarget(name or given.name, given, density, density.likelihood)
    if library_of(given) == "scipy":
        runner = DistributionRunner(given)
        return ProgramTarget(name or runner.name, given, runner)
    if not isinstance(given, Program) and not library_of(given):
        raise InputError(f"The model must be {_KINDS}, or a model file's path, not {type(given).__name__}.")
    program = given if isinstance(given, Program) else Program(given)
    for file in program.files:
        provenance.note(file)
    return ProgramTarget(name or program.name, given, program.reread())


def _returned(thing: Any) -> Any:
    """What a function gives, where one stands in place of its model."""
    if not callable(thing) or library_of(thing):
        return thing
    name = getattr(thing, "__name__", "The function")
    try:
        inspect.signature(thing).bind()
    except TypeError:
        raise InputError(
            f"{name} takes arguments, where a model or a function that returns one is needed. If it is a "
            f'log density, use trivet.Density({name}, {{"mu": "real", ...}}). If it is a NumPyro model, use '
            f"trivet.Program({name}, ...) with its arguments. A sampler comes first in assert_agrees, and "
            "goes with --sampler in a command."
        ) from None
    try:
        with redirect_stdout(sys.stderr):
            model = thing()
    except TrivetError:
        raise
    except Exception as error:
        raise InputError(f"{name}, which should return the model, raised {describe(error)}.") from error
    if model is None:
        raise InputError(f"{name} returned nothing. It must return {_KINDS}.")
    return model
