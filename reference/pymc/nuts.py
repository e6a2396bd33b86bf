"""nutpie's NUTS, with a chain for each seed."""

from collections import deque
from collections.abc import Callable, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from trivet.engine import Array, Run
from trivet.errors import EngineError
from trivet.system.processes import usable_cores
from trivet.system.runtime import serial_blas

from .internals import RunningChain

type Chain = tuple[Array, Any]  # the values [draw, parameter] with warm-up first, and which draws diverged

_RARE = 1e-4  # a share of divergent draws that isn't worth a second run


def until_smooth(chains: Callable[[float], list[Chain]], samples: int, acceptance: float) -> Run:
    """Run `chains` at a target acceptance, and again at higher ones if they diverge."""
    notes: tuple[str, ...] = ()
    for target in dict.fromkeys([acceptance, 0.95, 0.99]):
        values, diverged = map(np.stack, zip(*chains(target), strict=True))
        warm = values.shape[1] - samples
        if target > acceptance:
            notes = (f"Divergences made it raise target_accept to {target}.",)
        if diverged[:, warm:].mean() <= _RARE:
            break
    count = int(diverged[:, warm:].sum())
    return Run(values[:, warm:], values[:, :warm] if warm else None, divergences=count, notes=notes)


def run_chains(
    targets: Sequence[Any],
    variables: Sequence[str],
    seeds: Sequence[int],
    statistic: str = "diverging",
    *,
    low_rank: bool,
    **settings: Any,
) -> list[Chain]:
    """Keep these variables, flattened, and a statistic. Chains take the targets in turn, one to a core."""
    running: deque[RunningChain] = deque()
    chains = []
    with serial_blas():
        try:
            for target, seed in zip(cycle(targets), seeds):
                running.append(RunningChain(target, seed, low_rank, settings))
                if len(running) > usable_cores():
                    chains.append(running[0].result(variables, statistic))
                    running.popleft()
            return chains + [chain.result(variables, statistic) for chain in running]
        except RuntimeError as error:
            reason = " ".join(str(error).partition("Stack backtrace")[0].split())
            raise EngineError(f"nutpie stopped: {reason}") from error
        finally:
            for chain in running:
                chain.stop()
