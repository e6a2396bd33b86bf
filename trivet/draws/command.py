"""A user's program, in any language, as an engine."""

import csv
import re
import shlex
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.load import load_draws
from trivet.draws.sampler import UserSampler, hang
from trivet.errors import EngineError, InputError
from trivet.system.processes import process_group, usable_cores

if TYPE_CHECKING:
    from trivet.model import Model

_PLACEHOLDER = re.compile(r"\{(seed|samples|out|data)\}")
_LAST_BYTES = 1500


class CommandSampler(UserSampler):
    """Runs a command once for each chain, in parallel and without a shell.

    In its arguments `{seed}`, `{samples}`, `{out}` and `{data}` stand for the seed, the number of
    draws, the file to write them to, and the file that `write_data` makes in a folder: by default a
    CSV file of the model's response and design.
    """

    def __init__(
        self,
        command: str | Sequence[str],
        model: Any,
        write_data: Callable[[Path], Path] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(model, **options)
        self._write_data = write_data or partial(write_design, model)
        try:
            self._words = shlex.split(command) if isinstance(command, str) else [str(w) for w in command]
        except ValueError as error:
            raise InputError(f"--command can't be read: {error}.") from None
        self.placeholders = {name for word in self._words for name in _PLACEHOLDER.findall(word)}
        if unknown := {word for word in self._words if re.fullmatch(r"\{\w+\}", _PLACEHOLDER.sub("", word))}:
            known = "{seed}, {samples}, {out} and {data}"
            raise InputError(f"--command has {min(unknown)}, but its placeholders are {known}.")
        if "out" not in self.placeholders or {">", "|", "&&"} & set(self._words):
            raise InputError(
                "--command is one program, run without a shell, that writes its draws to {out}, "
                "as in 'Rscript gibbs.R {seed} {samples} {out}'."
            )

    def _run(self, seeds: Sequence[int], count: int, limit: float) -> list[Draws]:
        with TemporaryDirectory(prefix="trivet-") as scratch:
            values = {"samples": str(count)}
            if "data" in self.placeholders:
                values["data"] = str(self._write_data(Path(scratch)))
            folders = [Path(scratch, f"chain{number}") for number in range(len(seeds))]
            pool = ThreadPoolExecutor(usable_cores())
            try:
                with process_group() as group:
                    runs = [
                        pool.submit(self._execute, values | {"seed": str(seed)}, folder, group, limit)
                        for seed, folder in zip(seeds, folders, strict=True)
                    ]
                    try:
                        for run in as_completed(runs):
                            run.result()
                    finally:
                        pool.shutdown(wait=False, cancel_futures=True)
            finally:
                pool.shutdown()
            parts = [load_draws(folder, names=self._names, axes=self._reading.axes) for folder in folders]
        if "seed" in self.placeholders:
            return parts
        return [part.noting("Your command ignores the seed: it has no {seed}.") for part in parts]

    def _execute(self, values: Mapping[str, str], folder: Path, group: int | None, limit: float) -> None:
        """Run one chain. It may add a suffix to `{out}`, since all that it leaves in `folder` is read."""
        folder.mkdir()
        filled = {**values, "out": str(folder / "draws.csv")}
        words = [_PLACEHOLDER.sub(lambda found: filled[found[1]], word) for word in self._words]
        log = folder.with_suffix(".log")
        with log.open("wb") as output:
            try:
                status = subprocess.run(
                    words,
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    process_group=group,
                    timeout=min(limit, 1e6),
                ).returncode
            except subprocess.TimeoutExpired:
                raise hang(int(values["seed"]), int(values["samples"]), limit) from None
            except OSError as error:
                raise EngineError(f"Can't run {words[0]!r}: {error.strerror}.") from None
        if status or not any(folder.iterdir()):
            outcome = f"was ended by signal {-status}" if status < 0 else f"failed with exit status {status}"
            raise EngineError(
                f"Your command {outcome if status else 'wrote nothing to {out}'}: {shlex.join(words)}"
                f"{_last_words(log)}"
            )


def _last_words(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LAST_BYTES))
        text = file.read().decode(errors="replace").strip()
    return f"\nIts last output:\n{text}" if text else ""


def write_design(model: "Model", folder: Path) -> Path:
    path = folder / "data.csv"
    columns: dict[str, Any] = {"y": model.y}
    for name, predictor in model.predictors.items():
        columns |= zip(predictor.coefficients, predictor.X.T, strict=True)
        columns["offset" if name == "mu" else f"offset_{name}"] = predictor.offset
    columns |= {"trials": model.trials, "se": model.se, "cens": model.censoring, "y2": model.y2}
    columns |= {"lb": model.lb, "ub": model.ub, "weights": model.weights}
    columns["previous"] = model.ar and model.ar.previous[:, 0] + 1
    columns = {name: column for name, column in columns.items() if column is not None}
    for smooth in model.smooths:
        columns |= zip(smooth.effects, smooth.Z.T, strict=True)
    for term in model.terms:
        columns[f"level_{term.factor}"] = term.index + 1
        columns |= {f"z_{term.factor}__{c}": z for c, z in zip(term.labels, term.Z.T, strict=True)}
        if term.covariance is not None:
            np.savetxt(folder / f"cov_{re.sub(r'\W', '_', term.factor)}.csv", term.covariance, "%.17g", ",")
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(zip(*(column.tolist() for column in columns.values()), strict=True))
    return path
