import numpy as np
import pytest

from trivet.errors import InputError
from trivet.system import seeds


def test_streams_differ_by_key_and_fit_in_31_bits():
    derived = {seeds.derive(1, engine, chain) for engine in ("stan", "pymc") for chain in range(500)}
    assert len(derived) == 1000
    assert max(derived) < 2**31


def test_numpy_integers_give_the_same_stream():
    assert seeds.derive(seeds.resolve(np.int64(7)), "stan") == seeds.derive(7, "stan")


@pytest.mark.parametrize("seed", [-1, 1.5, "7"])
def test_a_bad_seed_is_refused(seed):
    with pytest.raises(InputError, match="whole number"):
        seeds.resolve(seed)
