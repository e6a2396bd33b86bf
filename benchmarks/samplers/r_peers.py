"""JAGS with its glm module, and MCMCpack. R's start and JAGS's building of its graph aren't counted."""

import json
import os
import shutil
import subprocess
from functools import partial
from pathlib import Path

import numpy as np

from trivet.model import Prior

from .peer import CHAINS, Peer, compared, design, named
from .responses import is_first

_MCMCPACK = {"gaussian": "MCMCregress", "bernoulli": "MCMClogit", "poisson": "MCMCpoisson"}
_STARTING = 3  # seconds allowed for what isn't counted
_VAGUE = 1e4  # JAGS has no flat prior


def rscript():
    return os.environ.get("TRIVET_RSCRIPT") or shutil.which("Rscript")


def _jags_prior(prior, cut=""):
    precision = f"pow({prior.scale_name or prior.scale}, -2)"
    return {
        "flat": f"dnorm(0, {_VAGUE**-2})",
        "normal": f"dnorm({prior.loc}, {precision})",
        "student_t": f"dt({prior.loc}, {precision}, {prior.df})",
        "cauchy": f"dt({prior.loc}, {precision}, 1)",
        "exponential": f"dexp({1 / prior.scale})",
        "gamma": f"dgamma{prior.args}",
    }[prior.kind] + cut


def _jags_model(model):
    k, names = model.X.shape[1], compared(model)
    lines = [f"b[{j}] ~ {_jags_prior(prior)}" for j, prior in enumerate(model.coefficient_priors, 1)]
    for name in names[k:]:
        if name.startswith("cor_"):
            lkj = model.priors[model.groups[0].cor_key].args[0]
            lines += [f"half ~ dbeta({lkj}, {lkj})", f"{name} <- 2 * half - 1"]
        elif (prior := model.priors[name]).kind == "inv_gamma":
            lines += [f"inverse_{name} ~ dgamma{prior.args}", f"{name} <- 1 / inverse_{name}"]
        else:
            lines.append(f"{name} ~ {_jags_prior(prior, ' T(1,)' if name == 'nu' else ' T(0,)')}")
    eta = "inprod(X[i,], b)" + " + offset[i]" * (model.offset is not None)
    for term in model.groups:
        level = [f"u[j] ~ dnorm(0, pow({term.sds[0]}, -2))"]
        eta += " + u[group[i]]"
        if term.cors:
            (first, second), (rho,) = term.sds, term.cors
            level.append(
                f"v[j] ~ dnorm({rho} * {second} / {first} * u[j], pow({second}, -2) / (1 - {rho}^2))"
            )
            eta += " + v[group[i]] * slope_of[i]"
        lines.append(f"for (j in 1:{len(term.levels)}) {{ {'; '.join(level)} }}")
    precision = "pow(sigma, -2)" if model.se is None else "pow(se[i], -2)"
    row = {
        "gaussian": f"y[i] ~ dnorm({eta}, {precision})",
        "student": f"y[i] ~ dt({eta}, {precision}, nu)",
        "bernoulli": f"y[i] ~ dbern(p[i]); logit(p[i]) <- {eta}",
        "binomial": f"y[i] ~ dbin(p[i], trials[i]); logit(p[i]) <- {eta}",
        "poisson": f"y[i] ~ dpois(mu[i]); log(mu[i]) <- {eta}",
        "negbinomial": f"y[i] ~ dnegbin(shape / (shape + mu[i]), shape); log(mu[i]) <- {eta}",
    }[model.family]
    lines += [f"for (i in 1:N) {{ {row} }}", f"compared <- c({', '.join(['b', *names[k:]])})"]
    return "model {\n" + "\n".join(lines) + "\n}"


def _with_mcmcpack_priors(model):
    """Normal priors on the coefficients, and in effect 1 / σ."""
    priors = dict(model.priors)
    for name, prior in model.priors.items():
        if prior.kind in ("student_t", "cauchy"):
            priors[name] = Prior("normal", (prior.loc, prior.scale))
        elif name in model.coefficients and not prior.proper and model.family != "gaussian":
            priors[name] = Prior("normal", (0, _VAGUE))  # its random walks never move if only some are flat
    if "sigma" in priors:
        priors["sigma"] = Prior("gamma", (1e-3, 1e-9))
    return model.replace(priors=priors)


def _run(model, folder, sampler, seed, draws, limit):
    command = [
        rscript(),
        Path(__file__).with_name("peers.R"),
        folder,
        sampler,
        *map(str, (seed, CHAINS, draws)),
    ]
    try:
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=limit + _STARTING)
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    values = np.fromfile(folder / "draws.bin").reshape(CHAINS, draws, -1)
    if sampler == "MCMCregress":
        values[..., -1] **= 0.5
    return named(model, values), float(done.stdout.split()[-1])


def peers(model, folder):
    if not is_first(model):
        return
    rows, k = model.X.shape
    term = model.groups[0] if model.groups else None
    extras = [model.y, model.offset, model.trials, model.se, term and term.index + 1, term and term.Z[:, -1]]
    np.column_stack([design(model), *(np.zeros(rows) if x is None else x for x in extras)]).tofile(
        folder / "table.bin"
    )
    changed = _with_mcmcpack_priors(model)
    scales = [name for name in compared(model)[k:] if name in model.priors and not name.startswith("cor_")]
    task = {
        "N": rows,
        "K": k,
        "jags": _jags_model(model),
        "inits": {"b": [0] * k} | {name: 2 for name in scales if model.priors[name].kind != "inv_gamma"},
        "means": [prior.loc for prior in changed.coefficient_priors],
        "precisions": np.nan_to_num([prior.scale**-2 for prior in changed.coefficient_priors]).tolist(),
    }
    (folder / "task.json").write_text(json.dumps(task))
    flat = any(not prior.proper for prior in model.priors.values())
    yield Peer(
        "JAGS", "glm", partial(_run, model, folder, "jags"), note=f"normal(0, {_VAGUE:g}) for flat" * flat
    )
    plain = not (model.groups or model.hyperscales) and model.offset is None and model.se is None
    if plain and (sampler := _MCMCPACK.get(model.family)):
        note = ", ".join(name for name in model.priors if model.priors[name] != changed.priors[name])
        run = partial(_run, model, folder, sampler)
        yield Peer("MCMCpack", sampler, run, model=changed, note=note and f"other priors on {note[:40]}")
