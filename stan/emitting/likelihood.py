"""The response and its likelihood: all rows at once where Stan can, and otherwise a row at a time."""

from math import isfinite

from trivet.model import FAMILIES, Feature

from .. import families
from ..links import LINKS
from .source import Source, indented

_ROW_BY_ROW = {Feature.CENSORING, Feature.TRUNCATION, Feature.WEIGHTS}
_BETWEEN = """\
/* log P(low < Y <= high), from whichever tail is the more precise. */
real log_between(data real low, data real high, {declared}) {{
  if (is_inf(low)) return is_inf(high) ? 0 : log_below(high, {passed});
  if (is_inf(high)) return log_above(low, {passed});
  real below = log_below(low, {passed});
  if (below < -log2()) return log_diff_exp(log_below(high, {passed}), below);
  return log_diff_exp(log_above(low, {passed}), log_above(high, {passed}));
}}"""


def declare_response(source: Source) -> None:
    model, features = source.model, source.model.features
    response = "array[N] int" if FAMILIES[model.family].response.whole else "vector[N]"
    source.add("data", "int<lower=1> N;  // rows", f"{response} Y;")
    if model.trials is not None:
        source.add("data", "array[N] int<lower=0> trials;")
    if model.se is not None:
        source.add("data", "vector<lower=0>[N] se;")
    if Feature.WEIGHTS in features:
        source.add("data", "vector<lower=0>[N] weights;")
    if Feature.CENSORING in features:
        source.add(
            "data", "array[N] int cens;  // -1 left, 0 none, 1 right, 2 up to rcens", "vector[N] rcens;"
        )
    if Feature.TRUNCATION in features:
        source.add("data", "vector[N] lb, ub;  // the truncation's bounds, which may be infinite")
    source.add("data", "int<lower=0, upper=1> prior_only;")


def add(source: Source) -> None:
    model, family = source.model, source.layout.family
    by_row = bool(model.features & _ROW_BY_ROW)
    alone = len(model.predictors) == 1 and not by_row and not (model.ar and not model.ar.latent)
    if alone and model.link in family.glm:
        lines = _regression(source)
    else:
        lines = [line for parameter in model.predictors for line in _predictor(source, parameter)]
        lines += _rows(source) if by_row or not family.vectorised else [f"target += {_all_rows(source)};"]
    source.add("likelihood", "if (!prior_only) {", *indented(lines), "}")


def _design(source: Source, parameter: str) -> tuple[str, str]:
    """A predictor's intercept, and the matrix of its other columns."""
    predictor, end = source.model.predictors[parameter], source.layout.suffix(parameter)
    X = f"Xc{end}" if predictor.centred or predictor.thresholds else f"X{end}"
    return f"Intercept{end}" if predictor.centred else "0", X


def _regression(source: Source) -> list[str]:
    """Stan's fastest forms, which multiply X and b themselves."""
    source.layout.link("mu")
    (intercept, X), lines = _design(source, "mu"), []
    values = _values(source, "") | {"X": X, "mu": intercept}
    if addends := source.addends["mu"]:
        lines, values["mu"] = [f"vector[N] mu = rep_vector({intercept}, N);", *addends], "mu"
    statement = f"target += {source.layout.family.glm[source.model.link].format(**values)};"
    if not (folded := source.layout.folded_likelihood):
        return [*lines, statement]
    source.add("tuning", "int<lower=0, upper=1> folded;", "vector[folded * N] fold_weights;")
    return [
        *lines,
        "if (folded) {  // a few weighted rows, which have the sums of squares of the real ones",
        *indented([f"target += {folded.format(**values)};"]),
        "} else {",
        *indented([statement]),
        "}",
    ]


def _predictor(source: Source, parameter: str) -> list[str]:
    layout = source.layout
    own, (intercept, X) = layout.own(parameter), _design(source, parameter)
    start = f"{intercept} + {X} * b{layout.suffix(parameter)}".removeprefix("0 + ")
    lines, walls = [f"vector[N] {own} = {start};", *source.addends[parameter]], layout.walls(parameter)
    crossed = [f"min({own}) <= {walls.lower:g}"] * isfinite(walls.lower)
    crossed += [f"max({own}) >= {walls.upper:g}"] * isfinite(walls.upper)
    if crossed:
        lines.append(f'if ({" || ".join(crossed)}) reject("{own} is out of range in some row.");')
    return lines


