"""The resolved model: all that the engines share."""

import hashlib
from collections.abc import Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from types import MappingProxyType
from typing import Any, NoReturn, Self

import numpy as np

from trivet.errors import InputError
from trivet.model.assignment import FAMILY_PARAMETERS, assign, slots
from trivet.model.defaults import default_priors
from trivet.model.groups import GroupTerm
from trivet.model.names import require_distinct
from trivet.model.priors import Prior
from trivet.model.propriety import require_proper
from trivet.model.variables import Floats
from trivet.result import Description

_ARRAYS = ("y", "X", "offset", "trials", "se")
_PUBLIC = (*_ARRAYS, "name", "formula", "family", "coefficients", "centred", "groups")
_STORED = (*_PUBLIC, "_priors", "_dropped", "_baselines", "_notes")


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
    X: Floats  # [row, coefficient], never centred
    coefficients: tuple[str, ...]
    # Whether the first coefficient's prior is priors["Intercept"], on the intercept at the predictors' means.
    centred: bool
    offset: Floats | None
    trials: Floats | None
    se: Floats | None
    groups: tuple[GroupTerm, ...]
    _priors: dict[str, Prior]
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
    ) -> None:
        from trivet.model.build import build
        from trivet.model.formula import read_formula
        from trivet.tables import as_table

        _require_types(formula, family, priors, levels)
        wanted = set(read_formula(formula).columns) - {".", "Intercept", "pi"}
        table = as_table(data, sheet=sheet, encoding=encoding, wanted=wanted)
        fields, others = build(formula, table, family, levels or {})
        targets = slots(fields["coefficients"], fields["centred"], fields["groups"], others)
        defaults = default_priors(fields["family"], fields["y"], fields["offset"])
        fields["_priors"] = assign(targets, priors or {}, {s.name: defaults[s.keys[-1]] for s in targets})
        name = name or (Path(data).stem if isinstance(data, str | PathLike) else "model")
        self.__setstate__(fields | {"name": name, "formula": " ".join(formula.split())})
        require_distinct(self.parameters)
        require_proper(self)

    @classmethod
    def from_file(
        cls, path: str | PathLike[str], *, sheet: str | int | None = None, encoding: str | None = None
    ) -> Self:
        """Read a TOML model file. `sheet` and `encoding` override the file's own."""
        from trivet.model.file import read_model_file

        arguments = read_model_file(Path(path), sheet, encoding)
        try:
            return cls(**arguments)
        except InputError as error:
            raise InputError(f"{Path(path).name}: {error}") from None

    @property
    def priors(self) -> Mapping[str, Prior]:
        """The prior of every coefficient, SD, correlation matrix, learnt scale and family parameter."""
        return MappingProxyType(self._priors)

    @cached_property
    def coefficient_priors(self) -> tuple[Prior, ...]:
        """One prior for each column of X."""
        names = ("Intercept",) * self.centred + self.coefficients[self.centred :]
        return tuple(self._priors[name] for name in names)

    @cached_property
    def hyperscales(self) -> tuple[str, ...]:
        """The learnt scales, such as tau in normal(0, tau)."""
        return tuple(dict.fromkeys(p.scale_name for p in self.coefficient_priors if p.scale_name))

    @cached_property
    def parameters(self) -> tuple[str, ...]:
        """The names of what is sampled, which leaves out anything with a constant() prior."""
        scales = [name for term in self.groups for name in term.sds]
        scales += [name for term in self.groups for name in term.cors]
        scales += [*self.hyperscales, *(name for name in FAMILY_PARAMETERS if name in self._priors)]
        effects = (name for term in self.groups for name in term.effects)
        return (*self.coefficients, *(name for name in scales if name not in self._constants), *effects)

    @cached_property
    def _constants(self) -> dict[str, float]:
        cors = {term.cor_key: term.cors for term in self.groups}
        return {
            name: value
            for key, prior in self._priors.items()
            if prior.kind == "constant"
            for name, value in zip(cors.get(key, (key,)), prior.args, strict=True)
        }

    def columns(self, values: Floats) -> dict[str, Floats]:
        """Split `values[..., parameter]` by name, and fill in the parameters that are held constant."""
        values = np.asarray(values)
        named = {name: np.full(values.shape[:-1], value) for name, value in self._constants.items()}
        return {name: values[..., at] for at, name in enumerate(self.parameters)} | named

    @cached_property
    def fingerprint(self) -> str:
        """A digest of all that decides the posterior and its names."""
        priors = sorted((name, str(prior)) for name, prior in self._priors.items())
        terms = [(term.factor, term.levels, term.coefficients, term.correlated) for term in self.groups]
        digest = hashlib.sha256(repr((self.family, self.centred, self.coefficients, priors, terms)).encode())
        for array in self._arrays():
            digest.update(repr(None if array is None else array.shape).encode())
            if array is not None:
                digest.update(np.ascontiguousarray(array).reshape(-1).data)
        return digest.hexdigest()

    def describe(self) -> Description:
        """The model as it was resolved: priors, baselines, rows dropped, and which outcome is predicted."""
        priors = {name: str(prior) for name, prior in self._priors.items()}
        rows, baselines = len(self.y), dict(self._baselines)
        return Description(self.formula, self.family, rows, self._dropped, priors, baselines, self._notes)

    def with_priors(self, priors: Mapping[str, str | Prior]) -> Self:
        """A copy with these priors changed. A class, such as "b", changes every parameter in it."""
        others = [name for name in FAMILY_PARAMETERS if name in self._priors]
        targets = slots(self.coefficients, self.centred, self.groups, others)
        changed = self.replace(priors=assign(targets, priors, self._priors))
        require_proper(changed)
        return changed

    def replace(self, **fields: Any) -> Self:
        """A copy with other arrays or resolved priors, for simulation and refits. Nothing is checked.

        Priors that depended on the data stay frozen. If `centred` changes, the intercept keeps its prior.
        """
        priors = dict(fields.pop("priors", self._priors))
        if unknown := set(fields) - set(_PUBLIC):
            raise TypeError(f"A model has no field {unknown.pop()!r} to replace.")
        state = self.__getstate__() | fields
        old, new = ("b_Intercept", "Intercept") if state["centred"] else ("Intercept", "b_Intercept")
        if new not in priors:
            priors = {new if name == old else name: prior for name, prior in priors.items()}
        copy = object.__new__(type(self))
        copy.__setstate__(state | {"_priors": priors})
        return copy

    def _arrays(self) -> list[np.ndarray | None]:
        return [getattr(self, name) for name in _ARRAYS] + [a for t in self.groups for a in (t.index, t.Z)]

    def __getstate__(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in _STORED}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state, groups=tuple(state["groups"]))
        for name in _ARRAYS:
            if state[name] is not None:  # a view, so that the caller's own array stays writable
                self.__dict__[name] = np.ascontiguousarray(state[name], dtype=np.float64).view()
        for array in self._arrays():
            if array is not None:
                array.flags.writeable = False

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
