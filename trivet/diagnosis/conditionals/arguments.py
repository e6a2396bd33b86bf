"""Slips in what an update is given: another variable left out, on the wrong scale, or one place along."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from trivet.diagnosis.conditionals.slip import Slip, Trial
from trivet.diagnosis.slips import CHECK_THE_SCALE
from trivet.engine import Array

_MOST_VARIABLES = 12
_POWERS = {0.5: "sqrt({})", 2: "{}^2", -1: "1/{}", -0.5: "1/sqrt({})", -2: "1/{}^2"}


@dataclass(frozen=True)
class Argument:
    """The gains of a conditional that sees `change` of some columns."""

    columns: np.ndarray
    change: Callable[[Array], Array]

    def applied(self, values: Array) -> Array:
        changed = values.copy()
        changed[..., self.columns] = self.change(values[..., self.columns])
        return changed

    def __call__(self, trial: Trial) -> Array:
        return gains_under([self], trial)[0]


def gains_under(arguments: Sequence[Argument], trial: Trial) -> Array:
    """For several at once, as a program is slow to start."""
    points = trial.points(np.concatenate([one.applied(trial.values) for one in arguments]))
    gains = np.where(np.isfinite(points.levels)[..., None, None], points.gains(trial.steps), np.nan)
    return gains.reshape(len(arguments), *trial.gains.shape)


def wrong_arguments(trial: Trial) -> Iterator[Slip]:
    stems, subject = trial.sweeps.stems, f"The update of {trial.name}"
    for name in _neighbours(trial):
        columns = np.flatnonzero(stems == name)
        one, own = trial.space.variables[columns[0]], name == trial.name

        def slip(id: str, text: str, change: Callable, rarity: float = 0, at: np.ndarray = columns) -> Slip:
            return Slip(id, f"{subject} {text}", Argument(at, change), rarity, 2 * len(trial.chosen) + 1)

        for shift in (-1, 1):
            fix = "Check whether it counts from 0 or from 1, and where each range stops."
            if one.kind == "integer":
                text = f"uses {name} {'+' if shift > 0 else '-'} 1 where {name} belongs."
                text = f"gives values that are one too {'low' if shift > 0 else 'high'}." if own else text
                yield slip("off-by-one", f"{text} {fix}", partial(np.add, shift))
            if len(columns) > 2 and len(one.shape) < 2:
                near = f"{name}[i {'+' if shift < 0 else '-'} 1]"
                if own:
                    yield from _shifted(
                        trial, columns, shift, f"{subject}[i] samples the conditional of {near}."
                    )
                    continue
                text = f"uses {near} where {name}[i] belongs. {fix}"
                rolled = slip("off-by-one", text, partial(np.roll, shift=shift, axis=-1), 1)
                yield replace(
                    rolled, steps=_inner(trial) if sum(stems == trial.name) == len(columns) else None
                )
        if own:
            continue
        if one.support.startswith("real"):
            left_out = slip("prior-mean", "", np.zeros_like)
            if _pulls(trial, columns):
                text = f"{subject} leaves out {name}, as if its prior were centred on 0. Add that mean."
                yield replace(left_out, text=text)
            else:
                text = (
                    f"{subject} leaves out {name}. Subtract its term from the response first, as an offset."
                )
                yield replace(left_out, id="offset-missing", text=text)
        elif one.kind != "integer" and one.lower < 0 < one.upper:
            yield replace(slip("", f"leaves out {name}, as if that were 0.", np.zeros_like), id=None)
        for power, formula in _POWERS.items() if one.support.startswith("positive") else ():
            text, change = f"uses {formula.format(name)} where {name} belongs.", partial(_raised, power)
            if power == -1 and trial.variable.support.startswith("positive"):
                yield slip("rate-as-scale", f"{text} Check whether it is a rate or a scale.", change, 1)
            else:
                yield slip("prior-scale", f"{text} {CHECK_THE_SCALE}", change, 1)


def _raised(power: float, values: Array) -> Array:
    return values**power


def _inner(trial: Trial) -> np.ndarray:
    """The steps of an array, but for its ends: code that is off by one does something else there."""
    own = np.flatnonzero(trial.sweeps.stems == trial.name)
    return trial.chosen[np.isin(trial.columns, own[1:-1])]


def _shifted(trial: Trial, columns: np.ndarray, shift: int, text: str) -> Iterator[Slip]:
    def gains(trial: Trial) -> Array:
        points = trial.points(
            Argument(columns, partial(np.roll, shift=-shift, axis=-1)).applied(trial.values)
        )
        found = points.gains(np.roll(trial.steps, -shift, axis=1))
        return np.where(np.isfinite(points.levels)[..., None, None], found, np.nan)

    text += " Check the index of its data."
    yield Slip("off-by-one", text, gains, 1, 2 * len(trial.chosen) + 1, _inner(trial))


def _links(trial: Trial) -> Array:
    """The partial correlations of the worst column with each one that is tested."""
    sweeps = trial.sweeps
    correlation = sweeps.scale.correlations(sweeps.columns, sweeps.columns)
    precision = np.linalg.inv(correlation + 1e-6 * np.eye(len(correlation)))
    return -precision[trial.chosen[0]] / np.sqrt(precision.diagonal() * precision.diagonal()[trial.chosen[0]])


def _neighbours(trial: Trial) -> list[str]:
    """The variables that it most depends on."""
    names = trial.sweeps.stems[trial.sweeps.columns][np.argsort(-abs(_links(trial)))]
    return list(dict.fromkeys(names.tolist()))[:_MOST_VARIABLES]


def _pulls(trial: Trial, columns: np.ndarray) -> bool:
    """A prior's mean draws a variable towards itself. Another term of the same predictor pushes it away."""
    links = _links(trial)[np.isin(trial.sweeps.columns, columns)]
    return bool(links[abs(links).argmax()] > 0)
