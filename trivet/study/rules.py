"""The usual rules of thumb, applied to the same draws for comparison."""

import numpy as np
from scipy.special import kolmogorov

from trivet.study.correct import Trial

RULES = ("2 MCSE", "3 MCSE", "0.3 SD", "rtol 0.1", "thinned KS")
_COMPARED = ("mean", "q2.5", "q97.5")


def alarms(trial: Trial, alpha: float) -> list[bool]:
    """Whether each rule fails the draws. The MCSE rules test interval ends as well as means."""
    user, other = (list(party.parameters.values()) for party in trial.result.models[0].engines.values())

    def column(rows: list, keys: tuple[str, ...]) -> np.ndarray:
        return np.array([[row[key] for key in keys] for row in rows])

    errors = tuple(f"mcse_{key}" for key in _COMPARED)
    gaps = abs(column(user, _COMPARED) - column(other, _COMPARED))
    error = np.hypot(column(user, errors), column(other, errors))
    mean, sd = column(other, ("mean", "sd")).T
    return [
        bool((gaps > 2 * error).any()),
        bool((gaps > 3 * error).any()),
        bool((gaps[:, 0] > 0.3 * sd).any()),
        bool((gaps[:, 0] > 0.1 * abs(mean)).any()),
        _thinned_ks(trial, column(user, ("ess_bulk",))[:, 0]) < alpha,
    ]


def _thinned_ks(trial: Trial, ess: np.ndarray) -> float:
    """The smallest p-value times the number of tests, on up to ten parameters thinned to their ESS."""
    draws, truth = np.concatenate(trial.chains), trial.truth()
    chances = []
    for column in range(min(truth.shape[1], 10)):
        stride = np.nan_to_num(len(draws) / ess[column], nan=1)  # a constant has no ESS
        ours = np.sort(draws[:: int(np.ceil(stride)), column])
        theirs = np.sort(truth[:, column])
        shares = [np.searchsorted(sample, ours, "right") / len(sample) for sample in (ours, theirs)]
        size = len(ours) * len(theirs) / (len(ours) + len(theirs))
        chances.append(kolmogorov(np.sqrt(size) * abs(shares[0] - shares[1]).max()))
    return min(chances) * len(chances)
