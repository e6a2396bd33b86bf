"""The one program that `check` runs and `export` prints, and the devices that make it fast."""

import json
import re

import numpy as np
import pytest
from trivet.stan import families, links, priors
from trivet.stan.cmdstan.compiling import compile_text
from trivet.stan.cmdstan.serving import Question, Server
from trivet.stan.coordinates import sampled
from trivet.stan.emitter import emit, export
from trivet.stan.engine import Stan
from trivet.stan.program import StanProgram
from trivet.stan.tuning.bridging import Bridge, survey
from trivet.stan.tuning.folding import fold

from tests.nuts import zoo
from trivet import Model, demo, distributions
from trivet.errors import UnsupportedModelError
from trivet.runner import columns_of
from trivet.verdict.summary import summarise


def code(model):
    return re.sub(r"//.*", "", emit(model))


def error_in(log_density, model):
    points = distributions.spread_of_points(model, np.random.default_rng(1), 8)
    expected = distributions.log_likelihood(model, points) + distributions.log_prior(model, points)
    return np.ptp(log_density(points) - expected) / np.ptp(expected)


def effective_share(model, samples=500):
    run = Stan(model).sample([1, 2, 3, 4], samples)
    assert run.divergences < samples / 100
    return summarise(model.parameters, list(run.draws)).ess("bulk").min() / (4 * samples)


def test_sizes_rows_and_priors_are_no_part_of_a_program():
    assert len({code(model) for model in demo.models()}) == 1
    many_rows = Model("y ~ x + factor(g)", zoo.table(1000), priors={"sigma": "exponential(1)"})
    assert code(zoo.model("plain")) == code(many_rows) == code(Model("y ~ 1", zoo.table()))
    assert code(zoo.model("slopes")) == code(zoo.model("three columns"))


def test_a_brms_user_finds_the_variables_and_the_priors():
    program = emit(zoo.model("slopes"))
    block = re.search(r"(?s)\nparameters \{(.*?)\n\}", program)[1]
    assert re.findall(r"(\w+);", block) == ["sigma", "bQ", "Intercept", "sdQ_1", "LQ_1", "z_1"]
    assert "(sd_1, L_1, volume_sd_1) = pivoted(sdQ_1, LQ_1, pivot_1);" in program
    assert "lprior += prior_lupdf(sigma | prior_sigma);  // student_t(3, 0, 2.5)" in program


@pytest.mark.parametrize(
    "name",
    ["plain", *(pytest.param(n, marks=pytest.mark.slow) for n in ("intercepts", "three columns", "nested"))],
)
def test_the_exported_files_are_the_engines_program_with_no_tuning(name, tmp_path):
    model, files = zoo.model(name), export(zoo.model(name))
    executable = compile_text(files["model.stan"])
    assert executable == Stan(model)._executable
    (tmp_path / "model.json").write_text(files["model.json"])
    data = {key: np.array(value) for key, value in json.loads(files["model.json"]).items()}

    def log_density(points):
        block, jacobian = sampled(model, data, points)
        server = Server(executable, tmp_path / "model.json")
        values = np.hstack([one.reshape(len(points), -1, order="F") for one in block.values()])
        return server.ask(Question.DENSITY, server.ask(Question.UNCONSTRAIN, values))[:, 0] + jacobian

    assert error_in(log_density, model) < 1e-10


def test_an_export_as_a_party_leaves_out_its_coordinates(tmp_path, monkeypatch):
    monkeypatch.setattr("trivet.stan.program.compile_program", lambda path: compile_text(path.read_text()))
    for name, text in export(Model("y ~ x", zoo.table())).items():
        (tmp_path / name).write_text(text)
    program = StanProgram(tmp_path / "model.stan", tmp_path / "model.json")
    shown = {*columns_of(program.variables), *program.derived} - set(program.internal)
    assert shown == {"b[1]", "Intercept", "b_Intercept", "sigma"}


@pytest.mark.parametrize(
    ("table", "key"),
    [
        (families.FAMILIES, "gaussian"),
        (links.LINKS, "identity"),
        (priors.PRIORS, "flat"),
        (priors.CORRELATION_PRIORS, "lkj"),
    ],
)
def test_what_has_no_entry_is_refused(table, key, monkeypatch):
    monkeypatch.delitem(table, key)
    with pytest.raises(UnsupportedModelError, match=key):
        Stan(zoo.model("slopes"))


@pytest.mark.parametrize("formula", ["y ~ x + year + I(year^2)", "y ~ 1", "y ~ x + income + (1 | g)"])
def test_folded_rows_have_the_density_of_the_real_ones(formula):
    model = Model(formula, zoo.table(1000))
    folded, weights = fold(model)
    assert len(folded.y) < 20 and weights.sum() == pytest.approx(1000)
    assert error_in(Stan(model).log_density, model) < 1e-9


