"""Slips in the form of a conditional: a Jacobian, a weight, a scale or a Cholesky factor."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations

import numpy as np

from trivet.diagnosis.conditionals.slip import Slip, Trial
from trivet.diagnosis.slips import JACOBIAN_POWERS, jacobian_text
from trivet.engine import Array

_MOST_IN_A_BLOCK = 12
# What a normal conditional's precision becomes, as a power of the right one.
_SCALES = {
    2.0: ("its variance where its SD belongs", 0),
    0.5: ("its SD where its variance belongs", 2),
    -2.0: ("its precision where its SD belongs", 3),
    -1.0: ("its precision where its variance belongs", 3),
}


def jacobians(trial: Trial) -> Iterator[Slip]:
    if trial.variable.kind in ("interval", "simplex") and trial.jacobians.any():
        for power, rarity in JACOBIAN_POWERS.items():
            text = jacobian_text(trial.name, trial.variable, power)
            yield Slip("jacobian", text, partial(_times_jacobian, power), rarity)


def _times_jacobian(power: float, trial: Trial) -> Array:
    return trial.gains + power * trial.jacobians


def weights(trial: Trial) -> Iterator[Slip]:
    for power, what, slip in ((2, "square", "counted twice"), (0.5, "square root", "halved")):
        text = (
            f"The update of {trial.name} samples about the {what} of its conditional, as if the "
            f"log-likelihood were {slip}. Check for a missing or extra 1/2, a doubled term or repeated rows."
        )
        yield Slip("likelihood-weight", text, partial(_tempered, power), 2)


def _tempered(power: float, trial: Trial) -> Array:
    return power * (trial.gains - trial.jacobians) + trial.jacobians


def of_a_draw(trial: Trial) -> Iterator[Slip]:
    """A generator that is given the wrong argument."""
    yield from _normal_scales(trial)
    yield from _gamma_rates(trial)


def _normal_scales(trial: Trial) -> Iterator[Slip]:
    if not trial.variable.support.startswith("real"):
        return
    for power, (confusion, rarity) in _SCALES.items():
        text = (
            f"The full conditional of {trial.name} has {confusion}. Check which your normal generator takes."
        )
        yield Slip("conditional-scale", text, partial(_precision_to, power), rarity)
    whole = np.flatnonzero(trial.sweeps.stems[trial.sweeps.columns] == trial.name)
    if 1 < len(whole) == sum(trial.sweeps.stems == trial.name) <= _MOST_IN_A_BLOCK:
        for id, (how, precision) in _BLOCKS:
            text = f"{trial.name} is drawn {how}"
            yield Slip(id, text, partial(_as_a_block, precision), 1, len(whole) * (len(whole) - 1), whole)


def _precision_to(power: float, trial: Trial) -> Array:
    precision = -trial.gains.sum(axis=-1, keepdims=True) / trial.lengths[:, None] ** 2
    return trial.gains * np.where(precision > 0, precision, np.nan) ** (power - 1)


def _turned(matrix: Array) -> Array:
    """LᵀL, where the matrix is LLᵀ."""
    factor = np.linalg.cholesky(matrix)
    return factor.swapaxes(-1, -2) @ factor


_BLOCKS: tuple[tuple[str, tuple[str, Callable[[Array], Array]]], ...] = (
    (
        "cholesky-transposed",
        (
            "with the Cholesky factor of its covariance transposed. With covariance = LLᵀ, the noise is Lz. "
            "R's chol() and SciPy's cholesky() give Lᵀ, and NumPy's gives L.",
            lambda precision: np.linalg.inv(_turned(np.linalg.inv(precision))),
        ),
    ),
    (
        "cholesky-transposed",
        (
            "with the Cholesky factor of its precision transposed. With precision = LLᵀ, the noise solves "
            "Lᵀx = z. R's chol() and SciPy's cholesky() give Lᵀ, and NumPy's gives L.",
            _turned,
        ),
    ),
    (
        "conditional-scale",
        (
            "with its conditional covariance where the square root belongs. Multiply the noise by a "
            "Cholesky factor.",
            lambda precision: precision @ precision,
        ),
    ),
)


def _as_a_block(wrong: Callable[[Array], Array], trial: Trial) -> Array:
    """The right mean, with another precision. Second differences give that of a normal conditional."""
    lengths, count = trial.lengths, len(trial.lengths)
    first, second = np.array(list(combinations(range(count), 2))).T
    bends = -trial.gains.sum(axis=-1)
    both = -trial.points(trial.values).gains(trial.steps[first] + trial.steps[second]).sum(axis=-1)
    precision = bends[..., None] * np.eye(count)
    mixed = (both - bends[..., first] - bends[..., second]) / 2
    precision[..., first, second] = precision[..., second, first] = mixed
    precision /= np.outer(lengths, lengths)
    slopes = (trial.gains[..., 0] - trial.gains[..., 1]) / 2 / lengths
    try:
        other = wrong(precision)
        rises = (other @ np.linalg.solve(precision, slopes[..., None]))[..., 0] * lengths
    except np.linalg.LinAlgError:  # it is no normal
        return np.full(trial.gains.shape, np.nan)
    return rises[..., None] * [1, -1] - (np.einsum("...ii->...i", other) * lengths**2 / 2)[..., None]


def _gamma_rates(trial: Trial) -> Iterator[Slip]:
    if not trial.variable.support.startswith("positive"):
        return
    for power, drawn in {1: "{}", -1: "1/{}", -2: "1/{}^2"}.items():
        text = (
            f"The gamma draw of {drawn.format(trial.name)} is given its rate where a scale is expected, or "
            "the reverse. NumPy and SciPy take a scale, and R's rgamma() takes a rate."
        )
        yield Slip("rate-as-scale", text, partial(_rate_inverted, power))


def _rate_inverted(power: float, trial: Trial) -> Array:
    """Where t = x^power is a gamma, a step that multiplies t by r gains shape·log(r) - rate·t·(r - 1)."""
    t, growth = trial.before**power, np.expm1(power * trial.lengths[:, None] * [1, -1])
    rate = -trial.gains.sum(axis=-1, keepdims=True) / growth.sum(axis=-1, keepdims=True) / t
    return trial.gains + np.where(rate > 0, rate - 1 / rate, np.nan) * t * growth
