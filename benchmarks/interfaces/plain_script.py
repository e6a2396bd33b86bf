"""The check without trivet: one regression in PyMC and in CmdStan, summarised with ArviZ.

python plain_script.py DATA.csv PYMC_DRAWS STAN_DRAWS    (draws a chain; prints each one's smallest ESS)
"""

import sys
import tempfile
from pathlib import Path

import arviz as az
import pandas as pd
import pymc as pm
from cmdstanpy import CmdStanModel

PROGRAM = """
data { int N; int K; matrix[N, K] X; vector[N] y; }
parameters { vector[K] b; real<lower=0> sigma; }
model { b ~ normal(0, 3); sigma ~ cauchy(0, 2.5); y ~ normal_id_glm(X, 0, b, sigma); }
"""

table = pd.read_csv(sys.argv[1])
y, X = table.pop("y").to_numpy(), table.assign(intercept=1.0).to_numpy()

with pm.Model():
    b = pm.Normal("b", 0, 3, shape=X.shape[1])
    pm.Normal("y", X @ b, pm.HalfCauchy("sigma", 2.5), observed=y)
    from_pymc = pm.sample(
        int(sys.argv[2]),
        tune=400,
        chains=4,
        nuts_sampler="nutpie",
        progressbar=False,
        compute_convergence_checks=False,
    )

with tempfile.TemporaryDirectory() as folder:
    (source := Path(folder, "model.stan")).write_text(PROGRAM)
    data = {"N": len(y), "K": X.shape[1], "X": X, "y": y}
    fit = CmdStanModel(stan_file=source).sample(
        data, chains=4, iter_warmup=500, iter_sampling=int(sys.argv[3]), show_progress=False
    )
    from_stan = az.from_cmdstanpy(fit)

print(
    *(
        az.summary(draws)[["ess_bulk", "ess_tail"]].astype(float).min(axis=None)
        for draws in (from_pymc, from_stan)
    )
)
