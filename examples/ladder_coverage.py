"""How often do each rung's 95% intervals hold the truth, and how well does each predict new rows?

Each data set has a few groups of four rows. Its group SD, its residual SD and its group effects
are drawn from the priors that it is then fitted with, so full Bayes should cover 95%.

    python examples/ladder_coverage.py --replications 1000
"""

import argparse

import numpy as np

import trivet

RUNGS = ("ml", "map", "ml2", "map2", "full")
ROWS_IN_A_GROUP = 4
PRIORS = {"sd": "normal(0, 1)", "sigma": "gamma(10, 10)"}


def replicate(groups, rng):
    """For each rung: the share of effects covered, the intervals' mean width, and held-out squared error."""
    effects = rng.normal(0, abs(rng.normal(0, 1)), groups)
    sigma = rng.gamma(10, 1 / 10)
    group = np.arange(groups).repeat(ROWS_IN_A_GROUP)
    y, held_out = rng.normal(effects[group], sigma, (2, len(group)))

    model = trivet.Model("y ~ 0 + (1 | group)", {"y": y, "group": group}, priors=PRIORS)
    names, rungs = model.groups[0].effects, trivet.ladder(model, seed=0).rungs
    scores = []
    for rung in map(rungs.get, RUNGS):
        estimates = np.array([rung.estimates[name] for name in names])
        low, high = (np.array([rung.intervals[name][end] for name in names]) for end in ("q2.5", "q97.5"))
        covered = (low <= effects) & (effects <= high)
        scores.append([covered.mean(), np.mean(high - low), np.mean((held_out - estimates[group]) ** 2)])
    return scores


def study(groups, replications, seed):
    """[replication, rung, score]"""
    rng = np.random.default_rng([seed, groups])
    return np.array([replicate(groups, rng) for _ in range(replications)])


def with_error(values, form):
    return f"{values.mean():{form}} ± {values.std(ddof=1) / np.sqrt(len(values)):{form}}"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--replications", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    print("| groups | rung | coverage | zero width | mean width | held-out MSE | less full Bayes's |")
    print("|---|---|---|---|---|---|---|")
    for groups in (5, 40):
        results = study(groups, options.replications, options.seed)
        for number, rung in enumerate(RUNGS):
            coverage, width, error = results[:, number].T
            excess = error - results[:, -1, 2]
            print(
                f"| {groups} | `{rung}` | {with_error(coverage, '.1%')} | {np.mean(width == 0):.0%} "
                f"| {width.mean():.2f} | {error.mean():.3f} | {with_error(excess, '.4f')} |"
            )
