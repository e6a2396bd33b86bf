"""brms 2.23's default priors, some of which depend on the response."""

from collections.abc import Mapping
from math import ceil, floor, isfinite

import numpy as np

from trivet.model.families import LINKS, Family
from trivet.model.predictor import Predictor
from trivet.model.priors import Prior
from trivet.model.slots import Slot
from trivet.model.variables import Floats


class Defaults:
    """`y` is None where the response is a factor."""

    def __init__(self, family: Family, y: Floats | None, predictors: Mapping[str, Predictor]) -> None:
        self._family, self._y, self._predictors = family, y, predictors
        self._summaries: dict[str, tuple[float, float] | None] = {}

    def of(self, slot: Slot) -> Prior:
        record = self._family.parameter(slot.parameter)
        if slot.role in ("b", "ar"):
            return Prior("flat")
        if slot.role == "cor":
            return Prior("lkj", (1,))
        if slot.role == "auxiliary":
            return (
                Prior("constant", (record.fixed,))
                if record.fixed
                else record.prior or self._spread("identity")
            )
        if slot.role != "Intercept":
            return self._spread(next(iter(self._predictors.values())).link)
        predictor = self._predictors[slot.parameter]
        if record.name != "mu":
            return (record.prior if predictor.link == "identity" else record.intercept) or self._spread(
                predictor.link
            )
        if (summary := self._summary(predictor.link)) is None:
            return self._spread(predictor.link)
        location = summary[0] - (0 if predictor.offset is None else float(predictor.offset.mean()))
        return Prior("student_t", (3, float(f"{location:.15g}"), summary[1]))

    def _spread(self, link: str) -> Prior:
        return Prior("student_t", (3, 0, (self._summary(link) or (0, 2.5))[1]))

    @np.errstate(all="ignore")
    def _summary(self, link: str) -> tuple[float, float] | None:
        """The median and the scale of the response under this link, if brms looks at them."""
        of_response = LINKS["log" if self._family.log_scale else link].of_response
        if of_response and self._y is not None and link not in self._summaries:
            linked = of_response(self._y)
            median = float(np.median(linked))
            deviation = 1.4826 * float(np.median(np.abs(linked - median)))
            location, scale = (_round_to_tenth(x) if isfinite(x) else 0.0 for x in (median, deviation))
            self._summaries[link] = location, max(scale, 2.5)
        return self._summaries.get(link)


def _round_to_tenth(value: float) -> float:
    """R's round(value, 1), which settles near-ties differently from Python's."""
    tenths = floor(10 * value)
    down, up = tenths / 10, ceil(10 * value) / 10
    below, above = value - down, up - value
    return down if below < above or (below == above and tenths % 2 == 0) else up
