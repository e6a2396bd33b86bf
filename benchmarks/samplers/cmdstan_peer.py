"""peer.stan or families.stan on CmdStan. Its start, which reads the data, isn't counted."""

import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cmdstanpy import write_stan_json
from trivet.stan.cmdstan.compiling import compile_program

from trivet.model import FAMILIES

from .peer import CHAINS, Peer, compared, cpu_seconds, design, forms, named, target_acceptance
from .responses import TRIALS, is_first, kind_of

_FAMILIES = ("gaussian", "student", "bernoulli", "binomial", "poisson", "negbinomial")
# families.stan numbers these from 1. A kind that isn't listed has its base family's number.
_KINDS = [
    *(
        "lognormal",
        "gamma",
        "exponential",
        "weibull",
        "inverse_gaussian",
        "exgaussian",
        "beta",
        "beta_binomial",
    ),
    *("cumulative", "categorical", "probit", "distributional"),
    *("zero_inflated_poisson", "zero_inflated_negbinomial", "zero_inflated_binomial"),
    *("hurdle_poisson", "hurdle_negbinomial"),
]
_WARMUP = 500


def _prior_row(prior):
    return {
        "flat": (0, 0, 0, 0),
        "normal": (1, *prior.args, 0),
        "student_t": (2, *prior.args),
        "cauchy": (2, 1, *prior.args),
        "exponential": (3, 1, *prior.args, 0),
        "gamma": (3, *prior.args, 0),
        "inv_gamma": (4, *prior.args, 0),
    }[prior.kind]


def _scales(model):
    return [name for name in compared(model)[model.X.shape[1] :] if not name.startswith("cor_")]


def _data(model, centred):
    priors, has_nu = model.coefficient_priors, model.family == "student"
    term = model.groups[0] if model.groups else None
    width = len(term.sds) if term else 0
    normal_at = [at for at, p in enumerate(priors, 1) if p.kind == "normal" and not p.scale_name]
    student_at = [at for at, p in enumerate(priors, 1) if p.kind in ("student_t", "cauchy")]
    learnt_at = [at for at, p in enumerate(priors, 1) if p.scale_name]
    df, location, scale = np.nan_to_num([(p.df, p.loc, p.scale) for p in priors], nan=1, posinf=1).T
    return {
        "family": 7 if model.se is not None else 1 + _FAMILIES.index(model.family),
        "N": len(model.y),
        "K": len(priors),
        "levels": len(term.levels) if term else 0,
        "Q": width,
        "centred": int(centred),
        "has_offset": int(model.offset is not None),
        "S": len(_scales(model)) - has_nu,
        "has_nu": int(has_nu),
        "normals": len(normal_at),
        "students": len(student_at),
        "learnt": len(learnt_at),
        "X": design(model),
        "y": model.y,
        "counts": model.y.astype(int) if model.family in _FAMILIES[2:] else [],
        "trials": model.trials.astype(int) if model.family == "binomial" else [],
        "se": [] if model.se is None else model.se,
        "known_offset": [] if model.offset is None else model.offset,
        "group": term.index + 1 if term else [],
        "slope_of": term.Z[:, 1] if width == 2 else [],
        "normal_at": normal_at,
        "student_at": student_at,
        "learnt_at": learnt_at,
        "df": df,
        "location": location,
        "scale": scale,
        "scale_priors": np.array([_prior_row(model.priors[name]) for name in _scales(model)], float),
        "lkj": model.priors[term.cor_key].args[0] if width == 2 else 1,
    }


