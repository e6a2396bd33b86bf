"""Which axis of a bare array is the chain, and which the draw."""

from collections.abc import Sequence

import numpy as np

from trivet.engine import Array
from trivet.errors import InputError, suggestion
from trivet.names import parse_names

AXES = ("chain", "draw", "parameter")
_SYNONYMS = {"walker": "chain", "step": "draw", "iteration": "draw", "iter": "draw", "sample": "draw"}
_SYNONYMS |= {"variable": "parameter", "var": "parameter"} | {axis: axis for axis in AXES}
_SURE = 4.5  # standard errors
_SLICES, _PARAMETERS = 200, 16  # the most that are looked at
_FEW_CHAINS = 16


def axis_called(word: str) -> str | None:
    return _SYNONYMS.get(word.lower().removesuffix("s"))


def parse_axes(axes: str | Sequence[str]) -> tuple[str, ...]:
    words = parse_names(axes)
    parsed = tuple(axis_called(word) or "" for word in words)
    if sorted(parsed) != list(AXES):
        hint = suggestion(words[parsed.index("")], AXES) if "" in parsed else ""
        raise InputError(f"--axes takes chain, draw and parameter in the array's order, with commas.{hint}")
    return parsed


def arranged(values: np.ndarray, axes: tuple[str, ...]) -> np.ndarray:
    """A view of [chain, draw, parameter]."""
    return values.transpose([axes.index(axis) for axis in AXES])


def worked_out(values: np.ndarray, usual: tuple[str, ...], burn: int) -> tuple[np.ndarray, list[str]]:
    """A view of [chain, draw, parameter], and a note if chain and draw weren't plainly where `usual` says."""
    shape, values = values.shape, arranged(values, usual)
    chains, draws, _ = values.shape
    expected = chains <= max(draws, _FEW_CHAINS)
    if min(chains, draws) < 2 or values.dtype.kind not in "biuf":
        swap, reason = draws == 1 < chains, "since a chain has more than one draw"
    else:
        ranks = _ranks(values)
        across, along = _serial(ranks), _serial(ranks.swapaxes(0, 1))
        copies = any(
            np.array_equal(ranks[at], other) for at in range(1, len(ranks)) for other in ranks[:at][:8]
        )
        if max(across, along) > max(_SURE, 1.5 * min(across, along)):
            swap, reason = across > along, "since neighbouring draws depend on each other that way"
        elif _offsets(ranks) > _SURE and _offsets(ranks.swapaxes(0, 1)) < _SURE:
            swap, reason = False, "since the draws of a chain resemble each other that way"
        elif (burn and not expected) or (_offsets(ranks.swapaxes(0, 1)) > _SURE and not copies):
            raise InputError(
                f"The draws can't show whether this array of shape {shape} is {chains:,} chains of {draws:,} "
                f"draws, or {draws:,} of {chains:,}. Say --axes {','.join(usual)} for the first, or "
                f"--axes {','.join(_swapped(usual))} for the second (axes= in Python)."
            )
        else:
            swap, reason = not expected, "though its draws look independent either way"
    if swap:
        values, usual = values.swapaxes(0, 1), _swapped(usual)
    elif expected:
        return values, []
    return values, [
        f"The array of shape {shape} was read as [{', '.join(usual)}], {reason}. "
        "If it isn't, give --axes (axes= in Python)."
    ]


def _swapped(axes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple({"chain": "draw", "draw": "chain"}.get(axis, axis) for axis in axes)


def _ranks(values: np.ndarray) -> Array:
    """Centred ranks of the array's last corner, where warm-up is over, for a spread of its parameters."""
    corner = values[-_SLICES:, -_SLICES:, :: -(-values.shape[2] // _PARAMETERS)]
    ranks = np.empty(corner.shape)
    for at in range(corner.shape[2]):
        _, place, ties = np.unique(corner[..., at], return_inverse=True, return_counts=True)
        ranks[..., at] = (np.cumsum(ties) - ties / 2)[place].reshape(corner.shape[:2])
    return ranks - ranks.mean(axis=(0, 1))


def _serial(ranks: Array) -> float:
    """How much more alike neighbours on the first axis are than any two slices, in standard errors.

    Chains are in no order, so for them any pairs of slices would do as well as the neighbours.
    """
    slices = (ranks - ranks.mean(axis=0)).reshape(len(ranks), -1)
    likeness = slices @ slices.T
    pairs = likeness[np.triu_indices(len(slices), 1)]
    error = pairs.std() / np.sqrt(len(slices) - 1)
    return float(abs(np.diagonal(likeness, 1).mean() - pairs.mean()) / error) if error > 1e-9 else 0.0


def _offsets(ranks: Array) -> float:
    """How far the first axis's slices differ in level, in standard errors of independent draws."""
    count, length, _ = ranks.shape
    varying = ranks[..., ranks.any(axis=(0, 1))]
    if not varying.size:
        return 0.0
    ratio = np.mean(length * varying.mean(axis=1).var(axis=0, ddof=1) / varying.var(axis=(0, 1)))
    variance = 2 / (9 * (count - 1))  # of the cube root of a mean square (Wilson and Hilferty)
    return float((np.cbrt(ratio) - 1 + variance) / np.sqrt(variance))
