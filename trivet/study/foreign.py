"""Right draws in the forms that other software hands over. Each is {name: [chain, draw, ...]}."""

from collections.abc import Callable, Sequence

import numpy as np

from trivet.engine import Array
from trivet.errors import InputError
from trivet.study import walks
from trivet.study.posteriors import Named, Posterior, draw, normals

type Form = Callable[[Posterior, np.random.Generator], Named]


def require_emcee() -> None:
    try:
        import emcee  # noqa: F401
    except ImportError:
        raise InputError("The study runs emcee. Install it with `pip install emcee`.") from None


def _one_of[Choice](rng: np.random.Generator, choices: Sequence[Choice]) -> Choice:
    return choices[int(rng.integers(len(choices)))]


def _one_chain(posterior: Posterior, rows: Array) -> Named:
    return posterior.of(rows.T[:, None])


def chains(posterior: Posterior, rng: np.random.Generator) -> Named:
    return draw(posterior, 4, 2000, _one_of(rng, [0, 0.5, 0.8]), rng)


def walkers(size: int, count: int, steps: int, rng: np.random.Generator) -> Array:
    """Real emcee's [step, walker, normal], started in the posterior."""
    import emcee

    sampler = emcee.EnsembleSampler(count, size, lambda x: -(x * x).sum(axis=1) / 2, vectorize=True)
    state = np.random.RandomState(rng.integers(2**31)).get_state()
    sampler.run_mcmc(emcee.State(rng.standard_normal((count, size)), random_state=state), steps)
    return sampler.get_chain()


def flat_emcee(posterior: Posterior, rng: np.random.Generator) -> Named:
    """As get_chain(flat=True) orders them."""
    steps = walkers(posterior.normals, _one_of(rng, [16, 32, 64, 200]), _one_of(rng, range(200, 501)), rng)
    return _one_chain(posterior, steps.reshape(-1, posterior.normals))


def interleaved(posterior: Posterior, rng: np.random.Generator) -> Named:
    """A few chains, stored a draw of each at a time."""
    z = normals(posterior.normals, _one_of(rng, range(2, 9)), 2000, _one_of(rng, [-0.4, 0.3, 0.9, 0.98]), rng)
    return _one_chain(posterior, z.T.reshape(-1, posterior.normals))


def particles(posterior: Posterior, rng: np.random.Generator) -> Named:
    """Importance resampling, from a wider normal."""
    count, width = _one_of(rng, [200, 1000, 4000]), rng.uniform(1.1, 1.6)
    proposed = width * rng.standard_normal((count, posterior.normals))
    weights = np.exp(-(proposed**2).sum(axis=1) * (1 - width**-2) / 2)
    return _one_chain(posterior, proposed[rng.choice(count, 4000, p=weights / weights.sum())])


def shuffled(posterior: Posterior, rng: np.random.Generator) -> Named:
    """As rstan::extract() gives them: each chain shuffled, and then all joined."""
    return {
        name: draws.reshape(1, -1, *draws.shape[2:])
        for name, draws in shuffled_chains(posterior, rng).items()
    }


def shuffled_chains(posterior: Posterior, rng: np.random.Generator) -> Named:
    z = normals(posterior.normals, 4, _one_of(rng, [1000, 5000]), _one_of(rng, [0.3, 0.8, 0.9]), rng)
    return posterior.of(z[..., rng.permutation(z.shape[-1])])


def shuffled_metropolis(posterior: Posterior, rng: np.random.Generator) -> Named:
    walked = [walks.walk(["normal"], 1, 20_000, rng)["normal"][0] for _ in range(posterior.normals)]
    return _one_chain(posterior, rng.permutation(np.column_stack(walked)))


def short_chains(posterior: Posterior, rng: np.random.Generator) -> Named:
    count, length = _one_of(rng, [(1000, 20), (4000, 3), (200, 50), (64, 100)])
    return draw(posterior, count, length, _one_of(rng, [0.5, 0.8]), rng)


def to_digits(values: Array, digits: int) -> Array:
    """What "%.{digits}g" keeps."""
    scale = 10.0 ** (digits - 1 - np.floor(np.log10(np.maximum(abs(values), 1e-200))))
    return np.rint(values * scale) / scale


def rounded(posterior: Posterior, rng: np.random.Generator) -> Named:
    ways: list[Callable[[Array], Array]] = [
        lambda values: np.round(values, 1),
        lambda values: np.round(values, 2),
        lambda values: to_digits(values, 2),
        lambda values: to_digits(values, 3),
        lambda values: values.astype(np.float32),
    ]
    way = _one_of(rng, ways)
    return {name: way(values) for name, values in draw(posterior, 4, 10_000, 0, rng).items()}


def other_labels(posterior: Posterior, rng: np.random.Generator) -> Named:
    """A mixture's components, numbered anew in all the chains, in each, or every few hundred draws."""
    draws = chains(posterior, rng)
    stretch = _one_of(rng, [8000, 2000, 250])
    orders = rng.permuted(np.tile(np.arange(3), (8000 // stretch, 1)), axis=1)
    orders = np.repeat(orders, stretch, axis=0).reshape(4, 2000, 3)
    return {name: np.take_along_axis(values, orders, axis=-1) for name, values in draws.items()}
