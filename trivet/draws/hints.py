"""What to suggest for columns that match nothing. A pair needs evidence in its names: position is none."""

import json
import re
import shlex
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import permutations
from os.path import commonprefix
from typing import TYPE_CHECKING

from trivet.draws.container import Draws
from trivet.draws.mapping import BLANK
from trivet.draws.spelling import are_positions, numbers_by_axis
from trivet.errors import listing
from trivet.model.names import brms_name
from trivet.names import by_stem, indices, stem

if TYPE_CHECKING:
    from trivet.model import Model

MOST_SUGGESTED = 40
_MOST_BLANKS = 12
_MOST_CROSSED = 4  # variables in an interaction whose every order is tried
# Names that say what they hold. A name such as tau or s is used for too many things.
_SCALES = {
    r"sig(ma)?[._]?(2|sq(uared)?)([._][ye])?": "sigma^2",
    r"l(og|n)[._]?sig(ma)?": "log(sigma)",
    r"sig(ma)?([._]?[ye])?": "sigma",
}
_ONLY_SCALES = {r"s2|var(iance)?": "sigma^2", r"prec(ision)?": "1/sigma^2"}  # where there is no other


def map_options(
    draws: Draws, spare: Sequence[str], missing: Sequence[str], model: "Model | None" = None
) -> list[str]:
    """Lines that offer a --map for each pair that the names support, and blanks for the other parameters."""
    pairs = likely_pairs(draws, spare, missing)
    lines = []
    polynomial = [name for name in spare if name.endswith(".L") and f"{name[:-1]}Q" in spare]
    rivals = rival_levels(draws, spare, missing, model)
    if polynomial:
        lines.append(
            f"{polynomial[0]} is a polynomial contrast, which R gives an ordered factor, so no renaming will "
            "match it or the intercept. Fit again with factor(..., ordered = FALSE)."
        )
    elif rivals:
        lines.append(
            f"If {rivals[0]} and {rivals[1]} are levels of one factor, its baselines differ, and so do the "
            "meanings of the intercept and of its other levels. Fit again with the same baseline."
        )
    if polynomial or rivals:
        pairs = {column: name for column, name in pairs.items() if re.search("sd_|sigma", name)}
    if entries := _entries(draws, pairs):
        lines.append(f"By their names, these are the same (map= in Python):\n  {_options(entries)}")
    placed = {"sigma" if name in (_SCALES | _ONLY_SCALES).values() else name for name in pairs.values()}
    blanks = _whole_arrays([name for name in missing if name not in placed], draws)
    blanks = [name for name in blanks if name not in set(map(stem, placed))]
    if blanks and len(spare) > len(pairs) and not (polynomial or rivals):
        more = f" (and {len(blanks) - _MOST_BLANKS:,} more)" if len(blanks) > _MOST_BLANKS else ""
        lines.append(
            f"Put your column in the place of each {BLANK}{more}, or name every column with --names:\n"
            f"  {_options([(BLANK, name) for name in blanks[:_MOST_BLANKS]])}"
        )
        if not model and not any(name.startswith("b_") for name in missing):
            lines.append(
                "If you use other parameters, give an expression of your columns, as in "
                "--map '(theta - mu) / tau=eta' or --map '1/sqrt(precision)=sd'."
            )
    return lines


def _whole_arrays(missing: Sequence[str], draws: Draws) -> list[str]:
    """An array that is numbered, and of which the draws have no part, goes by its name alone."""
    present = set(map(stem, draws.names))
    return [
        name
        for array, names in by_stem(missing).items()
        for name in ([array] if array not in present and not any(map(_says_something, names)) else names)
    ]


