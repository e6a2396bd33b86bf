"""An autoregression that is seen with noise. Its states are drawn by forward filtering, backward sampling."""

import math

import numpy as np

from .case import Case, Fault, compiled

Y = np.array([0.4, 1.9, 2.6, 1.1, 1.8, -0.3, -1.7, -0.9, -2.4, -0.6, 0.8, 0.2])
STEPS = len(Y)


@compiled
def innovations(x, phi):
    total = x[0] ** 2
    for t in range(1, STEPS):
        total += (x[t] - phi * x[t - 1]) ** 2
    return total


@compiled
def log_density(x, phi, q, r):
    total = -(STEPS / 2 + 5) * math.log(q * r) - (3 + innovations(x, phi) / 2) / q
    return total - (2 + ((Y - x) ** 2).sum() / 2) / r


@compiled
def sweeps(draws, rng, slip):
    phi, q, r = 0.5, 1.0, 0.5
    means, variances, x = np.zeros(STEPS), np.zeros(STEPS), np.zeros(STEPS)
    for row in draws:
        ahead, spread = 0.0, q
        for t in range(STEPS):
            gain = spread / (spread + r)
            means[t], variances[t] = ahead + gain * (Y[t] - ahead), gain * r
            ahead, spread = phi * means[t], phi**2 * variances[t] + q
        for t in range(STEPS - 1, -1, -1):
            mean, variance = means[t], variances[t]
            if t < STEPS - 1:
                gain = phi * variance / (phi**2 * variance + q)
                mean += gain * (x[t + 1] - phi * mean)
                variance *= 1 - gain * phi
            x[t] = mean + variance ** (0.5 + slip[0] / 2) * rng.standard_normal()
        for _ in range(3):
            new = math.tanh(math.atanh(phi) + 0.7 * rng.standard_normal())
            gain = (innovations(x, phi) - innovations(x, new)) / (2 * q)
            gain += (1 - slip[1]) * math.log((1 - new**2) / (1 - phi**2))
            phi = new if abs(new) < 1 - 1e-12 and -rng.standard_exponential() < gain else phi
        q = (3 + innovations(x, phi * (1 - slip[2])) / 2) / rng.standard_gamma(STEPS / 2 + 4)
        r = (2 + ((Y - x) ** 2).sum() / 2) / rng.standard_gamma(STEPS / 2 + 4)
        row[:STEPS], row[STEPS], row[STEPS + 1], row[STEPS + 2] = x, phi, q, r


CASE = Case(
    "state space",
    log_density,
    {"x": f"real[{STEPS}]", "phi": "interval(-1, 1)", "q": "positive", "r": "positive"},
    sweeps,
    (
        Fault("the backward pass's variance as its SD", "x"),
        Fault("no Jacobian", "phi", "jacobian"),
        Fault("phi left out of the innovations", "q"),
    ),
)
