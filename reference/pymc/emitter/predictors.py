"""Writes each linear predictor, but for its group terms."""

from collections.abc import Sequence

import numpy as np
from trivet.reference.exports.variables import can_leave_range, suffix

from trivet.model import Smooth

from ..layout import block_of, blocks, is_shrunk
from .priors import scalar, standard_normals, vector
from .script import Script


def predictor(script: Script, parameter: str) -> None:
    model, of = script.model, suffix(script.model, parameter)
    own, terms, shift = model.predictors[parameter], [], ""
    script.heading(f"The linear predictor of {parameter}.")
    if len(own.coefficients) > own.centred:
        X = f'given["X{of}"]'
        if own.centred or own.thresholds:
            script.priors[f"centres{of}"] = own.centres[own.centred :].tolist()
            X, shift = f'{X} - data["centres{of}"]', f'(data["centres{of}"] * b{of}).sum()'
        terms.append(f"{script.given(f'X{of}', X)} @ b{of}")
        script.columns.append(f"X{of}")
        _coefficients(script, parameter)
    if own.offset is not None:
        terms.append(script.given(f"offsets{of}"))
        script.columns.append(f"offsets{of}")
    if own.centred:
        _intercept(script, parameter, shift)
        terms.insert(0, f"Intercept{of}" + (f" * {_ones(script)}" if script.folds or not terms else ""))
    if own.thresholds:
        ordered = "transform=pm.distributions.transforms.ordered"
        vector(script, "thresholds", own.threshold_priors, ordered, started=True)
        script.add("b_Intercept = thresholds" + (shift and f" + {shift}"))
        script.hold("b_Intercept", own.thresholds)
    script.add(f"eta{of} = " + (" + ".join(terms) or f"0 * {_ones(script)}"))
    for smooth in own.smooths:
        _smooth(script, parameter, smooth)


def _ones(script: Script) -> str:
    script.columns += ["ones"] * ("ones" not in script.columns)
    return script.given("ones", 'np.ones(len(given["Y"]))')


def _intercept(script: Script, parameter: str, shift: str) -> None:
    model, of = script.model, suffix(script.model, parameter)
    own = model.predictors[parameter]
    if is_shrunk(block_of(model, key := own.prior_names[0])):
        _shrunk(script, f"Intercept{of}", key, model.priors[key].loc)
    else:
        scalar(script, f"Intercept{of}", key, started=can_leave_range(model, parameter))
    script.add(f"b{of}_Intercept = Intercept{of}" + (shift and f" - {shift}"))
    script.hold(f"b{of}_Intercept", own.coefficients[0])


def _coefficients(script: Script, parameter: str) -> None:
    model, of = script.model, suffix(script.model, parameter)
    own, parts = model.predictors[parameter], blocks(model, parameter)
    for kind, variable, places in parts:
        keys = [own.prior_names[own.centred + at] for at in places]
        if kind == "horseshoe":
            _horseshoe(script, parameter, variable)
        elif is_shrunk(kind):
            _shrunk(script, variable, keys[0], [model.priors[key].loc for key in keys])
        elif kind == "rest":
            script.settings[f"damping{of}"] = [script.tuning.damping[key] for key in keys]
            script.settings[f"unit{of}"] = script.tuning.errors[parameter]
            X = f'data["X{of}"]' + f"[:, {places}]" * (len(parts) > 1)
            basis = script.given(f"basis{of}", f'data["unit{of}"] * qr_basis({X}, data["damping{of}"])')
            started = can_leave_range(model, parameter) and not own.centred
            shape = f"shape={basis}.shape[0]"  # PyMC can only transform with data that the variable uses
            vector(script, variable, keys, shape, f"transform=QR({basis})", started=started)
        else:
            vector(script, variable, keys, started=True)
    if len(parts) > 1:
        script.priors[f"b{of}_order"] = np.argsort([at for _, _, places in parts for at in places]).tolist()
        script.add(f'b{of} = pt.concatenate([{", ".join(part[1] for part in parts)}])[data["b{of}_order"]]')
    script.hold(f"b{of}", own.coefficients[own.centred :])


def _shrunk(script: Script, variable: str, key: str, location: float | Sequence[float]) -> None:
    """Coefficients under normal(location, scale), where the scale is learnt. `key` is one of their priors."""
    prior = script.model.priors[key]
    sd = script.scalars[str(prior.scale_name)] + " * sigma" * prior.times_sigma
    script.priors[f"{variable}_location"], mean = location, f'data["{variable}_location"]'
    threshold = script.tuning.thresholds[str(prior.scale_name)]
    z = standard_normals(script, variable, threshold, "0", sd, f"{mean}.shape")
    script.add(f"{variable} = {mean} + {sd} * {z}")


def _horseshoe(script: Script, parameter: str, variable: str) -> None:
    horseshoe, of = script.model.horseshoes[parameter], suffix(script.model, parameter)
    vector(script, f"hs_local{of}", horseshoe.local)
    script.hold(f"hs_local{of}", horseshoe.local)
    script.priors[f"slab_scale{of}"] = float(horseshoe.slab_scale)
    script.add(
        f'slab = data["slab_scale{of}"] * pt.sqrt(hs_slab{of})',
        f"sd = (slab**-2 + (hs_global{of} * hs_local{of}) ** -2) ** -0.5",
    )
    thresholds = [script.tuning.thresholds[name] for name in horseshoe.local]
    z = standard_normals(script, variable, thresholds, "0", "sd", f'data["threshold_{variable}"].shape')
    script.add(f"{variable} = sd * {z}")


def _smooth(script: Script, parameter: str, smooth: Smooth) -> None:
    s, of = script.model.smooths.index(smooth) + 1, suffix(script.model, parameter)
    script.heading(f"The wiggles of {smooth.term}, which are normal around 0 with the SD sds_{s}.")
    script.settings[f"error_s_{s}"] = script.tuning.errors[parameter]
    script.preparing += [
        f'data["axes_{s}"], sizes = principal_axes(given["Zs_{s}"], given["X{of}"])',
        f'data["threshold_s_{s}"] = data["error_s_{s}"] / sizes',
    ]
    script.columns.append(f"Zs_{s}")
    z = standard_normals(script, f"s_{s}", None, "0", f"sds_{s}", f'data["threshold_s_{s}"].shape')
    script.add(f's_{s} = data["axes_{s}"] @ (sds_{s} * {z})', f"eta{of} += {script.given(f'Zs_{s}')} @ s_{s}")
    script.hold(f"s_{s}", smooth.effects)