def likely_pairs(draws: Draws, spare: Sequence[str], missing: Sequence[str]) -> dict[str, str]:
    """For each column whose name or label says so, what it holds. A tie between two is no evidence."""
    keys = {column: _key(name) for column, name in _telling(draws, spare).items()}
    if any(name.startswith("b_") for name in draws.names):  # in brms's own draws, Intercept is centred
        keys.pop("Intercept", None)
    targets = {name: _key(name) for name in missing if _says_something(name)}
    # R's data.frame writes a:b as a.b, which has the key of ab.
    joined = {
        "".join(order): key
        for key in targets.values()
        if 0 < key.count(":") < _MOST_CROSSED
        for order in permutations(key.split(":"))
    }
    keys |= {
        column: joined[key]
        for column, key in keys.items()
        if "." in column and key in joined and key not in targets.values()
    }
    own, other = Counter(keys.values()), Counter(targets.values())
    named = {key: name for name, key in targets.items() if other[key] == own[key] == 1}
    pairs = {column: named[key] for column, key in keys.items() if key in named}
    pairs |= _alike_arrays([column for column in spare if column not in pairs], missing)
    if "sigma" in missing and "sigma" not in pairs.values():
        alone = not any(re.match("sd_|tau", name) for name in (*missing, *draws.names))
        usual = [
            (column, meaning)
            for pattern, meaning in (_SCALES | _ONLY_SCALES if alone else _SCALES).items()
            for column in spare
            if column not in pairs and re.fullmatch(pattern, column, re.IGNORECASE)
        ]
        pairs |= usual if len(usual) == 1 else []
    return pairs


def _alike_arrays(spare: Sequence[str], missing: Sequence[str]) -> dict[str, str]:
    """The elements of numbered arrays of one size whose names differ only in case, dots and underscores."""

    def by_key(names: Sequence[str]) -> dict[str, list[str]]:
        arrays = [(re.sub("[._]", "", array).casefold(), each) for array, each in by_stem(names).items()]
        uses = Counter(key for key, _ in arrays)
        return {key: each for key, each in arrays if uses[key] == 1 and not _says_something(each[0])}

    own, wanted = by_key(spare), by_key(missing)
    return {
        column: stem(wanted[key][0]) + column.removeprefix(stem(column))
        for key, columns in own.items()
        if len(columns) == len(wanted.get(key, ())) and stem(columns[0]) != stem(wanted[key][0])
        for column in columns
    }


def other_baseline(draws: Draws, found: Mapping[str, str], model: "Model") -> str:
    """A message, if the draws have a coefficient for a factor's baseline in the place of another level's."""
    keys = [_key(name) for name in _telling(draws, draws.names).values()]
    causes, lines = [], []
    for factor, baseline in model.describe().baselines.items():
        start = f"b_{brms_name(factor)}"
        dummies = {
            name: name.removeprefix(start)
            for name, column in zip(model.coefficients, model.X.T, strict=True)
            if name.startswith(start) and name != start and ":" not in name and set(column) <= {0, 1}
        }
        lacking = [name for name in dummies if name not in found and _key(name) not in keys]
        if len(lacking) == 1 and _key(start + baseline) in keys:
            theirs = dummies.pop(lacking[0])
            others = {_key(start + level): level for level in (*dummies.values(), baseline)}
            levels = [theirs, *dict.fromkeys(others[key] for key in (*keys, *others) if key in others)]
            causes.append(f"{factor} has {theirs} as its baseline in the draws, and {baseline} in the model")
            column = re.sub(r"^\w+\((.*)\)$", r"\1", factor)
            key = column if re.fullmatch(r"\w+", column, re.ASCII) else json.dumps(column, ensure_ascii=False)
            lines.append(f"  {key} = {json.dumps(levels, ensure_ascii=False)}")
    if not causes:
        return ""
    return (
        f"The baseline differs: {listing(causes)}. The intercept and the other levels' coefficients then "
        "mean different things, so no renaming will match them. Put this in the model file "
        "(levels= in Python):\n  [levels]\n" + "\n".join(lines)
    )


def _telling(draws: Draws, columns: Iterable[str]) -> dict[str, str]:
    """Each column's name with its labels, but for elements that have only a position."""
    labels, arrays = draws.labels, by_stem(draws.names)
    positional = {array for array in set(map(stem, columns)) if _is_positional(arrays[array])}
    return {
        name: labels.get(name, name) for name in columns if name in labels or stem(name) not in positional
    }


