"""A user's own way to simulate a model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from trivet.errors import InputError

type Values = Mapping[str, Any]


@dataclass(frozen=True)
class Simulator:
    """The two halves of a model, for `sbc` and `geweke`.

    `parameters(rng)` draws each of the target's variables from the prior, by name. `data(parameters, rng)`
    draws the data that depend on them, by name. `log_likelihood(parameters, data)` sharpens the test.
    """

    parameters: Callable[[np.random.Generator], Values]
    data: Callable[[Values, np.random.Generator], Values]
    log_likelihood: Callable[[Values, Values], float] | None = None

    def __post_init__(self) -> None:
        if not (callable(self.parameters) and callable(self.data)):
            raise InputError("A Simulator takes two functions: parameters(rng), and data(parameters, rng).")
