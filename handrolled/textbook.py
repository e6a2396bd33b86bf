"""The sampler that students write for a linear regression: Gibbs for each coefficient, Metropolis for σ."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from trivet.engine import Array, Run
from trivet.errors import UnsupportedModelError
from trivet.model import Feature, Model
from trivet.system.runtime import serial_blas

from .chains import generator, installed_versions, run_chains
from .coverage import require_covered
from .design import column_centres, has_normal_rows, uncentring
from .jit import kernel
from .priors import tabulate
from .updates.one_coefficient import draw_each_coefficient
from .updates.scaled_proposal import step_sigma

USUAL_WARMUP = 2000


@kernel
def _sweeps(
    sums: Array,
    rows: int,
    priors: Array,
    half_normal: bool,
    state: Array,
    rng: Generator,
    draws: Array,
) -> None:
    """`sums` is [X y]ᵀ[X y]. `priors`, `state` and each of `draws` hold the coefficients and then σ."""
    k = len(state) - 1
    beta, xy = state[:k], sums[k]
    for draw in draws:
        draw_each_coefficient(beta, state[k], sums, xy, priors, rng)
        squares = sums[k, k]
        for i in range(k):
            squares -= 2 * beta[i] * xy[i]
            for j in range(k):
                squares += beta[i] * beta[j] * sums[i, j]
        state[k] = step_sigma(state[k], squares, rows, priors[k:], half_normal, rng)
        for j in range(k + 1):
            draw[j] = state[j]


class Textbook:
    """Every parameter starts at 1, and σ is proposed from a half-Cauchy whose scale is the current σ."""

    half_normal = False
    installed_versions = staticmethod(installed_versions)

    def __init__(self, model: Model) -> None:
        require_covered(model)
        _require_plain_regression(model)
        self.parameters = model.parameters
        self.versions = installed_versions()
        centres = column_centres(model)
        columns = np.column_stack(
            [model.X - centres, model.y - (0 if model.offset is None else model.offset)]
        )
        with serial_blas():
            sums = columns.T @ columns
        priors = tabulate([*model.coefficient_priors, model.priors["sigma"]])
        self._sweeps = partial(_sweeps, sums, len(columns), priors, self.half_normal)
        self._intercept = uncentring(centres)[0] if model.centred else None
        self.sample([0], 1, 0)  # compiles or loads the kernel

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        warmup = USUAL_WARMUP if warmup is None else warmup
        width = len(self.parameters)
        chains = [partial(self._sweeps, np.ones(width), generator(seed)) for seed in seeds]
        draws = run_chains(chains, warmup + samples, width, cost=100 + 2 * width**2)
        moved = np.diff(draws[..., -1], prepend=1) != 0
        if self._intercept is not None:
            draws[..., 0] = np.einsum("cdk,k->cd", draws[..., :-1], self._intercept)
        return Run(draws[:, warmup:], draws[:, :warmup], {"sigma": float(moved[:, warmup:].mean())})


class TextbookHalfNormal(Textbook):
    """As `Textbook`, but σ is proposed from a half-normal whose mean is the current σ."""

    half_normal = True


def _require_plain_regression(model: Model) -> None:
    model.require_features({Feature.TRANSFORMED_PRIOR}, "The textbook engine")
    if not has_normal_rows(model) or model.groups or model.hyperscales or model.se is not None:
        raise UnsupportedModelError(
            "The textbook samplers fit only Gaussian regressions without group terms, se() or a learnt "
            "prior scale. The engine 'handrolled' fits this model."
        )
    if "sigma" not in model.parameters:
        raise UnsupportedModelError("The textbook samplers need a sigma that isn't constant.")
    for name, prior in zip(model.coefficients, model.coefficient_priors, strict=True):
        if prior.kind not in ("normal", "flat"):
            raise UnsupportedModelError(
                f"The textbook samplers need normal or flat priors on the coefficients, but {name} has "
                f"{prior}. Give it a normal prior, or use the engine 'handrolled'."
            )