def _is_positional(elements: Sequence[str]) -> bool:
    return any(
        axis and min(axis) < 2 and are_positions(axis, min(axis)) for axis in numbers_by_axis(elements)
    )


def _says_something(name: str) -> bool:
    """Whether a parameter's brackets, if it has any, hold labels. Those of a group's effects always do."""
    return name.startswith("r_") or not any(map(str.isdecimal, indices(name)))


def _key(name: str) -> str:
    """What is left of a name without the habits of brms, R, Patsy and Bambi."""
    if found := re.fullmatch(r"sd_(.+)__(.+)|r_(.+)\[([^,]+),(.+)\]", name):
        group, term, level = found[1] or found[3], found[2] or found[5], found[4]
        return f"{_key(term)}|{_key(group)}" + (f"[{level}]" if level else " sd")
    if found := re.fullmatch(r"(.+)\|(.+?)(?:_sigma|\[(.+)\])", name):
        term = "Intercept" if found[1] == "1" else found[1]
        return f"{_key(term)}|{_key(found[2])}" + (f"[{found[3]}]" if found[3] else " sd")
    name = re.sub(r"^(b|beta)[._](?=\D)|^X(?=\.Intercept\.$)", "", name)
    name = re.sub(r"\b(C|(as\.)?factor)\(([^(),]+)\)|^(as\.)?factor", lambda found: found[3] or "", name)
    parts, labels = stem(name).split(":"), indices(name)
    if len(labels) == len(parts) > 1:  # Bambi's a:b[x, y]
        name = ":".join(part + label for part, label in zip(parts, labels, strict=True))
    name = brms_name(name.replace("[T.", "[").replace("**", "^"))
    return ":".join(sorted(re.sub(r"[\W_]", "", part).casefold() for part in name.split(":")))


def rival_levels(
    draws: Draws, spare: Sequence[str], missing: Sequence[str], model: "Model | None" = None
) -> tuple[str, str] | None:
    """In a regression, a column and a coefficient without partners, whose names differ only at the end.

    A `model` tells which coefficients belong to factors.
    """
    if not any("intercept" in name.lower() for name in (*draws.names, *missing)):
        return None
    pairs = likely_pairs(draws, spare, missing)
    placed, spare = set(pairs.values()), [name for name in spare if name not in pairs]
    coefficients = [name for name in missing if name not in placed and not re.match("r_|sd_|cor_|sig", name)]
    if model:
        starts = tuple(f"b_{brms_name(factor)}" for factor in model.describe().baselines)
        coefficients = [name for name in coefficients if name.startswith(starts)]
    for column in list(_telling(draws, spare).values())[:MOST_SUGGESTED]:
        for name in coefficients[:MOST_SUGGESTED]:
            keys = [_key(column), _key(name)]
            if 3 <= len(commonprefix(keys)) < min(map(len, keys)) and "|" not in keys[0]:  # noqa: RUF071
                return column, name
    return None


def _entries(draws: Draws, pairs: Mapping[str, str]) -> list[tuple[str, str]]:
    """The pairs as --map takes them. One entry does for an array whose labels all carry over."""
    labels, arrays, entries = draws.labels, by_stem(draws.names), []
    for array, columns in by_stem(pairs).items():
        each = [(labels.get(column, column), pairs[column]) for column in columns]
        forms = {name.replace(f"[{','.join(indices(label))},", "[*,") for label, name in each}
        if all(indices(column) == indices(pairs[column]) != [] for column in columns):
            forms = {stem(pairs[column]) for column in columns}
        if len(forms) == 1 < len(each) == len(arrays[array]):
            each = [(array, forms.pop())]
        entries += each
    return entries[:MOST_SUGGESTED]


def _options(entries: Iterable[tuple[str, str]]) -> str:
    return " ".join(f"--map {shlex.quote(f'{yours}={meaning}')}" for yours, meaning in entries)
