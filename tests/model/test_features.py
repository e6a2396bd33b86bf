"""Families, formulas, additions, matrices and priors beyond a plain regression."""

import numpy as np
import pandas as pd
import pytest

from tests.model.zoo import KINSHIP, LEVELS, ZOO, build, table
from trivet import Model
from trivet.draws import Draws, match
from trivet.draws.alignment import align
from trivet.draws.command import write_design
from trivet.errors import InputError
from trivet.model import Feature, Prior, Support

DATA = table()
RELATED = "y ~ (1 | gr(g, cov = A))"


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        (
            "shared term",
            "b_sigma_Intercept sd_g__sigma_Intercept cor_g__x__sigma_Intercept r_g__sigma[a,Intercept]",
        ),
        ("categorical with groups", "b_mumedium_x sd_g__musmall_Intercept r_g__musmall[f,Intercept]"),
        ("ordinal smooth", "b_Intercept[3] bs_sz:fp_1 sds_szfq_1 s_szfr_1[2]"),
        ("latent ar", "ar[2] sderr err[48]"),
        ("horseshoe", "hs_global hs_slab hs_local[4]"),
    ],
)
def test_names(name, expected):
    assert set(expected.split()) <= set(ZOO[name]().parameters)


def test_a_plain_model_has_no_features_and_the_zoo_has_all():
    assert not Model("count ~ x + (x | g)", DATA, family="negbinomial").features
    some = [make() for name, make in ZOO.items() if not name.endswith(("ted", "nal", ")"))]
    assert {feature for model in some for feature in model.features} == set(Feature)


@pytest.mark.parametrize(
    ("family", "link"),
    [
        ("Gamma", "log"),
        ("gamma()", "log"),
        ("Gamma()", "inverse"),
        ("Gamma(link = log)", "log"),
        ("inverse.gaussian(1/mu^2)", "1/mu^2"),
    ],
)
def test_links_are_read_as_brms_reads_them(family, link):
    assert Model("size ~ x", DATA, family=family).link == link


@pytest.mark.parametrize(
    ("formula", "family", "words"),
    [
        ("size0 ~ x", "Gamma", "must be above 0, but is 0 in row"),
        ("share01 ~ x", "zero_inflated_beta", "below 1, but is 1 in row"),
        ("count ~ x", "cumulative", "a whole number from 1"),
        ("I(grade + (grade > 2)) ~ x", "cumulative", "no rows in the category 3"),
        ("ordered(grade, levels = 1:5) ~ x", "cumulative", "no rows in the category '5'"),
        ("kind ~ x", "cumulative", "[levels]"),
        ("grade ~ 0 + x", "cumulative", "thresholds are its intercepts"),
        ("grade ~ I(grade * 2)", "cumulative", "separation"),
        ('kind ~ I(kind == "large")', "categorical", "separation"),
        ("bf(size0 ~ x, hu ~ 0 + I(size0 > 0))", "hurdle_gamma", "separation"),
        ("size0 ~ 0 + x + I(1 * (size0 == 0))", "hurdle_gamma", "in the rows that inform mu"),
        ("size | cens(right) ~ right", "weibull", "predict censoring"),
        ("size | cens(grade) ~ x", "weibull", "-1, 0, 1 or 2"),
        ("size | cens(kind) ~ x", "weibull", "but has 'large'"),
        ("size | cens(right + 1) ~ x", "weibull", "cens(2 - "),
        ("size | cens(side, size - 1) ~ x", "weibull", "must be above the response"),
        ("event | cens(right) ~ x", "bernoulli", "can't have cens()"),
        ("y | trunc(lb = 9, ub = -9) ~ x", "gaussian", "cross: lb must be below ub (-9), but is 9"),
        ("y | trunc(lb = 1) ~ x", "gaussian", "can't be below"),
        ("y | weights(x) ~ z", "gaussian", "0 or more"),
        ("bf(y ~ x, sigam ~ z)", "gaussian", "Did you mean 'sigma'?"),
        ("bf(y ~ x, sigma ~ z, sigma ~ x)", "gaussian", "two formulas"),
        ("bf(y ~ x, sigma ~ z + I(2 * z))", "gaussian", 'b_sigma = "normal'),
        ("y ~ ar(grade, g)", "gaussian", "must differ"),
        ("y ~ s(grade)", "gaussian", "k = 4 or less"),
        ("y ~ x + s(x)", "gaussian", "collinear"),
        ("y ~ C(f, c(1, 1, 1))", "gaussian", "collinear"),
        ("y ~ C(f, contr.sum(4))", "gaussian", "each of its 3 levels"),
        (RELATED, "gaussian", "[data2]"),
    ],
)
def test_bad_input(refusal, formula, family, words):
    assert words in refusal(formula, DATA, family=family)


