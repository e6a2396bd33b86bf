"""Faults in a Gibbs update have no density to reweight to, so many faulty chains are run at once."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from trivet import distributions
from trivet.diagnosis.hypothesis import Hypothesis
from trivet.engine import Array
from trivet.model import Model
from trivet.names import stem

_MOST_COLUMNS, _MOST_ROWS, _SINGLY = 120, 200_000, 12
_CHAINS, _BURN = 400, 100
_NEARLY_NORMAL = ("flat", "normal", "student_t", "cauchy")
_FACTORS = {"covariance": "is Lz", "precision": "solves Lᵀx = z"}
_SCALE_FIX = "Pass its square root: a normal generator takes the SD."


@dataclass(frozen=True)
class Slip:
    """How the sweep goes wrong."""

    squared: range = range(0)  # the columns drawn with their conditional variance as the SD
    stale: bool = False  # whether every column sees the last sweep's values
    blocked: bool = False  # whether all are drawn at once, with the covariance as its own factor
    turned: str = ""  # or else with the Cholesky factor of their "covariance" or "precision" transposed
    centred: bool = False  # whether the sampler works with centred predictors
    unsquared: int | None = None  # the coefficient whose square is dropped from the residual sum of squares
    inverted: bool = False  # whether sigma's gamma draw takes its rate as its scale


def faulty_updates(model: Model) -> Iterator[Hypothesis]:
    count = len(model.coefficients)
    columns = count + sum(len(term.effects) for term in model.groups)
    covered = (
        model.linear_gaussian and not model.features and not any(term.correlated for term in model.groups)
    )
    covered &= all(prior.kind in _NEARLY_NORMAL for prior in model.coefficient_priors)
    if not covered or columns > _MOST_COLUMNS or len(model.y) > _MOST_ROWS:
        return
    if model.se is not None and "sigma" in model.priors:
        return
    system = _System(model)
    subjects = {range(columns): "each coefficient", range(count): "each coefficient"}
    subjects |= {range(count, columns): "each group effect"} if model.groups else {}
    singles = {range(at, at + 1): name for at, name in enumerate(model.coefficients[:_SINGLY])}
    for centred in {False, model.centred}:
        for squared, subject in (singles | subjects).items():
            text = f"The full conditional of {subject} has its variance where its SD belongs. {_SCALE_FIX}"
            run = partial(system.run, Slip(squared, centred=centred))
            yield Hypothesis("conditional-scale", text, simulate=run, culprits=_variables(model, squared))
        text = (
            "The coefficients are drawn with their conditional covariance where its square root belongs. "
            "Multiply the noise by a Cholesky factor."
        )
        if not model.groups:
            slip = Slip(blocked=True, centred=centred)
            yield Hypothesis(
                "conditional-scale", text, simulate=partial(system.run, slip), culprits=model.coefficients
            )
        for matrix, right in _FACTORS.items() if count > 1 and not model.groups else ():
            text = (
                f"The coefficients are drawn with the Cholesky factor of their {matrix} transposed. With "
                f"{matrix} = LLᵀ, the noise {right}. R's chol() and SciPy's cholesky() give Lᵀ, NumPy's L."
            )
            run = partial(system.run, Slip(blocked=True, turned=matrix, centred=centred))
            yield Hypothesis("cholesky-transposed", text, simulate=run, culprits=model.coefficients)
        text = (
            "Updates use the last sweep's values. Give each update the newest value of every other parameter."
        )
        yield Hypothesis("dependence", text, simulate=partial(system.run, Slip(stale=True, centred=centred)))
    if "sigma" in model.parameters:
        text = (
            "The gamma draw behind sigma is given its rate where a scale is expected, or the reverse. NumPy "
            "and SciPy take a scale, and R's rgamma() takes a rate."
        )
        run = partial(system.run, Slip(inverted=True))
        yield Hypothesis("rate-as-scale", text, 1, simulate=run, culprits=("sigma",))
        for (at,), name in singles.items():
            text = f"the residual sum of squares in sigma's update has {name} where {name}² belongs"
            yield Hypothesis(
                None, text, 2, simulate=partial(system.run, Slip(unsquared=at)), culprits=("sigma",)
            )


def _variables(model: Model, columns: range) -> tuple[str, ...]:
    names = [*model.coefficients, *(name for term in model.groups for name in term.effects)]
    return tuple(dict.fromkeys(stem(names[column]) for column in columns))


@dataclass
class _System:
    """A Gaussian model as one regression on its coefficients and group effects together."""

    model: Model

    @cached_property
    def _sums(self) -> tuple[Array, Array, float]:
        model = self.model
        blocks = [model.X]
        for term in model.groups:
            member = term.index[:, None] == np.arange(len(term.levels))
            blocks.append((member[:, :, None] * term.Z[:, None, :]).reshape(len(model.y), -1))
        weights = np.ones(len(model.y)) if model.se is None else 1 / model.se
        design = np.hstack(blocks) * weights[:, None]
        response = (model.y - (0 if model.offset is None else model.offset)) * weights
        return design.T @ design, design.T @ response, float(response @ response)

    def run(self, slip: Slip, pool: Array, count: int, rng: np.random.Generator) -> Array:
        """Start from draws of the right posterior, and sweep until the slip has had its effect."""
        model, fixed = self.model, len(self.model.coefficients)
        chains = min(_CHAINS, count // 20)
        state = model.columns(pool[rng.choice(len(pool), chains)].copy())
        names = [*model.coefficients, *(name for term in model.groups for name in term.effects)]
        learnt = [prior.scale_name for prior in model.coefficient_priors]
        learnt += [sd for term in model.groups for _ in term.levels for sd in term.sds]

        # The model's coefficients are `basis @ work`, and its priors see `seen @ work`.
        basis, seen = np.eye(len(names)), np.eye(len(names))
        if slip.centred:
            basis[:fixed, :fixed] = distributions.from_prior_basis(model, np.eye(fixed)).T
        else:
            seen[:fixed, :fixed] = distributions.to_prior_basis(model, np.eye(fixed)).T
        gram, projected, total = self._sums
        gram, projected = basis.T @ gram @ basis, basis.T @ projected
        work = np.linalg.solve(basis, np.array([state[name] for name in names]))
        locations, fixed_precisions = self._normal_priors(pool, len(names))

        draws = np.empty((chains, count // chains, len(model.parameters)))
        for sweep in range(-_BURN, draws.shape[1]):
            precisions = np.array(
                [
                    state[scale] ** -2.0 if scale else np.full(chains, precision)
                    for scale, precision in zip(learnt, fixed_precisions, strict=True)
                ]
            )
            noise = state.get("sigma", np.ones(chains)) ** -2.0
            work = _sweep(slip, work, gram, projected, noise, seen, locations, precisions, rng)
            if not np.isfinite(work).all():
                raise FloatingPointError("the faulty sampler diverges")
            squares = (seen @ work - locations[:, None]) ** 2
            residual = total - 2 * projected @ work + (work * (gram @ work)).sum(axis=0)
            if (at := slip.unsquared) is not None:
                residual += (work[at] - work[at] ** 2) * gram[at, at]
            sums = {"sigma": (len(model.y), 4 / residual if slip.inverted else residual)}
            for scale in set(filter(None, learnt)):
                members = np.array(learnt) == scale
                sums[scale] = (int(members.sum()), squares[members].sum(axis=0))
            for scale in model.parameters:
                if scale in sums:
                    state[scale] = self._scale(scale, state[scale], *sums[scale], rng)
            if sweep >= 0:
                state |= dict(zip(names, basis @ work, strict=True))
                draws[:, sweep] = np.array([state[name] for name in model.parameters]).T
        return draws

    def _normal_priors(self, pool: Array, columns: int) -> tuple[Array, Array]:
        """Locations and precisions. A Student-t becomes the normal with its pull at the posterior mean."""
        priors = self.model.coefficient_priors
        at = distributions.to_prior_basis(self.model, pool[:, : len(priors)].mean(axis=0))
        locations, precisions = np.zeros(columns), np.zeros(columns)
        for column, prior in enumerate(priors):
            locations[column] = prior.loc
            distance = (at[column] - prior.loc) ** 2
            precisions[column] = (1 + 1 / prior.df) / (prior.scale**2 + distance / prior.df)
        return locations, precisions

    def _scale(self, name: str, old: Array, terms: int, squares: Array, rng: np.random.Generator) -> Array:
        """A Metropolis step that proposes from the likelihood, over the scale."""
        new = np.sqrt(abs(squares) / rng.chisquare(terms, len(old)))
        prior = self.model.priors[name]
        ratio = (
            distributions.prior_log_density(prior, new)
            - distributions.prior_log_density(prior, old)
            + np.log(new / old)
        )
        return np.where(-rng.standard_exponential(len(old)) < ratio, new, old)


def _sweep(
    slip: Slip,
    work: Array,
    gram: Array,
    projected: Array,
    noise: Array,
    seen: Array,
    locations: Array,
    precisions: Array,
    rng: np.random.Generator,
) -> Array:
    """One faulty update of [column, chain], given each chain's noise precision and prior precisions."""
    shifts = projected[:, None] * noise + seen.T @ (precisions * locations[:, None])
    shocks = rng.standard_normal(work.shape)
    if slip.blocked:
        precision = gram * noise[:, None, None] + np.einsum(
            "ji,jc,jk->cik", seen, precisions, seen, optimize=True
        )
        covariance = np.linalg.inv(precision)
        factor = covariance
        if slip.turned == "covariance":
            factor = np.linalg.cholesky(covariance).swapaxes(1, 2)
        elif slip.turned:
            factor = np.linalg.inv(np.linalg.cholesky(precision))
        return (covariance @ shifts.T[..., None] + factor @ shocks.T[..., None])[..., 0].T
    diagonals = np.diag(gram)[:, None] * noise + (seen**2).T @ precisions
    source, work = work, work.copy()
    source = source if slip.stale else work
    for column, diagonal in enumerate(diagonals):
        rows = seen[:, column].nonzero()[0]
        pull = noise * (gram[column] @ source) + seen[rows, column] @ (
            precisions[rows] * (seen[rows] @ source)
        )
        sd = 1 / diagonal if column in slip.squared else diagonal**-0.5
        work[column] = source[column] + (shifts[column] - pull) / diagonal + sd * shocks[column]
    return work
