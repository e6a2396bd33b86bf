"""The program's data besides the rows: priors, constants, and tuning that changes nothing."""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from trivet.model import FAMILIES, PRIORS, Model, Prior, Support
from trivet.model.correlations import correlation_factor
from trivet.model.support import CORRELATION, POSITIVE, REAL
from trivet.system.outputs import SIGNATURE

from .variables import Variables

PRIOR_SIZE = 1 + max(len(kind.arguments) for kind in PRIORS.values())


def prior_code(kind: str) -> int:
    return list(PRIORS).index(kind) + 1


def data_file(model: Model) -> str:
    settings = Settings(model)
    data = {SIGNATURE: 1} | settings.data() | settings.prior_data() | settings.no_tuning()
    entries = (f" {json.dumps(name)}: {json.dumps(np.asarray(v).tolist())}" for name, v in data.items())
    return "{\n" + ",\n".join(entries) + "\n}\n"


class Held(NamedTuple):
    """What one sampled variable holds."""

    keys: tuple[str, ...]  # of its elements, in the model's priors
    natural: Support  # their range, if no prior narrows it
    vector: bool


class LearntScale(NamedTuple):
    variable: str
    times_sigma: bool

    @property
    def name(self) -> str:
        return self.variable + "_sigma" * self.times_sigma


