"""Measures cases side by side, each in a process that keeps to a core of its own."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor, as_completed


def _take_core(cores):
    os.sched_setaffinity(0, {cores.get()})


def _measure(name, settings):
    from .measure import measure  # only once the core is chosen, as libraries count cores on import

    return measure(name, **settings)


def measure_all(names, workers, settings):
    """Yield each name with its finished future."""
    context, cores = multiprocessing.get_context("spawn"), sorted(os.sched_getaffinity(0))[:workers]
    free = context.Queue()
    for core in cores:
        free.put(core)
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    pool = ProcessPoolExecutor(len(cores), context, _take_core, (free,))
    try:
        futures = {pool.submit(_measure, name, settings): name for name in names}
        for future in as_completed(futures):
            yield futures[future], future
    finally:
        for process in multiprocessing.active_children():
            process.terminate()
        pool.shutdown(cancel_futures=True)
