"""On a small program with a funnel, or where NUTS diverges, the hand-written sampler may stand in.

That sampler finds funnels and straightens them, which no choice of step or metric can do.
"""

from typing import Any

import numpy as np

from trivet.engine import Array, load
from trivet.errors import EngineError
from trivet.runner import Variable
from trivet.scouting.space import Space
from trivet.scouting.survey import Survey

STOOD_IN = "NUTS is unreliable here, so the hand-written sampler drew the reference from the same density."
_MOST_COORDINATES, _MOST_WORK, _MOST_MODES = 40, 5000, 4
_MOST_EVALUATIONS = 20  # for a draw. More than that means that its proposals fit badly too


def stand_in(space: Space, survey: Survey) -> Any:
    """An engine that draws the space's coordinates, or None if NUTS is to go on."""
    small = len(space.centre) <= _MOST_COORDINATES and space.work <= _MOST_WORK
    if not small or space.whole.any() or len(survey.modes) > _MOST_MODES:
        return None
    sampler, first = load("density", "programs"), survey.modes[0]
    diverges = first.tuning.caution and not survey.branches and len(survey.modes) == 1
    if not (diverges or sampler.sees_hierarchy(first.coordinates)):
        return None

    def level(coordinates: Array) -> float:
        return space.evaluate(coordinates[None])[0][0]

    starts = np.array([mode.coordinates[-1] for mode in survey.modes])
    try:
        engine = sampler(level, [Variable("u", space.centre.shape)], starts)
    except EngineError:
        return None
    return engine if engine.evaluations <= _MOST_EVALUATIONS else None