@dataclass(frozen=True)
class Settings(Variables):
    @cached_property
    def held(self) -> dict[str, Held]:
        """Each variable whose priors are data. The free part of a partly constant vector v is par_v."""
        model, held = self.model, {}
        ranges = {one.name: one.support for one in FAMILIES[model.family].parameters}
        if model.ar:
            ranges["ar"] = CORRELATION if model.ar.latent or model.ar.stationary else REAL
        for name, own in self.numbers.items():
            if name not in model.constants:
                held[own] = Held((name,), ranges.get(own, POSITIVE), False)
        for own, names in self.vectors.items():
            free = tuple(name for name in names if name not in model.constants)
            held[own if free == names else f"par_{own}"] = Held(free, ranges.get(own, POSITIVE), True)
        for parameter, predictor in model.predictors.items():
            end, start = self.suffix(parameter), int(predictor.centred)
            if keys := predictor.threshold_priors or predictor.prior_names[:start]:
                held[f"Intercept{end}"] = Held(keys, REAL, not predictor.centred)
            if parameter not in model.horseshoes:
                held[f"b{end}"] = Held(predictor.prior_names[start:], REAL, True)
        return held

    def priors(self, variable: str) -> list[Prior]:
        return [self.model.priors[key] for key in self.held[variable].keys] if variable in self.held else []

    def bounded(self, variable: str) -> list[int]:
        """The places in a variable, from 0, whose priors narrow their range."""
        keys, natural, _ = self.held.get(variable, ((), REAL, True))
        return [at for at, key in enumerate(keys) if self.model.prior_supports[key] != natural]

    def shrunk(self, variable: str) -> dict[LearntScale, list[int]]:
        """The places in a variable, from 0, that are under each learnt scale."""
        places: dict[LearntScale, list[int]] = {}
        for at, prior in enumerate(self.priors(variable)):
            if prior.scale_name:
                scale = LearntScale(self.numbers[prior.scale_name], prior.times_sigma)
                places.setdefault(scale, []).append(at)
        return places

    @property
    def correlation_priors(self) -> dict[int, Prior]:
        """By the number of each term whose correlations are sampled."""
        priors = {
            t: self.model.priors[term.cor_key] for t, term in enumerate(self.model.terms, 1) if term.cor_key
        }
        return {t: prior for t, prior in priors.items() if prior.kind != "constant"}

    def prior_data(self) -> dict[str, Any]:
        """The priors and the constants."""
        model, constants = self.model, self.model.constants
        data: dict[str, Any] = {"prior_only": int(model.prior_only)}
        data |= {own: constants[name] for name, own in self.numbers.items() if name in constants}
        for variable in self.held:
            data |= self._prior_data(variable)
        for own, names in self.vectors.items():
            if own not in self.held:
                free = [at for at, name in enumerate(names, 1) if name not in constants]
                data |= {f"K_free_{own}": len(free), f"free_{own}": free}
                data[f"constant_{own}"] = [constants.get(name, 0.0) for name in names]
        for parameter, horseshoe in model.horseshoes.items():
            data[f"hs_scale_slab{self.suffix(parameter)}"] = horseshoe.slab_scale
        for t, term in enumerate(model.terms, 1):
            if t in self.correlation_priors:
                data[f"prior_L_{t}"] = self.correlation_priors[t].args[0]
            else:
                fixed = np.array([constants[name] for name in term.cors])
                data[f"L_{t}"] = correlation_factor(fixed, len(term.sds))
        return data

    def _prior_data(self, variable: str) -> dict[str, Any]:
        keys, _, vector = self.held[variable]
        priors = [Prior("flat") if prior.scale_name else prior for prior in self.priors(variable)]
        rows = np.zeros((len(priors), PRIOR_SIZE))
        for row, prior in zip(rows, priors, strict=True):
            row[: 1 + len(prior.args)] = prior_code(prior.kind), *prior.args
        each: dict[str, Any] = {"prior": rows}
        if any(prior.power != 1 for prior in priors):
            each["power"] = [prior.power for prior in priors]
        if any(prior.times_sigma for prior in priors):
            each["times_sigma"] = [int(prior.times_sigma) for prior in priors]
        data: dict[str, Any] = {}
        if bounded := self.bounded(variable):
            supports = [self.model.prior_supports[key] for key in keys]
            each |= {"lb": [one.lower for one in supports], "ub": [one.upper for one in supports]}
            data |= {f"K_bounded_{variable}": len(bounded), f"bounded_{variable}": np.add(bounded, 1)}
        for scale, places in self.shrunk(variable).items():  # which have lines of their own
            stem, locations = f"{variable}_{scale.name}", [self.priors(variable)[at].loc for at in places]
            data |= {f"K_{stem}": len(places), f"{stem}_at": np.add(places, 1)}
            data[f"{stem}_location"] = locations if vector else locations[0]
        return data | {f"{part}_{variable}": values if vector else values[0] for part, values in each.items()}

    def no_tuning(self) -> dict[str, Any]:
        """The values that switch the Stan program's speed devices off, which leaves brms's coordinates."""
        model, widths = self.model, {}
        data: dict[str, Any] = {"folded": 0, "fold_weights": []}
        for name, predictor in model.predictors.items():
            end, K = self.suffix(name), len(predictor.coefficients) - predictor.centred
            data |= {f"Intercept{end}_unit": 1, f"Intercept{end}_softness": 1, f"rotation_b{end}": np.eye(K)}
            if bounded := self.bounded(f"b{end}"):
                data[f"rotation_bounded_b{end}"] = np.eye(len(bounded))
            sizes = {f"b{end}_{scale.name}": len(at) for scale, at in self.shrunk(f"b{end}").items()}
            if name in model.horseshoes:
                sizes[f"b{end}_hs"] = K
            widths[name] = K + (f"Intercept{end}" in self.held)
            for smooth in predictor.smooths:
                s, knots = f"s_{model.smooths.index(smooth) + 1}", len(smooth.effects)
                data |= {f"rotation_{s}": np.eye(knots), f"shift_{s}": np.zeros((K, knots))}
                sizes[s], widths[name] = knots, widths[name] + knots
            for stem, size in sizes.items():
                data |= {f"{stem}_information": np.zeros(size), f"{stem}_pull": np.zeros(size)}
        for t, term in enumerate(model.terms, 1):
            levels, count = len(term.levels), len(term.sds)
            data |= self._no_pull(t, levels, count, {name: widths[name] for name in term.feeds})
            data |= {f"rotation_{t}": np.eye(count), f"pivot_{t}": np.zeros(count)}
            data |= {f"B_{t}": 0, f"bridged_{t}": [], f"bumps_{t}": []}
            if term.covariance is not None:
                data[f"turn_{t}"] = np.eye(levels)
        if model.ar and model.ar.latent:
            data |= self._no_pull("err", len(model.y), 1, {"mu": widths["mu"]})
        return data

    def _no_pull(self, t: int | str, levels: int, count: int, widths: dict[str, int]) -> dict[str, Any]:
        size = levels * count
        data: dict[str, Any] = {f"information_{t}": np.zeros((levels, count)), f"pull_{t}": np.zeros(size)}
        for name, width in widths.items():
            data[f"overlap_{t}{self.suffix(name)}"] = np.zeros((size, width))
        for other in range(1, len(self.model.terms) + 1):
            if other != t:
                links = f"links_{t}_{other}"
                data |= {f"{links}_size": 1, links: np.zeros(1)}  # Stan needs one entry
                data |= {f"{links}_columns": np.ones(1, int), f"{links}_starts": np.r_[1, np.full(size, 2)]}
        return data
