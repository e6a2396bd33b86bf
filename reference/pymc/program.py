"""A user's own PyMC model as a party."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from trivet.engine import Run
from trivet.errors import EngineError, InputError, TrivetError, listing

from .engine import PyMC
from .internals import compiled_target
from .kernel import require_numba
from .nuts import Chain, run_chains, until_smooth

_WARMUP = 1000


class PyMCProgram:
    """Reports the free variables and deterministics, by position from 1: `theta[1]`, `L[1,2]`.

    Names that end in `__` are left out, with a note. A model with a gradient is sampled by nutpie. Any
    other, such as one with discrete variables, gets the step methods that `pm.sample` would give it.
    """

    installed_versions = staticmethod(PyMC.installed_versions)

    def __init__(self, model: Any) -> None:
        import pymc as pm

        if not isinstance(model, pm.Model):
            raise InputError(f"A PyMC model is needed, not {type(model).__name__}. Return the pm.Model.")
        variables = [*model.free_RVs, *model.deterministics]
        self._hidden = [variable.name for variable in variables if variable.name.endswith("__")]
        reported = [variable for variable in variables if variable.name not in self._hidden]
        if not (model.free_RVs and reported):
            raise InputError("The PyMC model has no unobserved variables to compare.")
        self.versions = self.installed_versions()
        require_numba()
        with _explained():
            self._sampler = _Nutpie(model, reported) if _has_gradient(model) else _Stepper(model, reported)
        self.parameters = tuple(
            f"{variable.name}[{','.join(str(i + 1) for i in index)}]" if index else variable.name
            for variable, shape in zip(reported, self._sampler.shapes, strict=True)
            for index in np.ndindex(*shape)
        )

    def sample(self, seeds: Sequence[int], samples: int, warmup: int | None = None) -> Run:
        tuning = _WARMUP if warmup is None else warmup
        with _explained():
            run = until_smooth(
                lambda target: self._sampler.chains(seeds, samples, tuning, target), samples, 0.8
            )
        left_out = [f"Left out, as their names end in __: {listing(self._hidden)}."] if self._hidden else []
        return replace(run, notes=(*run.notes, *left_out))


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except TrivetError:
        raise
    except Exception as error:  # a user's graph can raise anything
        reason = str(error).strip().partition("\n")[0]
        raise EngineError(f"PyMC can't sample the model ({type(error).__name__}: {reason}).") from error


def _has_gradient(model: Any) -> bool:
    from pytensor.gradient import NullTypeGradError

    if model.discrete_value_vars:
        return False
    try:
        model.dlogp()
    except (NotImplementedError, NullTypeGradError):
        return False
    return True


class _Nutpie:
    def __init__(self, model: Any, reported: Sequence[Any]) -> None:
        import nutpie

        self._compiled: Any = nutpie.compile_pymc_model(model)
        self._names = [variable.name for variable in reported]
        self.shapes = [self._compiled.shapes[name] for name in self._names]

    def chains(self, seeds: Sequence[int], samples: int, warmup: int, target: float) -> list[Chain]:
        settings = {"num_tune": warmup, "num_draws": samples, "target_accept": target}
        return run_chains([compiled_target(self._compiled)], self._names, seeds, low_rank=False, **settings)


class _Stepper:
    """Takes the steps itself, as `pm.sample` would compile them for every call and swallow Ctrl-C."""

    def __init__(self, model: Any, reported: Sequence[Any]) -> None:
        from pymc.initial_point import make_initial_point_fn

        self._model = model
        continuous = {model.values_to_rvs[value] for value in model.continuous_value_vars}
        self._start = make_initial_point_fn(model=model, jitter_rvs=continuous)
        outputs = model.replace_rvs_by_values(reported)
        self._report = model.compile_fn(outputs, inputs=model.value_vars, on_unused_input="ignore")
        self._logp = model.compile_logp()
        self.shapes = [np.shape(value) for value in self._report(self._start(0))]
        self._steps: dict[float, tuple[Any, Any]] = {}

    def _fresh_step(self, target: float) -> Any:
        import pymc as pm
        from pymc.sampling.mcmc import assign_step_methods, instantiate_steppers

        if target not in self._steps:
            given, selected = assign_step_methods(self._model)
            options = {"nuts": {"target_accept": target}} if pm.NUTS in selected else {}
            made = instantiate_steppers(self._model, given, selected, step_kwargs=options)
            step = pm.step_methods.CompoundStep(made if isinstance(made, list) else [made])
            self._steps[target] = step, step.sampling_state
        step, untuned = self._steps[target]
        step.sampling_state = untuned
        return step

    def _valid_start(self, rng: np.random.Generator) -> Any:
        for _ in range(100):
            if np.isfinite(self._logp(point := self._start(int(rng.integers(2**31))))):
                return point
        raise EngineError("The PyMC model's density is zero or undefined at every starting point tried.")

    def chains(self, seeds: Sequence[int], samples: int, warmup: int, target: float) -> list[Chain]:
        chains = []
        for seed in seeds:
            rng = np.random.default_rng(seed)
            step, point = self._fresh_step(target), self._valid_start(rng)
            step.setup_chain(rng, warmup, samples)
            values = np.empty((warmup + samples, sum(int(np.prod(shape)) for shape in self.shapes)))
            diverged = np.zeros(len(values), bool)
            for draw in range(len(values)):
                if draw == warmup:
                    step.stop_tuning()
                point, statistics = step.step(point)
                values[draw] = np.concatenate(self._report(point), axis=None)
                diverged[draw] = any(part.get("diverging") for part in statistics)
            chains.append((values, diverged))
        return chains
