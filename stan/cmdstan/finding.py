"""Finding the user's CmdStan, or else the one in the cache."""

import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from trivet.errors import EngineError
from trivet.system.files import cache_folder
from trivet.system.runtime import version

# A conda environment, as seen from its bin/cmdstan. Make and the compiler's scripts can't cope with
# spaces in a path, so this is the only form of the prefix that they are given.
RELATIVE_PREFIX = "../.."
EXE = ".exe" if os.name == "nt" else ""  # as in CmdStan's makefiles


@dataclass(frozen=True)
class CmdStan:
    home: Path
    version: str
    origin: str  # "CMDSTAN", "conda environment", "~/.cmdstan" or "trivet's cache"

    @property
    def is_cached(self) -> bool:
        return self.home.is_relative_to(cached_prefix())

    @property
    def environment(self) -> dict[str, str]:
        """The variables that its programs run under. Windows looks for their TBB library on the PATH."""
        if not EXE:
            return dict(os.environ)
        library = os.environ.get("STAN_TBB") or str(self.home / "stan/lib/stan_math/lib/tbb")
        return os.environ | {"PATH": os.pathsep.join([library, os.environ.get("PATH", os.defpath)])}

    @property
    def conda_prefix(self) -> Path | None:
        prefix = (self.home / RELATIVE_PREFIX).resolve()
        return prefix if (prefix / "conda-meta").is_dir() else None


def make_command() -> str:
    if not EXE:
        return os.environ.get("MAKE", "make")
    from cmdstanpy.utils import cmdstan  # slow to import, but it knows where RTools keeps make

    return cmdstan.make_command()


def cached_prefix() -> Path:
    return cache_folder("stan") / "cmdstan"


def find_cmdstan() -> CmdStan | None:
    """The CmdStan that would be used, or None if one would be installed. It starts no process."""
    if chosen := os.environ.get("CMDSTAN"):
        if found := _inspect(Path(chosen).absolute(), "CMDSTAN"):
            return found
        raise EngineError(
            f"CMDSTAN is set to {chosen}, which holds no CmdStan. "
            "Correct it, or unset it and trivet will install one."
        )
    conda = os.environ.get("CONDA_PREFIX")
    if conda and (found := _inspect(Path(conda, "bin", "cmdstan"), "conda environment")):
        return found
    homes = (Path.home() / ".cmdstan").glob("cmdstan-*")
    if releases := [found for home in homes if (found := _inspect(home, "~/.cmdstan"))]:
        return max(releases, key=lambda release: [int(part) for part in release.version.split(".")])
    return cached_cmdstan()


def cached_cmdstan() -> CmdStan | None:
    return _inspect(cached_prefix() / "bin" / "cmdstan", "trivet's cache")


def _inspect(home: Path, origin: str) -> CmdStan | None:
    try:
        line = re.search(rb"^CMDSTAN_VERSION := (\d+(?:\.\d+)*)", (home / "makefile").read_bytes(), re.M)
    except OSError:
        return None
    return CmdStan(home, line[1].decode(), origin) if line else None


def installed_versions() -> dict[str, str]:
    found = find_cmdstan()
    return {"cmdstanpy": version("cmdstanpy")} | ({"cmdstan": found.version} if found else {})


def examine() -> str:
    """Say which CmdStan would be used, or why it can't be. Nothing is installed or compiled."""
    found = find_cmdstan()
    if found is None:
        return f"No CmdStan yet. The first use installs one into {cached_prefix()} (1 GB, needs the network)."
    if not found.is_cached:  # which repairs itself
        if not shutil.which("stanc", path=found.home / "bin"):
            raise EngineError(f"CmdStan at {found.home} isn't built. Run `make build` there.")
        tools = [] if found.conda_prefix else [make_command(), "c++"]
        if missing := [tool for tool in tools if not shutil.which(tool)]:
            raise EngineError(f"CmdStan at {found.home} needs {' and '.join(missing)} on the PATH.")
    return f"CmdStan {found.version} at {found.home} (from {found.origin})"