def _values(source: Source, row: str) -> dict[str, str]:
    """What stands in a density's braces. `row` indexes whatever has a value for each row."""
    model, layout = source.model, source.layout
    forms = {name: LINKS["identity"].forms(name) for name in model.auxiliary}
    forms |= {name: layout.link(name).forms(f"{layout.own(name)}{row}") for name in model.predictors}
    values = {prefix + name: text for name, texts in forms.items() for prefix, text in texts.items()}
    if FAMILIES[model.family].joint_link:
        values["mu"] = ", ".join(f"{layout.own(name)}{row}" for name in model.means)
    if model.se is not None:
        values["sigma"] = f"hypot({values['sigma']}, se{row})" if "sigma" in values else f"se{row}"
    return values | {"y": f"Y{row}", "trials": f"trials{row}"}


def _all_rows(source: Source) -> str:
    model, values, density = source.model, _values(source, ""), source.layout.family.density
    if model.ar and model.ar.stationary and not model.ar.latent:
        sd = "rep_vector(sigma, N)" if "sigma" in model.auxiliary else values["sigma"]
        return f"stationary_lupdf(Y - mu | {sd}, ar[1], previous[1])"
    for name in model.auxiliary:
        density = density.replace(f".* {{{name}}}", f"* {{{name}}}")
    return density.replace("_lp", "_lup").format(**values)


def _one_row(text: str, values: dict[str, str]) -> str:
    return text.replace(".*", "*").replace("./", "/").format(**values)


def _rows(source: Source) -> list[str]:
    model, features = source.model, source.model.features
    term, lines = _one_row(source.layout.family.density, _values(source, "[n]")), []
    if model.thresholds:
        link = source.layout.link("mu")
        forms = {prefix + end: text for end in ("low", "high") for prefix, text in link.forms(end).items()}
        source.add("functions", families.CUMULATIVE.format(**forms))
    passed = _declare_tails(source) if features & {Feature.CENSORING, Feature.TRUNCATION} else ""
    if Feature.CENSORING in features:
        lines = [
            "real term;",
            f"if (cens[n] == 0) term = {term};",
            f"else if (cens[n] == -1) term = log_below(Y[n], {passed});",
            f"else if (cens[n] == 1) term = log_above(Y[n], {passed});",
            f"else term = log_between(Y[n], rcens[n], {passed});",
        ]
        term = "term"
    if Feature.WEIGHTS in features:
        lines.append(f"if (weights[n] > 0) target += weights[n] * {term if lines else f'({term})'};")
    else:
        lines.append(f"target += {term};")
    if Feature.TRUNCATION in features:
        low = "lb[n] - 1" if FAMILIES[model.family].response.whole else "lb[n]"
        lines.append(f"target += -log_between({low}, ub[n], {passed});")
    return ["for (n in 1:N) {", *indented(lines), "}"]


def _declare_tails(source: Source) -> str:
    """Declare the functions for the probability of a range. Gives their arguments for row n."""
    model, family = source.model, source.layout.family
    each = dict.fromkeys(model.predictors, "real")
    each |= {
        name: kind for name, kind in (("trials", "int"), ("se", "real")) if getattr(model, name) is not None
    }
    kinds = each | dict.fromkeys(model.auxiliary, "real")
    declared = ", ".join(f"{kind} {name}" for name, kind in kinds.items())
    values = _values(source, "") | {"y": "y"}
    for name, event, text in (("log_below", "Y <= y", family.below), ("log_above", "Y > y", family.above)):
        source.add(
            "functions",
            f"/* log P({event}). A parameter with a formula comes as its linear predictor. */",
            f"real {name}(data real y, {declared}) {{\n  return {_one_row(text, values)};\n}}",
        )
    source.add("functions", _BETWEEN.format(declared=declared, passed=", ".join(kinds)))
    return ", ".join(f"{name}[n]" if name in each else name for name in kinds)
