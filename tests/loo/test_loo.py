"""PSIS-LOO against exact leave-one-out and ArviZ's own ranking."""

import json

import numpy as np
import pytest
from scipy import stats

from trivet import Model, distributions, engine, loo
from trivet.errors import InputError

RNG = np.random.default_rng(5)
DATA = {"x": RNG.normal(size=60), "z": RNG.normal(size=60)}
DATA["y"] = 1 + DATA["x"] + RNG.normal(size=60)


def fitted(formula, data=DATA, name=None):
    model = Model(formula, data, priors={"Intercept": "flat", "sigma": "flat"}, name=name or formula)
    return model, engine.load("exact")(model).sample([1, 2, 3, 4], 1000).draws


def compare(*fits, folder=None):
    return loo.compare_models(*zip(*fits, strict=True), 1, folder)


def test_it_matches_exact_leave_one_out():
    model, draws = fitted("y ~ x")
    exact = []
    for row in range(60):
        X, y, x = np.delete(model.X, row, 0), np.delete(model.y, row), model.X[row]
        fit, [squares], *_ = np.linalg.lstsq(X, y)
        scale = np.sqrt(squares / 56 * (1 + x @ np.linalg.solve(X.T @ X, x)))
        exact.append(stats.t(56, x @ fit, scale).logpdf(model.y[row]))
    [[score]] = compare((model, draws)).sets
    assert score.elpd_by_row == pytest.approx(exact, abs=0.06)
    assert score.elpd == pytest.approx(sum(exact), abs=0.15)


def test_it_matches_arviz_in_blocks_of_any_size(monkeypatch):
    import arviz

    monkeypatch.setattr(loo, "_BLOCK", 7 * 4000)
    fits = [fitted(formula) for formula in ("y ~ z", "y ~ x + z", "y ~ x")]
    theirs = {}
    for model, draws in fits:
        pointwise = distributions.pointwise_log_likelihood(model, draws.reshape(4000, -1)).reshape(
            4, 1000, 60
        )
        tree = arviz.from_dict({"posterior": {"theta": draws}, "log_likelihood": {"y": pointwise}})
        theirs[model.name] = arviz.loo(tree, pointwise=True)
    table = arviz.compare(theirs, round_to="none")
    [scores] = compare(*fits).sets
    assert [score.name for score in scores] == list(table.index)
    mine = [[s.elpd, s.se, s.p_loo, abs(s.difference), s.difference_se] for s in scores]
    assert np.array(mine) == pytest.approx(
        abs(table[["elpd", "se", "p", "elpd_diff", "dse"]].to_numpy()) * [-1, 1, 1, 1, 1], abs=0.01
    )


def test_only_a_clear_lead_is_called_best():
    assert "y ~ x predicts best" in compare(fitted("y ~ z"), fitted("y ~ x")).sentence
    assert "too small to choose by" in compare(fitted("y ~ x + z"), fitted("y ~ x")).sentence


def test_other_rows_or_another_response_are_not_ranked_together():
    fewer = DATA | {"z": np.r_[np.nan, DATA["z"][1:]]}
    ranking = compare(fitted("y ~ x"), fitted("y ~ z", fewer), fitted("exp(y) ~ x"))
    assert [len(scores) for scores in ranking.sets] == [1, 1, 1]
    assert "no ranking" in ranking.sentence


def test_an_influential_row_is_flagged():
    data = {name: np.r_[column, far] for (name, column), far in zip(DATA.items(), (40, 0, -30), strict=True)}
    ranking = compare(fitted("y ~ x", data))
    assert ranking.sets[0][0].pareto_k.argmax() == 60
    assert "unreliable" in str(ranking)


def test_the_page_escapes_names_and_the_json_has_totals_alone(tmp_path):
    ranking = compare(fitted("y ~ x", name="<script>"), fitted("y ~ z"), folder=tmp_path)
    page = (tmp_path / "loo.html").read_text()
    assert "<script>" not in page
    assert "Posterior predictive" in page
    models = json.loads(json.dumps(ranking.to_dict()))["models"]
    assert [model["rank"] for model in models] == [1, 2]
    assert not any(isinstance(value, list) for model in models for value in model.values())


@pytest.mark.parametrize(
    ("formula", "family"),
    [("k ~ 0 + x", "bernoulli"), ("k | trials(n) ~ 0 + x", "binomial"), ("k ~ 0 + x", "poisson")],
)
def test_counts_and_rows_that_no_parameter_moves(tmp_path, formula, family):
    data = {"x": np.r_[0, DATA["x"][1:]], "k": np.arange(60) % 2, "n": np.full(60, 3)}
    model = Model(formula, data, family=family, priors={"b": "normal(0, 0.1)"})
    draws = distributions.draw_prior(model, np.random.default_rng(0), 800).reshape(2, 400, 1)
    [[score]] = compare((model, draws), folder=tmp_path).sets
    assert score.elpd_by_row[0] == pytest.approx(
        {"bernoulli": -np.log(2), "binomial": -np.log(8)}.get(family, -1)
    )
    assert np.isfinite(score.elpd)


def test_another_program_s_file_is_left_alone(tmp_path):
    (tmp_path / "loo.html").write_text("mine")
    with pytest.raises(InputError, match="didn't write"):
        compare(fitted("y ~ x"), folder=tmp_path)
