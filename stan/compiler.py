"""Compiling Stan programs into the cache, where each is kept under the hash of its text."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trivet.errors import EngineError, InputError, notify
from trivet.files import cache_folder, lock, replacing
from trivet.processes import process_group

from .installation import RELATIVE_PREFIX, CmdStan, cached_prefix, find_cmdstan, install_cmdstan

_ACTIVATE_AND_RUN = 'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done; exec "$@"'


@dataclass(frozen=True)
class Executable:
    """A compiled program. It finds its libraries when it is run from `cmdstan.home`."""

    path: Path
    cmdstan: CmdStan


class _ToolchainError(EngineError):
    """CmdStan failed for a reason other than the program's text."""


def compile_program(source: Path, *, check_indices: bool = True) -> Executable:
    """The program's executable. What is missing or damaged is built first, CmdStan included."""
    cmdstan = find_cmdstan()
    with suppress(_ToolchainError):
        if cmdstan and _works(executable := _locate(source, cmdstan)):
            return executable
    try:
        with lock(cached_prefix()):
            cmdstan = find_cmdstan()
            if cmdstan:
                try:
                    return _build(source, cmdstan, check_indices)
                except _ToolchainError:
                    if not cmdstan.is_cached:
                        raise
                    notify("The CmdStan in the cache is damaged.")
            return _build(source, install_cmdstan(), check_indices)
    except OSError as error:
        raise EngineError(f"Can't compile {source.name}: {error}.") from error


def _locate(source: Path, cmdstan: CmdStan) -> Executable:
    text = source.read_bytes()
    if b"#include" in text:
        text = _stanc(source, cmdstan, "--auto-format", "--canonicalize=includes").encode()
    key = hashlib.sha256(os.fsencode(f"{cmdstan.home} {cmdstan.version} ") + text).hexdigest()[:24]
    return Executable(cache_folder("stan") / "programs" / key, cmdstan)


def _checksum(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def _works(executable: Executable) -> bool:
    path = executable.path
    try:
        if _checksum(path) != path.with_suffix(".sha256").read_bytes():
            return False
        return (
            subprocess.run([path, "info"], cwd=executable.cmdstan.home, capture_output=True).returncode == 0
        )
    except OSError:
        return False


def _build(source: Path, cmdstan: CmdStan, check_indices: bool) -> Executable:
    executable = _locate(source, cmdstan)
    if _works(executable):  # another process built it while this one waited for the lock
        return executable
    # Make can't take a target with spaces in its path, but a path from its own folder has none.
    inside = None if re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII) else cmdstan.home
    with tempfile.TemporaryDirectory(prefix="trivet-", dir=inside) as folder:
        built = Path(folder, "program")
        _stanc(source, cmdstan, "--name=program", f"--o={built}.hpp")
        notify(f"Compiling {source.name} with CmdStan {cmdstan.version} (once).")
        _make(built.relative_to(inside) if inside else built, cmdstan, check_indices)
        with replacing(executable.path) as scratch:
            shutil.copy(built, scratch)
        with replacing(executable.path.with_suffix(".sha256")) as scratch:
            scratch.write_bytes(_checksum(built))
    if not _works(executable):
        raise _ToolchainError(f"CmdStan in {cmdstan.home} built a program that doesn't start.")
    return executable


def _stanc(source: Path, cmdstan: CmdStan, *options: str) -> str:
    stanc = cmdstan.home / "bin" / "stanc"
    try:
        command = [str(stanc), "--include-paths=.", *options, f"./{source.name}"]
        done = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise _ToolchainError(
            f"Can't run {stanc}: {error.strerror}. Run `make build` in {cmdstan.home}."
        ) from error
    if done.returncode and ("Syntax error" in done.stderr or "Semantic error" in done.stderr):
        raise InputError(f"{source} isn't a valid Stan program.\n{done.stderr.strip()}")
    if done.returncode:
        raise _ToolchainError(f"{stanc} failed on {source}.\n{done.stderr.strip()}")
    return done.stdout


def _make(target: Path, cmdstan: CmdStan, check_indices: bool) -> None:
    command = [os.environ.get("MAKE", "make"), target.as_posix()]
    environment = dict(os.environ)
    if prefix := cmdstan.conda_prefix:
        command = ["bash", "-c", _ACTIVATE_AND_RUN, "bash", *command]
        if not check_indices:  # other builds have a precompiled header, which a new flag would spoil
            command.append("CPPFLAGS_OPTIM=-DSTAN_NO_RANGE_CHECKS")
        environment["CONDA_PREFIX"] = RELATIVE_PREFIX
        environment["PATH"] = os.pathsep.join([str(prefix / "bin"), os.environ.get("PATH", os.defpath)])
    with process_group() as group:
        make = subprocess.run(
            command,
            cwd=cmdstan.home,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            process_group=group,
        )
    if make.returncode:
        ending = "\n".join(line[:300] for line in make.stdout.strip().splitlines()[-8:])
        raise _ToolchainError(f"CmdStan in {cmdstan.home} couldn't compile a program.\n{ending}")
