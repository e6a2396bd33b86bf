"""From a brmsfit's formula, family, priors and data to a `Model`. What it can't carry over is refused."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from trivet.draws.r_values import RValue
from trivet.errors import InputError
from trivet.model import Model
from trivet.model.names import brms_name
from trivet.targets.brms.deparse import deparse
from trivet.targets.brms.smooths import with_saved_bases

type Parts = Mapping[str, RValue]

_PRIOR_COLUMNS = ("prior", "class", "coef", "group", "dpar", "lb", "ub")


def model_of(fit: Parts, name: str) -> Model:
    formula, data = fit["formula"], fit["data"]
    _refuse_unless(not formula.is_a("mvbrmsformula"), "It has several responses.")
    _refuse_unless(not ("stanvars" in fit and fit["stanvars"].items), "It adds Stan code through stanvars.")
    _refuse_unless("knots" not in data.attributes, "It sets its smooths' knots.")
    _refuse_unless(data.attribute("drop_unused_levels") != [False], "It keeps levels that have no rows.")
    _refuse_unless(
        not any(fit[part].items for part in ("autocor", "cov_ranef") if part in fit), "It is in an old form."
    )
    arguments: dict[str, Any] = {
        "formula": _formula(formula.named),
        "data": _table(data),
        "family": _family(formula.named),
        "data2": {key: _matrix(value) for key, value in fit["data2"].named.items()} if "data2" in fit else {},
        "sample_prior": "only" if fit["prior"].attribute("sample_prior") == ["only"] else "no",
        "priors": _priors(fit["prior"]),
    }
    model = Model(**arguments, name=name)
    _require_same_columns(model, data)
    return with_saved_bases(model, fit.get("basis"))


def _refuse_unless(fine: bool, reason: str) -> None:
    if not fine:
        raise InputError(reason)


def _formula(parts: Parts) -> str:
    main, others = parts["formula"], parts["pforms"].items if "pforms" in parts else []
    arguments = [deparse(one) for one in (main, *others)]
    for one in (main, *others):
        _refuse_unless(one.attribute("nl") != [True], "Its formula is non-linear.")
        _refuse_unless(one.attribute("cmc") != [False], "Its formula has cmc = FALSE.")
        plain = one.attribute("center") != [False] and one.attribute("decomp") in ([], ["none"])
        _refuse_unless(plain or one is main, "One of its further formulas has center or decomp.")
        if autocorrelation := one.attributes.get("autocor"):
            arguments[0] += f" + {deparse(autocorrelation.content[-1][1])}"
    arguments += (
        [f"{name} = {deparse(value)}" for name, value in parts["pfix"].named.items()]
        if "pfix" in parts
        else []
    )
    arguments += [
        f"{name} = {deparse(main.attributes[name])}"
        for name in ("center", "decomp")
        if name in main.attributes
    ]
    return arguments[0] if len(arguments) == 1 else f"bf({', '.join(arguments)})"


def _family(formula: Parts) -> str:
    family = formula["family"].named
    _refuse_unless(
        not formula["family"].is_a("mixfamily", "customfamily"), "Its family is a mixture or custom."
    )
    predicted = formula["pforms"].named if "pforms" in formula else {}
    keys = ["link", *(f"link_{name}" for name in predicted), "threshold", "refcat"]
    arguments = ", ".join(f"{key} = {deparse(family[key])}" for key in keys if key in family)
    return f"{family['family'].text}({arguments})"


def _priors(table: RValue) -> dict[str, Any]:
    """Each row that sets a prior, under its key. brms's own defaults for these data are among them."""
    blank = np.full(len(table.named["prior"].flat), "", object)
    columns = [table.named[name].flat if name in table.named else blank for name in _PRIOR_COLUMNS]
    _refuse_unless(
        not any(table.named["bound"].flat) if "bound" in table.named else True,
        "Its priors' bounds are in an old form.",
    )
    priors, inherited = {}, {}
    for prior, kind, coefficient, group, predictor, *ends in zip(*columns, strict=True):
        _refuse_unless(bool(kind), f"It adds to the target: {prior}.")
        if not (coefficient or group):
            inherited[kind, predictor] = prior
        try:
            bounds = {
                side: float(end)
                for side, end in zip(("lb", "ub"), ends, strict=True)
                if end not in ("", "NA")
            }
        except ValueError:
            raise InputError(f"A bound of its prior on {kind} isn't a number.") from None
        # A bound that a parameter has by nature is no part of its prior.
        natural = {"lb": 0.0} if kind not in ("b", "Intercept", "ar") else {}
        natural |= {"lb": 1.0} if kind == "nu" else {"ub": 1.0} if kind in ("zi", "hu", "zoi", "coi") else {}
        bounds = {side: end for side, end in bounds.items() if natural.get(side) != end}
        if prior or bounds or not (coefficient or group or kind == "b"):
            text = prior or inherited.get((kind, predictor)) or "flat"
            priors[_key(kind, coefficient, group, predictor)] = {"prior": text, **bounds} if bounds else text
    return priors


