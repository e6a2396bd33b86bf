"""The population-level part of a predictor: its coefficients, intercept or thresholds, and smooths."""

from math import isfinite

from .priors import add_prior, declare_bounds, declare_vector, product
from .source import Source, indented


def declare(source: Source, parameter: str) -> None:
    layout, predictor = source.layout, source.model.predictors[parameter]
    end = layout.suffix(parameter)
    source.add("data", f"int<lower=0> K{end};  // coefficients", f"matrix[N, K{end}] X{end};")
    if predictor.offset is not None:
        source.add("data", f"vector[N] offsets{end};")
        source.addends[parameter].append(f"{layout.own(parameter)} += offsets{end};")
    for j in layout.smooths(parameter):
        _smooth(source, parameter, j)
    _slopes(source, parameter)
    if predictor.centred:
        _intercept(source, parameter)
    elif predictor.thresholds:
        source.add("data", "int<lower=1> nthres;  // thresholds")
        source.add("parameters", "ordered[nthres] Intercept;  // at the predictors' means")
        add_prior(source, "Intercept", "nthres")
        source.add("generated quantities", "vector[nthres] b_Intercept = Intercept + means_X * b;")
    if predictor.centred or predictor.thresholds:
        _centre(source, parameter)


def stacked(source: Source, parameter: str) -> tuple[str, str]:
    """One vector of a predictor's intercept, coefficients and smooths' effects, and its size."""
    predictor, end = source.model.predictors[parameter], source.layout.suffix(parameter)
    vector, size = f"b{end}", f"K{end}"
    if predictor.centred or predictor.thresholds:
        sampled = "InterceptQ" if source.layout.is_walled(parameter) else "Intercept"
        intercept = f"{sampled}{end}" if predictor.centred else "-mean(Intercept)"
        vector, size = f"append_row({intercept}, {vector})", f"1 + {size}"
    for j in source.layout.smooths(parameter):
        vector, size = f"append_row({vector}, s_{j})", f"{size} + knots_{j}"
    return vector, size


def keep_within_walls(source: Source, parameter: str) -> None:
    """Give the intercept its value, once the rest of the predictor has one."""
    layout, walls = source.layout, source.layout.intercept_walls(parameter)
    own, end = layout.own(parameter), layout.suffix(parameter)
    name, lines = f"Intercept{end}", []
    lbs = [f"{walls.lower:g} - min({own})".removeprefix("0 ")] * isfinite(walls.lower)
    ubs = [f"{walls.upper:g} - max({own})".removeprefix("0 ")] * isfinite(walls.upper)
    if lbs or ubs:
        lines = [f"vector[N] {own} = Xc{end} * b{end};", *source.addends[parameter]]
    if layout.bounded(name):
        declare_bounds(source, name)
        lbs, ubs = [*lbs, f"lb_{name}"], [*ubs, f"ub_{name}"]
    lb, ub = _tightest("fmax", lbs) or "negative_infinity()", _tightest("fmin", ubs) or "positive_infinity()"
    lines.append(
        f"({name}, {source.volume(name)}) = walled(\n  InterceptQ{end}, {lb}, {ub}, {name}_softness);"
    )
    source.add("tuning", f"real<lower=0> {name}_softness;")
    source.add(
        "transformed parameters", f"real {name};  // at the predictors' means", "{", *indented(lines), "}"
    )


def _tightest(function: str, limits: list[str]) -> str:
    return f"{function}({', '.join(limits)})" if len(limits) > 1 else "".join(limits)


def _smooth(source: Source, parameter: str, j: int) -> None:
    s, knots, end = f"s_{j}", f"knots_{j}", source.layout.suffix(parameter)
    source.add(
        "data", f"int<lower=1> {knots};  // a smooth's penalised effects", f"matrix[N, {knots}] Zs_{j};"
    )
    source.add(
        "tuning",
        f"matrix[{knots}, {knots}] rotation_{s};",
        f"vector[{knots}] {s}_information, {s}_pull;",
        f"matrix[K{end}, {knots}] shift_{s};  // how the coefficients follow them",
    )
    source.add("parameters", f"vector[{knots}] zs_{j};  // standardised effects of a smooth")
    source.add(
        "transformed parameters",
        f"vector[{knots}] {s};",
        f"({s}, {source.volume(s)}) = centred(",
        f"  zs_{j}, sds_{j}, {source.noise([parameter])}, {s}_information, {s}_pull);",
        f"{s} = rotation_{s} * {s};",
    )
    source.add("priors", f"lprior += normal_lupdf({s} | 0, sds_{j});")
    source.addends[parameter].append(f"{source.layout.own(parameter)} += Zs_{j} * {s};")


