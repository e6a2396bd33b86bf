"""Other libraries' names for a formula's parameters. Each reader says what a column may be."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.lazy import LazyChains
from trivet.draws.libraries import bambi, indexed, r_packages, stan_export
from trivet.draws.libraries.keys import Match
from trivet.draws.software import UNRECORDED
from trivet.engine import Array
from trivet.errors import listing
from trivet.names import stem

if TYPE_CHECKING:
    from trivet.model import Model

# What brms and trivet's exports save beside the parameters, and then what the other libraries do.
_STEPS = re.compile(r"lprior|Intercept(_\w+)?|(prior|sdb)_.+|[zL]_\d+|z(b|s|err)(_\w+)?|.+__")
_OTHERS = re.compile(r".+\|.+_offset|mean_PPD|Sigma|VCV\..+|Deviance")


def is_byproduct(column: str, model: "Model | None") -> bool:
    """Whether a column that a library saves is no parameter of the model."""
    array = stem(column)
    if not model:
        return bool(_STEPS.fullmatch(array))
    known = array in model.constants or column in model.constants or array in model.predictors
    return column not in model.supports and bool(known or _STEPS.fullmatch(array) or _OTHERS.fullmatch(array))


def under_brms_names(draws: Draws, model: "Model") -> Draws:
    """With the model's name for each column that is known to be one of its parameters."""
    draws = stan_export.renamed(draws, model)
    if set(model.parameters) <= set(draws.names):
        return draws
    draws = _applied(draws, indexed.matches(draws, model), "Matched in the order of the model's levels")
    for reader in (bambi, r_packages):
        if library := reader.library_of(draws):
            if library != "R":
                draws = replace(draws, versions={library.lower(): UNRECORDED, **draws.versions})
            present = set(draws.names) & set(model.parameters)
            found = [one for one in reader.matches(draws, model) if one.parameter not in present]
            found = _unique([one for one in found if not present.issuperset(one.columns)])
            return _uncorrelated(
                _applied(draws, found, f"Matched by {library}'s names"), found, model, library
            )
    return draws


def _unique(matches: Sequence[Match]) -> list[Match]:
    """A column that could be two parameters is neither, and likewise the other way round."""
    matches = list(dict.fromkeys(matches))
    parameters, columns = Counter(one.parameter for one in matches), Counter(one.columns for one in matches)
    return [one for one in matches if parameters[one.parameter] == columns[one.columns] == 1]


def _applied(draws: Draws, matches: Sequence[Match], heading: str) -> Draws:
    if not matches:
        return draws
    position = {name: column for column, name in enumerate(draws.names)}
    computed = [one for one in matches if one.function]

    def values(chains: Sequence[Array]) -> list[Array]:
        parts = [LazyChains.of(chains).picked([position[name] for name in one.columns]) for one in computed]
        with np.errstate(all="ignore"):
            return [
                np.column_stack(
                    [one.function(*part.T) for one, part in zip(computed, chain, strict=True) if one.function]
                )
                for chain in zip(*parts, strict=True)
            ]

    used = {one.columns[0] for one in matches} | {one.parameter for one in matches}
    sources = {name: name for name in draws.names if name not in used}
    renamed = draws.taken(sources | {one.parameter: one.columns[0] for one in matches})
    if computed:
        names = tuple(one.parameter for one in computed)
        renamed = renamed.beside(Draws(names, values(draws.chains), draws.warmup and values(draws.warmup)))
    return renamed.noting(f"{heading}: {'; '.join(_described(matches, draws))}.")


def _described(matches: Sequence[Match], draws: Draws) -> Iterable[str]:
    """Every match. One line does for the levels of a group's coefficient."""
    labels, rows = draws.labels, dict[str, list[Match]]()
    for one in matches:
        effect = one.parameter.startswith("r_")
        rows.setdefault(
            stem(one.parameter) + one.parameter.rpartition(",")[2] if effect else one.parameter, []
        ).append(one)
    for first, *others in rows.values():
        shown = first.form.format(*(labels.get(name, name) for name in first.columns))
        yield f"{first.parameter} = {shown}" + (
            f", and so on for all {len(others) + 1:,} levels" if others else ""
        )


def _uncorrelated(draws: Draws, matches: Sequence[Match], model: "Model", library: str) -> Draws:
    """A library that reports a term's SDs and no correlations has fixed those at 0."""
    matched, present = {one.parameter for one in matches}, set(draws.names)
    terms = [term for term in model.terms if matched.intersection(term.sds) and present.issuperset(term.sds)]
    absent = tuple(
        name for term in terms for name in term.cors if name in model.parameters and name not in present
    )
    if not absent:
        return draws

    def zeros(chains: Sequence[Array]) -> list[Array]:
        return [np.zeros((length, len(absent))) for length in LazyChains.of(chains).lengths]

    wider = draws.beside(Draws(absent, zeros(draws.chains), draws.warmup and zeros(draws.warmup)))
    return wider.noting(
        f"Taken as 0, since these effects are independent in {library}'s fit: {listing(absent)}."
    )
