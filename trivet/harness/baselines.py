"""Baseline files: a posterior's summary with its errors, as JSON with a line for each parameter.

docs/formats.md describes the format. Every release reads the files of earlier ones.
"""

import json
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from trivet import seeds
from trivet.engine import Array
from trivet.errors import InputError
from trivet.harness import references
from trivet.harness.engines import Choice, Lineup, as_models, versions
from trivet.model import Model, ModelLike
from trivet.outputs import claim, write_text
from trivet.report.terminal import progress
from trivet.result import Result, document
from trivet.verdict.look import Goal
from trivet.verdict.parties import Party
from trivet.verdict.summary import FEATURES, KEY_LEVELS, Margins, Pairs, Summary

FORMAT = 1
_LOCATIONS = ("mean", "sd", "quantiles")  # kept to 12 digits, and the rest to 5
_WIDTHS = {
    "ess": len(FEATURES),
    "df": len(FEATURES),
    **dict.fromkeys(("quantiles", "below", "upto"), len(KEY_LEVELS)),
}
_MARGINS = ("mean", "sd", "quantiles", "kurtosis", "rhat", "count", "ess", "df", "below", "upto")
_PAIRS = ("correlation", "variance", "ess", "df")


def baseline(
    model: ModelLike | Sequence[ModelLike],
    out: str | PathLike[str],
    *,
    engines: Choice = None,
    resolution: float | None = None,
    seed: int | None = None,
) -> Result:
    """Cross-check the engines and, only if they agree, store the most precise of them in the file `out`."""
    models, seed, lineup = as_models(model), seeds.resolve(seed), Lineup.of(engines)
    goal = Goal(references.ALPHA, resolution)
    if not lineup.factories:
        raise InputError("A baseline needs at least one engine.")
    claim(Path(out))
    with progress() as update:
        built = [
            references.build(one, lineup, goal, seeds.derive(seed, one.fingerprint), update) for one in models
        ]
    results = []
    for one, found in zip(models, built, strict=True):
        result = replace(found.result, description=one.describe())
        if len(lineup.factories) == 1 and found.sound:
            result = replace(
                result, verdict=None, sentence=f"{found.anchor.name} alone, with no cross-check."
            )
        results.append(result)
    outcome = Result(tuple(results), seed, goal.alpha, versions())
    if outcome.verdict in ("agree", None):
        entries = [_entry(one, found.anchor) for one, found in zip(models, built, strict=True)]
        write_text(
            Path(out), _laid_out(document(kind="baseline", models=entries) | {"format": FORMAT}) + "\n"
        )
    return outcome


def _entry(model: Model, party: Party) -> dict[str, Any]:
    summary = party.summary
    assert summary.likelihood
    return {
        "name": model.name,
        "formula": model.formula,
        "source": {"engine": party.name, "exact": party.exact, "chains": party.chain_count, **party.versions},
        "model": _identity(model),
        "data": {name: sums.tolist() for name, (sums, _) in _checksums(model).items()},
        "parameters": _margin_rows(summary),
        "log-likelihood": _margin_rows(summary.likelihood),
        "pairs": [
            {"names": pair, **{key: _rounded(getattr(summary.pairs, key)[row], 5) for key in _PAIRS}}
            for row, pair in enumerate(summary.pairs.names)
        ],
    }


def _margin_rows(summary: Summary) -> list[dict[str, Any]]:
    kept = np.searchsorted(summary.levels, KEY_LEVELS)
    columns = {key: getattr(summary.margins, key) for key in _MARGINS}
    columns |= {key: columns[key][:, kept] for key in ("quantiles", "below", "upto")}
    return [
        {
            "name": name,
            **{key: _rounded(all[row], 12 if key in _LOCATIONS else 5) for key, all in columns.items()},
        }
        for row, name in enumerate(summary.names)
    ]


def _rounded(values: Array, digits: int) -> Any:
    return [_rounded(value, digits) for value in values] if np.ndim(values) else float(f"{values:.{digits}g}")


def _laid_out(value: Any, depth: int = 0) -> str:
    """JSON with one line for each parameter, pair and prior, so that a diff shows what moved."""
    if not value or not isinstance(value, dict | list) or depth == 4:
        return json.dumps(value, ensure_ascii=False)
    keys = [f"{json.dumps(key)}: " for key in value] if isinstance(value, dict) else [""] * len(value)
    items = value.values() if isinstance(value, dict) else value
    lines = [
        f"{' ' * (depth + 1)}{key}{_laid_out(item, depth + 1)}" for key, item in zip(keys, items, strict=True)
    ]
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    return f"{opening}\n" + ",\n".join(lines) + f"\n{' ' * depth}{closing}"


