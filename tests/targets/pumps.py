"""The pump failures of George, Makov and Smith (1993): a density, and a Gibbs sampler."""

import math

import numpy as np

import trivet

HOURS = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
FAILURES = np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22.0])
SUPPORTS = {"theta": "positive[10]", "alpha": "positive", "beta": "positive"}


def log_density(theta, alpha, beta):
    data = (FAILURES + alpha - 1) @ np.log(theta) - (HOURS + beta) @ theta
    return data + 10 * (alpha * math.log(beta) - math.lgamma(alpha)) - alpha - 0.9 * math.log(beta) - beta


DENSITY = trivet.Density(log_density, SUPPORTS, name="pumps")


def gibbs(target, samples, rng, jacobian=True):
    draws, alpha, beta = np.empty((samples + 100, 12)), 1.0, 1.0
    for row in draws:
        theta = rng.standard_gamma(FAILURES + alpha) / (HOURS + beta)
        beta = rng.standard_gamma(10 * alpha + 0.1) / (1 + theta.sum())
        slope = 10 * math.log(beta) + np.log(theta).sum() - 1
        step = 0.7 * rng.standard_normal()
        new = alpha * math.exp(step)
        gain = (new - alpha) * slope - 10 * (math.lgamma(new) - math.lgamma(alpha)) + jacobian * step
        alpha = new if -rng.standard_exponential() < gain else alpha
        row[:10], row[10], row[11] = theta, alpha, beta
    return {"theta": draws[100:, :10], "alpha": draws[100:, 10], "beta": draws[100:, 11]}