def test_folding_keeps_offsets_and_crossed_slopes():
    model = Model("y ~ x + offset(time) + (1 + few | g) + (1 | h)", zoo.table(1000))
    folded, weights = fold(model)
    rng = np.random.default_rng(1)
    b, effects = rng.normal(size=2), [rng.normal(size=(12, len(term.sds))) for term in model.groups]

    def squares(rows):
        varying = sum((t.Z * r[t.index]).sum(axis=1) for t, r in zip(rows.groups, effects, strict=True))
        return (rows.y - rows.offset - rows.X @ b - varying) ** 2

    assert weights @ squares(folded) == pytest.approx(squares(model).sum(), rel=1e-12)


@pytest.mark.parametrize("name", ["intercepts", "no group effect", "three sharp groups"])
def test_effects_mix_whether_their_rows_say_much_or_little(name):
    assert effective_share(zoo.model(name)) > 0.15


@pytest.mark.slow
@pytest.mark.parametrize("unit", [1e-7, 1e7])
def test_the_responses_unit_does_not_matter(unit):
    table = zoo.table() | {"y": zoo.table()["y"] * unit}
    assert effective_share(Model("y ~ year + I(year^2)", table)) > 0.4


@pytest.mark.parametrize(
    ("family", "y"), [("gaussian", 0.1), pytest.param("poisson", 0, marks=pytest.mark.slow)]
)
def test_a_response_that_never_varies_is_sampled(family, y):
    priors = {"b": "normal(0, 1)"} | ({"sigma": "inv_gamma(3, 2)"} if y else {})
    table = zoo.table() | {"y": np.full(120, y)}
    assert effective_share(Model("y ~ x", table, family=family, priors=priors)) > 0.15


@pytest.mark.slow
def test_slopes_on_calendar_years_mix():
    rng = np.random.default_rng(3)
    g, year = np.repeat(range(12), 8), np.tile(range(2010, 2018), 12)
    y = 0.2 * (year - 2010) + rng.normal(70, 2, 12)[g] + rng.normal(0, 0.5, 96)
    assert effective_share(Model("y ~ year + (1 + year | g)", {"y": y, "year": year, "g": g}), 2000) > 0.05


@pytest.mark.slow
@pytest.mark.parametrize("name", ["ridge", "nested"])
def test_a_scale_that_may_be_tiny_or_large_mixes(name):
    assert effective_share(zoo.model(name)) > 0.1


@pytest.mark.parametrize("far", [0.7, 0.001, 0])
def test_a_bridge_fills_the_valley_and_thinning_undoes_it(far):
    model, rng = zoo.model("slopes"), np.random.default_rng(1)
    x, at = np.linspace(-12, 2, 5000), model.parameters.index("sd_g__x")
    points = np.ones((len(x), len(model.parameters)))
    points[:, at] = np.exp(x)
    density = np.log((1 - far) * np.exp(-((x + 7) ** 2)) + far * np.exp(-((x + 1) ** 2)))

    def draw(bridge, _, count=2000):
        tilted = density + bridge.height(points)
        weights = np.exp(tilted - tilted.max())
        return rng.choice(points, count, p=weights / weights.sum())

    bridge, starts = survey(Bridge(model), "sd_g__x", (np.exp(-8), np.exp(-1)), points, draw)
    assert list(np.log(starts[:2, at]) > -4) == [False, far > 0]
    drawn = draw(bridge, None, 20000)
    assert (np.mean(abs(np.log(drawn[:, at]) + 4) < 1) > 0.05) == (far > 0)
    assert np.mean(np.log(bridge.kept(drawn, 1)[:, at]) > -3) == pytest.approx(far, abs=0.03 * np.sqrt(far))


@pytest.mark.slow
def test_every_chain_visits_both_modes_of_slopes_on_calendar_years(shared):
    model = Model.from_file(shared / "faults/models/year_slopes.toml")
    engine = Stan(model)
    run = engine.sample([1, 2, 3, 4], 1500)
    sd = run.draws[..., model.parameters.index("sd_g__Intercept")]
    # By quadrature. Each allowance is about four standard errors.
    assert (sd > 30).mean(axis=1) == pytest.approx(0.633, abs=0.12)
    assert sd.mean() == pytest.approx(154.3, abs=15)
    assert (sd < 0.1).mean() > 0.002  # the neck, which holds 0.9%
    assert error_in(engine.log_density, model) < 1e-8
