"""The joint distribution of a target's parameters and data, which calibration draws from."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from trivet import distributions
from trivet.calibration.scores import LOG_LIKELIHOOD, LOG_PRIOR, spread_out
from trivet.draws.command import write_design
from trivet.engine import Array
from trivet.errors import InputError, TrivetError, listing
from trivet.model import Model
from trivet.runner import Variable

EXTREME = "The prior gave data too extreme for floating point."

type Quantity = Callable[[Any, Array], Array]  # of a replication's subject, at [point, parameter]


class ReplicationError(TrivetError):
    """One replication can't go on."""


class Joint(Protocol):
    """It is sent whole to each worker."""

    variables: Sequence[Variable]
    subject: Any  # what a sampler is called with, here for the real data
    fit: Mapping[str, Quantity]  # one measure of how well a point suits the data, by its name
    prior: Mapping[str, Quantity]  # the same for the prior, where its density is known

    def draw_prior(self, rng: np.random.Generator, count: int) -> Array: ...

    def simulated(self, truth: Array, rng: np.random.Generator) -> Any:
        """The subject, with data that were simulated at `truth`."""

    def ranked(self, parameters: Sequence[str]) -> list[int]:
        """Which of `parameters` are tested one by one."""

    def write_data(self, subject: Any, folder: Path) -> Path: ...


class FormulaJoint:
    """Data-dependent priors stay frozen."""

    def __init__(self, model: Model) -> None:
        if flat := model.improper:
            raise InputError(
                f"Calibration draws parameters from the prior, and can't: the prior on {listing(flat)} is "
                'flat, which is improper. Set a proper one, such as b = "normal(0, 3)".'
            )
        distributions.require_generative(model)
        self.subject = model
        self.variables: Sequence[Variable] = [Variable(name) for name in model.parameters]
        self.fit: Mapping[str, Quantity] = {LOG_LIKELIHOOD: distributions.log_likelihood}
        self.prior: Mapping[str, Quantity] = {LOG_PRIOR: distributions.log_prior}

    def draw_prior(self, rng: np.random.Generator, count: int) -> Array:
        return distributions.draw_prior(self.subject, rng, count)

    def simulated(self, truth: Array, rng: np.random.Generator) -> Model:
        with np.errstate(all="ignore"):
            finite = np.isfinite(truth).all()
            y = distributions.simulate_response(self.subject, truth[None], rng)[0] if finite else truth
        if not np.isfinite(y).all():
            raise ReplicationError(EXTREME)
        return distributions.with_response(self.subject, y)

    def ranked(self, parameters: Sequence[str]) -> list[int]:
        model = self.subject
        effects = {name for term in model.terms for name in term.effects}
        return spread_out(parameters, effects | set(model.ar.errors if model.ar else ()))

    def write_data(self, subject: Model, folder: Path) -> Path:
        return write_design(subject, folder)
