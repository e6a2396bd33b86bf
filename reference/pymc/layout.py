"""How the program divides a model's parameters among its free variables."""

from math import inf

from trivet.reference.exports.variables import scalars, suffix

from trivet.model import GroupTerm, Model

_BOUNDED = {(True, False): "above", (False, True): "below", (True, True): "between"}


def free_name(variable: str, key: str, power: float = 1) -> str:
    """PyMC's name for a variable with the prior `key`. It ends in __ unless brms has the same name."""
    if power != 1:
        kind = "variance" if power == 2 else "precision" if power == -2 else "power" if power else "log"
        return f"{kind}_of_{variable}__"
    return variable if variable == key else f"{variable}__"


def block_of(model: Model, key: str) -> str:
    """How a coefficient is sampled: as `horseshoe`, in bounds, under a learnt scale, or with the `rest`."""
    prior, support = model.priors[key], model.prior_supports[key]
    if prior.kind == "horseshoe":
        return "horseshoe"
    if bounded := _BOUNDED.get((support.lower > -inf, support.upper < inf)):
        return bounded
    return scalars(model)[prior.scale_name] + "_sigma" * prior.times_sigma if prior.scale_name else "rest"


def blocks(model: Model, parameter: str) -> list[tuple[str, str, list[int]]]:
    """The kind, the variable and the places of each block of a predictor's `b`."""
    predictor, b = model.predictors[parameter], f"b{suffix(model, parameter)}"
    places: dict[str, list[int]] = {}
    for at, key in enumerate(predictor.prior_names[predictor.centred :]):
        places.setdefault(block_of(model, key), []).append(at)
    return [(kind, f"{b}_{kind}" if len(places) > 1 else b, places[kind]) for kind in sorted(places)]


def is_shrunk(kind: str) -> bool:
    return kind.startswith("tau_")


def coarse_to_fine(model: Model) -> list[tuple[int, GroupTerm]]:
    """The group terms with their numbers. Each can be centred on those before it."""
    return sorted(enumerate(model.terms, 1), key=lambda numbered: len(numbered[1].levels))


def leaning_first(size: int, column: int) -> list[int]:
    """An order of a term's columns in which this one's correlation with the first is a partial one."""
    return [0, column, *(c for c in range(1, size) if c != column)]
