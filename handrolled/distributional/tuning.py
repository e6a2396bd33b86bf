"""The pilot run that fits the approximation and the proposals, once for all of a model's chains.

Its random stream is fixed, so what it finds depends on the model alone. Nothing adapts after it.
"""

import math
from functools import partial

import numpy as np

from trivet.engine import Array
from trivet.errors import EngineError

from ..adjusting import FEW_SCALES, adjusted_block_step, adjusted_leaps, block_settings, lengthened
from ..chains import autocorrelation_times, generator, pieces, slowest_ranks
from ..rivals import climb, rival_guesses, rival_starts
from ..scales import position_of_guess
from ..updates.fitted_proposal import fit_proposal, standard_proposal
from ..updates.mixture import NO_MIXTURE, blend, fit_mixture
from .fitting import drift_data, new_survey, refit
from .posterior import DRIFT
from .problem import Problem
from .starting import guess_scales, guess_thetas
from .walk import BLOCK, NO_SURVEY, PATH, Chain, Plan, Survey

_PATH_ACCEPTANCE = 0.75  # below which leaps are shortened
_WORTH_A_PATH = 0.6  # the acceptance of one block for everything, below which a path is
_MOST_IN_A_BLOCK, _MOST_IN_A_MIXTURE = 60, 12
_JUMPS, _JUMP_DF = 4, 5.0
_NEWTON_STEPS, _LONGEST_STEP = 30, 4.0  # the second is in a predictor's units
_MOST_LEAPS, _MOST_SWEEPS = 128, 30
_DRIFT_REACH = 3.0  # in a parameter's SDs. Further out, its effect on θ may well level off
_LEAST_CAUTION, _LEAST_CENTRED = 0.08, 0.05
_RUNAWAY = 1e15  # a log density so high that rounding exceeds the differences that a chain goes by


class _RunawayError(Exception):
    """The chain has climbed without limit."""


