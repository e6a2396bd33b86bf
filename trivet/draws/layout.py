"""From a table to chains: which columns are parameters, and which say where a row belongs."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from math import prod

import numpy as np

from trivet.draws import indexes
from trivet.draws.cells import Table, are_times
from trivet.draws.container import Draws
from trivet.draws.indexes import CHAIN, COUNTER, NAMELESS, ROW_NAMES, is_reserved, places_rows
from trivet.draws.lazy import Indices, LazyChains
from trivet.engine import Array
from trivet.errors import InputError, listing
from trivet.names import are_placeholders, placeholders, stem

# What Stan's algorithms record about themselves.
STAN_RECORD = re.compile(
    r"(lp|lp_approx|log_[pgq]|accept_stat|stepsize|treedepth|n_leapfrog|(n_)?divergent|energy|int_time|path)__"
)
_PYMC_TRANSFORMED = re.compile(
    r"(.+)_(log|logodds|interval|simplex|ordered|circular|zerosum|sumto1|log_exp_m1|chain|cholesky[-_]\w+"
    r"(-packed)?)__(\[.*\])?"
)
_LONG_FORM = ("parameter", "param", "variable", ".variable", "name", "key", "term")  # a row for each value
_DIAGNOSTIC = re.compile(r"r_?hat|ess_bulk|n[._]eff|mcse(_mean)?|naive.se")  # of ArviZ, Stan and coda
_CHAIN_AND_DRAW = re.compile(r"\((?:np\.int\d+\()?(\d+)\)?, *(?:np\.int\d+\()?\d+\)?\)")  # ArviZ's row names
_FEWEST_STAMPS = 20  # rows: so many different texts are no categories


def from_table(table: Table, given: Sequence[str] | None = None) -> Draws:
    """Split a table's rows into chains. `given` are the user's names, which may cover every column."""
    if given and len(given) == len(table.names) and any(map(places_rows, given)):
        table = replace(table, names=given)
    _refuse_summary(table)
    _refuse_long_form(table)
    labels = _chain_labels(table)
    groups = _rows_by_label([*labels.values()]) if labels else [np.arange(table.shape[0])]
    if labels:
        _refuse_repeated_draws(table, groups[0])
    counters, idle = _counters(table, groups, labels)
    if counters:
        # A column named for the purpose says more about the order than row names do.
        counter = table.blocks.column(min(counters, key=lambda c: not COUNTER.fullmatch(table.names[c])))
        groups = [chain for rows in groups for chain in _in_order(rows, counter[rows])]
    draws = _parameters(table, LazyChains.grouped(table.blocks, groups), {*labels, *counters, *idle})
    if are_placeholders(table.names) and 0 in counters:
        draws = draws.at(range(len(draws.names)), placeholders(len(draws.names)))
        return draws.noting("The first column counts the rows, so it is no parameter.")
    return draws


def from_chains(table: Table) -> Draws:
    """From a table over [chain, draw], in which an index would only repeat an axis."""
    placing = []
    for column, name in enumerate(table.names):
        if places_rows(name):
            values = table.blocks.column(column)
            if CHAIN.fullmatch(name):
                repeats = not np.ptp(values, axis=1).any() and len(np.unique(values[:, 0])) == len(values)
            else:
                repeats = indexes.are_whole(values) and bool((np.diff(values) > 0).all())
            placing += [column] * bool(repeats)
    return _parameters(table, LazyChains.stacked(table.blocks), placing)


def _parameters(table: Table, chains: LazyChains, placing: Collection[int]) -> Draws:
    """The columns that are neither indexes nor a sampler's records."""
    names = [name or f"V{column + 1}" for column, name in enumerate(table.names)]
    refuse_weighted(names)
    stems = {stem(name) for name in names}
    kept, stamps, twins = [], [], []
    for column, name in enumerate(names):
        texts = table.categories.get(column)
        if column in placing or STAN_RECORD.fullmatch(name):
            continue
        if texts and (are_times(texts) or len(texts) == prod(table.shape) >= _FEWEST_STAMPS):
            stamps.append(name)
        elif "__" in name and (found := _PYMC_TRANSFORMED.fullmatch(name)) and found[1] in stems:
            twins.append(name)
        else:
            kept.append(column)
    if not kept:
        raise InputError(f"There are no parameters among the columns {listing(names)}.")
    reasons = {"times, or text that differs in every row": stamps, "PyMC's transforms of others": twins}
    return Draws(
        names=tuple(names[column] for column in kept),
        chains=chains.picked(kept),
        notes=tuple(f"Left out, being {why}: {listing(which)}." for why, which in reasons.items() if which),
        divergences=int(
            table.blocks.column(names.index("divergent__")).sum() if "divergent__" in names else 0
        ),
        categories={names[column]: table.categories[column] for column in kept if column in table.categories},
    )


