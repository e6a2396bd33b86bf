"""Independent tasks on local processes or a Dask cluster, with progress and resumption.

Either is a `concurrent.futures.Executor`. A task carries all that it needs, its seed too, so
workers share no files and the results don't depend on who ran what.
"""

import os
import sys
import sysconfig
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, wait
from contextlib import ExitStack, closing, contextmanager, redirect_stdout
from functools import lru_cache
from itertools import islice
from typing import Any

import cloudpickle

from trivet.errors import InputError, TrivetError, notify
from trivet.system.checkpoints import Checkpoints
from trivet.system.processes import process_group, usable_cores
from trivet.system.progress import progress
from trivet.system.runtime import serial_blas

_IN_FLIGHT = 256  # tasks handed over at once
_LOG_SECONDS = 30  # between lines of progress where standard error is no terminal
_CONNECT_SECONDS = 10


def run_jobs(
    function: Callable[[Any], Any],
    tasks: Sequence[Any],
    *,
    scheduler: str | None = None,
    workers: int | None = None,
    resume: str | None = None,
    keep: bool = False,
    label: str = "",
) -> list[Any]:
    """`[function(task) for task in tasks]`, in parallel. The first exception ends the run.

    `resume` must name all that decides the results. Until the run completes they are kept under
    it, and have to be JSON values and NumPy arrays. With `keep` they stay, for a run in stages, until
    `Checkpoints(resume).discard()`. `label` heads the progress line.
    """
    if workers is not None and workers < 1:
        raise InputError(f"--workers must be 1 or more, not {workers}.")
    checkpoints = Checkpoints(resume) if resume else None
    results = checkpoints.finished() if checkpoints else {}
    if results:
        notify(f"Resuming: {len(results):,} of {len(tasks):,} tasks were finished earlier.")
    waiting = {number: task for number, task in enumerate(tasks) if number not in results}
    processes = min(workers or usable_cores(), len(waiting))
    if not waiting or (processes == 1 and not scheduler):
        outcomes = _here(function, waiting)
    else:
        outcomes = _elsewhere(function, waiting, scheduler, processes)
    with closing(outcomes), _progress(label, len(tasks)) as show:  # type: ignore[type-var]
        show(len(results))
        for number, result in outcomes:
            results[number] = checkpoints.keep(number, result) if checkpoints else result
            show(len(results))
    if checkpoints and not keep:
        checkpoints.discard()
    return [results[number] for number in range(len(tasks))]


def by_value(thing: Any) -> bytes:
    """Pickle `thing` with the code of the user's own modules, which a worker may not have."""
    libraries = ("site-packages", "dist-packages", sysconfig.get_path("stdlib"))
    already = cloudpickle.list_registry_pickle_by_value()
    with ExitStack() as registered:
        for name, module in sys.modules.copy().items():
            about = getattr(module, "__dict__", {})
            path = str(about.get("__file__"))
            if (
                path.endswith(".py")
                and about.get("__name__") == name
                and name.partition(".")[0] != "trivet"
                and name not in already
                and not any(library in path for library in libraries)
            ):
                cloudpickle.register_pickle_by_value(module)
                registered.callback(cloudpickle.unregister_pickle_by_value, module)
        try:
            return cloudpickle.dumps(thing)
        except Exception as error:
            raise InputError(
                f"The work can't be sent to other processes: {error}. Use --workers 1 (workers=1 in Python)."
            ) from error


def _here(function: Callable[[Any], Any], tasks: Mapping[int, Any]) -> Iterator[tuple[int, Any]]:
    for number, task in tasks.items():
        yield number, _perform(function, task)


def _elsewhere(
    function: Callable[[Any], Any], tasks: Mapping[int, Any], scheduler: str | None, processes: int
) -> Iterator[tuple[int, Any]]:
    code = by_value(function)
    unsent = iter(tasks.items())
    with _cluster(scheduler) if scheduler else _local(processes) as executor:
        running: dict[Any, int] = {}
        while True:
            for number, task in islice(unsent, _IN_FLIGHT - len(running)):
                running[executor.submit(_receive, code, by_value(task))] = number
            if not running:
                return
            done = wait(running, return_when=FIRST_COMPLETED).done
            for future in sorted(done, key=lambda future: future.exception() is not None):
                yield running.pop(future), future.result()


def _perform(function: Callable[[Any], Any], task: Any) -> Any:
    # One BLAS thread everywhere: the number of threads changes the order of sums, and so the draws.
    with serial_blas(), redirect_stdout(sys.stderr):
        return function(task)


def _receive(code: bytes, task: bytes) -> Any:
    return _perform(_unpickled(code), cloudpickle.loads(task))


@lru_cache(maxsize=2)
def _unpickled(code: bytes) -> Any:
    return cloudpickle.loads(code)


@contextmanager
def _local(processes: int) -> Iterator[Executor]:
    from loky import BrokenProcessPool, ProcessPoolExecutor

    with process_group() as group:
        joining = {"initializer": os.setpgid, "initargs": (0, group)} if group else {}
        threads = dict.fromkeys(("OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
        executor = ProcessPoolExecutor(processes, env=threads, **joining)
        try:
            yield executor
        except BrokenProcessPool as error:
            raise TrivetError(
                "A worker process died. Its code crashed, or memory ran out: try fewer --workers."
            ) from error
        finally:
            executor.shutdown(kill_workers=True)


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("--scheduler needs Dask: install trivet with its extra, trivet[cluster].") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise TrivetError(f"Can't reach a Dask scheduler at {address}: {error}") from error
    with client:
        if not client.nthreads():
            notify(f"Waiting for a worker to join {address}.")
        try:
            yield client.get_executor(pure=False)
        except KilledWorker as error:
            raise TrivetError("One task ended every worker that tried it, or ran out of memory.") from error


@contextmanager
def _progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    if not label:
        yield lambda done: None
        return
    logged = time.monotonic()

    def show(done: int) -> None:
        nonlocal logged
        text = f"{label}: {done:,} of {total:,} tasks"
        update(text)
        if not sys.stderr.isatty() and time.monotonic() - logged > _LOG_SECONDS:
            logged = time.monotonic()
            notify(text)

    with progress() as update:
        yield show