class Pilot:
    def __init__(self, problem: Problem) -> None:
        self.problem, self.rng, self._costs = problem, generator(0), problem.costs()
        self.fit, self.local_scales = problem.blank_fit(), problem.spreads.locals.copy()
        self._usual_units, movable = self.fit.units, problem.movable()
        # At first a path moves the noise, and slices move the scales.
        self.plan = Plan(
            leaps=3,
            paths=int(problem.size > 0),
            centred_rate=float(len(movable) + len(self.local_scales) > 0),
            movable=movable,
            mixture=NO_MIXTURE,
            jumps=0,
            slice_rate=min(6 / max(len(problem.scales.learnt), 1), 1.0),
            proposal=standard_proposal(0),
            step=1.0,
            caution=_LEAST_CAUTION,
            steps=0,
            sweeps=1,
        )
        guess = guess_scales(problem)
        self.x = np.concatenate([np.zeros(problem.size), position_of_guess(problem.scales, guess)])
        self._most_leaps, self._last_paths = _MOST_LEAPS, (0, 0.0)
        self.theta, self.ran_away = self._find_start(), False
        untuned = self.fit, self.plan
        try:
            self._tune(guess)
        except _RunawayError:  # there is still a density, though nothing to sample
            (self.fit, self.plan), self.ran_away = untuned, True

    def _tune(self, guess: Array) -> None:
        problem = self.problem
        self._find_mode()
        if not problem.model.prior_only and (
            rivals := rival_guesses(problem.model, problem.scales, guess[None])
        ):
            self._explore(guess, rivals)
        self._fit_proposal(self._settle())

    def chain(self, plan: Plan, x: Array, local_scales: Array, rng: np.random.Generator) -> Chain:
        return Chain(self.problem.posterior(self.fit, local_scales), plan, x, rng)

    def draw_cost(self, plan: Plan) -> float:
        density, gradient, scales = self._costs
        slices = 8 * plan.slice_rate * (2 + len(self.problem.scales.learnt))
        moves = plan.steps + plan.jumps + slices + plan.centred_rate
        centred = 300 * plan.centred_rate * (len(plan.movable) ** 2 + len(self.local_scales))
        return density + plan.sweeps * (
            plan.paths * (density + plan.leaps * gradient) + moves * (density + scales) + centred
        )

    def _look(self, x: Array, theta: Array | None = None, survey: Survey = NO_SURVEY) -> tuple[float, Array]:
        """The log density and θ at x. Given `theta`, the noise in x is first changed to stand for that."""
        chain = self.chain(self.plan._replace(sweeps=0), x, self.local_scales, self.rng)
        level = chain.advance(np.empty((1, len(self.problem.model.parameters))), None, survey, theta)
        return level, chain.posterior.theta[:-1]

    def _find_start(self) -> Array:
        for theta in guess_thetas(self.problem, self.rng):
            if math.isfinite(self._look(self.x, theta)[0]):
                return theta
        raise EngineError(
            "The engine 'handrolled' found no point to start from: the posterior density overflows, or a "
            "link takes a parameter out of its range. Rescale the data, or change the link."
        )

    def _refit(self, survey: Survey) -> float:
        """θ stays where it is. Returns the log density there, or NaN if the new fit was no use."""
        before = self.fit, self.x.copy()
        with np.errstate(all="ignore"):
            self.fit = refit(self.problem, self.fit, survey)
        if math.isfinite(level := self._look(self.x, self.theta)[0]):
            return level
        self.fit, self.x = before
        return math.nan

    def _newton(self, steps: int) -> float:
        """Move θ towards its mode at the present scales, where the noise is 0. Returns the gain."""
        size, gained = self.problem.size, 0.0
        for _ in range(steps):
            self._look(self.x, survey=(here := new_survey(self.problem, 1)))
            if math.isnan(level := self._refit(here)):
                break
            x, noise = self.x.copy(), self.x[:size]
            x[:size] = 0
            self._look(x, survey=(there := new_survey(self.problem, 1)))
            longest = np.nan_to_num(abs(there.etas - here.etas) / self._usual_units[:, None]).max(initial=0)
            for share in _LONGEST_STEP / max(longest, _LONGEST_STEP) * 0.4 ** np.arange(12):
                x[:size] = (1 - share) * noise
                if (reached := self._look(x))[0] > level:
                    break
            else:
                break
            self.x, self.theta, gained = x, reached[1], gained + reached[0] - level
            if reached[0] - level < 1 and longest < _LONGEST_STEP:
                break
        return gained

    def _find_mode(self) -> None:
        """Newton's method for θ, and slices for the scales, in turn."""
        problem, scales = self.problem, len(self.problem.scales.learnt)
        # With about as many effects as rows, the mode may fit every row, and have no spread left.
        crowded = len(problem.model.predictors) > 1 and 2 * problem.size > len(problem.order) > 0
        for _ in range(2 if crowded else 25):
            gained = self._newton(2 if crowded else _NEWTON_STEPS)
            if not scales:
                break
            before = self._look(self.x)[0]
            self._run(3, self.plan._replace(paths=0, centred_rate=0.0, slice_rate=1.0))
            if gained < 3 and self._level - before < 3 + scales / 2:
                break

    def _run(self, length: int, plan: Plan, survey: Survey = NO_SURVEY) -> Array:
        """Move on and adjust the steps. Returns the trace of x, followed by the logs of any local scales."""
        chain = self.chain(plan, self.x, self.local_scales, self.rng)
        trace, local = np.empty((length, len(self.x))), []
        for piece in pieces(trace, self.draw_cost(plan)):
            draws = np.empty((len(piece), len(self.problem.model.parameters)))
            own = (
                survey
                if len(piece) >= survey.every or self.rng.random() * survey.every < len(piece)
                else NO_SURVEY
            )
            self._level = chain.advance(draws, piece, own)
            local.append(np.log(draws[:, self.problem.spreads.shrunk["reported"]]))
        if self._level > _RUNAWAY:
            raise _RunawayError
        self.theta = chain.posterior.theta[:-1]
        self.acceptance = (chain.accepted + 0.5) / (length * plan.sweeps + 1)
        if plan.paths:
            self._adjust_leaps(plan.leaps, float(self.acceptance[PATH]))
        if plan.steps:
            step = adjusted_block_step(plan.step, self.acceptance[BLOCK], len(self.problem.scales.learnt))
            self.plan = self.plan._replace(step=step)
        return np.hstack([trace, np.concatenate(local)])

    def _adjust_leaps(self, leaps: int, acceptance: float) -> None:
        fewer, before = self._last_paths
        if 8 <= fewer < leaps and 0.15 < acceptance < min(before + 0.05, _PATH_ACCEPTANCE):
            self._most_leaps = leaps  # paths end outside a parameter's range, which more leaps can't mend
        wanted = adjusted_leaps(leaps, acceptance, _PATH_ACCEPTANCE)
        self.plan = self.plan._replace(leaps=min(wanted, 3 * leaps, self._most_leaps))
        self._last_paths = leaps, acceptance

    def _explore(self, guess: Array, rivals: dict[int, float]) -> None:
        """Climb from the guess and from its rivals, and fit a component to a short run from each summit."""
        size, scales, components, ends = self.problem.size, self.problem.scales, [], []
        nothing = np.empty((0, len(self.problem.model.parameters)))
        for values in rival_starts(scales, guess[None], rivals):
            self.x = np.concatenate([np.zeros(size), position_of_guess(scales, values[0])])
            chain = self.chain(self.plan._replace(sweeps=0), self.x, self.local_scales, self.rng)
            height = climb(partial(chain.advance, nothing), self.x[size:], scales, rivals)
            if math.isfinite(height):
                components.append(fit_mixture(self._run(96, self.plan)[:, size : len(self.x)], 1, _JUMP_DF))
                ends.append((height, self.x))
        self.x = max(ends, key=lambda end: end[0])[1]
        self._modes = blend(components, [1] * len(components))
        self.plan = self.plan._replace(mixture=self._modes, jumps=_JUMPS)

    def _settle(self) -> Array:
        """Refit the approximation to longer and longer runs, until it holds and nothing drifts."""
        size = self.problem.size
        for length in (8, 16, 32, *[64] * 12):
            survey = new_survey(self.problem, 1 + (length > 16 and len(self.problem.order) > 500))
            trace = self._run(length, self.plan, survey)[:, : len(self.x)]
            if survey.draws[0]:
                self._refit(survey)
            early, late = trace[: length // 2, size:], trace[length // 2 :, size:]
            steady = (abs(early.mean(0) - late.mean(0)) <= 2 * late.std(0)).all()
            fits = not size or (self.acceptance[PATH] > 0.4 and np.mean(trace[:, :size] ** 2) < 4)
            if length == 64 and steady and fits:
                break
        if survey.draws[0] > 1:
            self._follow_auxiliary(survey, trace[:, size:])
        return trace

    def _follow_auxiliary(self, survey: Survey, positions: Array) -> None:
        """Let θ's mean follow the family's own parameters, from the rows' slopes an SD to either side."""
        problem, before = self.problem, (self.fit, self.x.copy())
        if problem.rigid or len(problem.filters) > 1 or not len(places := problem.auxiliary()):
            return
        means, sds, changes = positions.mean(axis=0), positions.std(axis=0) + 1e-9, []
        x = np.concatenate([np.zeros(problem.size), means])
        theta = self._look(x)[1]
        for at in places:
            above, below = new_survey(problem, 1), new_survey(problem, 1)
            for side, sign in ((above, 1), (below, -1)):
                x[problem.size :] = means
                x[problem.size + at] += sign * sds[at]
                self._look(x, theta, side)
            changes.append((above.slopes - below.slopes) / (2 * sds[at]))
        table = np.array([(at, means[at], _DRIFT_REACH * sds[at]) for at in places], DRIFT)
        with np.errstate(all="ignore"):
            self.fit = self.fit._replace(
                drifts=table, drift_data=drift_data(problem, self.fit, survey, changes)
            )
        if not math.isfinite(self._look(self.x, self.theta)[0]):
            self.fit, self.x = before

    def _fit_proposal(self, trace: Array) -> None:
        """Fit the block's proposal, and decide how often to do everything else."""
        size, scales = self.problem.size, len(self.problem.scales.learnt)
        effective = len(trace) / autocorrelation_times(trace)
        effective[:size] = 1e-9  # the last refit changed what the noise means
        may_drop_path = len(self.x) <= _MOST_IN_A_BLOCK and not (self.plan.jumps or len(self.local_scales))
        if not len(self.local_scales):
            self.plan = self.plan._replace(centred_rate=self.plan.centred_rate and _LEAST_CENTRED)
        for most in (128, 256, 4096, *[2048] * bool(self.plan.jumps)):
            # By the second try, the runs show how the noise depends on the scales.
            if may_drop_path and (most == 128 or (most == 4096 and self.plan.paths)):
                self._try_without_path(trace, effective)
            trace = self._run_fitted(trace, effective, most)
            times = autocorrelation_times(trace)
            effective = len(trace) / times
            if most == 128 and self.plan.centred_rate and times[size + self.plan.movable].max(initial=1) > 6:
                rate = 1.0 if scales <= FEW_SCALES else max(4 / scales, self.plan.centred_rate)
                self.plan = self.plan._replace(centred_rate=rate)
        cost = self.draw_cost(self.plan._replace(slice_rate=0.0))
        pooled, trace = lengthened(trace, slice(size, len(self.x)), self._run_fitted, cost)
        times = autocorrelation_times(trace)
        self._adopt_proposal(pooled, len(pooled) / autocorrelation_times(pooled))
        # Where the proposal fits badly the chain sticks now and then, for longer than a short run shows.
        misfit = max(0.8 - self.acceptance[BLOCK], 0.0) if self.plan.steps and self.plan.step == 1 else 0.0
        first = 0 if len(self.x) <= _MOST_IN_A_MIXTURE else size
        few = 0 < len(self.x) - first <= _MOST_IN_A_MIXTURE and not (
            self.plan.jumps or len(self.local_scales)
        )
        slow = self._slowest(trace) > 6 if not first else few and times[first:].max() > 8 and scales <= 4
        if few and (slow or (misfit > 0.12 and not (first or self.plan.paths))):
            trace = self._cover(trace, first)
        else:
            guard = (
                0.25 if self.plan.paths else 0.0
            )  # beside a path, guarding against long tails costs little
            slices = min(0.003 * self._slowest(trace) ** 2, 0.3) + misfit**2 + guard / 2
            self.plan = self.plan._replace(
                caution=min(self.plan.caution + misfit + guard / 2, 0.4),
                slice_rate=min(max(slices / (2 + scales), 0.25 * bool(self.plan.jumps)), 1.0),
            )
        sweeps = self._slowest(trace) / 4 + (0 if self.plan.paths else 4 * misfit) + bool(self.plan.jumps) / 2
        self.trace, self.plan = trace, self.plan._replace(sweeps=min(math.ceil(sweeps), _MOST_SWEEPS))

    def _run_fitted(self, trace: Array, effective: Array, most: int = 0) -> Array:
        """Fit the proposal to a trace, and make another with it, which by default is as long."""
        self._adopt_proposal(trace, effective)
        length, scales = self._affordable(most) if most else len(trace), len(self.problem.scales.learnt)
        slice_rate = min(max(16 / length, 0.25 if self.plan.jumps else 0.01), 1 / (2 + scales))
        return self._run(length, self.plan._replace(slice_rate=slice_rate))

    def _affordable(self, length: int) -> int:
        """That many sweeps, or fewer if they are costly."""
        return min(max(int(2e7 / self.draw_cost(self.plan._replace(slice_rate=0.0))), 256), length)

    def _slowest(self, trace: Array) -> float:
        """The longest autocorrelation time. That of a squared distance shows slow tails."""
        own = trace[:, self.problem.effect_count : len(self.x)]
        tails = slowest_ranks((own - own.mean(axis=0)) ** 2) / 2 if own.size else 1.0
        return max(float(autocorrelation_times(trace).max()), tails)

    def _cover(self, trace: Array, first: int) -> Array:
        """Where x[first:] is short and far from normal, add a mixture for it to every other update."""
        seen = trace[:: max(1, len(trace) // 500), first:]
        if not first:  # the mixture and the slices do what more leaps would
            self._most_leaps = 8
        self.plan = self.plan._replace(
            paths=int(self.problem.size > 0),
            leaps=min(self.plan.leaps, self._most_leaps),
            jumps=_JUMPS,
            slice_rate=0.5,
            caution=0.3,
            steps=min(self.plan.steps, 4),
        )
        for _ in range(3):
            count = int(np.clip(len(seen) // (25 * seen.shape[1]), 1, 8))
            parts = fit_mixture(seen, count, _JUMP_DF), fit_mixture(2 * seen - seen.mean(axis=0), 1, 2.0)
            self.plan = self.plan._replace(mixture=blend(parts, [0.85, 0.15]))
            seen = np.vstack([seen, self._run(self._affordable(600), self.plan)[:, first:]])
        self.plan = self.plan._replace(slice_rate=0.2)
        return self._run(self._affordable(1000), self.plan)

    def _try_without_path(self, trace: Array, effective: Array) -> None:
        """A path costs several evaluations, so drop it if enough independent proposals are accepted."""
        with_path, self.plan = self.plan, self.plan._replace(paths=0)
        self._adopt_proposal(trace, effective)
        self._run(128, self.plan._replace(slice_rate=0.0, centred_rate=0.0))
        if self.acceptance[BLOCK] < _WORTH_A_PATH:
            self.plan = with_path

    def _adopt_proposal(self, trace: Array, effective: Array) -> None:
        """Beside a path, the block holds the scales, and mu's intercept if that depends on them."""
        problem, end = self.problem, len(self.x)
        first = problem.size - (problem.k > 0 and problem.has_other_auxiliary()) if self.plan.paths else 0
        if self.plan.jumps:
            fitted = fit_mixture(trace[:, problem.size : end], min(1 + len(trace) // 256, 8), _JUMP_DF)
            self.plan = self.plan._replace(mixture=blend([fitted, self._modes], [0.7, 0.3]))
        proposal = fit_proposal(trace[:, :end], effective[:end], problem.size, first)
        tries = 1 + self.plan.paths if first < end else 0
        settings = block_settings(self.plan.step, self.plan.caution, tries, end - problem.size)
        self.plan = self.plan._replace(proposal=proposal, **settings)
