"""What the benchmark asks of a sampler, and what the peers share."""

import resource
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trivet.model import Model

CHAINS = 4


@dataclass(frozen=True)
class Peer:
    library: str
    setting: str
    # (seed, draws a chain, seconds allowed) -> ({name: [chain, draw]}, seconds). It may raise TimeoutError.
    run: Callable
    compile_seconds: float = 0.0
    model: Model | None = None  # what it samples instead, where its priors have to differ
    note: str = ""


def cpu_seconds():
    """Of this process and its finished children."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def compared(model):
    """The population-level and scale parameters."""
    return model.parameters[: len(model.parameters) - sum(len(term.effects) for term in model.terms)]


def design(model):
    """X as brms would pass it: centred, when the intercept's prior is."""
    return model.X - next(iter(model.predictors.values())).centres


def named(model, values):
    """Name values[chain, draw, compared parameter], whose coefficients are those of `design`."""
    values, first = np.array(values), 0
    for predictor in model.predictors.values():
        stop = first + len(predictor.coefficients)
        shift = values[..., first:stop] @ predictor.centres
        values[..., first] -= shift * predictor.centred
        values[..., stop : stop + len(predictor.thresholds)] += shift[..., None]
        first = stop
    return dict(zip(compared(model), np.moveaxis(values, -1, 0), strict=True))


def forms(model):
    """Whether group effects are centred: both ways are tried, as neither always wins."""
    return {", centred": True, ", non-centred": False} if model.groups else {"": False}


def target_acceptance(model):
    """NUTS's default, unless a learnt prior scale would make it diverge."""
    return 0.95 if model.hyperscales else 0.8
