"""Opening a saved fit. Nothing in the file is run, unless the user asks with --run-code."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from trivet.draws.container import Draws
from trivet.draws.matching import never_saved
from trivet.draws.r_format import read_object
from trivet.draws.r_values import RValue
from trivet.draws.stanfit import from_stanfit
from trivet.errors import InputError, listing
from trivet.model import Model
from trivet.model.unsupported import WAY_ROUND
from trivet.system import limits
from trivet.system.files import cache_folder, replacing
from trivet.system.processes import process_group
from trivet.tables.text import require_file
from trivet.targets.brms.translation import model_of
from trivet.targets.program import Program

_SCRIPT = Path(__file__).with_name("portable.R")
_SAVED_ON_REQUEST = re.compile(r"hs_|err\[|r_|s_")  # see brms's save_pars()
_OF_A_FORMULA = re.compile(r"(b|bs|bsp|bcs|sd|sds|cor|simo)_")


@dataclass(frozen=True)
class Fit:
    model: Model | Program
    draws: Draws | None  # under the model's names

    @property
    def only(self) -> list[str] | None:
        """The parameters that it has draws of, where brms didn't save them all."""
        if not self.draws:
            return None
        wanted, saved = self.model.parameters, set(self.draws.names)
        if isinstance(self.model, Program):
            wanted = (*wanted, *self.model.runner.derived)
        else:
            unsaved = never_saved(self.draws, wanted)
            wanted = tuple(name for name in wanted if name not in unsaved)
        return None if saved.issuperset(wanted) else [name for name in wanted if name in saved]


def is_a_fit(given: Any) -> bool:
    """Whether a model is given as an R file, which can only be a fit."""
    return isinstance(given, str | PathLike) and Path(given).suffix.lower() == ".rds"


def open_fit(path: str | PathLike[str], *, run_code: bool = False) -> Fit:
    path = Path(path)
    fit = _read(path)
    draws = from_stanfit(fit) if fit.named["fit"].is_a("stanfit") else None
    try:
        model = model_of(fit.named, path.stem)
        _require_same_parameters(model, draws)
        return Fit(model, draws)
    except InputError as error:
        reason = f"No formula of trivet's covers {path.name}. {str(error).replace(WAY_ROUND, '').strip()}"
    if not run_code:
        raise InputError(
            f"{reason} `trivet check` can use its own Stan program, which runs code from the file. "
            "If you trust the file, add --run-code (run_code=True in Python)."
        )
    if not draws:
        raise InputError(f"{reason} Without draws it can't be used as a Stan program either.")
    return _as_program(fit if "stan_data" in fit.named else _completed_by_r(path), draws, path.stem, reason)


def formula_in(path: str | PathLike[str]) -> Model:
    """A fit's model, for a command that takes no Stan program in its place."""
    model = open_fit(path).model
    assert isinstance(model, Model)
    return model


def formula_behind(source: Any) -> Model | None:
    """The model of a file of draws, if it is a brms fit that a formula covers."""
    with suppress(InputError):
        return formula_in(source) if is_a_fit(source) else None
    return None


def _read(path: Path) -> RValue:
    require_file(path, limits.MAX_FILE_BYTES)
    from trivet.tables.rds import unpacked

    try:
        fit = read_object(unpacked(path), None)
    except (InputError, OSError, EOFError, ValueError, LookupError, RecursionError) as error:
        raise InputError(f"Can't read {path}: {error}") from None
    if fit.is_a("data.frame"):
        raise InputError(f"{path} is a table, so give --formula too. Draws go with --draws.")
    if not fit.is_a("brmsfit") or not {"formula", "data", "prior", "fit"} <= set(fit.named):
        kind = (fit.attribute("class") or ["R"])[0]
        raise InputError(
            f"{path} holds no brmsfit, but another object ({kind}). Draws go with --draws, after a model."
        )
    return fit


def _require_same_parameters(model: Model, draws: Draws | None) -> None:
    if not draws:
        return
    saved, own = set(draws.names), {*model.parameters, *model.constants}
    unlike = [name for name in model.parameters if name not in saved and not _SAVED_ON_REQUEST.match(name)]
    if unlike := unlike + [name for name in draws.names if _OF_A_FORMULA.match(name) and name not in own]:
        raise InputError(f"Its formula, as trivet reads it, and its draws differ in {listing(unlike, 4)}.")


def _completed_by_r(path: Path) -> RValue:
    advice = f"Where brms is installed, run `Rscript {_SCRIPT} {path.name} copy.rds`, and check that copy."
    if not (rscript := shutil.which(os.environ.get("TRIVET_RSCRIPT") or "Rscript")):
        raise InputError(
            f"Only brms can make the data of {path.name}'s Stan program, and there is no Rscript. {advice}"
        )
    with tempfile.TemporaryDirectory(prefix="trivet-") as folder, process_group() as group:
        command = [rscript, str(_SCRIPT), str(path.absolute()), str(copy := Path(folder, "copy.rds"))]
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            process_group=group,
        )
        if done.returncode:
            raise InputError(
                f"R couldn't read {path.name} ({' '.join(done.stderr.split())[-300:]}). {advice}"
            )
        return _read(copy)


def _as_program(fit: RValue, draws: Draws, name: str, reason: str) -> Fit:
    code, names = fit.named["model"].text, fit.named["stan_names"]
    source = cache_folder("brms") / sha256(code.encode()).hexdigest()[:16] / f"{name}.stan"
    with replacing(source) as scratch:
        scratch.write_text(code, encoding="utf-8")
    data = {key: _stan_value(value) for key, value in fit.named["stan_data"].named.items() if value.is_array}
    pairs = zip(names.attribute("names"), names.flat.tolist(), strict=True)
    sources = {stan: own for own, stan in pairs if own in draws.names}
    renamed = "; ".join(
        f"{stan} = {own}" for stan, own in sources.items() if stan != own and not own.startswith("r_")
    )
    notes = f"{reason} So the target is its own Stan program.", f"Under Stan's names: {renamed}."
    return Fit(Program(source, data), draws.taken(sources).noting(*notes))


def _stan_value(value: RValue) -> Any:
    """R holds most whole numbers as reals, and a scalar as a vector with no `dim`."""
    cells = np.asarray(value.content, float).reshape(value.array.shape, order="F")
    cells = cells.astype(int) if np.all((abs(cells) < 2**31) & (cells == np.rint(cells))) else cells
    return cells.item() if cells.size == 1 and not value.attribute("dim") else cells
