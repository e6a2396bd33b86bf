"""Finished tasks' results, kept in the cache so that an interrupted run needn't redo them."""

import shutil
from contextlib import suppress
from hashlib import sha256
from typing import Any

from trivet.system.files import cache_folder
from trivet.system.runtime import version
from trivet.system.storage import fetch, store


class Checkpoints:
    """One file a task. A task whose file is damaged is done again."""

    def __init__(self, key: str) -> None:
        name = sha256(f"{version('trivet')} {key}".encode()).hexdigest()[:32]
        self._folder = cache_folder("jobs") / name

    def finished(self) -> dict[int, Any]:
        results = {}
        for path in self._folder.glob("*.npz"):
            with suppress(LookupError):
                results[int(path.stem)] = fetch(path)
        return results

    def keep(self, task: int, result: Any) -> Any:
        """Store `result`, and return it as a resumed run would read it."""
        return store(self._folder / f"{task}.npz", result)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
