"""Writes a group term."""

import numpy as np
from trivet.reference.exports.text import call

from trivet.model import GroupTerm
from trivet.model.correlations import correlation_factor

from ..layout import leaning_first
from .priors import distribution, potential, standard_normals
from .script import Script


def group_term(script: Script, t: int, term: GroupTerm) -> None:
    tuning, size = script.tuning, len(term.sds)
    script.preparing.append(f'data["N_{t}"], data["J_{t}"] = given["N_{t}"], given["J_{t}"]')
    script.groups += [f"J_{t}", *(f"Z_{t}_{c + 1}" for c in range(size))]
    script.heading(f"The effects r_{t} of {term.factor}: {', '.join(term.coefficients)}.")
    bridged = term.sds in tuning.spans and not script.exported
    if term.sds in tuning.leaning:
        _triangle(script, t, term, tuning.leaning[term.sds])
    elif term.cor_key:
        _correlations(script, t, term)
    if bridged or term.sds in tuning.shears:
        script.add(f"sd_{t} = pt.stack([{', '.join(script.scalars[name] for name in term.sds)}])")
    if bridged:
        _bridge(script, t, term)
    (_sheared_effects if term.sds in tuning.shears else _effects)(script, t, term)
    script.hold(f"r_{t}", np.reshape(np.array(term.effects, object), (-1, size)))
    if term.cors and term.cors[0] in script.model.supports:
        script.add(f"cor_{t} = L_{t} @ L_{t}.T")
        names = np.full((size, size), None)
        names[np.tril_indices(size, -1)] = term.cors
        script.hold(f"cor_{t}", names)
    for parameter in dict.fromkeys(term.feeds if term.covariance is None else ()):
        columns = [c for c, fed in enumerate(term.feeds, 1) if fed == parameter and _has_base(script, t, c)]
        if not columns:
            continue
        W, Z, limits = (", ".join(f'data["{x}_{t}_{c}"]' for c in columns) for x in ("W", "Z", "threshold"))
        script.after_folding.append(
            f"[{W}] = " + call("level_weights", f'data["J_{t}"]', f"[{Z}]", f"[{limits}]")
        )


def _has_base(script: Script, t: int, c: int) -> bool:
    """At any threshold but 0, a column's `base` is 0."""
    return not script.exported or script.tuning.thresholds[script.model.terms[t - 1].sds[c - 1]] == 0


def _bridge(script: Script, t: int, term: GroupTerm) -> None:
    span = script.tuning.spans[term.sds]
    weights = dict(zip((script.model.parameters[at] for at in span.columns), span.weights, strict=True))
    script.settings[f"weights_{t}"] = [float(weights.get(name, 0)) for name in term.sds]
    sds, bumps = (
        f"sd_{t} / sigma" if span.sigma else f"sd_{t}",
        script.given(f"bumps_{t}", "np.empty((0, 3))"),
    )
    script.add(f'pm.Potential("bridge_{t}", bridge({sds}, data["weights_{t}"], {bumps}))')


def _effects(script: Script, t: int, term: GroupTerm) -> None:
    if term.covariance is not None:
        script.preparing.append(f'data["root_{t}"], lengths = covariance_root(given["A_{t}"])')
    for c, name in enumerate(term.sds, 1):
        sd, given = script.scalars[name], ""
        script.given(f"Z_{t}_{c}", f'given["Z_{t}"][:, {c - 1}]')
        if term.cor_key and c > 1:
            sd, given = (
                "sd",
                f"mean, sd = {sd} * ({_earlier(f'L_{t}', t, c)}), {sd} * L_{t}[{c - 1}, {c - 1}]",
            )
        (_column if term.covariance is None else _related_column)(script, t, c, sd, given)
    script.add(f"r_{t} = {_stacked(t, term)}")


def _sheared_effects(script: Script, t: int, term: GroupTerm) -> None:
    size = len(term.sds)
    script.settings[f"shear_{t}"] = script.tuning.shears[term.sds].tolist()
    unshear = script.given(f"unshear_{t}", f'np.linalg.inv(data["shear_{t}"])')
    script.add(
        "# These effects are of orthogonal columns, so an intercept is at the predictors' means.",
        f"root = sd_{t}[:, None] * " + (f"L_{t}" if term.cor_key else f"np.eye({size})"),
        f'F_{t} = lower_factor([data["shear_{t}"][c] @ root for c in range({size})])',
    )
    for c in range(1, size + 1):
        script.given(f"Z_{t}_{c}", f'given["Z_{t}"] @ {unshear}[:, {c - 1}]')
        _column(script, t, c, f"F_{t}[{c - 1}, {c - 1}]", f"mean = {_earlier(f'F_{t}', t, c)}" * (c > 1))
    script.add(f"r_{t} = {_stacked(t, term)} @ {unshear}.T")


