"""A check without trivet: one model in PyMC and in CmdStan at their defaults, summarised with ArviZ.

python plain_script.py DATA.csv FAMILY [slopes]    (the columns are those of cases.py)
"""

import sys
import tempfile
from pathlib import Path

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
from cmdstanpy import CmdStanModel

table, family, slopes = pd.read_csv(sys.argv[1]), sys.argv[2], "slopes" in sys.argv[3:]
y, X, groups = table["y"].to_numpy(), table.filter(like="x").to_numpy(), table.filter(like="g").to_numpy().T
Xc, sizes = X - X.mean(axis=0), (groups.max(axis=1, initial=0) + 1).tolist()


def from_pymc():
    with pm.Model():
        eta = pm.StudentT("a", 3, mu=0, sigma=2.5) + Xc @ pm.Normal("b", 0, 3, shape=X.shape[1])
        for t, (level, size) in enumerate(zip(groups, sizes, strict=True)):
            if slopes and t == 0:
                sds = pm.HalfStudentT.dist(3, 2.5, shape=2)
                factor = pm.LKJCholeskyCov("factor", n=2, eta=1, sd_dist=sds)[0]
                r = factor @ pm.Normal("z0", shape=(2, size))
                eta += r[0][level] + r[1][level] * X[:, 0]
            else:
                eta += (pm.HalfStudentT(f"sd{t}", 3, 2.5) * pm.Normal(f"z{t}", shape=size))[level]
        match family:
            case "gaussian":
                pm.Normal("y", eta, pm.HalfStudentT("sigma", 3, 2.5), observed=y)
            case "bernoulli":
                pm.Bernoulli("y", logit_p=eta, observed=y)
            case "poisson":
                pm.Poisson("y", np.exp(eta), observed=y)
            case "negbinomial":
                pm.NegativeBinomial("y", mu=np.exp(eta), alpha=pm.InverseGamma("shape", 0.4, 0.3), observed=y)
        return pm.sample(1000, chains=4, nuts_sampler="nutpie", progressbar=False)


def stan_program():
    data, parameters, priors, eta = [], [], [], "a"
    for t in range(len(groups)):
        data.append(f"int N{t}; array[N] int J{t};")
        if slopes and t == 0:
            parameters.append("vector<lower=0>[2] sd0; cholesky_factor_corr[2] L; matrix[2, N0] z0;")
            priors.append("L ~ lkj_corr_cholesky(1); matrix[N0, 2] r = (diag_pre_multiply(sd0, L) * z0)';")
            eta += " + r[J0, 1] + r[J0, 2] .* x1"
        else:
            parameters.append(f"real<lower=0> sd{t}; vector[N{t}] z{t};")
            eta += f" + (sd{t} * z{t})[J{t}]"
        priors.append(f"sd{t} ~ student_t(3, 0, 2.5); to_vector(z{t}) ~ std_normal();")
    response, other, likelihood = {
        "gaussian": ("vector[N]", "real<lower=0> s;", "s ~ student_t(3, 0, 2.5); y ~ normal_id_glm({}, s);"),
        "bernoulli": ("array[N] int", "", "y ~ bernoulli_logit_glm({});"),
        "poisson": ("array[N] int", "", "y ~ poisson_log_glm({});"),
        "negbinomial": (
            "array[N] int",
            "real<lower=0> s;",
            "s ~ inv_gamma(0.4, 0.3); y ~ neg_binomial_2_log_glm({}, s);",
        ),
    }[family]
    return f"""
    data {{ int N; int K; matrix[N, K] X; vector[N] x1; {response} y; {" ".join(data)} }}
    parameters {{ real a; vector[K] b; {other} {" ".join(parameters)} }}
    model {{
      a ~ student_t(3, 0, 2.5); b ~ normal(0, 3); {" ".join(priors)}
      {likelihood.format(f"X, {eta}, b")}
    }}"""


def from_stan():
    data = {"N": len(y), "K": X.shape[1], "X": Xc, "x1": X[:, 0], "y": y}
    for t, (level, size) in enumerate(zip(groups, sizes, strict=True)):
        data |= {f"N{t}": size, f"J{t}": level + 1}
    with tempfile.TemporaryDirectory() as folder:
        (source := Path(folder, "model.stan")).write_text(stan_program())
        return az.from_cmdstanpy(CmdStanModel(stan_file=source).sample(data, chains=4, show_progress=False))


for draws in (from_pymc(), from_stan()):
    print(az.summary(draws))
