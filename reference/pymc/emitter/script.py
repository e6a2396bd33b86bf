"""The program as it is being written."""

from pathlib import Path
from typing import Any

import numpy as np
from trivet.reference.exports.text import comment, dictionary, indented, listed, sources
from trivet.reference.exports.variables import scalars, suffix

from trivet.model import Feature, Model

from ..tuning import Tuning
from .program import Program

_HERE = Path(__file__).parent
_NUMBERS = """\
PRIORS = {priors}
# These change the speed, and never the posterior.
TUNING = {tuning}
"""
_PREPARATION = '''\
def prepare(given: dict) -> dict:
    """The arrays that the model uses."""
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
    """Gathers the program's numbers, the lines of its `prepare`, and those that define its variables.

    The engine compiles once for all models of a structure, so its numbers are data, and it keeps devices that
    they switch off. An `exported` program is for reading: it states its priors in place, has only the devices
    that act, and keeps a likelihood term for each row.
    """

    def __init__(self, model: Model, tuning: Tuning, exported: bool) -> None:
        self.model, self.tuning, self.scalars, self.exported = model, tuning, scalars(model), exported
        self.priors: dict[str, Any] = {}
        self.settings: dict[str, Any] = {}
        self.preparing = ['data["Y"] = given["Y"]']
        self.after_folding: list[str] = []
        self.defining: list[str] = []
        self.held: dict[str, Any] = {}
        # What `fold_rows` needs: the arrays that the errors are linear in, and those that pick the effects.
        self.columns, self.groups = ["Y"], list[str]()
        plain = list(model.predictors) == ["mu"] and model.se is None and not model.features & _ROW_BY_ROW
        self.folds = plain and not exported and (model.family, model.link) == ("gaussian", "identity")

    def add(self, *lines: str) -> None:
        self.defining += lines

    def given(self, key: str, code: str = "") -> str:
        """Have `prepare` compute an array, or pass on one that it is given. Returns the code for it."""
        if (line := f'data["{key}"] = ' + (code or f'given["{key}"]')) not in self.preparing:
            self.preparing.append(line)
        return f'data["{key}"]'

    def stated(self, key: str, value: float | list[float]) -> str:
        """The code for a prior's argument. One number does for a vector whose elements share it."""
        if not self.exported:
            self.priors[key] = value
            return f'data["{key}"]'
        return listed(value, 4) if np.ptp(value) else repr(np.ravel(value).item(0))

    def heading(self, text: str) -> None:
        """A comment, which may hold the user's text, and so is only for an export."""
        self.add("", *[comment(text)] * self.exported)

    def hold(self, variable: str, names: Any) -> None:
        """Have `define` return a variable, whose elements are the parameters with these names."""
        names = np.array(names, object)
        if any(name in self.model.supports for name in names.flat):
            self.held[variable] = names

    def eta(self, parameter: str) -> str:
        return f"eta{suffix(self.model, parameter)}"

    @property
    def numbers(self) -> str:
        return _NUMBERS.format(priors=dictionary(self.priors), tuning=dictionary(self.settings))

    @property
    def preparation(self) -> str:
        return _PREPARATION.format(lines=indented(self.preparing + self.after_folding))

    @property
    def preparing_helpers(self) -> str:
        return sources("\n".join(self.preparing + self.after_folding), _HERE / "preparation.py")

    @property
    def defining_helpers(self) -> str:
        return sources("\n".join(self.defining), _HERE / "densities.py", _HERE / "devices.py")

    def program(self) -> Program:
        return Program(
            self.numbers + self.preparing_helpers + self.preparation,
            _DEFINITION.format(
                helpers=self.defining_helpers,
                lines=indented(self.defining),
                held=indented((f'"{variable}": {variable},' for variable in self.held), 8),
            ),
            self.held,
        )
