"""A user's own Stan program as a party."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from trivet.draws.cmdstan import bracketed
from trivet.engine import Run
from trivet.errors import EngineError, InputError
from trivet.system.outputs import SIGNATURE

from .cmdstan import finding
from .cmdstan.compiling import compile_program
from .cmdstan.running import Runner

_WARMUP = 1000
_COORDINATES = re.compile(r"(bQ|sdQ|LQ|par_sd|volume)[._]")  # an export's variables that only serve NUTS


class StanProgram:
    """Reports its parameters, transformed parameters and generated quantities, as `theta[1]` or `L[1,2]`."""

    installed_versions = staticmethod(finding.installed_versions)

    def __init__(self, path: str | Path, data: str | Path | Mapping[str, Any] | None = None) -> None:
        path = Path(path)
        given = Path(data) if isinstance(data, str | Path) else data or {}
        for file in (path, given):
            if isinstance(file, Path) and not file.is_file():
                raise InputError(f"There is no file {file}.")
        self._runner = Runner(compile_program(path.absolute()), given)
        self.versions = self.installed_versions()
        try:
            self._columns = self._runner.columns()
        except EngineError as error:
            hint = " If it needs data, give them with --data FILE.json." if data is None else ""
            raise InputError(f"{path} can't start.{hint} {error}") from error
        if path.read_bytes().startswith(f"// {SIGNATURE}".encode()):
            self._columns = [column for column in self._columns if not _COORDINATES.match(column)]
        if not self._columns:
            raise InputError(f"{path} has no parameters or generated quantities to compare.")
        self.parameters = tuple(bracketed(column) for column in self._columns)

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        return self._runner.sample(self._columns, seeds, samples, _WARMUP if warmup is None else warmup)
