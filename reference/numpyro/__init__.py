"""The runner of a user's own NumPyro model. NumPyro is optional, so nothing here is imported until it is used."""

from importlib.util import find_spec
from typing import Any

from trivet.errors import EngineError
from trivet.runner import Runner


def runner(model: Any, /, *arguments: Any, **keywords: Any) -> Runner:
    if not find_spec("numpyro"):
        raise EngineError(
            f"trivet.Program takes the function {getattr(model, '__name__', '')} for a NumPyro model, and NumPyro "
            "isn't installed. Add it with trivet's extra `numpyro`. A plain log density goes in trivet.Density."
        )
    from .program import NumPyroProgram

    return NumPyroProgram(model, *arguments, **keywords)
