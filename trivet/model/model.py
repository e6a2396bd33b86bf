"""The resolved model: all that the engines share."""

import dataclasses
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, NoReturn, Self

import numpy as np

from trivet.errors import InputError
from trivet.model import identity
from trivet.model.assignment import Slot, assign, slots
from trivet.model.defaults import default_priors
from trivet.model.description import Description
from trivet.model.families import FAMILIES
from trivet.model.groups import GroupTerm
from trivet.model.names import require_distinct
from trivet.model.predictor import Predictor, read_only
from trivet.model.priors import Prior
from trivet.model.propriety import require_proper
from trivet.model.support import CORRELATION, POSITIVE, REAL, Support
from trivet.model.variables import Floats

_LABELS = ("name", "formula", "_dropped", "_baselines", "_notes")  # the fields that leave the posterior alone
_OF_MU = tuple(field.name for field in dataclasses.fields(Predictor))


class Model:
    """A Bayesian regression, with brms's formulas, families, priors and parameter names.

    `data` is a pandas or Polars frame, a dict of columns, or a table's path. `priors` maps a class, such as
    "b", or a parameter's name to a prior, and what it leaves out gets brms's default. `levels` maps a column
    to its levels in order, baseline first. Bad input raises InputError.

    A model can't be changed, and its arrays are read-only.
    """

    name: str
    formula: str
    family: str
    y: Floats
    trials: Floats | None
    se: Floats | None
    predictors: Mapping[str, Predictor]  # by the name of the family's parameter, with mu first
    auxiliary: tuple[str, ...]  # the family's parameters that are single numbers, constant ones too
    priors: Mapping[str, Prior]  # of every coefficient, SD, correlation matrix, learnt scale and auxiliary
    _dropped: int
    _baselines: dict[str, str]
    _notes: tuple[str, ...]

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        family: str = "gaussian",
        priors: Mapping[str, str | Prior] | None = None,
        levels: Mapping[str, Sequence[Any]] | None = None,
        name: str | None = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
    ) -> None:
        from trivet.model.build import build
        from trivet.model.formula import read_formula
        from trivet.tables import as_table

        _require_types(formula, family, priors, levels)
        parsed = read_formula(formula)
        wanted, categories = (
            set(parsed.columns) - {".", "Intercept", "pi"},
            {*parsed.categories, *(levels or ())},
        )
        table = as_table(
            data, sheet=sheet, encoding=encoding, decimal=decimal, wanted=wanted, categories=categories
        )
        name = name or (Path(data).stem if isinstance(data, str | PathLike) else "model")
        fields = build(formula, table, family, levels or {})
        fields |= {"name": name, "formula": " ".join(formula.split())}
        self.__setstate__(fields | {"priors": {}})
        defaults = default_priors(FAMILIES[self.family], self.y, self.predictors["mu"])
        current = {slot.name: defaults[slot.keys[-1]] for slot in self._slots()}
        self.__setstate__(fields | {"priors": assign(self._slots(), priors or {}, current)})
        require_distinct(tuple(name for name, _ in self._bounded_names()))
        require_proper(self)

    @classmethod
    def from_file(
        cls,
        path: str | PathLike[str],
        *,
        sheet: str | int | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
    ) -> Self:
        """Read a TOML model file. `sheet`, `encoding` and `decimal` override the file's own."""
        from trivet.model.file import read_model_file

        arguments = read_model_file(Path(path), sheet, encoding, decimal)
        try:
            return cls(**arguments)
        except InputError as error:
            raise InputError(f"{Path(path).name}: {error}") from None

    @property
    def link(self) -> str:
        """This and the next five are those of mu's predictor."""
        return self.predictors["mu"].link

    @property
    def X(self) -> Floats:
        return self.predictors["mu"].X

    @property
    def coefficients(self) -> tuple[str, ...]:
        return self.predictors["mu"].coefficients

    @property
    def centred(self) -> bool:
        return self.predictors["mu"].centred

    @property
    def offset(self) -> Floats | None:
        return self.predictors["mu"].offset

    @property
    def groups(self) -> tuple[GroupTerm, ...]:
        return self.predictors["mu"].groups

    @property
    def linear_gaussian(self) -> bool:
        """Whether the response is normal around the one linear predictor."""
        return (self.family, self.link, len(self.predictors)) == ("gaussian", "identity", 1)

    @property
    def located_response(self) -> Floats | None:
        """y or log y, where mu's linear predictor is its location, and otherwise None."""
        family = FAMILIES[self.family]
        if self.link != "identity" or family.parameter("mu").support != REAL:
            return None
        return np.log(self.y) if family.log_scale else self.y

    @property
    def greatest_response(self) -> Floats | float:
        """The most that each row's response can be."""
        return FAMILIES[self.family].response.upper if self.trials is None else self.trials

    @cached_property
    def coefficient_priors(self) -> tuple[Prior, ...]:
        """One prior for each column of X."""
        return tuple(self.priors[name] for name in self.predictors["mu"].prior_names)

    @cached_property
    def terms(self) -> tuple[GroupTerm, ...]:
        """The group terms of every predictor."""
        return tuple(term for predictor in self.predictors.values() for term in predictor.groups)

    @cached_property
    def hyperscales(self) -> tuple[str, ...]:
        """The learnt scales, such as tau in normal(0, tau)."""
        priors = (self.priors[name] for one in self.predictors.values() for name in one.prior_names)
        return tuple(dict.fromkeys(prior.scale_name for prior in priors if prior.scale_name))

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of what is sampled, which leaves out anything with a constant() prior."""
        return tuple(self.supports)

    @cached_property
    def supports(self) -> Mapping[str, Support]:
        """The bounds of each of `parameters`."""
        return MappingProxyType(
            {name: one for name, one in self._bounded_names() if name not in self.constants}
        )

    def _bounded_names(self) -> list[tuple[str, Support]]:
        found = [(name, REAL) for one in self.predictors.values() for name in one.coefficients]
        found += [(name, POSITIVE) for term in self.terms for name in term.sds]
        found += [(name, CORRELATION) for term in self.terms for name in term.cors]
        found += [(name, POSITIVE) for name in self.hyperscales]
        found += [(name, FAMILIES[self.family].parameter(name).support) for name in self.auxiliary]
        return found + [(name, REAL) for term in self.terms for name in term.effects]

    @cached_property
    def scalars(self) -> Mapping[str, Support]:
        """The bounds of the learnt scales, SDs and auxiliary parameters that are sampled."""
        names = (*self.hyperscales, *(name for term in self.terms for name in term.sds), *self.auxiliary)
        return MappingProxyType({name: self.supports[name] for name in names if name not in self.constants})

    @cached_property
    def constants(self) -> Mapping[str, float]:
        """The value of each parameter that has a constant() prior."""
        cors = {term.cor_key: term.cors for term in self.terms}
        found: dict[str, float] = {}
        for key, prior in self.priors.items():
            if prior.kind == "constant":
                found |= zip(cors.get(key, (key,)), prior.args, strict=True)
        return MappingProxyType(found)

    def columns(self, values: Floats) -> dict[str, Floats]:
        """Split `values[..., parameter]` by name, and fill in the parameters that are held constant."""
        values = np.asarray(values)
        named = {name: np.full(values.shape[:-1], value) for name, value in self.constants.items()}
        return {name: values[..., at] for at, name in enumerate(self.parameters)} | named

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the posterior and its names."""
        return identity.digest(self._facts())

    def settings(self) -> dict[str, Any]:
        """The plain values that, with `parameters` and `arrays()`, tell this model from any other."""
        return identity.settings(self._facts())

    def arrays(self) -> dict[str, np.ndarray]:
        """Every array of data, by a label for messages."""
        return identity.arrays(self._facts())

    def _facts(self) -> identity.Facts:
        return dict(identity.leaves({k: v for k, v in self.__getstate__().items() if k not in _LABELS}))

    def describe(self) -> Description:
        """The model as it was resolved: priors, baselines, rows dropped, and which outcome is predicted."""
        priors = {name: str(prior) for name, prior in self.priors.items()}
        usual = self.link in FAMILIES[self.family].parameter("mu").links[:1]
        family = self.family if usual else f"{self.family}({self.link})"
        rows, baselines = len(self.y), dict(self._baselines)
        return Description(self.formula, family, rows, self._dropped, priors, baselines, self._notes)

    def with_priors(self, priors: Mapping[str, str | Prior]) -> Self:
        """A copy with these priors changed. A class, such as "b", changes every parameter in it."""
        changed = self.replace(priors=assign(self._slots(), priors, self.priors))
        require_proper(changed)
        return changed

    def replace(self, **fields: Any) -> Self:
        """A copy with other arrays or resolved priors, for simulation and refits. Nothing is checked.

        Priors that depended on the data stay frozen. If `centred` changes, the intercept keeps its prior.
        """
        state = self.__getstate__()
        of_mu = {name: fields.pop(name) for name in _OF_MU if name in fields}
        if unknown := set(fields) - set(state):
            raise TypeError(f"A model has no field {unknown.pop()!r} to replace.")
        state |= fields
        mu = dataclasses.replace(state["predictors"]["mu"], **of_mu)
        state["predictors"] = {**state["predictors"], "mu": mu}
        old, new = ("b_Intercept", "Intercept") if mu.centred else ("Intercept", "b_Intercept")
        if new not in state["priors"]:
            state["priors"] = {new if name == old else name: p for name, p in state["priors"].items()}
        copy = object.__new__(type(self))
        copy.__setstate__(state)
        return copy

    def _slots(self) -> list[Slot]:
        return slots(self.predictors, map(FAMILIES[self.family].parameter, self.auxiliary))

    def __getstate__(self) -> dict[str, Any]:
        state = {name: vars(self)[name] for name in Model.__annotations__}
        return state | {name: dict(state[name]) for name in ("predictors", "priors")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).update({name: read_only(state[name]) for name in ("y", "trials", "se")})
        vars(self).update({name: MappingProxyType(dict(state[name])) for name in ("predictors", "priors")})

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError("A model can't be changed. Use with_priors() or replace() for a changed copy.")

    def __repr__(self) -> str:
        return f"<Model {self.name}: {self.formula}, {self.family}, {len(self.y):,} rows>"


def _require_types(formula: object, family: object, priors: object, levels: object) -> None:
    if not isinstance(formula, str) or not isinstance(family, str):
        raise InputError('The formula and the family must be text, such as "y ~ x" and "gaussian".')
    if not isinstance(priors, Mapping | None):
        raise InputError('priors must give a prior for each name, such as b = "normal(0, 3)".')
    if levels is not None and not (
        isinstance(levels, Mapping)
        and all(np.ndim(np.array(v, object)) == 1 and all(map(np.isscalar, v)) for v in levels.values())
    ):
        raise InputError('levels must give a list for each column, such as group = ["control", "drug"].')


type ModelLike = Model | str | PathLike[str]


def as_model(model: ModelLike) -> Model:
    if isinstance(model, str | PathLike):
        return Model.from_file(model)
    if not isinstance(model, Model):
        raise InputError(f"A trivet.Model or a model file's path is needed, not {type(model).__name__}.")
    return model
