"""Baseline files: a posterior's summary with its errors, as JSON with a line for each parameter.

docs/commands.md describes the format. Every release reads the files of earlier ones.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from itertools import combinations, permutations
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from trivet.engine import Array
from trivet.errors import InputError, listing
from trivet.harness.landmarks import Landmarks
from trivet.runner import columns_of
from trivet.system import provenance
from trivet.system.outputs import write_text
from trivet.targets import Target
from trivet.verdict.dependence import IN_TRIPLES, Pairs, Screen
from trivet.verdict.findings import document
from trivet.verdict.labels import Move, Relabelling
from trivet.verdict.margins import FEATURES, KEY_LEVELS, Margins
from trivet.verdict.parties import Party
from trivet.verdict.rounding import EXACTLY
from trivet.verdict.rows import Order
from trivet.verdict.summary import Summary

FORMAT = 2
_FIRST_LEVELS = (0.0005, 0.005, 0.025, 0.07, 0.5, 0.93, 0.975, 0.995, 0.9995)  # format 1 doesn't list its own
_FIRST_STAND_INS = ("bulk", "q2.5", "q97.5")  # for the features that format 1 has no ESS for
_LOCATIONS = ("mean", "sd", "quantiles")  # kept to 12 digits, and the rest to 5
_BY_LEVEL = ("quantiles", "below", "upto")
_MARGINS = ("mean", "sd", "quantiles", "kurtosis", "rhat", "count", "ess", "df", "below", "upto")
_PAIRS = ("correlation", "variance", "ess", "df")
_UNTIED: Mapping[str, Any] = {
    "atom": np.nan,
    "grid": EXACTLY,
    "rounding": EXACTLY,
    "tied": 0.0,
}  # unless a row says otherwise
_FEW_TIES = 1e-6
_DAMAGE = (LookupError, TypeError, ValueError, AttributeError)


class Fitted(NamedTuple):
    target: Target
    party: Party
    landmarks: Landmarks | None = None


class BaselineFile:
    """The models of one baseline file."""

    def __init__(self, path: Path, *, may_be_new: bool = False) -> None:
        self.path = path
        self._entries: Any = []
        if may_be_new and not (path.exists() and path.stat().st_size):
            return
        provenance.note(path)
        try:
            stored = json.loads(path.read_bytes())
        except OSError as error:
            raise InputError(f"Can't read the baseline {path}: {error.strerror}.") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"The baseline {path} isn't valid JSON: {error}.") from None
        if not isinstance(stored, dict) or stored.get("kind") != "baseline":
            raise InputError(f"{path} isn't a baseline. Make one with `trivet baseline`, in another file.")
        if stored.get("format") not in range(1, FORMAT + 1):
            raise InputError(f"{path} has format {stored.get('format')}, which needs a newer trivet.")
        self._entries = stored.get("models")

    def party(self, target: Target) -> Party:
        """The stored posterior of `target`. It is refused if the model or the data has changed."""
        try:
            entries = sorted(self._entries, key=lambda entry: entry["name"] != target.name)
            changes = [_change(target, entry) for entry in entries]
            if all(changes):
                raise InputError(
                    f"The baseline {self.path} doesn't fit {target.name}: {changes[0]} has changed. "
                    "If that is meant, store a new one with `trivet baseline`."
                )
            entry = entries[changes.index(None)]
            if _shift(target, entry):  # so the log density's own draws can't be compared
                entry = entry | {"derived": [row for row in entry["derived"] if row["name"] != "log density"]}
            return _party(entry)
        except InputError:
            raise
        except _DAMAGE as error:
            raise self._damaged(error) from None

    def store(self, fitted: Sequence[Fitted]) -> list[str]:
        """Write these posteriors in place of their earlier ones. The notes say what became of the rest."""
        entries: list[Any] = list(self._entries or ())
        kept, notes = list(range(len(entries))), []
        for target, party, landmarks in fitted:
            try:
                earlier = [at for at in kept if _supersedes(target, entries[at])]
            except _DAMAGE as error:
                raise self._damaged(error) from None
            if earlier:
                place = min(earlier, key=lambda at: entries[at]["name"] != target.name)
                kept.remove(place)
                if change := _change(target, entries[place]):
                    notes.append(f"It replaces the baseline of {target.name}, in which {change} differed.")
                entries[place] = _entry(target, party, landmarks)
            else:
                entries.append(_entry(target, party, landmarks))
        write_text(
            self.path, _laid_out(document(kind="baseline", models=entries) | {"format": FORMAT}) + "\n"
        )
        others = listing(entries[at]["name"] for at in kept)
        return [*notes, f"The file's other models are kept: {others}."] if kept else notes

    def _damaged(self, error: Exception) -> InputError:
        return InputError(f"The baseline {self.path} is damaged ({error!r}). Delete it, and store a new one.")


def _supersedes(target: Target, entry: Mapping[str, Any]) -> bool:
    """Whether `entry` is of this model, as it is or before a change. Where that is in doubt, it isn't."""
    alike = (entry["name"], entry["formula"]) == (target.name, target.describe().title)
    named = target.name != "model" or not _changed_data(
        target, entry
    )  # any model without a name has that one
    return not _change(target, entry) or (alike and named)


