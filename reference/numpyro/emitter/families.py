"""How NumPyro writes each family, link and prior. A model that needs an entry which isn't here is refused."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Family:
    """Its code is in terms of y and the family's parameters. A probability p is given as `logit_p`."""

    distribution: str = ""  # NumPyro's own, if one fits
    own_density: str = ""
    # The logs of P(Y <= y) and P(Y > y), if JAX can differentiate them.
    below: str = ""
    above: str = ""

    @property
    def density(self) -> str:
        return self.own_density or f"{self.distribution}.log_prob(y)"


def _summed(distribution: str) -> Family:
    below = f"summed_up_to(y, {distribution})"
    return Family(distribution, below=below, above=f"log1mexp({below})")


_SHAPES = "expit(logit_mu) * phi, expit(-logit_mu) * phi"
_HAZARD = "(y * jnp.exp(gammaln(1 + 1 / shape)) / mu) ** shape"
FAMILIES = {
    "gaussian": Family(
        "dist.Normal(mu, sigma)", "", "log_ndtr((y - mu) / sigma)", "log_ndtr((mu - y) / sigma)"
    ),
    "student": Family("dist.StudentT(nu, mu, sigma)"),
    "lognormal": Family(
        "dist.LogNormal(mu, sigma)",
        below="log_ndtr((jnp.log(y) - mu) / sigma)",
        above="log_ndtr((mu - jnp.log(y)) / sigma)",
    ),
    "exgaussian": Family(
        own_density="exgaussian_gap(y, mu, sigma, beta) - jnp.log(beta)",
        below="log_minus(log_ndtr((y - mu + beta) / sigma), exgaussian_gap(y, mu, sigma, beta))",
        above="jnp.logaddexp(log_ndtr((mu - beta - y) / sigma), exgaussian_gap(y, mu, sigma, beta))",
    ),
    "gamma": Family(
        "dist.Gamma(shape, shape / mu)",
        below="jnp.log(gammainc(shape, y * shape / mu))",
        above="jnp.log(gammaincc(shape, y * shape / mu))",
    ),
    "exponential": Family("dist.Exponential(1 / mu)", "", "log1mexp(-y / mu)", "-y / mu"),
    "weibull": Family(
        "dist.Weibull(mu / jnp.exp(gammaln(1 + 1 / shape)), shape)",
        "",
        f"log1mexp(-({_HAZARD}))",
        f"-({_HAZARD})",
    ),
    "inverse.gaussian": Family(
        own_density="(jnp.log(shape / (2 * np.pi * y**3)) - shape * (y / mu - 1) ** 2 / y) / 2",
        below="inverse_gaussian_below(y, mu, shape)",
        above="log1mexp(inverse_gaussian_below(y, mu, shape))",
    ),
    "beta": Family(f"dist.Beta({_SHAPES})"),
    "bernoulli": Family("dist.Bernoulli(logits=logit_mu)"),
    "binomial": Family(
        "dist.Binomial(trials, logits=logit_mu)",
        below="jnp.log(betainc(trials - y, y + 1, expit(-logit_mu)))",
        above="jnp.log(betainc(y + 1, trials - y, expit(logit_mu)))",
    ),
    "beta_binomial": _summed(f"dist.BetaBinomial({_SHAPES}, trials)"),
    "poisson": Family(
        "dist.Poisson(mu)", "", "jnp.log(gammaincc(y + 1, mu))", "jnp.log(gammainc(y + 1, mu))"
    ),
    "negbinomial": _summed("dist.NegativeBinomial2(mu, shape)"),
    "cumulative": Family(own_density="ordinal(y, logits)"),
    "categorical": Family("dist.Categorical(logits=logits)"),
}


def _with_zeros(name: str, density: str, chance: str) -> Family:
    base = FAMILIES[name]
    code = f"{density}(y, logit_{chance}, {base.distribution})"
    if not base.above:
        return Family(own_density=code)
    above = {
        "inflated": base.above,
        "hurdle": f"{base.above} - log1mexp({base.distribution}.log_prob(0))",
        "zero_or": f"where_positive(y, lambda y: {base.above})",
    }[density] + f" - softplus(logit_{chance})"
    return Family("", code, f"log1mexp({above})", above)


FAMILIES |= {
    "zero_inflated_poisson": _with_zeros("poisson", "inflated", "zi"),
    "zero_inflated_negbinomial": _with_zeros("negbinomial", "inflated", "zi"),
    "zero_inflated_binomial": _with_zeros("binomial", "inflated", "zi"),
    "zero_inflated_beta": _with_zeros("beta", "zero_or", "zi"),
    "hurdle_poisson": _with_zeros("poisson", "hurdle", "hu"),
    "hurdle_negbinomial": _with_zeros("negbinomial", "hurdle", "hu"),
    "hurdle_gamma": _with_zeros("gamma", "zero_or", "hu"),
    "hurdle_lognormal": _with_zeros("lognormal", "zero_or", "hu"),
    "zero_one_inflated_beta": Family(
        own_density=f"zero_or(y % 1, logit_zoi, dist.Beta({_SHAPES}))"
        " - (y % 1 == 0) * softplus((1 - 2 * y) * logit_coi)"
    ),
}

INVERSE_LINKS = {
    "identity": "{0}",
    "log": "jnp.exp({0})",
    "logm1": "1 + jnp.exp({0})",
    "inverse": "1 / {0}",
    "1/mu^2": "{0} ** -0.5",
    "sqrt": "{0} ** 2",
    "softplus": "softplus({0})",
    "squareplus": "({0} + jnp.sqrt({0} ** 2 + 4)) / 2",
}
# The logit of a probability that has each link.
LOGITS = {
    "identity": "logit({0})",
    "log": "{0} - log1mexp({0})",
    "logit": "{0}",
    "probit": "log_ndtr({0}) - log_ndtr(-{0})",
    "probit_approx": "0.07056 * {0} ** 3 + 1.5976 * {0}",
    "cloglog": "jnp.exp({0}) + log1mexp(-jnp.exp({0}))",
    "cauchit": "logit(0.5 + jnp.arctan({0}) / np.pi)",
    "softit": "jnp.log(softplus({0}))",
}
# Each takes its arguments in Stan's order.
PRIORS = {
    "normal": "Normal",
    "student_t": "StudentT",
    "cauchy": "Cauchy",
    "double_exponential": "Laplace",
    "logistic": "Logistic",
    "lognormal": "LogNormal",
    "exponential": "Exponential",
    "gamma": "Gamma",
    "inv_gamma": "InverseGamma",
    "beta": "Beta",
    "uniform": "Uniform",
}
