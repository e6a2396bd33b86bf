"""Ports that are Python densities: which term differs, its form, and what is never accused."""

import math

import numpy as np
import pytest
from scipy import stats

import trivet
from trivet.diagnosis.ports import Match, Pair, Side, examine
from trivet.engine import load
from trivet.harness.densities import check_densities
from trivet.harness.engines import Lineup
from trivet.runner import Variable
from trivet.targets import FormulaTarget
from trivet.verdict.findings import ModelResult

RNG = np.random.default_rng(0)
GROUP, X = np.arange(40) % 4, RNG.normal(size=40)
Y = np.array([1.0, 2.5, 0.5, 2.0])[GROUP] + 0.3 * X + 0.7 * RNG.normal(size=40)
COLUMNS = [
    *(Variable(f"theta[{j}]") for j in (1, 2, 3, 4)),
    Variable("b"),
    Variable("mu"),
    Variable("tau", lower=0),
    Variable("sigma", lower=0),
]


def normal(x, mean, sd):
    return -np.log(sd) - ((x - mean) / sd) ** 2 / 2


def hierarchy(dtype=float, **changed):
    """A log density at [point, column]. Each keyword replaces one of its parts."""

    def log_density(points):
        points = points.astype(dtype)
        theta, (b, mu, tau, sigma) = points[:, :4], points[:, 4:].T[..., None]
        known = {"theta": theta, "b": b, "mu": mu, "tau": tau, "sigma": sigma}
        parts = {
            "group": GROUP,
            "x": X,
            "rows": slice(None),
            "noise": sigma,
            "effects": normal(theta, mu, tau),
            "mu_prior": normal(mu, 0, 10),
            "b_prior": normal(b, 0, 100),
            "tau_prior": 2 * np.log(tau) - 4 * tau,
            "sigma_prior": -np.log1p((sigma / 2.5) ** 2),
        }
        parts |= {key: new(**known) if callable(new) else new for key, new in changed.items()}
        means = theta[:, parts.pop("group")] + b * parts.pop("x").astype(dtype)
        data = normal(Y.astype(dtype), means, parts.pop("noise"))[:, parts.pop("rows")]
        total = sum(part.sum(axis=1) for part in (data, *parts.values()))
        return np.where((points[:, 6:] > 0).all(axis=1), total, -np.inf).astype(float)

    return log_density


def walked(log_density, start, steps=400):
    """The ends of many short chains, with differences between them as proposals."""
    rng = np.random.default_rng(1)
    points = start + 0.05 * rng.normal(size=(1000, len(start)))
    with np.errstate(all="ignore"):
        levels = log_density(points)
        for _ in range(steps):
            trials = points + 0.5 * (rng.permutation(points) - rng.permutation(points))
            accept = (new := log_density(trials)) - levels > -rng.exponential(size=1000)
            points[accept], levels[accept] = trials[accept], new[accept]
    return points


START = np.array([1, 2.5, 0.5, 2, 0.3, 1.5, 1, 0.7])


@pytest.fixture(scope="module")
def draws():
    return walked(hierarchy(), START)


def examined(draws, port, first=None, **options):
    sides = Side("first", first or hierarchy()), Side("port", port)
    return examine(Pair(*sides, COLUMNS, draws, np.random.default_rng(2)), one_language=True, **options)


def cut(name, bound):
    return lambda **known: np.where(known[name] > bound, normal(known[name], 0, 100), -np.inf)


