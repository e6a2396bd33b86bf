"""A model as a Stan program, laid out as brms lays out its own. `check` runs it, and `export` prints it.

Sizes, rows, priors and tuning are all data, so models of one structure differ only in their comments.
"""

from collections import defaultdict
from math import isfinite

from trivet.errors import entry, listing
from trivet.model import FAMILIES, PRIORS, GroupTerm, Model, Predictor, Prior, Support
from trivet.model.exported import DATA_FILE, PRIOR_SIZE, Variables, prior_code, suffix
from trivet.model.support import POSITIVE

from . import families

_STANDARDISED = """\
/* Partial centring. Where `centring` is 0, z is a standard normal variate already, as in brms.
   Where it is 1, z is that variate times `spread`. */
vector standardised(vector z, real spread, data vector centring) {
  return z .* exp(-log(spread) * centring);
}"""
_EFFECTS = """\
/* Effects [level, column] with the covariance F * F', centred in part, a column at a time.
   The rotation makes the columns orthogonal, as a slope on years needs. */
matrix effects(matrix z, matrix F, vector coefficients,
               data matrix rotation, data matrix centring, data array[] matrix overlap) {
  matrix[cols(z), cols(z)] L = cholesky_decompose(tcrossprod(rotation * F));
  matrix[rows(z), cols(z)] e;
  for (m in 1:cols(z)) {
    vector[rows(z)] shift = overlap[m] * coefficients;
    for (k in 1:(m - 1)) shift += L[m, k] * centring[, m] .* e[, k];
    e[, m] = standardised(z[, m] - shift, L[m, m], centring[, m]);
  }
  return e * (inverse(rotation) * L)';
}
/* The log Jacobian of `effects`, up to a constant. */
real effects_volume(matrix F, data matrix rotation, data matrix centring) {
  return sum((1 - centring) * log(diagonal(cholesky_decompose(tcrossprod(rotation * F)))));
}
/* Each row is multi_normal_cholesky(0, F). */
real normal_rows_lpdf(matrix r, matrix F) {
  return std_normal_lupdf(to_vector(mdivide_left_tri_low(F, r'))) - rows(r) * sum(log(diagonal(F)));
}"""
# Each block's sections in order, and the comment that opens each.
_BLOCKS = {
    "functions": {"functions": ""},
    "data": {
        "data": "",
        "arguments": "priors, each as its kind and then its arguments",
        "tuning": "tuning, which changes the speed and not the posterior",
    },
    "transformed data": {"transformed data": ""},
    "parameters": {"parameters": ""},
    "transformed parameters": {"transformed parameters": ""},
    "model": {
        "priors": "priors",
        "jacobians": "the Jacobians of partial centring",
        "likelihood": "likelihood",
    },
    "generated quantities": {"generated quantities": ""},
}


def export(model: Model) -> dict[str, str]:
    variables = Variables(model)
    return {"model.stan": "\n".join([*variables.header("//"), emit(model)]), DATA_FILE: variables.data_file()}


def emit(model: Model) -> str:
    sections = _Emitter(model).sections
    lines = []
    for block, parts in _BLOCKS.items():
        body = []
        for part in filter(sections.get, parts):
            body += [f"// {parts[part]}"] * bool(parts[part]) + "\n".join(sections[part]).splitlines()
        if body:
            lines += [f"{block} {{", *(f"  {line}" for line in body), "}"]
    return "\n".join(lines) + "\n"


def folded_likelihood(model: Model) -> str | None:
    """The likelihood of folded rows, if this model's rows can be folded."""
    forms = entry(families.FAMILIES, model.family, "family", "Stan").folded
    return forms.get(model.link) if len(model.predictors) == 1 and model.se is None else None


