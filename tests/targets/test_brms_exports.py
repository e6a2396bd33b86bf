"""Real brms fits of many kinds, against the draws of their own exports. No name is mapped."""

import runpy

import pytest

import trivet
from tests.nuts.test_brms_density import programs, real_fit  # noqa: F401
from tests.targets.test_brms import FIT
from trivet.cli import main

pytestmark = pytest.mark.brms_fits

WITH_BAMBI = ("offset", "lognormal", "cumulative", "zero_inflated_poisson", "Beta", "hurdle_gamma")
WITHOUT_BAMBI = ("correlated slopes", "binomial", "censored weibull", "categorical")


def exported_draws(fit, library, folder):
    """The file of an export's draws, or None where the export is refused."""
    if main(["export", str(fit), "--to", library, "--out", str(folder / library)]):
        return None
    options = {"draws": 4000, "seed" if library == "numpyro" else "random_seed": 1}  # as many as brms made
    fitted = runpy.run_path(str(folder / library / "model.py"))["fit"](**options)
    fitted.to_netcdf(folder / f"{library}.nc")
    return folder / f"{library}.nc"


def assert_exports_agree(fit, folder, with_bambi, **options):
    files = {library: exported_draws(fit, library, folder) for library in ("pymc", "numpyro", "bambi")}
    assert [bool(file) for file in files.values()] == [True, True, with_bambi]
    for file in filter(None, files.values()):
        result = trivet.compare([fit, file], seed=1, **options)
        assert result.verdict == "agree" and not result.models[0].scope, result.sentence


@pytest.mark.parametrize("name", [*WITH_BAMBI, *WITHOUT_BAMBI])
def test_the_exports_agree_with_a_fit_by_cmdstanr(name, programs, rscript, tmp_path):  # noqa: F811
    fit = real_fit(name, programs[name], rscript)
    assert main(["check", str(fit), "--seed", "1"]) == 0
    assert_exports_agree(fit, tmp_path, name in WITH_BAMBI)


def test_the_exports_agree_with_a_fit_by_rstan(tmp_path):
    assert_exports_agree(FIT, tmp_path, True, resolution=0.8)  # the fit has only 1,000 draws