def _families_data(model, centred):
    kind, y = kind_of(model), model.y
    learnt = [model.priors[name] for name in model.auxiliary if name in model.parameters]
    chances = sum(prior.kind == "beta" for prior in learnt)
    ones = (y == 1) & (chances == 2)
    rest = ((y == 0) & (chances > 0)) | ones if model.censoring is None else model.censoring == 1
    order = np.lexsort([ones, rest])
    intercepts = [
        key for one in model.predictors.values() for key in one.threshold_priors or one.prior_names[:1]
    ]
    X = design(model)[order, int(model.centred) :]
    return {
        "kind": 1 + _KINDS.index(kind if kind in _KINDS else FAMILIES[model.family].base or model.family),
        "N": len(y),
        "K": X.shape[1],
        "P": len(model.predictors),
        "T": len(model.thresholds),
        "S": len(learnt) - chances,
        "U": chances,
        "intercepts": len(intercepts),
        "terms": len(model.terms),
        "levels": len(model.groups[0].levels) if model.groups else 0,
        "centred": int(centred),
        "trials": TRIALS,
        "usual": int((~rest).sum()),
        "ones": int(ones.sum()),
        "X": X,
        "y": y[order],
        "counts": y[order].astype(int),
        "group": model.groups[0].index[order] + 1 if model.groups else np.zeros(len(y), int),
        "df": [model.priors[key].df for key in intercepts],
        "location": [model.priors[key].loc for key in intercepts],
        "scale": [model.priors[key].scale for key in intercepts],
        "sd_scales": [model.priors[term.sds[0]].scale for term in model.terms],
        "scale_priors": np.array([_prior_row(prior) for prior in learnt if prior.kind != "beta"], float),
    }


def _call(executable, data, seed, limit, *method):
    command = [executable.path, "sample", *method, "data", f"file={data}", "random", f"seed={seed}"]
    command += ["output", f"file={data.with_name('draws.csv')}", "refresh=0"]
    start = cpu_seconds()
    try:
        subprocess.run(command, cwd=executable.cmdstan.home, capture_output=True, check=True, timeout=limit)
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    return cpu_seconds() - start


def _read(model, path):
    table = pd.read_csv(
        path, comment="#", usecols=lambda name: not name.startswith("u.") and name[-2:] != "__"
    )
    if not is_first(model):  # each intercept goes before its own slopes
        slopes = model.X.shape[1] - model.centred
        ranks = {f"a.{p}": (0, p, 0) for p in range(1, len(model.predictors) + 1)}
        ranks |= {f"b.{j}.{p}": (0, p, j) for _, p, _ in ranks.values() for j in range(1, slopes + 1)}
        return table[sorted(table, key=lambda name: ranks.get(name, (1,)))].to_numpy()
    k = model.X.shape[1]
    table.columns = [*model.coefficients, *_scales(model), *(name for t in model.groups for name in t.cors)]
    for name, prior in zip(table.columns[:k], model.coefficient_priors, strict=True):
        if prior.scale_name:
            table[name] = prior.loc + table[prior.scale_name] * table[name]
    return table[list(compared(model))].to_numpy()


def _run(model, executable, data, starting, metric, seed, draws, limit):
    method = f"num_chains={CHAINS} num_warmup={_WARMUP} num_samples={draws}"
    method += f" adapt delta={target_acceptance(model)} algorithm=hmc metric={metric}"
    seconds = _call(executable, data, seed, limit + starting, *method.split()) - starting
    chains = [_read(model, data.with_name(f"draws_{chain}.csv")) for chain in range(1, CHAINS + 1)]
    return named(model, chains), seconds


def peers(model, folder):
    start = cpu_seconds()
    program, data_for = ("peer.stan", _data) if is_first(model) else ("families.stan", _families_data)
    executable = compile_program(Path(__file__).with_name(program))
    seconds = cpu_seconds() - start
    for form, centred in forms(model).items():
        data = folder / f"data{int(centred)}.json"
        write_stan_json(str(data), data_for(model, centred))
        starting = _call(
            executable,
            data,
            1,
            None,
            "num_warmup=0",
            "num_samples=1",
            "adapt",
            "engaged=0",
            "algorithm=fixed_param",
        )
        for label, metric in (("diagonal", "diag_e"), ("dense", "dense_e")):
            yield Peer(
                "CmdStan", label + form, partial(_run, model, executable, data, starting, metric), seconds
            )
