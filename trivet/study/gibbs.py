"""A Metropolis-within-Gibbs sampler for linear regression, with a switch for each style and each fault."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numba
import numpy as np

from trivet import distributions
from trivet.engine import Array
from trivet.model import Model

# Proposals for sigma.
FROM_LIKELIHOOD, HALF_CAUCHY, HALF_NORMAL, LOG_WALK = range(4)


class Switches(NamedTuple):
    """The defaults give a correct sampler that mixes well."""

    proposal: int = FROM_LIKELIHOOD
    sigma_steps: int = 1
    mismatch: float = 0.0  # of the proposal from the likelihood, in SDs of sigma
    overrelax: float = 0.0  # near -1 for antithetic draws (Adler, 1981)
    random_scan: bool = False
    walk: bool = False  # random-walk Metropolis for the coefficients, on a density without its constant
    thin: int = 1
    # Faults.
    no_correction: bool = False
    correction_scale: float = 1.0
    variance_as_sd: bool = False
    stale: bool = False
    dropped_square: bool = False
    rate_as_scale: bool = False
    drop_rejections: bool = False


@dataclass(frozen=True)
class Gibbs:
    """A user's sampler, for normal priors on the coefficients and a half-Cauchy or gamma one on sigma."""

    switches: Switches = Switches()  # noqa: RUF009 - a named tuple is immutable
    burn: int = 500
    start: float = 0.0  # how far sigma starts from the data's, in SDs, by way of the first coefficient
    own_seed: int | None = None
    misread: Callable[[Model], Model] | None = None  # the model that it really fits
    report: Callable[[Array], Array] | None = None  # what it does to its draws before returning them

    def __call__(self, model: Model, samples: int, rng: np.random.Generator) -> Array:
        model = self.misread(model) if self.misread else model
        rng = rng if self.own_seed is None else np.random.default_rng(self.own_seed)
        priors = model.coefficient_priors
        seen = distributions.to_prior_basis(model, np.eye(len(priors))).T
        weights = np.array([prior.scale**-2 for prior in priors])
        precision = seen.T @ (weights[:, None] * seen)
        shift = seen.T @ (weights * [prior.loc for prior in priors])
        gram, projected = model.X.T @ model.X, model.X.T @ model.y
        prior = model.priors["sigma"]
        # The log prior of sigma is a·log(sigma) - b·sigma - log(1 + (sigma / c)²).
        terms = (
            (prior.args[0] - 1, prior.args[1], np.inf) if prior.kind == "gamma" else (0.0, 0.0, prior.scale)
        )

        sigma = float(model.y.std())
        for _ in range(2):
            beta = np.linalg.solve(gram / sigma**2 + precision, projected / sigma**2 + shift)
            sigma = float(np.sqrt(np.mean((model.y - model.X @ beta) ** 2)))
        beta[0] += self.start * sigma / np.sqrt(gram[0, 0])
        sums = gram, projected, float(model.y @ model.y), len(model.y)
        draws = _run(self.switches, *sums, precision, shift, terms, beta, sigma, self.burn + samples, rng)
        return self.report(draws[self.burn :]) if self.report else draws[self.burn :]


@numba.njit(error_model="numpy")
def _run(
    on: Switches,
    gram: Array,
    projected: Array,
    total: float,
    rows: int,
    precision: Array,
    shift: Array,
    terms: tuple[float, float, float],
    beta: Array,
    sigma: float,
    count: int,
    rng: np.random.Generator,
) -> Array:
    size = len(beta)
    draws = np.empty((count, size + 1))
    source = beta.copy() if on.stale else beta
    for kept in range(count):
        for column in range(size):
            draws[kept, column] = beta[column]
        draws[kept, size] = sigma
        for _ in range(on.thin):
            for column in range(size):
                source[column] = beta[column]
            noise = 1 / (sigma * sigma)
            for turn in range(size):
                j = int(rng.random() * size) if on.random_scan else turn
                diagonal = gram[j, j] * noise + precision[j, j]
                slope = projected[j] * noise + shift[j]
                for other in range(size):
                    slope -= (gram[j, other] * noise + precision[j, other]) * source[other]
                mean, sd = source[j] + slope / diagonal, 1 / np.sqrt(diagonal)
                shock = rng.standard_normal() * (sd * sd if on.variance_as_sd else sd)
                if not on.walk:
                    beta[j] = mean + on.overrelax * (beta[j] - mean) + np.sqrt(1 - on.overrelax**2) * shock
                elif (
                    (beta[j] + 2.4 * shock - mean) ** 2 - (beta[j] - mean) ** 2
                ) * diagonal / 2 < rng.exponential():
                    beta[j] += 2.4 * shock

            squares = total
            for j in range(size):
                squares -= 2 * beta[j] * projected[j]
                for other in range(size):
                    squares += beta[j] * gram[j, other] * beta[other]
            if on.dropped_square:
                squares += (beta[-1] - beta[-1] ** 2) * gram[-1, -1]

            steps = 0
            while steps < on.sigma_steps:
                if on.proposal == FROM_LIKELIHOOD:
                    rate = squares / 2 * (1 + on.mismatch * np.sqrt(2 / rows))
                    new = np.sqrt((1 / rate if on.rate_as_scale else rate) / rng.standard_gamma(rows / 2))
                    correction = (rows + 1) * np.log(new / sigma) + rate * (1 / new**2 - 1 / sigma**2)
                elif on.proposal == HALF_NORMAL:  # whose mean is the current sigma
                    new = sigma * np.sqrt(np.pi / 2) * abs(rng.standard_normal())
                    squared = (new / sigma) ** 2
                    correction = np.log(sigma / new) + (squared - 1 / squared) / (
                        np.pi * on.correction_scale**2
                    )
                else:
                    wide = on.proposal == HALF_CAUCHY
                    new = sigma * (
                        abs(rng.standard_cauchy()) if wide else np.exp(rng.normal(0, 1.7 / rows**0.5))
                    )
                    correction = np.log(new / sigma)
                ratio = (
                    (terms[0] - rows) * np.log(new / sigma)
                    - squares / 2 * (1 / new**2 - 1 / sigma**2)
                    - terms[1] * (new - sigma)
                    - np.log((1 + (new / terms[2]) ** 2) / (1 + (sigma / terms[2]) ** 2))
                )
                accepted = -rng.exponential() < ratio + (0.0 if on.no_correction else correction)
                sigma = new if accepted else sigma
                steps += accepted or not on.drop_rejections
    return draws
