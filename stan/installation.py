"""Finding the user's CmdStan, or else installing conda-forge's into the cache."""

import asyncio
import os
import re
import shutil
import sys
import threading
from collections.abc import Coroutine
from dataclasses import dataclass
from pathlib import Path

from trivet.errors import EngineError, notify
from trivet.files import cache_folder
from trivet.runtime import version

REQUIREMENT = "cmdstan >=2.35,<3"
# A conda environment, as seen from its bin/cmdstan. Make and the compiler's scripts can't cope with
# spaces in a path, so this is the only form of the prefix that they are given.
RELATIVE_PREFIX = "../.."
_ADVICE = (
    "Connect to the network and run this again, or install CmdStan yourself and set CMDSTAN to its "
    "folder, or leave Stan out with --engines handrolled,pymc."
)


@dataclass(frozen=True)
class CmdStan:
    home: Path
    version: str
    origin: str  # "CMDSTAN", "conda environment", "~/.cmdstan" or "trivet's cache"

    @property
    def is_cached(self) -> bool:
        return self.home.is_relative_to(cached_prefix())

    @property
    def conda_prefix(self) -> Path | None:
        prefix = (self.home / RELATIVE_PREFIX).resolve()
        return prefix if (prefix / "conda-meta").is_dir() else None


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
        tools = [] if found.conda_prefix else [os.environ.get("MAKE", "make"), "c++"]
        if missing := [tool for tool in tools if not shutil.which(tool)]:
            raise EngineError(f"CmdStan at {found.home} needs {' and '.join(missing)} on the PATH.")
    return f"CmdStan {found.version} at {found.home} (from {found.origin})"


def install_cmdstan() -> CmdStan:
    """Put a fresh CmdStan in the cache, in place of any that is there. The caller holds the lock."""
    prefix = cached_prefix()
    scratch = prefix.with_name("cmdstan.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
    notify(f"Installing CmdStan and its compiler from conda-forge into {prefix} (about 1 GB, once).")
    try:
        _run(_download(scratch))
        if prefix.exists():
            prefix.rename(scratch / "replaced")
        (scratch / "environment").rename(prefix)
    except Exception as error:  # rattler's exceptions have no base class of their own
        reason = str(error).strip().partition("\n")[0]
        raise EngineError(f"CmdStan is needed and couldn't be installed ({reason}). {_ADVICE}") from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    installed = _inspect(prefix / "bin" / "cmdstan", "trivet's cache")
    if installed is None:
        raise EngineError("conda-forge's CmdStan can't be used here. Install CmdStan and set CMDSTAN to it.")
    return installed


def _run(work: Coroutine[None, None, None]) -> None:
    """Run on a loop in a thread of its own, since a notebook's thread has a running loop already."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    running = asyncio.run_coroutine_threadsafe(work, loop)
    try:
        running.result()
    finally:
        running.cancel()
        loop.call_soon_threadsafe(loop.stop)


async def _download(scratch: Path) -> None:
    import rattler

    records = await rattler.solve(
        [os.environ.get("TRIVET_CONDA_CHANNEL") or "conda-forge"],
        [REQUIREMENT],
        gateway=rattler.Gateway(cache_dir=scratch / "index"),
        virtual_packages=rattler.VirtualPackage.detect(),
    )
    megabytes = sum(record.size or 0 for record in records) / 1e6
    notify(f"Downloading {len(records)} packages, {megabytes:.0f} MB.")
    await rattler.install(
        records,
        scratch / "environment",
        cache_dir=scratch / "packages",
        alternative_target_prefix=RELATIVE_PREFIX,
        show_progress=sys.stderr.isatty(),
    )
