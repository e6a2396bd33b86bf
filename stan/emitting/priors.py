"""Priors whose kinds and arguments are data, and the numbers that need nothing but a prior."""

from math import isfinite

from trivet.errors import entry, listing
from trivet.model import PRIORS

from .. import priors
from ..settings import PRIOR_SIZE, LearntScale, prior_code
from .source import Source

_POWER = """\
/* The prior is that of x^power, or of log(x) where the power is 0. */
real power_prior_lpdf(real x, data vector prior, data real power) {
  return prior_lupdf(power == 0 ? log(x) : x^power | prior) + (power - 1) * log(x);
}"""
_SCALED = f"""\
/* The prior's scale is multiplied by sigma, if `scaled`. */
real scaled_prior_lpdf(real x, data vector prior, int scaled, real sigma) {{
  if (!scaled) return prior_lupdf(x | prior);
  real location = prior[1] == {prior_code("student_t")} ? prior[3] : prior[2];  // student_t's df come first
  return prior_lupdf(location + (x - location) / sigma | prior) - log(sigma);
}}"""
_HORSESHOE = """\
/* The coefficients' SDs under the regularised horseshoe. */
vector horseshoe(real overall, vector local, real slab, data real scale_slab) {
  return inv_sqrt(inv_square(overall * local) + inv(square(scale_slab) * slab));
}"""


def functions() -> tuple[str, ...]:
    lines = ["real prior_lpdf(real x, data vector prior) {", "  real kind = prior[1];"]
    for kind, density in priors.PRIORS.items():
        arguments = {name: f"prior[{at}]" for at, name in enumerate(PRIORS[kind].arguments, 2)}
        line = f"  if (kind == {prior_code(kind)}) return {density.text.format(**arguments)};"
        lines.append(line if kind in density.text else f"{line}  // {kind}")
    lines += ['  reject("There is no prior of kind ", kind);', "}"]
    return "\n".join(lines), _POWER, _SCALED, _HORSESHOE


def product(scale: LearntScale) -> str:
    return scale.variable + " * sigma" * scale.times_sigma


def add_prior(source: Source, name: str, size: str = "") -> None:
    """Put its prior on a number, or on each element of a vector. A comment says which the data give."""
    given = source.layout.priors(name)
    for prior in given:
        entry(priors.PRIORS, prior.kind, "prior", "Stan")
    array, at = (f"array[{size}] ", "[k]") if size else ("", "")
    function, arguments = "prior", f"prior_{name}{at}"
    source.add("arguments", f"{array}vector[{PRIOR_SIZE}] prior_{name};")
    if any(prior.power != 1 for prior in given):
        source.add("arguments", f"{array}real power_{name};")
        function, arguments = "power_prior", f"{arguments}, power_{name}{at}"
    elif any(prior.times_sigma and not prior.scale_name for prior in given):
        source.add("arguments", f"{array}int times_sigma_{name};")
        function, arguments = "scaled_prior", f"{arguments}, times_sigma_{name}{at}, sigma"
    texts = ["the next line's" if prior.scale_name else str(prior) for prior in given]
    loop, said = f"for (k in 1:rows({name})) " * bool(size), listing(dict.fromkeys(texts), 4) or "none"
    source.add("priors", f"{loop}lprior += {function}_lupdf({name}{at} | {arguments});  // {said}")


def declare_bounds(source: Source, name: str, size: str = "") -> None:
    source.add("arguments", f"{f'vector[{size}]' if size else 'real'} lb_{name}, ub_{name};")


def declare_number(source: Source, name: str) -> None:
    if name in source.layout.held:
        source.add("parameters", f"real{_bounds(source, name)} {name};")
        add_prior(source, name)
    else:
        source.add("arguments", f"real {name};  // constant")


def declare_vector(source: Source, name: str, size: str) -> None:
    sampled, count = name, size
    if name not in source.layout.held:
        sampled, count = f"par_{name}", f"K_free_{name}"
        source.add(
            "arguments",
            f"vector[{size}] constant_{name};  // where it isn't free",
            f"int<lower=0> {count};",
            f"array[{count}] int free_{name};",
        )
        source.add(
            "transformed parameters",
            f"vector[{size}] {name} = constant_{name};",
            f"{name}[free_{name}] = {sampled};",
        )
    source.add("parameters", f"vector{_bounds(source, sampled, count)}[{count}] {sampled};")
    add_prior(source, sampled, count)


def _bounds(source: Source, name: str, size: str = "") -> str:
    if source.layout.bounded(name):
        declare_bounds(source, name, size)
        return f"<lower=lb_{name}, upper=ub_{name}>"
    ends = vars(source.layout.held[name].natural).items()
    bounds = ", ".join(f"{side}={bound:g}" for side, bound in ends if isfinite(bound))
    return f"<{bounds}>" if bounds else ""
