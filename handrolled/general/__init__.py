"""The general sampler, which needs only a log density and the supports of its parameters."""

from .sampler import GeneralSampler
from .supports import Integer, Interval, Simplex

__all__ = ["GeneralSampler", "Integer", "Interval", "Simplex"]