def refuse_weighted(names: Collection[str]) -> None:
    if ".log_weight" in names:
        raise InputError("These draws are weighted (.log_weight). Resample them first.")


def _refuse_summary(table: Table) -> None:
    names = {name.lower() for name in table.names}
    if "mean" in names and names & {"sd", "stddev"} and any(map(_DIAGNOSTIC.fullmatch, names)):
        raise InputError(
            "This table is a summary, with a row for each parameter. "
            "Save the draws themselves, with a row for each draw."
        )


def _refuse_long_form(table: Table) -> None:
    has_values = any(name.lower().lstrip(".") == "value" for name in table.names)
    for column, texts in table.categories.items():
        name = table.names[column]
        listed = name.lower() in _LONG_FORM and len(texts) > 1
        if listed and (has_values or indexes.is_regular(table.blocks.column(column))):
            raise InputError(
                f"This table has a row for each value, with the parameters' names in {name}. "
                "Draws have a row for each draw and a column of numbers for each parameter."
            )


def _refuse_repeated_draws(table: Table, chain: Indices) -> None:
    for column, name in enumerate(table.names):
        if COUNTER.fullmatch(name) and indexes.counts_in_blocks(table.blocks.column(column)[chain]):
            raise InputError(
                f"This table has several rows for each {name.lstrip('.')} of a chain, as xarray's "
                "to_dataframe makes. Draws have a row for each draw and a column for each element."
            )


def _chain_labels(table: Table) -> dict[int, Array]:
    """The columns that say which chain a row is from, with each row's chain."""
    named = {c: table.blocks.column(c) for c, name in enumerate(table.names) if places_rows(name)}
    counters = [
        values
        for c, values in named.items()
        if COUNTER.fullmatch(table.names[c]) and indexes.are_whole(values)
    ]
    labels = {}
    for column, values in named.items():
        name, empty = table.names[column], np.isnan(values)
        if not CHAIN.fullmatch(name) or not indexes.are_whole(values[~empty]):
            continue
        if empty.any():
            raise InputError(f"The column {name} is empty in row {empty.argmax() + 1} of the draws.")
        keyed = any(indexes.form_a_key(values, counter) for counter in counters)
        orders = [
            values,
            *(values[np.argsort(each)] for each in counters if len(np.unique(each)) == len(each)),
        ]
        if keyed or is_reserved(name) or any(map(indexes.is_regular, orders)):
            labels[column] = values
    for column, texts in table.categories.items():
        if len(texts) == table.shape[0] and all(pairs := [_CHAIN_AND_DRAW.fullmatch(t) for t in texts]):
            labels[column] = np.array([float(pair[1]) for pair in pairs if pair])
    return labels


def _counters(
    table: Table, groups: Sequence[Indices], labels: Collection[int]
) -> tuple[list[int], list[int]]:
    """The columns that give the rows' order, and the indexes that don't."""
    counters, idle = [], []
    unnamed = are_placeholders(table.names)
    for column, name in enumerate(table.names):
        if column in labels or not (
            places_rows(name) or ROW_NAMES.fullmatch(name) or (unnamed and not column)
        ):
            continue
        values = table.blocks.column(column)
        if indexes.counts(values, groups) or (
            COUNTER.fullmatch(name) and (is_reserved(name) or indexes.counts_out_of_order(values, groups))
        ):
            counters.append(column)
        elif COUNTER.fullmatch(name) or NAMELESS.fullmatch(name):
            last = table.blocks.column(len(table.names) - 1)
            named = NAMELESS.fullmatch(name) and indexes.names_rows(values, last)
            idle += [column] * bool(named or indexes.counts_in_blocks(values))
    return counters, idle


def _rows_by_label(labels: Sequence[Array]) -> list[Indices]:
    order = np.lexsort(labels[::-1])
    return np.split(order, np.flatnonzero(np.diff(np.array(labels)[:, order]).any(axis=0)) + 1)


def _in_order(rows: Indices, counter: Array) -> list[Indices]:
    """Rows sorted by their counter or, where it starts again, split into a chain for each start."""
    if not (restarts := counter[1:] < counter[:-1]).any():
        return [rows]
    if len(np.unique(counter)) == len(counter):
        return [rows[np.argsort(counter)]]
    return np.split(rows, np.flatnonzero(restarts) + 1)
