"""`--map` with several columns."""

import numpy as np
import pytest
import xarray as xr

import trivet
from trivet.draws import load_draws, match, rename
from trivet.errors import InputError

RNG = np.random.default_rng(0)
MU, TAU, Z = RNG.normal(size=(50, 1)), RNG.gamma(3, size=(50, 1)), RNG.normal(size=(50, 3))
THETA, B = MU + TAU * Z, RNG.normal(size=(50, 3, 2))
DRAWS = {"mu": MU[:, 0], "tau.b": TAU[:, 0], "theta": THETA, "B": B}


def mapped(entries, name, source=DRAWS):
    draws = rename(load_draws(source, burn=10), entries)
    names = [one for one in draws.names if one.partition("[")[0] == name]
    chosen = draws.select(names)
    return names, np.vstack([*chosen.warmup, *chosen.chains])


@pytest.mark.parametrize(
    ("entries", "expected"),
    [
        ("theta[j] - mu=eta[j]", THETA - MU),
        ("(theta - mu) / tau.b=eta", Z),
        ("eta[j]=(theta[j]-mu)/tau.b", Z),
        ("theta=mu + tau.b * eta", Z),
        ("theta[j]-mu=eta", THETA - MU),
        ("theta - mu=log(eta[k])", np.exp(THETA - MU)),
        ("tau.b=1/sd^2, theta * sd=eta", THETA / np.sqrt(TAU)),
        ("theta - mean(theta)=eta", THETA - THETA.mean(axis=1, keepdims=True)),
        ("-theta^2 + 2**-1 * B[j,2]=eta[j]", -(THETA**2) + B[..., 1] / 2),
        ("B[j,1]=eta[j]", B[..., 0]),
        ("theta[t] - theta[t-1]=eta[t-1]", np.diff(THETA)),
        ("B[j,k] - theta[j]=eta[j,k]", (B - THETA[..., None]).reshape(50, -1)),
    ],
)
def test_an_equation_gives_its_one_new_name(entries, expected):
    names, values = mapped(entries, "eta")
    np.testing.assert_allclose(values, expected, atol=1e-12)
    assert names[0] in ("eta[1]", "eta[1,1]")
    np.testing.assert_array_equal(mapped(entries, "theta")[1], THETA)


def test_a_column_can_be_replaced_and_labels_carry_over():
    np.testing.assert_allclose(mapped("mu - 3 * theta[2]=mu", "mu")[1], MU - 3 * THETA[:, 1:2])
    arrays = {"u": (("chain", "draw", "g"), THETA[None]), "mu": (("chain", "draw"), MU.T)}
    labelled = xr.Dataset(arrays, {"g": ["north", "east", "west"]})
    for entry in ("u - mu=r_g[*,Intercept]", "u[j] - mu=r_g[j,Intercept]"):
        draws = match(rename(load_draws(labelled), entry), ["r_g[west,Intercept]"])
        np.testing.assert_allclose(draws.chains[0], (THETA - MU)[:, 2:])


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("thetta - mu=eta", "no column 'thetta'. Did you mean 'theta'"),
        ("__import__(mu) - 1=eta", "no function __import__"),
        ("(theta - mu=eta", "bracket isn't closed"),
        ("theta[j] - B[1,j]=eta[j]", "same elements along j"),
        ("theta[9] - mu=eta", r"no theta\[9\]"),
        ("theta[j] - mu=eta[1]", "several columns"),
        ("log(theta - mu)=eta", r"makes eta\[\d\] nan at draw"),
        ("mu=abs(eta) * tau.b", "can't be solved for eta"),
        ("mu=theta[1] - tau.b", "only columns of yours"),
    ],
)
def test_a_bad_equation_names_its_cause(entry, said):
    with pytest.raises(InputError, match=said):
        rename(load_draws(DRAWS), entry)


def test_a_program_s_mismatch_is_told_by_whole_arrays():
    with pytest.raises(InputError) as raised:
        match(
            load_draws(DRAWS),
            ["mu", "tau_b", *(f"{name}[{j}]" for name in ("Theta", "z") for j in (1, 2, 3))],
        )
    assert "--map tau.b=tau_b --map theta=Theta\n" in str(raised.value)
    assert "--map '?=z'\nIf you use other parameters, give an expression" in str(raised.value)


def test_two_parameterisations_are_compared():
    rng = np.random.default_rng(1)
    mu, z = rng.normal(size=(2, 4, 1000)), rng.normal(size=(2, 4, 1000, 2))
    parties = {"centred": {"mu": mu[0], "theta": mu[0, ..., None] + z[0]}, "other": {"mu": mu[1], "z": z[1]}}
    assert trivet.compare(parties, map={"theta - mu": "z"}, seed=1).verdict == "agree"
    assert trivet.compare(parties, map={"theta + mu": "z"}, seed=1).verdict == "disagree"
