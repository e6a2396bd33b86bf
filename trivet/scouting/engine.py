"""The engine of a program."""

from collections.abc import Mapping, Sequence

import numpy as np

from trivet.engine import Array, Run
from trivet.scouting.space import Space, Task


class Scouted:
    def __init__(
        self, space: Space, columns: Sequence[str], starts: Array | None, versions: Mapping[str, str]
    ) -> None:
        self._space, self.parameters, self.versions = space, columns, versions

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        space = self._space
        with space.sampling() as sample:
            chains = [
                sample(
                    Task(
                        space.centre + 0.1 * ~space.whole,
                        seed,
                        samples,
                        warmup or 1000,
                        np.ones((~space.whole).sum()),
                        0.1,
                    )
                )
                for seed in seeds
            ]
        draws = [
            space.report(one.coordinates, self.parameters, seed)
            for one, seed in zip(chains, seeds, strict=True)
        ]
        return Run(np.stack(draws), divergences=sum(int(one.diverged.sum()) for one in chains))
