"""brms's regularised horseshoe, as ordinary positive parameters that set the coefficients' SDs."""

from collections.abc import Mapping
from dataclasses import dataclass
from math import sqrt

from trivet.model.names import suffix
from trivet.model.predictor import Predictor
from trivet.model.priors import HORSESHOE_OPTIONS, Prior


@dataclass(frozen=True)
class Horseshoe:
    """Each coefficient is normal around 0, with the SD `overall * sqrt(c² local² / (c² + overall² local²))`.

    There c² is `slab_scale² * slab`. All but `slab_scale` are names of parameters.
    """

    coefficients: tuple[str, ...]
    overall: str
    slab: str
    local: tuple[str, ...]
    slab_scale: float

    @classmethod
    def of(cls, parameter: str, predictor: Predictor, priors: Mapping[str, Prior]) -> "Horseshoe | None":
        names, of = predictor.coefficients[predictor.centred :], suffix(parameter)
        if not names or priors[names[0]].kind != "horseshoe":
            return None
        local = tuple(f"hs_local{of}[{at + 1}]" for at in range(len(names)))
        return cls(names, f"hs_global{of}", f"hs_slab{of}", local, _options(priors[names[0]])["scale_slab"])

    @property
    def scales(self) -> tuple[str, ...]:
        return (self.overall, self.slab, *self.local)

    def priors(self, given: Prior, rows: int, has_sigma: bool) -> dict[str, Prior]:
        """Those of `scales`, where the coefficients have the prior `given`."""
        options = _options(given)
        scale = options["par_ratio"] / sqrt(rows) or options["scale_global"]
        scaled = has_sigma and bool(options["autoscale"])
        return {
            self.overall: Prior("student_t", (options["df_global"], 0, scale), times_sigma=scaled),
            self.slab: Prior("inv_gamma", (options["df_slab"] / 2,) * 2),
            **dict.fromkeys(self.local, Prior("student_t", (options["df"], 0, 1))),
        }


def _options(prior: Prior) -> dict[str, float]:
    return HORSESHOE_OPTIONS | dict(prior.options)
