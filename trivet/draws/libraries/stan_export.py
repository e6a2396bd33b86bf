"""The columns of CmdStan's output for a program from `trivet export --to stan`."""

import re
from typing import TYPE_CHECKING

from trivet.draws.container import Draws
from trivet.model.stan_names import COORDINATES, STEPS, StanNames
from trivet.names import stem

if TYPE_CHECKING:
    from trivet.model import Model

# Another program's `b[1]` could be anything, so an export is known by its coordinates. It has no `lprior`.
_MARK = re.compile(r"(bQ|zerr|volume|zs|z_\d+|e_\d+)([\[_]|$)")


def renamed(draws: Draws, model: "Model") -> Draws:
    """Under brms's names and without the program's steps, if these are its draws."""
    present = set(draws.names)
    if "lprior" in present or not any(map(_MARK.match, present)):
        return draws
    sources = StanNames(model).names
    if not present.issuperset(sources.values()):
        return draws
    used = {*sources, *sources.values()}
    others = [name for name in draws.names if name not in used and not COORDINATES.match(name)]
    kept = {name: name for name in others if not STEPS.fullmatch(stem(name))}
    listed = dict.fromkeys(_described(name, own) for name, own in sources.items() if name != own)
    note = f"Matched by the names of trivet's Stan export: {'; '.join(listed)}."
    return draws.taken(sources | kept).noting(*[note] * bool(listed))


def _described(name: str, own: str) -> str:
    """One entry does for an array."""
    if stem(name) == stem(own):
        return f"{stem(name)}, sorted by series and time"
    return f"{stem(name)} = {stem(own)}" if "[" in name else f"{name} = {own}"
