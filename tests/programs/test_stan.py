"""A user's Stan program as a target."""

import pickle

import numpy as np
import pytest
from scipy import stats

import trivet
from tests.programs.helpers import CENTRES, DATA, HERE, assert_mean, drawn, kinds, supports, to_six_digits
from trivet.errors import InputError
from trivet.runner import columns_of
from trivet.targets import as_target


@pytest.fixture(scope="module")
def runner():
    return kinds(K=3).runner


@pytest.fixture(scope="module")
def draws(runner):
    return drawn(runner)[0]


@pytest.fixture(scope="module")
def points(runner, draws):
    return np.column_stack([draws[name].ravel() for name in columns_of(runner.variables)])


def test_supports_come_from_the_data_and_from_other_parameters(runner):
    assert supports(runner) == {
        "m": "real[2,3]",
        "x": "real[2]",
        "a": "interval(0, 2.5)",
        "b": "constrained",
        "w": "simplex[2,3]",
        "L": "constrained[1,3,3]",
        "u": "real",
    }
    assert [(one.lower, one.upper) for one in runner.variables if one.kind == "tied"] == [
        (0, np.inf),
        (-1, 1),
    ]
    assert runner.derived == ["rate", "k"]


def test_every_variable_is_reported_by_position(draws):
    for name, mean in {"m[1,3]": 2, "m[2,1]": 3, "a": 2.5 / 3, "w[2,1]": 1 / 3, "rate": 5, "k": 0.3}.items():
        assert_mean(draws[name], mean, within=0.3)


def test_the_density_has_the_programs_own_jacobian_and_no_other(runner, points):
    at = dict(zip(columns_of(runner.variables), points[:50].T, strict=True))
    expected = stats.norm.logpdf(points[:50, :8], [*np.ravel(CENTRES), 0, 0]).sum(axis=1)
    expected += stats.loggamma.logpdf(at["u"], 5) + 3 * np.log(at["L[1,2,2]"]) + 2 * np.log(at["L[1,3,3]"])
    assert np.ptp(runner.log_density(points[:50]) - expected) < 1e-9


def test_rounded_draws_keep_their_density_and_bad_ones_lose_only_their_own(runner, points):
    rounded, columns = to_six_digits(points[:200]), columns_of(runner.variables)
    bad = {"a": -1, "b": 2.5, "w[1,1]": 0.999, "L[1,1,2]": 0.5, "u": 10, "m[1,1]": np.nan}
    for row, (name, value) in enumerate(bad.items()):
        rounded[row, columns.index(name)] = value
    found = runner.log_density(rounded)
    assert (found[: len(bad)] == -np.inf).all()
    assert found[len(bad) :] == pytest.approx(runner.log_density(points[len(bad) : 200]), abs=1e-3)
    assert np.isnan(runner.scores(rounded).gradient).all(axis=1).sum() == len(bad)


def test_scores_belong_to_their_columns(runner, points):
    scores = runner.scores(points)
    for name, centre in {"m[1,3]": 2, "m[2,1]": 3}.items():
        own = points[:, columns_of(runner.variables).index(name)]
        assert scores.gradient[:, scores.owners.index(name)] == pytest.approx(centre - own)
    assert scores.owners.count("w") == 4
    assert (scores.coordinates * scores.gradient).mean(axis=0) == pytest.approx(-1, abs=0.45)


def test_seeds_alone_decide_the_draws(runner):
    first, second = (one.engine("stan", ["a", "k"]) for one in (runner, pickle.loads(pickle.dumps(runner))))
    np.testing.assert_array_equal(first.sample([1, 2], 20).draws[1:], second.sample([2], 20).draws)


def test_the_identity_follows_the_data_that_the_program_reads(tmp_path):
    (dump := tmp_path / "data.R").write_text(
        "K <- 0\ncentres <- structure(c(0, 3, 1, 4, 2, 5), .Dim = c(2, 3))\ntop <- 2.5\nwall <- 1000\n"
        "flat <- 0\nM <- 1\nweights <- 1\nmeans <- structure(c(0, 0), .Dim = c(1, 2))\nsds <- 1\nodd <- 7\n"
    )
    usual = as_target(kinds()).fingerprint
    assert as_target(HERE / "kinds.stan", dump).fingerprint == usual
    assert as_target(kinds(wall=999)).fingerprint != usual


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, r"needs data.*--data.*centres"),
        ({"K": 0}, r"lack centres, top.*They have K"),
        ({key: DATA[key] for key in DATA if key != "sds"}, "lack sds"),
        (DATA | {"centres": np.transpose(CENTRES)}, r"centres has the shape \(3,2\).*\(2,3\)"),
        (DATA | {"centres": [[1, 2], [3]]}, "centres.*rows of different lengths"),
        (DATA | {"K": 2.5}, "declares K as int.*2.5"),
        (DATA | {"K": -1}, "K is -1, but must be greater"),
        (HERE / "kinds.stan", "kinds.stan"),
        (DATA | {"wall": -1}, "can't start.*past the wall"),
        (DATA | {"sds": [np.nan]}, "can't start.*missing values in sds"),
        (DATA | {"flat": 1}, r"improper: loose\[1\] can"),
    ],
)
def test_bad_input_is_named(data, message):
    with pytest.raises(InputError, match=message):
        trivet.fit(HERE / "kinds.stan", data=data, samples=10)


def test_a_syntax_error_gives_its_line(tmp_path):
    (broken := tmp_path / "my model é.stan").write_text("parameters { real x; }\nmodel { x ~ normal(0, 1) }")
    with pytest.raises(InputError, match="line 2"):
        as_target(broken)


def test_divergences_shorten_the_steps_and_are_still_reported():
    run = drawn(kinds(wall=5).runner, 200)[1]
    assert run.divergences > 0
    assert "shorten its steps 4 times" in run.notes[-1]


@pytest.mark.slow
def test_an_edited_include_is_compiled_again(tmp_path):
    (tmp_path / "main.stan").write_text("generated quantities {\n#include part.stan\n}")
    fingerprints = set()
    for value in (1, 2):
        (tmp_path / "part.stan").write_text(f"real x = {value};")
        target = as_target(tmp_path / "main.stan")
        assert (drawn(target.runner, 5)[0]["x"] == value).all()
        fingerprints.add(target.fingerprint)
    assert len(fingerprints) == 2


@pytest.mark.slow
def test_rarer_types(tmp_path):
    (path := tmp_path / "rare.stan").write_text(
        """parameters {
          tuple(real<lower=0>, vector[2]) t; complex z; unit_vector[3] e; sum_to_zero_vector[3] s;
          cov_matrix[2] S; positive_ordered[2] o;
        }
        model {
          t.1 ~ exponential(1); t.2 ~ normal([1, 2], 1); [get_real(z), get_imag(z)] ~ normal([3, 4], 1);
          target += 2 * e[1]; s ~ normal(0, 1); S ~ wishart(5, identity_matrix(2)); o ~ exponential(1);
        }"""
    )
    runner = trivet.Program(path).runner
    draws = drawn(runner, 10_000)[0]  # most are Metropolis draws, which are worth less than NUTS's
    means = {"t:1": 1, "t:2[2]": 2, "z.imag": 4, "e[1]": 1 / np.tanh(2) - 0.5, "S[1,1]": 5, "o[1]": 0.5}
    for name, mean in means.items():
        assert_mean(draws[name], mean, within=0.4)
    points = np.column_stack([draws[name][0, :100] for name in columns_of(runner.variables)])
    assert runner.log_density(to_six_digits(points)) == pytest.approx(runner.log_density(points), abs=1e-2)
