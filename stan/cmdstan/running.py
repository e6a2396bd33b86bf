"""Running a compiled program on its data.

CmdStanPy writes the command lines. The processes are started here, because
CmdStanPy's own runner can't be interrupted from another process and parses each output twice.
"""

import re
import shutil
import tempfile
import weakref
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from stanio.json import dump_stan_json

from trivet.engine import Array, Run
from trivet.errors import EngineError
from trivet.system.processes import process_group, usable_cores

from .compiling import Executable

_DIGITS = 17  # enough to restore any double
_TOLERATED_DIVERGENCES = 1e-4  # as a share of the draws, once the steps have been made smaller


@contextmanager
def _scratch_folder() -> Iterator[Path]:
    try:
        with tempfile.TemporaryDirectory(prefix="trivet-") as folder:
            yield Path(folder)
    except OSError as error:
        raise EngineError(f"Can't run CmdStan in {tempfile.gettempdir()}: {error}.") from error


class Runner:
    def __init__(self, executable: Executable, data: Mapping[str, Any] | Path) -> None:
        self._executable = executable
        if isinstance(data, Path):
            self.data = data.absolute()
            return
        try:
            folder = tempfile.mkdtemp(prefix="trivet-")
            weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
            self.data = Path(folder, "data.json")
            self.data.write_text(dump_stan_json(data))
        except OSError as error:
            raise EngineError(f"Can't write Stan's data in {tempfile.gettempdir()}: {error}.") from error

    def sample(
        self,
        columns: Sequence[str],
        seeds: Sequence[int],
        samples: int,
        warmup: int,
        *,
        acceptance: float = 0.8,
        cautious: Sequence[float] = (0.95, 0.99),
        adaptation: Mapping[str, Any] | None = None,
        starts: Mapping[str, Array] | None = None,
        metric: Array | None = None,
        depth: int | None = None,
    ) -> Run:
        """One chain for each seed, drawn again at each `cautious` acceptance for as long as they diverge.

        `adaptation` holds further arguments for CmdStanPy's sampler, and `starts` a value for each chain.
        `metric` is where the variances start, and `depth` limits the trees of the first attempt.
        """
        targets = (acceptance, *(c for c in cautious if c > acceptance)) if warmup else (acceptance,)
        for attempt, target in enumerate(targets, 1):
            settings: dict[str, Any] = {"iter_warmup": warmup, "iter_sampling": samples}
            if depth and attempt == 1:
                settings["max_treedepth"] = depth
            if warmup:
                settings |= {"adapt_delta": target, "save_warmup": True, **(adaptation or {})}
            else:
                settings |= {"adapt_engaged": False}
            tolerated = (
                0 if target < min(cautious, default=1) else _TOLERATED_DIVERGENCES * len(seeds) * samples
            )
            outputs, divergences = [], 0
            with self._chains([*columns, "divergent__"], seeds, settings, starts or {}, metric) as chains:
                for output in chains:
                    outputs.append(output)
                    divergences += int(output[-samples:, -1].sum())
                    if divergences > tolerated and attempt < len(targets):
                        break
                else:
                    break
        notes = () if target == acceptance else (f"Divergences made it raise adapt_delta to {target}.",)
        draws = np.stack(outputs)[..., :-1]
        kept = draws.shape[1] - samples  # a program without parameters has no warm-up
        return Run(draws[:, kept:], draws[:, :kept] if kept else None, divergences=divergences, notes=notes)

    def parameters_chain(
        self,
        columns: Sequence[str],
        seed: int,
        settings: dict[str, Any],
        start: Mapping[str, Any],
        metric: Array,
        group: int | None,
    ) -> Array:
        """One chain, which leaves out transformed parameters and generated quantities."""
        with _scratch_folder() as folder:
            output, initial = folder / "draws.csv", folder / "start.json"
            initial.write_text(dump_stan_json(start))
            settings = settings | _metric_settings(metric, folder)
            command = [*self._sample_command(seed, output, settings), f"init={initial}"]
            self._run(command, group, TRIVET_PARAMETERS_ONLY="1")
            return _read(output, columns, settings["iter_sampling"])

    @contextmanager
    def _chains(
        self,
        columns: Sequence[str],
        seeds: Sequence[int],
        settings: dict[str, Any],
        starts: Mapping[str, Array],
        metric: Array | None,
    ) -> Iterator[Iterator[Array]]:
        """Each chain's output in turn. Those still running when the block ends are stopped."""
        # Leaving the group ends the chains, so it is left before the pool waits for its threads.
        with (
            _scratch_folder() as folder,
            ThreadPoolExecutor(usable_cores()) as pool,
            process_group() as group,
        ):
            settings = settings if metric is None else settings | _metric_settings(metric, folder)

            def chain(number: int, seed: int) -> Array:
                output, start = folder / f"chain{number}.csv", folder / f"start{number}.json"
                start.write_text(dump_stan_json({name: values[number] for name, values in starts.items()}))
                self._run([*self._sample_command(seed, output, settings), f"init={start}"], group)
                draws = _read(output, columns, settings["iter_sampling"])
                output.unlink()
                return draws

            try:
                yield pool.map(chain, range(len(seeds)), seeds)
            finally:
                pool.shutdown(wait=False, cancel_futures=True)

    def _sample_command(self, seed: int, output: Path, settings: dict[str, Any]) -> list[str]:
        from cmdstanpy.cmdstan_args import CmdStanArgs, SamplerArgs

        arguments = CmdStanArgs(
            "program",
            str(self._executable.path),
            [1],
            SamplerArgs(**settings),
            data=str(self.data),
            seed=int(seed),
            sig_figs=_DIGITS,
            refresh=10**9,
        )
        return arguments.compose_command(0, str(output))[1:]

    def _run(self, arguments: list[str], group: int | None, **variables: str) -> None:
        done = self._executable.run(arguments, group, **variables)
        if done.returncode or "Exception initializing step size" in done.stderr:  # which exits with 0
            raise _failure(done.returncode, done.stderr or done.stdout)