def _change(target: Target, entry: Mapping[str, Any]) -> str | None:
    names, own = [row["name"] for row in entry["parameters"]], columns_of(target.variables)
    if tuple(names[: len(own)]) != own or not set(target.derived).issuperset(names[len(own) :]):
        return f"the model's list of parameters (stored for {entry['formula']})"
    then, now = entry["model"], target.identity()[0]
    for key in then | now:
        if then.get(key) != now.get(key):
            return f"the model's {key} ({then.get(key)}, now {now.get(key)})"
    return _changed_data(target, entry)


def _changed_data(target: Target, entry: Mapping[str, Any]) -> str | None:
    if _shift(target, entry) is None:
        return "the log density"
    checksums = _checksums(target)
    for name in entry["data"] | checksums:
        (sums, error), stored = checksums.get(name, (np.nan, 0)), np.array(entry["data"].get(name, np.nan))
        if np.shape(sums) != stored.shape or not np.all(abs(sums - stored) <= error):
            return f"the data (the {name})"
    return None


def _shift(target: Target, entry: Mapping[str, Any]) -> float | None:
    if not (rows := entry.get("landmarks")):
        return 0.0
    landmarks = Landmarks(*(np.array([row[key] for row in rows], float) for key in ("point", "value")))
    alike = target.log_density and landmarks.points.shape[1] == len(columns_of(target.variables))
    return landmarks.shift(target) if alike else None


def _checksums(target: Target) -> dict[str, tuple[Array, Array]]:
    """A weighted sum of each column, and its rounding error. A hash would differ between machines."""
    checksums = {}
    for name, array in target.identity()[1].items():
        weights = 1 + np.arange(len(array)) ** 2 % 65521 * 0.6180339887498949 % 1
        columns = array.reshape(len(array), -1)
        checksums[name] = weights @ columns, 1e-12 * (weights @ abs(columns))
    return checksums


def _entry(target: Target, party: Party, landmarks: Landmarks | None) -> dict[str, Any]:
    summary, extras = party.summary, dict[str, Any]()
    assert summary.screen
    if landmarks:
        pairs = zip(landmarks.points.tolist(), landmarks.values.tolist(), strict=True)
        extras["landmarks"] = [
            {"point": point, "value": value if np.isfinite(value) else None} for point, value in pairs
        ]
    if party.fixed:
        extras["draws"] = {"order": asdict(party.order), "rounding": summary.margins.rounding.tolist()}
    if party.relabel:
        extras["relabelling"] = json.loads(json.dumps(asdict(party.relabel), default=lambda a: a.tolist()))
    return {
        "name": target.name,
        "formula": target.describe().title,
        "source": {"engine": party.name, "exact": party.exact, "chains": party.chain_count, **party.versions},
        "model": target.identity()[0],
        "data": {name: sums.tolist() for name, (sums, _) in _checksums(target).items()},
        "method": {"levels": KEY_LEVELS, "thinning": _rounded(summary.screen.noise, 3)},
        "parameters": _margin_rows(summary.margins),
        "derived": _margin_rows(summary.derived) if summary.derived else [],
        "pairs": [
            {"names": pair, **{key: _rounded(getattr(summary.pairs, key)[row], 7) for key in _PAIRS}}
            for row, pair in enumerate(summary.pairs.names)
        ],
        "screen": _screen_rows(summary.screen),
        **extras,
    }


def _margin_rows(margins: Margins) -> list[dict[str, Any]]:
    kept = np.searchsorted(margins.levels, KEY_LEVELS)
    columns = {key: getattr(margins, key) for key in _MARGINS}
    columns |= {key: columns[key][:, kept] for key in _BY_LEVEL}
    return [
        {
            "name": name,
            **{key: _rounded(all[row], 12 if key in _LOCATIONS else 5) for key, all in columns.items()},
            **(
                _ties(margins, row)
                if margins.tied[row] > _FEW_TIES or not np.isnan(margins.atom[row])
                else {}
            ),
        }
        for row, name in enumerate(margins.names)
    ]


def _ties(margins: Margins, row: int) -> dict[str, Any]:
    """What only a discrete parameter, or one with a point mass, needs."""
    return {key: getattr(margins, key)[row].tolist() for key in _UNTIED}


