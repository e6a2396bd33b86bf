"""Every field tells models apart, in the cache and in baselines."""

import dataclasses
import pickle

import numpy as np
import pytest

from tests.model.zoo import ZOO
from trivet import Model
from trivet.model import GroupTerm, Predictor, Smooth


@pytest.fixture
def model(table):
    return Model("count | trials(count + w) ~ x + offset(z) + (x | id)", table, family="binomial")


def altered(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, tuple):
        return value[:-1] or ("other",)
    if value is None:
        return np.eye(10)
    return value + ("2" if isinstance(value, str) else 1)


def test_every_field_of_a_predictor_or_group_term_is_in_the_fingerprint(model):
    others = [
        model.replace(**{field.name: altered(getattr(model.predictors["mu"], field.name))})
        for field in dataclasses.fields(Predictor)
        if field.name not in ("groups", "smooths")
    ]
    others += [model.replace(smooths=(Smooth("sds", ("s",), model.X[:, [at]], ""),)) for at in (0, 1)]
    [term] = model.groups
    for field in dataclasses.fields(GroupTerm):
        value = ("mu", "phi") if field.name == "feeds" else altered(getattr(term, field.name))
        changed = dataclasses.replace(term, **{field.name: value})
        others.append(model.replace(groups=(changed,)))
    assert len({one.fingerprint for one in (model, *others)}) == len(others) + 1
    assert pickle.loads(pickle.dumps(model)).fingerprint == model.replace(name="other").fingerprint


def test_every_model_of_the_zoo_has_its_own_identity():
    models = [make() for name, make in ZOO.items() if "(" not in name and ", " not in name]
    identities = {(str(one.settings()), *(x.tobytes() for x in one.arrays().values())) for one in models}
    assert len({one.fingerprint for one in models}) == len(identities) == len(models)


def test_settings_and_arrays_keep_the_labels_of_stored_baselines(model):
    priors = {f"prior on {name}": str(prior) for name, prior in model.priors.items()}
    assert model.settings() == {"family": "binomial", "number of rows": 60, **priors}
    arrays, [term] = model.arrays(), model.groups
    assert set(arrays) == {"response", "predictors", "offset", "trials", "group term 1"}
    assert np.array_equal(arrays["group term 1"], np.column_stack([term.index, term.Z]))
    assert set(model.replace(se=model.y).arrays()) - set(arrays) == {"standard errors"}


def test_another_link_or_predictor_shows_in_them(model):
    assert model.replace(link="probit").settings()["link"] == "probit"
    assert model.replace(link="probit").describe().family == "binomial(probit)"
    sigma = Predictor("log", model.X, ("b_sigma_Intercept", "b_sigma_x"), True)
    assert "predictors of sigma" in model.replace(predictors={**model.predictors, "sigma": sigma}).arrays()