@pytest.mark.parametrize(
    ("matrix", "words"),
    [
        (KINSHIP - 1.9 * np.eye(7), "isn't positive definite"),
        (KINSHIP.drop(index="c", columns="c"), "lacks the level 'c' of g"),
        (KINSHIP + np.tri(7) / 9, "isn't symmetric"),
        (KINSHIP.iloc[:6], "must be square"),
        (KINSHIP.replace(0.25, np.nan), "has no number"),
        (KINSHIP.to_numpy(), "names of its rows or columns"),
    ],
)
def test_a_bad_covariance(refusal, matrix, words):
    assert words in refusal(RELATED, DATA, data2={"A": matrix})


@pytest.mark.parametrize("labels", [list("gfedcba"), [17, 16, 15, 14, 13, 12, 11], list(range(7))])
@pytest.mark.parametrize(
    "options", [{}, {"index": False}, {"index_label": "id"}, {"sep": ";", "decimal": ","}]
)
def test_a_covariance_reads_alike_however_it_is_saved(tmp_path, labels, options):
    names = dict(zip(KINSHIP.index, labels, strict=True))
    KINSHIP.rename(index=names, columns=names).to_csv(tmp_path / "A.csv", **options)
    [term] = Model(RELATED, DATA.assign(g=DATA["g"].map(names)), data2={"A": tmp_path / "A.csv"}).terms
    order = sorted(LEVELS, key=names.get)
    assert term.covariance == pytest.approx(KINSHIP.loc[order, order].to_numpy())


def test_a_model_file_has_them_all(tmp_path):
    DATA.rename(columns={"kind": "my.kind"}).to_csv(tmp_path / "data.csv")
    KINSHIP.to_csv(tmp_path / "A.csv")
    (tmp_path / "model.toml").write_text("""
        data = "data.csv"
        formula = "bf(y ~ f + my.kind + (1 | gr(g, cov = A)), nu = 4)"
        family = "student"
        sample_prior = "only"
        [priors]
        b = { prior = "normal(0, 1)", lb = 0 }
        "1/sigma^2" = "gamma(2, 2)"
        [contrasts]
        my.kind = "helmert"
        f = { first = [2, -1, -1], rest = [0, 1, -1] }
        [data2]
        A = "A.csv"
    """)
    model = Model.from_file(tmp_path / "model.toml")
    assert model.coefficients[1:] == ("b_ffirst", "b_frest", "b_my.kind1", "b_my.kind2")
    assert model.X[:3, 1:3].tolist() == [[2, 0], [-1, 1], [-1, -1]]
    assert model.constants == {"nu": 4} and model.supports["b_frest"] == Support(0)
    assert model.describe().priors["1/sigma^2"] == "gamma(2, 2)"
    assert model.features == {
        Feature.KNOWN_COVARIANCE,
        Feature.BOUNDS,
        Feature.TRANSFORMED_PRIOR,
        Feature.PRIOR_ONLY,
    }


@pytest.mark.parametrize(
    "written",
    [
        "sum",
        "contr.sum",
        '"contr.sum"',
        "contr.sum(3)",
        "matrix(c(1, 0, -1, 0, 1, -1), 3)",
        "cbind(c(1, 0, -1), c(0, 1, -1))",
        "M",
    ],
)
def test_each_way_of_writing_contrasts(written):
    model = Model(f"y ~ C(f, {written})", DATA, data2={"M": [[1, 0], [0, 1], [-1, -1]]})
    assert np.array_equal(model.X, Model("y ~ f", DATA, contrasts={"f": "sum"}).X)


