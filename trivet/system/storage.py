"""Cached results on disk: a NumPy archive of their arrays and a JSON outline. Nothing is pickled."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from trivet.errors import TrivetError
from trivet.system.files import replacing


def store(path: Path, value: Any) -> Any:
    """Keep JSON values, arrays and trivet's dataclasses. Returns `value` as `fetch` would."""
    arrays: dict[str, np.ndarray] = {}
    outline = json.dumps(_outline(value, arrays))
    arrays["outline"] = np.frombuffer(outline.encode(), np.uint8)
    # A full disk costs the cached copy, not the run.
    with suppress(TrivetError), replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, allow_pickle=False, **arrays)
    return _rebuilt(arrays)


def fetch(path: Path) -> Any:
    """What was stored. Raises LookupError if it is missing or damaged."""
    try:
        with path.open("rb") as file, np.load(file) as archive:
            return _rebuilt({name: archive[name] for name in archive})
    except Exception as error:  # a damaged file fails its checksum, in one of many ways
        raise LookupError(path) from error


def _outline(value: Any, arrays: dict[str, np.ndarray]) -> Any:
    if isinstance(value, np.ndarray):
        arrays[name := f"array{len(arrays)}"] = value
        return {"__array__": name}
    if is_dataclass(value):
        state = {field.name: _outline(getattr(value, field.name), arrays) for field in fields(value)}
        return {"__class__": [type(value).__module__, type(value).__name__], "state": state}
    if isinstance(value, Mapping):
        return {key: _outline(item, arrays) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [_outline(item, arrays) for item in value]
        return items if isinstance(value, list) else {"__tuple__": items}
    return value.item() if isinstance(value, np.generic) else value


def _rebuilt(arrays: Mapping[str, np.ndarray]) -> Any:
    def build(entry: dict[str, Any]) -> Any:
        match entry:
            case {"__array__": str(name)}:
                return arrays[name]
            case {"__tuple__": list(items)}:
                return tuple(items)
            case {"__class__": [str(module), str(name)], "state": state} if module.startswith("trivet."):
                instance = object.__new__(getattr(import_module(module), name))
                vars(instance).update(state)
                return instance
        return entry

    return json.loads(arrays["outline"].tobytes(), object_hook=build)
