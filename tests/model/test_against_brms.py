"""Every engine would share a mistake in Model, so it is compared with what real brms builds."""

import json
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.model.brms_cases import CASES
from trivet.model import FAMILIES, Model, Prior, Support

pytestmark = pytest.mark.r


@pytest.fixture(scope="module")
def brms(rscript, tmp_path_factory):
    folder = tmp_path_factory.mktemp("brms")
    (folder / "cases.json").write_text(json.dumps(CASES))
    script = Path(__file__).with_name("brms_answers.R")
    subprocess.run([rscript, script, folder], check=True, env=os.environ | {"LC_ALL": "C.UTF-8"})
    return folder, json.loads((folder / "answers.json").read_text(encoding="utf-8"))


def assert_same(ours, theirs, tolerance=1e-11):
    if theirs is None:
        assert ours is None
    else:
        theirs = np.reshape(np.array(theirs, float), ours.shape)
        np.testing.assert_allclose(
            ours, theirs, rtol=tolerance, atol=tolerance / 10 * max(1, abs(theirs[np.isfinite(theirs)]).max())
        )


@pytest.fixture(params=range(len(CASES)), ids=[case["formula"] for case in CASES])
def pair(brms, request, monkeypatch):
    """trivet's model, brms's answer, and the order in which brms has the rows."""
    # brms builds collinear designs under flat priors, which trivet would go on to refuse.
    monkeypatch.setattr("trivet.model.model.require_proper", lambda model: None)
    folder, answers = brms
    case, theirs = CASES[request.param], answers[request.param]
    assert "error" not in theirs, theirs["error"]
    options = {key: case.get(key) for key in ("family", "priors", "contrasts")}
    model = Model(case["formula"], folder / f"{case['table']}.rds", data2={"A": folder / "A.rds"}, **options)
    return model, theirs, np.argsort(theirs["rows"]) if theirs["rows"] else slice(None)


def test_model_is_what_brms_builds(pair):
    for check in (check_names, check_response, check_design, check_priors):
        check(*pair)


def check_names(model, theirs, rows):
    ours = {name for name in model.parameters if not name.startswith("hs_")} | set(model.constants) - {"disc"}
    assert ours == {name for name in theirs["parameters"] if not name.startswith("Intercept")}
    for term in model.terms:
        for names in (term.sds, term.cors):
            assert [name for name in theirs["parameters"] if name in names] == list(names)


def check_response(model, theirs, rows):
    data = theirs["data"]
    if "muHigh" in model.predictors:  # brms leaves its refcat in place
        data["Y"] = [{1: 2, 2: 1}.get(code, code) for code in data["Y"]]
    for name, key in (
        ("y", "Y"),
        ("trials", "trials"),
        ("se", "se"),
        ("censoring", "cens"),
        ("weights", "weights"),
    ):
        assert_same(None if getattr(model, name) is None else getattr(model, name)[rows], data.get(key))
    if model.y2 is not None:
        assert_same((model.y2 * (model.censoring == 2))[rows], data["rcens"])
    greatest = np.broadcast_to(model.greatest_response, len(model.y))[rows]
    for name, end in (("lb", FAMILIES[model.family].response.lower), ("ub", greatest)):
        ours, clip = getattr(model, name), np.maximum if name == "lb" else np.minimum
        endless = np.full(len(model.y), -np.inf if name == "lb" else np.inf)
        expected = clip(np.array(data.get(name, endless), float), end)
        assert clip((endless if ours is None else ours)[rows], end).tolist() == expected.tolist()
    if model.ar:
        assert model.ar.sequence.tolist() == rows.tolist()
        if not model.ar.stationary:
            assert (model.ar.previous[rows][1:] >= 0).sum(axis=1).tolist() == data["J_lag"][:-1]


def check_design(model, theirs, rows):
    def column(name):
        return theirs["parameters"][name]["column"]

    # mgcv's rounding may choose the other of two scales, which the model's notes then give.
    noted = re.search(r"brms's sds and bs may be ([\d.]+) times", " ".join(model.describe().notes))
    scale = 1.0
    for smooth in model.smooths:
        ours, expected = smooth.Z[rows], np.transpose([column(name) for name in smooth.effects])
        # Rounding also decides each column's sign and, for evenly spaced values, their rotation.
        if any(f"s({name}" in smooth.term for name in ("Days", "Month", "subject", "Day")):
            scale = np.linalg.norm(ours) / np.linalg.norm(expected)
            assert scale == pytest.approx(1, abs=0.005) or scale == pytest.approx(float(noted[1]), abs=0.005)
        else:
            assert_same(ours * np.sign((ours * expected).sum(axis=0)), expected, 1e-6)
            continue
        assert_same(ours @ ours.T, scale**2 * expected @ expected.T, 1e-6)
    for parameter, predictor in model.predictors.items():
        for name, values in zip(predictor.coefficients, predictor.X.T, strict=True):
            if name.startswith("bs") and np.allclose(values[rows], scale * np.array(column(name))):
                continue
            assert_same(values[rows], column(name), 1e-6 if name.startswith("bs") else 1e-11)
        offset = dict(theirs["offsets"]).get(parameter)
        assert_same(None if predictor.offset is None else predictor.offset[rows], offset)
    for number, term in enumerate(model.terms, 1):
        assert (term.index[rows] + 1).tolist() == theirs["data"][f"J_{number}"]
        assert_same(term.Z[rows].T, [column(name) for name in term.sds])
        root = None if term.covariance is None else np.linalg.cholesky(term.covariance)
        assert_same(root, theirs["data"].get(f"Lcov_{number}"))
        by_column = [name for at in range(len(term.sds)) for name in term.effects[at :: len(term.sds)]]
        assert [name for name in theirs["parameters"] if name in term.effects] == by_column


def check_priors(model, theirs, rows):
    expected = {name: found["prior"] for name, found in theirs["parameters"].items() if found["prior"]}
    keys = {name: term.cor_key for term in model.terms for name in term.cors}
    assert {keys.get(name, name) for name in expected} == {
        name for name in model.priors if not name.startswith("hs_")
    } - {"disc"} | ({"disc"} & set(expected))
    for name, found in expected.items():
        prior = Prior.parse(found["prior"])
        ours = model.priors[keys.get(name, name)]
        assert (ours.kind, ours.options, ours.args) == (
            prior.kind,
            prior.options,
            pytest.approx(prior.args, 1e-13),
        ), name
        if name not in keys:
            bounds = Support(float(found["lb"] or "-inf"), float(found["ub"] or "inf"))
            assert model.prior_supports[name] == bounds & prior.support, name
    data = theirs["data"]
    assert bool(model.horseshoes) == ("hs_df" in data)
    for horseshoe in model.horseshoes.values():
        overall, slab, local = (model.priors[name] for name in horseshoe.scales[:3])
        assert overall.args == pytest.approx((data["hs_df_global"], 0, data["hs_scale_global"]))
        assert overall.times_sigma == theirs["autoscale"]
        assert (slab.args, local.args) == ((data["hs_df_slab"] / 2,) * 2, (data["hs_df"], 0, 1))
        assert horseshoe.slab_scale == data["hs_scale_slab"]


@pytest.mark.parametrize("file", ["A.csv", "A-columns.csv", "A.txt", "A-german.csv"])
def test_a_covariance_reads_alike_however_r_saves_it(brms, file):
    formula, folder = "Reaction ~ (1 | gr(Subject, cov = A))", brms[0]
    one, other = (
        Model(formula, folder / "sleep.rds", data2={"A": folder / name}) for name in (file, "A.rds")
    )
    assert_same(one.terms[0].covariance, other.terms[0].covariance)
