"""Writes the response's distribution, with its censoring, truncation and weights."""

from collections.abc import Iterator

from trivet.reference.exports.variables import can_leave_range, suffix

from trivet.errors import UnsupportedModelError, entry
from trivet.model import FAMILIES as RECORDS
from trivet.model import Model, Support

from .families import FAMILIES, INVERSE_LINKS, LOGITS


def likelihood(model: Model) -> Iterator[str]:
    family, names = entry(FAMILIES, model.family, "family", "NumPyro"), list[str]()
    yield from _parameters(model, names)
    truncated = model.lb is not None or model.ub is not None
    if truncated or model.censoring is not None:
        if not family.above:
            raise UnsupportedModelError(
                f"The NumPyro export doesn't cover cens() or trunc() with the {model.family} family, "
                "since JAX can't differentiate its CDF."
            )
        yield "parameters = {" + ", ".join(f'"{name}": {name}' for name in names) + "}"
        for name in ("density", "below", "above")[model.censoring is None :]:
            yield f"\ndef {name}(y, {', '.join(names)}):\n    return {getattr(family, name)}\n"
    weighted = "{}" if model.weights is None else 'data["weights"] * ({})'
    if model.censoring is not None:
        end = "np.inf" if model.y2 is None else 'np.where(code == 2, data["y2"], np.inf)'
        yield 'code = data["censoring"]  # -1 is left, 0 none, 1 right and 2 an interval'
        yield f"low, high = np.where(code > 0, y, -np.inf), np.where(code == -1, y, {end})"
        yield "rows = in_rows(code == 0, density, y, parameters)"
        yield "rows += log_chance(low, high, below, above, parameters)"
        yield f'numpyro.factor("Y", {weighted.format("rows")})'
    elif family.distribution and model.weights is None:
        yield f'numpyro.sample("Y", {family.distribution}, obs=y)'
    else:
        yield f'numpyro.factor("Y", {weighted.format(family.density)})'
    if truncated:
        low = "np.full(len(y), -np.inf)" if model.lb is None else 'data["lb"]'
        high = "np.full(len(y), np.inf)" if model.ub is None else 'data["ub"]'
        if RECORDS[model.family].response.whole:
            low, high = f"np.ceil({low}) - 1", f"np.floor({high})"
        yield f"low, high = {low}, {high}"
        yield 'numpyro.factor("truncation", -log_chance(low, high, below, above, parameters))'


def _parameters(model: Model, names: list[str]) -> Iterator[str]:
    """Writes the family's parameters, and adds their variables to `names`."""
    record = RECORDS[model.family]
    for parameter in record.parameters[record.joint_link :]:
        name, chance = parameter.name, parameter.support == Support(0.0, 1.0)
        names.append(f"logit_{name}" if chance else name)
        if own := model.predictors.get(name):
            inverse = entry(LOGITS if chance else INVERSE_LINKS, own.link, "link", "NumPyro")
            yield f"{names[-1]} = {inverse.format(f'eta{suffix(model, name)}')}"
            if can_leave_range(model, name):
                inside = f"jnp.isfinite({names[-1]})" if chance else f"({name} > {parameter.support.lower})"
                yield f'numpyro.factor("range_of_{name}", jnp.where({inside}.all(), 0.0, -np.inf))'
        elif chance:
            yield f"logit_{name} = logit({name})"
    if model.thresholds:
        yield "x = jnp.reshape(disc, (-1, 1)) * (thresholds - eta[:, None])"
        yield "logits = " + entry(LOGITS, model.link, "link", "NumPyro").format("x")
    elif record.joint_link:
        etas = ", ".join(f"eta{suffix(model, name)}" for name in model.means)
        yield f"logits = jnp.column_stack([np.zeros(len(y)), {etas}])"
    if model.trials is not None:
        names.append("trials")
        yield 'trials = data["trials"]'
    if model.se is not None:
        beside = "sigma" in (*model.auxiliary, *model.predictors)
        yield 'sigma = jnp.hypot(sigma, data["se"])' if beside else 'sigma = data["se"]'
    if model.ar and model.ar.stationary and not model.ar.latent:
        yield 'mu += ar_1 * sigma * lagged((y - mu) / sigma, data["previous_1"])'
        yield 'sigma /= jnp.sqrt(1 - ar_1**2 * (data["previous_1"] == 0))'