def _identity(model: Model) -> dict[str, Any]:
    priors = {f"prior on {name}": str(prior) for name, prior in model.priors.items()}
    return {"family": model.family, "number of rows": len(model.y), **priors}


def _checksums(model: Model) -> dict[str, tuple[Array, Array]]:
    """A weighted sum of each column, and its rounding error. A hash would differ between machines."""
    arrays = {"response": model.y, "predictors": model.X, "offset": model.offset}
    arrays |= {"trials": model.trials, "standard errors": model.se}
    for number, term in enumerate(model.groups, 1):
        arrays[f"group term {number}"] = np.column_stack([term.index, term.Z])
    weights = 1 + np.arange(len(model.y)) ** 2 % 65521 * 0.6180339887498949 % 1
    columns = {name: array.reshape(len(weights), -1) for name, array in arrays.items() if array is not None}
    return {name: (weights @ array, 1e-12 * (weights @ abs(array))) for name, array in columns.items()}


class Baselines:
    """The models of one baseline file."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            stored = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"Can't read the baseline {path}: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"The baseline {path} isn't valid JSON: {error}.") from None
        if not isinstance(stored, dict) or stored.get("kind") != "baseline":
            raise InputError(f"{path} isn't a baseline. Make one with `trivet baseline`.")
        if stored.get("format") != FORMAT:
            raise InputError(f"{path} has format {stored.get('format')}, which needs a newer trivet.")
        self._entries: Any = stored.get("models")

    def party(self, model: Model) -> Party:
        """The stored posterior of `model`. It is refused if the model or the data has changed."""
        try:
            entries = sorted(self._entries, key=lambda entry: entry["name"] != model.name)
            changes = [_change(model, entry) for entry in entries]
            if all(changes):
                raise InputError(
                    f"The baseline {self.path} doesn't fit {model.name}: {changes[0]} has changed. "
                    "If that is meant, store a new one with `trivet baseline`."
                )
            return _party(entries[changes.index(None)])
        except InputError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise InputError(f"The baseline {self.path} is damaged ({error!r}). Store a new one.") from None


def _change(model: Model, entry: dict[str, Any]) -> str | None:
    if [row["name"] for row in entry["parameters"]] != list(model.parameters):
        return f"the model's list of parameters (stored for {entry['formula']})"
    then, now = entry["model"], _identity(model)
    for key in then | now:
        if then.get(key) != now.get(key):
            return f"the model's {key} ({then.get(key)}, now {now.get(key)})"
    checksums = _checksums(model)
    for name in entry["data"] | checksums:
        sums, error = checksums.get(name, (np.nan, 0))
        if not np.all(abs(sums - np.array(entry["data"].get(name, np.nan))) <= error):
            return f"the data (the {name})"
    return None


def _party(entry: dict[str, Any]) -> Party:
    source = dict(entry["source"])
    engine, exact, chains = (source.pop(key) for key in ("engine", "exact", "chains"))
    party = Party("baseline", int(chains), versions=source, exact=bool(exact), stored=True, trusted=True)
    party.notes = [f"Stored from the engine {engine}."]
    names = tuple((first, second) for first, second in (row["names"] for row in entry["pairs"]))
    pairs = Pairs(names, **_columns(entry["pairs"], _PAIRS, {}))
    likelihood = _summary(entry["log-likelihood"], Pairs((), **_columns([], _PAIRS, {})))
    party.summary = replace(_summary(entry["parameters"], pairs), likelihood=likelihood)
    return party


def _summary(rows: list[dict[str, Any]], pairs: Pairs) -> Summary:
    columns = _columns(rows, _MARGINS, _WIDTHS)
    columns["kurtosis"][np.isnan(columns["kurtosis"] + columns["sd"] + columns["mean"])] = np.inf
    return Summary(np.array(KEY_LEVELS), Margins(tuple(row["name"] for row in rows), **columns), pairs)


def _columns(rows: list[dict[str, Any]], keys: Iterable[str], widths: dict[str, int]) -> dict[str, Array]:
    """Only a moment may be null. Any other gap would make a test that can't fail."""
    columns = {key: np.array([row[key] for row in rows], dtype=float) for key in keys}
    for key, values in columns.items():
        shape = (len(rows), widths[key]) if key in widths else (len(rows),)
        known = np.isfinite(values).all() or key in ("mean", "sd", "kurtosis")
        if values.shape != shape or not known or (key in ("ess", "df", "count") and (values <= 0).any()):
            raise ValueError(f"a bad {key}")
    return columns
