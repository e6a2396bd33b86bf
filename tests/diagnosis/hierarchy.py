"""A regression with group effects, as a plain density, and a Gibbs sampler with a switch for each slip."""

import math

import numpy as np

import trivet

_RNG = np.random.default_rng(0)
X = _RNG.standard_normal((24, 2)) @ [[1, 0.8], [0, 0.5]] + 0.3
GROUP = np.arange(24) % 4
MEMBER = np.eye(4)[GROUP]
Y = X @ [1.0, -0.5] + np.array([2.0, 3.5, 1.0, 4.0])[GROUP] + 1.5 * _RNG.standard_normal(24)
SUPPORTS = {"beta": "real[2]", "theta": "real[4]", "mu": "real", "tau": "positive", "sigma": "positive"}


def log_density(beta, theta, mu, tau, sigma):
    """tau and sigma are SDs, whose squares have inverse gamma priors."""
    residual, spread = Y - X @ beta - theta[GROUP], theta - mu
    total = -31 * math.log(sigma) - (residual @ residual + 6) / (2 * sigma**2)
    total += -13 * math.log(tau) - (spread @ spread + 20) / (2 * tau**2)
    return total - beta @ beta / 8 - (mu - 4) ** 2 / 8


DENSITY = trivet.Density(log_density, SUPPORTS, name="hierarchy")


def gibbs(slip="", chains=8, length=1000, seed=0):
    """Draws of [chain, draw, parameter]. The chains run side by side."""
    rng, draws = np.random.default_rng(seed), np.empty((length + 50, chains, 9))
    beta, theta = np.zeros((chains, 2)), np.zeros((chains, 4))
    mu, tau, sigma = np.ones((3, chains, 1))
    for row in draws:
        old_beta = beta
        covariance = np.linalg.inv(X.T @ X / sigma[..., None] ** 2 + np.eye(2) / 4)
        factor = np.linalg.cholesky(covariance).swapaxes(1, 2 if slip == "transposed" else 1)
        shift = (Y - theta[:, GROUP] * (slip != "offset")) @ X / sigma**2
        beta = (covariance @ shift[..., None] + factor @ rng.standard_normal((chains, 2, 1)))[..., 0]

        weight = 1 / tau if slip == "sd as variance" else tau**-2
        sums = (Y - (old_beta if slip == "stale" else beta) @ X.T) @ MEMBER
        precision = 6 / sigma**2 + weight
        theta = (
            np.roll(sums, slip == "index", 1) / sigma**2 + mu * weight * (slip != "group mean")
        ) / precision
        theta = theta + rng.standard_normal(theta.shape) / (
            precision if slip == "variance" else precision**0.5
        )

        prior = {"prior scale": 1 / 16, "no prior": 0}.get(slip, 1 / 4)
        precision = 4 / tau**2 + prior
        mu = (theta.sum(1, keepdims=True) / tau**2 + 4 * prior * (slip != "prior mean")) / precision
        mu = mu + rng.standard_normal(mu.shape) / precision**0.5

        rate = (((theta - mu) ** 2).sum(1, keepdims=True) + 20) / 2
        shape = 6.5 if slip == "jacobian" else 6
        tau = np.sqrt((1 / rate if slip == "rate" else rate) / rng.standard_gamma(shape, mu.shape))

        rate = (((Y - beta @ X.T - theta[:, GROUP]) ** 2).sum(1, keepdims=True) + 6) / 2
        sigma = np.sqrt(rate / rng.standard_gamma(15, mu.shape))
        row[:] = np.hstack([beta, theta, mu, tau, sigma ** (2 if slip == "reported" else 1)])
    return draws[50:].swapaxes(0, 1)
