"""A real feature that trivet lacks is refused as that, and never taken for a slip."""

import subprocess

import pytest

from trivet import Model
from trivet.model import FAMILIES, PRIORS, unsupported


def assert_refused_as(feature, message):
    assert feature in message
    assert "isn't supported" in message
    assert "Did you mean" not in message
    assert "backticks" not in message


@pytest.mark.parametrize(
    ("formula", "feature"),
    [
        ("y ~ splines::ns(x, 3)", "splines"),
        ("y ~ stats::poly(x, 2)", "stats::poly()"),
        ("y ~ s(x, xt = list(a = d$b))", "d$b"),
        ("y ~ (1 | gr(id, cov = A[keep, keep]))", "A[keep"),
        ("y ~ x, sigma ~ z", "bf(y ~ x, sigma ~ z)"),
        ("y ~ logit(z)", "logit()"),
        ("y ~ tan(x)", "tan()"),
    ],
)
def test_terms_and_functions(refusal, formula, feature):
    assert_refused_as(feature, refusal(formula))


@pytest.mark.parametrize(
    ("formula", "feature"),
    [
        ("mvbind(y, z) ~ x", "multivariate"),
        ("bf(y ~ x) + bf(z ~ x)", "multivariate"),
        ("bf(y ~ a * exp(b * x), a + b ~ 1, nl = TRUE)", "non-linear"),
        ("y | mi() ~ x", "mi()"),
        ("y ~ gp(x)", "gp()"),
        ("y ~ (1 | mm(id, w))", "mm()"),
        ("y ~ mo(w)", "mo()"),
        ('y ~ s(x, bs = "cr")', "thin-plate"),
        ("y ~ arma(p = 1, q = 1)", "arma()"),
    ],
)
def test_what_brms_alone_can_fit_is_shown_the_way_round(refusal, formula, feature):
    message = refusal(formula)
    assert_refused_as(feature, message)
    assert all(words in message for words in ("stancode()", "standata()", "Stan target"))


def test_a_features_name_is_free_in_a_column_a_level_and_a_comment(table):
    table["weights (kg) ~"], table["s"] = table["x"], table["z"]
    table["f"] = table["f"].replace("drug", "s(1)")
    assert len(Model('y ~ `weights (kg) ~` + s + I(f == "s(1)")  # not s(x)', table).coefficients) == 4


def test_families(refusal):
    for name in set(unsupported.FAMILIES) - set(FAMILIES):
        for text in (name, f"{name.capitalize()}()", f'brms::brmsfamily("{name}", link = "log")'):
            assert_refused_as(repr(text), refusal("y ~ x", family=text))
    assert_refused_as("link_nu", refusal("y ~ x", family='gaussian(link_nu = "identity")').split(" Did")[0])
    assert_refused_as("mixture", refusal("y ~ x", family="mixture(gaussian, gaussian)"))
    assert "negbinomial'?" not in refusal("y ~ x", family="log_normal")
    assert "Did you mean 'cumulative'?" in refusal("y ~ x", family="ordinal")
    assert refusal("y ~ x", family="quantile").endswith(f"{', '.join(FAMILIES)}.")


@pytest.mark.parametrize("text", ["Poisson", "stats::poisson(log)", "brmsfamily('poisson', link = 'log')"])
def test_brms_spellings_of_a_family(table, text):
    assert Model("count ~ x", table, family=text).family == "poisson"


def test_priors_and_their_classes(refusal):
    for name in set(unsupported.PRIORS) - set(PRIORS):
        assert_refused_as(name, refusal("y ~ x", priors={"sigma": f"{name}(1, 2)"}))
    message = refusal("y ~ x + (1 | id)", priors={"sds": "normal(0, 1)"})
    assert "This model takes priors for" in message


@pytest.mark.r
def test_every_family_of_brms_is_known(rscript):
    code = 'cat(sub(".family_", "", ls(asNamespace("brms"), all.names = TRUE, pattern = "^[.]family_")))'
    names = subprocess.run([rscript, "-e", code], capture_output=True, text=True, check=True).stdout.split()
    assert set(names) - set(unsupported.FAMILIES) == {"info"}