SLIPS = {
    "SD 0.316 in port where first has 10: a precision for an SD": (
        "mu",
        {"mu_prior": lambda mu, **_: normal(mu, 0, 10**-0.5)},
    ),
    "SD 100 in first where port has 0.1": ("b", {"b_prior": lambda b, **_: normal(b, 0, 0.1)}),
    "normal(0, 100) in first, and it is missing from port": ("b", {"b_prior": lambda b, **_: 0 * b}),
    "cauchy(0, 5) in port where first has cauchy(0, 2.5)": (
        "sigma",
        {"sigma_prior": lambda sigma, **_: -np.log1p((sigma / 5) ** 2)},
    ),
    "rate 4 in first where port has 0.25: a rate for a scale": (
        "tau",
        {"tau_prior": lambda tau, **_: 2 * np.log(tau) - tau / 4},
    ),
    "first has a factor of tau that the other's lacks, as when a Jacobian": (
        "tau",
        {"tau_prior": lambda tau, **_: np.log(tau) - 4 * tau},
    ),
    "same ratio, mu's prior is normal(0, 2.5) in port where first has normal(0, 2)": (
        "mu",
        {"mu_prior": lambda mu, **_: normal(mu, 0, 10) + normal(mu, 0, 2.5) - normal(mu, 0, 2)},
    ),
    "exp(0.03 mu)": ("mu", {"mu_prior": lambda mu, **_: normal(mu, 3, 10)}),
    "theta differs: port uses tau^2": (
        "theta",
        {"effects": lambda theta, mu, tau, **_: normal(theta, mu, tau**2)},
    ),
    "theta differs: port leaves mu out": (
        "theta",
        {"effects": lambda theta, tau, **_: normal(theta, 0, tau)},
    ),
    "port uses sqrt(sigma)": ("sigma", {"noise": lambda sigma, **_: np.sqrt(sigma)}),
    "off by one": ("theta", {"group": GROUP - 1}),
    "how b enters": ("b", {"x": X - X.mean()}),
    "first has a term like one observation's": (None, {"rows": slice(-1)}),
    "b is cut off below 0.1 in port": ("b", {"b_prior": cut("b", 0.1)}),
    "b is cut off below -0.15 in port": ("b", {"b_prior": cut("b", -0.15)}),
}


@pytest.mark.parametrize("form", SLIPS)
def test_a_slip_gets_its_culprit_and_its_form(draws, form):
    culprit, changed = SLIPS[form]
    found = examined(draws, hierarchy(**changed))
    assert form in found.form
    assert culprit in (found.culprits[0], None)
    assert len(found.culprits) == 1 or not next(iter(changed)).endswith("prior")


def test_two_slips_are_both_named(draws):
    found = examined(draws, hierarchy(b_prior=lambda b, **_: 0 * b, tau_prior=lambda tau, **_: -tau))
    assert found.culprits == ("tau", "b")


@pytest.mark.parametrize("bounded", ["first", "port"])
def test_the_shift_is_that_of_the_ports_own_draws(draws, bounded):
    densities = [hierarchy(b_prior=cut("b", 0.25)), hierarchy()]
    both = [draws[draws[:, 4] > 0.25], draws]
    if bounded == "port":
        densities.reverse(), both.reverse()
    ours, theirs = (one[:, 4] for one in both)
    shift = abs(theirs.mean() - ours.mean()) / ours.std()
    text = examined(both[0], densities[1], densities[0]).shift
    assert "the mean of b about" in text
    assert float(text.split()[7]) == pytest.approx(shift, rel=0.2)


def test_rounding_and_differences_without_mass_accuse_nobody(draws):
    assert examined(draws, lambda points: hierarchy()(points) + 1e6) == Match()
    assert examined(draws, hierarchy(np.float32)) == Match()
    assert examined(draws, lambda points: hierarchy(np.float32)(points) + math.pi) == Match()
    assert "only beyond" in examined(draws, hierarchy(b_prior=cut("b", -0.7))).caveat
    jitter = hierarchy(noise=lambda sigma, **_: np.sqrt(sigma**2 + 1e-6))
    assert "numerical error" in examined(draws, jitter).caveat


def test_single_precision_still_shows_a_small_slip(draws):
    port = hierarchy(np.float32, mu_prior=lambda mu, **_: normal(mu, 0, 20))
    assert examined(draws, port).culprits == ("mu",)


def test_an_order_is_no_truncation(draws):
    def ordered(points):
        return np.where(points[:, 3] < points[:, 1] - 0.3, hierarchy()(points), -np.inf)

    assert "further constraint" in examined(draws, ordered).caveat


def test_centred_against_standardised_under_one_name_goes_by_draws(draws):
    def standardised(points):
        theta = points[:, [5]] + points[:, [6]] * points[:, :4]
        return hierarchy()(np.hstack([theta, points[:, 4:]])) + 4 * np.log(points[:, 6])

    assert "standardised" in examined(draws, standardised).caveat


