"""The PyMC model. Every number in it is `pm.Data`, so one compiled graph serves a whole structure."""

from collections.abc import Mapping
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pymc.distributions import transforms

from .portable import times
from .structure import SCALE_PRIORS, Structure

type Tensor = Any

_DISTRIBUTIONS = {
    "normal": lambda args: pm.Normal.dist(mu=args[0], sigma=args[1]),
    "student_t": lambda args: pm.StudentT.dist(nu=args[0], mu=args[1], sigma=args[2]),
    "gamma": lambda args: pm.Gamma.dist(alpha=args[0], beta=args[1]),
    "inv_gamma": lambda args: pm.InverseGamma.dist(alpha=args[0], beta=args[1]),
}


def build(structure: Structure, arrays: Mapping[str, Any]) -> pm.Model:
    """The model, whose `reported` holds the coefficients, free scales, free correlations and effects."""
    with pm.Model(check_bounds=False) as model:
        data = {name: pm.Data(name, array) for name, array in arrays.items()}
        scales = _scales(structure, data)
        # The information in the data was worked out for one sigma, and goes as 1 / sigma^2.
        follows_sigma = "sigma" in scales and not structure.known_errors
        sharpness = (data["pilot_sigma"] / scales["sigma"]) ** 2 if follows_sigma else 1.0

        theta = _coefficients(structure, data, scales, sharpness)
        linear = _linear_functions(structure, data, theta)
        for kind in ("normal", "student_t"):
            pm.Potential(f"b_{kind}", pm.logp(_DISTRIBUTIONS[kind](data[f"{kind}_args"]), linear[kind]))
        mu = linear["mu"]
        effects: dict[str, Tensor] = {}
        correlations = []
        for t, size in enumerate(structure.columns):
            factor = _correlation_factor(t, size, structure.correlations[t], data)
            if structure.correlations[t] == "lkj":
                pairs = [(factor[i], factor[j]) for i in range(size) for j in range(i)]
                correlations += [sum(a * b for a, b in zip(*pair, strict=False)) for pair in pairs]
            _add_effects(effects, t, structure, factor, data, scales, linear, sharpness)
            for c in range(size):
                mu += effects[f"{t}_{c}"][data[f"index{t}"]] * data[f"Z{t}_{c}"]
        _observe(structure, data, mu, scales)

        scalars = [scales[name] for name in structure.free_scales] + correlations
        b = data["origin"] + times(data["basis"], theta)
        pm.Deterministic("reported", pt.concatenate([b, *(x[None] for x in scalars), *effects.values()]))
    return model


