"""The variables that hold a model's parameters in its Stan program: for writing it, and reading its draws.

They follow brms's generated code, and hold no text of the user's.
"""

import re
from dataclasses import dataclass
from functools import cached_property

from trivet.model.model import Model

# The columns of the variables that only serve the sampler.
COORDINATES = re.compile(r"(bQ|InterceptQ|sdQ|LQ|par|volume|zs|zerr|e)([\[_]|$)")
# The variables that lead to the parameters, or hold more than those.
STEPS = re.compile(r"(z|L|cor|sd|sds|tau)_\d+|Intercept(_\w+)?")


@dataclass(frozen=True)
class StanNames:
    model: Model

    def own(self, parameter: str) -> str:
        """The variable for a parameter's predictor. A category's goes by its number, as in mu2."""
        means = self.model.means
        return f"mu{means.index(parameter) + 2}" if parameter != "mu" and parameter in means else parameter

    def suffix(self, parameter: str) -> str:
        """What ends the variables of a parameter's predictor, as in `b_sigma`. Those of mu have nothing."""
        return "" if parameter == "mu" else f"_{self.own(parameter)}"

    @cached_property
    def numbers(self) -> dict[str, str]:
        """The variable for each parameter that is a single number, constant or not, bar the intercepts."""
        model = self.model
        names = {name: f"tau_{h}" for h, name in enumerate(model.hyperscales, 1)}
        names |= {smooth.sd: f"sds_{j}" for j, smooth in enumerate(model.smooths, 1)}
        for parameter, horseshoe in model.horseshoes.items():
            end = self.suffix(parameter)
            names |= {horseshoe.overall: f"hs_global{end}", horseshoe.slab: f"hs_slab{end}"}
        if model.ar and model.ar.latent:
            names["sderr"] = "sderr"
        return names | {name: name for name in model.auxiliary}

    @cached_property
    def vectors(self) -> dict[str, tuple[str, ...]]:
        """The parameters in each vector of numbers, constant or not, bar coefficients and effects."""
        model = self.model
        names = {f"hs_local{self.suffix(name)}": prior.local for name, prior in model.horseshoes.items()}
        if model.ar:
            names["ar"] = model.ar.coefficients
        return names | {f"sd_{t}": term.sds for t, term in enumerate(model.terms, 1)}

    @property
    def names(self) -> dict[str, str]:
        """The variable, indexed from 1, that holds each of the model's parameters."""
        model = self.model
        names, vectors = dict(self.numbers), dict(self.vectors)
        for parameter, predictor in model.predictors.items():
            b, start = f"b{self.suffix(parameter)}", int(predictor.centred)
            names |= dict.fromkeys(predictor.coefficients[:start], f"{b}_Intercept")
            vectors[b] = predictor.coefficients[start:]
        vectors |= {"b_Intercept": model.thresholds, "err": model.ar.errors if model.ar else ()}
        vectors |= {f"s_{j}": smooth.effects for j, smooth in enumerate(model.smooths, 1)}
        for own, held in vectors.items():
            names |= {name: f"{own}[{at}]" for at, name in enumerate(held, 1)}
        for t, term in enumerate(model.terms, 1):
            columns = range(1, len(term.sds) + 1)
            pairs = (f"cor_{t}[{j},{i}]" for i in columns for j in range(1, i))
            names |= dict(zip(term.cors, pairs, strict=False))
            cells = (f"r_{t}[{level},{c}]" for level in range(1, len(term.levels) + 1) for c in columns)
            names |= dict(zip(term.effects, cells, strict=True))
        return {name: names[name] for name in model.parameters}
