"""The runner of a JAGS or BUGS model."""

from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError, InputError
from trivet.names import stem
from trivet.runner import columns_of
from trivet.system.processes import process_group
from trivet.tables.program_data import data_in_text, read_program_data
from trivet.tables.r_text import INITS

from . import finding
from .engine import ROUTES, JagsEngine
from .mistakes import explained, require_data, require_observed
from .nodes import derived_of, variables_of, varying_nodes
from .running import SAMPLERS, JagsError, Session, Settings
from .source import Source
from .starts import first_start


class JagsProgram:
    """Its variables are the unobserved nodes that the data inform. The other unobserved ones are derived."""

    kind = "JAGS model"
    engines: Sequence[str] = tuple(ROUTES)
    volatile = False
    examine = staticmethod(finding.examine)

    def __init__(self, path: str | Path, data: Any = None) -> None:
        source = Source(Path(path))
        self.data = data_in_text(source.rest, str(path)) if data is None else read_program_data(data)
        given = self.data.pop(INITS) if isinstance(self.data.get(INITS), dict | list) else {}
        given = given[0] if isinstance(given, list) else given
        used = {name: value for name, value in self.data.items() if name in source.names}
        if nested := [name for name, value in used.items() if isinstance(value, dict | list)]:
            raise InputError(f"{nested[0]} in the data must be a number or an array.")
        jags, self._version = finding.working_jags()
        self.session = Session(jags, source, used)
        try:
            self.start = first_start(self.session, given)
        except JagsError as error:
            if "syntax error" not in str(error):
                require_data(source, self.data)
            raise explained(source, error) from None
        self.graph = self.session.graph(self.start)
        self.notes = require_observed(source, self.data, self.graph)
        self.variables = variables_of(source, self.graph)
        self.derived = derived_of(self._short_run(), columns_of(self.variables), self.graph)

    def installed_versions(self) -> dict[str, str]:
        return {"jags": self._version}

    def identity(self) -> tuple[dict[str, Any], dict[str, Array]]:
        """Comments, spacing and unused data are no part of it."""
        code = " ".join(word for word in self.session.source.words if word != ";")
        arrays = {
            name: np.atleast_1d(value).astype(float) for name, value in sorted(self.session.data.items())
        }
        gaps = {
            f"gaps in {name}": np.isnan(array) * 1.0
            for name, array in arrays.items()
            if np.isnan(array).any()
        }
        values = {
            f"values of {name}": np.nan_to_num(array, posinf=1e30, neginf=-1e30)
            for name, array in arrays.items()
        }
        return {"code": sha256(code.encode()).hexdigest()[:16]}, values | gaps

    def engine(self, name: str, columns: Sequence[str], starts: Array | None = None) -> JagsEngine:
        return JagsEngine(self, name, columns, starts)

    def _short_run(self) -> dict[str, Array]:
        """Only draws show which elements of an array the model defines."""
        nodes = varying_nodes(self.session.source, self.graph)
        with process_group() as group:
            for samplers in SAMPLERS:
                try:
                    draws = self.session.chain(
                        [*nodes, "deviance"], Settings(samplers), 1, self.start, 20, 10, group
                    )
                except JagsError as error:
                    said = str(error)
                    continue
                if not np.isfinite(draws["deviance"]).any():
                    raise InputError(
                        f"The data are impossible under {self.session.source.name}: their density is 0. "
                        "Look for a value outside its distribution's range."
                    )
                return {name: values for name, values in draws.items() if stem(name) in nodes}
        raise EngineError(f"JAGS can't sample {self.session.source.name}: {said}.")
