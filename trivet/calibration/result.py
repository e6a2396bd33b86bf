"""What a test on simulated data found."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trivet.calibration.assessment import Assessment
from trivet.calibration.scores import ECDF, LEVELS
from trivet.result import Description, Verdict, document

FILES = ("sbc.html", "sbc.json")


@dataclass(frozen=True, repr=False)
class Calibration:
    """The outcome of `trivet.sbc` or `trivet.geweke`."""

    verdict: Verdict
    sentence: str
    resolution: float  # infinite if the sampler never moved
    replications: int  # failed ones included
    failures: Mapping[str, int]  # how many replications failed, by reason
    findings: Mapping[str, str]  # what is wrong with each quantity that is off, worst first
    quantities: tuple[str, ...]
    assessment: Assessment
    method: str
    model: str
    description: Description
    sampler: str
    seed: int
    alpha: float
    notes: tuple[str, ...]

    @property
    def failed(self) -> int:
        return sum(self.failures.values())

    def to_dict(self) -> dict[str, Any]:
        """The JSON document."""
        shown = (
            "verdict sentence resolution replications failed failures method model sampler seed alpha notes"
        )
        found = self.assessment
        quantities = {
            name: {
                "finding": self.findings.get(name),
                "excess": float(found.excess[row].max()),
                "resolution": float(found.resolution[row]),
                "ecdf_difference": found.mean[row, ECDF].tolist(),
                "ecdf_band": found.band[row, ECDF].tolist(),
            }
            for row, name in enumerate(self.quantities)
        }
        return document(
            **{key: getattr(self, key) for key in shown.split()},
            priors=self.description.priors,
            levels=LEVELS.tolist(),
            quantities=quantities,
        )

    def write(self, folder: str | Path) -> list[Path]:
        """Write the page of ECDF plots and the JSON document into `folder`."""
        from trivet import outputs
        from trivet.calibration.display import to_html

        paths = [Path(folder, name) for name in FILES]
        for path, text in zip(paths, (to_html(self), outputs.to_json(self.to_dict())), strict=True):
            outputs.write_text(path, text)
        return paths

    def __str__(self) -> str:
        from trivet.calibration.display import to_text

        return to_text(self)

    def __repr__(self) -> str:
        return f"<Calibration: {self.sentence}>"
