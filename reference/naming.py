"""The way between the model's parameters and the PyMC model's variables."""

import numpy as np

from trivet.engine import Array
from trivet.model import Model

from .design import Design
from .inputs import lower_factor, owned_by
from .structure import ordered_terms, scale_aliases


def reported_places(model: Model) -> list[int]:
    """Where each parameter is in the graph's `reported`."""
    terms, free = ordered_terms(model), set(model.parameters)
    names = [
        *model.coefficients,
        *scale_aliases(model).values(),
        *(cor for term in terms for cor in term.cors),
    ]
    for term in terms:
        names += np.array(term.effects, object).reshape(-1, len(term.sds)).T.ravel().tolist()
    places = {name: place for place, name in enumerate(filter(free.__contains__, names))}
    return [places[name] for name in model.parameters]


def unconstrained(model: Model, design: Design, point: Array) -> tuple[Array, float]:
    """A point in the graph's plain coordinates, and the log of |d point / d coordinates|."""
    value = {name: float(x) for name, x in model.columns(point).items()}
    free = [name for name in scale_aliases(model).values() if name in model.parameters]
    pieces = [np.log([value[name] - (name == "nu") for name in free])]
    stretch = pieces[0].sum()

    b = point[: len(model.coefficients)]
    b = 2 * b - design.uncentre @ b - [prior.loc for prior in model.coefficient_priors]
    pieces.append(b[owned_by(model, None)])
    for name in model.hyperscales:
        pieces.append(b[owned_by(model, name)] / value[name])
        stretch += len(pieces[-1]) * np.log(value[name])

    for term in ordered_terms(model):
        size = len(term.sds)
        factor = (
            lower_factor(np.array([value[cor] for cor in term.cors]), size) if term.cors else np.eye(size)
        )
        if term.cors and term.cors[0] in model.parameters:
            for i, j in zip(*np.tril_indices(size, -1), strict=True):
                partial = factor[i, j] / np.linalg.norm(factor[i, j:])
                pieces.append(np.log([(1 + partial) / (1 - partial)]))
                stretch += (size - j) / 2 * np.log1p(-(partial**2))
        factor *= np.array([value[sd] for sd in term.sds])[:, None]
        effects = np.reshape([value[name] for name in term.effects], (-1, size))
        pieces.append(np.linalg.solve(factor, effects.T).ravel())
        stretch += len(effects) * np.log(np.diag(factor)).sum()
    return np.concatenate(pieces), stretch
