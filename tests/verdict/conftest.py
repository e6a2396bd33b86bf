import numpy as np
import pytest

import trivet


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture(scope="session")
def compare():
    def compare(mine, theirs, **options):
        return trivet.compare({"mine": mine, "theirs": theirs}, seed=1, **options)

    return compare


@pytest.fixture(scope="session")
def flagged():
    return lambda result: {(d.quantity, d.statistic) for d in result.models[0].differences if d.significant}
