"""The values that a parameter can take."""

from dataclasses import dataclass
from math import inf


@dataclass(frozen=True)
class Support:
    lower: float = -inf
    upper: float = inf

    def covers(self, other: "Support") -> bool:
        return self.lower <= other.lower and other.upper <= self.upper

    def __and__(self, other: "Support") -> "Support":
        return Support(max(self.lower, other.lower), min(self.upper, other.upper))

    @property
    def finite(self) -> bool:
        return self.upper - self.lower < inf


REAL = Support()
POSITIVE = Support(0.0)
PROBABILITY = Support(0.0, 1.0)
CORRELATION = Support(-1.0, 1.0)
