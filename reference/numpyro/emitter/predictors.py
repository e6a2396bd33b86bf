"""Writes the linear predictors, in brms's own coordinates: centred columns, and standardised effects."""

from collections.abc import Iterator

import numpy as np
from trivet.reference.exports.text import indented, listed, quoted
from trivet.reference.exports.variables import scalars, suffix

from trivet.model import Autoregression, GroupTerm, Model
from trivet.model.correlations import correlation_factor
from trivet.names import stem

from .priors import distribution, number, whole_distribution


def predictor(model: Model, parameter: str) -> Iterator[str]:
    own, of = model.predictors[parameter], suffix(model, parameter)
    terms, shift, names = [], "", own.coefficients[own.centred :]
    if names:
        yield from _horseshoe(model, parameter) if parameter in model.horseshoes else ()
        each = [_shrunk(model, parameter, name) or number(model, name) for name in names]
        yield f"b{of} = jnp.stack([\n{indented(f'{code},' for code in each)}\n])"
        X = f'data["X{of}"]'
        if own.centred or own.thresholds:
            yield f"centres = np.array({listed(own.centres[own.centred :].tolist(), 4)})"
            X, shift = f"({X} - centres)", f"centres @ b{of}"
        terms.append(f"{X} @ b{of}")
    if own.centred:
        yield f"Intercept{of} = {number(model, own.prior_names[0])}"
        yield f"numpyro.deterministic({quoted(own.coefficients[0])}, Intercept{of}{shift and f' - {shift}'})"
        terms.insert(0, f"Intercept{of}")
    if own.thresholds:
        ordered = f"dist.ImproperUniform(dist.constraints.ordered_vector, (), ({len(own.thresholds)},))"
        yield f'thresholds = numpyro.sample("Intercept", {ordered})'
        for k, key in enumerate(own.threshold_priors):
            if model.priors[key].kind != "flat":
                density = f"{distribution(model, key)}.log_prob(thresholds[{k}])"
                yield f'numpyro.factor("prior_Intercept_{k + 1}", {density})'
        yield f'numpyro.deterministic("b_Intercept", thresholds{shift and f" + {shift}"})'
    if own.offset is not None or not names:
        terms.append("np.zeros(len(y))" if own.offset is None else f'data["offsets{of}"]')
    yield f"eta{of} = {' + '.join(terms)}"
    for smooth in own.smooths:
        s = model.smooths.index(smooth) + 1
        effects = f'sds_{s} * standard_normals("z_s_{s}__", {len(smooth.effects)})'
        yield f"s_{s} = numpyro.deterministic({quoted(stem(smooth.effects[0]))}, {effects})"
        yield f'eta{of} += data["Zs_{s}"] @ s_{s}'


def _horseshoe(model: Model, parameter: str) -> Iterator[str]:
    horseshoe, of = model.horseshoes[parameter], suffix(model, parameter)
    size, prior = len(horseshoe.local), whole_distribution(model, horseshoe.local[0])
    yield f"local = numpyro.sample({quoted(stem(horseshoe.local[0]))}, {prior}.expand([{size}]).to_event(1))"
    yield f"sd = (1 / ({horseshoe.slab_scale}**2 * hs_slab{of}) + (hs_global{of} * local) ** -2) ** -0.5"
    yield f'shrunk = sd * standard_normals("z_b{of}__", {size})'


def _shrunk(model: Model, parameter: str, name: str) -> str | None:
    if horseshoe := model.horseshoes.get(parameter):
        return f"numpyro.deterministic({quoted(name)}, shrunk[{horseshoe.coefficients.index(name)}])"
    return None


def group_term(model: Model, t: int, term: GroupTerm) -> Iterator[str]:
    size, effects = len(term.sds), f'standard_normals("z_{t}__", data["N_{t}"], {len(term.sds)})'
    if term.covariance is not None:
        effects = f'np.linalg.cholesky(data["A_{t}"]) @ {effects}'
    if term.cor_key:
        prior, effects = model.priors[term.cor_key], f"{effects} @ L_{t}.T"
        if prior.kind == "constant":
            yield f"L_{t} = np.array({correlation_factor(np.array(prior.args), size).tolist()})"
        else:
            yield f'L_{t} = numpyro.sample("L_{t}__", dist.LKJCholesky({size}, {prior.args[0]}))'
            for name, i, j in zip(term.cors, *np.tril_indices(size, -1), strict=True):
                yield f"numpyro.deterministic({quoted(name)}, L_{t}[{i}] @ L_{t}[{j}])"
    yield f"r_{t} = {effects} * jnp.array([{', '.join(scalars(model)[name] for name in term.sds)}])"
    for c, parameter in enumerate(term.feeds):
        yield f'eta{suffix(model, parameter)} += r_{t}[data["J_{t}"], {c}] * data["Z_{t}"][:, {c}]'


def autoregression(ar: Autoregression) -> Iterator[str]:
    """All but the stationary form of a normal response, which is in its likelihood."""
    lags = range(1, ar.order + 1)
    yield f'numpyro.deterministic("ar", jnp.array([{", ".join(f"ar_{lag}" for lag in lags)}]))'
    past = " + ".join(f'ar_{lag} * lagged(err, data["previous_{lag}"])' for lag in lags)
    if ar.latent:
        yield 'order, z = np.argsort(data["place"]), standard_normals("z_err__", len(y))'
        yield "err = sderr * " + (
            'stationary_series(z, ar_1, data["previous_1"], order)' if ar.stationary else "z"
        )
        yield 'numpyro.deterministic("err", err[order])'
        yield "eta += err" if ar.stationary else f"eta += err + {past}"
    elif not ar.stationary:
        yield from ("err = y - eta", f"eta += {past}")
