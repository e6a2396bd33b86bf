"""A user's Python function as an engine."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from dataclasses import replace
from hashlib import sha256
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.deadline import Overdue, deadline
from trivet.draws.load import from_object
from trivet.draws.sampler import UserSampler, hang
from trivet.errors import EngineError, InputError, listing, suggestion
from trivet.names import are_placeholders
from trivet.system import provenance


class FunctionSampler(UserSampler):
    """Calls `function(model, samples, rng)` once for each chain."""

    def __init__(self, function: Callable[..., Any] | str, model: Any, **options: Any) -> None:
        super().__init__(model, **options)
        self._function = load_function(function) if isinstance(function, str) else function

    def _run(self, seeds: Sequence[int], count: int, limit: float) -> list[Draws]:
        return [self._chain(seed, count, limit) for seed in seeds]

    def _chain(self, seed: int, count: int, limit: float) -> Draws:
        rng = np.random.default_rng(seed)
        unused = _progress_of(rng)
        try:
            with redirect_stdout(sys.stderr), deadline(limit):
                returned = self._function(self.model, count, rng)
        except Overdue:
            raise hang(seed, count, limit) from None
        except (Exception, SystemExit) as error:
            usage = "" if takes_three(self._function) else " It is called as sampler(model, samples, rng)."
            raise EngineError(f"Your sampler raised {describe(error)} (seed {seed}).{usage}") from error
        # Copied, since a sampler may fill the same buffer on its next call.
        draws = from_object(returned, self._reading, one_chain=True)
        draws = replace(draws, chains=[np.copy(chain) for chain in draws.chains])
        if _progress_of(rng) == unused:
            draws = draws.noting(
                "Your sampler ignores the seed: it never used `rng`, so --seed can't repeat it."
            )
        mapped = not set(draws.names).isdisjoint(re.findall(r"\w+", str(self._map)))
        if self._names or mapped or not are_placeholders(draws.names):
            return draws
        for names in (self.wanted, self.parameters):
            if len(names) == len(draws.names):
                return replace(draws, names=tuple(names))
        raise InputError(
            f"Wrong shape: {draws.chains[0].shape}, where ({count}, {len(self.parameters)}) was "
            f"expected, a row for each draw and a column for each of {listing(self.parameters)}."
        )


def describe(error: BaseException) -> str:
    """An exception from users' code, and the last line that it passed through outside any library."""
    frames = traceback.extract_tb(error.__traceback__)[1:]
    own = [frame for frame in frames if "site-packages" not in frame.filename and frame.filename[0] != "<"]
    place = f" at line {own[-1].lineno} of {Path(own[-1].filename).name}" if own else ""
    return f"{type(error).__name__}{place}: {error}".removesuffix(": ").rstrip(".")


def load_function(reference: str) -> Callable[..., Any]:
    if not callable(function := load_name(reference)):
        raise InputError(f"{reference} isn't a function, but {type(function).__name__}.")
    return function


def load_name(reference: str) -> Any:
    """Run the file of `file.py:name` as a module, and return what it calls by that name."""
    location, _, name = reference.rpartition(":")
    if not location or not name.isidentifier():
        raise InputError(f"Name a file and a function in it, as in gibbs.py:sample, not {reference!r}.")
    path = Path(location).expanduser().absolute()
    if not path.is_file():
        raise InputError(f"There is no file {location}.")
    provenance.note(Path(location).expanduser())
    module = ModuleType(f"trivet_user_{sha256(bytes(path)).hexdigest()[:12]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for the modules beside it
    arguments, sys.argv = sys.argv, [str(path)]
    try:
        with redirect_stdout(sys.stderr):
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(f"Loading {location} raised {describe(error)}.") from error
    finally:
        sys.argv = arguments
    if not hasattr(module, name):
        defined = [key for key, value in vars(module).items() if callable(value)]
        raise InputError(f"{location} has no function {name!r}.{suggestion(name, defined)}")
    return getattr(module, name)


def _progress_of(rng: np.random.Generator) -> object:
    return rng.bit_generator.state, getattr(rng.bit_generator.seed_seq, "n_children_spawned", 0)


def takes_three(function: Callable[..., Any]) -> bool:
    try:
        inspect.signature(function).bind(None, None, None)
    except (TypeError, ValueError):
        return False
    return True
