"""Posteriors that are no regression's, each as a function of standard normals, and ways to get them wrong.

Feeding one autocorrelated normals gives chains that mix as slowly as is wanted.
"""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, stdtrit

from trivet.engine import Array

type Named = dict[str, Array]


class Posterior(NamedTuple):
    normals: int
    of: Callable[[Array], Named]  # from [normal, ...]


def _vector(z: Array) -> Array:
    return np.moveaxis(z, 0, -1)


def _half_t(z: Array) -> Array:
    return stdtrit(3, 0.5 + ndtr(z) / 2)


def _slab(z: Array, share: float, sd: float = 1) -> Named:
    return {"beta": (ndtr(z[0]) < share) * sd * z[1], "sigma": np.exp(0.2 * z[2])}


def _mixture(z: Array, shift: float = 0) -> Named:
    weights = np.exp(0.15 * _vector(z[6:]) + [0, 0.5, 1])
    return {
        "mu": 0.2 * _vector(z[:3]) + [-3, 0.2 * shift, 3],
        "sigma": np.exp(0.1 * _vector(z[3:6])) * [1, 0.5, 2],
        "w": weights / weights.sum(axis=-1, keepdims=True),
    }


def _copied(z: Array) -> Named:
    return {"t": _vector(np.concatenate([z[:-7], z[-12:-11], z[-6:]]))}


RIGHT: Mapping[str, Posterior] = {
    "normal": Posterior(3, lambda z: {"a": z[0], "b": 0.6 * z[0] + 0.8 * z[1], "c": 5 + z[2]}),
    "funnel": Posterior(3, lambda z: {"v": z[0], "x": z[1] * np.exp(z[0])}),
    "banana": Posterior(3, lambda z: {"x": z[0], "y": z[0] ** 2 + 0.1 * z[1]}),
    "mean and scale": Posterior(3, lambda z: {"mu": z[1] * np.exp(z[0] / 4), "sigma": np.exp(z[0] / 4)}),
    "wave": Posterior(3, lambda z: {"x": z[0], "y": np.cos(6 * np.pi * ndtr(z[0])) + 0.3 * z[1]}),
    "product": Posterior(4, lambda z: {"x": z[0], "y": z[1], "z": np.sign(z[0] * z[1]) * abs(z[2])}),
    "sum to zero": Posterior(100, lambda z: {"t": _vector(z - z.mean(axis=0))}),
    "40 parameters": Posterior(40, lambda z: {"t": _vector(z)}),
    "200 parameters": Posterior(200, lambda z: {"t": _vector(z)}),
    "rare slab": Posterior(3, lambda z: _slab(z, 0.017)),
    "slab": Posterior(3, lambda z: _slab(z, 0.85)),
    "group SD": Posterior(1, lambda z: {"sd": _half_t(z[0])}),
    "date": Posterior(2, lambda z: {"day": 2459000.1234 + 5e-4 * z[0], "p": z[1]}),
    "mixture": Posterior(9, _mixture),
}

# Each fault's posterior in RIGHT, and what is drawn in its place.
WRONG: Mapping[str, tuple[str, Callable[[Array], Named]]] = {
    "funnel with independent margins": ("funnel", lambda z: {"v": z[0], "x": z[1] * np.exp(z[2])}),
    "banana with independent margins": ("banana", lambda z: {"x": z[0], "y": z[2] ** 2 + 0.1 * z[1]}),
    "mean beside another draw of sigma": (
        "mean and scale",
        lambda z: {"mu": z[1] * np.exp(z[2] / 4), "sigma": np.exp(z[0] / 4)},
    ),
    "wave with independent margins": (
        "wave",
        lambda z: {"x": z[0], "y": np.cos(6 * np.pi * ndtr(z[2])) + 0.3 * z[1]},
    ),
    "dependence among three lost": ("product", lambda z: {"x": z[0], "y": z[1], "z": z[2]}),
    "sum to zero lost": ("sum to zero", lambda z: {"t": _vector(0.99**0.5 * z)}),
    "one of 40 a copy": ("40 parameters", _copied),
    "one of 200 a copy": ("200 parameters", _copied),
    "rare slab three times too wide": ("rare slab", lambda z: _slab(z, 0.017, 3)),
    "point mass smeared": ("slab", lambda z: _slab(z, 0.85) | {"beta": _slab(z, 0.85)["beta"] + 1e-4 * z[0]}),
    "top 2% times 1,000": ("group SD", lambda z: {"sd": _half_t(z[0]) * np.where(z[0] > 2.05, 1000, 1)}),
    "lowest 2% negative": ("group SD", lambda z: {"sd": np.where(z[0] < -2.05, -5, _half_t(z[0]))}),
    "top 1% cut off": ("group SD", lambda z: {"sd": _half_t(np.minimum(z[0], 2.33))}),
    "stuck far from zero": ("date", lambda z: {"day": 2459010 + 0 * z[0], "p": z[1]}),
    "mixture off by 0.3 SD, with other labels": (
        "mixture",
        lambda z: {name: draws[..., [2, 0, 1]] for name, draws in _mixture(z, 0.3).items()},
    ),
}


def normals(count: int, chains: int, draws: int, memory: float, rng: np.random.Generator) -> Array:
    """[normal, chain, draw] of stationary autoregressions."""
    from scipy.signal import lfilter

    noise = rng.standard_normal((count, chains, draws))
    noise[..., 1:] *= np.sqrt(1 - memory**2)
    return lfilter([1], [1, -memory], noise)


def draw(posterior: Posterior, chains: int, draws: int, memory: float, rng: np.random.Generator) -> Named:
    return posterior.of(normals(posterior.normals, chains, draws, memory, rng))
