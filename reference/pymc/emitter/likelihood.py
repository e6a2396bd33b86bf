"""Writes the response's distribution, with its censoring, truncation and weights."""

import json
from math import isfinite
from typing import Any

import numpy as np
from trivet.reference.exports.text import call
from trivet.reference.exports.variables import can_leave_range, symbol

from trivet.errors import entry
from trivet.model import FAMILIES as RECORDS

from ..families import FAMILIES, LINKS, Family
from .preparation import intervals
from .script import Script
from .series import innovation_scale

_KINDS = ["above", "below", "between"]


def likelihood(script: Script) -> None:
    model = script.model
    family = entry(FAMILIES, model.family, "family", "PyMC")
    script.heading("The likelihood.")
    for parameter in filter(lambda parameter: can_leave_range(model, parameter), model.predictors):
        support = RECORDS[model.family].parameter(parameter).support
        ends = f"{support.lower}, {support.upper if isfinite(support.upper) else 'np.inf'}"
        script.add(f'pm.Potential("range_of_{parameter}", within({_inverse(script, parameter)}, {ends}))')
    if model.censoring is not None:
        _censored(script, family)
    elif model.weights is not None:
        density = family.density.format(y='data["Y"]', **_parameters(script))
        script.add(call("pm.Potential", '"Y"', _weighted(script, density)))
    else:
        _observed(script, family)
    if model.lb is not None or model.ub is not None:
        _truncated(script, family)
    if script.folds:
        script.preparing.append(
            "data |= " + call("fold_rows", "data", json.dumps(script.columns), json.dumps(script.groups))
        )
        script.add('pm.Potential("folded_rows", -data["N_folded"] * pt.log(sigma))')


def _observed(script: Script, family: Family) -> None:
    values, observed = _parameters(script), 'observed=data["Y"]'
    if family.distribution:
        script.add(call(f"pm.{family.distribution}", '"Y"', family.arguments.format_map(values), observed))
        return
    names = [name for name in values if name != "log_odds"]
    density = family.density.format_map(values | {name: name for name in ("y", *names)})
    options = [f"logp=lambda y, {', '.join(names)}: {density}"]
    options += ['signature="(),(),(k)->()"'] * ("thresholds" in names)
    options += ['dtype="int64"'] * RECORDS[script.model.family].response.whole
    script.add(call("pm.CustomDist", '"Y"', ", ".join(values[name] for name in names), *options, observed))


def _parameters(script: Script, rows: str = "") -> dict[str, str]:
    """Writes the family's parameters, in all rows or in some, and returns the code for each."""
    model, record = script.model, RECORDS[script.model.family]
    values = {parameter.name: parameter.name for parameter in record.parameters}
    for parameter in model.predictors:
        if not (record.joint_link and parameter in model.means):
            script.add(f"{parameter} = {_inverse(script, parameter, rows)}")
    if model.thresholds:
        log_odds = entry(LINKS, model.link, "link", "PyMC").log_odds.format("x")
        values |= {"mu": "eta", "thresholds": "thresholds", "log_odds": log_odds}
    elif record.joint_link:
        etas = [f"eta_{symbol(model, parameter)}" for parameter in model.means]
        script.add(f"mu = pt.stack([pt.zeros_like({etas[0]}), {', '.join(etas)}], axis=-1)")
    if model.trials is not None:
        values["trials"] = script.given("trials") + rows
    if model.se is not None:
        se, beside = script.given("se") + rows, "sigma" in (*model.auxiliary, *model.predictors)
        values["sigma"] = f"pt.sqrt(sigma**2 + {se} ** 2)" if beside else se
    if model.ar and model.ar.stationary and not model.ar.latent:
        script.add('mu += ar_1 * sigma * lagged((data["Y"] - mu) / sigma, data["previous_1"])')
        values["sigma"] = f"sigma * {innovation_scale(script)}"
    return values


def _inverse(script: Script, parameter: str, rows: str = "") -> str:
    link = entry(LINKS, script.model.predictors[parameter].link, "link", "PyMC")
    return link.inverse.format(script.eta(parameter) + rows)


def _weighted(script: Script, code: str, rows: str = "") -> str:
    return code if script.model.weights is None else f"{script.given('weights')}{rows} * ({code})"


def _censored(script: Script, family: Family) -> None:
    script.preparing.append('code = given["censoring"]  # -1 is left, 0 none, 1 right and 2 an interval')
    script.add("rows = " + script.given("uncensored", "np.flatnonzero(code == 0)"))
    density = family.density.format(y='data["Y"][rows]', **_parameters(script, "[rows]"))
    script.add(call("pm.Potential", '"Y"', _weighted(script, density, "[rows]")))
    end = "np.inf" if script.model.y2 is None else 'np.where(code == 2, given["y2"], np.inf)'
    low, high = 'np.where(code > 0, given["Y"], -np.inf)', f'np.where(code == -1, given["Y"], {end})'
    for kind in _sort_rows(script, "censored", low, high):
        chance = _weighted(script, _chance(script, family, "censored", kind), "[rows]")
        script.add(call("pm.Potential", f'"censored_{kind}"', chance))


def _truncated(script: Script, family: Family) -> None:
    model, everywhere = script.model, 'np.full(len(given["Y"]), {})'
    low = everywhere.format("-np.inf") if model.lb is None else 'given["lb"]'
    high = everywhere.format("np.inf") if model.ub is None else 'given["ub"]'
    if RECORDS[model.family].response.whole:
        low, high = f"np.ceil({low}) - 1", f"np.floor({high})"
    for kind in _sort_rows(script, "truncated", low, high):
        script.add(
            call("pm.Potential", f'"truncated_{kind}"', f"-({_chance(script, family, 'truncated', kind)})")
        )


def _sort_rows(script: Script, name: str, low: str, high: str) -> list[str]:
    """Have `prepare` sort the rows by the ends that they have. Only the kinds that occur cost a compile."""
    model = script.model
    lines = [f"low, high = {low}, {high}"]
    lines += ['high = np.where(high < given["trials"], high, np.inf)'] * (model.trials is not None)
    given = {"Y": model.y} | {key: getattr(model, key) for key in ("y2", "lb", "ub", "trials")}
    scope: dict[str, Any] = {"np": np, "given": given, "code": model.censoring}
    exec("\n".join(lines), scope)
    rows = intervals(name, scope["low"], scope["high"], _KINDS)
    kinds = [kind for kind in _KINDS if len(rows[f"{name}_{kind}"])]
    script.preparing += [*lines, f'data |= intervals("{name}", low, high, {json.dumps(kinds)})']
    return kinds


def _chance(script: Script, family: Family, name: str, kind: str) -> str:
    """Writes what the log probability of one kind of interval needs, and returns the code for it."""
    script.add("", f'rows = data["{name}_{kind}"]')
    ends = {"above": ["low"], "below": ["high"], "between": ["low", "high"]}[kind]
    script.add(*(f'{end} = data["{name}_{end}"][rows]' for end in ends))
    values = _parameters(script, "[rows]")
    if kind != "between":
        return getattr(family, kind).format(y=ends[0], **values)
    for tail in ("below", "above"):
        script.add(f"{tail} = [{getattr(family, tail).format(y='y', **values)} for y in (low, high)]")
    return "between(below, above)"
