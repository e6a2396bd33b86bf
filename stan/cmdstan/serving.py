"""A compiled program, kept running to transform points and give their densities. Its end is hook.hpp."""

import subprocess
import tempfile
import weakref
from contextlib import suppress
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError

from .compiling import Executable

_READY = b"trivet is served\n"
_MOST_VALUES = 2_000_000  # in one reply


class Question(IntEnum):
    UNCONSTRAIN, CONSTRAIN, REPORT, GRADIENT, DENSITY = range(5)


class DataError(EngineError):
    """The program refused its data."""


class Server:
    """`own` are Stan's names for the parameters' columns, and `columns` add the derived ones.

    Threads that ask at the same time get a process each.
    """

    def __init__(self, executable: Executable, data: Path) -> None:
        self._start = partial(_Process, executable, data)
        self._idle = [self._start()]
        self.own, self.columns, self.coordinates = self._idle[0].names
        self.failure = ""  # what the program said of the first point that it rejected, in the latest request
        size = len(self.coordinates)
        self._widths = size, len(self.own), len(self.columns), 1 + size, 1

    def ask(self, question: Question, points: Array, seed: int = 0, keep: Any = slice(None)) -> Array:
        """A row for each point, which is NaN if the program rejects it. `keep` picks the columns."""
        width, replies = self._widths[question], []
        parts = np.array_split(points, 1 + len(points) * max(width, points.shape[1]) // _MOST_VALUES)
        try:
            process = self._idle.pop()
        except IndexError:
            process = self._start()
        if process.ended() is not None:  # as by a Ctrl-C at Python's prompt
            process = self._start()
        try:
            for number, part in enumerate(parts):
                found, self.failure = process.exchange(question, part, width, (seed + number * 7919) % 2**31)
                replies.append(found[:, keep])
        except BaseException:  # half a reply is of no use to the next request
            process.stop()
            raise
        self._idle.append(process)
        return np.vstack(replies)


class _Process:
    def __init__(self, executable: Executable, data: Path) -> None:
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                [executable.path, "sample", "data", f"file={data}"],
                cwd=executable.cmdstan.home,
                env=executable.cmdstan.environment | {"TRIVET_SERVE": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
            assert process.stdin and process.stdout
            self._requests, self._replies = process.stdin, process.stdout
            self.stop, self.ended = weakref.finalize(self, _end, process), process.poll
            if _READY not in self._replies:
                self.stop()
                errors.seek(0)
                raise DataError(" ".join(errors.read().decode(errors="replace").split()))
        self.names = [self._replies.readline().decode().split() for _ in range(3)]

    def exchange(self, question: Question, points: Array, width: int, seed: int) -> tuple[Array, str]:
        request = np.array([question, *points.shape, width, seed], np.int64)
        with suppress(BrokenPipeError):
            self._requests.write(request.tobytes() + np.asarray(points, float).tobytes())
            self._requests.flush()
        found, failure = self._replies.read(8 * len(points) * width), self._replies.readline()
        if not failure:
            raise EngineError("The Stan program crashed while it evaluated its density.")
        return np.frombuffer(found).reshape(len(points), width), failure.decode(errors="replace").strip()


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    with suppress(BrokenPipeError):
        process.communicate()
