"""A model as a Stan program, laid out as brms lays out its own. `check` runs it, and `export` prints it.

Sizes, rows, priors and tuning are all data, so models of one structure differ only in their comments.
"""

from collections import defaultdict
from math import isfinite

from trivet.errors import entry, listing
from trivet.model import FAMILIES, PRIORS, GroupTerm, Model, Predictor, Prior, Support
from trivet.model.exported import DATA_FILE, PRIOR_SIZE, Variables, prior_code, suffix
from trivet.model.support import POSITIVE

from . import devices, families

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
        "jacobians": "the Jacobians of the speed devices",
        "bridges": "tuning, which the exported data switch off",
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


def has_noise(model: Model, parameter: str) -> bool:
    """Whether one sigma sets what each row says of this parameter's predictor."""
    return parameter == "mu" and "sigma" in model.auxiliary and model.se is None


def is_pivoted(variables: Variables, t: int) -> bool:
    """Whether a term's SDs and correlations are all free, so that they can be sampled in another form."""
    return t in variables.correlation_priors and f"sd_{t}" in variables.priors


def coarse_first(predictor: Predictor) -> list[GroupTerm]:
    """The order in which terms are centred, each given those before it."""
    return sorted(predictor.groups, key=lambda term: len(term.levels))


class _Emitter:
    def __init__(self, model: Model) -> None:
        model.require_features((), "Stan")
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

    def volume(self, name: str) -> str:
        """Declare a variable for the log Jacobian of the device that gives `name`."""
        self.add("transformed parameters", f"real volume_{name};")
        self.add("jacobians", f"target += volume_{name};")
        return f"volume_{name}"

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
        noise = "sigma" if has_noise(self.model, name) else "1"
        self.coefficients(end, noise)
        if predictor.centred:
            self.intercept(end, self.model.priors[predictor.prior_names[0]])
        lines = []
        if predictor.offset is not None:
            self.add("data", f"vector[N] offsets{end};")
            lines.append(f"{name} += offsets{end};")
        coefficients = f"append_row(Intercept{end}, b{end})" if predictor.centred else f"b{end}"
        width = f"1 + K{end}" if predictor.centred else f"K{end}"
        earlier: list[int] = []
        for term in coarse_first(predictor):
            t = self.model.terms.index(term) + 1
            self.group_term(t, term)
            lines.append(self.effects(t, term, name, noise, self.pull(t, coefficients, width, earlier)))
            earlier.append(t)
        return lines

    def coefficients(self, end: str, noise: str) -> None:
        b = f"b{end}"
        self.add("tuning", f"matrix[K{end}, K{end}] rotation_{b};")
        self.add("parameters", f"vector[K{end}] bQ{end};  // {b}, in the coordinates of a QR factorisation")
        self.prior(b, f"K{end}")
        learnt, located = [], []
        for tau in self.variables.shrunk(b):
            self.function(devices.CENTRED)
            stem, size = f"{b}_{tau}", f"K{end}_{tau}"
            self.add(
                "arguments",
                f"int<lower=1> {size};  // coefficients under {tau}",
                f"array[{size}] int {stem}_at;",
                f"vector[{size}] {stem}_location;",
            )
            self.add("tuning", f"vector[{size}] {stem}_information, {stem}_pull;")
            self.add("priors", f"lprior += normal_lupdf({b}[{stem}_at] | {stem}_location, {tau});")
            learnt.append(
                f"({b}[{stem}_at], {self.volume(stem)}) = centred(\n"
                f"  bQ{end}[{stem}_at], {tau}, {noise}, {stem}_information, {stem}_pull);"
            )
            located.append(f"{b}[{stem}_at] += {stem}_location;")
        if learnt:
            lines = [f"vector[K{end}] {b} = bQ{end};", *learnt, f"{b} = rotation_{b} * {b};", *located]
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

    def group_term(self, t: int, term: GroupTerm) -> None:
        """Declare a term's sizes, SDs and correlations."""
        self.add(
            "data",
            f"int<lower=1> N_{t};  // levels",
            f"int<lower=1> M_{t};  // effects of each level",
            f"array[N] int<lower=1, upper=N_{t}> J_{t};",
        )
        sd, pivoted = f"sd_{t}", is_pivoted(self.variables, t)
        if pivoted:
            self.pivot(t)
            self.prior(sd, f"M_{t}")
        elif sd in self.variables.priors:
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
        self.add("parameters", f"matrix[N_{t}, M_{t}] z_{t};  // standardised effects")
        if prior := self.variables.correlation_priors.get(t):
            density = entry(families.CORRELATION_PRIORS, prior.kind, "prior", "Stan")
            self.add("arguments", f"real prior_L_{t};")
            self.add("priors", f"lprior += {density.format(f'prior_L_{t}', L=f'L_{t}')};  // {prior}")
            if not pivoted:
                self.add("parameters", f"cholesky_factor_corr[M_{t}] L_{t};")
            self.add("generated quantities", f"matrix[M_{t}, M_{t}] cor_{t} = tcrossprod(L_{t});")
        elif not _is_intercept(term):
            self.add("arguments", f"cholesky_factor_corr[M_{t}] L_{t};  // of the fixed correlations")

    def pivot(self, t: int) -> None:
        self.function(devices.PIVOTED)
        self.add("tuning", f"vector[M_{t}] pivot_{t};")
        self.add(
            "parameters",
            f"vector<lower=0>[M_{t}] sdQ_{t};  // sd_{t} and L_{t}, where pivot_{t} is 0",
            f"cholesky_factor_corr[M_{t}] LQ_{t};",
        )
        self.add(
            "transformed parameters",
            f"vector[M_{t}] sd_{t};",
            f"matrix[M_{t}, M_{t}] L_{t};",
            f"(sd_{t}, L_{t}, {self.volume(f'sd_{t}')}) = pivoted(sdQ_{t}, LQ_{t}, pivot_{t});",
        )

    def pull(self, t: int, coefficients: str, width: str, earlier: list[int]) -> str:
        """Declare what the rows say of a term's effects. Gives their pull, less what is explained already."""
        size = f"N_{t} * M_{t}"
        self.add(
            "tuning",
            f"matrix<lower=0>[N_{t}, M_{t}] information_{t};",
            f"vector[{size}] pull_{t};",
            f"matrix[{size}, {width}] overlap_{t};  // what the coefficients take from the pull",
        )
        pull = f"pull_{t} - overlap_{t} * {coefficients}"
        for other in earlier:
            links = f"links_{t}_{other}"
            self.add(
                "tuning",
                f"int {links}_size;  // what r_{other} takes from it, as a sparse matrix",
                f"vector[{links}_size] {links};",
                f"array[{links}_size] int {links}_columns;",
                f"array[{size} + 1] int {links}_starts;",
            )
            pull += (
                f"\n  - csr_matrix_times_vector({size}, N_{other} * M_{other},"
                f"\n      {links}, {links}_columns, {links}_starts, to_vector(r_{other}))"
            )
        return pull

    def effects(self, t: int, term: GroupTerm, name: str, noise: str, pull: str) -> str:
        """Declare a term's effects. Gives the line that adds them to the predictor of `name`."""
        if _is_intercept(term):
            self.function(devices.CENTRED)
            self.add(
                "transformed parameters",
                f"matrix[N_{t}, 1] r_{t};",
                f"(r_{t}[, 1], {self.volume(f'r_{t}')}) = centred(",
                f"  z_{t}[, 1], sd_{t}[1], {noise}, information_{t}[, 1],",
                f"  {pull});",
            )
            self.add("priors", f"lprior += normal_lupdf(r_{t}[, 1] | 0, sd_{t}[1]);")
            return f"{name} += r_{t}[J_{t}, 1];"
        self.function(devices.CENTRED_COLUMNS)
        self.function(devices.BRIDGE)
        factor = f"diag_pre_multiply(sd_{t}, L_{t})"
        self.add("data", f"matrix[N, M_{t}] Z_{t};")
        self.add(
            "tuning",
            f"matrix[M_{t}, M_{t}] rotation_{t};",
            f"int<lower=0> B_{t};",
            f"array[B_{t}] int bridged_{t};",
            f"matrix[B_{t}, 3] bumps_{t};",
        )
        self.add(
            "transformed parameters",
            f"matrix[N_{t}, M_{t}] r_{t};",
            f"(r_{t}, {self.volume(f'r_{t}')}) = centred_columns(",
            f"  z_{t}, {factor}, {noise}, rotation_{t}, information_{t},",
            f"  {pull});",
        )
        self.add("priors", f"lprior += normal_rows_lupdf(r_{t} | {factor});")
        self.add("bridges", f"if (B_{t} > 0) target += bridge(sd_{t}[bridged_{t}], bumps_{t});")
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
