"""Finding the user's JAGS, or else installing conda-forge's into the cache."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

from trivet.errors import EngineError, notify
from trivet.system import conda
from trivet.system.files import cache_folder, lock

_REQUIREMENT = "jags >=4.3,<5"
_WAYS_ROUND = "install JAGS 4 yourself, and put `jags` on the PATH or its path in TRIVET_JAGS."


@dataclass(frozen=True)
class Jags:
    program: Path
    origin: str  # "TRIVET_JAGS", "the PATH" or "trivet's cache"
    modules: Path | None = None  # where its launcher, which can't cope with spaces in a path, is passed over

    def run(self, script: str, folder: Path, group: int | None = None) -> subprocess.CompletedProcess[str]:
        """Run a script in `folder`, as a member of the process `group`."""
        (folder / "script").write_text(script + "\n", encoding="ascii")
        return self._start(["script"], folder, group)

    def version(self) -> str:
        """It is an error if JAGS or one of its modules doesn't load."""
        done = self._start([], None, None, "load glm\nload dic\nload lecuyer\n")
        found = re.search(r"Welcome to JAGS (\d[\d.]*)", done.stdout)
        failed = re.findall(r"Loading module: (\w+: (?!ok).*)", done.stdout)
        if not found or failed:
            said = (failed or done.stderr.strip().splitlines() or ["it doesn't say that it is JAGS"])[0]
            raise EngineError(f"{self.program} (from {self.origin}) doesn't work: {said}.")
        if not found[1].startswith("4."):
            raise EngineError(f"{self.program} is JAGS {found[1]}. Please {_WAYS_ROUND}")
        return found[1]

    def _start(
        self, arguments: list[str], folder: Path | None, group: int | None, typed: str = ""
    ) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
        if self.modules:
            environment["LTDL_LIBRARY_PATH"] = str(self.modules)
        try:
            return subprocess.run(
                [self.program, *arguments],
                input=typed,
                cwd=folder,
                env=environment,
                capture_output=True,
                text=True,
                errors="replace",
                process_group=group,
            )
        except OSError as error:
            raise EngineError(f"Can't run {self.program} (from {self.origin}): {error.strerror}.") from error


def _prefix() -> Path:
    return cache_folder("jags") / "jags"


def _cached() -> Jags:
    return Jags(_prefix() / "libexec" / "jags-terminal", "trivet's cache", _prefix() / "lib/JAGS/modules-4")


def find_jags() -> Jags | None:
    """The JAGS that would be used, or None if one would be installed."""
    if chosen := os.environ.get("TRIVET_JAGS"):
        if found := shutil.which(chosen):
            return Jags(Path(found).absolute(), "TRIVET_JAGS")
        raise EngineError(
            f"TRIVET_JAGS is set to {chosen}, which is no program. "
            "Correct it, or unset it and trivet will install JAGS."
        )
    if found := shutil.which("jags"):
        return Jags(Path(found).absolute(), "the PATH")
    return _cached() if _cached().program.exists() else None


def working_jags() -> tuple[Jags, str]:
    """A JAGS and its version. The cache's is installed first, if it is missing or damaged."""
    if (found := find_jags()) and not found.modules:
        return found, found.version()
    with lock(_prefix()):
        try:
            return _cached(), _cached().version()
        except EngineError:
            if not conda.is_damaged(_prefix()):
                raise
        if os.name == "nt":
            raise EngineError(f"trivet can't install JAGS on Windows. Please {_WAYS_ROUND}")
        notify(f"Installing JAGS from conda-forge into {_prefix()} (about 100 MB, once).")
        conda.install("JAGS", [conda.Recipe((_REQUIREMENT,))], _prefix(), _WAYS_ROUND)
        return _cached(), _cached().version()


def examine() -> str:
    """Say which JAGS would be used, or why it can't be. Nothing is installed."""
    if not (found := find_jags()):
        return f"No JAGS yet. The first JAGS model installs one into {_prefix()} (100 MB, needs the network)."
    return f"JAGS {found.version()} at {found.program} (from {found.origin})"
