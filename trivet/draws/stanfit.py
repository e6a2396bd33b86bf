"""The draws inside rstan's `stanfit`, which the fits of brms and rstanarm also hold."""

import numpy as np

from trivet.draws.cells import require_room
from trivet.draws.container import Draws
from trivet.draws.r_values import RValue
from trivet.draws.software import UNRECORDED
from trivet.errors import InputError

_HOLDERS = {"brmsfit": "fit", "stanreg": "stanfit"}
_OWN = ("lp__", "log-posterior")


def holds_a_stanfit(value: RValue) -> bool:
    return value.is_a("stanfit", *_HOLDERS)


def from_stanfit(value: RValue) -> Draws:
    parts = value.named
    fit = next((parts[part] for kind, part in _HOLDERS.items() if value.is_a(kind) and part in parts), value)
    run = fit.attributes["sim"].named if "sim" in fit.attributes else {}
    if not run.get("samples") or not run["samples"].items:
        raise InputError("This fit holds no draws.")
    names = run["fnames_oi"].flat.tolist()
    kept = [column for column, name in enumerate(names) if name not in _OWN and ":_NEW_" not in name]
    chains, warmups, divergences = [], [], 0
    for chain, burn in zip(run["samples"].items, run["warmup2"].flat.astype(int), strict=False):
        require_room(len(kept) * len(chain.items[0].flat) * len(run["samples"].items))
        values = np.column_stack([chain.items[column].flat for column in kept]).astype(float)
        chains.append(values[burn:])
        warmups.append(values[:burn])
        records = chain.attributes.get("sampler_params")
        if records and (divergent := records.named.get("divergent__")):
            divergences += int(np.nansum(divergent.flat[-len(chains[-1]) :]))
    return Draws(
        tuple(names[column] for column in kept),
        chains,
        warmups if len(warmups[0]) else None,
        divergences=divergences,
        versions=({"rstanarm": UNRECORDED} if value.is_a("stanreg") else {}) | _versions(parts),
    )


def _versions(parts: dict[str, RValue]) -> dict[str, str]:
    found = dict(parts["version"].named) if "version" in parts else {}
    found |= {name.removesuffix("_version"): one for name, one in parts.items() if name.endswith("_version")}
    return {name.lower(): ".".join(map(str, one.items[0].flat)) for name, one in found.items() if one.items}
