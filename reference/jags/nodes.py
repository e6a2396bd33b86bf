"""A compiled model's nodes as variables, with the supports that their distributions give them."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import inf
from typing import Any

import numpy as np

from trivet.names import by_stem, elements, indices, numbered, stem
from trivet.runner import Variable

from .running import Graph, place_of
from .source import Relation, Source, Tokens

_VAGUE_SHAPE = 0.1
_REAL = "dnorm dt dlogis ddexp dnt dmnorm dmnorm.vcov dmt dnormmix"
_POSITIVE = "dgamma dexp dlnorm dweib dweibull dchisqr dchisq dnchisqr dgen.gamma dggamma df dscaled.gamma"
_COUNTS = "dpois dnegbin dnbinom dbin dbinom dbetabin dhyper"
# Any other distribution is taken to tie its elements together, with no bounds.
_SUPPORTS: dict[str, tuple[Any, float, float]] = {
    **dict.fromkeys(_REAL.split(), ("interval", -inf, inf)),
    **dict.fromkeys(_POSITIVE.split(), ("interval", 0, inf)),
    **dict.fromkeys(_COUNTS.split(), ("integer", 0, inf)),
    **dict.fromkeys(["dcat", "dordered.logit", "dordered.probit"], ("integer", 1, inf)),
    **dict.fromkeys(["ddirch", "ddirich"], ("simplex", 0, 1)),
    "dbeta": ("interval", 0, 1),
    "dbern": ("integer", 0, 1),
    "dunif": ("interval", -inf, inf),
    "dpar": ("interval", 0, inf),
    "dmulti": ("tied", 0, inf),
}
# The arguments that are a distribution's lower and upper bounds.
_BOUNDS = {"dunif": (0, 1), "dpar": (1, None), "dbin": (None, 1), "dbinom": (None, 1), "dbetabin": (None, 2)}


def variables_of(source: Source, graph: Graph) -> list[Variable]:
    """The nodes that JAGS samples. An array that is only partly among them gives its elements one by one."""
    sampled = by_stem(column for node in graph.sampled for column in _columns(node, graph))
    variables = []
    for name in dict.fromkeys(relation.name for relation in source.relations if relation.name in sampled):
        shape = shape_of(graph.state[name])
        support = support_of(source, name, graph.data)
        if len(sampled[name]) == np.prod(shape):
            variables.append(replace(support, shape=shape))
        else:
            kind = "tied" if support.kind == "simplex" else support.kind
            variables += [
                replace(support, name=one, kind=kind) for one in sorted(sampled[name], key=place_of)
            ]
    return variables


def shape_of(value: Any) -> tuple[int, ...]:
    """JAGS writes an array of one element as a scalar."""
    return np.shape(value) if np.size(value) > 1 else ()


def support_of(source: Source, name: str, data: Mapping[str, Any]) -> Variable:
    """What holds for each element, whichever statement defines it."""
    each = [_support(relation, data) for relation in source.defining(name) if relation.distribution]
    if len(set(each)) == 1:
        return each[0]
    return Variable(name, (), "tied", min(one.lower for one in each), max(one.upper for one in each))


def varying_nodes(source: Source, graph: Graph) -> list[str]:
    """Those that are unobserved, or that are computed from one that is."""
    computed = {relation.name for relation in source.relations if not relation.distribution}
    return [
        name
        for name in dict.fromkeys(relation.name for relation in source.relations)
        if name in graph.state or (name in computed and set(source.parents(name)) & set(graph.state))
    ]


def has_funnel(source: Source, graph: Graph) -> bool:
    """Whether unobserved nodes depend on one with a vague gamma prior. Such a precision ranges over many
    powers of ten, which a slice sampler's fixed steps don't cross, though a short run may look healthy.
    """
    sampled = set(map(stem, graph.sampled))
    above = {parent for name in sampled - set(graph.data) for parent in source.parents(name)} & sampled
    return any(
        one.distribution == "dgamma" and (_constant(one.arguments[0], graph.data) or 1) < _VAGUE_SHAPE
        for name in above
        for one in source.defining(name)
    )


def derived_of(draws: Mapping[str, Any], own: Sequence[str], graph: Graph) -> list[str]:
    """The other columns of a short run, but for those that are observed or aren't finite."""

    def observed(column: str) -> bool:
        given = graph.data.get(stem(column))
        return given is not None and not np.isnan(given[place_of(column)]).any()

    taken = set(own)
    others = [name for name in draws if name not in taken and np.isfinite(draws[name]).all()]
    return [
        column
        for array in by_stem(others).values()
        for column in sorted(array, key=place_of)
        if not observed(column)
    ]


def _columns(node: str, graph: Graph) -> list[str]:
    """`p[2,1:3]` has three."""
    shape = shape_of(graph.state[stem(node)])
    if not shape or not indices(node):
        return numbered(stem(node), shape)
    ends = [list(map(int, index.split(":"))) for index in indices(node)]
    return elements(stem(node), [range(pair[0], pair[-1] + 1) for pair in ends])


def _support(relation: Relation, data: Mapping[str, Any]) -> Variable:
    kind, *ends = _SUPPORTS.get(relation.distribution or "", ("tied", -inf, inf))
    places = _BOUNDS.get(relation.distribution or "", ())
    own = [() if place is None else relation.arguments[place] for place in places]
    for bounds in (own, relation.truncation):
        for side, words in enumerate(bounds):
            if not words:
                continue
            if (value := _constant(words, data)) is None:
                kind = "tied" if kind == "interval" else kind
            else:
                ends[side] = (max, min)[side](ends[side], value)
    spans = [not index or ":" in index for index in relation.indices]
    if kind == "simplex" and any(spans[:-1]):
        kind = "tied"
    return Variable(relation.name, (), kind, *map(float, ends))


def _constant(words: Tokens, data: Mapping[str, Any]) -> float | None:
    """The value of a number or a scalar datum."""
    sign, words = (-1, words[1:]) if words[0] == "-" else (1, words)
    if len(words) == 1 and np.size(data.get(words[0], 0)) == 1:
        with suppress(ValueError):
            return sign * float(np.ravel(data.get(words[0], words[0]))[0])
    return None
