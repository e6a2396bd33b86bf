"""Two other ways to name a wrong update: the parameter that is furthest off, and a kernel Stein test."""

import numpy as np

from trivet.diagnosis.identities import Points
from trivet.diagnosis.space import Scale, Space
from trivet.names import stem
from trivet.targets import as_target

STEIN_DRAWS, _BOOTSTRAPS, _DELTA = 1000, 1999, 1e-4


def furthest_off(result):
    """The variable with the largest difference from the reference, over its Monte Carlo band."""
    (model,) = result.models
    names = model.engines["user"].parameters
    off = [one for one in model.differences if one.significant and one.quantity in names]
    return stem(max(off, key=lambda one: abs(one.value) / one.band).quantity) if off else None


def kernel_stein(density, draws, alpha, rng):
    """Whether it rejects, and the variable with the largest discrepancy over its own spread.

    The kernel is the inverse multiquadric (Gorham and Mackey, 2017), at the median distance, in standardised
    unbounded coordinates. Its cost is quadratic, so the draws are thinned, and the wild bootstrap takes them
    as independent. An integer has no score, so the kernel sees it but it is never named.
    """
    target = as_target(density)
    space = Space(target.variables)
    points = Points(
        space, target.log_density, draws[None, :: max(1, len(draws) // STEIN_DRAWS)][:, :STEIN_DRAWS]
    )
    scale, usable = Scale(points.coordinates), np.isfinite(points.levels[0])
    gains = points.gains(np.diag(_DELTA * scale.spread * ~space.whole))[0, usable]
    scores = np.nan_to_num((gains[..., 0] - gains[..., 1]) / (2 * _DELTA), posinf=0, neginf=0)
    x = ((points.coordinates[0, usable] - scale.centre) / scale.spread).astype(np.float32)
    squares = (x * x).sum(axis=1)
    distances = np.maximum(squares[:, None] + squares - 2 * x @ x.T, 0)
    width = float(np.median(distances[::7, ::11])) + 1e-9
    kernel = (1 + distances / width) ** -0.5
    cubed = kernel**3 / width
    fifth = 3 * cubed * kernel**2 / width
    total, standing = np.zeros_like(kernel), {}
    for variable in target.variables:
        if variable.kind == "integer":
            continue
        own = np.flatnonzero([one is variable for one in space.variables])
        # A simplex's coordinates are centred, so stepping one moves the others too.
        steps = np.eye(len(own)) - (variable.kind == "simplex") * scale.spread[own, None] / scale.spread[
            own
        ] / len(own)
        u, s = (x[:, own] @ steps.T).astype(np.float32), scores[:, own].astype(np.float32)
        su, uu, across = (s * u).sum(axis=1), (u * u).sum(axis=1), s @ u.T
        part = (s @ s.T) * kernel + cubed * (
            su[:, None] + su - across - across.T + np.float32((steps**2).sum())
        )
        part -= fifth * (uu[:, None] + uu - 2 * u @ u.T)
        np.fill_diagonal(part, 0)
        standing[variable.name] = part.sum(dtype=float) / np.sqrt(2 * np.square(part).sum(dtype=float))
        total += part
    signs = (2 * rng.integers(2, size=(_BOOTSTRAPS, len(total)), dtype=np.int8) - 1).astype(np.float32)
    chance = (1 + (((signs @ total) * signs).sum(axis=1) >= total.sum()).sum()) / (_BOOTSTRAPS + 1)
    return bool(chance <= alpha), max(standing, key=standing.__getitem__)
