"""The runner of a user's own NumPyro model. NumPyro is optional, so it is imported only when it is used."""

from importlib.util import find_spec
from typing import Any

from trivet.errors import EngineError
from trivet.scouting import SpaceRunner


def runner(model: Any, /, *arguments: Any, **keywords: Any) -> SpaceRunner:
    if not find_spec("numpyro"):
        raise EngineError(
            "trivet.Program takes a function for a NumPyro model, and NumPyro isn't installed. Install "
            "trivet with its extra, as trivet[numpyro]. A plain log density goes in trivet.Density."
        )
    from .program import NumPyroProgram

    return NumPyroProgram(model, *arguments, **keywords)
