"""`--map`: which of the user's columns is which parameter, and on what scale."""

import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from trivet.draws.computed import computed
from trivet.draws.container import Draws
from trivet.draws.equations import Operation, parse, references
from trivet.engine import Array
from trivet.errors import InputError, listing, suggestion
from trivet.names import split_outside_brackets, stem


class Transform(NamedTuple):
    pattern: str  # with {} for the name
    forward: Callable[[Array], Array]
    inverse: Callable[[Array], Array]


BLANK = "?"  # in a suggested entry, for the user to fill in
_SQUARE = r"(?:\^|\*\*) *2"
_IDENTITY = Transform("{}", lambda x: x, lambda y: y)
# Longer patterns come before those that they contain.
_TRANSFORMS = (
    Transform(rf"log\({{}} *{_SQUARE}\)", lambda x: 2 * np.log(x), lambda y: np.exp(y / 2)),
    Transform(r"1 */ *sqrt\({}\)", lambda x: x**-0.5, lambda y: y**-2.0),
    Transform(rf"1 */ *\({{}} *{_SQUARE}\)", lambda x: x**-2.0, lambda y: y**-0.5),
    Transform(rf"1 */ *{{}} *{_SQUARE}", lambda x: x**-2.0, lambda y: y**-0.5),
    Transform(r"{} *(?:\^|\*\*) *-2", lambda x: x**-2.0, lambda y: y**-0.5),
    Transform(rf"{{}} *{_SQUARE}", np.square, np.sqrt),
    Transform(r"1 */ *{}", np.reciprocal, np.reciprocal),
    Transform(r"sqrt\({}\)", np.sqrt, np.square),
    Transform(r"log\({}\)", np.log, np.exp),
    Transform(r"exp\({}\)", np.exp, np.log),
    Transform(r"logit\({}\)", lambda x: np.log(x / (1 - x)), lambda y: 1 / (1 + np.exp(-y))),
    Transform(r"atanh\({}\)", np.arctanh, np.tanh),
    Transform(r"- *{}", np.negative, np.negative),
)
_NAME = r"([^\[\]()^*/]+(?:\[.*\])?)"


class _Step(NamedTuple):
    """One column on its way to becoming a parameter."""

    column: int
    target: str
    applied: Transform
    undone: Transform

    @property
    def is_plain(self) -> bool:
        return self.applied is self.undone is _IDENTITY

    def convert(self, column: Array) -> Array:
        with np.errstate(all="ignore"):
            return self.undone.inverse(self.applied.forward(column))


def parse_map(entries: str | Iterable[str]) -> dict[str, str]:
    """Read `yours=parameter` entries. One text may hold several, with commas between them."""
    mapping: dict[str, str] = {}
    for text in [entries] if isinstance(entries, str) else entries:
        for entry in split_outside_brackets(text, ","):
            sides = [side.strip() for side in split_outside_brackets(entry, "=")]
            if len(sides) != 2 or not all(sides):
                raise InputError(f"--map takes yours=parameter, such as beta0=b_Intercept, not {entry!r}.")
            if mapping.setdefault(sides[0], sides[1]) != sides[1]:
                raise InputError(f"--map says twice what {sides[0]} is.")
    return mapping


def rename(draws: Draws, map: Mapping[str, str] | str | Iterable[str] | None) -> Draws:
    """Rename columns, undoing any transform: `{"s2": "sigma^2"}` turns the column s2 into sigma.

    An array's name stands for all of its elements, and a * in the parameter's brackets for each one's label.
    An equation of several columns, such as `{"theta[j] - mu": "eta[j]"}`, adds columns and keeps its own.
    """
    if not map:
        return draws
    mapping = map if isinstance(map, Mapping) else parse_map(map)
    equations = {
        str(yours): meaning for yours, meaning in mapping.items() if _is_equation(draws, str(yours), meaning)
    }
    steps = [
        step
        for yours, meaning in mapping.items()
        if str(yours) not in equations
        for step in _steps(draws, str(yours), meaning)
    ]
    names = list(draws.names)
    for step in steps:
        names[step.column] = step.target
        _require_in_range(draws, step)
    mapped = {step.column for step in steps}
    targets = {step.target for step in steps}
    if len(targets) < len(steps) or len(mapped) < len(steps):
        raise InputError("--map must use each column once, and give each parameter one column.")
    kept = [column for column, name in enumerate(names) if column in mapped or name not in targets]
    changes = {step.target: step.convert for step in steps if not step.is_plain}
    notes = [
        f"Mapped: {listing([f'{yours} = {meaning}' for yours, meaning in mapping.items()], len(mapping))}."
    ]
    replaced = [name for column, name in enumerate(names) if column not in mapped and name in targets]
    renamed = draws.at(kept, [names[column] for column in kept], changes)
    for yours, meaning in equations.items():
        # A name means the column as it came, or else what another entry has made.
        made = renamed.select([name for name in renamed.names if name not in set(draws.names)])
        new = computed(draws.beside(made) if made.names else draws, yours, meaning)
        if targets.intersection(new.names):
            raise InputError("--map must give each parameter one column.")
        replaced += [name for name in new.names if name in renamed.names]
        renamed, targets = renamed.beside(new), targets | set(new.names)
    if replaced:
        notes.append(f"Left out, since --map puts another column in its place: {listing(replaced)}.")
    return renamed.noting(*notes)


