"""What a check found. Reports are drawn from these objects alone, and they hold no data rows."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from math import isfinite
from typing import Any, Literal

from trivet.engine import Array
from trivet.model.description import Description
from trivet.system.provenance import Provenance

type Verdict = Literal["agree", "disagree", "inconclusive"]

FORMAT = 1
EXIT_STATUS: Mapping[Verdict | None, int] = {None: 0, "agree": 0, "disagree": 1, "inconclusive": 3}
# Each statistic that is tested, in words.
STATISTICS = {
    "mean": "mean",
    "sd": "SD",
    "q2.5": "2.5% quantile",
    "q97.5": "97.5% quantile",
    "median": "median",
    "spread": "spread",
    "lower tail": "lower tail",
    "upper tail": "upper tail",
    "shape": "shape",
    "point mass": "point mass",
    "correlation": "rank correlation",
    "curved dependence": "curved dependence",
    "scale dependence": "scale dependence",
    "joint shape": "joint shape",
    "overall dependence": "overall dependence",
}
JOINT = ("correlation", "curved dependence", "scale dependence", "joint shape", "overall dependence")


def worst(verdicts: Iterable[Verdict | None]) -> Verdict | None:
    found = set(verdicts)
    order: tuple[Verdict, ...] = ("disagree", "inconclusive", "agree")
    return next((verdict for verdict in order if verdict in found), None)


@dataclass(frozen=True)
class ProgramDescription:
    """A target that is no formula, as it was understood."""

    name: str
    kind: str  # such as "Stan program"
    supports: Mapping[str, str]  # of each of its own variables
    notes: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        return f"{self.name} ({self.kind})"


@dataclass(frozen=True)
class Traces:
    """A thinned view of a few chains, for plotting."""

    parameters: tuple[str, ...]  # the first few, and any that differ
    iterations: Array  # [step], counted from the start of warm-up
    values: Array  # [chain, step, parameter]
    burn: int  # iterations before this one were dropped


@dataclass(frozen=True)
class PartyResult:
    """One engine's or user's posterior."""

    # name -> mean, sd, median, q2.5, q97.5, the mcse_ of each but the median, ess_bulk, ess_tail, rhat
    parameters: Mapping[str, Mapping[str, float]]
    levels: Array  # [level], increasing probabilities from near 0 to near 1
    quantiles: Array  # [parameter, level]: the shape of each marginal
    chains: int
    draws: int  # over all chains
    seconds: float  # sampling, warm-up included
    setup_seconds: float = 0.0  # imports and compilation
    exact: bool = False
    stored: bool = False  # from the cache or a baseline, so the timings are an earlier run's
    acceptance: Mapping[str, float] = field(default_factory=dict)
    divergences: int = 0
    versions: Mapping[str, str] = field(default_factory=dict)
    traces: Traces | None = None


@dataclass(frozen=True)
class Difference:
    """One statistic of `party`, less that of `other`. Beyond ±`band` it exceeds Monte Carlo error."""

    party: str
    other: str
    quantity: str  # a parameter, "a ~ b" for a pair, or "log-likelihood"
    statistic: str  # a key of STATISTICS
    # Posterior SDs for a mean, a log ratio for an SD, the share of draws beyond a common cut for
    # a quantile, the spread, a tail or the shape, and a plain difference for the others.
    value: float
    band: float
    text: str  # the difference in words, such as "+0.08 SD"

    @property
    def significant(self) -> bool:
        return abs(self.value) > self.band


@dataclass(frozen=True)
class Comparison:
    """How sharply two parties' draws were compared, or one party's with the engines' log density."""

    parties: tuple[str, ...]
    resolution: float
    by: Literal["draws", "density"] = "draws"


@dataclass(frozen=True)
class Cause:
    """A known fault whose posterior matches the suspect's draws."""

    id: str
    text: str


