"""The same data coded otherwise: another baseline, the other outcome, no offset, or rows out of step."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from trivet import distributions
from trivet.diagnosis.hypothesis import Hypothesis
from trivet.engine import Array
from trivet.model import Model

_ID = "reference-level"
_MOST_LEVELS, _MOST_FACTORS = 12, 8


def recodings(model: Model) -> Iterator[Hypothesis]:
    if model.family in ("bernoulli", "binomial") and model.censoring is model.lb is model.ub is None:
        other = model.replace(y=(1 if model.trials is None else model.trials) - model.y)
        text = "The other outcome is modelled, so every sign is reversed. Code the outcome to predict as 1."
        yield Hypothesis(_ID, text, model=other)
    if len(model.means) > 1:  # each category would have to be recoded
        return
    terms = [tuple(name.removeprefix("b_").split(":")) for name in model.coefficients]
    for factor, (baseline, dummies) in list(_factors(model, terms).items())[:_MOST_FACTORS]:
        for new in dummies[:_MOST_LEVELS]:
            rest = [dummy for dummy in dummies if dummy != new]
            orders = [(None, *rest), tuple(None if dummy == new else dummy for dummy in dummies)]
            orders += [(*reversed(rest), None)] if new == dummies[-1] else []
            text = (
                f"{factor} has {new.removeprefix(_stem(factor)) or 1} as its baseline, where the model has "
                f"{baseline}. Recode it, or set the order of its levels in the model."
            )
            for order in dict.fromkeys(orders):
                if (design := _recoded(model.X, terms, dummies, order)) is not None:
                    yield Hypothesis(_ID, text, model=model.replace(X=design))


def misalignments(model: Model) -> Iterator[Hypothesis]:
    if model.offset is not None and model.offset.any():
        text = "The offset is left out of the linear predictor. Add it wherever the predictor is computed."
        yield Hypothesis("offset-missing", text, model=model.replace(offset=None))
    fix = "Check whether your loops count from 0 or from 1, and where they stop."
    rows = np.arange(len(model.y))
    for end, kept in (("first", rows[1:]), ("last", rows[:-1])) if len(rows) > 2 and not model.ar else ():
        text = f"The {end} row of the data is left out. {fix}"
        yield Hypothesis("off-by-one", text, 6, model=distributions.select_rows(model, kept))
    if any(part is not None for part in (model.trials, model.censoring, model.lb, model.ub)):
        return
    for shift, which in ((1, "before"), (-1, "after")):
        text = f"Each row's predictors meet the response of the row {which}. {fix}"
        yield Hypothesis("off-by-one", text, 4, model=model.replace(y=np.roll(model.y, shift)))


def _stem(factor: str) -> str:
    """What the names of a factor's dummy columns start with."""
    return re.sub(r"[^\w.]", "", factor)


def _factors(model: Model, terms: Sequence[tuple[str, ...]]) -> dict[str, tuple[str, list[str]]]:
    """Each factor's baseline and dummy columns. A 0/1 predictor counts as a factor."""
    flags = [
        term[0]
        for term, column in zip(terms, model.X.T, strict=True)
        if len(term) == 1 and term != ("Intercept",) and np.isin(column, (0, 1)).all()
    ]
    found = {}
    for factor, baseline in sorted(model.describe().baselines.items(), key=lambda item: -len(item[0])):
        if dummies := [name for name in flags if name.startswith(_stem(factor))]:
            found[factor] = (baseline, dummies)
            flags = [name for name in flags if name not in dummies]
    return found | {name: ("0", [name]) for name in flags}


def _recoded(
    design: Array, terms: Sequence[tuple[str, ...]], dummies: Sequence[str], order: Sequence[str | None]
) -> Array | None:
    """The design with the levels of `order` in the dummies' places. None stands for the old baseline."""
    columns = {frozenset(term): column for term, column in zip(terms, design.T, strict=True)}
    recoded = design.copy()
    for at, term in enumerate(terms):
        for dummy in set(term) & set(dummies):
            others, level = frozenset(term) - {dummy}, order[dummies.index(dummy)]
            try:
                if level:
                    recoded[:, at] = columns[others | {level}]
                else:
                    whole = columns[others or frozenset(["Intercept"])]
                    recoded[:, at] = whole - sum(columns[others | {one}] for one in dummies)
            except KeyError:  # the term without this factor isn't in the model
                return None
    return recoded
