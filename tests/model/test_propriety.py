"""Each improper posterior is refused, and its nearest proper neighbour is not."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

from trivet.model import Model
from trivet.model.separation import separating_direction

PROPER = {"b": "normal(0, 3)"}


def test_collinear_columns(table, refusal):
    table["both"] = [float(f"{value:.15g}") for value in table.x / 3 + table.z + 1000]
    assert "b_x, b_z, b_both are collinear" in refusal("y ~ x + w + z + both")
    Model("y ~ x + z + both", table, priors={"b_x": "normal(0, 3)"})
    assert "collinear" in refusal("y ~ f:g")
    assert "b_same is constant" in refusal("y ~ x + same", table.assign(same=0.1))


def test_too_few_rows(table, refusal):
    assert "Too few rows" in refusal("y ~ x + z + w", table[:3])
    Model("y ~ x + z + w", table[:3], priors=PROPER)
    assert "flat prior on sigma" in refusal("y ~ x", table[:3], priors={"Intercept": "flat", "sigma": "flat"})
    Model("y ~ x", table[:4], priors={"Intercept": "flat", "sigma": "flat"})


def test_perfect_fits(table, refusal):
    exact = table.assign(y=1 + 0.1 * table.x)
    assert "perfect fit" in refusal("y ~ x", exact, priors=PROPER)
    assert "constant" in refusal("y ~ x", table.assign(y=0.0))
    Model("y ~ x", exact, priors={"sigma": "inv_gamma(2, 1)"})
    Model("y ~ x", exact.assign(y=exact.y + 1e-9 * table.y))
    Model("y | se(z) ~ x", exact)


def test_a_response_repeated_within_groups(table, refusal):
    repeated = table.assign(y=np.sin(table.id) + table.id * table.x)
    assert "effects of id" in refusal("y ~ z + (x | id)", repeated)
    Model("y ~ z + (1 | id)", repeated)
    Model("y ~ x + (1 | row)", table.assign(row=range(60)))


def test_a_student_model_of_mostly_equal_responses(table, refusal):
    tied = table.assign(y=table.y.where(table.w < 2, 0))
    assert "responses are equal" in refusal("y ~ x", tied, family="student")
    Model("y ~ x", tied)


@pytest.mark.parametrize(("name", "degree"), [("Filip", 10), ("Pontius", 2), ("Wampler3", 5)])
def test_badly_conditioned_designs_are_not_mistaken_for_collinear(shared, name, degree):
    y, x = np.loadtxt(shared / f"data/nist/{name}.dat", skiprows=60).T
    priors = {"Intercept": "flat", "sigma": "flat"}
    assert (
        Model(f"y ~ poly(x, {degree}, raw = TRUE)", {"y": y, "x": x}, priors=priors).X.shape[1] == degree + 1
    )


def test_flat_priors_on_scales(table, refusal):
    assert "nu" in refusal("y ~ x", family="student", priors={"nu": "flat"})
    assert "shape" in refusal("count ~ x", family="negbinomial", priors={"shape": "flat"})
    assert "tau" in refusal("y ~ x", priors={"b": "normal(0, tau)", "tau": "flat"})
    flat = {"sd": "flat", "Intercept": "flat"}
    assert "sd_g__Intercept" in refusal("y ~ (1 | g)", priors=flat)
    Model("y ~ (1 | f)", table, priors=flat)
    assert "sd_id__Intercept" in refusal("I(id > 4) ~ (1 | id)", family="bernoulli", priors={"sd": "flat"})


@pytest.mark.parametrize("rows", [60, 30_000])
def test_separation(make_table, refusal, rows):
    data = make_table(rows).assign(event=lambda t: t.x + t.z > 3, z=lambda t: t.z * 1e6)
    assert "separation: b_x, b_z" in refusal("event ~ x + z", data, family="bernoulli")
    Model("event ~ x + z", data, family="bernoulli", priors=PROPER)
    data.loc[data.x.idxmin(), "event"] = True
    data.loc[(data.x + data.z / 1e6).idxmax(), "event"] = False
    Model("event ~ x + z", data, family="bernoulli")


@pytest.mark.parametrize(
    ("response", "family"),
    [
        ("event", "bernoulli"),
        ("event | trials(3)", "binomial"),
        ("count", "poisson"),
        ("count", "negbinomial"),
    ],
)
def test_a_level_without_events(table, refusal, response, family):
    Model(f"{response} ~ x + f", table, family=family)
    table.loc[table.f == "drug", ["event", "count"]] = 0
    assert "separation: b_fdrug can" in refusal(f"{response} ~ x + f", family=family)
    Model(f"{response} ~ x + f", table, family=family, priors={"b_fdrug": "normal(0, 3)"})


def test_no_events_at_all(table, refusal):
    table["event"] = 0
    assert "separation" in refusal("event ~ 1", family="bernoulli", priors={"Intercept": "flat"})
    Model("event ~ 1", table, family="bernoulli")


@given(st.integers(0, 10_000))
def test_separation_matches_a_plain_linear_programme(seed):
    rng = np.random.default_rng(seed)
    columns = np.column_stack([np.ones(14), rng.normal(size=14), rng.integers(0, 3, (14, 2))])
    up = rng.random(14) < 1 / (1 + np.exp(-2 * columns[:, 1]))
    signed = np.where(up[:, None], columns, -columns)
    separated = linprog(-signed.sum(axis=0), -signed, np.zeros(14), bounds=(-1, 1)).fun < -1e-7
    assert (separating_direction(columns, up, ~up) is not None) == separated
