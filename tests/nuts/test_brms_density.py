"""The harness's log density against that of the program that brms generates, and posteriors against its fits.

Each engine's density is held to the harness's, and so to brms's.
"""

import json
import os
import shlex
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from trivet.stan.cmdstan.compiling import compile_program

import trivet
from tests.model.zoo import assert_same_density, harness_density
from tests.nuts.brms_cases import CASES

CHEAPER = {"smooth by a factor": {"engines": "handrolled"}}  # NUTS takes minutes on it
# brms takes too long over the first two, and the last is improper.
UNFITTED = ("combination 0", "combination 5", "censored towards a bound")
SCRIPT = Path(__file__).with_name("brms_programs.R")


def write_cases(folder, names):
    cases = [CASES[name].in_r | {"folder": str(at)} for at, name in enumerate(names)]
    (folder / "cases.json").write_text(json.dumps(cases))
    return {name: folder / str(at) for at, name in enumerate(names)}


def our_model(name, folder):
    case = CASES[name]
    return trivet.Model(
        case.formula,
        folder / "table.rds",
        family=case.family,
        priors={key: prior for key, prior, *_ in case.priors},
        data2={"A": folder.parent / "A.csv"},
        sample_prior=case.sample_prior,
    )


@pytest.fixture(scope="module")
def programs(request, rscript, tmp_path_factory):
    """The folder of each case that this run tests, from one session of R."""
    chosen = [
        item.callspec.params["name"]
        for item in request.session.items
        if "programs" in item.fixturenames and item.module is request.module
    ]
    root = tmp_path_factory.mktemp("brms")
    folders = write_cases(root, chosen)
    subprocess.run([rscript, SCRIPT], cwd=root, check=True)
    return folders


def run_brms(folder):
    """Some draws of brms's program, and its density of the constrained parameters at each."""
    program = compile_program(folder / "brms.stan")
    draws, densities = folder / "draws.csv", folder / "densities.csv"
    sample = ["sample", "num_samples=20", "num_warmup=100", "algorithm=hmc", "engine=nuts", "max_depth=4"]
    for method, output in [
        ([*sample, "random", "seed=1"], draws),
        (["log_prob", f"constrained_params={draws}", "jacobian=0"], densities),
    ]:
        files = ["data", f"file={folder / 'brms.json'}", "output", f"file={output}", "sig_figs=17"]
        done = program.run([*method, *files])
        assert done.returncode == 0, done.stderr
    return pd.read_csv(draws, comment="#"), pd.read_csv(densities, comment="#")["lp__"].to_numpy()


