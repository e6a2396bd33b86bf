"""Installing conda-forge's CmdStan and its compiler into the cache, and telling when that copy is damaged."""

import asyncio
import hashlib
import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Coroutine
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from trivet.errors import EngineError, notify

from .finding import EXE, RELATIVE_PREFIX, CmdStan, cached_cmdstan, cached_prefix

REQUIREMENT = "cmdstan >=2.35,<3"
_WAYS_ROUND = (
    "install CmdStan yourself and set CMDSTAN to its folder, "
    "or leave Stan out with --engines handrolled,pymc."
)


def install_cmdstan() -> CmdStan:
    """Put a fresh CmdStan in the cache, in place of any that is there. The caller holds the lock."""
    if EXE:
        raise EngineError(f"trivet can't install CmdStan on Windows. Either {_WAYS_ROUND}")
    prefix = cached_prefix()
    scratch = prefix.with_name("cmdstan.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
    channel = os.environ.get("TRIVET_CONDA_CHANNEL") or "conda-forge"
    notify(f"Installing CmdStan and its compiler from conda-forge into {prefix} (about 1 GB, once).")
    try:
        _run(_download(channel, scratch))
        if prefix.exists():
            prefix.rename(scratch / "replaced")
        (scratch / "environment").rename(prefix)
    except Exception as error:  # rattler's exceptions have no base class of their own
        raise _failure(channel, str(error)) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    installed = cached_cmdstan()
    if installed is None:
        raise EngineError(f"conda-forge's CmdStan can't be used here. Either {_WAYS_ROUND}")
    return installed


def _failure(channel: str, said: str) -> EngineError:
    if refusal := re.search(r"401 Unauthorized|403 Forbidden", said):
        host = urlsplit(channel).hostname or channel
        reason = f"{host} answered {refusal[0]}"
        remedy = "Put a login that it accepts in ~/.netrc, as `machine HOST login NAME password SECRET`"
    else:
        reason, remedy = said.strip().partition("\n")[0], "Connect to the network and run this again"
    return EngineError(f"CmdStan is needed and couldn't be installed ({reason}). {remedy}, or {_WAYS_ROUND}")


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


async def _download(channel: str, scratch: Path) -> None:
    import rattler
    from rattler.networking import AuthenticationMiddleware, Client

    client = Client([AuthenticationMiddleware()])
    records = await rattler.solve(
        [channel],
        [REQUIREMENT],
        gateway=rattler.Gateway(cache_dir=scratch / "index", client=client),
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
        client=client,
    )


def is_damaged() -> bool:
    """Whether any file of the cache's CmdStan is missing, or differs from conda's record of it."""
    prefix = cached_prefix()
    try:
        records = [json.loads(path.read_bytes()) for path in (prefix / "conda-meta").glob("*.json")]
        files = [file for record in records for file in record["paths_data"]["paths"]]
        return not files or not all(_is_intact(prefix / file["_path"], file) for file in files)
    except (OSError, ValueError, KeyError):
        return True


def _is_intact(path: Path, record: dict[str, Any]) -> bool:
    if record["path_type"] != "hardlink":
        return os.path.lexists(path)
    return hashlib.sha256(path.read_bytes()).hexdigest() == record.get("sha256_in_prefix", record["sha256"])
