"""From a program's own variables to brms's names."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from trivet.model import Model
from trivet.names import stem

from .table import level_axis, level_labels

type Held = Mapping[str, Any]  # for each variable, an array of its elements' names, with None for no name


@dataclass(frozen=True)
class Named:
    name: str
    code: str
    coords: dict[str, list[str]] = field(default_factory=dict)


def brms_names(model: Model, held: Held, stack: str) -> Iterator[Named]:
    """Every parameter, as a number or an array.

    `stack` is the program's function that joins columns.
    """
    effects = {f"r_{t}" for t in range(1, len(model.terms) + 1)}
    for variable, names in held.items():
        if variable in effects:
            continue
        if str(names.flat[0]).endswith("]"):
            yield Named(stem(names.flat[0]), variable)
            continue
        for index, name in np.ndenumerate(names):
            if name in model.supports:
                yield Named(name, variable + (str(list(index)) if index else ""))
    yield from named_effects(model, stack)


def named_effects(model: Model, stack: str) -> Iterator[Named]:
    """brms has an array for each factor and predictor, whichever terms its columns come from."""
    arrays: dict[str, list[tuple[int, int]]] = {}
    for t, term in enumerate(model.terms):
        for c, name in enumerate(term.effects[: len(term.sds)]):
            arrays.setdefault(stem(name), []).append((t, c))
    for name, columns in arrays.items():
        first = model.terms[t := columns[0][0]]
        if columns == [(t, c) for c in range(len(first.sds))]:
            code = f"r_{t + 1}"
        else:
            code = f"{stack}([{', '.join(f'r_{t + 1}[:, {c}]' for t, c in columns)}], axis=-1)"
        labels = [model.terms[t].coefficients[c] for t, c in columns]
        yield Named(name, code, {level_axis(first): level_labels(first), f"{name}__coefficient": labels})
