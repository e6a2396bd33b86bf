"""The posterior without Monte Carlo error, for models that are Gaussian given up to three scales."""

from .engine import Exact

__all__ = ["Exact"]
