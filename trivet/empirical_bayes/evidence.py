"""The marginal likelihood p(D | ξ), its maxima, and the model that holds ξ at one of them."""

from dataclasses import replace
from itertools import compress

import numpy as np

from trivet.distributions import correlation_matrix, log_hyperprior
from trivet.model import Model

from .design import Design
from .families import slopes
from .mode import Mode, find_mode
from .optimise import Optimum, maximise
from .scales import Coordinates, Xi, free_names

_NEAR_EDGE = 1e-4


@np.errstate(all="ignore")
def mode_given(design: Design, xi: Xi) -> Mode:
    return find_mode(design, design.under_prior(xi), xi)


def log_evidence(design: Design, xi: Xi, *, hyperprior: bool = False) -> float:
    """log p(D | ξ), or with the hyperprior log p(ξ | D) up to a constant."""
    model, evidence = design.model, mode_given(design, xi).log_evidence
    if not hyperprior:
        return evidence
    # Just inside the boundary, so that a density that is infinite there is large and not NaN.
    cors = {name for term in model.groups for name in term.cors}
    inside: Xi = {
        name: value * (1 - 1e-14) if name in cors else max(value, 1e-100) for name, value in xi.items()
    }
    return evidence + float(log_hyperprior(model, inside))


def best_scales(design: Design, units: dict[str, float], *, hyperprior: bool) -> Optimum:
    model = design.model
    coordinates = Coordinates(model, free_names(model), units)
    found = maximise(
        lambda xi: log_evidence(design, xi, hyperprior=hyperprior),
        coordinates,
        valleys=model.linear_gaussian,
    )
    void = void_correlations(model, found.xi)
    return replace(
        found,
        xi=found.xi | dict.fromkeys(void, 0.0),
        boundary=tuple(name for name in found.boundary if name not in void),
        undetermined=tuple(name for name in coordinates.names if name in (*found.undetermined, *void)),
    )


def void_correlations(model: Model, xi: Xi) -> list[str]:
    """The free correlations that mean nothing, since one of their two SDs is 0."""
    return [
        name
        for term in model.groups
        for name, row, column in zip(term.cors, *np.tril_indices(len(term.sds), -1), strict=False)
        if name in model.parameters and not (xi[term.sds[row]] and xi[term.sds[column]])
    ]


def scale_units(design: Design, error_scale: float) -> dict[str, float]:
    """For each scale, roughly the standard error of what it scales."""
    model = design.model
    units = {"sigma": error_scale if model.se is None else float(np.median(model.se))}
    typical: Xi = {"sigma": units["sigma"] * (model.se is None), "nu": 30.0, "shape": 10.0}
    weight = float(np.mean(slopes(model, design.start, typical).information))

    def standard_error(squares: float) -> float:
        return (weight * squares) ** -0.5 if squares > 0 else 1.0

    for name in model.hyperscales:
        shrunk = [prior.scale_name == name for prior in model.coefficient_priors]
        units[name] = standard_error(np.square(design.X[:, shrunk]).sum(axis=0).max(initial=0))
        if any(prior.times_sigma for prior in compress(model.coefficient_priors, shrunk)):
            units[name] /= units["sigma"]
    for term in model.groups:
        units |= zip(
            term.sds, map(standard_error, np.square(term.Z).sum(axis=0) / len(term.levels)), strict=True
        )
    return units


def holding(model: Model, xi: Xi, units: dict[str, float]) -> Model:
    """The model with constant priors at `xi`. Samplers need a density, so a boundary is moved just inside."""
    values = {name: float(xi[name]) for name in free_names(model)}
    values |= {name: min(values[name], 1e6) for name in ("nu", "shape") if name in values}
    values |= {
        name: _NEAR_EDGE * units[name] for name, value in values.items() if name in units and value == 0
    }
    for term in model.groups:
        if (
            set(term.cors) & values.keys()
            and np.linalg.eigvalsh(correlation_matrix(term, xi))[0] < _NEAR_EDGE
        ):
            values |= {name: values[name] * (1 - _NEAR_EDGE) for name in term.cors}
    return model.with_priors({name: f"constant({float(value)!r})" for name, value in values.items()})
