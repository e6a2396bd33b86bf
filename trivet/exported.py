"""What the exported Stan and PyMC programs have in common: their data file and their variables' names.

The names follow brms's generated code, and hold no text of the user's. That appears only in comments.
"""

import json
from dataclasses import dataclass
from typing import Any

from trivet.model import Model, Prior
from trivet.outputs import SIGNATURE

DATA_FILE = "model.json"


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
        names = {name: name for name in ("sigma", "nu", "shape") if name in model.priors}
        names |= {name: f"tau_{h}" for h, name in enumerate(model.hyperscales, 1)}
        for t, term in enumerate(model.groups, 1):
            names |= {name: f"sd_{t}_{c}" for c, name in enumerate(term.sds, 1)}
        return names

    @property
    def names(self) -> dict[str, str]:
        """The variable, indexed from 1, that holds each of the model's parameters."""
        model = self.model
        names = {"b_Intercept": "b_Intercept"} | self.scales
        names |= {name: f"b[{at}]" for at, name in enumerate(model.coefficients[model.centred :], 1)}
        for t, term in enumerate(model.groups, 1):
            columns = range(1, len(term.sds) + 1)
            pairs = (f"cor_{t}[{j},{i}]" for i in columns for j in range(1, i))
            names |= dict(zip(term.cors, pairs, strict=False))
            cells = (f"r_{t}[{level},{c}]" for level in range(1, len(term.levels) + 1) for c in columns)
            names |= dict(zip(term.effects, cells, strict=True))
        return {name: names[name] for name in model.parameters}

    def header(self, marker: str) -> list[str]:
        """Opening comments: the model, and what each variable stands for."""
        model = self.model
        effects = {name for term in model.groups for name in term.effects}
        legend = {own: name for name, own in self.names.items() if name != own and name not in effects}
        for t, term in enumerate(model.groups, 1):
            legend[f"r_{t}[level, column]"] = f"effects of {term.factor} on {', '.join(term.coefficients)}"
            legend[f"J_{t}"] = (
                f"levels from 1: {', '.join(term.levels[:20])}{', ...' * (len(term.levels) > 20)}"
            )
        width = max(map(len, legend), default=0)
        lines = [f"{SIGNATURE}. Its data are in {DATA_FILE}.", f"Model: {model.formula} ({model.family})"]
        lines += [f"  {own:{width}}  {name}" for own, name in legend.items()]
        return [f"{marker} {''.join(c if c.isprintable() else ' ' for c in line)}" for line in lines]

    def data_file(self) -> str:
        model = self.model
        counted = model.family not in ("gaussian", "student")
        data: dict[str, Any] = {SIGNATURE: 1, "N": len(model.y)}
        data["Y"] = (model.y.astype(int) if counted else model.y).tolist()
        if self.coefficient_priors:
            data |= {"K": len(self.coefficient_priors), "X": model.X[:, model.centred :].tolist()}
        if model.trials is not None:
            data["trials"] = model.trials.astype(int).tolist()
        for name, values in (("offsets", model.offset), ("se", model.se)):
            if values is not None:
                data[name] = values.tolist()
        for t, term in enumerate(model.groups, 1):
            data |= {f"N_{t}": len(term.levels), f"M_{t}": len(term.sds)}
            data |= {f"J_{t}": (term.index + 1).tolist(), f"Z_{t}": term.Z.tolist()}
        entries = ",\n".join(f" {json.dumps(name)}: {json.dumps(value)}" for name, value in data.items())
        return f"{{\n{entries}\n}}\n"
