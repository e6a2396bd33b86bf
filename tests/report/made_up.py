"""Results built by hand, so that a report's tests can choose any names, sizes and findings."""

import numpy as np
from scipy.stats import norm

from trivet.report.result import Result
from trivet.verdict.findings import Cause, Description, Difference, ModelResult, PartyResult, Traces

LEVELS = np.linspace(0.001, 0.999, 101)
THREE = ("b_Intercept", "b_anxiety", "sigma")


def multilevel(count):
    """`count` parameters, most of them group effects."""
    head = [
        "b_Intercept",
        "b_Days",
        "sd_Subject__Intercept",
        "sd_Subject__Days",
        "cor_Subject__Intercept__Days",
        "sigma",
    ]
    levels = range((count - len(head)) // 2)
    return (*head, *(f"r_Subject[{level},{term}]" for level in levels for term in ("Intercept", "Days")))


def party(names, shifted=None, **fields):
    """Normal margins with an SD of 0.5, the parameter `shifted` moved up by 0.3 SD."""
    rng = np.random.default_rng(1)
    means = rng.normal(size=len(names)) + 0.15 * np.array([name == shifted for name in names])
    errors = dict.fromkeys(("mcse_mean", "mcse_sd", "mcse_q2.5", "mcse_q97.5"), 0.003)
    rest = errors | {"sd": 0.5, "ess_bulk": 30000.0, "ess_tail": 28000.0, "rhat": 1.0002}
    parameters = {
        name: {"mean": mean, "median": mean, "q2.5": mean - 0.98, "q97.5": mean + 0.98} | rest
        for name, mean in zip(names, means.tolist(), strict=True)
    }
    traced = tuple(names[:4])
    values = rng.normal(means[:4], 0.5, (4, 200, len(traced)))
    defaults = {
        "chains": 4,
        "draws": 40000,
        "seconds": 0.5,
        "traces": Traces(traced, np.arange(200.0) * 55, values, 1000),
    }
    return PartyResult(parameters, LEVELS, norm.ppf(LEVELS, means[:, None], 0.5), **defaults | fields)


def model(verdict="agree", names=THREE, name="ern1", user="user"):
    """A check of three parties. On a disagreement, the mean of the user's last parameter is off."""
    off = names[-1] if verdict == "disagree" else None
    engines = {
        "handrolled": party(names, acceptance={"sigma": 0.98}, seconds=0.01),
        "stan": party(names, versions={"cmdstan": "2.37.0"}),
        user: party(names, off, acceptance={"sigma": 0.079}),
    }
    differences = tuple(
        Difference(
            user,
            other,
            quantity,
            statistic,
            0.3 if wrong else 0.01,
            0.04,
            "+0.30 SD" if wrong else "+0.01 SD",
        )
        for other in ("handrolled", "stan")
        for quantity in names[-100:]
        for statistic in ("mean", "sd", "q2.5", "q97.5")
        for wrong in [(quantity, statistic) == (off, "mean")]
    )
    return ModelResult(
        name=name,
        sentence=f"{verdict.capitalize()}: the sentence about {user}.",
        engines=engines,
        verdict=verdict,
        resolution=0.04,
        description=Description(
            f"y ~ {names[1]}",
            "gaussian",
            81,
            2,
            dict.fromkeys(names[:2], "normal(0, 3)"),
            {"arm": name},
            (f"On {name}.",),
        ),
        suspects=(user,) if off else (),
        causes=(Cause("jacobian", f"Add the Jacobian of {off}."),) if off else (),
        differences=differences,
    )


def result(*models):
    return Result(models, seed=20270102, alpha=0.001, versions={"trivet": "0.1.0"})
