"""What a user's function and a user's command have in common as engines."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from trivet.draws.axes import parse_axes
from trivet.draws.container import Draws, pooled
from trivet.draws.labelled import by_position
from trivet.draws.mapping import rename
from trivet.draws.matching import match, subset
from trivet.draws.positions import named
from trivet.draws.reading import Reading
from trivet.engine import Run
from trivet.errors import EngineError, InputError
from trivet.model import Model
from trivet.names import parse_names

DEFAULT_TIMEOUT = 180.0  # seconds for a chain
_PATIENCE = 20  # once a sampler's pace is known, a longer chain may take this many times what it should


class UserSampler(ABC):
    """An engine around someone's sampler. It asks for `burn` more draws than it needs, and drops them.

    The sampler is called with `model`. It must give the columns `wanted`, which are by default the model's
    parameters, and any of `optional` that its first run gives join them.
    """

    def __init__(
        self,
        model: Any,
        *,
        wanted: Sequence[str] | None = None,
        optional: Sequence[str] = (),
        labels: Mapping[str, Sequence[Sequence[object]]] | None = None,
        burn: int = 0,
        names: str | Sequence[str] | None = None,
        axes: str | Sequence[str] | None = None,
        map: Mapping[str, str] | None = None,
        only: str | Sequence[str] | None = None,
        timeout: float | None = None,
    ) -> None:
        if burn < 0:
            raise InputError(f"--burn must be 0 or more, not {burn}.")
        if timeout is not None and not timeout > 0:
            raise InputError(f"--timeout must be above 0 seconds, not {timeout}.")
        self.model, self.wanted, self._optional = model, tuple(wanted or model.parameters), optional
        self.parameters: Sequence[str] = (
            tuple(subset([*self.wanted, *optional], only)) if only else self.wanted
        )
        self.versions: Mapping[str, str] = {}
        self._names = parse_names(names) if names else None
        self._reading = Reading(self._names, parse_axes(axes) if axes else None, burn)
        self._burn, self._map, self._only, self._timeout = burn, map, only, timeout
        self._labels, self._seconds_a_draw = labels or {}, 0.0

    @abstractmethod
    def _run(self, seeds: Sequence[int], count: int, limit: float) -> list[Draws]:
        """What the sampler gives for each seed, asked for `count` draws within `limit` seconds."""

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        """Run a chain for each seed. Warm-up is the sampler's own affair, so `warmup` is ignored."""
        count = int(samples) + self._burn
        limit = self._timeout or max(DEFAULT_TIMEOUT, _PATIENCE * self._seconds_a_draw * count)
        start = time.monotonic()
        try:
            parts = [named(part, self._names) for part in self._run(seeds, count, limit)]
            self._seconds_a_draw = (time.monotonic() - start) / count
            draws = pooled(parts, [f"the run with seed {seed}" for seed in seeds]).after(self._burn)
            formula = self.model if isinstance(self.model, Model) else None
            draws = by_position(rename(draws, self._map), self._labels)
            draws = match(draws, self.wanted, only=self._only, model=formula, optional=self._optional)
        except InputError as error:
            raise EngineError(f"Your sampler's draws can't be used. {error}") from None
        if self._optional:
            self.parameters, self._optional = draws.names, ()
            self.wanted = tuple(dict.fromkeys([*self.wanted, *draws.names]))
        shortest = min(len(chain) for chain in draws.chains)
        if any(len(chain) != samples for chain in draws.chains):
            draws = draws.noting(
                f"Your sampler was asked for {count:,} draws a chain and gave {shortest + self._burn:,}."
            )
        burnt = min(len(chain) for chain in draws.warmup) if draws.warmup else 0
        return Run(
            draws=np.stack([chain[:shortest] for chain in draws.chains]),
            warmup=np.stack([chain[-burnt:] for chain in draws.warmup or ()]) if burnt else None,
            divergences=draws.divergences,
            notes=draws.notes,
        )


class HangError(EngineError):
    """A user's sampler ran past its time limit."""


def hang(seed: int, count: int, limit: float) -> HangError:
    return HangError(
        f"Your sampler seems to hang: it timed out after {limit:.4g} s on {count:,} draws (seed {seed}), "
        "and was stopped. If it is only slow, allow more seconds with --timeout (timeout= in Python)."
    )