class _Emitter:
    def __init__(self, model: Model) -> None:
        self.model, self.variables = model, Variables(model)
        self.sections: dict[str, list[str]] = defaultdict(list)
        family = entry(families.FAMILIES, model.family, "family", "Stan")
        record = FAMILIES[model.family]
        response = "array[N] int" if record.response.whole else "vector[N]"
        self.add("data", "int<lower=1> N;  // rows", f"{response} Y;")
        self.add("priors", "real lprior = 0;")
        self.function(_prior_function())
        for name in model.hyperscales:
            self.number(self.variables.scales[name], POSITIVE)
        addends = {name: self.predictor(name, predictor) for name, predictor in model.predictors.items()}
        for name in model.auxiliary:
            self.number(name, record.parameter(name).support)
        self.add("priors", "target += lprior;")
        self.likelihood(family, addends)

    def add(self, section: str, *lines: str) -> None:
        self.sections[section] += lines

    def function(self, text: str) -> None:
        if text not in self.sections["functions"]:
            self.add("functions", text)

    def prior(self, name: str, size: str = "") -> None:
        """Put its prior on a number, or on each element of a vector. A comment says which the data give."""
        priors = self.variables.priors[name]
        for prior in priors:
            entry(families.PRIORS, prior.kind, "prior", "Stan")
        texts = ["the next line's" if prior.scale_name else str(prior) for prior in priors]
        said = f"// {listing(dict.fromkeys(texts), 4) or 'none'}"
        if size:
            self.add("arguments", f"array[{size}] vector[{PRIOR_SIZE}] prior_{name};")
            line = f"for (k in 1:rows({name})) lprior += prior_lupdf({name}[k] | prior_{name}[k]);"
        else:
            self.add("arguments", f"vector[{PRIOR_SIZE}] prior_{name};")
            line = f"lprior += prior_lupdf({name} | prior_{name});"
        self.add("priors", f"{line}  {said}")

    def number(self, name: str, support: Support) -> None:
        if name not in self.variables.priors:
            self.add("arguments", f"real {name};  // constant")
            return
        bounds = ", ".join(f"{side}={bound:g}" for side, bound in vars(support).items() if isfinite(bound))
        self.add("parameters", f"real<{bounds}> {name};" if bounds else f"real {name};")
        self.prior(name)

    def predictor(self, name: str, predictor: Predictor) -> list[str]:
        """Declare a predictor's variables. Gives the lines that sum all of it but X * b."""
        end = suffix(name)
        self.add("data", f"int<lower=0> K{end};  // coefficients", f"matrix[N, K{end}] X{end};")
        self.coefficients(end)
        if predictor.centred:
            self.intercept(end, self.model.priors[predictor.prior_names[0]])
        lines = []
        if predictor.offset is not None:
            self.add("data", f"vector[N] offsets{end};")
            lines.append(f"{name} += offsets{end};")
        coefficients = f"append_row(Intercept{end}, b{end})" if predictor.centred else f"b{end}"
        width = f"1 + K{end}" if predictor.centred else f"K{end}"
        for term in predictor.groups:
            t = self.model.terms.index(term) + 1
            self.group_term(t, term, width)
            lines.append(self.effects(t, term, name, coefficients))
        return lines

    def coefficients(self, end: str) -> None:
        b = f"b{end}"
        self.add("tuning", f"matrix[K{end}, K{end}] rotation_{b};")
        self.add("parameters", f"vector[K{end}] bQ{end};  // {b}, in the coordinates of a QR factorisation")
        self.prior(b, f"K{end}")
        learnt = []
        for tau in self.variables.shrunk(b):
            self.function(_STANDARDISED)
            stem, size = f"{b}_{tau}", f"K{end}_{tau}"
            self.add(
                "arguments",
                f"int<lower=1> {size};  // coefficients under {tau}",
                f"array[{size}] int {stem}_at;",
                f"vector[{size}] {stem}_location;",
            )
            self.add("tuning", f"real {stem}_unit;", f"vector[{size}] {stem}_centring;")
            self.add("priors", f"lprior += normal_lupdf({b}[{stem}_at] | {stem}_location, {tau});")
            self.add("jacobians", f"target += sum(1 - {stem}_centring) * log({tau});")
            learnt.append(
                f"{b}[{stem}_at] = {stem}_location\n"
                f"  + {tau} * standardised(bQ{end}[{stem}_at], {tau} / {stem}_unit, {stem}_centring);"
            )
        if learnt:
            lines = [f"vector[K{end}] {b} = bQ{end};", *learnt, f"{b} = rotation_{b} * {b};"]
        else:
            lines = [f"vector[K{end}] {b} = rotation_{b} * bQ{end};"]
        self.add("transformed parameters", *lines)

    def intercept(self, end: str, prior: Prior) -> None:
        name, scaling = f"Intercept{end}", f"multiplier=Intercept{end}_unit"
        self.add("tuning", f"real {name}_unit;")
        if prior.scale_name:
            tau = self.variables.scales[prior.scale_name]
            scaling = f"offset={name}_location, multiplier=inv(hypot(inv({tau}), inv({name}_unit)))"
            self.add("arguments", f"real {name}_location;")
            self.add("priors", f"lprior += normal_lupdf({name} | {name}_location, {tau});")
        else:
            self.prior(name)
        self.add("parameters", f"real<{scaling}> {name};  // at the predictors' means")
        shares = "rep_row_vector(1.0 / N, N)"
        if folded_likelihood(self.model):
            shares = f"(folded ? weights' / sum(weights) : {shares})"
        self.add(
            "transformed data",
            f"row_vector[K{end}] means_X{end} = {shares} * X{end};",
            f"matrix[N, K{end}] Xc{end} = X{end} - rep_matrix(means_X{end}, N);",
        )
        self.add("generated quantities", f"real b{end}_Intercept = {name} - means_X{end} * b{end};")

    def group_term(self, t: int, term: GroupTerm, width: str) -> None:
        """Declare a term's sizes, tuning, SDs and correlations."""
        self.add(
            "data",
            f"int<lower=1> N_{t};  // levels",
            f"int<lower=1> M_{t};  // effects of each level",
            f"array[N] int<lower=1, upper=N_{t}> J_{t};",
        )
        self.add(
            "tuning",
            f"matrix[M_{t}, M_{t}] rotation_{t};",
            f"matrix<lower=0, upper=1>[N_{t}, M_{t}] centring_{t};",
            f"array[M_{t}] matrix[N_{t}, {width}] overlap_{t};  // how z_{t} follows the coefficients",
        )
        sd = f"sd_{t}"
        if sd in self.variables.priors:
            self.add("parameters", f"vector<lower=0>[M_{t}] {sd};")
            self.prior(sd, f"M_{t}")
        else:
            self.add(
                "arguments",
                f"vector[M_{t}] constant_{sd};  // where it isn't free",
                f"int<lower=0> M_free_{t};",
                f"array[M_free_{t}] int free_{t};",
            )
            self.add("parameters", f"vector<lower=0>[M_free_{t}] par_{sd};")
            self.add(
                "transformed parameters",
                f"vector[M_{t}] {sd} = constant_{sd};",
                f"{sd}[free_{t}] = par_{sd};",
            )
            self.prior(f"par_{sd}", f"M_free_{t}")
        self.add(
            "parameters", f"matrix[N_{t}, M_{t}] z_{t};  // standardised effects, where centring_{t} is 0"
        )
        if prior := self.variables.correlation_priors.get(t):
            density = entry(families.CORRELATION_PRIORS, prior.kind, "prior", "Stan")
            self.add("arguments", f"real prior_L_{t};")
            self.add("priors", f"lprior += {density.format(f'prior_L_{t}', L=f'L_{t}')};  // {prior}")
            self.add("parameters", f"cholesky_factor_corr[M_{t}] L_{t};")
            self.add("generated quantities", f"matrix[M_{t}, M_{t}] cor_{t} = tcrossprod(L_{t});")
        elif not _is_intercept(term):
            self.add("arguments", f"cholesky_factor_corr[M_{t}] L_{t};  // of the fixed correlations")

    def effects(self, t: int, term: GroupTerm, name: str, coefficients: str) -> str:
        """Declare a term's effects. Gives the line that adds them to the predictor of `name`."""
        self.function(_STANDARDISED)
        if _is_intercept(term):
            self.add(
                "transformed parameters",
                f"matrix[N_{t}, 1] r_{t};",
                f"r_{t}[, 1] = sd_{t}[1] * standardised(",
                f"  z_{t}[, 1] - overlap_{t}[1] * {coefficients},",
                f"  rotation_{t}[1] * sd_{t}, centring_{t}[, 1]);",
            )
            self.add("priors", f"lprior += normal_lupdf(r_{t}[, 1] | 0, sd_{t}[1]);")
            self.add("jacobians", f"target += sum(1 - centring_{t}) * log(sd_{t}[1]);")
            return f"{name} += r_{t}[J_{t}, 1];"
        self.function(_EFFECTS)
        factor = f"diag_pre_multiply(sd_{t}, L_{t})"
        self.add("data", f"matrix[N, M_{t}] Z_{t};")
        self.add(
            "transformed parameters",
            f"matrix[N_{t}, M_{t}] r_{t} = effects(",
            f"  z_{t}, {factor}, {coefficients}, rotation_{t}, centring_{t}, overlap_{t});",
        )
        self.add("priors", f"lprior += normal_rows_lupdf(r_{t} | {factor});")
        self.add("jacobians", f"target += effects_volume({factor}, rotation_{t}, centring_{t});")
        return f"for (m in 1:M_{t}) {name} += Z_{t}[, m] .* r_{t}[J_{t}, m];"

    def likelihood(self, family: families.Likelihood, addends: dict[str, list[str]]) -> None:
        model = self.model
        glm = family.glm.get(model.link) if len(model.predictors) == 1 else None
        values = {name: name for name in (*model.predictors, *model.auxiliary)}
        for name, predictor in model.predictors.items():
            end, inverse = suffix(name), entry(families.LINKS, predictor.link, "link", "Stan").inverse
            intercept, X = (f"Intercept{end}", f"Xc{end}") if predictor.centred else ("0", f"X{end}")
            values["X"] = X
            if not glm:
                start = f"{intercept} + {X} * b{end}".removeprefix("0 + ")
                self.add("likelihood", f"vector[N] {name} = {start};", *addends[name])
                values[name] = f"{inverse}({name})" if inverse else name
            elif addends[name]:
                self.add("likelihood", f"vector[N] {name} = rep_vector({intercept}, N);", *addends[name])
            else:
                values[name] = intercept
        if model.trials is not None:
            self.add("data", "array[N] int<lower=0> trials;")
        if model.se is not None:
            self.add("data", "vector<lower=0>[N] se;")
            values["sigma"] = f"hypot({values['sigma']}, se)" if "sigma" in values else "se"
        statement = f"target += {(glm or family.plain).format(**values)};"
        if folded := folded_likelihood(model):
            self.add("tuning", "int<lower=0, upper=1> folded;", "vector[folded * N] weights;")
            statement = "\n".join(
                [
                    "if (folded) {  // a few weighted rows, which have the sums of squares of the real ones",
                    *(f"  {line}" for line in f"target += {folded.format(**values)};".splitlines()),
                    f"}} else {{\n  {statement}\n}}",
                ]
            )
        self.add("likelihood", statement)


def _prior_function() -> str:
    lines = ["real prior_lpdf(real x, data vector prior) {", "  real kind = prior[1];"]
    for kind, density in families.PRIORS.items():
        arguments = {name: f"prior[{at}]" for at, name in enumerate(PRIORS[kind].arguments, 2)}
        line = f"  if (kind == {prior_code(kind)}) return {density.format(**arguments)};"
        lines.append(line if kind in density else f"{line}  // {kind}")
    return "\n".join([*lines, '  reject("There is no prior of kind ", kind);', "}"])


def _is_intercept(term: GroupTerm) -> bool:
    return term.coefficients == ("Intercept",)
