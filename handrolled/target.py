"""What an update may ask of its target, which is a named tuple. Each target `implements` these."""

from typing import Any

from numpy.random import Generator

from trivet.engine import Array

type Target = Any


def log_density(target: Target, x: Array) -> float:
    """The log density at x, up to a constant."""
    raise NotImplementedError


def gradient(target: Target, x: Array, out: Array) -> None:
    """The log density's slope along the first len(out) coordinates of x."""
    raise NotImplementedError


def cluster_log_densities(target: Target, x: Array, term: int, out: Array) -> None:
    """Split the log density of a term's noise, given all else, into a part for each independent cluster."""
    raise NotImplementedError


def record(target: Target, x: Array, rng: Generator, draw: Array) -> None:
    """Write the model's parameters at x, the chain's own state."""
    raise NotImplementedError
