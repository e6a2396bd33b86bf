"""Slips that formulas and programs share, and their words."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np

from trivet.diagnosis.hypothesis import Hypothesis
from trivet.engine import Array
from trivet.errors import listing
from trivet.names import stem
from trivet.runner import Variable, columns_of

# The SD that a prior really has, as a power of the one that was meant.
CONFUSIONS = {
    0.5: "its SD is used as a variance",
    2: "its variance is used as an SD",
    -0.5: "its SD is used as a precision",
    -1: "its variance and its precision are swapped",
    -2: "its precision is used as an SD",
}
CHECK_THE_SCALE = "Check whether your code takes an SD, a variance or a precision there."
JACOBIAN_POWERS = {-1.0: 0.0, 1.0: 3.0, -2.0: 3.0}  # each with its rarity
_REPORTED: Mapping[str, tuple[Callable[[Array], Array], str]] = {
    "a variance": (np.square, "{}^2"),
    "a precision": (lambda x: x**-2.0, "1/{}^2"),
    "an inverse": (np.reciprocal, "1/{}"),
    "a logarithm": (np.log, "log({})"),
    "a square root": (np.sqrt, "sqrt({})"),
}
_MOST_VARIABLES = 30


def jacobian_text(name: str, variable: Variable, power: float) -> str:
    ends = [f"({name} - {variable.lower:g})".replace("- -", "+ ") if variable.lower else name]
    ends = ends[: int(variable.lower > -np.inf)] + [f"({variable.upper:g} - {name})"] * (
        variable.upper < np.inf
    )
    base = f"prod({name})" if variable.kind == "simplex" else f"({' × '.join(ends)})" if ends[1:] else ends[0]
    factor, what = {
        -1: (f"1/{base}", "a missing Jacobian"),
        1: (base, "a Jacobian that is counted twice, or where none is needed"),
        -2: (f"1/{base}^2", "a Jacobian with the wrong sign, or that of another transform"),
    }[int(power)]
    return (
        f"The update of {name} samples its conditional times {factor}: {what}. Check the acceptance ratio "
        "for the transform's Jacobian, or the proposal's correction q(old | new) / q(new | old). A shape "
        f"that is off by {abs(power):g}, or a prior that is flat on another scale, gives the same factor."
    )


def reported_scales(parameters: Sequence[str], names: Sequence[str]) -> Iterator[Hypothesis]:
    """The right draws, with `names` on another scale."""
    variables = tuple(dict.fromkeys(map(stem, names)))
    for kind, (change, formula) in _REPORTED.items():
        text = (
            f"What is reported as {listing(variables)} is {kind}, {formula.format(variables[0])}. "
            f"Convert it, or say so with --map '{variables[0]}={formula.format(variables[0])}'."
        )
        transform = partial(_changed, np.isin(parameters, names), change)
        yield Hypothesis("scale-reported", text, transform=transform, culprits=variables)


def _changed(chosen: np.ndarray, change: Callable[[Array], Array], draws: Array) -> Array:
    changed = draws.copy()
    changed[..., chosen] = change(draws[..., chosen])
    return changed


def of_a_program(
    variables: Sequence[Variable], parameters: Sequence[str], *, reweighted: bool
) -> Iterator[Hypothesis]:
    """What its reference's draws can show. They are `reweighted` where its density can't be used."""
    for one in variables[:_MOST_VARIABLES]:
        chosen = np.isin(parameters, one.columns)
        if one.kind == "integer":
            for shift, way in ((-1, "low"), (1, "high")):
                text = (
                    f"{one.name} is one too {way} throughout. Check whether it counts from 0 or from 1, and "
                    "where each range that it ends stops."
                )
                transform = partial(_changed, chosen, partial(np.add, shift))
                yield Hypothesis("off-by-one", text, transform=transform, culprits=(one.name,))
        elif one.lower == 0 and one.kind != "simplex":
            yield from reported_scales(parameters, one.columns)
        if reweighted and one.kind in ("interval", "simplex") and np.isfinite([one.lower, one.upper]).any():
            for power, rarity in JACOBIAN_POWERS.items():
                text, weight = jacobian_text(one.name, one, power), partial(_log_jacobian, one, chosen, power)
                yield Hypothesis("jacobian", text, rarity, log_weight=weight, culprits=(one.name,))
    scales = columns_of([one for one in variables if one.support.startswith("positive")])
    if len(set(map(stem, scales))) > 1:
        yield from reported_scales(parameters, scales)


def _log_jacobian(variable: Variable, chosen: np.ndarray, power: float, draws: Array) -> Array:
    ends = [0.0] if variable.kind == "simplex" else [variable.lower, variable.upper]
    gaps = [abs(draws[..., chosen] - end) for end in ends if np.isfinite(end)]
    return power * np.log(gaps).sum(axis=(0, -1))
