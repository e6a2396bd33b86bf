"""peer.stan on CmdStan. Its start, which reads the data, isn't counted."""

import subprocess
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cmdstanpy import write_stan_json
from trivet.stan.cmdstan.compiling import compile_program

from .peer import CHAINS, Peer, compared, cpu_seconds, design, forms, named, target_acceptance

_FAMILIES = ("gaussian", "student", "bernoulli", "binomial", "poisson", "negbinomial")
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
    executable = compile_program(Path(__file__).with_name("peer.stan"))
    seconds = cpu_seconds() - start
    for form, centred in forms(model).items():
        data = folder / f"data{int(centred)}.json"
        write_stan_json(str(data), _data(model, centred))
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
