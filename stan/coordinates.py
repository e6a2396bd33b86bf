"""The coordinates that NUTS moves in, as data for regression.stan. They don't change the posterior."""

from dataclasses import dataclass

import numpy as np

from trivet.engine import Array
from trivet.model import Model

from .elimination import Evidence
from .pilot import least_squares, prior_centres, rough_fit
from .rows import Rows


@dataclass(frozen=True)
class Coordinates:
    """Coefficients are `origin + basis @ theta`. The last of theta are those under hyperscales."""

    origin: Array
    basis: Array
    shrunk_information: Array
    shrunk_pull: Array
    evidence: list[Evidence]
    units: dict[str, float]  # the rough size of each positive parameter, where it isn't 1
    widths: dict[str, float]  # the rough SD of its log, likewise
    pilot_sigma: float = 0.0


def coefficient_blocks(model: Model) -> list[list[int]]:
    """The places of the coefficients under no hyperscale, then of those under each."""
    names = [prior.scale_name for prior in model.coefficient_priors]
    return [[at for at, name in enumerate(names) if name == owner] for owner in (None, *model.hyperscales)]


def plain_coordinates(model: Model, rows: Rows) -> Coordinates:
    """Those of brms: coefficients as they are, and effects non-centred."""
    plain, *shrunk = coefficient_blocks(model)
    order = plain + [at for block in shrunk for at in block]
    nothing = np.zeros(len(order) - len(plain))
    evidence = [
        Evidence(np.zeros(column.levels), np.zeros(column.levels), np.zeros((column.levels, len(order))), ())
        for column in rows.columns
    ]
    return Coordinates(prior_centres(model), np.eye(len(order))[:, order], nothing, nothing, evidence, {}, {})


def _widths(model: Model) -> dict[str, float]:
    rows = len(model.y)
    counts = {name: len(term.levels) for term in model.groups for name in term.sds}
    return {
        name: max(count, 1) ** -0.5
        for name, count in (counts | {"sigma": rows, "nu": rows / 50, "shape": rows / 20}).items()
    }


def fitted_coordinates(model: Model, rows: Rows) -> Coordinates:
    """Those in which a rough fit's posterior is a standard normal."""
    pilot = rough_fit(model, rows)
    plain, *shrunk = coefficient_blocks(model)
    origin = prior_centres(model)
    design = np.vstack([pilot.table[:, :-1], np.diag(pilot.prior_root)[plain]])
    response = np.r_[pilot.table[:, -1], (pilot.prior_root * origin)[plain]] - design @ origin

    # The plain coefficients are whitened, and follow the shrunk ones as their conditional means do.
    follow = least_squares(design[:, plain], np.column_stack([design, response]))
    unexplained = np.column_stack([design, response]) - design[:, plain] @ follow
    departure = pilot.coefficients - origin
    origin[plain] += follow[:, -1]
    basis = np.zeros((len(origin), len(origin)))
    basis[plain, : len(plain)] = np.linalg.inv(np.linalg.qr(design[:, plain], mode="r"))

    units = {"sigma": pilot.sigma, "shape": pilot.shape, "nu": 10.0}
    information, pull = np.zeros((2, len(origin)))
    end = len(plain)
    for name, block in zip(model.hyperscales, shrunk, strict=True):
        span = slice(end, end := end + len(block))
        # Their prior is the same in every direction, so turn to those in which the data are independent.
        gram = unexplained[:, block].T @ unexplained[:, block]
        eigenvalues, directions = np.linalg.eigh(gram)
        others = unexplained[:, -1] - unexplained[:, :-1] @ departure
        information[span] = np.maximum(eigenvalues, 0)
        pull[span] = directions.T @ (unexplained[:, block].T @ others + gram @ departure[block])
        basis[block, span] = directions
        basis[plain, span] = -follow[:, block] @ directions
        units[name] = float(np.sqrt(np.mean(departure[block] ** 2) + 1 / (np.trace(gram) or 1)))
    for column, sd in zip(rows.columns, pilot.sds, strict=True):
        units[model.groups[column.term].sds[column.coefficient]] = float(sd)

    follows_sigma = "sigma" in model.priors and model.se is None
    return Coordinates(
        origin,
        basis,
        information[len(plain) :],
        pull[len(plain) :],
        pilot.evidence,
        units,
        _widths(model),
        pilot.sigma if follows_sigma else 0.0,
    )
