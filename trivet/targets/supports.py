"""The supports that `trivet.Density` takes, and points within them."""

import keyword
import re
from collections.abc import Sequence
from math import inf, isfinite, prod

import numpy as np

from trivet.engine import Array
from trivet.errors import InputError, suggestion
from trivet.runner import Variable

_SUPPORT = re.compile(r"(\w+)(?:\((?P<bounds>[^()]*)\))?(?:\[(?P<shape>\d+(?:,\d+)*)\])?")
_FIXED = {"real": (-inf, inf), "positive": (0.0, inf), "simplex": (0.0, 1.0)}
_FORMS = '"real", "positive", "interval(-1, 1)", "integer(1, 49)" or "simplex[3]", with [10] for an array'


def read_support(name: str, text: str) -> Variable:
    if not isinstance(name, str) or not name.isidentifier():
        hint = ' An array goes under its name alone, as in {"theta": "real[10]"}.' if "[" in str(name) else ""
        raise InputError(f"{name!r} can't be a keyword of the log density.{hint}")
    found = isinstance(text, str) and _SUPPORT.fullmatch("".join(text.lower().split()))
    if not found:
        raise InputError(f"The support of {name}, {text!r}, can't be read. Write {_FORMS}.")
    kind, shape = found[1], tuple(map(int, found["shape"].split(","))) if found["shape"] else ()
    if kind not in (kinds := [*_FIXED, "interval", "integer"]):
        raise InputError(f"The support of {name}, {text!r}, is unknown.{suggestion(kind, kinds)}")
    if 0 in shape or (kind == "simplex" and (not shape or shape[-1] < 2)):
        raise InputError(f"The support of {name}, {text!r}, needs a size, as in {kind}[3].")
    if kind in _FIXED and found["bounds"] is None:
        return Variable(name, shape, "simplex" if kind == "simplex" else "interval", *_FIXED[kind])
    try:
        lower, upper = map(float, (found["bounds"] or ("-inf,inf" if kind == "integer" else "")).split(","))
    except ValueError:
        lower = upper = np.nan
    if kind in _FIXED or np.isnan(lower) or np.isnan(upper):
        raise InputError(f"The support of {name}, {text!r}, can't be read. Write {_FORMS}.")
    if not lower < upper:
        raise InputError(f"The support of {name}, {text!r}, needs a lower bound that is below its upper one.")
    if kind == "integer" and any(isfinite(bound) and bound % 1 for bound in (lower, upper)):
        raise InputError(f"The support of {name}, {text!r}, needs whole numbers as its bounds.")
    return Variable(name, shape, "integer" if kind == "integer" else "interval", lower, upper)


def call_source(variables: Sequence[Variable]) -> str:
    """A call of `function` by keyword at the array `point`, as text that Numba can compile too."""
    arguments, first = [], 0
    for one in variables:
        stop = first + prod(one.shape)
        value = f"point[{first}:{stop}]" if one.shape else f"point[{first}]"
        if one.kind == "integer":
            value = f"{value}.astype(int64)" if one.shape else f"int({value})"
        value += f".reshape({one.shape})" if len(one.shape) > 1 else ""
        arguments.append(
            f"**{{{one.name!r}: {value}}}" if keyword.iskeyword(one.name) else f"{one.name}={value}"
        )
        first = stop
    return f"function({', '.join(arguments)})"


def scattered(variables: Sequence[Variable], rng: np.random.Generator, reaches: Array) -> Array:
    """A point for each reach, which is about how far it lies from 0 or from a single bound."""
    blocks = []
    for one in variables:
        size = (len(reaches), prod(one.shape))
        shares, lengths = rng.uniform(0.05, 0.95, size), reaches[:, None] * np.exp(rng.uniform(-1, 1, size))
        if one.kind == "simplex":
            rows = shares.reshape(len(reaches), -1, one.shape[-1])
            block = (rows / rows.sum(axis=2, keepdims=True)).reshape(size)
        elif one.kind == "integer" and isfinite(one.upper - one.lower):
            block = rng.integers(int(one.lower), int(one.upper), size, endpoint=True).astype(float)
        elif isfinite(one.upper - one.lower):
            block = one.lower + (one.upper - one.lower) * shares
        elif isfinite(one.lower) or isfinite(one.upper):
            block = one.lower + lengths if isfinite(one.lower) else one.upper - lengths
        else:
            block = lengths * np.sign(shares - 0.5) * rng.random(size)
        blocks.append(np.rint(block) if one.kind == "integer" else block)
    return np.hstack(blocks)
