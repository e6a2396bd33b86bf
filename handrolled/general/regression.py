"""A formula model as a plain log density, for the general sampler."""

import math

import numpy as np

from trivet.engine import Array
from trivet.model import Model

from ..design import column_centres
from ..likelihood import Likelihood, auxiliary_names
from ..priors import SCALE, sum_log_priors, tabulate
from .sampler import GeneralSampler
from .supports import Interval


class Posterior:
    def __init__(self, model: Model) -> None:
        self._model, self._likelihood, self._centres = model, Likelihood(model), column_centres(model)
        # A point is followed by the constants, then 1, and then 0 for what the model lacks.
        names = [*model.parameters, *model.constants, "1"]
        self._constants = np.array([*model.constants.values(), 1.0, 0.0])
        places = {name: at for at, name in enumerate(names)}

        def at(wanted: list[str] | tuple[str, ...]) -> np.ndarray:
            return np.array([places.get(name, -1) for name in wanted], int)

        self._auxiliary = at(auxiliary_names(model))
        self._terms = [(term, at(term.sds), at(term.cors), at(term.effects)) for term in model.groups]
        priors = [*model.coefficient_priors, *(model.priors[name] for name in model.scalars)]
        self._priors, self._with_priors = tabulate(priors), at([*model.coefficients, *model.scalars])
        self._learnt = np.flatnonzero([bool(prior.scale_name) for prior in priors])
        self._learnt_scales = at([prior.scale_name for prior in priors if prior.scale_name])

    def __call__(self, point: Array) -> float:
        model, values = self._model, np.concatenate([point, self._constants])
        beta = values[: len(model.coefficients)]
        eta = model.X @ beta + (0 if model.offset is None else model.offset)
        seen, table = values[self._with_priors], self._priors.copy()
        seen[:1] += self._centres @ beta
        table[self._learnt, SCALE] = values[self._learnt_scales]
        result = sum_log_priors(table, seen) - np.log(values[self._learnt_scales]).sum()
        for term, sds, cors, places in self._terms:
            correlations, effects = np.eye(len(sds)), values[places].reshape(-1, len(sds))
            if len(cors):
                correlations[np.tril_indices(len(sds), -1)] = values[cors]
            try:
                root = np.linalg.cholesky(correlations)
            except np.linalg.LinAlgError:
                return -math.inf
            log_root = np.log(root.diagonal()).sum()
            if term.cor_key and (prior := model.priors[term.cor_key]).kind == "lkj":
                result += 2 * (prior.args[0] - 1) * log_root
            result -= len(effects) * (log_root + np.log(values[sds]).sum())
            result -= np.sum(np.linalg.solve(root, (effects / values[sds]).T) ** 2) / 2
            eta += np.einsum("ij,ij->i", term.Z, effects[term.index])
        return float(result + self._likelihood.total(eta, values[self._auxiliary]))


class RegressionSampler(GeneralSampler):
    def __init__(self, model: Model) -> None:
        super().__init__(Posterior(model), [Interval(s.lower, s.upper) for s in model.supports.values()])

    def log_posterior(self, point: Array) -> float:
        return self.log_density(point)
