"""What the exported Stan and PyMC programs have in common: their data file and their variables' names.

The names follow brms's generated code, and hold no text of the user's. That appears only in comments.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from trivet.engine import Array
from trivet.model import FAMILIES, PRIORS, Model, Prior
from trivet.system.outputs import SIGNATURE

DATA_FILE = "model.json"
PRIOR_SIZE = 1 + max(len(kind.arguments) for kind in PRIORS.values())


def prior_code(kind: str) -> int:
    return list(PRIORS).index(kind) + 1


def suffix(parameter: str) -> str:
    """What ends the variables of a parameter's predictor, as in `b_sigma`. Those of mu have nothing."""
    return "" if parameter == "mu" else f"_{parameter}"


def correlation_factor(correlations: Array, size: int) -> Array:
    """The Cholesky factors [..., size, size] of correlations in brms's order. With none, they are zero."""
    matrix = np.zeros((*correlations.shape[:-1], size, size)) + np.eye(size)
    if correlations.shape[-1]:
        matrix[..., *np.tril_indices(size, -1)] = correlations
    return np.linalg.cholesky(matrix)


@dataclass(frozen=True)
class Variables:
    model: Model

    @property
    def scales(self) -> dict[str, str]:
        """The variable for each positive parameter, constant or not."""
        model = self.model
        names = {name: name for name in model.auxiliary}
        names |= {name: f"tau_{h}" for h, name in enumerate(model.hyperscales, 1)}
        for t, term in enumerate(model.terms, 1):
            names |= {name: f"sd_{t}_{c}" for c, name in enumerate(term.sds, 1)}
        return names

    @property
    def names(self) -> dict[str, str]:
        """The variable, indexed from 1, that holds each of the model's parameters."""
        model = self.model
        names = self.scales
        for parameter, predictor in model.predictors.items():
            b, start = f"b{suffix(parameter)}", int(predictor.centred)
            names |= {name: name for name in predictor.coefficients[:start]}
            names |= {name: f"{b}[{at}]" for at, name in enumerate(predictor.coefficients[start:], 1)}
        for t, term in enumerate(model.terms, 1):
            columns = range(1, len(term.sds) + 1)
            names |= {name: f"sd_{t}[{c}]" for c, name in enumerate(term.sds, 1)}
            pairs = (f"cor_{t}[{j},{i}]" for i in columns for j in range(1, i))
            names |= dict(zip(term.cors, pairs, strict=False))
            cells = (f"r_{t}[{level},{c}]" for level in range(1, len(term.levels) + 1) for c in columns)
            names |= dict(zip(term.effects, cells, strict=True))
        return {name: names[name] for name in model.parameters}

    def header(self, marker: str) -> list[str]:
        """Opening comments: the model, and what each variable stands for."""
        model = self.model
        effects = {name for term in model.terms for name in term.effects}
        legend = {own: name for name, own in self.names.items() if name != own and name not in effects}
        for t, term in enumerate(model.terms, 1):
            legend[f"r_{t}[level, column]"] = f"effects of {term.factor} on {', '.join(term.coefficients)}"
            legend[f"J_{t}"] = (
                f"levels from 1: {', '.join(term.levels[:20])}{', ...' * (len(term.levels) > 20)}"
            )
        width = max(map(len, legend), default=0)
        lines = [f"{SIGNATURE}. Its data are in {DATA_FILE}.", f"Model: {model.formula} ({model.family})"]
        lines += [f"  {own:{width}}  {name}" for own, name in legend.items()]
        return [f"{marker} {''.join(c if c.isprintable() else ' ' for c in line)}" for line in lines]

    def data(self) -> dict[str, Any]:
        """The response and the designs, as arrays and sizes."""
        model = self.model
        counted = FAMILIES[model.family].response.whole
        data: dict[str, Any] = {"N": len(model.y), "Y": model.y.astype(int) if counted else model.y}
        data |= {"trials": None if model.trials is None else model.trials.astype(int), "se": model.se}
        for name, predictor in model.predictors.items():
            X, end = predictor.X[:, predictor.centred :], suffix(name)
            data |= {f"K{end}": X.shape[1], f"X{end}": X, f"offsets{end}": predictor.offset}
        for t, term in enumerate(model.terms, 1):
            data |= {f"N_{t}": len(term.levels), f"M_{t}": len(term.sds)}
            data |= {f"J_{t}": term.index + 1, f"Z_{t}": term.Z}
        return {name: value for name, value in data.items() if value is not None}

    @cached_property
    def priors(self) -> dict[str, list[Prior]]:
        """The priors of the elements of each variable that the Stan program samples, bar the effects'."""
        model = self.model
        numbers = [name for name in (*model.hyperscales, *model.auxiliary) if name not in model.constants]
        names: dict[str, tuple[str, ...]] = {self.scales[name]: (name,) for name in numbers}
        for parameter, predictor in model.predictors.items():
            names |= {name: (name,) for name in predictor.prior_names[: predictor.centred]}
            names[f"b{suffix(parameter)}"] = predictor.prior_names[predictor.centred :]
        for t, term in enumerate(model.terms, 1):
            free = tuple(name for name in term.sds if name not in model.constants)
            names[f"sd_{t}" if free == term.sds else f"par_sd_{t}"] = free
        return {own: [model.priors[name] for name in held] for own, held in names.items()}

    @property
    def correlation_priors(self) -> dict[int, Prior]:
        """By the number of each term whose correlations are sampled."""
        priors = {
            t: self.model.priors[term.cor_key] for t, term in enumerate(self.model.terms, 1) if term.cor_key
        }
        return {t: prior for t, prior in priors.items() if prior.kind != "constant"}

    def shrunk(self, b: str) -> dict[str, list[int]]:
        """The places in a `b`, from 0, that are under each learnt scale's variable."""
        places: dict[str, list[int]] = {}
        for at, prior in enumerate(self.priors[b]):
            if prior.scale_name:
                places.setdefault(self.scales[prior.scale_name], []).append(at)
        return places

    def prior_data(self) -> dict[str, Any]:
        """The priors and the constants, which are data to the Stan program."""
        model = self.model
        data: dict[str, Any] = {
            self.scales[name]: model.constants[name]
            for name in (*model.hyperscales, *model.auxiliary)
            if name in model.constants
        }
        vectors = {f"b{suffix(name)}" for name in model.predictors}
        for name, priors in self.priors.items():
            rows = np.zeros((len(priors), PRIOR_SIZE))
            for row, prior in zip(rows, priors, strict=True):
                prior = Prior("flat") if prior.scale_name else prior  # which has a line of its own
                row[: 1 + len(prior.args)] = prior_code(prior.kind), *prior.args
            data[f"prior_{name}"] = rows if name in vectors or "sd_" in name else rows[0]
        for parameter, predictor in model.predictors.items():
            end = suffix(parameter)
            if predictor.centred and (prior := self.priors[f"Intercept{end}"][0]).scale_name:
                data[f"Intercept{end}_location"] = prior.loc
            for tau, places in self.shrunk(b := f"b{end}").items():
                data |= {f"K{end}_{tau}": len(places), f"{b}_{tau}_at": np.array(places) + 1}
                data[f"{b}_{tau}_location"] = np.array([self.priors[b][at].loc for at in places])
        for t, term in enumerate(model.terms, 1):
            if f"sd_{t}" not in self.priors:
                free = [at for at, name in enumerate(term.sds, 1) if name not in model.constants]
                data |= {f"M_free_{t}": len(free), f"free_{t}": free}
                data[f"constant_sd_{t}"] = [model.constants.get(name, 0.0) for name in term.sds]
            if t in self.correlation_priors:
                data[f"prior_L_{t}"] = self.correlation_priors[t].args[0]
            else:
                fixed = np.array([model.constants[name] for name in term.cors])
                data[f"L_{t}"] = correlation_factor(fixed, len(term.sds))
        return data

    def no_tuning(self) -> dict[str, Any]:
        """The values that switch the Stan program's speed devices off, which leaves brms's coordinates."""
        data: dict[str, Any] = {"folded": 0}
        for name, predictor in self.model.predictors.items():
            end, width = suffix(name), len(predictor.coefficients)
            data |= {f"Intercept{end}_unit": 1, f"rotation_b{end}": np.eye(width - predictor.centred)}
            for tau, places in self.shrunk(f"b{end}").items():
                data |= {f"b{end}_{tau}_{part}": np.zeros(len(places)) for part in ("information", "pull")}
            numbers = [self.model.terms.index(term) + 1 for term in predictor.groups]
            for t, term in zip(numbers, predictor.groups, strict=True):
                size, count = len(term.effects), len(term.sds)
                data[f"information_{t}"] = np.zeros((len(term.levels), count))
                data |= {f"pull_{t}": np.zeros(size), f"overlap_{t}": np.zeros((size, width))}
                data |= {f"rotation_{t}": np.eye(count), f"pivot_{t}": [0] * count}
                data |= {f"B_{t}": 0, f"bridged_{t}": [], f"bumps_{t}": []}
                for links in (f"links_{t}_{other}" for other in numbers if other != t):
                    data |= {f"{links}_size": 1, links: [0], f"{links}_columns": [1]}  # Stan needs one entry
                    data[f"{links}_starts"] = [1] + [2] * size
        return data

    def data_file(self) -> str:
        data = {SIGNATURE: 1} | self.data() | self.prior_data() | self.no_tuning()
        entries = (f" {json.dumps(name)}: {json.dumps(np.asarray(v).tolist())}" for name, v in data.items())
        return "{\n" + ",\n".join(entries) + "\n}\n"
