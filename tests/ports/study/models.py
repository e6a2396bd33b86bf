"""The data of the Stan programs beside this file, and their PyMC ports. `way` names a slip or a style."""

import numpy as np


def groups_data():
    rng = np.random.default_rng(1)
    g, x = rng.integers(0, 8, 400), rng.normal(1, 1, 400)
    y = rng.normal(2, 1, 8)[g] + 0.5 * x + 0.8 * rng.normal(size=400)
    return {"N": 400, "J": 8, "g": g + 1, "x": x, "y": y}


def groups(way):
    import pymc as pm

    data = groups_data()
    with pm.Model() as model:
        mu, tau = pm.Normal("mu", 0, 10), pm.HalfNormal("tau", 2.5 if way == "wider prior" else 2)
        if way == "truncated":
            b = pm.TruncatedNormal("b", 0, 100, upper=0.6)
        elif way == "bounded far away":
            b = pm.TruncatedNormal("b", 0, 100, lower=-5, upper=5)
        else:
            b = pm.Normal("b", 0, tau=1e-4)
        if way == "variance":
            sigma = pm.math.sqrt(pm.InverseGamma("s2", 2, 1))
        else:
            sigma = pm.HalfFlat("sigma")
            pm.Potential("prior", pm.logp(pm.InverseGamma.dist(2, 1), sigma**2) + pm.math.log(sigma))
        if way == "non-centred":
            theta = pm.Deterministic("theta", mu + tau * pm.Normal("z", shape=8))
        else:
            theta = pm.Normal("theta", mu, tau, shape=8)
        index = data["g"] % 8 if way == "index from 1" else data["g"] - 1
        pm.Normal("y", theta[index] + b * data["x"], sigma, observed=data["y"])
    return model


def pumps_data():
    hours = np.array([94.3, 15.7, 62.9, 126, 5.24, 31.4, 1.05, 1.05, 2.1, 10.5])
    return {"N": 10, "hours": hours, "failures": np.array([5, 1, 5, 14, 3, 19, 1, 1, 4, 22])}


def pumps(way):
    import pymc as pm

    data = pumps_data()
    with pm.Model() as model:
        alpha = pm.Gamma("alpha", 1, 0.5) if way == "by moments" else pm.Exponential("alpha", 0.5)
        beta = pm.Gamma("beta", 2.05 if way == "mistyped shape" else 2, 1)
        if way == "by moments":
            theta = pm.Gamma("theta", mu=alpha / beta, sigma=alpha**0.5 / beta, shape=10)
        else:
            theta = pm.Gamma("theta", alpha, 1 / beta if way == "scale for rate" else beta, shape=10)
        pm.Poisson("failures", theta * data["hours"], observed=data["failures"])
    return model


def counts_data():
    rng = np.random.default_rng(2)
    g, X, exposure = rng.integers(0, 6, 150), rng.normal(size=(150, 2)), rng.uniform(0.9, 1.1, 150)
    means = exposure * np.exp(1.5 + X @ [0.4, -0.2] + rng.normal(0, 0.4, 6)[g])
    y = rng.negative_binomial(3, 3 / (3 + means))
    return {"N": 150, "J": 6, "g": g + 1, "X": X, "exposure": exposure, "y": y}


def counts(way):
    import pymc as pm

    data = counts_data()
    X = data["X"] / data["X"].std(axis=0) if way == "scaled predictors" else data["X"]
    y = data["y"] + (np.arange(150) == 17) * (way == "mistyped count")
    with pm.Model() as model:
        a, beta, z = pm.Normal("a", 0, 5), pm.Normal("beta", 0, 2, shape=2), pm.Normal("z", shape=6)
        tau = pm.HalfCauchy("tau", 1) if way == "Cauchy for t" else pm.HalfStudentT("tau", nu=3, sigma=1)
        phi = pm.Gamma("phi", 2, 0.5)
        mean = data["exposure"] * pm.math.exp(a + X @ beta + tau * z[data["g"] - 1])
        if way == "by trials":
            pm.NegativeBinomial("y", n=phi, p=phi / (phi + mean), observed=y)
        else:
            pm.NegativeBinomial("y", mu=mean, alpha=phi, observed=y)
    return model


def mixture_data():
    rng = np.random.default_rng(3)
    return {"N": 60, "y": np.where(rng.random(60) < 0.4, -2, 2) + rng.normal(0, 0.8, 60)}


def mixture(way):
    import pymc as pm

    y = mixture_data()["y"]
    order = {} if way == "unsorted" else {"transform": pm.distributions.transforms.ordered}
    with pm.Model() as model:
        w, sigma = pm.Dirichlet("w", np.full(2, 2.0)), pm.LogNormal("sigma", 0, 1)
        mu = pm.Normal("mu", 0, 5, shape=2, initval=[-1, 1], **order)
        if way == "latent":
            pm.Normal("y", mu[pm.Categorical("k", w, shape=60)], sigma, observed=y)
        else:
            pm.NormalMixture("y", w[::-1] if way == "swapped weights" else w, mu, sigma=sigma, observed=y)
    return model


def states_data():
    rng, h = np.random.default_rng(4), np.zeros(40)
    for t in range(1, 40):
        h[t] = 0.4 * h[t - 1] + rng.normal()
    return {"N": 40, "y": h + rng.normal(0, 0.5, 40)}


def states(way):
    import pymc as pm

    with pm.Model() as model:
        phi, s = pm.Uniform("phi", 0 if way == "positive only" else -1, 1), pm.Gamma("s", 4, 4)
        first = pm.Normal.dist(0, s / pm.math.sqrt(1 - phi**2))
        if way == "by hand":
            h = pm.Flat("h", shape=40)
            pm.Potential(
                "steps", pm.logp(first, h[0]) + pm.logp(pm.Normal.dist(phi * h[:-1], s), h[1:]).sum()
            )
        else:
            noise = {"tau": s} if way == "precision" else {"sigma": s}
            h = pm.AR("h", rho=phi[None], init_dist=first, ar_order=1, shape=40, **noise)
        pm.Normal("y", h, 0.5, observed=states_data()["y"])
    return model
