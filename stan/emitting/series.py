"""ar(): its coefficients, and the latent errors that it acts on in most families."""

from .effects import declare_pull
from .priors import declare_vector
from .source import Source

FUNCTIONS = (
    """\
/* Each row's sum of ar[k] times the error k steps before it. */
vector lagged(vector err, vector ar, array[,] int previous) {
  vector[rows(err)] total = rep_vector(0, rows(err));
  for (k in 1:rows(ar))
    for (n in 1:rows(err))
      if (previous[k, n]) total[n] += ar[k] * err[previous[k, n]];
  return total;
}""",
    """\
/* err / sd is a stationary AR(1) in each series, with standard normal innovations. */
real stationary_lpdf(vector err, vector sd, real ar, array[] int previous) {
  vector[rows(err)] u = err ./ sd, innovation;
  int series = 0;
  for (n in 1:rows(err)) {
    innovation[n] = previous[n] ? u[n] - ar * u[previous[n]] : u[n] * sqrt(1 - square(ar));
    series += !previous[n];
  }
  return (series * log1m(square(ar)) - dot_self(innovation)) / 2 - sum(log(sd));
}""",
)


def declare(source: Source) -> None:
    ar = source.model.ar
    assert ar
    source.add(
        "data",
        "int<lower=1> Kar;  // lags",
        "array[Kar, N] int<lower=0, upper=N> previous;  // the row that many steps before, or 0",
    )
    declare_vector(source, "ar", "Kar")
    if ar.latent:
        _errors(source, ar.stationary)
    elif not ar.stationary:
        source.addends["mu"].append("mu += lagged(Y - mu, ar, previous);")


def _errors(source: Source, stationary: bool) -> None:
    pull = declare_pull(source, "err", "N", "1", ["mu"])
    source.add("parameters", "vector[N] zerr;  // standardised errors")
    if stationary:
        source.add("data", "array[N] int sequence;  // the rows, by series and time")
        device = "centred_series(\n  zerr, sderr, ar[1], previous[1], sequence"
        prior, addend = "stationary_lupdf(err | rep_vector(sderr, N), ar[1], previous[1])", "err"
    else:
        device = "centred(\n  zerr, sderr"
        prior, addend = "normal_lupdf(err | 0, sderr)", "err + lagged(err, ar, previous)"
    source.add(
        "transformed parameters",
        "vector[N] err;",
        f"(err, {source.volume('err')}) = {device}, {source.noise(['mu'])}, information_err[, 1],",
        f"  {pull});",
    )
    source.add("priors", f"lprior += {prior};")
    source.addends["mu"].append(f"mu += {addend};")
