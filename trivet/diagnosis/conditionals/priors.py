"""Slips in a normal prior, which is read off the density where some scale can switch the rest off."""

from collections.abc import Iterator
from functools import partial
from itertools import pairwise

import numpy as np

from trivet.diagnosis.conditionals.slip import Slip, Trial
from trivet.diagnosis.slips import CHECK_THE_SCALE, CONFUSIONS
from trivet.engine import Array

_FACTORS = np.array([1e2, 1e3, 1e4, 1e5, 1e6, 1e7])
_MOST_SCALES, _BASES = 5, 3
_REACHES = 30, 1  # steps: far enough that a vague prior's curvature stands out, or else near, within an edge
_SETTLED = 0.01


def normal_priors(trial: Trial) -> Iterator[Slip]:
    limits = (_remainder(trial, reach) for reach in _REACHES if trial.variable.support.startswith("real"))
    if (found := next((limit for limit in limits if limit is not None), None)) is None:
        return
    means, sds = found
    subject = f"The prior on {trial.name}, {_normal(means, sds)},"
    by_step = np.zeros((2, len(trial.sweeps.columns)))
    by_step[:, trial.chosen] = found

    def slip(id: str, text: str, mean: float, power: float | None, rarity: float = 0) -> Slip:
        return Slip(id, text, partial(_other_prior, by_step, mean, power), rarity)

    if np.ptp(means) <= 5 * _SETTLED * sds.min():  # if the elements' differ, they are more likely data
        text = f"{subject} never reaches its update. Add it to the density or the full conditional."
        yield slip("prior-missing", text, 1, None)
        text = f"{subject} has lost its mean. Add the prior's mean times its precision to the conditional's."
        yield from [slip("prior-mean", text, 0, 1)] * bool(means.any())
    for power, confusion in CONFUSIONS.items():
        text = (
            f"{subject} has the wrong scale. The draws fit {_normal(means, sds**power)}, as if {confusion}. "
            f"{CHECK_THE_SCALE}"
        )
        yield slip("prior-scale", text, 1, power, 1)


def _normal(means: Array, sds: Array) -> str:
    mean, sd = (", ".join(dict.fromkeys(f"{one + 0:.3g}" for one in part)) for part in (means, sds))
    return f"normal({mean if ',' not in mean else f'[{mean}]'}, {sd if ',' not in sd else f'[{sd}]'})"


def _other_prior(by_step: Array, mean: float, power: float | None, trial: Trial) -> Array:
    means, sds = by_step[:, trial.chosen, None]
    without = trial.gains + trial.change_in(lambda x: ((x - means) / sds) ** 2 / 2)
    if power is None:
        return without
    return without - trial.change_in(lambda x: ((x - mean * means) / sds**power) ** 2 / 2)


def _remainder(trial: Trial, reach: float) -> Array | None:
    """The mean and SD of the normal that is left of each step's conditional, as scales go to 0 or ∞.

    It must be the same from every draw, or it is part of a hierarchy and no fixed prior.
    """
    stems, space = trial.sweeps.stems, trial.space
    positive = np.array([one.support.startswith("positive") for one in space.variables])
    sets = [stems == name for name in list(dict.fromkeys(stems[positive]))[:_MOST_SCALES]]
    if not sets:
        return None
    sets = [*sets, positive] if sets[1:] else sets
    factors = [np.where(one, _FACTORS[:, None] ** way, 1) for one in sets for way in (1, -1)]
    bases = trial.values[:: max(len(trial.values) // _BASES, 1), 0][:_BASES]
    values = (np.array(factors)[:, :, None] * bases).reshape(-1, *bases.shape)
    lengths = reach * trial.lengths
    gains = trial.points(values).gains(reach * trial.steps)
    precisions = -gains.sum(axis=-1) / lengths**2
    means = values[..., trial.columns] + (gains[..., 0] - gains[..., 1]) / 2 / lengths / precisions
    limits = np.stack([means, precisions**-0.5], axis=2).reshape(
        len(factors), len(_FACTORS), len(bases), 2, -1
    )
    usual = (np.median(-trial.gains.sum(axis=-1), axis=(0, 1)) / trial.lengths**2) ** -0.5
    settled = []
    for limit in limits:
        for pair in map(np.concatenate, pairwise(limit)):
            spread, (mean, sd) = np.ptp(pair, axis=0), pair[-1]
            if (spread < _SETTLED * sd).all() and (sd > 1.02 * usual).all():
                settled.append((float((spread / sd).max()), np.where(abs(mean) < _SETTLED * sd, 0, mean), sd))
    return np.array(min(settled, key=lambda one: one[0])[1:]) if settled else None
