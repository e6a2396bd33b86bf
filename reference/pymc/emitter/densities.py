"""Log probabilities that PyMC lacks. The emitter copies into a program those that it uses."""

from collections.abc import Callable
from typing import Any

import pymc as pm
import pytensor.tensor as pt


def log_phi(x: Any) -> Any:
    return pm.logcdf(pm.Normal.dist(), x)


def weibull_scale(mean: Any, shape: Any) -> Any:
    return mean / pt.exp(pt.gammaln(1 + 1 / shape))


def exgaussian_excess(y: Any, mean: Any, sigma: Any, beta: Any) -> Any:
    """The log of the chance that the normal part is below y and the sum above it: beta times the density."""
    z, ratio = (y - mean + beta) / sigma, sigma / beta
    return ratio * (ratio / 2 - z) + log_phi(z - ratio)


def exgaussian_below(y: Any, mean: Any, sigma: Any, beta: Any) -> Any:
    normal = log_phi((y - mean + beta) / sigma)
    return normal + pt.log1mexp(exgaussian_excess(y, mean, sigma, beta) - normal)


def exgaussian_above(y: Any, mean: Any, sigma: Any, beta: Any) -> Any:
    return pt.logaddexp(log_phi((mean - beta - y) / sigma), exgaussian_excess(y, mean, sigma, beta))


def beta_binomial_up_to(y: Any, trials: Any, alpha: Any, beta: Any) -> Any:
    counts = pt.arange(y.max() + 1)[:, None]
    each = pm.logp(pm.BetaBinomial.dist(n=trials, alpha=alpha, beta=beta), pt.minimum(counts, y))
    return pt.logsumexp(pt.switch(counts <= y, each, -float("inf")), axis=0)


def zero_inflated(y: Any, zi: Any, base: Any) -> Any:
    zero = pt.log(zi) + pt.softplus(pt.log(1 - zi) + pm.logp(base, 0) - pt.log(zi))
    return pt.switch(pt.eq(y, 0), zero, pt.log(1 - zi) + pm.logp(base, y))


def hurdle(y: Any, hu: Any, base: Any) -> Any:
    return pt.switch(
        pt.eq(y, 0), pt.log(hu), pt.log(1 - hu) + pm.logp(base, y) - pt.log1mexp(pm.logp(base, 0))
    )


def off_the_ends(y: Any) -> Any:
    """A branch that isn't taken must still have a gradient, so it gets a harmless value in place of 0."""
    return pt.switch(y > 0, y, 0.5)


def zero_or(y: Any, zero: Any, base: Any) -> Any:
    return pt.switch(y > 0, pt.log(1 - zero) + pm.logp(base, off_the_ends(y)), pt.log(zero))


def zero_one_or(y: Any, zoi: Any, coi: Any, base: Any) -> Any:
    which_end = y * pt.log(coi) + (1 - y) * pt.log(1 - coi)
    return zero_or(y % 1, zoi, base) + pt.eq(y % 1, 0) * which_end


def cumulative(y: Any, eta: Any, disc: Any, thresholds: Any, log_odds: Callable[[Any], Any]) -> Any:
    """F(b) - F(a) is F(b) (1 - F(a)) (1 - odds(a) / odds(b)), which has no cancellation in either tail."""
    thresholds = thresholds.ravel()
    padded = pt.concatenate([thresholds[:1] - 1, thresholds, thresholds[-1:] + 1])
    a, b = log_odds(disc * (padded[y] - eta)), log_odds(disc * (padded[y + 1] - eta))
    first, last = pt.eq(y, 0), pt.eq(y, thresholds.size)
    tails = pt.switch(last, 0, pt.softplus(-b)) + pt.switch(first, 0, pt.softplus(a))
    return pt.switch(first | last, 0, pt.log1mexp(a - b)) - tails


def between(below: list[Any], above: list[Any]) -> Any:
    """The log probability of an interval, from both tails at its two ends. It uses the smaller pair."""
    low = below[1] < above[0]
    larger, smaller = pt.switch(low, below[1], above[0]), pt.switch(low, below[0], above[1])
    return larger + pt.log1mexp(smaller - larger)


def within(x: Any, lower: float, upper: float) -> Any:
    return pt.switch(pt.all((x > lower) & (x < upper)), 0.0, -float("inf"))


def lagged(x: Any, previous: Any) -> Any:
    """x in each row's previous row, counted from 1, or 0 where it has none."""
    return pt.concatenate([pt.zeros(1), x])[previous]
