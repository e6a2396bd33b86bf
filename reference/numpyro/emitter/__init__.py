"""Writes a model as a NumPyro program, which reads a table and gives brms's names."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from trivet.reference.exports.naming import named_effects
from trivet.reference.exports.table import FILE, Table
from trivet.reference.exports.text import (
    RUNNING,
    dictionary,
    header,
    indented,
    quoted,
    sources,
    version_check,
)
from trivet.reference.exports.variables import can_leave_range, scalars

from trivet.model import FAMILIES, LINKS, Feature, Model

from .likelihood import likelihood
from .predictors import autoregression, group_term, predictor
from .priors import number

__all__ = ["export"]

_COVERED = {
    Feature.OTHER_LINK,
    Feature.DISTRIBUTIONAL,
    Feature.THRESHOLDS,
    Feature.CATEGORIES,
    Feature.SHARED_TERM,
    Feature.KNOWN_COVARIANCE,
    Feature.SMOOTH,
    Feature.CENSORING,
    Feature.TRUNCATION,
    Feature.WEIGHTS,
    Feature.AR,
    Feature.LATENT_AR,
    Feature.STATIONARY_AR,
    Feature.BOUNDS,
    Feature.TRANSFORMED_PRIOR,
    Feature.SIGMA_SCALED,
    Feature.HORSESHOE,
    Feature.PRIOR_ONLY,
}
_OLDEST = (0, 22)
_SPECIAL = ("betainc", "expit", "gammainc", "gammaincc", "gammaln", "log_ndtr", "logit", "logsumexp")
_TEXT = '''\
{header}
from collections.abc import Callable
from pathlib import Path
from typing import Any

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
{imports}
{check}
numpyro.enable_x64()

COORDS = {coords}
DIMS = {dims}
START = {start}


{helpers}{reading}

def model(data: dict) -> None:
    """Sites whose names end in __ are only steps towards the others, which have brms's names."""
    y = data["Y"]
{lines}


def fit(draws: int = 2000, warmup: int = 1000, chains: int = 4, seed: int = 0) -> Any:
    start = numpyro.infer.init_to_value(values=START)
    kernel = numpyro.infer.NUTS(model, target_accept_prob=0.95, init_strategy=start)
    mcmc = numpyro.infer.MCMC(
        kernel, num_warmup=warmup, num_samples=draws, num_chains=chains, chain_method="sequential"
    )
    # ArviZ runs the model at a draw from the priors, where a parameter can overflow or round to 0.
    with numpyro.validation_enabled(False):
        mcmc.run(jax.random.key(seed), read())
        # There are no predictions, and inferring their axes fails after some orders of imports.
        return az.from_numpyro(mcmc, coords=COORDS, dims=DIMS, pred_dims={{}})


{running}
'''


def export(model: Model) -> dict[str, str]:
    model.require_features(_COVERED, "The NumPyro export")
    table, effects = Table(model), list(named_effects(model, "jnp.stack"))
    named = [f"numpyro.deterministic({quoted(array.name)}, {array.code})" for array in effects]
    lines = indented([*_definition(model), *named, *([] if model.prior_only else ["", *likelihood(model)])])
    lines = re.sub(r"\n{3,}", "\n\n", lines)
    helpers = sources(lines, Path(__file__).with_name("helpers.py"))
    called = set(re.findall(r"(?<![\w.])(\w+)\(", helpers + lines))
    special = ", ".join(name for name in _SPECIAL if name in called)
    imports = ["from jax.nn import softplus\n"] * ("softplus" in called)
    imports += [f"from jax.scipy.special import {special}\n"] * bool(special)
    text = _TEXT.format(
        header=header(model, FILE, "NumPyro {}.{} or later, ArviZ 1 and pandas".format(*_OLDEST)),
        imports="".join(imports),
        check=version_check("numpyro", "NumPyro", _OLDEST),
        coords=dictionary(
            table.coords | {axis: labels for array in effects for axis, labels in array.coords.items()}
        ),
        dims=dictionary({array.name: list(array.coords) for array in effects}),
        start=dictionary(dict(_start(model))),
        helpers=helpers,
        reading=table.reading(),
        lines=lines,
        running=RUNNING,
    )
    return {"model.py": text} | table.files()


def _definition(model: Model) -> Iterator[str]:
    lags = model.ar.coefficients if model.ar else ()
    for name, variable in scalars(model).items():
        code = number(model, name)
        yield f"{variable} = {code.replace(quoted(name), quoted(f'{variable}__')) if name in lags else code}"
    for parameter in model.predictors:
        yield from ("", *predictor(model, parameter))
    for t, term in enumerate(model.terms, 1):
        yield from ("", *group_term(model, t, term))
    if model.ar:
        yield from ("", *autoregression(model.ar))


def _start(model: Model) -> Iterator[tuple[str, float]]:
    """Where a link can leave its parameter's range, chains start with that predictor nearly constant."""
    for parameter, own in model.predictors.items():
        if model.prior_only or not can_leave_range(model, parameter):
            continue
        support, link = FAMILIES[model.family].parameter(parameter).support, LINKS[own.link].of_response
        middle = support.lower + (0.5 if support.finite else abs(model.y).mean() if parameter == "mu" else 1)
        assert link
        level = link(np.full(len(model.y), middle))
        values = dict(
            zip(
                own.prior_names,
                np.linalg.lstsq(own.X - own.centres, level)[0].round(12).tolist(),
                strict=True,
            )
        )
        sds = [
            *(smooth.sd for smooth in own.smooths),
            *(term.sds[c] for term, columns in model.terms_of(parameter) for c in columns),
        ]
        values |= dict.fromkeys(
            [*sds, *["sderr"] * ("sderr" in model.scalars)], float(f"{1e-3 * abs(level[0]):.2g}")
        )
        yield from (
            (key, x)
            for key, x in values.items()
            if model.prior_supports[key].lower < x < model.prior_supports[key].upper
        )
