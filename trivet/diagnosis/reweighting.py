"""Whose full conditional is wrong, where there is no density: the reference's draws stand in for it.

If one update has a factor too many, every other variable still depends on the rest as it does in the
reference. So what a regression on the rest leaves of it has the same mean in both parties.
"""

from collections.abc import Sequence

import numpy as np

from trivet.diagnosis.identities import SHIFT, WIDTH, in_batches
from trivet.diagnosis.readings import OWN, Errors, Reading
from trivet.diagnosis.space import Scale, Space
from trivet.engine import Array
from trivet.names import stem

_MOST_VALUES = 2_000_000
# A regression holds only among the draws that it was fitted to: within this many SDs, and this ratio of them.
_NEAR, _ALIKE = 1.0, 1.7
_LEAD = 1.7  # times the next variable's size, since a regression is only near the real conditional


def culprit_by_regression(
    space: Space, columns: np.ndarray, chains: Sequence[Array], reference: Sequence[Array], errors: Errors
) -> str | None:
    theirs, right = (
        in_batches([chain[:, : len(space.columns)] for chain in party], errors.ess)
        for party in (chains, reference)
    )
    theirs = theirs[:, :: 1 + theirs[..., columns].size // _MOST_VALUES]
    scales = Scale(space.coordinates(right)), Scale(right)

    def featured(draws: Array) -> Array:
        """[batch, draw, feature]: each column's coordinate, then its square, then its own value."""
        standard = scales[0].standard(space.coordinates(draws)[..., columns], columns)
        values = scales[1].standard(draws[..., columns], columns)
        return np.concatenate([standard, standard**2, values, np.ones((*draws.shape[:2], 1))], axis=2)

    features = featured(theirs), featured(right)
    centres, spreads = (
        [of(one[..., : len(columns)], axis=(0, 1)) for one in features] for of in (np.mean, np.std)
    )
    alike = np.max(spreads, axis=0) <= _ALIKE * np.min(spreads, axis=0)
    if not (alike & (abs(centres[0] - centres[1]) <= _NEAR)).all():
        return None
    rows = features[1].reshape(-1, features[1].shape[2])
    gram = rows.T @ rows + 1e-6 * len(rows) * np.eye(rows.shape[1])
    terms = [np.zeros((*one.shape[:2], len(columns), OWN)) for one in features]
    for at, column in enumerate(columns):
        others = np.append(np.tile(~space.moved_with(column)[columns], 3), True)
        values = [one[..., at] for one in features]
        for which in (SHIFT, WIDTH):
            slopes = np.zeros(len(gram))
            slopes[others] = np.linalg.solve(gram[others][:, others], (values[1].ravel() @ rows)[others])
            left = [value - one @ slopes for value, one in zip(values, features, strict=True)]
            unit = 2 * max(left[1].std(), 1e-6)
            for term, one in zip(terms, left, strict=True):
                term[:, :, at, which] = np.clip(one / unit, -10, 10)
            values = [np.minimum((one / unit) ** 2, 4) for one in left]
    means, names = terms[0].mean(axis=1) - terms[1].mean(axis=1), [stem(space.columns[at]) for at in columns]
    parts = {name: np.equal(names, name) for name in names}
    readings = [
        Reading.of(name, columns[own], means[:, own], terms[1][:, :, own], errors)
        for name, own in parts.items()
    ]
    first, *rest = sorted(readings, key=lambda reading: -reading.size)
    return first.name if first.excess > 1 and all(first.size >= _LEAD * one.size for one in rest) else None
