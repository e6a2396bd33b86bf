"""What the hand-written engines share: random streams, and chains run side by side in threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import numpy as np

from trivet.engine import Array
from trivet.system.processes import usable_cores
from trivet.system.runtime import version

from .jit import source_digest

# Costs are counted in rough nanoseconds, from a model's size alone. No clock ever steers a chain.
_PIECE_COST = 5e7
_WORTH_THREADS = 2e6

OVERDISPERSION = 1.5  # chains start this many times as far out as the posterior's own draws

type Advance = Callable[[Array], object]  # moves a chain on, filling the rows of [draw, parameter]


def installed_versions() -> dict[str, str]:
    return {"handrolled": source_digest(), "numba": version("numba"), "numpy": version("numpy")}


def generator(seed: int) -> np.random.Generator:
    return np.random.Generator(np.random.SFC64(seed))


def pieces(draws: Array, cost: float) -> Iterator[Array]:
    """Cut [draw, parameter] into runs short enough that Ctrl-C is soon heard between them."""
    length = max(1, int(_PIECE_COST / cost))
    return (draws[first : first + length] for first in range(0, len(draws), length))


def run_chains(
    chains: Sequence[Advance], samples: int, parameters: int, cost: float, threaded: bool = True
) -> Array:
    """The next [chain, draw, parameter], at `cost` a draw. Chains that hold the GIL aren't `threaded`."""
    draws = np.empty((len(chains), samples, parameters))
    stopped = Event()

    def run(advance: Advance, own: Array) -> None:
        for piece in pieces(own, cost):
            if stopped.is_set():
                return
            advance(piece)

    threads = min(usable_cores(), len(chains)) if threaded else 1
    if threads < 2 or cost * samples * len(chains) < _WORTH_THREADS:
        for advance, own in zip(chains, draws, strict=True):
            run(advance, own)
        return draws
    # Any compiling happens here, in the thread that Ctrl-C can interrupt.
    chains[0](draws[0, :0])
    with ThreadPoolExecutor(threads) as pool:
        try:
            list(pool.map(run, chains, draws))
        finally:
            stopped.set()
    return draws


def autocorrelation_times(trace: Array) -> Array:
    """Each column's sweeps for one independent draw, as if it were an autoregression."""
    jumps = np.mean(np.diff(trace, axis=0) ** 2, axis=0)
    times = np.divide(4 * trace.var(axis=0), jumps, out=np.full(len(jumps), np.inf), where=jumps > 0) - 1
    return np.clip(times, 1, len(trace))


def slowest_ranks(draws: Array) -> float:
    """The longest such time in draws[draw, parameter]. It uses ranks, as a tail may have no variance."""
    return float(autocorrelation_times(draws.argsort(axis=0).argsort(axis=0).astype(float)).max())
