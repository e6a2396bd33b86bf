"""A compiled program, kept running to transform points and give their densities. Its end is hook.hpp."""

import subprocess
import tempfile
import weakref
from enum import IntEnum
from pathlib import Path
from threading import Lock
from typing import IO, Any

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
    """`own` are Stan's names for the parameters' columns, and `columns` add the derived ones."""

    def __init__(self, executable: Executable, data: Path) -> None:
        self._executable, self._data, self._turn = executable, data, Lock()
        self.failure = ""  # what the program said of the first point that it rejected, in the latest request
        self._start()
        size = len(self.coordinates)
        self._widths = size, len(self.own), len(self.columns), 1 + size, 1

    def ask(self, question: Question, points: Array, seed: int = 0, keep: Any = slice(None)) -> Array:
        """A row for each point, which is NaN if the program rejects it. `keep` picks the columns."""
        width = self._widths[question]
        parts = np.array_split(points, 1 + len(points) * max(width, points.shape[1]) // _MOST_VALUES)
        seeds = np.random.SeedSequence(seed).generate_state(len(parts)) if seed else [0] * len(parts)
        with self._turn:
            return np.vstack(
                [self._exchange(question, *one, width)[:, keep] for one in zip(parts, seeds, strict=True)]
            )

    def _exchange(self, question: Question, points: Array, seed: int, width: int) -> Array:
        if not self._stop.alive:
            self._start()
        request, reply = np.array([question, *points.shape, width, seed], np.int64), 8 * len(points) * width
        try:
            self._requests.write(request.tobytes() + np.asarray(points, float).tobytes())
            self._requests.flush()
            found, failure = self._replies.read(reply), self._replies.readline()
            if not failure:
                raise BrokenPipeError
        except BaseException as error:  # half a reply is of no use to the next request
            self._stop()
            if isinstance(error, OSError):
                raise EngineError("The Stan program crashed while it evaluated its density.") from error
            raise
        self.failure = failure.decode(errors="replace").strip()
        return np.frombuffer(found).reshape(len(points), width)

    def _start(self) -> None:
        cmdstan = self._executable.cmdstan
        with tempfile.TemporaryFile() as errors:
            process = subprocess.Popen(
                [self._executable.path, "sample", "data", f"file={self._data}"],
                cwd=cmdstan.home,
                env=cmdstan.environment | {"TRIVET_SERVE": "1"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=errors,
            )
            assert process.stdin and process.stdout
            self._requests: IO[bytes] = process.stdin
            self._replies: IO[bytes] = process.stdout
            self._stop = weakref.finalize(self, _end, process)
            if _READY not in self._replies:
                self._stop()
                errors.seek(0)
                raise DataError(" ".join(errors.read().decode(errors="replace").split()))
        self.own, self.columns, self.coordinates = (
            self._replies.readline().decode().split() for _ in range(3)
        )


def _end(process: "subprocess.Popen[bytes]") -> None:
    process.kill()
    process.communicate()
