"""Each update is applied to exact draws from a target, which must still be exact afterwards.

The same test must fail once a line of the update's source is broken.
"""

import inspect
import math
from importlib import import_module
from types import ModuleType
from typing import NamedTuple

import numba
import numpy as np
import pytest
from scipy import integrate, stats
from trivet.handrolled import target
from trivet.handrolled.design import triangular_factor
from trivet.handrolled.distributional.problem import Problem
from trivet.handrolled.jit import implements
from trivet.handrolled.priors import tabulate

from tests.handrolled.examples import generated
from trivet.model import Prior

POINTS, MOVES = 20_000, 5
SKEW, TIE = 2.0, 0.8


class Skewed(NamedTuple):
    """Pairs whose first is the log of a gamma, and whose second is normal around TIE times the first."""

    noise: np.ndarray


@numba.njit
def _pair_log_density(first, second):
    return SKEW * first - math.exp(first) - (second - TIE * first) ** 2 / 2


@implements(target.log_density, Skewed)
def _log_density(skewed, x):
    result = 0.0
    for pair in range(len(x) // 2):
        result += _pair_log_density(x[2 * pair], x[2 * pair + 1])
    return result


@implements(target.gradient, Skewed)
def _gradient(skewed, x, out):
    out[1] = TIE * x[0] - x[1]
    out[0] = SKEW - math.exp(x[0]) - TIE * out[1]


@implements(target.cluster_log_densities, Skewed)
def _cluster_log_densities(skewed, x, term, out):
    for pair in range(len(skewed.noise) // 2):
        out[pair] = _pair_log_density(skewed.noise[2 * pair], skewed.noise[2 * pair + 1])


def skewed_points(rng):
    first = np.log(rng.gamma(SKEW, size=POINTS))
    return np.column_stack([first, rng.normal(TIE * first)])


def skewed_uniforms(points):
    first, second = points[:, ::2], points[:, 1::2]
    return np.hstack([stats.gamma.cdf(np.exp(first), SKEW), stats.norm.cdf(second - TIE * first)])


def moved_on_skewed(move, points, *arguments):
    before = points.copy()
    move(points, Skewed(np.zeros(0)), *arguments)
    return before, points, skewed_uniforms(points)


def regression(rng):
    """Correlated columns, and the exact posterior of their coefficients at σ = 2."""
    X = rng.normal(size=(8, 3)) + rng.normal(size=(8, 1))
    y, means, sds = rng.normal(X.sum(axis=1)), np.array([1.0, -2, 0]), np.array([0.5, 2, np.inf])
    precision = X.T @ X / 4 + np.diag(sds**-2)
    mean = np.linalg.solve(precision, X.T @ y / 4 + means / sds**2)
    return X, y, means, sds, mean, np.linalg.cholesky(precision)


def one_coefficient(update, rng):
    X, y, means, sds, mean, root = regression(rng)
    points = mean + rng.normal(size=(POINTS, 3)) @ np.linalg.inv(root)
    priors = tabulate([Prior("normal", pair) for pair in zip(means, sds, strict=True)])
    draw = update.draw_each_coefficient

    @numba.njit
    def move(points, xx, xy, priors, rng):
        for beta in points:
            draw(beta, 2.0, xx, xy, priors, rng)

    before = points.copy()
    move(points, X.T @ X, X.T @ y, priors, rng)
    return before, points, stats.norm.cdf((points - mean) @ root)


def rotated_block(update, rng):
    X, y, means, sds, mean, root = regression(rng)
    rotated, origin, basis, _ = update.rotate(triangular_factor(X, np.zeros(3), y), len(y), 0.7, means, sds)
    draw, gammas = update.draw_rotated, np.zeros((POINTS, 3))

    @numba.njit
    def move(rotated, gammas, rng):
        for gamma in gammas:
            draw(rotated, 2.0, gamma, rng)

    move(rotated, gammas, rng)
    points = origin + gammas @ basis.T
    return origin, points, stats.norm.cdf((points - mean) @ root)


def scaled_proposal(update, rng):
    grid = np.linspace(1e-3, 60, 200_000)
    cdf = integrate.cumulative_trapezoid(grid**-5 * np.exp(-4 / grid**2) / (1 + grid**2 / 4), grid, initial=0)
    cdf /= cdf[-1]
    points = np.interp(rng.random((POINTS, 2)), cdf, grid)
    step = update.step_sigma

    @numba.njit
    def move(points, prior, rng):
        for point in points:
            for which in list(range(2)) * MOVES:
                point[which] = step(point[which], 8.0, 5, prior, which == 1, rng)

    before = points.copy()
    move(points, tabulate([Prior("cauchy", (0, 2))]), rng)
    return before, points, np.interp(points, grid, cdf)


def histogram(update, rng):
    """The histogram is fitted to another density, so only the acceptance ratio makes it right."""
    fitted = update.fit_histogram(lambda x: -abs(x - 1), 0.0)
    points, propose = rng.normal(size=POINTS), update.propose
    weights = -(points**2) / 2 - fitted.log_heights[fitted.edges.searchsorted(points) - 1]

    @numba.njit
    def move(points, weights, fitted, rng):
        for i in range(POINTS * MOVES):
            proposed, bar = propose(fitted, rng)
            weight = -(proposed**2) / 2 - fitted.log_heights[bar]
            if weight - weights[i % POINTS] > math.log(rng.random()):
                points[i % POINTS], weights[i % POINTS] = proposed, weight

    before = points.copy()
    move(points, weights, fitted, rng)
    return before[:, None], points[:, None], stats.norm.cdf(points)[:, None]


def slices(update, rng):
    points, slice_along, log_density = skewed_points(rng), update.slice_along, target.log_density

    @numba.njit
    def move(points, skewed, spare, rng):
        for x in points:
            current = log_density(skewed, x)
            for first, stop, radial in ((0, 1, False), (0, 2, True), (1, 2, False)):
                current = slice_along(skewed, x, first, stop, radial, current, spare, rng)

    return moved_on_skewed(move, points, np.zeros(2), rng)


def fitted_proposal(update, rng):
    """The proposal is fitted to a mirror image of the target, so it is bent the wrong way.

    Short steps move all of a block of one pair, and windows of a block of four.
    """
    whiten, step_block, log_density = update.whiten, update.step_block, target.log_density

    @numba.njit
    def move(points, skewed, proposal, whitened, rng):
        for x in points:
            current = log_density(skewed, x)
            whiten(proposal, x, whitened)
            for at in range(MOVES * len(x)):
                step = (1.0, 0.6, 0.3)[at % 3]
                current, _ = step_block(skewed, x, current, proposal, step, 0.4, whitened, rng)

    trials = []
    for pairs in (1, 4):
        points, others = (np.hstack([skewed_points(rng) for _ in range(pairs)]) for _ in range(2))
        proposal = update.fit_proposal(1 - others, np.full(2 * pairs, POINTS), 0)
        trials.append(moved_on_skewed(move, points, proposal, update.new_whitened(proposal, 2 * pairs), rng))
    return tuple(map(np.hstack, zip(*trials, strict=True)))


def mixture(update, rng):
    """The components are fitted to a mirror image of the target, and to a wider one."""
    parts = [
        update.fit_mixture(1 - skewed_points(rng), 2, 5.0),
        update.fit_mixture(2 * skewed_points(rng), 1, 3.0),
    ]
    points, step_mixture, log_density = skewed_points(rng), update.step_mixture, target.log_density

    @numba.njit
    def move(points, skewed, mixture, scratch, rng):
        for x in points:
            step_mixture(skewed, x, log_density(skewed, x), mixture, 2 * MOVES, scratch, rng)

    return moved_on_skewed(move, points, update.blend(parts, [0.6, 0.4]), np.zeros((2, 2)), rng)


def clusters(update, rng):
    points, step_clusters = skewed_points(rng), update.step_clusters

    @numba.njit
    def move(skewed, labels, scratch, step, rng):
        step_clusters(skewed, skewed.noise, 0, skewed.noise, labels, step, MOVES, scratch, rng)

    before, labels = points.copy(), np.arange(2 * POINTS, dtype=np.uint32) // 2
    for step in (1.0, 0.6):
        move(Skewed(points.reshape(-1)), labels, np.zeros((4, 2 * POINTS)), step, rng)
    return before, points, skewed_uniforms(points)


def hamiltonian(update, rng):
    points, step_along_path, log_density = skewed_points(rng), update.step_along_path, target.log_density

    @numba.njit
    def move(points, skewed, scratch, rng):
        for x in points:
            current = log_density(skewed, x)
            for at in range(MOVES):
                current, _ = step_along_path(skewed, x, 2, current, 1 + at % 3, scratch, rng)

    return moved_on_skewed(move, points, np.zeros((3, 2)), rng)


def mixing_precisions(update, rng):
    """Student-t draws stay so, when they are redrawn from the normals that the precisions give."""
    df, scale = np.array([1.0, 4]), np.array([0.3, 2])
    before, precisions = scale * rng.standard_t(df, (POINTS, 2)), np.zeros((POINTS, 2))
    draw = update.draw_precisions

    @numba.njit
    def move(priors, points, precisions, rng):
        for i in range(POINTS):
            draw(priors, points[i], precisions[i], rng)

    move(tabulate([Prior("cauchy", (0, 0.3)), Prior("student_t", (4, 0, 2))]), before, precisions, rng)
    points = rng.normal(0, precisions**-0.5)
    return before, points, stats.t.cdf(points / scale, df)


def jump(update, rng):
    """Each target has one peak at the prior's centre and another near the likelihood's."""
    grid, step, columns = 0.01 * np.sinh(np.linspace(-8, 8, 200_000)), update.jump, []

    @numba.njit
    def move(points, df, scale, height, rng):
        for i in range(POINTS * MOVES):
            points[i % POINTS] = step(points[i % POINTS], 3.0, 0.9, df, scale, height, rng)

    for df, scale in ((1.0, 0.05), (3.0, 0.3)):
        density = stats.norm.pdf(grid, 3, 0.9) * stats.t.pdf(grid / scale, df)
        cdf = integrate.cumulative_trapezoid(density, grid, initial=0)
        points = (before := np.interp(rng.random(POINTS), cdf / cdf[-1], grid)).copy()
        move(points, df, scale, update.student_height(df, scale), rng)
        columns.append((before, points, np.interp(points, grid, cdf / cdf[-1])))
    return np.transpose(columns, (1, 2, 0))


def centred(update, rng):
    """A term's SD and a horseshoe's local scale, with the sums of squares of what they scale."""
    held = {"hs_global": Prior("constant", (0.5,)), "hs_slab": Prior("constant", (1,))}
    model = generated(
        "y ~ 0 + x + (1 | g)", "poisson", {"b": "horseshoe()", "sd": "exponential(1)"}, groups=3
    )
    model = model.replace(priors={**model.priors, **held})
    spreads, step = Problem(model).spreads, update.step_centred

    def sds(points):
        return np.column_stack([np.exp(points[:, 0]), (4 / points[:, 1] ** 2 + 1 / 4) ** -0.5])

    points = np.column_stack([np.log(rng.exponential(size=POINTS)), abs(rng.standard_cauchy(POINTS))])
    sums = rng.chisquare([3, 1], (POINTS, 2)) * sds(points) ** 2 / 2
    given = update.Centred(
        spreads, np.zeros(2), -1, np.ones(len(spreads.scales.constants)), np.zeros(2), np.zeros(3)
    )

    @numba.njit
    def move(points, sums, given, movable, scratch, rng):
        for i in range(POINTS):
            given.sums[0], given.sums[1], given.spreads.locals[0] = sums[i, 0], sums[i, 1], points[i, 1]
            step(given, points[i][:1], movable, scratch, rng)
            points[i, 1] = given.spreads.locals[0]

    before = points.copy()
    move(points, sums, given, np.zeros(1, int), np.zeros((2, 1)), rng)
    scales = stats.expon.cdf(np.exp(points[:, 0])), stats.halfcauchy.cdf(points[:, 1])
    return before, points, np.column_stack([*scales, stats.chi2.cdf(2 * sums / sds(points) ** 2, [3, 1])])


# An update's file, its trial, and a way to break it.
UPDATES = {
    "one_coefficient": (one_coefficient, "/ math.sqrt(precision)", "/ precision"),
    "rotated_block": (rotated_block, " + model.prior[j] * model.believed[j]", ""),
    "scaled_proposal": (
        scaled_proposal,
        "+ _log_proposal(sigma, proposed, half_normal)",
        "- math.log(sigma)",
    ),
    "histogram": (
        histogram,
        "np.exp(log_heights) * widths",
        "np.exp(log_heights) * np.minimum(widths, 0.02)",
    ),
    "slice": (slices, "(stop - first) * t", "t"),
    "fitted_proposal": (fitted_proposal, " + math.log(stretch / whitened.stretch[0])", ""),
    "mixture": (mixture, "uniform - mixture.weights[at]", "uniform"),
    "clusters": (clusters, "/ (2 * variance)", "/ (3 * variance)"),
    "hamiltonian": (hamiltonian, "_rotate(candidate, momentum, angle / 2)\n        gradient", "gradient"),
    "mixing_precisions": (mixing_precisions, "(df + 1) / 2", "df / 2"),
    "centred": (centred, "+= exponent(", "+= 2 * exponent("),
    "jump": (jump, "math.sqrt(2 * math.pi) * sd", "1.0"),
}


def module_of(name):
    return import_module(f"trivet.handrolled.{'distributional' if name == 'centred' else 'updates'}.{name}")


def p_value(uniforms):
    """Against independent uniforms: each margin, and each neighbouring pair's sum of normal scores."""
    scores = stats.norm.ppf(np.clip(uniforms, 1e-12, 1 - 1e-12))
    columns = [*scores.T, *((scores[:, 1:] + scores[:, :-1]).T / math.sqrt(2))]
    return len(columns) * min(stats.kstest(column, "norm").pvalue for column in columns)


@pytest.mark.parametrize("name", UPDATES)
def test_an_update_moves_and_leaves_its_target_invariant(name):
    before, after, uniforms = UPDATES[name][0](module_of(name), np.random.default_rng(1))
    assert np.mean(before != after, axis=0).min() > 0.5
    assert p_value(uniforms) > 1e-4


@pytest.mark.parametrize("name", UPDATES)
def test_a_broken_update_fails_the_same_test(name):
    trial, right, wrong = UPDATES[name]
    source = inspect.getsource(module_of(name))
    assert source.count(right) == 1
    broken = ModuleType(f"broken_{name}")
    broken.__package__ = module_of(name).__package__
    exec(source.replace(right, wrong), vars(broken))
    assert p_value(trial(broken, np.random.default_rng(1))[2]) < 1e-8
