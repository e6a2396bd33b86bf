"""What is left of a parameter's name without any one library's habits."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

from trivet.engine import Array
from trivet.model.names import brms_name, suffix

if TYPE_CHECKING:
    from trivet.model import Model

type Key = tuple[object, ...]


@dataclass(frozen=True)
class Match:
    parameter: str
    columns: tuple[str, ...]
    function: Callable[..., Array] | None = None  # of the columns, unless the parameter is the one column
    form: str = "{}"  # the same for a reader, with a place for each column


def coefficient(predictor: str, label: str) -> Key:
    return "b", predictor, _term(label)


def sd(predictor: str, group: str, label: str) -> Key:
    return "sd", predictor, _term(group), _term(label)


def effect(predictor: str, group: str, level: str, label: str) -> Key:
    """Libraries replace a level's spaces, and join the levels of a crossed group, each in their own way."""
    return (
        "r",
        predictor,
        brms_name(group),
        re.sub(r"[\s:.,]", "_", re.sub(r"(?<=\d)\.0\b", "", level)),
        _term(label),
    )


def _term(label: str) -> tuple[str, ...]:
    """The order in an interaction means nothing, and nor does factor()."""
    return tuple(sorted(re.sub(r"^(as\.)?factor", "", part) for part in brms_name(label).split(":")))


class Parameters:
    """A model's parameters by their keys."""

    def __init__(self, model: "Model") -> None:
        self._names: dict[Key, list[str]] = {}
        sampled = set(model.parameters)
        for key, name in _keyed(model):
            self._names.setdefault(key, []).extend([name] if name in sampled else [])

    def __getitem__(self, key: Key) -> list[str]:
        return self._names.get(key, [])


def _keyed(model: "Model") -> Iterator[tuple[Key, str]]:
    for predictor, own in model.predictors.items():
        for name in own.coefficients:
            yield coefficient(predictor, name.removeprefix(f"b{suffix(predictor)}_")), name
    for term in model.terms:
        columns = list(zip(term.feeds, term.coefficients, strict=True))
        yield from zip((sd(fed, term.factor, label) for fed, label in columns), term.sds, strict=True)
        keys = (effect(fed, term.factor, level, label) for level in term.levels for fed, label in columns)
        yield from zip(keys, term.effects, strict=True)