def _key(kind: str, coefficient: str, group: str, predictor: str) -> str:
    suffix = f"_{predictor}" if predictor not in ("", "mu") else ""
    if kind in ("L", "cor"):
        return f"cor_{group}" if group else "cor"
    if kind == "sd" and group:
        return (
            f"sd_{group}_{suffix}_{coefficient}" if coefficient else f"sd_{group}" + (suffix and f"_{suffix}")
        )
    if coefficient.isdecimal() and kind in ("Intercept", "ar"):
        return f"{kind}[{coefficient}]"
    if kind == "sds" and coefficient:
        return f"sds{suffix}_{brms_name(coefficient.partition(',')[0])}_1"
    return kind + suffix + (f"_{coefficient}" if coefficient else "")


def _table(frame: RValue) -> pd.DataFrame:
    """A model frame has the columns that it computed as well as those that they came from."""
    columns, contrasts = {}, {}
    for name, column in frame.named.items():
        if (
            not column.is_array
            or column.array.size != len(column.array)
            or ("(" in name and name in _computed(frame))
        ):
            continue
        columns[name] = column.flat
        if levels := column.attribute("levels"):
            columns[name] = pd.Categorical(column.flat, levels, ordered=column.is_a("ordered"))
        if (saved := column.attributes.get("contrasts")) and saved.is_array and not _is_usual(saved, column):
            contrasts[name] = (
                saved.text if saved.array.ndim < 2 else (saved.array.tolist(), saved.labels[1] or None)
            )
    table = pd.DataFrame(columns)
    table.attrs["own_contrasts"] = contrasts
    return table


def _is_usual(contrasts: RValue, factor: RValue) -> bool:
    """brms writes R's default contrasts on every factor: each level against the first."""
    levels = factor.attribute("levels")
    treatment = np.array_equal(contrasts.array, np.eye(len(levels))[:, 1:])
    return treatment and contrasts.labels[1] == levels[1:] and not factor.is_a("ordered")


def _computed(frame: RValue) -> list[str]:
    variables = (
        frame.attributes["terms"].attributes["variables"].content[1:] if "terms" in frame.attributes else []
    )
    return [name for name, (_, one) in zip(frame.named, variables, strict=False) if one.kind == "call"]


def _matrix(value: RValue) -> pd.DataFrame:
    _refuse_unless(
        value.is_array and value.array.ndim == 2, "Its data2 holds something that isn't a plain matrix."
    )
    rows, columns = value.labels
    return pd.DataFrame(value.array, index=rows or None, columns=columns or rows or None)


def _require_same_columns(model: Model, frame: RValue) -> None:
    """scale(x) may have been computed before rows with missing values were dropped, and they aren't saved."""
    design = {
        name.partition("_")[2].removeprefix(f"{parameter}_"): column
        for parameter, predictor in model.predictors.items()
        for name, column in zip(predictor.coefficients, predictor.X.T, strict=True)
    }
    for name in _computed(frame):
        saved = frame.named[name].array
        if saved.dtype.kind != "f":
            continue
        names = [
            brms_name(name) + (str(at + 1) if saved.size > len(saved) else "")
            for at in range(saved.size // len(saved))
        ]
        lacking = any(one not in design for one in names)
        if lacking and "na.action" not in frame.attributes:
            continue
        same = not lacking and np.allclose(
            np.column_stack([design[one] for one in names]), saved.reshape(len(saved), -1)
        )
        _refuse_unless(
            same or (lacking and not name.startswith(("scale(", "poly("))),
            f"Its {name} can't be computed again from the rows that it saved.",
        )
