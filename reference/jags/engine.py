"""JAGS as an engine. A survey from dispersed starts chooses its samplers, thinning and starting values."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from trivet.engine import Array, Run
from trivet.errors import EngineError
from trivet.names import stem
from trivet.runner import columns_of
from trivet.system.seeds import derive

from .nodes import has_funnel
from .running import JagsError, Settings, State, in_parallel
from .starts import as_state, dispersed

if TYPE_CHECKING:
    from .program import JagsProgram


@dataclass(frozen=True)
class Route:
    generator: str
    samplers: tuple[str, ...]
    better: float  # how many times sooner a later choice of samplers must mix, to be taken


ROUTES = {
    "jags": Route("base::Mersenne-Twister", ("conjugate", "block"), 3),
    "jags-other": Route("lecuyer::RngStream", ("slice", "block", "conjugate"), 1.5),
}
_DISPERSED, _SURVEYED, _WARMUP = 5, 400, 1000  # chains, their draws, and the least iterations before those
_GOOD_LAG = 8
_CHEAP = 1000  # nodes × iterations for a fresh draw, at which a sampler is affordable however it mixes
_MOST_WORK = 4e8  # nodes × iterations, for one engine: two or three minutes of one core
_LEAST_DRAWS = 8000
_APART = 4  # SDs between two chains' means
_NEGLIGIBLE = 20  # the log of how much less mass a region has, beyond the error of that estimate


@dataclass(frozen=True)
class _Survey:
    settings: Settings
    chains: Array  # [chain, draw, column]
    lag: int  # iterations, for the slowest parameter's autocorrelation to halve
    dropped: int


class JagsEngine:
    def __init__(
        self, program: "JagsProgram", name: str, columns: Sequence[str], starts: Array | None
    ) -> None:
        self.parameters: Sequence[str] = tuple(columns)
        self.versions: Mapping[str, str] = program.installed_versions()
        self._program, self._seed = program, derive(0, name)
        self._own = len(columns_of(program.variables))
        route, size = ROUTES[name], program.graph.size
        self._survey = survey = self._best_survey(route, [] if starts is None else list(starts))
        thin = max(min(survey.lag, int(_MOST_WORK / size / _LEAST_DRAWS)), 1)
        self._settings = replace(survey.settings, thin=thin, centres=self._centres(survey.chains))
        self._starts = [self._state(point) for point in _unlike_first(survey.chains[..., : self._own])]
        self.most_draws = max(int(_MOST_WORK / size / thin), _LEAST_DRAWS)
        self._notes = [*program.notes]
        if survey.dropped:
            self._notes.append(
                f"{survey.dropped} of its trial chains stuck where the posterior has next to no mass, "
                "so no chain starts there."
            )
        if route.samplers[0] == "slice" != survey.settings.samplers:
            self._notes.append(
                f"Slice sampling can't cope with this model, so it uses JAGS's {survey.settings.samplers} "
                "samplers, with a generator and starting values of its own."
            )

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        iterations = max(_WARMUP, 50 * self._settings.thin) if warmup is None else max(warmup, 2)
        failures: list[str] = []

        def chain(number: int, group: int | None) -> Array:
            turn = number % len(self._starts)
            starts = [self._starts[turn], self._starts[turn - 1], self._program.start]
            return self._chain(self._settings, seeds[number], starts, iterations, samples, group, failures)

        draws = np.stack(in_parallel(chain, range(len(seeds))))
        notes = [f"JAGS stopped in a chain, which was run again ({min(failures)})."] if failures else []
        return Run(draws, notes=(*self._notes, *notes))

    def _best_survey(self, route: Route, points: Sequence[Array]) -> _Survey:
        program, best, errors, tried = self._program, None, [], set()
        funnel = has_funnel(program.session.source, program.graph)
        for samplers in (one for one in route.samplers if not (funnel and one == "slice")):
            try:
                if (methods := program.session.compile(program.start, samplers).samplers) in tried:
                    continue
                tried.add(methods)
                survey = self._surveyed(Settings(samplers, route.generator), points)
            except JagsError as error:
                errors.append(error)
                continue
            if not best or survey.lag * route.better <= best.lag:
                best = survey
            if best.lag <= max(_GOOD_LAG, _CHEAP / program.graph.size) or best.settings.samplers == "block":
                break
        if not best:
            raise EngineError(f"JAGS can't sample {self._program.session.source.name}: {errors[-1]}.")
        return best

    def _surveyed(self, settings: Settings, points: Sequence[Array]) -> _Survey:
        program = self._program

        def run(tries: Sequence[Iterable[State]], settings: Settings) -> Array:
            def chain(number: int, group: int | None) -> Array:
                seed = derive(self._seed, settings.samplers, settings.thin, len(tries), number)
                warmup = max(_WARMUP // 2, _SURVEYED * settings.thin // 2)
                return self._chain(settings, seed, tries[number], warmup, _SURVEYED, group, [])

            return np.stack(in_parallel(chain, range(len(tries))))

        first = run([[program.start] * 3], settings)
        settings = replace(settings, centres=self._centres(first))
        own, safe = first[0, :, : self._own], [self._state(first[0, -1]), program.start]
        far = [
            dispersed(program.variables, own, program.graph, derive(self._seed, n)) for n in range(_DISPERSED)
        ]
        far += [iter([self._state(point)]) for point in points]
        chains = run([safe, *([*starts, *safe] for starts in far)], settings)
        if _lag(chains[..., : self._own]) > _SURVEYED / 20 or _are_apart(chains[..., : self._own]):
            settings = replace(settings, thin=8)
            chains = run([[self._state(chain[-1]), *safe] for chain in chains], settings)
        kept = chains[self._with_mass(chains[..., : self._own])]
        return _Survey(settings, kept, settings.thin * _lag(kept[..., : self._own]), len(chains) - len(kept))

    def _chain(
        self,
        settings: Settings,
        seed: int,
        starts: Iterable[State],
        warmup: int,
        samples: int,
        group: int | None,
        failures: list[str],
    ) -> Array:
        """From the first of `starts` at which JAGS gets to the end."""
        nodes = [*map(stem, self.parameters)]
        for attempt, start in enumerate(starts):
            try:
                draws = self._program.session.chain(
                    nodes, settings, derive(seed, attempt), start, warmup, samples, group
                )
            except JagsError as error:
                if str(error).startswith("status -"):  # it was killed
                    raise EngineError(f"JAGS was stopped by the system, with {error}.") from None
                failures.append(str(error))
                last = error
            else:
                return np.column_stack([draws[column] for column in self.parameters])
        raise last

    def _with_mass(self, chains: Array) -> np.ndarray:
        """Which chains may be where the posterior is. A region's mass is its density times its volume."""
        if not _are_apart(chains):
            return np.ones(len(chains), bool)

        def level(chain: Array, group: int | None) -> float:
            with suppress(JagsError):
                states = map(self._state, chain[:: len(chain) // 3])
                return float(np.median([self._program.session.log_density(one, group) for one in states]))
            return np.nan

        spreads = chains.std(axis=1)
        continuous = (spreads > 0).all(axis=0) & (chains % 1).any(axis=(0, 1))
        masses = np.array(in_parallel(level, chains)) + np.log(spreads[:, continuous]).sum(axis=1)
        best = np.max(masses, initial=-np.inf, where=np.isfinite(masses))
        return ~(masses < best - _NEGLIGIBLE - self._own / 2)

    def _state(self, point: Array) -> State:
        return as_state(self._program.variables, point[: self._own], self._program.graph)

    def _centres(self, chains: Array) -> dict[str, float]:
        """For the columns in which the sixth digit is more than a thousandth of an SD."""
        with np.errstate(invalid="ignore"):
            low, middle, high = np.quantile(chains[0], [0.16, 0.5, 0.84], axis=0, method="nearest")
            counts = ~(chains % 1).any(axis=(0, 1)) & (abs(middle) < 1e4)
            coarse = (high - low < abs(middle) / 50) & ~counts & np.isfinite(middle)
        return {self.parameters[column]: float(middle[column]) for column in np.flatnonzero(coarse).tolist()}


def _lag(chains: Array) -> int:
    centred = chains - chains.mean(axis=1, keepdims=True)
    # A rare indicator's few visits say nothing of how it mixes.
    centred = centred[..., (chains != np.median(chains, axis=1, keepdims=True)).mean(axis=(0, 1)) > 0.05]
    squares, lag = (centred**2).sum(axis=(0, 1)), 1
    while (
        lag < chains.shape[1] / 4
        and ((centred[:, lag:] * centred[:, :-lag]).sum(axis=(0, 1)) > squares / 2).any()
    ):
        lag += 1 + lag // 4
    return lag


def _are_apart(chains: Array) -> bool:
    spread = np.median(chains.std(axis=1), axis=0)
    return bool((np.ptp(chains.mean(axis=1), axis=0) > _APART * spread)[spread > 0].any())


def _unlike_first(chains: Array) -> Array:
    """The chains' last points, in an order such that the first few miss no region that any has found."""
    spread = chains.std(axis=(0, 1))
    means = chains.mean(axis=1) / np.where(spread > 0, spread, 1)
    distances, order = np.linalg.norm(means[:, None] - means, axis=2), [0]
    while len(order) < len(chains):
        order.append(
            max(set(range(len(chains))) - set(order), key=lambda chain: distances[chain, order].min())
        )
    return chains[order, -1]