@pytest.mark.parametrize(
    ("key", "text", "expected", "support"),
    [
        ("sigma^2", "uniform(1, 9)", Prior("uniform", (1, 9), power=2), Support(1, 3)),
        ("1 / (sigma**2)", "gamma(1, 2, ub = 4)", Prior("gamma", (1, 2), power=-2, ub=4), Support(0.5)),
        ("sigma^-2", "constant(4)", Prior("constant", (0.5,)), Support(0)),
        ("log(sigma^2)", "normal(1, 3)", Prior("normal", (0.5, 1.5), power=0), Support(0)),
        ("log(sigma)", "flat", Prior("flat", power=0), Support(0)),
    ],
)
def test_a_prior_on_another_scale(key, text, expected, support):
    model = Model("y ~ x", DATA, priors={key: text})
    assert (model.priors["sigma"], model.prior_supports["sigma"]) == (expected, support)
    assert model.with_priors(model.priors).fingerprint == model.fingerprint


@pytest.mark.parametrize("scale", ["sigma / 2", "0.5 * sigma", "sqrt(sigma^2 / 4)", "sigma / sqrt(4)"])
def test_a_scale_that_is_a_multiple_of_sigma(scale):
    assert Prior.parse(f"normal(1, {scale})") == Prior("normal", (1, 0.5), times_sigma=True)


def test_bounds_make_priors_proper_and_overcome_separation(refusal):
    assert "b_x would be flat" in refusal("y ~ x", DATA, sample_prior="only")
    assert not Model("y ~ x", DATA, priors={"b": "flat(lb = -1, ub = 1)"}, sample_prior="only").improper
    options = {"formula": "event ~ I(event + x / 99)", "data": DATA, "family": "bernoulli"}
    assert "separation" in refusal(**options, priors={"b": "flat(lb = 0)"})
    assert Model(**options, priors={"b": "flat(ub = 3)"}).improper


@pytest.mark.parametrize(
    ("addition", "risky"), [("weights(w)", True), ("cens(-right)", True), ("cens(right)", False)]
)
def test_a_truncation_that_can_outweigh_its_rows_is_noted(addition, risky):
    notes = Model(f"y | trunc(lb = -9) + {addition} ~ x", DATA).describe().notes
    assert any("may be improper" in note for note in notes) == risky


def test_a_horseshoe_takes_a_whole_class(refusal):
    assert "one prior for all" in refusal(
        "y ~ x + z", DATA, priors={"b": "horseshoe()", "b_z": "normal(0, 1)"}
    )


def test_an_ordinal_response_takes_its_order_from_levels():
    order = ["small", "medium", "large"]
    model = Model("kind ~ x", DATA, family="cumulative", levels={"kind": order})
    assert model.y.tolist() == [order.index(kind) + 1 for kind in DATA["kind"]]
    with pytest.raises(InputError, match="no rows in the category 'huge'"):
        Model("kind ~ x", DATA, family="cumulative", levels={"kind": [*order, "huge"]})


def test_a_smooth_ignores_the_order_of_the_rows_and_the_origin():
    one, other = (Model("y ~ s(z)", data) for data in (DATA, DATA[::-1].assign(z=DATA["z"] + 7)))
    assert pytest.approx(other.smooths[0].Z[::-1], abs=1e-8) == one.smooths[0].Z
    assert one.predictors["mu"].centres.tolist() == [0, 0]


def test_brmss_draws_are_compared_on_what_they_can_share():
    model = build("y ~ x + s(z, k = 4)", priors={"b": "horseshoe()"})
    saved = [name for name in model.parameters if not name.startswith("hs_local")]

    def matched(names):
        return match(Draws(names, (np.ones((5, len(names))),)), model.parameters, model=model).names

    assert matched((*saved, "sdb_x")) == tuple(saved)
    assert matched(model.parameters) == model.parameters
    assert set(align({"brms": (*saved, "sdb_x", "lprior"), "mine": model.parameters}).names) == set(saved)


def test_a_command_gets_every_array(tmp_path):
    model = build(
        "bf(y | cens(right) + weights(w) ~ s(x, k = 3) + ar(time, g), sigma ~ z + (1 | gr(g, cov = A)))"
    )
    written = pd.read_csv(write_design(model, tmp_path))
    expected = "y b_Intercept bs_sx_1 b_sigma_Intercept b_sigma_z cens weights previous"
    assert list(written) == [*expected.split(), "s_sx_1[1]", "level_g", "z_g__sigma_Intercept"]
    assert np.array_equal(np.loadtxt(tmp_path / "cov_g.csv", delimiter=","), model.terms[0].covariance)
