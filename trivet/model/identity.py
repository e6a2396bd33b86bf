"""What tells one model from another. It is read off the records' fields, so a new field is never missed."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from trivet.model.families import FAMILIES
from trivet.model.priors import Prior

type Path = tuple[str, ...]
type Facts = Mapping[Path, Any]

_ARRAY_LABELS = {"y": "response", "X": "predictors", "se": "standard errors"}
# These show in the names of the parameters and of their priors.
_NAMING = (
    "coefficients",
    "centred",
    "auxiliary",
    "factor",
    "levels",
    "correlated",
    "cor_key",
    "feeds",
    "sd",
    "effects",
    "thresholds",
    "categories",
)
# These count only where a model uses them, so that adding them changed no stored baseline.
_UNUSED = {
    "prior_only": lambda value: not value,
    "uncentred": lambda value: not value,
    "feeds": lambda value: set(value) == {"mu"},
    "term": lambda value: True,  # a smooth's text, which is only a label
}


def leaves(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """Each array and plain value within `value`. Group terms are numbered from 1."""
    if isinstance(value, Prior):
        value = str(value)
    elif is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in fields(value)}
    elif isinstance(value, tuple) and all(map(is_dataclass, value)):
        value = {str(number): item for number, item in enumerate(value, 1)}
    if isinstance(value, Mapping):
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif value is not None and not (path[0] != "priors" and path[-1] in _UNUSED and _UNUSED[path[-1]](value)):
        yield path, value


def digest(facts: Facts) -> str:
    found = hashlib.sha256()
    for path, value in sorted(facts.items()):
        is_array = isinstance(value, np.ndarray)
        found.update(repr((path, value.shape if is_array else value)).encode())
        if is_array:
            found.update(np.ascontiguousarray(value).reshape(-1).data)
    return found.hexdigest()


def settings(facts: Facts) -> dict[str, Any]:
    """All but the arrays, the names and default links, under the labels that baseline files store."""
    family = FAMILIES[facts["family",]]
    found: dict[str, Any] = {"number of rows": len(facts["y",])}
    for path, value in facts.items():
        if path[0] == "priors":
            found[f"prior on {path[1]}"] = value
        elif path[-1] == "link" and value in family.parameter(path[1]).links[:1]:
            continue
        elif not isinstance(value, np.ndarray) and path[-1] not in _NAMING:
            found[_label(path)] = str(value)
    return found


def arrays(facts: Facts) -> dict[str, np.ndarray]:
    """The arrays, under the labels that baseline files store. Those of one group term are side by side."""
    found: dict[str, np.ndarray] = {}
    for path, value in facts.items():
        if isinstance(value, np.ndarray):
            label = _label(path if path[-1] == "covariance" else path[:4])
            found[label] = np.column_stack([found[label], value]) if label in found else value
    return found


def _label(path: Path) -> str:
    if path[0] != "predictors":
        return " ".join(_ARRAY_LABELS.get(word, word) for word in path).replace("groups", "group term")
    return _label(path[2:]) + ("" if path[1] == "mu" else f" of {path[1]}")
