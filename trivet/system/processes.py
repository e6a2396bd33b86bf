"""Child processes that never outlive this one, however it ends."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from threading import Thread

# The group's leader waits on a pipe from this process. The system closes it even after a SIGKILL.
_LEADER = "import os, signal; os.read(0, 1); os.killpg(0, signal.SIGKILL)"


@contextmanager
def process_group() -> Iterator[int | None]:
    """Yield a new group's id. All its members are killed when the block or this process ends.

    Windows has no such groups, and gets None.
    """
    if os.name != "posix":
        yield None
        return
    command = [sys.executable, "-I", "-S", "-c", _LEADER]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, process_group=0
    ) as leader:
        try:
            yield leader.pid
        finally:
            os.killpg(leader.pid, 9)


def in_background[T](work: Callable[[], T]) -> Future[T]:
    """Wait on a child process in a thread. Unlike an executor's, it doesn't hold up the exit after Ctrl-C."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except Exception as error:
            future.set_exception(error)

    Thread(target=run, daemon=True).start()
    return future


def usable_cores() -> int:
    """The cores that this process may use, under its affinity mask and any container's CPU quota."""
    from loky import cpu_count

    return cpu_count()
