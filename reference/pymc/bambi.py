"""Writes a model for Bambi, if Bambi's model would be exactly the same."""

import keyword
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import isfinite
from typing import NoReturn

import numpy as np
from trivet.reference.exports.table import FILE, Table
from trivet.reference.exports.text import (
    RUNNING,
    call,
    dictionary,
    header,
    indented,
    listed,
    quoted,
    version_check,
)
from trivet.reference.exports.variables import can_leave_range, suffix

from trivet.errors import UnsupportedModelError, entry
from trivet.model import FAMILIES as RECORDS
from trivet.model import Feature, Model, Support
from trivet.names import stem

from .families import PRIORS
from .tuning import Tuning


@dataclass(frozen=True)
class _Family:
    name: str
    parameters: str  # Bambi's names, in brms's order. Its psi is 1 less brms's zi or hu
    links: str  # those of mu
    additions: tuple[str, ...] = ()  # of cens, trunc and weights, those that Bambi gets right


_POSITIVE, _CHANCE = "identity log inverse", "logit probit cloglog"
_FAMILIES = {
    "gaussian": _Family("gaussian", "mu sigma", _POSITIVE, ("cens", "trunc", "weights")),
    "student": _Family("t", "mu sigma nu", _POSITIVE, ("cens", "trunc")),
    "lognormal": _Family("lognormal", "mu sigma", "identity inverse", ("cens", "trunc", "weights")),
    "gamma": _Family("gamma", "mu alpha", _POSITIVE, ("cens", "trunc")),
    "exponential": _Family("exponential", "mu", _POSITIVE, ("cens", "trunc", "weights")),
    "weibull": _Family("weibull", "mu alpha", _POSITIVE, ("cens", "trunc", "weights")),
    "inverse.gaussian": _Family("wald", "mu lam", f"{_POSITIVE} 1/mu^2"),
    "beta": _Family("beta", "mu kappa", _CHANCE),
    "bernoulli": _Family("bernoulli", "p", f"identity {_CHANCE}"),
    "binomial": _Family("binomial", "p", f"identity {_CHANCE}"),
    "beta_binomial": _Family("beta_binomial", "mu kappa", _CHANCE),
    "poisson": _Family("poisson", "mu", "identity log", ("trunc", "weights")),
    "negbinomial": _Family("negativebinomial", "mu alpha", "identity log", ("trunc", "weights")),
    "zero_inflated_poisson": _Family("zero_inflated_poisson", "mu psi", "identity log"),
    "zero_inflated_negbinomial": _Family("zero_inflated_negativebinomial", "mu alpha psi", "identity log"),
    "zero_inflated_binomial": _Family("zero_inflated_binomial", "p psi", f"identity {_CHANCE}"),
    "hurdle_poisson": _Family("hurdle_poisson", "mu psi", "identity log"),
    "hurdle_negbinomial": _Family("hurdle_negativebinomial", "mu alpha psi", "identity log"),
    "hurdle_gamma": _Family("hurdle_gamma", "mu alpha psi", _POSITIVE),
    "hurdle_lognormal": _Family("hurdle_lognormal", "mu sigma psi", "identity inverse"),
    "cumulative": _Family("cumulative", "p disc", _CHANCE),
    "categorical": _Family("categorical", "p", "logit"),
}
_COVERED = {
    Feature.OTHER_LINK,
    Feature.DISTRIBUTIONAL,
    Feature.THRESHOLDS,
    Feature.CATEGORIES,
    Feature.CENSORING,
    Feature.TRUNCATION,
    Feature.WEIGHTS,
    Feature.BOUNDS,
}
_TAKEN = re.compile(
    r"(mu|p|sigma|nu|alpha|lam|kappa|psi|threshold|Intercept|center|offset)(_.*)?|.*_(offset|dim)"
)
_OLDEST = (0, 21)
_TEXT = """\
{header}
from pathlib import Path

import arviz as az
import bambi as bmb
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr

{check}

COORDS = {coords}


def model() -> bmb.Model:
{reading}
    priors = {{
{priors}
    }}
    formula = {formula}
    return bmb.Model(formula, table, family="{family}", link={link}, priors=priors, auto_scale=False)


def with_brms_names(posterior: xr.Dataset) -> xr.Dataset:
    return xr.Dataset({{
{names}
    }})


def fit(**options) -> xr.DataTree:
    draws = model().fit(**{{"draws": 2000, "chains": 4, "target_accept": 0.95}} | options)
    draws["posterior"] = with_brms_names(draws.posterior.to_dataset())
    return draws


{running}
"""


