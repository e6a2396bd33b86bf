"""Lining columns up with parameters. Nothing is guessed: a mismatch gives the option to paste."""

import re
import shlex
from collections.abc import Sequence
from typing import TYPE_CHECKING

from trivet.draws.container import Draws
from trivet.draws.hints import MOST_SUGGESTED, map_options, other_baseline
from trivet.draws.libraries import under_brms_names
from trivet.draws.spelling import columns_for, reading_note
from trivet.errors import InputError, listing, suggestion
from trivet.names import are_placeholders, by_stem, parse_names, stem

if TYPE_CHECKING:
    from trivet.model import Model


def match(
    draws: Draws,
    wanted: Sequence[str],
    *,
    only: str | Sequence[str] | None = None,
    model: "Model | None" = None,
    optional: Sequence[str] = (),
) -> Draws:
    """The columns for `wanted`, and then for any of `optional`, all finite. `only` asks for a subset of them.

    With the `model` that they belong to, columns that show another baseline for a factor are refused as that.
    """
    unsaved = never_saved(draws, wanted) if model and not only else []
    wanted = [name for name in wanted if name not in unsaved]
    draws = under_brms_names(draws, model) if model else draws
    found, doubts = columns_for(draws, [*wanted, *optional])
    named = subset([*wanted, *optional], only) if only else []
    extra = {*found, *named, *(name for name in optional if stem(name) in doubts)}
    wanted = [*wanted, *(name for name in optional if name in extra)]
    asked = named or wanted
    if not asked:
        raise InputError("There are no parameters to compare.")
    for name in asked:
        if stem(name) in doubts:
            raise InputError(doubts[stem(name)])
    recoded = model and len(found) < len(wanted) and other_baseline(draws, found, model)
    if recoded and any(name.startswith("b_") for name in asked):
        raise InputError(recoded)
    columns = {name: found[name] for name in asked if name in found}
    used = set(columns.values())
    spare = [name for name in draws.names if name not in used]
    if len(columns) < len(asked):
        raise InputError(_mismatch(draws, asked, list(columns), spare, model))
    matched = draws.taken(columns)
    for name, texts in matched.categories.items():
        raise InputError(f"{columns[name]} holds text ({listing(texts, 4)}), where {name} is a number.")
    matched.require_finite()
    many = f"{len(asked):,} of {len(wanted):,} parameters" if len(wanted) > 1 else "the only parameter"
    notes = [f"Matched {many}: {listing(asked)}.", *reading_note(columns)]
    if unsaved:
        notes.append(f"Not compared, as brms doesn't save them: {listing(by_stem(unsaved))}.")
    if spare:
        notes.append(f"Columns left out: {listing(spare)}.")
    if skipped := [name for name in wanted if name not in columns]:
        notes.append(f"Not compared, as --only asked: {listing(skipped)}.")
    return matched.noting(*notes)


def never_saved(draws: Draws, names: Sequence[str]) -> list[str]:
    """Those of `names` that brms doesn't save. It keeps a horseshoe's `sdb_x` in place of its `hs_local`."""
    present = set(draws.names)
    by_brms = any(name.startswith(("sdb_", "lprior")) for name in present)
    return [name for name in names if by_brms and name.startswith("hs_local") and name not in present]


def subset(names: Sequence[str], only: str | Sequence[str], option: str = "--only") -> list[str]:
    """Those of `names` that `only` lists. `*` and `?` are wildcards; an array's name takes all of it."""
    chosen: set[str] = set()
    for pattern in (each for entry in parse_names(only) for each in parse_names(entry)):
        expression = re.compile(re.escape(pattern).replace(r"\*", ".*").replace(r"\?", ".") + r"(\[.*\])?")
        if not (found := {name for name in names if expression.fullmatch(name)}):
            raise InputError(f"{option} {pattern} matches no parameter.{suggestion(pattern, names)}")
        chosen |= found
    return [name for name in names if name in chosen]


def only_option(found: Sequence[str], missing: Sequence[str]) -> str:
    """The option that asks for `found`. An array that matched whole goes by its name alone."""
    partial = set(map(stem, missing))
    patterns = dict.fromkeys(name if stem(name) in partial else stem(name) for name in found)
    return f"--only {shlex.quote(','.join(patterns))}"


def _mismatch(
    draws: Draws, asked: Sequence[str], found: Sequence[str], spare: Sequence[str], model: "Model | None"
) -> str:
    if not found and are_placeholders(draws.names):
        return _ask_for_names(len(draws.names), asked)
    present = set(found)
    missing = [name for name in asked if name not in present]
    labels = draws.labels
    shown = [labels.get(name, name) for name in spare]
    lines = [f"The draws have no column for {listing(missing)}."]
    lines.append(f"Matched: {listing(found) or 'nothing'}. Columns left over: {listing(shown) or 'none'}.")
    if "b_Intercept" in missing and "Intercept" in spare:
        lines.append(
            "In brms, Intercept is the intercept at the predictors' means and b_Intercept the one at zero. "
            "Map the first to the second only if yours is the intercept at zero."
        )
    if model and all(name.startswith("cor_") for name in missing):
        lines.append(
            "If your group effects are independent, yours is another model: write || for | in the formula."
        )
    lines += map_options(draws, spare, missing, model)
    if found:
        lines.append(f"To compare only what matched, add:\n  {only_option(found, missing)}")
    return "\n".join(lines)


def _ask_for_names(count: int, asked: Sequence[str]) -> str:
    names = [*asked[:count], *(f"other{number}" for number in range(1, count - len(asked) + 1))]
    option = f"--names {shlex.quote(','.join(names))}"
    if count < len(asked):
        option += f" --only {shlex.quote(','.join(names))}"
    if len(names) > len(asked) + MOST_SUGGESTED:
        return (
            f"The draws have {count:,} unnamed columns for {len(asked)} parameters. "
            "There must be a row for each draw and a column for each parameter: are they transposed?"
        )
    return (
        f"The draws' {count} columns have no names. The {len(asked)} parameters: {listing(asked)}.\n"
        f"Name the columns in their order (names= in Python), such as:\n  {option}"
    )
