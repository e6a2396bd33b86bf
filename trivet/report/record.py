"""What a reviewer needs beside the verdict: what was run, on which files, and by what criterion."""

import math
import re
from collections.abc import Sequence

from trivet.names import by_stem
from trivet.report import summaries
from trivet.report.table import Row, Table
from trivet.verdict.findings import Findings, ModelResult
from trivet.verdict.wording import joined

_NAMED = 150  # parameters and arrays
_COVERED = re.compile(r"Compared: |.+: Matched ([\d,]+) of \1 parameters: ")
_STATISTICS = "means, SDs, interval ends, tails, shape and dependence"


def facts(result: Findings) -> dict[str, str]:
    given = result.provenance
    found = {"Date": f"{given.date} (UTC)", "Command": given.command} if given else {}
    if result.verdict:
        found |= {"Criterion": criterion(result), "Verdict": result.verdict}
    return found | {"Seed": str(result.seed)}


def criterion(result: Findings) -> str:
    rate = f" Right samplers are accused in at most {100 * result.alpha:g}% of runs." if result.alpha else ""
    if margin := next((model.margin for model in result.models if model.margin), None):
        # Shares are compared by their likelihood ratio, which is close to a difference in 2 asin √share.
        share = math.sin(math.asin(0.025**0.5) + margin / 2) ** 2
        return (
            f"Equivalence within a margin of {margin:g}. That allows {margin:g} posterior SDs on a mean, "
            f"about {math.expm1(margin):.0%} on an SD, {margin:g} on a rank correlation, and about "
            f"{share:.0%} of one party's draws beyond an end of the other's 95% interval. To agree, every "
            "such difference must be shown to be inside it, with 99% confidence. To disagree, one in "
            f"{_STATISTICS} must be shown to be outside it.{rate}"
        )
    return (
        f"To agree, no difference in {_STATISTICS} may exceed Monte Carlo error, and the chains must be "
        "healthy and reach the stated resolution: the size of difference that would have been caught 95 "
        "times in 100, which on a mean is in posterior SDs. Log densities that can be compared must "
        f"match.{rate}"
    )


def coverage(model: ModelResult) -> dict[str, str]:
    if not model.verdict:
        return {}
    left_out = set(model.not_compared)
    names = dict.fromkeys(name for party in model.engines.values() for name in party.parameters)
    return _origins(model) | {
        "Compared": _by_array([name for name in names if name not in left_out]),
        "Not compared": _by_array(model.not_compared) or "no parameter was left out",
    }


def _origins(model: ModelResult) -> dict[str, str]:
    """A reviewer may not know an engine's name from one that the user chose."""
    run = [name for name, party in model.engines.items() if party.exact or party.seconds > 0]
    given = [name for name in model.engines if name not in run]
    parts = (("fitted by trivet", run), ("given as saved draws, and judged by those alone", given))
    return {"Parties": "; ".join(f"{joined(names)}, {how}" for how, names in parts if names)}


def notes(model: ModelResult) -> list[str]:
    """Without those that `coverage` gives in full."""
    return [note for note in summaries.notes(model) if not _COVERED.match(note)]


def _by_array(names: Sequence[str]) -> str:
    parts = [
        ", ".join(elements) if len(elements) < 3 else f"{array} ({len(elements):,} elements)"
        for array, elements in by_stem(names).items()
    ]
    return ", ".join(parts[:_NAMED]) + (f", and {len(parts) - _NAMED:,} more" if parts[_NAMED:] else "")


def tables(result: Findings) -> list[Table]:
    inputs = result.provenance.inputs if result.provenance else ()
    files: list[Row] = [[one.name, one.sha256, f"{one.bytes:,}"] for one in inputs]
    software = {
        (name, ", ".join(map(" ".join, versions.items())) or "not recorded"): None
        for name, versions in [
            *((name, party.versions) for model in result.models for name, party in model.engines.items()),
            ("this check", result.versions),
        ]
    }
    every = (
        Table(["input", "SHA-256", "bytes"], files, labels=2),
        Table(["party", "software"], [list(row) for row in software], labels=2),
    )
    return [table for table in every if table.rows]
