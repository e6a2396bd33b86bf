"""What two right samplers of one program may differ in: a mixture's labels, and the modes that they find."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from trivet.draws.matching import subset
from trivet.engine import Array
from trivet.errors import InputError
from trivet.runner import columns_of
from trivet.targets import Target
from trivet.verdict.labels import Relabelling, find_relabelling

_POINTS = 48
_LEAST_SHARE = 0.01  # of a party's draws, for a region to count as one that it visits
_NEGLIGIBLE = np.log(1e3)  # the log of how much less mass than the reference's a region may have


def labels_of(target: Target, exchangeable: str | Sequence[str] | None) -> tuple[str, ...]:
    """The columns of the arrays whose indices the user says are a mixture's labels."""
    if exchangeable and target.model:
        raise InputError(
            "--exchangeable goes with a program or a density. A formula's names all mean something."
        )
    return tuple(subset(target.parameters, exchangeable, "--exchangeable")) if exchangeable else ()


def symmetry(
    target: Target, parties: Sequence[Sequence[Array]], declared: Sequence[str] = ()
) -> Relabelling | None:
    """A relabelling that the parties' chains call for, and that leaves the posterior as it is.

    An array that swaps by itself may be a test of whether a sampler finds every mode, so it must be declared.
    """
    found = _invariance(target, parties, declared)
    return found if found and (declared or len(found.moves) > 1) else None


def undeclared(target: Target, parties: Sequence[Sequence[Array]]) -> tuple[str, ...]:
    """A note on an array that swaps by itself."""
    if not (found := _invariance(target, parties, ())):
        return ()
    return (
        f"The posterior is the same when the elements of {found.key_name} change places, so it has a mode "
        f"for each order. If they are a mixture's labels, add --exchangeable '{','.join(found.names)}'.",
    )


def _invariance(
    target: Target, parties: Sequence[Sequence[Array]], declared: Sequence[str]
) -> Relabelling | None:
    if not (found := find_relabelling(target.parameters, parties, declared)):
        return None
    if not target.log_density:
        return found if found.certain else None
    own = len(columns_of(target.variables))
    points = np.concatenate([_spaced(np.concatenate(chains)) for chains in parties])
    before, after = target.log_density(points[:, :own]), target.log_density(found(points)[:, :own])
    finite = np.isfinite(before)
    alike = np.allclose(before[finite], after[finite], rtol=1e-9, atol=1e-4)
    return replace(found, certain=True) if alike else None


def strays(target: Target, draws: Array, reference: Array) -> Array | None:
    """Some of `draws` that lie beyond the reference's, where the density may have real mass."""
    own = len(columns_of(target.variables))
    draws, reference = draws[:, :own], reference[:, :own]
    low, high, spread = reference.min(axis=0), reference.max(axis=0), reference.std(axis=0)
    beyond = draws[((draws < low - spread) | (draws > high + spread)).any(axis=1)]
    if not target.log_density or len(beyond) < max(_LEAST_SHARE * len(draws), 10):
        return None
    points = _spaced(beyond)
    levels = target.log_density(points)
    # A region's mass is about its typical density times its volume.
    varying = (spread > 0) & (beyond.std(axis=0) > 0)
    volume = np.log(beyond.std(axis=0)[varying] / spread[varying]).sum()
    mass = np.median(levels) - np.median(target.log_density(_spaced(reference))) + volume
    return points[levels >= np.median(levels)][::6] if mass > -_NEGLIGIBLE else None


def _spaced(draws: Array) -> Array:
    return draws[:: max(1, len(draws) // _POINTS)]