def _screen_rows(screen: Screen) -> list[dict[str, Any]]:
    """Each parameter's products with itself and those before it, in thousandths."""

    def text(values: Array) -> str:
        return " ".join(map(str, np.rint(1000 * values).astype(int).ravel().tolist()))

    return [
        {
            "name": name,
            "pairs": text(screen.pairs[:, at, :, : at + 1]),
            "triples": text(screen.triples[at][np.triu_indices(at, 1)]) if at < len(screen.triples) else "",
        }
        for at, name in enumerate(screen.names)
    ]


def _rounded(values: Any, digits: int) -> Any:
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


def _party(entry: Mapping[str, Any]) -> Party:
    source = dict(entry["source"])
    engine, exact, chains = (source.pop(key) for key in ("engine", "exact", "chains"))
    party = Party("baseline", int(chains), versions=source, exact=bool(exact), stored=True, trusted=True)
    party.notes = [f"Stored from the engine {engine}."]
    names = tuple((first, second) for first, second in (row["names"] for row in entry["pairs"]))
    pairs = Pairs(names, **_columns(entry["pairs"], _PAIRS, {}))
    if "log-likelihood" in entry:
        party.notes.append(
            "It is in format 1, so only rank correlations test dependence. Store it again for more."
        )
        levels, derived, screen = _FIRST_LEVELS, entry["log-likelihood"], None
    else:
        levels, derived, screen = entry["method"]["levels"], entry["derived"], _screen(entry)
    margins = _margins(entry["parameters"], levels)
    if own := entry.get("draws"):
        party.fixed, party.order, party.notes = True, Order(**own["order"]), ["Stored from draws of yours."]
        rounding = np.array(own["rounding"], float).reshape(margins.rounding.shape)
        margins = replace(margins, rounding=np.where(np.isnan(rounding), EXACTLY, rounding))
    if stored := entry.get("relabelling"):
        moves = tuple(Move(**one | {"columns": np.array(one["columns"])}) for one in stored["moves"])
        party.relabel = Relabelling(**stored | {"key": np.array(stored["key"]), "moves": moves})
    party.summary = Summary(margins, pairs, screen, _margins(derived, levels) if derived else None)
    return party


def _margins(rows: list[dict[str, Any]], levels: Sequence[float]) -> Margins:
    stand_ins = [FEATURES.index(name) for name in _FIRST_STAND_INS] if levels is _FIRST_LEVELS else []
    widths = dict.fromkeys(("ess", "df"), len(FEATURES) - len(stand_ins)) | dict.fromkeys(
        _BY_LEVEL, len(levels)
    )
    columns = _columns(rows, _MARGINS, widths)
    columns |= {key: np.hstack([columns[key], columns[key][:, stand_ins]]) for key in ("ess", "df")}
    columns["kurtosis"][np.isnan(columns["kurtosis"] + columns["sd"] + columns["mean"])] = np.inf
    for key, usual in _UNTIED.items():  # JSON has null for both no atom and no limit to the digits
        values = np.array([row.get(key, usual) for row in rows], dtype=float)
        columns[key] = np.where(np.isnan(values), usual, values)
    return Margins(tuple(row["name"] for row in rows), np.array(levels, dtype=float), **columns)


def _screen(entry: Mapping[str, Any]) -> Screen:
    rows = entry["screen"]
    orders, few = round(len(rows[0]["pairs"].split()) ** 0.5), min(len(rows), IN_TRIPLES)
    pairs, triples = np.zeros((orders, len(rows)) * 2, np.float32), np.zeros((few,) * 3)
    for at, row in enumerate(rows):
        values = np.array(row["pairs"].split(), dtype=int).reshape(orders, orders, at + 1) / 1000
        pairs[:, at, :, : at + 1], pairs[:, : at + 1, :, at] = values, values.transpose(1, 2, 0)
        for others, value in zip(
            combinations(range(at * (at < few)), 2), row["triples"].split(), strict=True
        ):
            for place in permutations((*others, at)):
                triples[place] = int(value) / 1000
    return Screen(tuple(row["name"] for row in rows), pairs, triples, float(entry["method"]["thinning"]))


def _columns(rows: list[dict[str, Any]], keys: Iterable[str], widths: dict[str, int]) -> dict[str, Array]:
    """Only a moment may be null. Any other gap would make a test that can't fail."""
    columns = {key: np.array([row[key] for row in rows], dtype=float) for key in keys}
    for key, values in columns.items():
        shape = (len(rows), widths[key]) if key in widths else (len(rows),)
        known = np.isfinite(values).all() or key in ("mean", "sd", "kurtosis")
        if values.shape != shape or not known or (key in ("ess", "df", "count") and (values <= 0).any()):
            raise ValueError(f"a bad {key}")
    return columns