def _slopes(source: Source, parameter: str) -> None:
    layout, end = source.layout, source.layout.suffix(parameter)
    b, K = f"b{end}", f"K{end}"
    source.add("tuning", f"matrix[{K}, {K}] rotation_{b};")
    source.add("parameters", f"vector[{K}] bQ{end};  // {b}, in the coordinates of a QR factorisation")
    if b in layout.held:
        add_prior(source, b, K)
    before, after = _learnt(source, parameter)
    if parameter in source.model.horseshoes:
        before.append(_horseshoe(source, parameter))
    if layout.bounded(b):
        before.append(_bounded(source, end))
    shifts = "".join(f" + shift_s_{j} * s_{j}" for j in layout.smooths(parameter))
    if before:
        lines = [f"vector[{K}] {b} = bQ{end};", *before, f"{b} = rotation_{b} * {b}{shifts};", *after]
    else:
        lines = [f"vector[{K}] {b} = rotation_{b} * bQ{end}{shifts};"]
    source.add("transformed parameters", *lines)


def _learnt(source: Source, parameter: str) -> tuple[list[str], list[str]]:
    """Declare the coefficients under each learnt scale. Gives their lines before and after the rotation."""
    layout, end = source.layout, source.layout.suffix(parameter)
    b, before, after = f"b{end}", list[str](), list[str]()
    for scale in layout.shrunk(b):
        stem, tau = f"{b}_{scale.name}", product(scale)
        source.add(
            "arguments",
            f"int<lower=1> K_{stem};  // coefficients under {tau}",
            f"array[K_{stem}] int {stem}_at;",
            f"vector[K_{stem}] {stem}_location;",
        )
        source.add("priors", f"lprior += normal_lupdf({b}[{stem}_at] | {stem}_location, {tau});")
        if stem in layout.centred_blocks(parameter):
            source.add("tuning", f"vector[K_{stem}] {stem}_information, {stem}_pull;")
            before.append(
                f"({b}[{stem}_at], {source.volume(stem)}) = centred(\n"
                f"  bQ{end}[{stem}_at], {tau}, {source.noise([parameter])}, {stem}_information, {stem}_pull);"
            )
            after.append(f"{b}[{stem}_at] += {stem}_location;")
    return before, after


def _horseshoe(source: Source, parameter: str) -> str:
    end = source.layout.suffix(parameter)
    stem, sds = f"b{end}_hs", f"horseshoe(hs_global{end}, hs_local{end}, hs_slab{end}, hs_scale_slab{end})"
    source.add("arguments", f"real hs_scale_slab{end};")
    source.add("tuning", f"vector[K{end}] {stem}_information, {stem}_pull;")
    source.add("priors", f"lprior += normal_lupdf(b{end} | 0, {sds});")
    declare_vector(source, f"hs_local{end}", f"K{end}")
    return (
        f"(b{end}, {source.volume(stem)}) = centred_each(\n"
        f"  bQ{end}, {sds}, {source.noise([parameter])}, {stem}_information, {stem}_pull);"
    )


def _bounded(source: Source, end: str) -> str:
    b, at = f"b{end}", f"bounded_b{end}"
    declare_bounds(source, b, f"K{end}")
    source.add("arguments", f"int<lower=1> K_{at};  // coefficients with a bound", f"array[K_{at}] int {at};")
    source.add("tuning", f"matrix[K_{at}, K_{at}] rotation_{at};")
    return (
        f"({b}[{at}], {source.volume(at)}) = bounded(\n"
        f"  rotation_{at} * bQ{end}[{at}], lb_{b}[{at}], ub_{b}[{at}]);"
    )


def _intercept(source: Source, parameter: str) -> None:
    end = source.layout.suffix(parameter)
    name = f"Intercept{end}"
    scaling = f"multiplier={name}_unit"
    source.add("tuning", f"real {name}_unit;")
    if scale := next(iter(source.layout.shrunk(name)), None):
        location, tau = f"{name}_{scale.name}_location", product(scale)
        scaling = f"offset={location}, multiplier=inv(hypot(inv({tau}), inv({name}_unit)))"
        source.add("arguments", f"real {location};")
        source.add("priors", f"lprior += normal_lupdf({name} | {location}, {tau});")
    else:
        add_prior(source, name)
    if source.layout.is_walled(parameter):
        source.add(
            "parameters", f"real<{scaling}> InterceptQ{end};  // {name}, where it is far from its limits"
        )
    else:
        source.add("parameters", f"real<{scaling}> {name};  // at the predictors' means")
    source.add("generated quantities", f"real b{end}_Intercept = {name} - means_X{end} * b{end};")


def _centre(source: Source, parameter: str) -> None:
    end, shares = source.layout.suffix(parameter), "rep_row_vector(1.0 / N, N)"
    if source.layout.folded_likelihood:
        shares = f"(folded ? fold_weights' / sum(fold_weights) : {shares})"
    source.add("transformed data", f"row_vector[K{end}] means_X{end} = {shares} * X{end};")
    if source.layout.smooths(parameter):
        source.add("data", f"int<lower=0> Ks{end};  // the last coefficients, which are the smooths'")
        source.add("transformed data", f"for (k in 1:Ks{end}) means_X{end}[K{end} + 1 - k] = 0;")
    source.add("transformed data", f"matrix[N, K{end}] Xc{end} = X{end} - rep_matrix(means_X{end}, N);")
