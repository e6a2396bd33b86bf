"""What a model's Stan program is given: its rows, and opening comments, which alone hold the user's text."""

from typing import Any

import numpy as np

from trivet.model import FAMILIES
from trivet.model.stan_names import StanNames
from trivet.names import stem
from trivet.system.outputs import SIGNATURE

DATA_FILE = "model.json"


class Variables(StanNames):
    def header(self) -> list[str]:
        """Opening comments: the model, and what each variable stands for."""
        model = self.model
        effects = {name for term in model.terms for name in term.effects}
        effects |= {name for smooth in model.smooths for name in smooth.effects}
        effects |= set(model.ar.errors if model.ar else ())
        legend = {own: name for name, own in self.names.items() if name != own and name not in effects}
        if model.categories:
            legend["Y"] = f"categories from 1: {_first(model.categories)}"
        for j, smooth in enumerate(model.smooths, 1):
            legend[f"s_{j}[k]"] = f"{stem(smooth.effects[0])}[k]"
        if model.ar and model.ar.latent:
            legend["err"] = "latent errors, in the order of the rows"
        for t, term in enumerate(model.terms, 1):
            for c, (effect, name) in enumerate(zip(term.effects, term.coefficients, strict=False), 1):
                legend[f"r_{t}[level,{c}]"] = f"{stem(effect)}[level,{name}]"
            legend[f"J_{t}"] = f"levels from 1: {_first(term.levels)}"
        width = max(map(len, legend), default=0)
        lines = [f"{SIGNATURE}. Its data are in {DATA_FILE}.", f"Model: {model.formula} ({model.family})"]
        lines += [f"  {own:{width}}  {name}" for own, name in legend.items()]
        return [f"// {''.join(c if c.isprintable() else ' ' for c in line)}" for line in lines]

    def data(self) -> dict[str, Any]:
        """The response and the designs, as arrays and sizes."""
        model, data = self.model, self._response()
        for name, predictor in model.predictors.items():
            X, end = predictor.X[:, predictor.centred :], self.suffix(name)
            data |= {f"K{end}": X.shape[1], f"X{end}": X, f"offsets{end}": predictor.offset}
            data[f"Ks{end}"] = predictor.uncentred if predictor.smooths else None
        for j, smooth in enumerate(model.smooths, 1):
            data |= {f"knots_{j}": len(smooth.effects), f"Zs_{j}": smooth.Z}
        for t, term in enumerate(model.terms, 1):
            data |= {f"N_{t}": len(term.levels), f"M_{t}": len(term.sds)}
            data |= {f"J_{t}": term.index + 1, f"Z_{t}": term.Z}
            if len(set(term.feeds)) > 1:
                for name in dict.fromkeys(term.feeds):
                    columns = np.flatnonzero(np.array(term.feeds) == name) + 1
                    data |= {
                        f"M_{t}_{self.own(name)}": len(columns),
                        f"columns_{t}_{self.own(name)}": columns,
                    }
            if term.covariance is not None:
                data[f"Lcov_{t}"] = np.linalg.cholesky(term.covariance)
        if ar := model.ar:
            data |= {"Kar": ar.order, "previous": ar.previous.T + 1, "sequence": ar.sequence + 1}
        return {name: value for name, value in data.items() if value is not None}

    def _response(self) -> dict[str, Any]:
        model, rows = self.model, len(self.model.y)
        counted = FAMILIES[model.family].response.whole
        data: dict[str, Any] = {"N": rows, "Y": model.y.astype(int) if counted else model.y}
        data |= {"trials": None if model.trials is None else model.trials.astype(int), "se": model.se}
        data |= {"nthres": len(model.thresholds) or None, "weights": model.weights}
        if model.censoring is not None:
            data |= {"cens": model.censoring.astype(int), "rcens": model.y if model.y2 is None else model.y2}
        if model.lb is not None or model.ub is not None:
            data["lb"] = np.full(rows, -np.inf) if model.lb is None else model.lb
            data["ub"] = np.full(rows, np.inf) if model.ub is None else model.ub
        return data


def _first(labels: tuple[str, ...]) -> str:
    return ", ".join(labels[:20]) + ", ..." * (len(labels) > 20)
