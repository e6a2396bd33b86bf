"""What decides a result beside its seed: the installed code, and how many threads BLAS may use."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cache, lru_cache
from hashlib import sha256
from importlib import metadata
from pathlib import Path

from threadpoolctl import ThreadpoolController

version = cache(metadata.version)


def digest_of_sources(folders: Iterable[Path]) -> str:
    sources = {path for folder in folders for kind in ("*.py", "*.stan") for path in folder.rglob(kind)}
    return sha256(b"".join(path.read_bytes() for path in sorted(sources))).hexdigest()


@lru_cache(maxsize=1)
def _thread_pools(_modules: int) -> ThreadpoolController:
    """The search takes milliseconds, so it is repeated only after an import, which may bring another BLAS."""
    return ThreadpoolController()


def serial_blas() -> AbstractContextManager[object]:
    """Keep BLAS to one thread, since its rounding depends on how many it has."""
    return _thread_pools(len(sys.modules)).limit(limits=1, user_api="blas")