@dataclass(frozen=True)
class ModelResult:
    """The outcome for one model. A plain fit has no verdict."""

    name: str
    sentence: str
    engines: Mapping[str, PartyResult]
    verdict: Verdict | None = None
    resolution: float | None = None
    description: Description | ProgramDescription | None = None  # None where there is no target
    suspects: tuple[str, ...] = ()
    causes: tuple[Cause, ...] = ()
    culprits: tuple[str, ...] = ()  # the variables whose update or term is wrong, likeliest first
    # The largest few hundred for each pair of parties, relative to their bands, worst first.
    differences: tuple[Difference, ...] = ()
    notes: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()  # what the verdict is limited to, as clauses of its sentence
    not_compared: tuple[str, ...] = ()  # parameters that the verdict says nothing about
    margin: float | None = None  # within which differences were accepted. Their bands include it
    comparisons: tuple[Comparison, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        entry: dict[str, Any] = {"name": self.name, "sentence": self.sentence, "notes": self.notes}
        if self.verdict:
            entry |= {
                "verdict": self.verdict,
                "resolution": self.resolution,
                "comparisons": [asdict(one) for one in self.comparisons],
                "margin": self.margin,
                "not_compared": self.not_compared,
                "suspects": self.suspects,
                "culprits": self.culprits,
                "causes": [asdict(cause) for cause in self.causes],
                "differences": [asdict(found) for found in self.differences if found.significant],
            }
        if isinstance(self.description, Description):
            entry["rows"] = self.description.rows
        if self.description:
            entry["model"] = asdict(self.description)
        entry["engines"] = {name: _party_dict(party) for name, party in self.engines.items()}
        return entry


@dataclass(frozen=True)
class Findings:
    """The outcome of one call, over all its models. `Result` adds the ways to show it."""

    models: tuple[ModelResult, ...]
    seed: int
    alpha: float | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    provenance: Provenance | None = None

    @property
    def verdict(self) -> Verdict | None:
        return worst(model.verdict for model in self.models)

    @property
    def resolution(self) -> float | None:
        return max((model.resolution for model in self.models if model.resolution is not None), default=None)

    @property
    def suspects(self) -> list[str]:
        return list(dict.fromkeys(name for model in self.models for name in model.suspects))

    @property
    def culprits(self) -> list[str]:
        return list(dict.fromkeys(name for model in self.models for name in model.culprits))

    @property
    def causes(self) -> list[Cause]:
        return [cause for model in self.models for cause in model.causes]

    @property
    def sentence(self) -> str:
        """The verdict in plain words: that of the models which decided it."""
        if len(self.models) == 1:
            return self.models[0].sentence
        if self.verdict == "agree":
            limited = [model for model in self.models if model.scope]
            scope = "; ".join(f"{model.name} {', '.join(model.scope)}" for model in limited[:3])
            scope += f"; and {len(limited) - 3} more models in part" if len(limited) > 3 else ""
            margin = self.models[0].margin if all(model.margin for model in self.models) else None
            how = f"Monte Carlo error, at a resolution of {self.resolution:.2g}"
            return (
                f"Agree{f' ({scope})' if scope else ''}: on all {len(self.models)} models the posteriors "
                f"match within {f'the margin of {margin:g}' if margin else how}."
            )
        return " ".join(f"[{m.name}] {m.sentence}" for m in self.models if m.verdict == self.verdict)

    def to_dict(self) -> dict[str, Any]:
        """The JSON document."""
        judged = {"verdict": self.verdict, "alpha": self.alpha} if self.verdict else {}
        return document(
            **judged,
            sentence=self.sentence,
            seed=self.seed,
            versions=self.versions,
            **(asdict(self.provenance) if self.provenance else {}),
            models=[model.to_dict() for model in self.models],
        )


def document(**entries: Any) -> dict[str, Any]:
    """A versioned document that is strict JSON: numbers that aren't finite become null."""
    return {"format": FORMAT, "generator": "trivet", **_plain(entries)}


def _plain(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return None if isinstance(value, float) and not isfinite(value) else value


def _party_dict(party: PartyResult) -> dict[str, Any]:
    shown = ("seconds", "setup_seconds", "chains", "draws", "stored", "divergences", "versions", "parameters")
    acceptance = {"acceptance": party.acceptance} if party.acceptance else {}
    rejection = {"rejection": {k: 1 - rate for k, rate in party.acceptance.items()}} if acceptance else {}
    return {key: getattr(party, key) for key in shown} | acceptance | rejection