def export(model: Model) -> dict[str, str]:
    model.require_features(_COVERED, "The Bambi export")
    return _Writer(model).files()


def _refuse(what: str) -> NoReturn:
    raise UnsupportedModelError(f"Bambi can't express {what} exactly. Export --to pymc instead.")


class _Writer:
    def __init__(self, model: Model) -> None:
        if model.family not in _FAMILIES:
            _refuse(f"brms's {model.family} family")
        if model.se is not None:
            _refuse("se()")
        if model.hyperscales:
            _refuse(f"a prior with a learnt scale, here {model.hyperscales[0]},")
        for term in model.terms:
            if term.cors and any(model.constants.get(name) != 0 for name in term.cors):
                _refuse(f"correlated group effects, as of {term.factor},")
        if not all(np.ptp(own.X[:, own.centred :], axis=0).all() for own in model.predictors.values()):
            _refuse("a constant column, as from 0 + Intercept,")
        self.model, self.family, self.table = model, _FAMILIES[model.family], Table(model)
        self.start = Tuning(model).cautious
        parameters = [parameter.name for parameter in RECORDS[model.family].parameters]
        self.own = dict(zip(parameters, self.family.parameters.split(), strict=True))
        self.own |= dict.fromkeys(model.means, self.own["mu"])
        self.columns: dict[str, str] = {}  # the name in the formula of each of the table's
        self.numbers: dict[str, str] = {}  # the code for each of brms's numbers and arrays
        self.effects: dict[str, dict[str, str]] = {}

    def files(self) -> dict[str, str]:
        model, response = self.model, self.response()
        written = {parameter: self.predictor(parameter) for parameter in model.predictors}
        terms, priors = written[model.means[0]]
        if any(written[parameter] != (terms, priors) for parameter in model.means):
            _refuse("categories with different formulas or priors")
        formulas = [f"{response} ~ {terms}"]
        for parameter in (parameter for parameter in written if parameter not in model.means):
            formulas.append(f"{self.own[parameter]} ~ {written[parameter][0]}")
            priors.append(f'"{self.own[parameter]}": {{\n{indented(written[parameter][1])}\n}},')
        priors += [*self.auxiliary(), *self.thresholds()]
        for name, columns in self.effects.items():
            axis = f"pd.Index({listed(columns)}, name={quoted(f'{name}__coefficient')})"
            joined = call("xr.concat", f"[{', '.join(columns.values())}]", axis)
            self.numbers[name] = f"{joined}.transpose(..., {quoted(f'{name}__coefficient')})"
        text = _TEXT.format(
            header=header(model, FILE, "Bambi {}.{} or later".format(*_OLDEST)),
            check=version_check("bmb", "Bambi", _OLDEST),
            coords=dictionary(self.table.coords),
            reading=indented(self.reading()),
            priors=indented(priors, 8),
            formula=indented([call("bmb.Formula", *map(quoted, formulas))]).lstrip(),
            family=self.family.name,
            running=RUNNING,
            link="{" + ", ".join(f'"{name}": "{link}"' for name, link in self.links().items()) + "}",
            names=indented((f"{quoted(name)}: {code}," for name, code in self.numbers.items()), 8),
        )
        return {"model.py": text} | self.table.files()

    def column(self, label: str) -> str:
        """A name that Bambi's formulas can hold, and that is none of its own."""
        if label not in self.columns:
            name = re.sub(r"[\W_]+", "_", label, flags=re.ASCII).strip("_")
            if not name[:1].isalpha() or keyword.iskeyword(name) or _TAKEN.fullmatch(name):
                name = f"x_{name}_x"
            while name != label and (
                name in self.columns.values() or any(name in x for x in self.table.labels.values())
            ):
                name += "x"
            self.columns[label] = name
        return self.columns[label]

    def only(self, key: str) -> str:
        return self.column(self.table.labels[key][0])

    def reading(self) -> Iterator[str]:
        yield from self.table.opening()
        factors = {
            self.table.labels[f"J_{t}"][0]: f"{term.factor}__level"
            for t, term in enumerate(self.model.terms, 1)
        }
        for label, axis in (factors | ({"y": "y__category"} if self.model.categories else {})).items():
            column = f"table[{quoted(label)}]"
            yield f"{column} = pd.Categorical({column}, COORDS[{quoted(axis)}], ordered=True)"
        if self.model.censoring is not None:
            label = quoted(self.table.labels["censoring"][0])
            yield f'table[{label}] = table[{label}].map({{-1: "left", 0: "none", 1: "right"}})'
        if renamed := {label: name for label, name in self.columns.items() if label != name}:
            yield f"table = table.rename(columns={dictionary(renamed)})"

    def response(self) -> str:
        model, y = self.model, self.only("Y")
        ends = [f"{end}={self.only(end)}" for end in ("lb", "ub") if getattr(model, end) is not None]
        used = {
            "cens": model.censoring is not None,
            "trunc": bool(ends),
            "weights": model.weights is not None,
        }
        additions = [name for name in used if used[name]]
        if len(additions) > 1 or not set(additions) <= set(self.family.additions):
            _refuse(f"{' and '.join(f'{name}()' for name in additions)} with the {model.family} family")
        if model.y2 is not None:
            _refuse("censoring to an interval")
        if any(np.isinf(end).any() for end in (model.lb, model.ub) if end is not None):
            _refuse("a truncation that only some rows have")
        if ends:
            return f"truncated({y}, {', '.join(ends)})"
        for key, function in (("censoring", "censored"), ("weights", "weighted"), ("trials", "p")):
            if getattr(model, key) is not None:
                return f"{function}({y}, {self.only(key)})"
        return y

    def links(self) -> dict[str, str]:
        links = {}
        for parameter, predictor in self.model.predictors.items():
            own = self.own[parameter]
            others = {"psi": "logit probit", "nu": "", "disc": ""}.get(own, "log")
            if predictor.link not in (self.family.links if parameter in self.model.means else others).split():
                _refuse(f"a formula for {parameter} with the {predictor.link} link")
            links[own] = {"1/mu^2": "inverse_squared"}.get(predictor.link, predictor.link)
        return {"p": "softmax"} if self.model.family == "categorical" else links

    def drawn(self, parameter: str, term: str, signed: bool = True) -> str:
        """The code for a term's draws. Those of psi change sign."""
        model, own = self.model, self.own[parameter]
        code = f"posterior[{quoted(term if parameter in model.means else f'{own}_{term}')}]"
        if model.family == "categorical":
            return f"{code}.isel({self.only('Y')}_reduced_dim={model.means.index(parameter)}, drop=True)"
        return "-" * (signed and own == "psi") + code

    def predictor(self, parameter: str) -> tuple[str, list[str]]:
        """The right side of its formula, and its priors."""
        model, of = self.model, suffix(self.model, parameter)
        own, mirrored = model.predictors[parameter], self.own[parameter] == "psi"
        names = ["Intercept"] * own.centred + [self.column(label) for label in self.table.labels[f"X{of}"]]
        names = [f"center({name})" for name in names] if own.thresholds else names
        terms, priors = ["1" if own.centred or own.thresholds else "0", *names[own.centred :]], []
        for name, key, coefficient in zip(names, own.prior_names, own.coefficients, strict=True):
            priors.append(f"{quoted(name)}: {self.prior(key, mirrored, can_leave_range(model, parameter))},")
            self.numbers[coefficient] = self.drawn(parameter, name)
        if own.offset is not None:
            if mirrored:
                _refuse(f"an offset for {parameter}")
            terms.append(f"offset({self.only(f'offsets{of}')})")
        for term, columns in model.terms_of(parameter):
            t = model.terms.index(term) + 1
            for c in columns:
                slope = "1" if (term.Z[:, c] == 1).all() else self.column(self.table.labels[f"Z_{t}"][c])
                name = f"{slope}|{self.only(f'J_{t}')}"
                terms.append(f"({name})" if slope == "1" else f"(0 + {name})")
                sd = self.prior(term.sds[c], started=can_leave_range(model, parameter))
                priors.append(f'"{name}": bmb.Prior("Normal", mu=0, sigma={sd}),')
                if term.sds[c] in model.supports:
                    self.numbers[term.sds[c]] = self.drawn(parameter, f"{name}_sigma", signed=False)
                self.effects.setdefault(stem(term.effects[c]), {})[term.coefficients[c]] = self.drawn(
                    parameter, name
                )
        return " + ".join(terms), priors

    def auxiliary(self) -> Iterator[str]:
        for name in self.model.auxiliary:
            own = self.own[name]
            if name == "disc":
                if self.model.constants.get(name) != 1:
                    _refuse("disc")
                continue
            yield f'"{own}": {self.complement(name) if own == "psi" else self.prior(name)},'
            if name in self.model.supports:
                self.numbers[name] = "1 - " * (own == "psi") + f'posterior["{own}"]'

    def thresholds(self) -> Iterator[str]:
        if not self.model.thresholds:
            return
        own = self.model.predictors["mu"]
        if len({self.model.priors[key] for key in own.threshold_priors}) > 1:
            _refuse("thresholds with different priors")
        start = listed(round(self.start[key], 6) for key in own.threshold_priors)
        options = f"transform=pm.distributions.transforms.ordered, initval=np.array({start})"
        yield f'"threshold": {self.prior(own.threshold_priors[0])[:-1]}, {options}),'
        shift = (
            f" + {x!r} * {self.numbers[name]}"
            for x, name in zip(own.centres.tolist(), own.coefficients, strict=True)
        )
        self.numbers["b_Intercept"] = 'posterior["threshold"]' + "".join(shift)

    def complement(self, key: str) -> str:
        """The prior of 1 less a probability."""
        prior = self.model.priors[key]
        if prior.kind == "constant":
            return repr(1 - prior.args[0])
        if prior.kind != "beta" or prior.bounded:
            _refuse(f"the prior {prior} on {key}")
        return f'bmb.Prior("Beta", alpha={prior.args[1]}, beta={prior.args[0]})'

    def prior(self, key: str, mirrored: bool = False, started: bool = False) -> str:
        prior, support = self.model.priors[key], self.model.prior_supports[key]
        if prior.kind == "constant":
            return repr(prior.args[0])
        form, named = entry(PRIORS, prior.kind, "prior", "Bambi"), prior.named
        if mirrored:
            if support != Support():
                _refuse(f"bounds on {key}")
            named = named | {"location": 0 - prior.loc}
        whole, options = support == replace(prior, lb=None, ub=None).range, []
        if not whole and form.half and support == Support(0.0) and not prior.loc:
            form, whole = form.half, True
        if not whole:
            ends = ", ".join(repr(x) if isfinite(x) else "None" for x in (support.lower, support.upper))
            options.append(f"default_transform=pm.distributions.transforms.Interval({ends})")
        if started or not whole:
            options.append(f"initval={self.start[key]!r}")
        arguments = [f"{keyword}={named[role]!r}" for role, keyword in form.keywords.items()]
        return f"bmb.Prior({', '.join([quoted(form.distribution), *arguments, *options])})"
