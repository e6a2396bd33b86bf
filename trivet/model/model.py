"""The resolved model: all that the engines share."""

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, NoReturn, Self

import numpy as np

from trivet.errors import InputError, UnsupportedModelError
from trivet.model import identity, parameters
from trivet.model.assignment import assign
from trivet.model.autoregression import Autoregression
from trivet.model.defaults import Defaults
from trivet.model.description import Description
from trivet.model.families import FAMILIES
from trivet.model.features import Feature
from trivet.model.groups import GroupTerm
from trivet.model.horseshoe import Horseshoe
from trivet.model.names import require_distinct, suffix
from trivet.model.predictor import Predictor, Smooth, read_only
from trivet.model.priors import Prior
from trivet.model.propriety import require_proper
from trivet.model.support import REAL, Support
from trivet.model.variables import Floats

_LABELS = ("name", "formula", "_dropped", "_baselines", "_notes")  # the fields that leave the posterior alone
_OF_MU = tuple(field.name for field in dataclasses.fields(Predictor))
BY_ROW = ("y", "trials", "se", "censoring", "y2", "lb", "ub", "weights")


class Model:
    """A Bayesian regression, with brms's formulas, families, priors and parameter names.

    `data` is a pandas or Polars frame, a dict of columns, or a table's path. `priors` maps a class, such as
    "b", or a parameter's name to a prior, and what it leaves out gets brms's default. `levels` maps a column
    to its levels in order, baseline first, and `contrasts` maps one to "sum", "helmert" or a matrix. `data2`
    holds the matrices that the formula names, as data frames or paths. `sample_prior="only"` leaves out the
    likelihood. Bad input raises InputError.

    A model can't be changed, and its arrays are read-only.
    """

    name: str
    formula: str
    family: str
    y: Floats
    trials: Floats | None
    se: Floats | None
    censoring: Floats | None  # -1 where y is an upper limit, 1 a lower one, 2 an interval's start, or else 0
    y2: Floats | None  # the intervals' ends
    lb: Floats | None  # the response's truncation
    ub: Floats | None
    weights: Floats | None
    categories: tuple[str, ...]  # what an ordinal or categorical response's codes, from 1, stand for
    ar: Autoregression | None
    prior_only: bool
    predictors: Mapping[str, Predictor]  # by the name of the family's parameter, with mu first
    auxiliary: tuple[str, ...]  # the family's parameters that are single numbers, constant ones too
    priors: Mapping[str, Prior]  # of all but the effects, with one for each correlation matrix
    _dropped: int
    _baselines: dict[str, str]
    _notes: tuple[str, ...]

    def __init__(
        self,
        formula: str,
        data: Any,
        *,
        family: str = "gaussian",
        priors: Mapping[str, str | Prior | Mapping[str, Any]] | None = None,
        levels: Mapping[str, Sequence[Any]] | None = None,
        contrasts: Mapping[str, Any] | None = None,
        data2: Mapping[str, Any] | None = None,
        sample_prior: str = "no",
        name: str | None = None,
        sheet: str | int | None = None,
        encoding: str | None = None,
        decimal: str | None = None,
    ) -> None:
        from trivet.model.build import build
        from trivet.model.formula import read_formula
        from trivet.tables import as_table

        _require_types(formula, family, priors, levels)
        _require_options(contrasts, data2, sample_prior)
        parsed = read_formula(formula)
        wanted, categories = (
            set(parsed.columns) - {".", "Intercept", "pi", "Inf"},
            {*parsed.categories, *(levels or ()), *(contrasts or ())},
        )
        table = as_table(
            data, sheet=sheet, encoding=encoding, decimal=decimal, wanted=wanted, categories=categories
        )
        name = name or (Path(data).stem if isinstance(data, str | PathLike) else "model")
        built = build(formula, table, family, levels or {}, contrasts or {}, data2 or {})
        fields = built.fields | {
            "name": name,
            "formula": " ".join(formula.split()),
            "prior_only": sample_prior == "only",
        }
        self.__setstate__(fields | {"priors": {}})
        defaults = Defaults(FAMILIES[self.family], built.numbers, self.predictors)
        current = {slot.name: defaults.of(slot) for slot in parameters.prior_slots(self)}
        resolved = self._assigned(priors or {}, current)
        if both := [name for name in parsed.constants if resolved[name] != current[name]]:
            raise InputError(f"{both[0]} is fixed in bf(), so it can't have a prior too.")
        fixed = {name: Prior("constant", (value,)) for name, value in parsed.constants.items()}
        self.__setstate__(fields | {"priors": self._assigned(fixed, resolved)})
        require_distinct(tuple(name for name, _ in parameters.listed(self)))
        if parsed.rotated and any(
            self.priors[name] != Prior("flat") for name in self.coefficients[self.centred :]
        ):
            raise InputError(
                'With decomp = "QR", brms puts the prior b on rotated coefficients, which isn\'t supported. '
                "Leave out one or the other."
            )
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
    def _mu(self) -> Predictor:
        return self.predictors[self.means[0]]

    @property
    def means(self) -> tuple[str, ...]:
        """The names of mu's predictors. A categorical model has one for each category but the first."""
        return tuple(name for name in self.predictors if name.startswith("mu"))

    @property
    def link(self) -> str:
        """This and the next six are those of mu's first predictor."""
        return self._mu.link

    @property
    def X(self) -> Floats:
        return self._mu.X

    @property
    def coefficients(self) -> tuple[str, ...]:
        return self._mu.coefficients

    @property
    def centred(self) -> bool:
        return self._mu.centred

    @property
    def offset(self) -> Floats | None:
        return self._mu.offset

    @property
    def groups(self) -> tuple[GroupTerm, ...]:
        return self._mu.groups

    @property
    def thresholds(self) -> tuple[str, ...]:
        return self._mu.thresholds

    @cached_property
    def features(self) -> frozenset[Feature]:
        """What it has beyond a family, its kinds of prior, and one plain predictor with the default link."""
        family, priors, ar = FAMILIES[self.family], self.priors.values(), self.ar
        has = {
            Feature.OTHER_LINK: any(
                one.link != family.parameter(name).links[0] for name, one in self.predictors.items()
            ),
            Feature.DISTRIBUTIONAL: len(self.predictors) > len(self.means),
            Feature.THRESHOLDS: self.thresholds,
            Feature.CATEGORIES: "mu" not in self.predictors,
            Feature.SHARED_TERM: any(len(set(term.feeds)) > 1 for term in self.terms),
            Feature.KNOWN_COVARIANCE: any(term.covariance is not None for term in self.terms),
            Feature.SMOOTH: self.smooths,
            Feature.CENSORING: self.censoring is not None,
            Feature.TRUNCATION: self.lb is not None or self.ub is not None,
            Feature.WEIGHTS: self.weights is not None,
            Feature.AR: ar and not ar.latent,
            Feature.LATENT_AR: ar and ar.latent,
            Feature.STATIONARY_AR: ar and ar.stationary,
            Feature.BOUNDS: self.prior_supports != parameters.natural_supports(self),
            Feature.TRANSFORMED_PRIOR: any(prior.power != 1 for prior in priors),
            Feature.SIGMA_SCALED: any(prior.times_sigma for prior in priors),
            Feature.HORSESHOE: self.horseshoes,
            Feature.PRIOR_ONLY: self.prior_only,
        }
        return frozenset(feature for feature in Feature if has[feature])

    def require_features(self, covered: Collection[Feature], who: str) -> None:
        """Refuse a model that has any other feature."""
        for feature in Feature:
            if feature in self.features and feature not in covered:
                others = ", ".join(name for name in self.predictors if name not in self.means)
                what = f"a formula for {others}" if feature is Feature.DISTRIBUTIONAL else feature.value
                raise UnsupportedModelError(f"{who} doesn't cover {what}.")

    @property
    def linear_gaussian(self) -> bool:
        """Whether the rows are plainly normal around coefficients and group effects."""
        additions = (self.censoring, self.lb, self.ub, self.weights, self.ar)
        plain = all(one is None for one in additions) and not (self.smooths or self.prior_only)
        return plain and (self.family, self.link, len(self.predictors)) == ("gaussian", "identity", 1)

    @property
    def located_response(self) -> Floats | None:
        """y or log y, where mu's linear predictor is its location in every row, and otherwise None."""
        family = FAMILIES[self.family]
        if self.link != "identity" or family.parameter("mu").support != REAL or family.base:
            return None
        return np.log(self.y) if family.log_scale else self.y

    @property
    def greatest_response(self) -> Floats | float:
        """The most that each row's response can be."""
        greatest = len(self.categories) or FAMILIES[self.family].response.upper
        return greatest if self.trials is None else self.trials

    @cached_property
    def coefficient_priors(self) -> tuple[Prior, ...]:
        """One prior for each column of X."""
        return tuple(self.priors[name] for name in self._mu.prior_names)

    @cached_property
    def terms(self) -> tuple[GroupTerm, ...]:
        """The group terms of every predictor."""
        return tuple(term for predictor in self.predictors.values() for term in predictor.groups)

    def terms_of(self, parameter: str) -> list[tuple[GroupTerm, list[int]]]:
        """The group terms that add to a parameter's predictor, each with those of its columns that do."""
        return [
            (term, [at for at, fed in enumerate(term.feeds) if fed == parameter])
            for term in self.terms
            if parameter in term.feeds
        ]

    @cached_property
    def smooths(self) -> tuple[Smooth, ...]:
        """Those of every predictor."""
        return tuple(smooth for predictor in self.predictors.values() for smooth in predictor.smooths)

    @cached_property
    def horseshoes(self) -> Mapping[str, Horseshoe]:
        """By the name of the predictor whose coefficients it shrinks."""
        return MappingProxyType(self._horseshoes(self.priors))

    def _horseshoes(self, priors: Mapping[str, Prior]) -> dict[str, Horseshoe]:
        return {
            name: found for name, one in self.predictors.items() if (found := Horseshoe.of(name, one, priors))
        }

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
            {name: one for name, one in parameters.listed(self) if name not in self.constants}
        )

    @cached_property
    def prior_supports(self) -> Mapping[str, Support]:
        """Where each prior but a correlation's leaves its quantity, on the natural scale."""
        return MappingProxyType(parameters.prior_supports(self))

    @cached_property
    def improper(self) -> tuple[str, ...]:
        """The keys of the priors that are flat over an endless range."""
        return parameters.improper(self)

    @cached_property
    def tied(self) -> frozenset[str]:
        """The parameters whose bounds depend on others' values."""
        return parameters.tied(self)

    @cached_property
    def scalars(self) -> Mapping[str, Support]:
        """The bounds of what is sampled and has a prior of its own, but for coefficients and correlations."""
        return MappingProxyType(parameters.scalars(self))

    @cached_property
    def constants(self) -> Mapping[str, float]:
        """The value of each parameter that has a constant() prior."""
        return MappingProxyType(parameters.constants(self))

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
        shown = {name: prior for name, prior in self.priors.items() if not name.startswith("hs_")}
        priors = {prior.key(name): str(dataclasses.replace(prior, power=1)) for name, prior in shown.items()}
        usual = self.link in FAMILIES[self.family].parameter("mu").links[:1]
        family = self.family if usual else f"{self.family}({self.link})"
        rows, baselines = len(self.y), dict(self._baselines)
        notes = self._notes + ("This is the prior alone: the likelihood is left out.",) * self.prior_only
        return Description(self.formula, family, rows, self._dropped, priors, baselines, notes)

    def with_priors(self, priors: Mapping[str, str | Prior]) -> Self:
        """A copy with these priors changed. A class, such as "b", changes every parameter in it."""
        changed = self.replace(priors=self._assigned(priors, self.priors))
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
        mu = dataclasses.replace(state["predictors"][first := next(iter(state["predictors"]))], **of_mu)
        state["predictors"] = {**state["predictors"], first: mu}
        old, new = (f"b{suffix(first)}_Intercept", f"Intercept{suffix(first)}")[:: 1 if mu.centred else -1]
        if new not in state["priors"]:
            state["priors"] = {new if name == old else name: p for name, p in state["priors"].items()}
        copy = object.__new__(type(self))
        copy.__setstate__(state)
        return copy

    def _assigned(self, given: Mapping[str, object], current: Mapping[str, Prior]) -> dict[str, Prior]:
        priors = assign(parameters.prior_slots(self), given, current)
        for name, horseshoe in self._horseshoes(priors).items():
            has_sigma = name == "mu" and "sigma" in self.auxiliary
            priors |= horseshoe.priors(priors[horseshoe.coefficients[0]], len(self.y), has_sigma)
        return priors

    def __getstate__(self) -> dict[str, Any]:
        state = {name: vars(self)[name] for name in Model.__annotations__}
        return state | {name: dict(state[name]) for name in ("predictors", "priors")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        vars(self).update({name: read_only(state[name]) for name in BY_ROW})
        if self.ar:
            self.ar.previous.flags.writeable = self.ar.sequence.flags.writeable = False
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


def _require_options(contrasts: object, data2: object, sample_prior: object) -> None:
    if not isinstance(contrasts, Mapping | None):
        raise InputError('contrasts must give a name or a matrix for each column, such as group = "sum".')
    if not isinstance(data2, Mapping | None):
        raise InputError('data2 must give a matrix for each name, such as A = "kinship.csv".')
    if sample_prior not in ("no", "yes", "only"):
        raise InputError(f'sample_prior is "no" or "only", not {sample_prior!r}.')


type ModelLike = Model | str | PathLike[str]


def as_model(model: ModelLike) -> Model:
    if isinstance(model, str | PathLike):
        return Model.from_file(model)
    if not isinstance(model, Model):
        raise InputError(f"A trivet.Model or a model file's path is needed, not {type(model).__name__}.")
    return model
