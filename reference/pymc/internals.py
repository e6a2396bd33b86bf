"""Every use of a private part of nutpie or PyTensor. pyproject.toml bounds both for this file's sake."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError


def numba_function(function: Any) -> Any:
    """The Numba function inside a PyTensor one, which other Numba code can call."""
    return function.vm.jit_fn


def _core() -> Any:
    """nutpie's Rust extension. Importing its package would load ArviZ and Matplotlib, which takes seconds."""
    if "nutpie._lib" not in sys.modules:
        package = find_spec("nutpie")
        spec = package and PathFinder.find_spec("nutpie._lib", package.submodule_search_locations)
        if not spec or not spec.loader:
            raise EngineError("The engine 'pymc' can't run: nutpie isn't installed.")
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        sys.modules[spec.name] = module
    return sys.modules["nutpie._lib"]


def kernel_target(kernel: Any, width: int, start: Callable[[int], Array]) -> Any:
    """What `RunningChain` samples, for a kernel. Its one variable is `reported`, with `width` values."""
    core, table = _core(), kernel.table.ctypes.data
    dimensions: dict[str, int] = {}  # nutpie fills it in
    density = core.LogpFunc(kernel.density.address, table, kernel)
    expand = core.ExpandFunc(kernel.size, width, kernel.expand.address, table, kernel)
    variables = core.PyVariable.new_variables(["reported"], ["float64"], [(width,)], dimensions, {})
    return core.PyMcModel(density, expand, variables, kernel.size, dimensions, {}, start, None)


class RunningChain:
    """One chain, which samples in a thread from the moment that it is made."""

    def __init__(self, target: Any, seed: int, low_rank: bool, settings: dict[str, Any]) -> None:
        core = _core()
        chosen = (core.PyNutsSettings.LowRank if low_rank else core.PyNutsSettings.Diag)(int(seed))
        chosen.update({"num_chains": 1, **settings})
        silent, storage = core.ProgressType.none(), core.PyStorage.arrow()
        self._sampler = core.PySampler.from_pymc(chosen, 1, target, silent, None, 100, storage)

    def result(self, variables: Sequence[str], statistic: str = "diverging") -> tuple[Array, Any]:
        """Wait for these variables' values [draw, element] with warm-up first, and a statistic of each."""
        import pyarrow as pa

        self._sampler.wait(None)
        (draws,), (self._statistics,) = self._sampler.take_results().get_arrow_trace()
        columns = [pa.array(draws.column(name)) for name in variables]
        flat = [column.flatten() if hasattr(column, "flatten") else column for column in columns]
        values = np.column_stack([part.to_numpy().reshape(draws.num_rows, -1) for part in flat])
        return values, self.statistic(statistic)

    def statistic(self, name: str) -> Any:
        """One of nutpie's own, for each draw of the result."""
        import pyarrow as pa

        return pa.array(self._statistics.column(name)).to_numpy(zero_copy_only=False)

    def finished(self, seconds: float) -> bool:
        """Wait at most this long."""
        try:
            self._sampler.wait(seconds)
        except TimeoutError:
            return False
        return True

    def stop(self) -> None:
        if not self._sampler.is_empty(True):
            self._sampler.abort()