def _is_equation(draws: Draws, yours: str, meaning: str) -> bool:
    """Whether an entry is more than a column's new name, with a transform on either side."""
    arrays = {*draws.names, *draws.aliases, *map(stem, draws.names)}
    if BLANK in (yours, meaning):
        return False
    sides = []
    for text in (yours, meaning):
        try:
            name = text if text in arrays else _parse(text)[1]
        except InputError:
            return True
        sides.append(name)
        with suppress(InputError):
            tree = parse(name)
            if (
                name not in arrays
                and isinstance(tree, Operation)
                and any(one.name in arrays for one in references(tree))
            ):
                return True
    counted = re.search(r"[\[,] *[a-z] *[-+,\]]", sides[0])
    return bool(counted) and sides[0] not in arrays


def inverses(map: Mapping[str, str]) -> list[Callable[[Array], Array]]:
    """For each entry that transforms a single column, the function from the parameter back to that column."""

    def inverse(applied: Transform, undone: Transform) -> Callable[[Array], Array]:
        return lambda values: applied.inverse(undone.forward(values))

    found = []
    for yours, meaning in map.items():
        with suppress(InputError):
            found.append(inverse(_parse(re.sub(r"^[^\[(]*:", "", yours))[0], _parse(meaning)[0]))
    return found


def _steps(draws: Draws, yours: str, meaning: str) -> list[_Step]:
    if BLANK in (yours, meaning):
        raise InputError(f"--map {yours}={meaning} has a blank. Put a name in the place of {BLANK}.")
    known = yours in draws.names or yours in draws.aliases or yours in map(stem, draws.names)
    applied, source = (_IDENTITY, yours) if known else _parse(yours)
    undone, target = _parse(meaning)
    source = source if source in draws.names or "*" in target else draws.aliases.get(source, source)
    labels = draws.labels if "*" in target else {}

    def place(name: str) -> str:
        if "*" in target:
            return target.replace("*", labels.get(name, name).removeprefix(source).strip("[]"))
        return target + name.removeprefix(source)

    steps = [
        _Step(column, place(name), applied, undone)
        for column, name in enumerate(draws.names)
        if name == source or name.startswith(f"{source}[")
    ]
    if not steps:
        swapped = f" Your column goes on the left: {meaning}={yours}." if target in draws.names else ""
        raise InputError(
            f"--map {yours}={meaning}: the draws have no column {source!r}."
            f"{swapped or suggestion(source, draws.names)}"
        )
    return steps


def _parse(text: str) -> tuple[Transform, str]:
    for transform in (*_TRANSFORMS, _IDENTITY):
        if found := re.fullmatch(transform.pattern.replace("{}", _NAME), text.strip()):
            return transform, found[1].strip()
    raise InputError(f"--map can't read {text!r}.")


def _require_in_range(draws: Draws, step: _Step) -> None:
    if step.is_plain:
        return
    if draws.names[step.column] in draws.categories:
        raise InputError(f"--map can't transform {draws.names[step.column]}, which holds text.")
    for chain in draws.lazy.picked([step.column]):
        column = chain[:, 0]
        if (outside := np.isfinite(column) & ~np.isfinite(step.convert(column))).any():
            raise InputError(
                f"--map can't turn {draws.names[step.column]} into {step.target}: "
                f"it holds {column[outside][0]:.6g}, which that transform doesn't allow."
            )
