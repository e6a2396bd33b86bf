"""A time limit on Python code that runs in this process."""

import ctypes
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager


class Overdue(BaseException):
    """Time is up. It isn't an `Exception`, so that the timed code's own handlers let it through."""


def deadline(seconds: float) -> AbstractContextManager[None]:
    """Raise `Overdue` in the block after `seconds`. Compiled code is interrupted only once it returns."""
    seconds = min(seconds, 1e8)  # timers overflow on infinity
    if hasattr(signal, "setitimer") and threading.current_thread() is threading.main_thread():
        return _by_signal(seconds)
    return _by_thread(seconds)


@contextmanager
def _by_signal(seconds: float) -> Iterator[None]:
    def ring(*_: object) -> None:
        raise Overdue

    handler = signal.signal(signal.SIGALRM, ring)
    outer, interval = signal.setitimer(signal.ITIMER_REAL, seconds, 1.0)
    start = time.monotonic()
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)
        if outer:  # somebody else's timer, such as pytest-timeout's
            signal.setitimer(signal.ITIMER_REAL, max(outer - (time.monotonic() - start), 1e-3), interval)


@contextmanager
def _by_thread(seconds: float) -> Iterator[None]:
    target = (ctypes.c_ulong(threading.get_ident()), ctypes.py_object(Overdue))
    timer = threading.Timer(seconds, ctypes.pythonapi.PyThreadState_SetAsyncExc, target)
    timer.daemon = True
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
