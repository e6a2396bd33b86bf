"""The model as a PyMC user would write it, on nutpie."""

from functools import partial
from itertools import groupby

import numpy as np
import nutpie
import pymc as pm
import pytensor
import pytensor.tensor as pt

from . import nutpie_families
from .peer import CHAINS, Peer, compared, cpu_seconds, design, forms, named, target_acceptance
from .responses import is_first


def _positive(name, prior):
    match prior.kind:
        case "normal":
            return pm.HalfNormal(name, prior.scale)
        case "cauchy":
            return pm.HalfCauchy(name, prior.scale)
        case "student_t":
            return pm.HalfStudentT(name, prior.df, prior.scale)
        case "exponential":
            return pm.Exponential(name, prior.args[0])
        case "gamma":
            return pm.Gamma(name, *prior.args)
        case "inv_gamma":
            return pm.InverseGamma(name, *prior.args)
        case "beta":
            return pm.Beta(name, *prior.args)
    return pm.HalfFlat(name)


def _coefficients(model, keys, scales):
    blocks = []
    for (kind, _), run in groupby(map(model.priors.get, keys), lambda prior: (prior.kind, prior.scale_name)):
        priors, name = list(run), f"{keys[0]}_{len(blocks)}"
        df, loc, scale = np.array([(prior.df, prior.loc, prior.scale) for prior in priors]).T
        if kind == "flat":
            blocks.append(pm.Flat(name, shape=len(priors)))
        elif priors[0].scale_name:
            blocks.append(loc + scales[priors[0].scale_name] * pm.Normal(name, shape=len(priors)))
        else:
            blocks.append(
                pm.Normal(name, loc, scale)
                if kind == "normal"
                else pm.StudentT(name, df, mu=loc, sigma=scale)
            )
    return pt.concatenate(blocks)


def _group_part(model, term, scales, centred):
    """For one term of one or two coefficients. With two, LKJ is a beta on the one correlation."""
    sds, levels = [scales[name] for name in term.sds], len(term.levels)

    def normal(name, mean, sd):
        return (
            pm.Normal(name, mean, sd, shape=levels) if centred else mean + sd * pm.Normal(name, shape=levels)
        )

    first = normal(f"u0_{term.sds[0]}", 0, sds[0])
    if len(sds) == 1:
        return first[term.index]
    eta = model.priors[term.cor_key].args[0]
    rho = scales[term.cors[0]] = 2 * pm.Beta("rho", eta, eta) - 1
    second = normal("u1", rho * sds[1] * first / sds[0], sds[1] * pt.sqrt(1 - rho**2))
    return first[term.index] + second[term.index] * term.Z[:, 1]


def _build(model, centred):
    with pm.Model() as built:
        names = [name for name in compared(model) if not name.startswith("b_")]
        scales = {
            name: _positive(name, model.priors[name]) for name in names if not name.startswith(("cor_", "nu"))
        }
        if "nu" in names:  # a gamma, cut off at 1
            scales["nu"] = 1 + pm.HalfFlat("nu")
            pm.Potential("nu_prior", pm.logp(pm.Gamma.dist(*model.priors["nu"].args), scales["nu"]))
        bs, etas = [], []
        for predictor in model.predictors.values():  # which all have the same columns
            bs.append(_coefficients(model, predictor.prior_names, scales))
            eta = pt.dot(design(model), bs[-1])
            if predictor.offset is not None:
                eta += predictor.offset
            for term in predictor.groups:
                eta += _group_part(model, term, scales, centred)
            etas.append(eta)
        if count := len(model.thresholds):
            df, loc, scale = model.priors["Intercept[1]"].args
            ordered = {"transform": pm.distributions.transforms.ordered, "initval": np.arange(count) - 1.0}
            bs.append(pm.StudentT("thresholds", df, mu=loc, sigma=scale, shape=count, **ordered))
        pm.Deterministic("compared", pt.concatenate([*bs, *(scales[name][None] for name in names)]))
        if not is_first(model):
            nutpie_families.observe(model, etas, bs[-1], scales)
            return built
        y, sigma = model.y, scales.get("sigma", model.se)
        {
            "gaussian": lambda: pm.Normal("y", eta, sigma, observed=y),
            "student": lambda: pm.StudentT("y", scales["nu"], mu=eta, sigma=sigma, observed=y),
            "bernoulli": lambda: pm.Bernoulli("y", logit_p=eta, observed=y),
            "binomial": lambda: pm.Binomial("y", model.trials, logit_p=eta, observed=y),
            "poisson": lambda: pm.Poisson("y", pt.exp(eta), observed=y),
            "negbinomial": lambda: pm.NegativeBinomial(
                "y", mu=pt.exp(eta), alpha=scales["shape"], observed=y
            ),
        }[model.family]()
    return built


def _run(model, compiled, adaptation, seed, draws, limit):
    start = cpu_seconds()
    settings = {"chains": CHAINS, "cores": 1, "progress_bar": False, "save_warmup": False}
    settings["target_accept"] = target_acceptance(model)
    sampler = nutpie.sample(
        compiled, draws=draws, seed=seed, adaptation=adaptation, blocking=False, **settings
    )
    try:
        # Waiting on the core leaves out the conversion to a DataTree, which isn't sampling.
        sampler._sampler.wait(limit)
    except TimeoutError:
        sampler.cancel()
        raise
    seconds = cpu_seconds() - start
    return named(model, sampler.wait().posterior["compared"].values), seconds


def peers(model):
    for form, centred in forms(model).items():
        start = cpu_seconds()
        # nutpie gives its density to Numba whatever the mode. Otherwise its starting points would go there
        # too, and be compiled within the first timed run.
        with pytensor.config.change_flags(mode="FAST_COMPILE"):
            compiled = nutpie.compile_pymc_model(_build(model, centred), var_names=["compared"])
        seconds = cpu_seconds() - start
        for label, adaptation in (("diagonal", "diag"), ("low-rank", "low_rank")):
            yield Peer("nutpie", label + form, partial(_run, model, compiled, adaptation), seconds)
