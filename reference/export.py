"""A standalone PyMC program for one model, with the same variables as the exported Stan program."""

import numpy as np

from trivet.exported import DATA_FILE, Variables
from trivet.model import Model, Prior

from .inputs import lower_factor

_DISTRIBUTIONS = {
    "normal": ("Normal", "mu", "sigma"),
    "student_t": ("StudentT", "nu", "mu", "sigma"),
    "cauchy": ("Cauchy", "alpha", "beta"),
    "exponential": ("Exponential", "lam"),
    "gamma": ("Gamma", "alpha", "beta"),
    "inv_gamma": ("InverseGamma", "alpha", "beta"),
    "flat": ("Flat",),
}
_HALVES = {
    "normal": ("HalfNormal", None, "sigma"),
    "student_t": ("HalfStudentT", "nu", None, "sigma"),
    "cauchy": ("HalfCauchy", None, "beta"),
    "flat": ("HalfFlat",),
}
_LIKELIHOODS = {
    "gaussian": 'pm.Normal("Y", mu, {spread}',
    "student": 'pm.StudentT("Y", nu=nu, mu=mu, sigma={spread}',
    "bernoulli": 'pm.Bernoulli("Y", logit_p=mu',
    "binomial": 'pm.Binomial("Y", n=data["trials"], logit_p=mu',
    "poisson": 'pm.Poisson("Y", pt.exp(mu)',
    "negbinomial": 'pm.NegativeBinomial("Y", mu=pt.exp(mu), alpha=shape',
}
_PROGRAM = """\
{header}
import json
from pathlib import Path

import numpy as np
import pymc as pm
import pytensor.tensor as pt


def model():
    text = Path(__file__).with_name("{data_file}").read_text()
    data = {{key: np.array(x) if isinstance(x, list) else x for key, x in json.loads(text).items()}}
    with pm.Model() as regression:
{body}
    return regression


if __name__ == "__main__":
    import arviz as az

    print(az.summary(pm.sample(model=model())))
"""


def export(model: Model) -> dict[str, str]:
    variables = Variables(model)
    lines = [_positive(own, model.priors[name]) for name, own in variables.scales.items()]
    lines += ['mu = pt.zeros(data["N"])' if model.offset is None else 'mu = pt.as_tensor(data["offsets"])']
    lines += _coefficients(variables) + _group_terms(variables)
    spread = "sigma"
    if model.se is not None:
        spread = 'pt.sqrt(sigma**2 + data["se"] ** 2)' if "sigma" in model.priors else 'data["se"]'
    lines += ["", _LIKELIHOODS[model.family].format(spread=spread) + ', observed=data["Y"])']
    body = "\n".join(line and f"        {line}" for line in lines)
    # Python would take "coding:" in the first two lines for the file's encoding.
    signature, *header = variables.header("#")
    program = _PROGRAM.format(header="\n".join([signature, "#", *header]), data_file=DATA_FILE, body=body)
    return {"model.py": program, DATA_FILE: variables.data_file()}


def _call(prior: Prior, name: str | None, *more: str, forms: dict = _DISTRIBUTIONS) -> str:
    """A named variable with this prior, or with no name its `.dist`."""
    distribution, *keywords = forms[prior.kind]
    args = [f"{key}={value!r}" for key, value in zip(keywords, prior.args, strict=True) if key]
    listed = ", ".join([f'"{name}"'] * bool(name) + [*args, *more])
    return f"pm.{distribution}{'' if name else '.dist'}({listed})"


def _positive(name: str, prior: Prior) -> str:
    lower = int(name == "nu")
    if prior.kind == "constant":
        value = repr(prior.args[0])
    elif lower and not prior.proper:
        value = _call(
            prior, name, "default_transform=pm.distributions.transforms.Interval(1, None)", "initval=10"
        )
    elif lower or prior.loc:
        value = f'pm.Truncated("{name}", {_call(prior, None)}, lower={lower})'
    else:
        value = _call(prior, name, forms=_DISTRIBUTIONS | _HALVES)
    return f"{name} = {value}"


def _coefficients(variables: Variables) -> list[str]:
    model, lines = variables.model, [""]
    places = variables.places_by_prior
    learnt = [prior for prior in places if prior.scale_name]
    raw = "z_b" if learnt else "b"
    sampled = {prior: Prior("normal", (0, 1)) if prior.scale_name else prior for prior in places}
    if len(places) == 1:
        (prior,) = sampled.values()
        lines.append(f"{raw} = " + _call(prior, raw, 'shape=data["K"]'))
    elif places:
        lines.append(
            f'{raw} = pm.Flat("{raw}", shape=data["K"])  # its priors differ, so they are added below'
        )
        for number, (prior, at) in enumerate(places.items(), 1):
            if prior.proper:
                lines.append(
                    f'pm.Potential("prior_{number}", pm.logp({_call(sampled[prior], None)}, {raw}[{at}]))'
                )
    if learnt:
        lines.append("b = z_b  # non-centred under a learnt scale")
        lines += [f"b = b[{places[p]}].set({_scaled(variables, p)} * z_b[{places[p]}])" for p in learnt]
        lines.append('b = pm.Deterministic("b", b)')
    if not model.centred:
        return lines + ['mu += data["X"] @ b'] * bool(places)

    prior = model.priors["Intercept"]
    intercept = _call(prior, "Intercept")
    if prior.scale_name:
        intercept = f'pm.Deterministic("Intercept", {_scaled(variables, prior)} * pm.Normal("z_Intercept"))'
    lines.append(f"Intercept = {intercept}  # at the predictors' means")
    if not places:
        return [*lines, 'pm.Deterministic("b_Intercept", Intercept)', "mu += Intercept"]
    return [
        *lines,
        'means_X = data["X"].mean(axis=0)',
        'pm.Deterministic("b_Intercept", Intercept - means_X @ b)',
        'mu += Intercept + (data["X"] - means_X) @ b',
    ]


def _scaled(variables: Variables, prior: Prior) -> str:
    return f"{prior.loc!r} + {variables.scales[str(prior.scale_name)]}"


def _group_terms(variables: Variables) -> list[str]:
    model, lines = variables.model, []
    for t, term in enumerate(model.groups, 1):
        lines += [
            "",
            f'z_{t} = pm.Normal("z_{t}", shape=(data["N_{t}"], data["M_{t}"]))  # standardised effects',
        ]
        standard = f"z_{t}"
        if term.cor_key:
            prior, standard = model.priors[term.cor_key], f"(z_{t} @ L_{t}.T)"
            if prior.kind == "constant":
                lines.append(
                    f"L_{t} = np.array({lower_factor(np.array(prior.args), len(term.sds)).tolist()})"
                )
            else:
                lines.append(f'L_{t} = pm.LKJCorr("L_{t}", n={len(term.sds)}, eta={prior.args[0]!r})')
                lines.append(f'pm.Deterministic("cor_{t}", L_{t} @ L_{t}.T)')
        sds = ", ".join(variables.scales[name] for name in term.sds)
        lines.append(f'r_{t} = pm.Deterministic("r_{t}", {standard} * pt.stack([{sds}]))')
        lines.append(f'mu += (r_{t}[data["J_{t}"] - 1] * data["Z_{t}"]).sum(axis=1)')
    return lines
