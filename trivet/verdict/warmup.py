"""Find warm-up left in the draws. It inflates its own Monte Carlo error, so the other tests miss it."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from scipy.special import chdtrc

from trivet.engine import Array
from trivet.verdict.mixing import effective_size

_LATE_DRAWS = 4000  # enough to show where the chains settle
_LATE_ESS = 50  # with fewer, they can't be said to have settled
_TAIL = 0.05
_MATERIAL = 3  # Monte Carlo errors
_MOST_STARTS = 16  # many more would be known better than the late draws that they are held against
_COLUMNS_AT_ONCE = 200


@dataclass(frozen=True)
class Transient:
    """Chains that start far from where they settle."""

    parameter: str
    chance: float  # of such starts in chains that have settled, allowing for the number of parameters
    distance: float  # of the furthest start, in SDs of the late draws
    burn: int  # draws to drop from each chain
    material: bool  # whether keeping them moves the posterior by more than Monte Carlo error


def find_transient(names: Sequence[str], chains: Sequence[Array]) -> Transient | None:
    """The clearest sign of warm-up in chains of [draw, name], if there is any."""
    count = sum(map(len, chains))
    stride = max(1, count // (2 * _LATE_DRAWS))
    late_chains = [chain[len(chain) // 2 :: stride] for chain in chains]
    if sum(map(len, late_chains)) < _LATE_ESS or min(map(len, chains)) < 2:
        return None
    firsts = np.array([chain[0] for chain in chains[:: ceil(len(chains) / _MOST_STARTS)]])
    centre, chances = np.empty((2, len(names)))
    for start in range(0, len(names), _COLUMNS_AT_ONCE):
        some = slice(start, start + _COLUMNS_AT_ONCE)
        late = np.concatenate([chain[:, some] for chain in late_chains])
        centre[some] = np.median(late, axis=0)
        logs = _log_chance(abs(firsts[:, some] - centre[some]), np.sort(abs(late - centre[some]), axis=0))
        chances[some] = len(names) * chdtrc(2 * len(firsts), -2 * logs.sum(axis=0))  # Fisher's method

    found = []
    for column in np.argsort(chances)[:10]:
        if chances[column] > 0.01:
            break
        if not (sd := np.concatenate([chain[:, column] for chain in late_chains]).std()):
            continue
        ess = effective_size([chain[:, [column]] for chain in late_chains])[0]
        if ess < _LATE_ESS:
            continue
        series = [(chain[:, column] - centre[column]) / sd for chain in chains]
        # A chain has arrived once it first crosses the late draws' centre.
        arrivals = [int(np.argmax(np.append(one * one[0] <= 0, True))) for one in series]
        everything = np.concatenate(series)
        rest = np.concatenate([one[arrival:] for one, arrival in zip(series, arrivals, strict=True)])
        if len(rest) < count / 2:
            continue
        effect = max(abs(everything.mean() - rest.mean()), abs(np.log(everything.std() / rest.std())))
        rest_ess = effective_size([one[len(one) // 2 :, None] for one in series])[0] * 2
        material = bool(effect > _MATERIAL / np.sqrt(rest_ess))
        distance = float(abs(firsts[:, column] - centre[column]).max() / sd)
        burn = min(_round_up(max(arrivals)), 3 * min(map(len, chains)) // 4)
        found.append(Transient(names[column], float(chances[column]), distance, burn, material))
    return min(found, key=lambda transient: (not transient.material, transient.chance), default=None)


def _log_chance(distances: Array, late: Array) -> Array:
    """The log chance of a draw as far out as each of [chain, name], given the sorted late distances.

    Beyond the draws the tail is taken to be Pareto, and somewhat heavier than Hill's estimate
    says, so that a heavy-tailed posterior isn't mistaken for warm-up.
    """
    seen = (late[None] >= distances[:, None]).mean(axis=1)
    tail = late[int(len(late) * (1 - _TAIL)) :]
    with np.errstate(divide="ignore", invalid="ignore"):
        index = np.minimum(0.8 / np.log(tail / tail[0]).mean(axis=0), 5)
        beyond = np.log(_TAIL) - index * np.log(np.maximum(distances / tail[0], 1))
        return np.where(tail[0] > 0, np.maximum(beyond, np.log(seen)), 0)


def _round_up(arrival: int) -> int:
    """Twice the slowest arrival, to one significant figure."""
    unit = 10 ** max(len(str(2 * arrival)) - 1, 1)
    return (2 * arrival // unit + 1) * unit
