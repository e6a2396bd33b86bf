"""Starting values: a first that the data allow, and then others far from it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from trivet.engine import Array
from trivet.errors import InputError
from trivet.names import stem
from trivet.runner import Variable, columns_of

from .nodes import support_of
from .running import Graph, JagsError, Session, State, place_of
from .source import NAME

_MOST_TRIES = 40
_INVALID = re.compile(rf"Error in node ({NAME})?\S* .*(inconsistent|Invalid parent|log density|Failure to)")
_LOG_REACH = 3.0  # on a log or logit scale, the furthest that a start goes beyond where it is centred


def first_start(session: Session, given: State) -> State:
    """JAGS starts each node at its prior's centre, unless it is `given`. Where the data rule that out, the
    parents of the node that objects are moved until none does.
    """
    if not (first := _objection(session, given)):
        return given
    start, seen, shapes = given, {first.node}, _shapes(session, first.node)
    repairs = _repairs(session, first.node, shapes)
    for _ in range(_MOST_TRIES):
        if (repair := next(repairs, None)) is None:
            break
        if not (objection := _objection(session, start | repair)):
            return start | repair
        if objection.node not in seen and objection.node not in repair and "Invalid" not in objection.said:
            start, repairs = start | repair, _repairs(session, objection.node, shapes)
            seen.add(objection.node)
    raise InputError(
        f"JAGS finds no values of {session.source.name}'s parameters that its data allow ({first.said}). "
        "If the data are possible under the model, add valid starting values to them, as a list called inits."
    )


class _Objection(NamedTuple):
    node: str
    said: str


def _objection(session: Session, start: State) -> _Objection | None:
    """Slice samplers check their starts, and conjugate ones don't."""
    for samplers in ("slice", "conjugate"):
        try:
            session.compile(start, samplers)
            return None
        except JagsError as error:
            if "appropriate sampler" in str(error) and samplers == "slice":
                continue
            if not (found := _INVALID.search(str(error))):
                raise
            return _Objection(found[1] or "", str(error))
    return None


def _shapes(session: Session, node: str) -> dict[str, tuple[int, ...]]:
    """JAGS shows its nodes' shapes only once it has started, as it can without the data that object."""
    with suppress(JagsError):
        for _ in session.source.relations:
            session = session.unobserving(node)
            if not (objection := _objection(session, {})):
                state = session.compile({}).state
                return {name.removesuffix(".unobserved"): value.shape for name, value in state.items()}
            node = objection.node
    return {}


def _repairs(session: Session, node: str, shapes: Mapping[str, tuple[int, ...]]) -> Iterator[State]:
    """Each parent of the objecting node at moderate, high and low values, and then all of them at random."""
    source, data, rng = session.source, session.data, np.random.default_rng(0)
    free = {
        name: np.isnan(np.broadcast_to(data.get(name, np.nan), shapes[name]))
        for name in (source.parents(node) if source.defining(node) else shapes)
        if name in shapes and {bool(one.distribution) for one in source.defining(name)} == {True}
    }
    free = {name: mask for name, mask in free.items() if mask.any()}
    sizes = [np.nan_to_num(np.abs(value), posinf=0).max(initial=0) for value in data.values()]
    largest = 2 * max(sizes, default=0) + 1

    def at(name: str, level: float | None) -> Array:
        support, shape = support_of(source, name, data), free[name].shape
        low, high = max(support.lower, -largest), min(support.upper, largest)
        moderate = _bounded(rng.uniform(-1, 1, shape), support)
        values = moderate if level is None else np.full(shape, low + (high - low) * level)
        return np.where(free[name], np.rint(values) if support.kind == "integer" else values, np.nan)

    for level in (None, 0.999, 0.001):
        yield from ({name: at(name, level)} for name in free)
    while free:
        yield {name: at(name, None if rng.random() < 0.7 else rng.random()) for name in free}


def as_state(variables: Sequence[Variable], point: Array, graph: Graph) -> State:
    state = {stem(one.name): np.full(graph.state[stem(one.name)].shape, np.nan) for one in variables}
    for column, value in zip(columns_of(variables), point, strict=True):
        state[stem(column)][place_of(column)] = value
    for one in variables:
        if one.kind == "simplex":
            state[one.name] /= state[one.name].sum(axis=-1, keepdims=True)
    return state


def dispersed(variables: Sequence[Variable], draws: Array, graph: Graph, seed: int) -> Iterator[State]:
    """A start far from a first chain's `draws`, and then ever nearer ones, in case JAGS refuses it.

    Draws from a vague prior would overflow. So a start lies on either side of the prior's centre, up to twice
    as far from it as the posterior does.
    """
    rng, last = np.random.default_rng(seed), draws[-1]
    each = [one for one in variables for _ in one.columns]
    typical = np.array(
        [graph.state[stem(column)][place_of(column)] for column in columns_of(variables)]
    ).ravel()
    moves = np.zeros(len(each))
    with np.errstate(all="ignore"):
        for column, one in enumerate(each):
            if one.kind == "interval":
                own, prior = _unbounded(draws[:, column], one), _unbounded(typical[column], one)
                centre, reach = prior, 2 * abs(own[-1] - prior) + 3 * own.std()
                if np.isfinite([one.lower, one.upper]).any() and not reach < _LOG_REACH:
                    centre, reach = own[-1], _LOG_REACH
                moves[column] = np.nan_to_num(
                    centre + reach * rng.uniform(-1, 1) - own[-1], posinf=0, neginf=0
                )
    for share in (1, 0.3, 0.1, 0.02):
        point = last.copy()
        for column in np.flatnonzero(moves).tolist():
            point[column] = _bounded(
                _unbounded(last[column], each[column]) + share * moves[column], each[column]
            )
        state = as_state(variables, point, graph)
        if share == 1:  # the first chain's classes and indicators would pull the rest back
            yield {name: value for name, value in state.items() if not _is_whole(name, variables)}
        if share < 1 or any(one.kind == "integer" for one in variables):
            yield state


def _is_whole(name: str, variables: Sequence[Variable]) -> bool:
    return any(one.kind == "integer" and stem(one.name) == name for one in variables)


def _unbounded(values: Array, one: Variable) -> Array:
    if np.isfinite([one.lower, one.upper]).all():
        return logit((values - one.lower) / (one.upper - one.lower))
    if np.isfinite([one.lower, one.upper]).any():
        return np.log(np.minimum(values - one.lower, one.upper - values))
    return values


def _bounded(value: Array, one: Variable) -> Array:
    if np.isfinite([one.lower, one.upper]).all():
        return one.lower + (one.upper - one.lower) * expit(value)
    if np.isfinite([one.lower, one.upper]).any():
        return one.lower + np.exp(value) if np.isfinite(one.lower) else one.upper - np.exp(value)
    return value
