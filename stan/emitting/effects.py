"""A group term: its SDs, correlations and effects."""

from collections.abc import Sequence

from trivet.errors import entry
from trivet.model import GroupTerm

from ..priors import CORRELATION_PRIORS
from .coefficients import stacked
from .priors import add_prior, declare_vector
from .source import Source

FUNCTIONS = (
    """\
/* Each row is multi_normal_cholesky(0, F). */
real normal_rows_lpdf(matrix r, matrix F) {
  matrix[rows(r), cols(r)] z = r;
  real total = 0;
  for (m in 1:cols(r)) {
    for (n in 1:rows(r)) {
      for (j in 1:(m - 1)) z[n, m] -= F[m, j] * z[n, j];
      z[n, m] /= F[m, m];
      total -= square(z[n, m]) / 2;
    }
    total -= rows(r) * log(F[m, m]);
  }
  return total;
}""",
)


def declare(source: Source, t: int) -> None:
    term = source.layout.terms[t]
    source.add(
        "data",
        f"int<lower=1> N_{t};  // levels",
        f"int<lower=1> M_{t};  // effects of each level",
        f"array[N] int<lower=1, upper=N_{t}> J_{t};",
    )
    _covariance(source, t, term)
    independent = f"r_{t}" if term.covariance is None else f"e_{t}"
    pull = declare_pull(source, t, f"N_{t}", f"M_{t}", term.feeds)
    (_intercepts if _is_intercept(term) else _columns)(source, t, independent, pull)
    if term.covariance is not None:
        source.add(
            "data", f"matrix[N_{t}, N_{t}] Lcov_{t};  // the Cholesky factor of the levels' covariance"
        )
        source.add("tuning", f"matrix[N_{t}, N_{t}] turn_{t};  // orthogonal")
        source.add("transformed data", f"matrix[N_{t}, N_{t}] basis_{t} = Lcov_{t} * turn_{t};")
        source.add("transformed parameters", f"matrix[N_{t}, M_{t}] r_{t} = basis_{t} * e_{t};")


def declare_pull(source: Source, t: int | str, levels: str, columns: str, feeds: Sequence[str]) -> str:
    """Declare what the rows say of some effects. Gives their pull, less what is explained already."""
    size, pull = f"{levels} * {columns}".removesuffix(" * 1"), f"pull_{t}"
    source.add("tuning", f"matrix<lower=0>[{levels}, {columns}] information_{t};", f"vector[{size}] {pull};")
    for parameter in dict.fromkeys(feeds):
        overlap, (vector, width) = f"overlap_{t}{source.layout.suffix(parameter)}", stacked(source, parameter)
        source.add(
            "tuning", f"matrix[{size}, {width}] {overlap};  // what the coefficients take from the pull"
        )
        pull += f" - {overlap} * {vector}"
    for other in source.layout.earlier(t, feeds):
        links = f"links_{t}_{other}"
        source.add(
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


def _covariance(source: Source, t: int, term: GroupTerm) -> None:
    pivoted = source.layout.is_pivoted(t)
    if pivoted:
        _pivot(source, t)
    else:
        declare_vector(source, f"sd_{t}", f"M_{t}")
    source.add("parameters", f"matrix[N_{t}, M_{t}] z_{t};  // standardised effects")
    if prior := source.layout.correlation_priors.get(t):
        density = entry(CORRELATION_PRIORS, prior.kind, "prior", "Stan")
        source.add("arguments", f"real prior_L_{t};")
        source.add("priors", f"lprior += {density.format(f'prior_L_{t}', L=f'L_{t}')};  // {prior}")
        if not pivoted:
            source.add("parameters", f"cholesky_factor_corr[M_{t}] L_{t};")
        source.add("generated quantities", f"matrix[M_{t}, M_{t}] cor_{t} = tcrossprod(L_{t});")
    elif not _is_intercept(term):
        source.add("arguments", f"cholesky_factor_corr[M_{t}] L_{t};  // of the fixed correlations")


def _pivot(source: Source, t: int) -> None:
    source.add("tuning", f"vector[M_{t}] pivot_{t};")
    source.add(
        "parameters",
        f"vector<lower=0>[M_{t}] sdQ_{t};  // sd_{t} and L_{t}, where pivot_{t} is 0",
        f"cholesky_factor_corr[M_{t}] LQ_{t};",
    )
    source.add(
        "transformed parameters",
        f"vector[M_{t}] sd_{t};",
        f"matrix[M_{t}, M_{t}] L_{t};",
        f"(sd_{t}, L_{t}, {source.volume(f'sd_{t}')}) = pivoted(sdQ_{t}, LQ_{t}, pivot_{t});",
    )
    add_prior(source, f"sd_{t}", f"M_{t}")


def _intercepts(source: Source, t: int, effects: str, pull: str) -> None:
    [parameter] = source.layout.terms[t].feeds
    source.add(
        "transformed parameters",
        f"matrix[N_{t}, 1] {effects};",
        f"({effects}[, 1], {source.volume(effects)}) = centred(",
        f"  z_{t}[, 1], sd_{t}[1], {source.noise([parameter])}, information_{t}[, 1],",
        f"  {pull});",
    )
    source.add("priors", f"lprior += normal_lupdf({effects}[, 1] | 0, sd_{t}[1]);")
    source.addends[parameter].append(f"{source.layout.own(parameter)} += r_{t}[J_{t}, 1];")


def _columns(source: Source, t: int, effects: str, pull: str) -> None:
    feeds, factor = source.layout.terms[t].feeds, f"diag_pre_multiply(sd_{t}, L_{t})"
    source.add("data", f"matrix[N, M_{t}] Z_{t};")
    source.add(
        "tuning",
        f"matrix[M_{t}, M_{t}] rotation_{t};",
        f"int<lower=0> B_{t};",
        f"array[B_{t}] int bridged_{t};",
        f"matrix[B_{t}, 3] bumps_{t};",
    )
    source.add(
        "transformed parameters",
        f"matrix[N_{t}, M_{t}] {effects};",
        f"({effects}, {source.volume(effects)}) = centred_columns(",
        f"  z_{t}, {factor}, {source.noise(feeds)}, rotation_{t}, information_{t},",
        f"  {pull});",
    )
    source.add("priors", f"lprior += normal_rows_lupdf({effects} | {factor});")
    source.add("bridges", f"if (B_{t} > 0) target += bridge(sd_{t}[bridged_{t}], bumps_{t});")
    fed = list(dict.fromkeys(feeds))
    for parameter in fed:
        own, columns = source.layout.own(parameter), f"1:M_{t}"
        if len(fed) > 1:
            columns = f"columns_{t}_{own}"
            source.add("data", f"int M_{t}_{own};", f"array[M_{t}_{own}] int {columns};  // those for {own}")
        source.addends[parameter].append(f"for (m in {columns}) {own} += Z_{t}[, m] .* r_{t}[J_{t}, m];")


def _is_intercept(term: GroupTerm) -> bool:
    return term.coefficients == ("Intercept",)
