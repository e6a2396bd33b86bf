"""Runs that real R makes, checked in one command each."""

import os
import re
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.r
NAMES = "b_Intercept,b_anxiety,b_sex,b_anxiety:sex,sigma"

TEXTBOOK = """
set.seed(1)
ern <- read.csv("ern.csv")
X <- model.matrix(~ anxiety * sex, ern); y <- ern$ern_mean
XtX <- crossprod(X); Xty <- crossprod(X, y)
target <- function(s, b) sum(dnorm(y, X %*% b, s, log = TRUE)) + dcauchy(s, 0, 2.5, log = TRUE)
draws <- matrix(1, 100000, 5)
for (i in 2:nrow(draws)) {
  b <- draws[i - 1, 1:4]; s <- draws[i - 1, 5]
  for (j in 1:4) {
    v <- 1 / (XtX[j, j] / s^2 + 1 / 9)
    b[j] <- rnorm(1, v * (Xty[j] - sum(XtX[j, -j] * b[-j])) / s^2, sqrt(v))
  }
  new <- abs(rcauchy(1, 0, s))
  ratio <- target(new, b) - target(s, b) + dcauchy(s, 0, new, log = TRUE) - dcauchy(new, 0, s, log = TRUE)
  draws[i, ] <- c(b, if (log(runif(1)) < ratio) new else s)
}
saveRDS(draws, "long.rds"); write.csv(draws, "long.csv"); saveRDS(draws[1:4000, ], "short.rds")
"""
BRMS = """
library(brms)
priors <- c(prior(normal(0, 3), class = b), prior(cauchy(0, 2.5), class = sigma))
fit <- brm(ern_mean ~ 0 + Intercept + anxiety * sex, read.csv("ern.csv"), prior = priors, seed = 1)
write.csv(as_draws_df(fit), "brms.csv")
"""
EPILEPSY = """
library(brms)
priors <- c(prior(normal(0, 10), class = b), prior(cauchy(0, 2), class = sd))
rows <- read.csv("epilepsy.csv")
fit <- brm(count ~ zAge + zBase * Trt + (1 | patient), rows, poisson(), prior = priors, seed = 1)
saveRDS(fit, "fit.rds"); saveRDS(as_draws_df(fit), "brms.rds")
"""
LONGER = """
library(brms)
saveRDS(as_draws_df(update(readRDS("fit.rds"), iter = {iterations}, seed = 2)), "brms.rds")
"""


def run_r(rscript, script, folder):
    (folder / "script.R").write_text(script)
    environment = os.environ | {"PATH": f"{Path(rscript).parent}{os.pathsep}{os.environ['PATH']}"}
    # RStan assumes an older TBB than conda-forge's, unless it is told.
    (folder / "Makevars").write_text("CXX17FLAGS += -O1 -DTBB_INTERFACE_NEW\n")
    environment["R_MAKEVARS_USER"] = str(folder / "Makevars")
    subprocess.run([rscript, "script.R"], cwd=folder, env=environment, check=True)


def test_a_students_unnamed_matrix_with_its_burn_in(rscript, run, model_file, tmp_path):
    run_r(rscript, TEXTBOOK, tmp_path)
    check = ["check", model_file, "--names", NAMES, "--seed", 1, "--draws"]
    for name in ("long.rds", "long.csv"):
        assert run(*check, tmp_path / name, "--burn", 2000)[0] == 0
    assert run(*check, tmp_path / "long.rds")[0] == 0  # so short a warm-up moves nothing in so long a run
    status, document, _ = run(*check, tmp_path / "short.rds", "--burn", 2000)
    assert status == 3
    assert re.search(r"sigma.* About [\d,]+ draws", document["sentence"])


def test_an_ordinary_brms_run_agrees(rscript, run, model_file, tmp_path):
    run_r(rscript, BRMS, tmp_path)
    status, document, _ = run("check", model_file, "--draws", tmp_path / "brms.csv", "--seed", 1)
    assert (status, document["models"][0]["engines"]["user"]["draws"]) == (0, 4000)


def test_an_ordinary_multilevel_brms_run_agrees_or_is_told_its_iterations(rscript, run, shared, tmp_path):
    (tmp_path / "epilepsy.csv").write_bytes((shared / "data/epilepsy.csv").read_bytes())
    run_r(rscript, EPILEPSY, tmp_path)
    check = ["check", shared / "cases/epilepsy.toml", "--engines", "handrolled", "--seed", 1, "--draws"]
    status, document, _ = run(*check, tmp_path / "brms.rds")
    if status:
        iterations = re.search(r"iter = (\d+)", document["sentence"])[1]
        run_r(rscript, LONGER.format(iterations=iterations), tmp_path)
        assert run(*check, tmp_path / "brms.rds")[0] == 0
