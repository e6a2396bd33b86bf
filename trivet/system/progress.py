"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from threading import Event, Thread
from time import monotonic

from trivet.errors import notify
from trivet.system.text import printable

_FIRST_SECONDS, _LOG_SECONDS = 1, 10


@contextmanager
def progress(*, logged: bool = False) -> Iterator[Callable[[str], None]]:
    """Give `update(text)`, which shows the current step beside a spinner if standard error is a terminal.

    Elsewhere, work that is `logged` prints its step after a second, and then now and again.
    """
    if not sys.stderr.isatty():
        with _log() if logged else nullcontext(lambda text: None) as update:
            yield update
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("", total=None)
        yield lambda text: display.update(task, description=printable(text))


@contextmanager
def _log() -> Iterator[Callable[[str], None]]:
    steps, done, start = ["starting"], Event(), monotonic()

    def report() -> None:
        pause = _FIRST_SECONDS
        while not done.wait(pause):
            notify(f"[{monotonic() - start:.0f} s] {printable(steps[-1])}")
            pause = _LOG_SECONDS

    Thread(target=report, daemon=True).start()
    try:
        yield steps.append
    finally:
        done.set()
