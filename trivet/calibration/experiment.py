"""What SBC and Geweke's test share: seeded replications in batches, and failures counted."""

import re
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from trivet.calibration.joint import Joint, ReplicationError
from trivet.calibration.scores import SCORES, Evidence
from trivet.draws.sampler import HangError
from trivet.engine import Array
from trivet.errors import EngineError, TrivetError
from trivet.runner import columns_of
from trivet.system import seeds


class RepeatedChainError(ReplicationError):
    """The sampler gave one chain for two seeds."""


class Experiment(ABC):
    """One kind of replication for one model and sampler. It is sent whole to each worker."""

    method: str  # a title
    meaning: str  # of the resolution, with {} for the number
    # Leaving a replication out because of its data keeps the rest calibrated; because of its path, not.
    failures_bias: bool
    partial = False  # whether the sampler may leave parameters alone
    batch: int  # replications in a task
    sampler: str
    quantities: tuple[str, ...]
    notes: tuple[str, ...] = ()

    def __init__(self, joint: Joint, seed: int) -> None:
        self.joint, self.seed, self.parameters = joint, seed, columns_of(joint.variables)

    @abstractmethod
    def replicate(self, rng: np.random.Generator) -> Evidence: ...

    @abstractmethod
    def finding(self, quantity: str, score: int, gap: float, slopes: Array) -> str:
        """In words, what a mean `gap` in that score says of the sampler."""

    def outside_state(self) -> bytes:
        """Whatever decides the results but isn't in this object."""
        return b""

    def prior_draws(self, columns: list[int]) -> Array:
        """Sorted draws of those parameters from the prior, as [column, draw]."""
        rng = np.random.default_rng(seeds.derive(self.seed, "prior"))
        return np.sort(np.vstack([self.joint.draw_prior(rng, 100)[:, columns] for _ in range(10)]).T)

    def run(self, numbers: range) -> dict[str, Any]:
        """The evidence of these replications, and the reasons of those that failed."""
        found, reasons, repeated = [], [], 0
        for number in numbers:
            try:
                found.append(self.replicate(np.random.default_rng([self.seed, number])))
            except HangError as error:
                raise HangError(f"Replication {number + 1}: {error}") from None
            except RepeatedChainError:
                repeated += 1
            except Exception as error:
                reason = str(error) if isinstance(error, TrivetError) else f"{type(error).__name__}: {error}"
                reasons.append(reason)
                if numbers.start == 0 and len(reasons) == self.batch:
                    raise EngineError(f"The first {self.batch} replications all failed. {reason}") from error
        size = len(self.quantities)
        return {
            "gaps": np.array([each.gaps for each in found], np.float32).reshape(-1, size, SCORES),
            "slopes": sum((each.slopes for each in found), np.zeros((size, 2))),
            "failures": [_kind(reason) for reason in reasons],
            "repeated": repeated,
        }


def _kind(reason: str) -> str:
    """A failure's first line, less the particulars that would make each one a kind of its own."""
    particulars = r" \(seed \d+\)| at draw \d+ of chain.*|(?<=\d): .*trivet-.*"
    return re.sub(particulars, "", reason.partition("\n")[0])[:200]
