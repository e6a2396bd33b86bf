"""Metropolis-within-Gibbs for a linear regression with normal(0, 3) coefficients and a half-Cauchy sigma.

As a function:  trivet check MODEL.toml --sampler gibbs.py:sample
As a program:   trivet check MODEL.toml --command 'python gibbs.py {seed} {samples} {out} {data}'
"""

import csv
import sys
from pathlib import Path

import numpy as np

PRIOR_SD = 3.0
SIGMA_SCALE = 2.5
WARMUP = 100


def gibbs(X, y, samples, rng):
    """A matrix with a row for each draw: the coefficients, then sigma."""
    rows, columns = X.shape
    XtX, Xty = X.T @ X, X.T @ y
    prior_precision = np.eye(columns) / PRIOR_SD**2
    sigma = y.std()
    draws = np.empty((WARMUP + samples, columns + 1))
    for draw in draws:
        # The coefficients given sigma are normal.
        root = np.linalg.cholesky(XtX / sigma**2 + prior_precision)
        beta = np.linalg.solve(root.T, np.linalg.solve(root, Xty / sigma**2) + rng.standard_normal(columns))
        # Sigma is proposed from its likelihood, so only its prior is left in the acceptance ratio.
        residuals = y - X @ beta
        proposal = np.sqrt(residuals @ residuals / rng.chisquare(rows - 1))
        if rng.random() < (SIGMA_SCALE**2 + sigma**2) / (SIGMA_SCALE**2 + proposal**2):
            sigma = proposal
        draw[:-1], draw[-1] = beta, sigma
    return draws[WARMUP:]


def sample(model, samples, rng):
    return gibbs(model.X, model.y, samples, rng)


def main(seed, samples, out, data):
    with Path(data).open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    table = np.array(rows, dtype=float)  # y, then a column for each coefficient
    draws = gibbs(table[:, 1:], table[:, 0], int(samples), np.random.default_rng(int(seed)))
    with Path(out).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([[*header[1:], "sigma"], *draws.tolist()])


if __name__ == "__main__":
    main(*sys.argv[1:])
