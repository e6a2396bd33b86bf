"""Progress on standard error."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from trivet.system.text import printable


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """Give `update(text)`, which shows the current step beside a spinner if standard error is a terminal."""
    if not sys.stderr.isatty():
        yield lambda text: None
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    with Progress(*columns, console=Console(stderr=True), transient=True) as display:
        task = display.add_task("", total=None)
        yield lambda text: display.update(task, description=printable(text))