class Translation:
    """brms's draws as our parameters, and the log Jacobian to them from its standardised ones."""

    def __init__(self, model, draws, data):
        self.draws, self.data, self.jacobian = draws, data, 0
        self.named = {name: draws[name] for name in model.parameters if name in draws}
        self.take(model.thresholds, "b_Intercept")
        for parameter, predictor in model.predictors.items():
            self.predictor(predictor, self.end(parameter), model.horseshoes.get(parameter))
        for term in model.terms:
            self.term(term)
        if model.ar:
            self.series(model.ar)
        self.points = np.column_stack([self.named[name] for name in model.parameters])

    @staticmethod
    def end(parameter):
        return "" if parameter == "mu" else f"_{parameter}"

    def vector(self, variable, size):
        return self.draws[[f"{variable}.{k + 1}" for k in range(size)]].to_numpy()

    def take(self, names, variable):
        self.named |= zip(names, self.vector(variable, len(names)).T, strict=True)

    def predictor(self, predictor, end, horseshoe):
        split = len(predictor.coefficients) - predictor.uncentred
        self.take(predictor.coefficients[predictor.centred : split], f"b{end}")
        self.take(predictor.coefficients[split:], f"bs{end}")
        if horseshoe:
            self.take(horseshoe.local, f"hs_local{end}")
            self.jacobian += np.log(self.vector(f"sdb{end}", len(horseshoe.local))).sum(axis=1)
        for j, smooth in enumerate(predictor.smooths, 1):
            self.take([smooth.sd], f"sds{end}_{j}")
            # R's basis may be ours turned, which the effects' prior doesn't notice.
            turn = np.linalg.lstsq(smooth.Z, self.data[f"Zs{end}_{j}_1"])[0]
            assert turn @ turn.T == pytest.approx(np.eye(len(turn)), abs=1e-6)
            self.named |= zip(smooth.effects, turn @ self.vector(f"s{end}_{j}_1", len(turn)).T, strict=True)
            self.jacobian += len(turn) * np.log(self.named[smooth.sd])

    def term(self, term):
        size, levels = len(term.sds), len(term.levels)
        t = next(
            key[2:]
            for key, index in self.data.items()
            if key[:2] == "J_"
            and index == (term.index + 1).tolist()
            and f"Z_{key[2:]}{self.end(term.feeds[0])}_1" in self.data
        )
        self.take(term.cors, f"cor_{t}")
        self.take(term.sds, f"sd_{t}")
        for c, (sd, fed) in enumerate(zip(term.sds, term.feeds, strict=True), 1):
            self.take(term.effects[c - 1 :: size], f"r_{t}{self.end(fed)}_{c}")
            diagonal = self.draws[f"L_{t}.{c}.{c}"] if term.cors else 1
            self.jacobian += levels * np.log(self.named[sd] * diagonal) + (size - c) * np.log(diagonal)

    def series(self, ar):
        self.take(ar.coefficients, "ar")
        if ar.latent:
            self.take([f"err[{k + 1}]" for k in range(len(ar.errors))], "err")
            self.jacobian += len(ar.errors) * np.log(self.named["sderr"])
            if ar.stationary:
                self.jacobian -= np.sum(ar.previous < 0) * np.log1p(-(self.named["ar[1]"] ** 2)) / 2


@pytest.mark.r
@pytest.mark.parametrize("name", CASES)
def test_densities_differ_from_brms_by_a_constant(name, programs):
    folder = programs[name]
    model, (draws, theirs) = our_model(name, folder), run_brms(folder)
    ours = Translation(model, draws, json.loads((folder / "brms.json").read_text()))
    assert np.ptp(theirs) > 0.5
    assert np.ptp(harness_density(model, ours.points) - (theirs - ours.jacobian)) < 1e-6


def real_fit(name, folder, rscript):
    """What brm() saves. It is handed its own program already compiled, which takes a quarter of the time."""
    program, launcher = compile_program(folder / "brms.stan"), folder / "brms"
    home = str(program.cmdstan.home)
    launcher.write_text(f'#!/bin/sh\ncd {shlex.quote(home)} && exec {shlex.quote(str(program.path))} "$@"\n')
    launcher.chmod(0o755)
    os.utime(launcher, (time.time() + 1e5,) * 2)  # or CmdStanR would take it to be out of date
    (folder.parent / "cases.json").write_text(json.dumps([CASES[name].in_r | {"folder": folder.name}]))
    subprocess.run([rscript, SCRIPT, home], cwd=folder.parent, check=True)
    return folder / "fit.rds"


def assert_engines_have_the_density(model):
    for engine in ("handrolled", "pymc", "stan"):
        assert_same_density(trivet.engine.load(engine)(model).log_density, model)


def assert_matches_the_fit(model, fit, **options):
    assert_engines_have_the_density(model)
    result = trivet.check(model, draws=fit, seed=1, **options)
    assert result.verdict == "agree", result.sentence


@pytest.mark.brms_fits
@pytest.mark.parametrize("name", UNFITTED)
def test_the_engines_have_the_density_where_brms_gives_no_fit(name, programs):
    assert_engines_have_the_density(our_model(name, programs[name]))


@pytest.mark.brms_fits
@pytest.mark.parametrize("name", [name for name in CASES if name not in UNFITTED])
def test_the_engines_match_a_real_fit(name, programs, rscript):
    fit = real_fit(name, programs[name], rscript)
    assert_matches_the_fit(our_model(name, programs[name]), fit, **CHEAPER.get(name, {}))
