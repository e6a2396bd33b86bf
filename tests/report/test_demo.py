import numpy as np
import pytest

from trivet import Model, demo
from trivet.engine import load


def test_the_rows_are_labelled_and_repeatable():
    rows = demo.rows()
    assert "synthetic" in demo.NOTE
    assert np.bincount(rows["sex"].astype(int)).tolist() == [22, 59]
    np.testing.assert_array_equal(rows["ern_mean"], demo.rows()["ern_mean"])


@pytest.mark.parametrize("number", range(3))
def test_the_posterior_is_the_real_studys(shared, number):
    synthetic = demo.models()[number]
    real = Model.from_file(shared / "cases" / f"{synthetic.name}.toml")
    assert (synthetic.parameters, synthetic.describe().priors) == (real.parameters, real.describe().priors)
    assert not np.isin(synthetic.y, real.y).any()
    ours, theirs = (
        load("exact")(model).marginals(np.array([0.025, 0.5, 0.975])) for model in (synthetic, real)
    )
    for statistic in "mean", "sd", "quantiles":
        np.testing.assert_allclose(
            getattr(ours, statistic), getattr(theirs, statistic), rtol=0, atol=1e-8, equal_nan=False
        )
