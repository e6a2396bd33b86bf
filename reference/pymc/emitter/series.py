"""Writes ar(). The likelihood has the stationary form of a normal response, which changes its SD too."""

from trivet.model import Autoregression

from .priors import standard_normals
from .script import Script


def autoregression(script: Script, ar: Autoregression) -> None:
    lags = range(1, ar.order + 1)
    script.add("", f"ar = pt.stack([{', '.join(f'ar_{lag}' for lag in lags)}])")
    script.hold("ar", ar.coefficients)
    past = " + ".join(f"ar_{lag} * lagged(err, {script.given(f'previous_{lag}')})" for lag in lags)
    if ar.latent:
        _latent_errors(script, ar)
        script.add("eta += err" if ar.stationary else f"eta += err + {past}")
    elif not ar.stationary:
        script.add('err = data["Y"] - eta', f"eta += {past}")


def innovation_scale(script: Script) -> str:
    """The SD of a stationary series with unit innovations, given the row before it if there is one."""
    first = script.given("first", '1.0 * (given["previous_1"] == 0)')
    return f"(1 - ar_1**2 * {first}) ** -0.5"


def _latent_errors(script: Script, ar: Autoregression) -> None:
    script.settings["threshold_err"], shape = script.tuning.thresholds["sderr"], 'data["Y"].shape'
    if ar.stationary:
        mean = 'ar_1 * lagged(z_err, data["previous_1"])'
        script.add(
            'stretch = pt.sqrt(sderr**2 + data["threshold_err"] ** 2)  # NUTS moves in stretch * z_err',
            f'z_err = pm.Flat("z_err__", shape={shape}) / stretch',
            f"prior = pm.Normal.dist({mean}, {innovation_scale(script)})",
            'pm.Potential("prior_err", pm.logp(prior, z_err) - pt.log(stretch))',
        )
    else:
        standard_normals(script, "err", None, "0", "sderr", shape)
    order = script.given("err_order", 'np.argsort(given["place"])')
    script.add("err = sderr * z_err", f"err_by_time = err[{order}]")
    script.hold("err_by_time", [ar.errors[row] for row in ar.sequence])
