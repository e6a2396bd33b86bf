"""nutpie's NUTS, with a chain for each seed."""

import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import Any

import numpy as np

from trivet.engine import Array, Run
from trivet.errors import EngineError
from trivet.processes import usable_cores
from trivet.runtime import serial_blas

type Chain = tuple[Array, Any]  # the values [draw, parameter] with warm-up first, and which draws diverged


def nutpie_core() -> Any:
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


def until_smooth(chains: Callable[[float], list[Chain]], samples: int, acceptance: float) -> Run:
    """Run `chains` at a target acceptance, and again at higher ones if they diverge."""
    notes: tuple[str, ...] = ()
    for target in (acceptance, 0.95, 0.99):
        values, diverged = map(np.stack, zip(*chains(target), strict=True))
        warm = values.shape[1] - samples
        if target > acceptance:
            notes = (f"Divergences made it raise target_accept to {target}.",)
        if diverged[:, warm:].mean() <= (1e-4 if notes else 0):
            break
    count = int(diverged[:, warm:].sum())
    return Run(values[:, warm:], values[:, :warm] if warm else None, divergences=count, notes=notes)


def run_chains(
    model: Any, variables: Sequence[str], seeds: Sequence[int], *, low_rank: bool, **settings: Any
) -> list[Chain]:
    """Sample nutpie's `model`, and keep these variables flattened. Chains are threads, one to a core."""
    import pyarrow as pa

    core = nutpie_core()

    def start(seed: int) -> Any:
        chosen = (core.PyNutsSettings.LowRank if low_rank else core.PyNutsSettings.Diag)(int(seed))
        chosen.update({"num_chains": 1, **settings})
        silent = core.ProgressType.none()
        return core.PySampler.from_pymc(chosen, 1, model, silent, None, 100, core.PyStorage.arrow())

    def finish(sampler: Any) -> Chain:
        sampler.wait(None)
        (draws,), (statistics,) = sampler.take_results().get_arrow_trace()
        columns = [pa.array(draws.column(name)) for name in variables]
        flat = [column.flatten() if hasattr(column, "flatten") else column for column in columns]
        values = np.column_stack([part.to_numpy().reshape(draws.num_rows, -1) for part in flat])
        return values, pa.array(statistics.column("diverging")).to_numpy(zero_copy_only=False)

    running: deque[Any] = deque()
    chains = []
    with ExitStack() as stack:
        stack.enter_context(serial_blas())
        stack.callback(lambda: [sampler.abort() for sampler in running if not sampler.is_empty(True)])
        try:
            for seed in seeds:
                running.append(start(seed))
                if len(running) > usable_cores():
                    chains.append(finish(running[0]))
                    running.popleft()
            return chains + [finish(sampler) for sampler in running]
        except RuntimeError as error:
            reason = " ".join(str(error).partition("Stack backtrace")[0].split())
            raise EngineError(f"nutpie stopped: {reason}") from error