def _scales(structure: Structure, data: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """The positive parameters. Their priors are truncated by the transform, at 1 for nu and else at 0."""
    scales = {name: data[name] for name in structure.constant_scales}
    for name in structure.free_scales:
        transform = transforms.Interval(lower=1.0, upper=None) if name == "nu" else transforms.log
        scales[name] = pm.Flat(name, default_transform=transform)
        # The kind of prior is data too: its place among SCALE_PRIORS, or none of them if it is flat.
        kind, *args = (data[f"{name}_prior"][at] for at in range(4))
        logp = 0.0
        for code, distribution in enumerate(SCALE_PRIORS):
            chosen = pt.eq(kind, code)
            prior = _DISTRIBUTIONS[distribution]([pt.switch(chosen, arg, 1.0) for arg in args])
            logp += pt.switch(chosen, pm.logp(prior, scales[name]), 0.0)
        pm.Potential(f"{name}_logp", logp)
    return scales


def _standard_normal(
    name: str, spread: Tensor, information: Tensor, pull: Tensor, sharpness: Tensor
) -> Tensor:
    """Standard normals e behind the effects `spread * e`, centred as far as the data warrant.

    The data's log-likelihood is about `pull * effect - information * effect^2 / 2`, and NUTS
    samples e standardised by the posterior that this gives. So there is no funnel at any spread.
    """
    narrowing = pt.sqrt(1 + spread**2 * sharpness * information)
    shift = spread * sharpness * pull / narrowing
    z = pm.Normal(name, mu=-shift, sigma=narrowing, shape=information.shape)
    return (z + shift) / narrowing


def _coefficients(
    structure: Structure, data: Mapping[str, Tensor], scales: Tensor, sharpness: Tensor
) -> Tensor:
    """QR-rotated coefficients theta. The model's own are linear in them."""
    blocks = [pm.Flat("z_b", shape=(data["plain"],))]
    for h in range(structure.hyperscales):
        tau = scales[f"tau{h}"]
        information, pull = data[f"information_tau{h}"], data[f"pull_tau{h}"]
        blocks.append(tau * _standard_normal(f"z_tau{h}", tau, information, pull, sharpness))
    return pt.concatenate(blocks)


def _linear_functions(structure: Structure, data: Mapping[str, Tensor], theta: Tensor) -> dict[str, Tensor]:
    """All that is linear in theta comes from one product, which is most of a small model's cost."""
    values, ends = data["intercepts"] + times(data["slopes"], theta), data["ends"]
    return {name: values[ends[at] : ends[at + 1]] for at, name in enumerate(structure.linear_functions)}


def _correlation_factor(t: int, size: int, kind: str, data: Mapping[str, Tensor]) -> list[list[Tensor]]:
    """The rows of a term's Cholesky factor. Under LKJ, its partial correlations are independent betas."""
    if kind == "none":
        return [[None] * i + [1.0] for i in range(size)]
    if kind == "constant":
        return [[data[f"factor{t}"][i, j] for j in range(i + 1)] for i in range(size)]
    factor = []
    for i in range(size):
        row, left = [], 1.0
        for j in range(i):
            alpha = data[f"eta{t}"] + (size - 2 - j) / 2
            half = pm.Beta(f"partial{t}_{i}_{j}", alpha, alpha)
            row.append(left * (2 * half - 1))
            left = left * 2 * pt.sqrt(half * (1 - half))
        factor.append([*row, left])
    return factor


def _add_effects(
    effects: dict[str, Tensor],
    t: int,
    structure: Structure,
    factor: list[list[Tensor]],
    data: Mapping[str, Tensor],
    scales: Mapping[str, Tensor],
    linear: Mapping[str, Tensor],
    sharpness: Tensor,
) -> None:
    """Term t's effects, sd * L @ e, a column at a time and each given those before it."""
    normals: list[Tensor] = []
    for c, row in enumerate(factor):
        column, sd = f"{t}_{c}", scales[f"sd{t}_{c}"]
        pull = linear[f"pull{column}"]
        for s in (*structure.holders[t], t):
            for earlier in [name for name in effects if name.startswith(f"{s}_")]:
                held = effects[earlier] if s == t else effects[earlier][data[f"holder{t}_{s}"]]
                pull -= data[f"link{column}_{earlier}"] * held
        expected = sd * sum(weight * e for weight, e in zip(row, normals, strict=False) if weight is not None)
        information = data[f"information{column}"]
        pull -= information * expected
        normals.append(_standard_normal(f"z{column}", sd * row[c], information, pull, sharpness))
        effects[column] = expected + sd * row[c] * normals[c]


def _observe(
    structure: Structure, data: Mapping[str, Tensor], mu: Tensor, scales: Mapping[str, Tensor]
) -> None:
    y, sigma = data["y"], scales.get("sigma")
    if structure.known_errors:
        sigma = data["se"] if sigma is None else pt.sqrt(sigma**2 + data["se"] ** 2)
    match structure.family:
        case "gaussian":
            pm.Normal("response", mu, sigma, observed=y)
            if not structure.known_errors:  # for the rows that sufficient statistics have replaced
                pm.Potential("replaced_rows", -data["replaced"] * pt.log(sigma))
        case "student":
            pm.StudentT("response", nu=scales["nu"], mu=mu, sigma=sigma, observed=y)
        case "bernoulli":
            pm.Bernoulli("response", logit_p=mu, observed=y)
        case "binomial":
            pm.Binomial("response", n=data["trials"], logit_p=mu, observed=y)
        case "poisson":
            pm.Poisson("response", pt.exp(mu), observed=y)
        case "negbinomial":
            pm.NegativeBinomial("response", mu=pt.exp(mu), alpha=scales["shape"], observed=y)
