"""Finished tasks' results, kept in the cache so that an interrupted run needn't redo them."""

import json
import shutil
from contextlib import suppress
from hashlib import sha256
from importlib.metadata import version
from typing import Any

import numpy as np

from trivet.errors import TrivetError
from trivet.files import cache_folder, replacing


class Checkpoints:
    """One file a task: a NumPy archive of its arrays and a JSON outline. Nothing in it is pickled."""

    def __init__(self, key: str) -> None:
        name = sha256(f"{version('trivet')} {key}".encode()).hexdigest()[:32]
        self._folder = cache_folder("jobs") / name

    def finished(self) -> dict[int, Any]:
        results = {}
        for path in self._folder.glob("*.npz"):
            # A damaged file fails its checksum, in one of many ways, and its task is done again.
            with suppress(Exception), path.open("rb") as file, np.load(file) as archive:
                results[int(path.stem)] = _unpack({name: archive[name] for name in archive})
        return results

    def keep(self, task: int, result: Any) -> Any:
        """Store `result`, and return it as a resumed run would read it (a tuple as a list, say)."""
        arrays = _pack(result)
        with (
            suppress(TrivetError),  # a full disk costs the chance to resume, not the run
            replacing(self._folder / f"{task}.npz") as scratch,
            scratch.open("wb") as file,
        ):
            np.savez(file, allow_pickle=False, **arrays)
        return _unpack(arrays)

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def _pack(result: Any) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}

    def set_aside(value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if not isinstance(value, np.ndarray):
            raise TypeError(f"A resumable task returns JSON values and arrays, not {type(value).__name__}.")
        name = f"array{len(arrays)}"
        arrays[name] = value
        return {"__array__": name}

    outline = json.dumps(result, default=set_aside)
    return arrays | {"outline": np.frombuffer(outline.encode(), np.uint8)}


def _unpack(arrays: dict[str, np.ndarray]) -> Any:
    return json.loads(
        arrays["outline"].tobytes(),
        object_hook=lambda entry: arrays[entry["__array__"]] if "__array__" in entry else entry,
    )
