"""What a run was given: the command and the files, for a report that someone else has to rely on."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, datetime
from os import PathLike
from pathlib import Path


@dataclass(frozen=True)
class Input:
    name: str  # with no folders, unless they were given from the working one
    sha256: str
    bytes: int


@dataclass(frozen=True)
class Provenance:
    date: str  # in UTC
    command: str
    inputs: tuple[Input, ...] = ()


class Recorder:
    def __init__(self, command: str) -> None:
        self._command = command
        self.paths: list[Path] = []

    def so_far(self) -> Provenance:
        """Call it once the inputs are open, and before engines read files of their own."""
        inputs: dict[Path, Input] = {}
        for path in self.paths:
            with suppress(OSError):
                if not path.is_file() or path.resolve() in inputs:
                    continue
                with path.open("rb") as file:
                    name = path.name if path.is_absolute() else path.as_posix()
                    inputs[path.resolve()] = Input(
                        name, hashlib.file_digest(file, "sha256").hexdigest(), file.tell()
                    )
        return Provenance(datetime.now(UTC).date().isoformat(), self._command, tuple(inputs.values()))


_recorder: ContextVar[Recorder | None] = ContextVar("recorder", default=None)


@contextmanager
def recording(command: str) -> Iterator[Recorder]:
    """Collect the files that are noted. Within the command line's own recording, that one goes on."""
    token = _recorder.set(recorder := _recorder.get() or Recorder(command))
    try:
        yield recorder
    finally:
        _recorder.reset(token)


def note(path: str | PathLike[str]) -> None:
    """Say that a user's file is being read."""
    if recorder := _recorder.get():
        recorder.paths.append(Path(path))
