"""A standalone Stan program for one model, laid out as brms lays out its own."""

from collections import defaultdict

from trivet.exported import DATA_FILE, Variables
from trivet.model import Model

from .layout import fixed_factor

type Blocks = dict[str, list[str]]

_ORDER = ("data", "transformed data", "parameters", "transformed parameters", "model", "generated quantities")
_LIKELIHOODS = {
    "gaussian": "normal(mu, {spread})",
    "student": "student_t(nu, mu, {spread})",
    "bernoulli": "bernoulli_logit(mu)",
    "binomial": "binomial_logit(trials, mu)",
    "poisson": "poisson_log(mu)",
    "negbinomial": "neg_binomial_2_log(mu, shape)",
}


def export(model: Model) -> dict[str, str]:
    variables = Variables(model)
    blocks: Blocks = defaultdict(list)
    continuous = model.family in ("gaussian", "student")
    blocks["data"] += ["int<lower=1> N;", "vector[N] Y;" if continuous else "array[N] int Y;"]
    _scales(blocks, variables)
    addends = _coefficients(blocks, variables) + _group_terms(blocks, variables)
    _likelihood(blocks, model, addends)
    lines = variables.header("//")
    for name in filter(blocks.get, _ORDER):
        lines += [f"{name} {{", *(f"  {line}" for line in blocks[name]), "}"]
    return {"model.stan": "\n".join(lines) + "\n", DATA_FILE: variables.data_file()}


def _call(kind: str, *args: float) -> str:
    return f"{kind}({', '.join(map(_number, args))})"


def _number(value: float) -> str:
    """Large whole numbers keep their point, as Stan's integers have 32 bits."""
    return str(int(value)) if value.is_integer() and abs(value) < 1e9 else repr(value)


def _scales(blocks: Blocks, variables: Variables) -> None:
    for name, own in variables.scales.items():
        prior = variables.model.priors[name]
        if prior.kind == "constant":
            blocks["transformed data"].append(f"real {own} = {_number(prior.args[0])};")
            continue
        blocks["parameters"].append(f"real<lower={int(own == 'nu')}> {own};")
        if prior.proper:
            blocks["model"].append(f"{own} ~ {_call(prior.kind, *prior.args)};")


def _coefficients(blocks: Blocks, variables: Variables) -> list[str]:
    """Declare the coefficients, and give their part of the linear predictor."""
    model, addends = variables.model, []
    if variables.coefficient_priors:
        blocks["data"] += ["int<lower=1> K;", "matrix[N, K] X;"]
        addends.append("Xc * b" if model.centred else "X * b")
        learnt = any(prior.scale_name for prior in variables.coefficient_priors)
        raw = "z_b" if learnt else "b"
        blocks["parameters"].append(f"vector[K] {raw};")
        if learnt:
            blocks["transformed parameters"].append("vector[K] b = z_b;  // non-centred under a learnt scale")
        for prior, places in variables.places_by_prior.items():
            listed = ", ".join(str(at + 1) for at in places)
            part = f"[{{{listed}}}]" if len(places) > 1 else f"[{listed}]"
            part = "" if len(places) == len(variables.coefficient_priors) else part
            if prior.scale_name:
                scaled = f"{_number(prior.loc)} + {variables.scales[prior.scale_name]} * z_b{part}"
                blocks["transformed parameters"].append(f"b{part} = {scaled};")
                blocks["model"].append(f"z_b{part} ~ std_normal();")
            elif prior.proper:
                blocks["model"].append(f"{raw}{part} ~ {_call(prior.kind, *prior.args)};")
    if model.centred:
        prior = model.priors["Intercept"]
        if prior.scale_name:
            blocks["parameters"].append("real z_Intercept;")
            scaled = f"{_number(prior.loc)} + {variables.scales[prior.scale_name]} * z_Intercept"
            blocks["transformed parameters"].append(f"real Intercept = {scaled};")
            blocks["model"].append("z_Intercept ~ std_normal();")
        else:
            blocks["parameters"].append("real Intercept;  // at the predictors' means")
            blocks["model"] += [f"Intercept ~ {_call(prior.kind, *prior.args)};"] * prior.proper
        if addends:
            blocks["transformed data"] += [
                "row_vector[K] means_X = rep_row_vector(1.0 / N, N) * X;",
                "matrix[N, K] Xc = X - rep_matrix(means_X, N);",
            ]
        blocks["generated quantities"].append(
            f"real b_Intercept = Intercept{' - means_X * b' * bool(addends)};"
        )
        addends.insert(0, "Intercept" if addends else "rep_vector(Intercept, N)")
    return addends


def _group_terms(blocks: Blocks, variables: Variables) -> list[str]:
    model, addends = variables.model, []
    for t, term in enumerate(model.groups, 1):
        blocks["data"] += [
            f"int<lower=1> N_{t};  // levels",
            f"int<lower=1> M_{t};  // effects of each level",
            f"array[N] int<lower=1, upper=N_{t}> J_{t};",
            f"matrix[N, M_{t}] Z_{t};",
        ]
        blocks["parameters"].append(f"matrix[N_{t}, M_{t}] z_{t};  // standardised effects")
        blocks["model"].append(f"to_vector(z_{t}) ~ std_normal();")
        sds = f"[{', '.join(variables.scales[name] for name in term.sds)}]"
        effects = f"diag_post_multiply(z_{t}, {sds})"
        if term.cor_key:
            effects = f"z_{t} * diag_pre_multiply({sds}, L_{t})'"
            if (factor := fixed_factor(model, term)) is not None:
                blocks["transformed data"].append(f"matrix[M_{t}, M_{t}] L_{t} = {factor.tolist()};")
            else:
                blocks["parameters"].append(f"cholesky_factor_corr[M_{t}] L_{t};")
                blocks["model"].append(
                    f"L_{t} ~ {_call('lkj_corr_cholesky', *model.priors[term.cor_key].args)};"
                )
                blocks["generated quantities"].append(f"matrix[M_{t}, M_{t}] cor_{t} = tcrossprod(L_{t});")
        blocks["transformed parameters"].append(f"matrix[N_{t}, M_{t}] r_{t} = {effects};")
        addends.append(f"rows_dot_product(Z_{t}, r_{t}[J_{t}])")
    return addends


def _likelihood(blocks: Blocks, model: Model, addends: list[str]) -> None:
    spread = "sigma"
    if model.trials is not None:
        blocks["data"].append("array[N] int<lower=0> trials;")
    if model.se is not None:
        blocks["data"].append("vector<lower=0>[N] se;")
        spread = "sqrt(square(sigma) + square(se))" if "sigma" in model.priors else "se"
    if model.offset is not None:
        blocks["data"].append("vector[N] offsets;")
        addends = [*addends, "offsets"]
    blocks["model"].append(f"vector[N] mu = {' + '.join(addends) or 'zeros_vector(N)'};")
    blocks["model"].append(f"Y ~ {_LIKELIHOODS[model.family].format(spread=spread)};")
