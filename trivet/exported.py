"""What the exported Stan and PyMC programs have in common: their data file and their variables' names.

The names follow brms's generated code, and hold no text of the user's. That appears only in comments.
"""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np

from trivet.model import FAMILIES, Model, Prior
from trivet.outputs import SIGNATURE

DATA_FILE = "model.json"


def suffix(parameter: str) -> str:
    """What ends the variables of a parameter's predictor, as in `b_sigma`. Those of mu have nothing."""
    return "" if parameter == "mu" else f"_{parameter}"


@dataclass(frozen=True)
class Variables:
    model: Model

    @property
    def coefficient_priors(self) -> tuple[Prior, ...]:
        """Those of the vector `b`, which leaves out a centred intercept."""
        return self.model.coefficient_priors[self.model.centred :]

    @property
    def places_by_prior(self) -> dict[Prior, list[int]]:
        """The places in `b`, from 0, that have each prior."""
        places: dict[Prior, list[int]] = {}
        for at, prior in enumerate(self.coefficient_priors):
            places.setdefault(prior, []).append(at)
        return places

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

    def data_file(self) -> str:
        data = {SIGNATURE: 1} | self.data()
        entries = (f" {json.dumps(name)}: {json.dumps(np.asarray(v).tolist())}" for name, v in data.items())
        return "{\n" + ",\n".join(entries) + "\n}\n"