def compare(mine, theirs, **options):
    return trivet.compare({"mine": mine, "theirs": theirs}, seed=1, resolution=0.25, **options)


def gamma(x):
    return 4 * math.log(x) - 2 * x


GAMMA = trivet.Density(gamma, {"x": "positive"})


def test_compare_stops_at_different_densities():
    result = compare(stats.gamma(5, scale=2), GAMMA)
    assert (result.verdict, result.culprits) == ("disagree", ["x"])
    assert [cause.id for cause in result.causes] == ["different-model"]
    assert "a rate for a scale" in str(result)
    assert list(result.models[0].engines) == ["mine"]
    assert result.to_dict()["models"][0]["culprits"] == ["x"]


def test_equal_densities_get_a_note_and_a_third_party_shows_whose_is_off():
    right = stats.gamma(5, scale=0.5)
    result = compare(right, GAMMA)
    assert result.verdict == "agree"
    assert "log densities of mine and theirs match, up to a constant" in str(result)
    off = stats.gamma(5.001, scale=0.5)
    for parties in ({"off": off, "a": right, "b": GAMMA}, {"a": right, "b": GAMMA, "off": off}):
        assert trivet.compare(parties, seed=1).suspects == ["off"]


@pytest.mark.parametrize(
    ("meaning", "support", "log_density"),
    [
        ("log(x)", "real", lambda u: gamma(math.exp(u)) + u),
        ("1/x^2", "positive", lambda u: gamma(u**-0.5) - 1.5 * math.log(u)),
    ],
)
def test_a_mapped_transform_brings_its_jacobian(meaning, support, log_density):
    right = compare(
        stats.gamma(5, scale=0.5), trivet.Density(log_density, {"u": support}), map={"u": meaning}
    )
    assert right.verdict == "agree"
    assert "match, up to a constant" in str(right)


def test_a_missing_jacobian_is_named_through_the_map():
    port = trivet.Density(lambda u: gamma(math.exp(u)), {"u": "real"})
    result = compare(stats.gamma(5, scale=0.5), port, map={"theirs:u": "log(x)"})
    assert "mine has a factor of x" in result.causes[0].text


def test_densities_are_left_alone_when_only_some_parameters_are_compared():
    mine, theirs = (stats.multivariate_normal([0, 0], [1, variance]) for variance in (1, 4))
    assert compare(mine, theirs, only="x[1]").verdict == "agree"


def test_a_formula_is_a_party():
    model = trivet.Model("y ~ 1", {"y": Y}, priors={"Intercept": "normal(0, 10)", "sigma": "constant(1)"})
    port = trivet.Density(lambda mu: normal(Y, mu, 1).sum() + normal(mu, 0, 100), {"mu": "real"})
    result = compare(model, port, map={"mu": "b_Intercept"})
    assert (result.verdict, result.culprits) == ("disagree", ["b_Intercept"])


def test_a_formulas_engines_that_differ_get_a_culprit():
    def engine(prior):
        def make(model):
            made = load("exact")(model)
            made.log_density = FormulaTarget(model.with_priors({"b": prior})).log_density
            return made

        return make

    model = trivet.Model("y ~ x", {"y": Y, "x": X}, priors={"b": "normal(0, 10)"})
    engines = {"slip": engine("normal(0, 20)"), "right": engine("normal(0, 10)")}
    samplers = Lineup(engines).samplers(target := FormulaTarget(model), 1, lambda text: None)
    result = check_densities(target, samplers, 1).applied(ModelResult("model", "", {}))
    assert (result.verdict, result.suspects, result.culprits) == ("disagree", ("slip",), ("b_x",))
    assert "normal(0, 20) in slip where right has normal(0, 10)" in result.causes[0].text


def test_a_ratio_that_two_slips_share_is_given_both_readings():
    def with_variance(variance):
        return trivet.Density(lambda mu: -((mu - 4) ** 2) / 20 - mu**2 / (2 * variance), {"mu": "real"})

    assert "a variance for an SD" in str(compare(with_variance(25), with_variance(5)))
