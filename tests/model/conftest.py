import numpy as np
import pandas as pd
import pytest

from trivet.errors import InputError
from trivet.model import Model


@pytest.fixture(scope="session")
def make_table():
    def make(rows=60):
        rng = np.random.default_rng(0)
        count = np.arange(rows)
        return pd.DataFrame(
            {
                "y": rng.normal(10, 4, rows),
                "x": rng.normal(size=rows),
                "z": rng.uniform(1, 5, rows),
                "w": count % 7,
                "f": np.array(["Talk", "control", "drug"])[count % 3],
                "g": np.array(["m", "F"])[count // 3 % 2],
                "id": count // 6 + 1,
                "count": rng.poisson(3, rows),
                "event": rng.integers(0, 2, rows),
            }
        )

    return make


@pytest.fixture
def table(make_table):
    return make_table()


@pytest.fixture
def refusal(table):
    """The message with which a model is refused."""

    def message(formula, data=table, **options):
        with pytest.raises(InputError) as caught:
            Model(formula, data, **options)
        return str(caught.value)

    return message
