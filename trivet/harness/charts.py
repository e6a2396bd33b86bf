"""A target's log density over the names that parties share, after --map's renaming and transforms."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from trivet.draws import Draws
from trivet.draws.mapping import inverses
from trivet.engine import Array
from trivet.errors import InputError
from trivet.runner import Variable, columns_of
from trivet.targets import Target
from trivet.targets.supports import scattered

_PROBES = 40
_STEP = 1e-30  # along the imaginary axis, which gives a derivative with no cancellation


@dataclass(frozen=True)
class _Transform:
    inverse: Callable[[np.ndarray], np.ndarray]  # from the shared column to the target's own
    sign: float  # of its slope, since the other branch of a square isn't the target's

    def slope(self, values: Array) -> Array:
        return self.sign * self.inverse(values + _STEP * 1j).imag / _STEP


@dataclass(frozen=True)
class Chart:
    """Each of the target's own columns as a shared one, in the target's order."""

    target: Target
    columns: Mapping[str, Variable]
    transforms: Mapping[int, _Transform]

    @classmethod
    def of(
        cls, target: Target, shared: Callable[[Draws], Draws], map: Mapping[str, str] | None
    ) -> "Chart | None":
        """None unless `shared` takes each own column to one of its columns, one to one."""
        if not target.log_density:
            return None
        rng, own = np.random.default_rng(0), [one for one in target.variables for _ in one.columns]
        probes = scattered(target.variables, rng, np.ones(_PROBES))
        derived = rng.uniform(0.1, 0.9, (_PROBES, len(target.parameters) - len(own)))
        try:
            images = shared(Draws(target.parameters, (np.hstack([probes, derived]),)))
        except InputError:
            return None
        seen = dict(zip(images.names, images.chains[0].T, strict=True))
        copies = {values.tobytes(): name for name, values in seen.items()}
        columns, transforms = {}, {}
        for at, (variable, values) in enumerate(zip(own, probes.T, strict=True)):
            if name := copies.get(values.tobytes()):
                columns[name] = replace(variable, name=name, shape=())
            elif variable.kind == "interval" and (found := _transformed(values, seen, map or {})):
                name, transforms[at] = found
                columns[name] = Variable(name)
        return cls(target, columns, transforms) if len(columns) == len(columns_of(target.variables)) else None

    def over(self, names: Sequence[str]) -> Callable[[Array], Array]:
        """The log density at points[point, name], with the Jacobian of any transform."""
        place = {name: at for at, name in enumerate(names)}
        order = [place[name] for name in self.columns]

        def log_density(points: Array) -> Array:
            assert self.target.log_density
            points, logs = points[:, order], np.zeros(len(points))
            for at, transform in self.transforms.items():
                logs += np.log(transform.slope(points[:, at]))
                points[:, at] = transform.inverse(points[:, at])
            known = np.isfinite(logs) & np.isfinite(points).all(axis=1)
            logs[known] += self.target.log_density(points[known]) if known.any() else 0
            return np.where(known, logs, -np.inf)

        return log_density

    def meeting(self, other: "Chart") -> list[Variable] | None:
        """The columns, with what both say of their supports, if the two are over one space."""
        if self.columns.keys() != other.columns.keys():
            return None
        columns = []
        for name, mine in self.columns.items():
            theirs = other.columns[name]
            kinds = {mine.kind, theirs.kind}
            if len(kinds) > 1 and ("integer" in kinds or "tied" not in kinds):
                return None
            lower, upper = max(mine.lower, theirs.lower), min(mine.upper, theirs.upper)
            columns.append(Variable(name, (), "tied" if "tied" in kinds else mine.kind, lower, upper))
        return columns


def _transformed(
    own: Array, seen: Mapping[str, Array], map: Mapping[str, str]
) -> tuple[str, _Transform] | None:
    """The shared column that one of the map's entries makes of these values."""
    with np.errstate(all="ignore"):
        for inverse in inverses(map):
            for name, values in seen.items():
                if np.allclose(inverse(values), own, rtol=1e-9, atol=0):
                    return name, _Transform(inverse, float(np.sign(_Transform(inverse, 1).slope(values)[0])))
    return None
