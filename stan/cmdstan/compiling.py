"""Compiling Stan programs into the cache, where each is kept under the hash of its text."""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from trivet.errors import EngineError, InputError, notify
from trivet.system.files import cache_folder, lock, replacing
from trivet.system.processes import process_group

from .finding import EXE, CmdStan, cached_prefix, find_cmdstan
from .hooking import hooked, signature
from .installing import install_cmdstan, is_damaged
from .toolchain import make_call, precompiled_header


@dataclass(frozen=True)
class Executable:
    path: Path
    cmdstan: CmdStan

    def run(
        self, arguments: Sequence[str], group: int | None = None, **variables: str
    ) -> subprocess.CompletedProcess[str]:
        """Run it from CmdStan's folder, since that is where it finds its libraries."""
        return subprocess.run(
            [self.path, *arguments],
            cwd=self.cmdstan.home,
            env=self.cmdstan.environment | variables,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            process_group=group,
        )


class _BuildError(EngineError):
    """stanc or the C++ compiler failed. The cause may lie in the program, or in CmdStan."""


def compile_program(source: Path, *, check_indices: bool = True) -> Executable:
    """The program's executable. What is missing or damaged is built first, CmdStan included."""
    cmdstan, header_in_doubt = find_cmdstan(), False
    try:
        try:
            if cmdstan and _works(executable := _locate(source, cmdstan)):
                return executable
            if cmdstan and _is_primed(cmdstan, check_indices):
                with lock(executable.path):
                    return _build(source, cmdstan, check_indices)
        except _BuildError as error:  # which the second attempt reports, or repairs
            header_in_doubt = not re.search(r"program\.hpp:\d+:\d+: error", str(error))
        with lock(cached_prefix()):
            cmdstan = find_cmdstan()
            if cmdstan:
                if header_in_doubt and (header := precompiled_header(cmdstan, check_indices)):
                    header.unlink(missing_ok=True)
                try:
                    return _build(source, cmdstan, check_indices)
                except _BuildError:
                    if not (cmdstan.is_cached and is_damaged()):
                        raise
                    notify("The CmdStan in the cache is damaged.")
            return _build(source, install_cmdstan(), check_indices)
    except OSError as error:
        raise EngineError(f"Can't compile {source.name}: {error}.") from error


def compile_text(text: str) -> Executable:
    """The executable of one of trivet's own programs, whose indices need no checks.

    Programs that differ only in comments and spacing share one.
    """
    code = " ".join(re.sub(r"(?s)//[^\n]*|/\*.*?\*/", " ", text).split())
    with tempfile.TemporaryDirectory(prefix="trivet-") as folder:
        source = Path(folder, "model.stan")
        source.write_text(code, encoding="utf-8")
        return compile_program(source, check_indices=False)


def translate(source: Path, *options: str) -> str:
    """What stanc prints with these options. A missing or damaged CmdStan is installed first."""
    with suppress(_BuildError):
        if cmdstan := find_cmdstan():
            return _stanc(source, cmdstan, *options)
    return _stanc(source, compile_program(source).cmdstan, *options)


def _locate(source: Path, cmdstan: CmdStan) -> Executable:
    text = source.read_bytes()
    if b"#include" in text:
        text = _stanc(source, cmdstan, "--auto-format", "--canonicalize=includes").encode()
    return Executable(cache_folder("stan") / "programs" / f"{_key(cmdstan, text)}{EXE}", cmdstan)


def _key(cmdstan: CmdStan, text: bytes = b"") -> str:
    return hashlib.sha256(os.fsencode(f"{cmdstan.home} {cmdstan.version} ") + signature() + text).hexdigest()[
        :24
    ]


def _primed(cmdstan: CmdStan) -> Path:
    """Marks a CmdStan that has built a program. Its first build writes files that all builds share."""
    return cache_folder("stan") / f"{_key(cmdstan)}.primed"


def _is_primed(cmdstan: CmdStan, check_indices: bool) -> bool:
    header = precompiled_header(cmdstan, check_indices)
    return (header or _primed(cmdstan)).exists()


def _checksum(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).hexdigest().encode()


def _works(executable: Executable) -> bool:
    path = executable.path
    try:
        if _checksum(path) != path.with_suffix(".sha256").read_bytes():
            return False
        return executable.run(["info"]).returncode == 0
    except OSError:
        return False


def _build(source: Path, cmdstan: CmdStan, check_indices: bool) -> Executable:
    executable = _locate(source, cmdstan)
    if _works(executable):  # another process built it while this one waited for the lock
        return executable
    # Make can't take a target with spaces in its path, but a path from its own folder has none.
    inside = None if re.fullmatch(r"[\w/.-]+", tempfile.gettempdir(), re.ASCII) else cmdstan.home
    with tempfile.TemporaryDirectory(prefix="trivet-", dir=inside) as folder:
        built = Path(folder, f"program{EXE}")
        _stanc(source, cmdstan, "--name=program", f"--o={built.with_suffix('.hpp')}")
        code = built.with_suffix(".hpp")
        code.write_text(hooked(code.read_text(encoding="utf-8")), encoding="utf-8")
        notify(f"Compiling {source.name} with CmdStan {cmdstan.version} (once).")
        _make(source, built.relative_to(inside) if inside else built, cmdstan, check_indices)
        with replacing(executable.path) as scratch:
            shutil.copy(built, scratch)
        with replacing(executable.path.with_suffix(".sha256")) as scratch:
            scratch.write_bytes(_checksum(built))
    if not _works(executable):
        raise _BuildError(f"CmdStan in {cmdstan.home} built a program that doesn't start.")
    _primed(cmdstan).touch()
    return executable


def _stanc(source: Path, cmdstan: CmdStan, *options: str) -> str:
    stanc = cmdstan.home / "bin" / f"stanc{EXE}"
    try:
        command = [str(stanc), "--include-paths=.", *options, f"./{source.name}"]
        done = subprocess.run(command, cwd=source.parent, capture_output=True, text=True, errors="replace")
    except OSError as error:
        raise _BuildError(
            f"Can't run {stanc}: {error.strerror}. Run `make build` in {cmdstan.home}."
        ) from error
    if done.returncode and ("Syntax error" in done.stderr or "Semantic error" in done.stderr):
        raise InputError(f"{source} isn't a valid Stan program.\n{done.stderr.strip()}")
    if done.returncode:
        raise _BuildError(f"{stanc} failed on {source}.\n{done.stderr.strip()}")
    return done.stdout


def _make(source: Path, target: Path, cmdstan: CmdStan, check_indices: bool) -> None:
    command, environment = make_call(cmdstan, target, check_indices)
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
        raise _BuildError(
            f"CmdStan in {cmdstan.home} couldn't compile {source}. "
            f"The C++ compiler said:\n{_first_errors(make.stdout)}"
        )


def _first_errors(said: str) -> str:
    """The lines from the compiler's first error on, since later errors follow from it. Else the last."""
    lines = said.strip().splitlines()
    first = next((at for at, line in enumerate(lines) if re.search(r"\berror\b.*:", line)), -12)
    return "\n".join(line[:300] for line in lines[first:][:12])
