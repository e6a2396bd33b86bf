"""What can be wrong with a model and its data, in words that name the cause."""

import re
from collections.abc import Mapping, Sequence
from difflib import SequenceMatcher
from typing import Any

import numpy as np

from trivet.errors import InputError, listing, suggestion
from trivet.names import stem

from .running import Graph, JagsError
from .source import Source

_PREDICTION = re.compile(r"rep|new|pred|sim|star|tilde|prior|ppc", re.IGNORECASE)
_ADVICE = {
    "dflat": "JAGS has no improper priors. Use a wide normal or uniform one.",
    r"I\(,\) notation|near \"C\"": "In JAGS, write a truncation as T(,), and censoring with dinterval.",
    r"Attempt to redefine|is a logical node and cannot be observed": (
        "JAGS defines a node once. Transform data in a `data { ... }` block before the model."
    ),
    r"Unknown function: cut": "JAGS has no cut(), whose draws belong to no posterior.",
    r"out of range|Dimension mismatch|Non-conforming": "Check the data's sizes against the model's loops.",
}


def require_data(source: Source, data: Mapping[str, Any]) -> None:
    defined = {relation.name for relation in (*source.relations, *source.data_relations)}
    used = {name for relation in (*source.relations, *source.data_relations) for name in relation.uses}
    declared_only = set(source.names) - used - set(source.words[source.words.index("{") :])
    if missing := [name for name in source.names if name not in defined | set(data) | declared_only]:
        hint = suggestion(missing[0], _unused(source, data))
        where = "which its data lack." if data else "which it doesn't define. Give its data with --data FILE."
        near = hint.replace("Did you mean", f"Is {missing[0]!r} the data's") if hint.endswith("?") else ""
        raise InputError(f"{source.name} needs {listing(missing)}, {where}{near}")


def require_observed(source: Source, data: Mapping[str, Any], graph: Graph) -> list[str]:
    """JAGS takes a node whose data are misspelt for a parameter. Gives notes where that is only possible."""
    if random := [relation.name for relation in source.data_relations if relation.distribution]:
        raise InputError(
            f"{source.name} simulates {listing(random)} in its data block, so each run has another "
            "posterior. Save those values, and give them as data."
        )
    unused = _unused(source, data)
    parents = {name for relation in source.relations for name in relation.uses}
    without_data = [name for name in graph.state if name not in graph.data]
    sampled = set(map(stem, graph.sampled))
    ends = [name for name in without_data if name not in sampled]
    last = [name for name in ends if not any(name in source.parents(other) for other in graph.state)]
    for name in without_data:
        for datum in unused:
            size = np.size(data[datum])
            ours, theirs = (re.sub("[._]", "", one).casefold() for one in (name, datum))
            alike = SequenceMatcher(None, ours, theirs).ratio()
            response = name in last and not _PREDICTION.search(name)
            if (response and alike == 1) or (
                size == graph.state[name].size and (alike == 1 or (size > 1 and (alike >= 0.8 or response)))
            ):
                raise InputError(
                    f"{source.name} has no data for {name}, and doesn't use the data's {datum}. "
                    f"JAGS would take {name} to be unobserved. If they are the same, spell them alike. "
                    f"If not, leave {datum} out."
                )
    if not sampled:
        lacking = last or [name for name in ends if name not in parents]
        raise InputError(
            f"The data inform no parameter of {source.name}"
            + (f", as there are none for {listing(lacking)}." if lacking else ".")
            + (f" It doesn't use the data's {listing(unused)}." if unused else "")
            + ("" if data else " Give its data with --data FILE.")
        )
    notes = [f"{source.name} doesn't use the data's {listing(unused)}."] if unused else []
    gaps = {name: int(np.isnan(data[name]).sum()) for name in graph.state if name in data}
    if counts := [f"{count:,} of {name}" for name, count in gaps.items() if count]:
        notes.append(f"Values that are NA in the data are unobserved, so JAGS draws them: {listing(counts)}.")
    if predicted := [name for name in last if not _PREDICTION.search(name)]:
        notes.append(f"Without data, and so only predicted: {listing(predicted)}.")
    return notes


def explained(source: Source, error: JagsError) -> InputError:
    """JAGS's own message, with the line that it points to."""
    said = re.sub(r"^Error parsing model file: |^Compilation error on line \d+\. ", "", str(error)).rstrip(
        "."
    )
    advice = [advice for pattern, advice in _ADVICE.items() if re.search(pattern, said)]
    line = re.search(r"on line (\d+)", str(error))
    lines: Sequence[str] = source.lines[int(line[1]) - 1 : int(line[1])] if line else ()
    shown = f"\n  {line[1]}: {lines[0].strip()[:200]}" if line and lines and lines[0].strip() else ""
    return InputError(" ".join([f"JAGS can't compile {source.name}: {said}.", *advice]) + shown)


def _unused(source: Source, data: Mapping[str, Any]) -> list[str]:
    return [name for name in data if name not in source.names]
