"""A model in the shape of each of 131 public brm() calls, on generated data."""

import csv
from functools import cache

import numpy as np
import pandas as pd
import pytest

from tests.model import zoo
from trivet import Model
from trivet.engine import load
from trivet.errors import InputError
from trivet.model import FAMILIES, unsupported
from trivet.verdict.summary import summarise

ROWS, COVERED = 192, 119
TERMS = {
    "re_int": "(1 | g)",
    "re_corr": "(1 + x | g)",
    "re_uncorr": "(1 + x || g)",
    "crossed": "(1 | item)",
    "nested": "(1 | site/plot)",
    "(1|a+b+c)": "(1 | item + site + f)",
    "|ID|": "(1 | p | item)",
    "gr(cov)": "(1 | gr(species, cov = A))",
    "cov_ranef": "(1 | gr(species, cov = A))",
    "offset": "offset(log(error))",
    "poly": "poly(z, 2)",
    "s()": "s(z)",
    "s(by)": "f + s(z, by = f)",
    "ar()": "ar(time, g)",
    "custom contrasts": "f",
    "dot": ".",
    "gp()": "gp(z)",
    "mm()": "(1 | mm(g, item))",
    "mi()": "mi(z)",
    "mo()": "mo(grade)",
}
ADDITIONS = {"se()": "se(error)", "cens()": "cens(right)", "subset()": "subset(right)"}
ARGUMENTS = {"nl": "nl = TRUE", "decomp=QR": 'decomp = "QR"'}
INTERCEPTS = {"0+Intercept": "0 + Intercept", "0+intercept (old lower-case spelling)": "0 + intercept"}
OTHERS = {
    "none",
    "not_seen",
    "bf",
    "trials()",
    "multivariate",
    "stanvars",
    "sample_prior=only",
    "custom contrasts",
}
PRIORS = {
    "normal": {"b": "normal(0, 2)"},
    "horseshoe": {"b": "horseshoe()"},
    "lognormal on b": {"b_x": "lognormal(-1, 1)"},
    "lb on Intercept": {"Intercept": "normal(1, 3, lb = 0)"},
    "lkj": {"cor": "lkj(2)"},
    "lkj_corr_cholesky": {"cor": "lkj_corr_cholesky(2)"},
    "logistic": {"Intercept_zi": "logistic(-1, 1)"},
    "flat": {"Intercept": "flat", "sigma": "flat"},
    "dirichlet": {"simo": "dirichlet(1)"},
}
# These go on the first scale that the model has, or else on its intercept.
SPREADS = {
    "student_t": "student_t(4, 0, 2)",
    "cauchy": "cauchy(0, 2)",
    "exponential": "exponential(1)",
    "gamma": "gamma(2, 1)",
    "inv_gamma": "inv_gamma(2, 2)",
}


@cache
def table():
    rng = np.random.default_rng(8)
    sizes = {"item": 12, "site": 6, "plot": 3}
    groups = {name: rng.integers(0, size, ROWS) for name, size in sizes.items()}
    return zoo.table(ROWS).assign(**groups, species=rng.choice(zoo.LEVELS, ROWS))


def model_of(row):
    family = {"hurdle (kind not seen)": "hurdle_poisson", "not_seen": "gaussian"}.get(
        row["family"], row["family"]
    ).split("+")[0]
    features, record = row["features"].split(";"), FAMILIES.get(family.lower(), FAMILIES["gaussian"])
    sides = [name for one in features if one.startswith("dpar:") for name in one[5:].split(",")]
    assert {one for one in features if not one.startswith("dpar:")} <= {
        *TERMS,
        *ADDITIONS,
        *ARGUMENTS,
        *INTERCEPTS,
        *OTHERS,
    }

    def chosen(texts):
        return [texts[one] for one in features if one in texts]

    response = "mvbind(y, size)" if "multivariate" in features else zoo.response(record.name)
    additions = " + ".join(chosen(ADDITIONS) + ["trials(n)"] * record.trials)
    terms = [*chosen(INTERCEPTS), "x", *chosen(TERMS)]
    if "crossed" in features and not any(one.startswith("re_") for one in features):
        terms.append(TERMS["re_int"])
    formula = f"{response}{' | ' * bool(additions)}{additions} ~ {' + '.join(terms)}"
    others = [side if "~" in side else f"{side} ~ z" for side in sides] + chosen(ARGUMENTS)
    if others or "bf" in features:
        formula = f"bf({', '.join([formula, *others])})"

    link = "" if row["link"] in ("default", "not_seen") else row["link"].split("+")[0]
    options = {
        "data": table()[["y", "x", "z", "g"]] if "dot" in features else table(),
        "family": f"{family}({link})",
        "data2": {"A": zoo.KINSHIP},
        "contrasts": {"f": [[2, 0], [-1, 1], [-1, -1]]} if "custom contrasts" in features else None,
    }
    if "dot" in features:
        formula = formula.replace(" + .", " + . - g")
    kinds = row["priors"].split(";")
    priors = {key: prior for kind in kinds for key, prior in PRIORS.get(kind, {}).items()}
    plain = Model(formula, priors=priors, **options)
    places = [*(name for name in plain.scalars if not name.startswith("ar")), *plain.priors]
    priors = dict(zip(places, (SPREADS[kind] for kind in kinds if kind in SPREADS), strict=False)) | priors
    return Model(
        formula, priors=priors, sample_prior="only" if "sample_prior=only" in features else "no", **options
    )


@pytest.fixture(scope="module")
def census(shared):
    """Each row's model, or the message with which it is refused."""
    with (shared / "brms-census.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    found = []
    for row in rows:
        try:
            found.append(model_of(row))
        except InputError as error:
            found.append(str(error))
    return found


def test_nine_in_ten_resolve_and_the_rest_are_shown_the_way_round(census):
    refusals = [one for one in census if isinstance(one, str)]
    assert [message for message in refusals if unsupported.WAY_ROUND not in message] == []
    assert (len(census), len(census) - len(refusals)) == (131, COVERED)


@pytest.mark.slow
@pytest.mark.parametrize("number", range(COVERED))
def test_each_one_fits(census, number):
    models = [one for one in census if isinstance(one, Model)]
    model = models[number]
    if model.fingerprint in {one.fingerprint for one in models[:number]}:
        pytest.skip("an earlier row has the same model")
    draws = load("handrolled")(model).sample([1, 2, 3, 4], 1000).draws
    rows = pd.DataFrame(summarise(model.parameters, list(draws)).table()).T
    assert rows["rhat"].max() < 1.05 and rows["ess_bulk"].min() > 100, model.formula
