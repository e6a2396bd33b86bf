"""A mean and an SD from six rows, and a Metropolis-within-Gibbs sampler for them that can be broken."""

from math import exp, log, sqrt

import numpy as np

import trivet

PRIORS = {"b": "normal(0, 1)", "sigma": "gamma(3, 3)"}
MODEL = trivet.Model("y ~ 0 + Intercept", {"y": [0.3, -1.2, 0.8, 2.1, -0.4, 0.9]}, priors=PRIORS)


def draw_mean(y, sigma, noise, width=1.0):
    variance = 1 / (1 + len(y) / sigma**2)
    return variance * sum(y) / sigma**2 + width * sqrt(variance) * noise


def walk_sigma(y, mean, sigma, noise, chance, jacobian=True, stride=0.7):
    squares = sum((value - mean) ** 2 for value in y)

    def log_density(s):
        return (2 + jacobian - len(y)) * log(s) - 3 * s - squares / (2 * s * s)

    proposal = sigma * exp(stride * noise)
    return proposal if log(chance) < log_density(proposal) - log_density(sigma) else sigma


def sampler(width=1.0, warmup=40, **walk):
    def sample(model, samples, rng):
        y, sigma, draws = model.y.tolist(), 1.0, []
        noise, chance = rng.standard_normal((warmup + samples, 2)), rng.random(warmup + samples)
        for (first, second), uniform in zip(noise.tolist(), chance.tolist(), strict=True):
            mean = draw_mean(y, sigma, first, width)
            sigma = walk_sigma(y, mean, sigma, second, uniform, **walk)
            draws.append((mean, sigma))
        return np.array(draws[warmup:])

    return sample


def without_jacobian(model, samples, rng):
    return sampler(jacobian=False)(model, samples, rng)