def _column(script: Script, t: int, c: int, sd: str, given: str) -> None:
    """One column's effects, where `given` is a line that sets their `mean` from the earlier columns'."""
    term, own, expected = script.model.terms[t - 1], f"{t}_{c}", "mean + " * bool(given)
    scale, eta = term.sds[c - 1], script.eta(term.feeds[c - 1])
    shift = ["mean"] * bool(given)
    if _has_base(script, t, c):
        shift.append("base")
        script.add(
            "# At a threshold of 0, NUTS moves in each effect plus its `base`, the rest of its level's fit.",
            f'base = pt.zeros(data["N_{t}"])[data["J_{t}"]].inc(data["W_{own}"] * {eta})',
        )
    script.add(*[given] * bool(given))
    if scale in script.tuning.fits:  # so the coordinates stay put as the SD passes between modes
        script.settings[f"fit_{own}"] = script.tuning.fits[scale]
        shift.append(f'-data["fit_{own}"]')
    mean = " + ".join(shift).replace("+ -", "- ") or "0"
    z = standard_normals(script, own, script.tuning.thresholds[scale], mean, sd, f'data["N_{t}"]')
    script.add(f"r_{own} = {expected}{sd} * {z}", f'{eta} += r_{own}[data["J_{t}"]] * data["Z_{own}"]')


def _related_column(script: Script, t: int, c: int, sd: str, given: str) -> None:
    """The same where the levels have a known covariance, whose root mixes independent effects."""
    term, own = script.model.terms[t - 1], f"{t}_{c}"
    script.settings[f"error_{own}"] = script.tuning.thresholds[term.sds[c - 1]]
    script.given(f"threshold_{own}", f'data["error_{own}"] / lengths')
    script.add(*[given] * bool(given))
    z = standard_normals(script, own, None, "mean" if given else "0", sd, f'data["N_{t}"]')
    script.add(
        f'r_{own} = data["root_{t}"] @ ({"mean + " * bool(given)}{sd} * {z})',
        f'{script.eta(term.feeds[c - 1])} += r_{own}[data["J_{t}"]] * data["Z_{own}"]',
    )


def _triangle(script: Script, t: int, term: GroupTerm, column: int) -> None:
    """Two SDs and the correlations, from one vector of coordinates. Their priors are potentials."""
    size, pair = len(term.sds), {script.scalars[term.sds[c]]: term.sds[c] for c in (0, column)}
    script.add(
        f'free = pm.Flat("scales_{t}__", shape={2 + len(term.cors)})',
        f'{", ".join(pair)}, atanh, log_jacobian = triangle_sides(free, data["shear_{t}"][0, {column}])',
        f"partial, transform = free[2:][0].set(atanh), PartialCorrelations({size})",
        f'pm.Potential("jacobian_{t}", log_jacobian + transform.log_jac_det(partial))',
        f"L_{t} = transform.backward(partial)",
    )
    for variable, key in pair.items():
        potential(script, variable, key, variable)
    potential(script, f"L_{t}", str(term.cor_key), f"L_{t}", f"n={size}")
    if column > 1:
        rows = np.argsort(leaning_first(size, column)).tolist()
        script.add(f"L_{t} = lower_factor([L_{t}[c] for c in {rows}])")


def _correlations(script: Script, t: int, term: GroupTerm) -> None:
    size, prior = len(term.sds), script.model.priors[str(term.cor_key)]
    if prior.kind == "constant":
        script.priors[f"L_{t}"] = correlation_factor(np.array(prior.args), size).tolist()
        script.add(f'L_{t} = data["L_{t}"]')
        return
    family, arguments, _ = distribution(script, f"L_{t}", str(term.cor_key))
    arguments += [f"n={size}", f"default_transform=PartialCorrelations({size})"]
    script.add(f"L_{t} = " + call(f"pm.{family}", f'"L_{t}__"', *arguments))


def _earlier(factor: str, t: int, c: int) -> str:
    return " + ".join(f"{factor}[{c - 1}, {j - 1}] * z_{t}_{j}" for j in range(1, c))


def _stacked(t: int, term: GroupTerm) -> str:
    return f"pt.stack([{', '.join(f'r_{t}_{c + 1}' for c in range(len(term.sds)))}], axis=-1)"
