"""The choices that shape a model's program, which its text, its tuning and its coordinates all follow."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from trivet.errors import entry
from trivet.model import FAMILIES, LINKS, Feature, GroupTerm, Support
from trivet.model.support import POSITIVE, REAL

from . import families, links
from .settings import Settings

# Those that leave the likelihood a plain regression's.
PRIOR_FEATURES = frozenset(
    {
        Feature.KNOWN_COVARIANCE,
        Feature.BOUNDS,
        Feature.TRANSFORMED_PRIOR,
        Feature.SIGMA_SCALED,
        Feature.HORSESHOE,
        Feature.PRIOR_ONLY,
    }
)


@dataclass(frozen=True)
class Layout(Settings):
    @cached_property
    def family(self) -> families.Likelihood:
        return entry(families.FAMILIES, self.model.family, "family", "Stan")

    def link(self, parameter: str) -> links.Link:
        return entry(links.LINKS, self.model.predictors[parameter].link, "link", "Stan")

    def is_joint(self, parameter: str) -> bool:
        """Whether the density takes this parameter's linear predictor as it is."""
        return FAMILIES[self.model.family].joint_link and parameter in self.model.means

    def walls(self, parameter: str) -> Support:
        """Where a linear predictor must stay, for its parameter to be in range."""
        allowed = FAMILIES[self.model.family].parameter(parameter).support
        link = self.model.predictors[parameter].link
        if allowed.covers(LINKS[link].support):
            return REAL
        if link in ("inverse", "1/mu^2"):
            return POSITIVE
        return Support(-inf, np.log(allowed.upper)) if link == "log" else allowed

    def intercept_walls(self, parameter: str) -> Support:
        """Those of a predictor's walls that its intercept is bent to keep."""
        model = self.model
        lagged = parameter == "mu" and model.ar and not model.ar.latent
        kept = model.predictors[parameter].centred and not lagged and not model.prior_only
        return self.walls(parameter) if kept else REAL

    def is_walled(self, parameter: str) -> bool:
        """Whether a predictor's intercept is bent, by its walls or by its prior's bounds."""
        return self.intercept_walls(parameter) != REAL or bool(
            self.bounded(f"Intercept{self.suffix(parameter)}")
        )

    @property
    def folded_likelihood(self) -> str | None:
        """The likelihood of folded rows, if this model's rows can be folded."""
        model = self.model
        plain = model.features <= PRIOR_FEATURES and model.se is None
        return self.family.folded.get(model.link) if plain else None

    def has_noise(self, parameters: Iterable[str]) -> bool:
        """Whether one sigma sets what each row says of these parameters' predictors."""
        model = self.model
        has_sigma = self.family.noisy and "sigma" in model.auxiliary and model.se is None
        return has_sigma and set(parameters) == {"mu"}

    def is_pivoted(self, t: int) -> bool:
        """Whether a term's SDs and correlations are all free, so that they can be sampled in another form."""
        sd = f"sd_{t}"
        return t in self.correlation_priors and sd in self.held and not self.bounded(sd)

    @cached_property
    def terms(self) -> dict[int, GroupTerm]:
        """By number, in the order in which they are centred, each given those before it."""
        numbered = enumerate(self.model.terms, 1)
        return dict(sorted(numbered, key=lambda pair: (len(pair[1].levels), pair[1].covariance is None)))

    def earlier(self, t: int | str, parameters: Iterable[str]) -> list[int]:
        """The terms before `t` that add to any of these predictors. The latent errors, "err", come last."""
        order: list[int | str] = [*self.terms, "err"]
        before = list(self.terms)[: order.index(t)]
        return [other for other in before if set(parameters) & set(self.terms[other].feeds)]

    def centred_blocks(self, parameter: str) -> dict[str, list[int]]:
        """The places in a predictor's b, from 0, of each set that is centred by its learnt scale."""
        b, predictor = f"b{self.suffix(parameter)}", self.model.predictors[parameter]
        if parameter in self.model.horseshoes:
            return {f"{b}_hs": list(range(len(predictor.coefficients) - predictor.centred))}
        bounded = set(self.bounded(b))
        return {f"{b}_{scale.name}": at for scale, at in self.shrunk(b).items() if bounded.isdisjoint(at)}

    def smooths(self, parameter: str) -> list[int]:
        return [self.model.smooths.index(smooth) + 1 for smooth in self.model.predictors[parameter].smooths]
