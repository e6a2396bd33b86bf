"""A model's PyMC code: a function that prepares its numbers, and one that defines its variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from trivet.reference.exports.naming import Held

IMPORTS = """\
import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
"""
TYPES = """\
from collections.abc import Callable
from pathlib import Path
from typing import Any
"""


@dataclass(frozen=True)
class Program:
    preparation: str  # needs only NumPy
    definition: str  # holds no number and no text of the user's, so it is the model's structure
    held: Held  # the parameters in each variable that `define` returns

    def arrays(self, given: dict[str, Any]) -> dict[str, np.ndarray]:
        """Run the program's `prepare`, without the seconds that importing PyMC takes."""
        scope: dict[str, Any] = {"np": np}
        exec(self.preparation, scope)
        return scope["prepare"](given)

    def build(self, arrays: dict[str, np.ndarray]) -> tuple[Any, dict[str, Any]]:
        """The PyMC model, and what `define` returns."""
        scope: dict[str, Any] = {"__name__": "model"}
        exec(TYPES + IMPORTS + self.definition, scope)
        with scope["pm"].Model() as model:
            return model, scope["define"](arrays)
