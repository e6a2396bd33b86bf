"""Lining columns up with parameters. Nothing is guessed: a mismatch gives the option to paste."""

import re
import shlex
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from trivet.draws.container import Draws
from trivet.draws.names import are_placeholders, parse_names
from trivet.errors import InputError, listing, suggestion

_MOST_SUGGESTED = 40
# What people call a residual scale, and what such a column then holds.
_SCALES = {
    r"(sig(ma)?|s)[._]?(2|sq(uared)?)|var(iance)?": "sigma^2",
    r"prec(ision)?|tau": "1/sigma^2",
    r"l(og|n)?[._]?sig(ma)?": "log(sigma)",
    r"sig|s|sd|sigma[._]?[ye]": "sigma",
}


def match(draws: Draws, wanted: Sequence[str], *, only: str | Sequence[str] | None = None) -> Draws:
    """The columns for `wanted`, in that order and all finite. `only` asks for a subset of them."""
    asked = subset(wanted, only) if only else list(wanted)
    if not asked:
        raise InputError("There are no parameters to compare.")
    columns = _columns(draws, asked)
    used = set(columns.values())
    spare = [name for name in draws.names if name not in used]
    if len(columns) < len(asked):
        raise InputError(_mismatch(draws, asked, list(columns), spare))
    matched = draws.select([columns[name] for name in asked]).transformed(asked, lambda chain: chain)
    matched.require_finite()
    notes = [f"Matched {len(asked):,} of {len(wanted):,} parameters: {listing(asked)}."]
    if respelt := [f"{column} as {name}" for name, column in columns.items() if column != name]:
        notes.append(f"Read {listing(respelt, 4)}.")
    if spare:
        notes.append(f"Columns left out: {listing(spare)}.")
    if skipped := [name for name in wanted if name not in columns]:
        notes.append(f"Not compared, as --only asked: {listing(skipped)}.")
    return matched.noting(*notes)


def subset(names: Sequence[str], only: str | Sequence[str]) -> list[str]:
    """Those of `names` that `only` lists. `*` and `?` are wildcards; an array's name takes all of it."""
    chosen: set[str] = set()
    for pattern in (each for entry in parse_names(only) for each in parse_names(entry)):
        expression = re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".") + r"(\[.*\])?")
        if not (found := {name for name in names if expression.fullmatch(name)}):
            raise InputError(f"--only {pattern} matches no parameter.{suggestion(pattern, names)}")
        chosen |= found
    return [name for name in names if name in chosen]


def _columns(draws: Draws, asked: Sequence[str]) -> dict[str, str]:
    """For each parameter found, its column: by name, by label, or as R's `make.names` spells it."""
    present = set(draws.names)
    if present.issuperset(asked):
        return {name: name for name in asked}
    tidy = {re.sub(r" *([\[\],]) *", r"\1", name): name for name in draws.names}
    found = {}
    for name in asked:
        spellings = (name, tidy.get(name), draws.aliases.get(name), re.sub(r"[^\w.]", ".", name))
        if column := next((each for each in spellings if each in present), None):
            found[name] = column
    uses = Counter(found.values())
    return {name: column for name, column in found.items() if uses[column] == 1 or name == column}


def _mismatch(draws: Draws, asked: Sequence[str], found: Sequence[str], spare: Sequence[str]) -> str:
    if not found and are_placeholders(draws.names):
        return _ask_for_names(len(draws.names), asked)
    present = set(found)
    missing = [name for name in asked if name not in present]
    lines = [f"The draws have no column for {listing(missing)}."]
    lines.append(f"Matched: {listing(found) or 'nothing'}. Columns left over: {listing(spare) or 'none'}.")
    if "b_Intercept" in missing and "Intercept" in spare:
        lines.append(
            "In brms, Intercept is the intercept at the predictors' means and b_Intercept the one at zero. "
            "Map the first to the second only if yours is the intercept at zero."
        )
    if len(missing) <= _MOST_SUGGESTED and (pairs := list(_likely_pairs(missing, spare))):
        options = " ".join(f"--map {shlex.quote(f'{yours}={meaning}')}" for yours, meaning in pairs)
        lines.append(f"If this is what your columns are, add (map= in Python):\n  {options}")
    elif spare:
        lines.append("Say which is which with --map yours=parameter, or name every column with --names.")
    if found:
        lines.append(f"To compare only what matched, add:\n  --only {shlex.quote(_patterns(found, missing))}")
    return "\n".join(lines)


def _ask_for_names(count: int, asked: Sequence[str]) -> str:
    names = [*asked[:count], *(f"other{number}" for number in range(1, count - len(asked) + 1))]
    option = f"--names {shlex.quote(','.join(names))}"
    if count < len(asked):
        option += f" --only {shlex.quote(','.join(names))}"
    if len(names) > len(asked) + _MOST_SUGGESTED:
        return (
            f"The draws have {count:,} unnamed columns for {len(asked)} parameters. "
            "There must be a row for each draw and a column for each parameter: are they transposed?"
        )
    return (
        f"The draws' {count} columns have no names. The {len(asked)} parameters: {listing(asked)}.\n"
        f"Name the columns in their order (names= in Python), such as:\n  {option}"
    )


def _likely_pairs(missing: Sequence[str], spare: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Suggestions only: by a usual name, then by likeness, then by position if the numbers allow."""
    columns, unplaced = [name for name in spare if name not in ("lprior", "deviance")], []
    for name in missing:
        usual = [
            (column, meaning)
            for pattern, meaning in _SCALES.items()
            for column in columns
            if name == "sigma" and re.fullmatch(pattern, column, re.IGNORECASE)
        ]
        alike = _alike(name, columns) if "[" not in name else []
        if pairs := usual or [(column, name) for column in alike]:
            columns.remove(pairs[0][0])
            yield pairs[0]
        else:
            unplaced.append(name)
    if len(columns) == len(unplaced):
        yield from zip(columns, unplaced, strict=True)


def _alike(name: str, columns: Sequence[str]) -> list[str]:
    stems = {column.casefold().removeprefix("b_"): column for column in columns}
    return [stems[stem] for stem in get_close_matches(name.casefold().removeprefix("b_"), stems, 1, 0.8)]


def _patterns(found: Sequence[str], missing: Sequence[str]) -> str:
    """`found` as a short list: an array that matched whole goes by its name alone."""
    partial = {name.partition("[")[0] for name in missing}
    stems = (name if name.partition("[")[0] in partial else name.partition("[")[0] for name in found)
    return ",".join(dict.fromkeys(stems))