def _metric_settings(metric: Array, folder: Path) -> dict[str, str]:
    (path := folder / "metric.json").write_text(dump_stan_json({"inv_metric": metric}))
    return {"metric_type": "dense_e" if metric.ndim == 2 else "diag_e", "metric_file": str(path)}


def _failure(status: int, said: str) -> EngineError:
    if "iostream error" in said:
        return _cut_short()
    # Rejected proposals are routine, and no cause of a failure.
    said = re.sub(r"(?s)Informational Message:.*?misspecified\.", "", said)
    lines = dict.fromkeys(filter(None, map(str.strip, said.splitlines()[-12:])))
    return EngineError(f"CmdStan stopped with status {status}: {' '.join(lines)}")


def _header(output: Path) -> tuple[int, list[str]]:
    """How many lines of comments come first, and the columns' names."""
    with output.open(encoding="utf-8", errors="replace") as lines:
        for number, line in enumerate(lines):
            if not line.startswith("#"):
                return number, line.strip().split(",")
    raise _cut_short()


def _read(output: Path, columns: Sequence[str], least: int) -> Array:
    """The output as [row, column]. A column that it lacks, such as divergent__ without NUTS, is 0."""
    import pyarrow as pa
    from pyarrow import csv

    comments, names = _header(output)
    present = set(names)
    try:
        table = csv.read_csv(
            output,
            csv.ReadOptions(skip_rows=comments, use_threads=False, block_size=(1 << 20) + 64 * len(names)),
            csv.ParseOptions(invalid_row_handler=lambda row: "skip" if row.text.startswith("#") else "error"),
            csv.ConvertOptions(
                include_columns=[name for name in columns if name in present],
                column_types=dict.fromkeys(columns, pa.float64()),
                null_values=[],
            ),
        )
    except pa.ArrowInvalid as error:
        raise _cut_short() from error
    if len(table) < least:
        raise _cut_short()
    return np.column_stack(
        [table[name].to_numpy() if name in present else np.zeros(len(table)) for name in columns]
    )


def _cut_short() -> EngineError:
    return EngineError(
        f"CmdStan couldn't write all its draws in {tempfile.gettempdir()}. "
        "Is that disk full? Set TMPDIR to a folder with more space."
    )
