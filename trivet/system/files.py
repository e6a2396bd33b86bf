"""Where the cache lives, and how files are written so that an accident never leaves half of one."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from uuid import uuid4

from filelock import FileLock
from platformdirs import user_cache_path

from trivet.errors import TrivetError


def cache_folder(kind: str) -> Path:
    """The folder for one kind of cached thing, under TRIVET_CACHE or the user's cache folder."""
    folder = Path(os.environ.get("TRIVET_CACHE") or user_cache_path("trivet")).absolute() / kind
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TrivetError(
            f"Can't create the cache folder {folder}: {error.strerror}. Set TRIVET_CACHE to a writable one."
        ) from error
    return folder


@contextmanager
def lock(path: Path) -> Iterator[None]:
    """A lock between processes on building `path`. The system releases it if its holder is killed."""
    with ExitStack() as held:
        try:
            held.enter_context(FileLock(path.with_name(f"{path.name}.lock")))
        except OSError as error:
            raise TrivetError(
                f"Can't write in {path.parent}: {error.strerror}. Set TRIVET_CACHE to a writable folder."
            ) from error
        yield


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path, which takes `path`'s place only once the block has finished."""
    scratch = path.with_name(f".{uuid4().hex}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(path)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise TrivetError(f"Can't write {path}: {error.strerror or error}.") from error
