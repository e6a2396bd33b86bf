"""A fit's own basis for each smooth. In R, rounding decides its signs and sometimes its scale."""

from dataclasses import replace

import numpy as np

from trivet.draws.r_values import RValue
from trivet.errors import InputError
from trivet.model import Model, Predictor
from trivet.model.smooths import TWO_SCALES


def with_saved_bases(model: Model, basis: RValue | None) -> Model:
    """`basis` is the fit's. Older versions of brms saved none, which leaves trivet's own."""
    saved = {name: _splits(_part(basis, "dpars", name, "sm")) for name in model.predictors}
    if not model.smooths or sum(map(len, saved.values())) != len(model.smooths):
        return model
    return model.replace(
        predictors={name: _rebased(own, saved[name]) for name, own in model.predictors.items()},
        _notes=tuple(note for note in model._notes if TWO_SCALES not in note),
    )


def _part(value: RValue | None, *path: str) -> RValue | None:
    for name in path:
        value = value and value.named.get(name)
    return value


def _splits(terms: RValue | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The unpenalised and the penalised columns of each term, and of each level of its `by`."""
    splits = [term.named["re"] for term in (terms.items if terms else ()) if "re" in term.named]
    levels = [one for split in splits for one in split.items]
    return [(one.named["Xf"].array, one.named["rand"].items[0].array) for one in levels]


def _rebased(own: Predictor, splits: list[tuple[np.ndarray, np.ndarray]]) -> Predictor:
    if not own.smooths:
        return own
    plain, ours = np.hsplit(own.X, [-own.uncentred])
    free = np.hstack([free for free, _ in splits])
    pairs = [(ours, free), *((one.Z, Z) for one, (_, Z) in zip(own.smooths, splits, strict=True))]
    if not all(_span_alike(*pair) for pair in pairs):
        raise InputError("Its smooths have another basis than trivet's.")
    smooths = (replace(one, Z=Z.copy()) for one, (_, Z) in zip(own.smooths, splits, strict=True))
    return replace(own, X=np.hstack([plain, free]), smooths=tuple(smooths))


def _span_alike(ours: np.ndarray, theirs: np.ndarray) -> bool:
    if ours.shape != theirs.shape:
        return False
    left = theirs - ours @ np.linalg.lstsq(ours, theirs)[0]
    return bool(np.linalg.norm(left) < 1e-3 * np.linalg.norm(theirs))
