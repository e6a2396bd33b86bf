"""JAGS models as targets, on the real JAGS. The first run installs it."""

import json
import os
import signal
import subprocess
import sys
import time

import numpy as np
import psutil
import pytest
from trivet.reference.jags.finding import examine

import trivet
from trivet.cli import main
from trivet.errors import EngineError, InputError

PUMPS = """model {
  for (i in 1:N) {
    theta[i] ~ dgamma(2, beta)
    x[i] ~ dpois(theta[i] * t[i])
  }
  beta ~ dgamma(0.1, 1)
  mean.rate <- 2 / beta
}
"""
DATA = {"N": 4, "t": [94.3, 15.7, 5.24, 1.05], "x": [5, 1, 3, 1]}


@pytest.fixture
def program(tmp_path):
    def make(code, data=None):
        (tmp_path / "model.bug").write_bytes(code.encode("cp1252"))
        return trivet.Program(tmp_path / "model.bug", data)

    return make


def gibbs(prior_shape):
    def sample(target, samples, rng):
        x, t = target.data["x"], target.data["t"]
        beta, draws = np.ones(40), []
        for _ in range(20 + samples // 40):
            theta = rng.gamma(2 + x, 1 / (beta[:, None] + t))
            beta = rng.gamma(prior_shape + 2 * len(x), 1 / (1 + theta.sum(axis=1)))
            draws.append(np.column_stack([theta, beta]))
        return np.swapaxes(draws[20:], 0, 1).reshape(-1, 5)

    return sample


def draw(target, engine="jags", samples=1000):
    runner = target.runner
    sampler = runner.engine(engine, [*target.parameters, *runner.derived])
    run = sampler.sample([1, 2, 3, 4], samples)
    return dict(zip(sampler.parameters, np.moveaxis(run.draws, -1, 0), strict=True)), run.notes


def test_a_right_sampler_agrees_and_a_wrong_one_does_not(program):
    target = program(PUMPS, DATA)
    right = trivet.check(target, sampler=gibbs(0.1), resolution=0.1, seed=1)
    assert right.verdict == "agree" and "jags-other" in str(right)
    assert (
        trivet.check(target, sampler=gibbs(1.1), resolution=0.1, seed=1, diagnose=False).verdict == "disagree"
    )


def test_compare_takes_jags_models(program, tmp_path):
    path, other = program(PUMPS).source, tmp_path / "other.jags"
    other.write_text(PUMPS.replace("dgamma(0.1, 1)", "dgamma(2.1, 1)"))
    result = trivet.compare({"mine": path, "other": other}, data=DATA, resolution=0.25, seed=1)
    assert result.verdict == "disagree"


def test_which_nodes_are_variables_and_which_derived(program):
    code = """model;  # as WinBUGS saves it, déjà vu\r
    {
      for (i in 1:3) { y[i] ~ dnorm(a, tau); w[i] ~ dnorm(y[i], 1) }
      a <- z; z ~ dnorm(0, 1)T(0,); tau ~ dunif(0, top); top.squared <- top^2
      b[1] <- 0; b[2] ~ dunif(0, z); k ~ dpois(exp(b[2])); y.new ~ dnorm(a, tau)
      p[1:2] ~ ddirch(ones[]); g ~ dcat(p[])
    }
    Data
    list(y = c(1, NA, NA), w = c(1, 2, NA), top = 5, k = 2, ones = c(1, 1), g = 2)
    Inits
    list(z = 1)
    list(z = 2)"""
    runner = program(code).runner
    assert {one.name: one.support for one in runner.variables} == {
        "y[2]": "real",
        "z": "positive",
        "tau": "interval(0, 5)",
        "b[2]": "constrained",
        "p": "simplex[2]",
    }
    assert sorted(runner.derived) == ["a", "b[1]", "w[3]", "y.new", "y[3]"]
    assert "JAGS draws them: 1 of w, 2 of y." in runner.notes[0]
    assert "z" not in runner.data and runner.start == {"z": 1}


def test_draws_keep_more_than_the_six_digits_that_jags_writes(program):
    code = "model { y ~ dnorm(mu, 1.0E6); mu ~ dnorm(0, 1.0E-14) }"
    mu = draw(program(code, {"y": 1234567.891}))[0]["mu"]
    assert mu.mean() == pytest.approx(1234567.891, abs=1e-4) and mu.std() == pytest.approx(1e-3, rel=0.05)


def test_starts_are_found_where_the_priors_centre_is_impossible(program):
    code = (
        "model { for (i in 1:2) { y[i] ~ dunif(0, top) } top ~ dexp(1); seen ~ dbin(0.5, n); n ~ dpois(2) }"
    )
    draws, _ = draw(program(code, {"y": [3, 7], "seen": 9}))
    assert draws["top"].min() >= 7 and draws["n"].mean() == pytest.approx(10, abs=0.1)  # 9 + Poisson(1)


def test_chains_start_in_each_mode_with_mass_and_in_no_other(program):
    code = "model { y ~ dnorm(mu^2, 1); mu ~ dnorm(centre, 1) }"
    assert set(np.sign(draw(program(code, {"y": 100, "centre": 0}), samples=50)[0]["mu"].ravel())) == {-1, 1}
    draws, notes = draw(program(code.replace("mu^2, 1", "mu^2, 9"), {"y": 900, "centre": 1}), samples=50)
    assert draws["mu"].min() > 0 and "next to no mass" in notes[0]


def test_the_second_route_says_when_it_needs_the_first_ones_samplers(program):
    code = "model { y[1:2] ~ dmnorm(zero, P); P ~ dwish(R, 3) }"
    draws, notes = draw(program(code, {"y": [1, 2], "zero": [0, 0], "R": np.eye(2)}), "jags-other")
    expected = 4 * np.linalg.inv(np.eye(2) + np.outer([1, 2], [1, 2]))
    assert draws["P[1,2]"].mean() == pytest.approx(expected[0, 1], abs=0.1)
    assert "Slice sampling can't cope" in notes[0]


@pytest.mark.parametrize(
    ("code", "data", "said"),
    [
        (PUMPS, None, "needs N, t, which it doesn't define. Give its data with --data"),
        (
            PUMPS,
            {"N": 4, "T": DATA["t"], "x": DATA["x"]},
            "needs t, which its data lack. Is 't' the data's 'T'",
        ),
        (
            PUMPS,
            {"N": 4, "t": DATA["t"], "failures": DATA["x"]},
            "no data for x, and doesn't use .* failures",
        ),
        (PUMPS, {"N": 4, "t": DATA["t"]}, "inform no parameter of model.bug, as there are none for x"),
        (PUMPS, DATA | {"N": 5}, "out of range"),
        (PUMPS, DATA | {"x": [5, 1, 3, -1]}, r"no values .* its data allow \(Error in node x\[4\]"),
        (
            PUMPS.replace("beta ~ dgamma(0.1, 1)", "beta ~ dgamma(0.1 1)"),
            DATA,
            r"syntax error.*\n  6: beta ~",
        ),
        (PUMPS.replace("dgamma(0.1, 1)", "dflat()"), DATA, "no improper priors"),
        (
            "model { a ~ dnorm(m, 1); b.2 ~ dnorm(m, 1); m ~ dnorm(0, 1) }",
            {"a": 1, "B_2": 2},
            "no data for b.2",
        ),
        ("data { y ~ dnorm(0, 1) }\nmodel { y ~ dnorm(m, 1); m ~ dnorm(0, 1) }", None, "simulates y"),
        ("parameters { real x; }\nmodel { x ~ normal(0, 1); }", None, "but a Stan program"),
        (json.dumps(DATA), None, "but data. The model comes first"),
    ],
)
def test_bad_input_names_its_cause(program, code, data, said):
    with pytest.raises(InputError, match=said):
        _ = program(code, data).runner


def test_a_wrong_setting_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("TRIVET_JAGS", str(tmp_path / "absent"))
    with pytest.raises(EngineError, match="TRIVET_JAGS is set to"):
        examine()


@pytest.mark.slow
def test_ctrl_c_leaves_no_jags_running(program):
    path = program(PUMPS).source
    script = f"""import trivet; p = trivet.Program({str(path)!r}, {DATA})
engine = p.runner.engine("jags", p.parameters); print(flush=True); engine.sample([1, 2, 3, 4], 10, 10**9)"""
    with subprocess.Popen(
        [sys.executable, "-c", script], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as run:
        run.stdout.readline()
        time.sleep(1)
        children = psutil.Process(run.pid).children(recursive=True)
        os.kill(run.pid, signal.SIGINT)
        run.wait(20)
    assert any(children) and not psutil.wait_procs(children, 5)[1]


@pytest.mark.r
def test_what_r_dumps_and_rjags_draws(program, rscript, tmp_path, monkeypatch):
    program(PUMPS.replace("t[i]", "t[i, 2]"))
    monkeypatch.chdir(tmp_path)
    script = """library(rjags); t <- cbind(a = 1, b = c(94.3, 15.7, 5.24, 1.05))
    d <- list(N = 4L, t = t, x = c(5, 1, 3, 1)); dump("d", "data.R")
    inits <- lapply(1:2, function(s) list(.RNG.name = "base::Super-Duper", .RNG.seed = s))
    fit <- jags.model("model.bug", d, inits, n.chains = 2); update(fit, 500)
    saveRDS(coda.samples(fit, c("theta", "beta", "mean.rate"), 5000), "fit.rds")"""
    subprocess.run([rscript, "-e", script], check=True, capture_output=True)
    assert main(["check", "model.bug", "--data", "data.R", "--draws", "fit.rds", "--seed", "1"]) == 0
