"""What reports say of a model."""

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Description:
    """A model as it was resolved."""

    formula: str
    family: str
    rows: int
    dropped: int
    priors: Mapping[str, str]
    baselines: Mapping[str, str]  # each factor's reference level
    notes: tuple[str, ...]

    @property
    def title(self) -> str:
        return self.formula
