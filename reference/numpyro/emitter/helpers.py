"""What NumPyro lacks. Nothing imports this file: the emitter copies into a program what it uses."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from jax.nn import softplus
from jax.scipy.special import log_ndtr, logsumexp


def bounded(name: str, prior: Any, lower: float = -np.inf, upper: float = np.inf) -> Any:
    """A number whose prior is cut to these bounds. A prior of None is flat."""
    support = {
        (False, False): dist.constraints.real,
        (True, False): dist.constraints.greater_than(lower),
        (False, True): dist.constraints.less_than(upper),
        (True, True): dist.constraints.interval(lower, upper),
    }[lower > -np.inf, upper < np.inf]
    value = numpyro.sample(name, dist.ImproperUniform(support, (), ()))
    if prior is not None:
        numpyro.factor(f"prior_{name}", prior.log_prob(value))
    return value


def standard_normals(name: str, *shape: int) -> Any:
    return numpyro.sample(name, dist.Normal().expand(shape).to_event(len(shape)))


def lagged(x: Any, previous: np.ndarray) -> Any:
    """x in each row's previous row, counted from 1, or 0 where it has none."""
    return jnp.pad(x, (1, 0))[previous]


def stationary_series(z: Any, ar: Any, previous: np.ndarray, order: np.ndarray) -> Any:
    """AR(1) errors with the innovations z. `order` lists the rows by series and time."""
    from jax.lax import scan

    first = previous[order] == 0
    steps = jnp.where(first, 0, ar), z * jnp.where(first, (1 - ar**2) ** -0.5, 1)
    return scan(lambda last, step: (step[0] * last + step[1],) * 2, 0.0, steps)[1][np.argsort(order)]


def log1mexp(x: Any) -> Any:
    far = x < -1
    return jnp.where(far, jnp.log1p(-jnp.exp(jnp.where(far, x, -1))), jnp.log(-jnp.expm1(x)))


def log_minus(larger: Any, smaller: Any) -> Any:
    return larger + log1mexp(smaller - larger)


def exgaussian_gap(y: Any, mean: Any, sigma: Any, beta: Any) -> Any:
    """The log of the normal part's CDF less the sum's, which is beta times the density."""
    z = (y - mean + beta) / sigma
    return log_ndtr(z - sigma / beta) + sigma / beta * (sigma / beta / 2 - z)


def inverse_gaussian_below(y: Any, mu: Any, shape: Any) -> Any:
    root = jnp.sqrt(shape / y)
    return jnp.logaddexp(log_ndtr(root * (y / mu - 1)), 2 * shape / mu + log_ndtr(-root * (y / mu + 1)))


def summed_up_to(y: np.ndarray, counts: Any) -> Any:
    each = np.arange(y.max() + 1)[:, None]
    return logsumexp(counts.log_prob(np.minimum(each, y)), axis=0, where=each <= y)


def inflated(y: Any, logit_zi: Any, base: Any) -> Any:
    return jnp.where(y == 0, jnp.logaddexp(logit_zi, base.log_prob(y)), base.log_prob(y)) - softplus(logit_zi)


def hurdle(y: Any, logit_hu: Any, base: Any) -> Any:
    return jnp.where(y == 0, logit_hu, base.log_prob(y) - log1mexp(base.log_prob(0))) - softplus(logit_hu)


def where_positive(y: Any, function: Callable) -> Any:
    """0 elsewhere. The function never sees a y of 0, where it would have no gradient."""
    return jnp.where(y > 0, function(np.where(y > 0, y, 0.5)), 0)


def zero_or(y: Any, logit_zero: Any, base: Any) -> Any:
    return where_positive(y, base.log_prob) + (y == 0) * logit_zero - softplus(logit_zero)


def ordinal(y: np.ndarray, logits: Any) -> Any:
    """From the logits [row, threshold] of P(Y <= k), in a form that has no cancellation in either tail."""
    padded = jnp.column_stack([logits[:, 0] - 1, logits, logits[:, -1] + 1])
    a, b = padded[np.arange(len(y)), y], padded[np.arange(len(y)), y + 1]
    has_a, has_b = y > 0, y < logits.shape[1]
    return (has_a & has_b) * log1mexp(a - b) - has_a * softplus(a) - has_b * softplus(-b)


def in_rows(rows: np.ndarray, function: Callable, y: np.ndarray, parameters: dict) -> Any:
    """A function of y and the parameters in some rows, and 0 in the others."""
    if not rows.any():
        return jnp.zeros(len(y))
    picked = {name: x[rows] if jnp.ndim(x) else x for name, x in parameters.items()}
    return jnp.zeros(len(y)).at[np.flatnonzero(rows)].set(function(y[rows], **picked))


def log_chance(low: Any, high: Any, below: Callable, above: Callable, parameters: dict) -> Any:
    """Each row's log P(low < Y <= high)."""
    has_low, has_high = low > -np.inf, high < parameters.get("trials", np.inf)
    total = in_rows(has_low & ~has_high, above, low, parameters)
    total += in_rows(has_high & ~has_low, below, high, parameters)
    if (both := has_low & has_high).any():
        a, b, c, d = (in_rows(both, f, y, parameters)[both] for f in (below, above) for y in (low, high))
        lower_tail = b < c  # the difference is taken in the smaller tail
        total = total.at[np.flatnonzero(both)].set(
            log_minus(jnp.where(lower_tail, b, c), jnp.where(lower_tail, a, d))
        )
    return total
