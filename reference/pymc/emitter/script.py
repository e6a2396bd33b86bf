"""The program as it is being written."""

from pathlib import Path
from typing import Any

import numpy as np
from trivet.reference.exports.text import dictionary, indented, sources
from trivet.reference.exports.variables import scalars, suffix

from trivet.model import Feature, Model

from ..tuning import Tuning
from .program import Program

_HERE = Path(__file__).parent
_PREPARATION = '''\
PRIORS = {priors}
# These change the speed, and never the posterior.
TUNING = {tuning}


{helpers}def prepare(given: dict) -> dict:
    """Every number that the model uses."""
    data = PRIORS | TUNING
{lines}
    return {{name: np.asarray(value) for name, value in data.items()}}


'''
_DEFINITION = '''\
{helpers}def define(arrays: dict) -> dict:
    """Adds the variables to the open model. Those whose names end in __ are only steps towards the others."""
    data = {{name: pm.Data(f"data_{{name}}", value) for name, value in arrays.items()}}
{lines}
    return {{
{held}
    }}
'''
_ROW_BY_ROW = {Feature.CENSORING, Feature.TRUNCATION, Feature.WEIGHTS, Feature.AR, Feature.PRIOR_ONLY}


class Script:
    """Gathers the numbers at the top of the program, and the lines of its `prepare` and its `define`."""

    def __init__(self, model: Model, tuning: Tuning) -> None:
        self.model, self.tuning, self.scalars = model, tuning, scalars(model)
        self.priors: dict[str, Any] = {}
        self.settings: dict[str, Any] = {}
        self.preparing = ['data["Y"] = given["Y"]']
        self.after_folding: list[str] = []
        self._defining: list[str] = []
        self._held: dict[str, Any] = {}
        # What `fold_rows` needs: the arrays that the errors are linear in, and those that pick the effects.
        self.columns, self.groups = ["Y"], list[str]()
        plain = list(model.predictors) == ["mu"] and model.se is None and not model.features & _ROW_BY_ROW
        self.folds = plain and (model.family, model.link) == ("gaussian", "identity")

    def add(self, *lines: str) -> None:
        self._defining += lines

    def given(self, key: str, code: str = "") -> str:
        """Have `prepare` compute an array, or pass on one that it is given. Returns the code for it."""
        if (line := f'data["{key}"] = ' + (code or f'given["{key}"]')) not in self.preparing:
            self.preparing.append(line)
        return f'data["{key}"]'

    def hold(self, variable: str, names: Any) -> None:
        """Have `define` return a variable, whose elements are the parameters with these names."""
        names = np.array(names, object)
        if any(name in self.model.supports for name in names.flat):
            self._held[variable] = names

    def eta(self, parameter: str) -> str:
        return f"eta{suffix(self.model, parameter)}"

    def program(self) -> Program:
        preparing, defining = self.preparing + self.after_folding, self._defining
        return Program(
            _PREPARATION.format(
                priors=dictionary(self.priors),
                tuning=dictionary(self.settings),
                helpers=sources("\n".join(preparing), _HERE / "preparation.py"),
                lines=indented(preparing),
            ),
            _DEFINITION.format(
                helpers=sources("\n".join(defining), _HERE / "densities.py", _HERE / "devices.py"),
                lines=indented(defining),
                held=indented((f'"{variable}": {variable},' for variable in self._held), 8),
            ),
            self._held,
        )
