"""Installing a program from conda-forge into a folder of its own, and telling when that copy is damaged."""

import asyncio
import hashlib
import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Coroutine, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from trivet.errors import EngineError, notify


@dataclass(frozen=True)
class Recipe:
    requirements: tuple[str, ...]
    unused: str = ""  # a pattern for the names of dependencies that needn't be downloaded


def install(
    name: str, recipes: Sequence[Recipe], prefix: Path, ways_round: str, embedded_prefix: str = ""
) -> None:
    """Put a fresh environment at `prefix`, in place of any that is there. The caller holds the lock.

    It follows the first recipe that the channel has all the packages for.
    `ways_round` ends the message of a failure. The files know their folder as `embedded_prefix`, if given.
    """
    scratch = prefix.with_name(f"{prefix.name}.partial")
    shutil.rmtree(scratch, ignore_errors=True)  # left by a run that was killed
    channel = os.environ.get("TRIVET_CONDA_CHANNEL") or "conda-forge"
    try:
        _run(_download(channel, recipes, scratch, embedded_prefix or str(prefix)))
        if prefix.exists():
            prefix.rename(scratch / "replaced")
        (scratch / "environment").rename(prefix)
    except Exception as error:  # rattler's exceptions have no base class of their own
        reason, remedy = _failure(channel, str(error))
        raise EngineError(
            f"{name} is needed and couldn't be installed ({reason}). {remedy}, or {ways_round}"
        ) from error
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _failure(channel: str, said: str) -> tuple[str, str]:
    if refusal := re.search(r"401 Unauthorized|403 Forbidden", said):
        host = urlsplit(channel).hostname or channel
        remedy = "Put a login that it accepts in ~/.netrc, as `machine HOST login NAME password SECRET`"
        return f"{host} answered {refusal[0]}", remedy
    return said.strip().partition("\n")[0], "Connect to the network and run this again"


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


async def _download(channel: str, recipes: Sequence[Recipe], scratch: Path, embedded_prefix: str) -> None:
    import rattler
    from rattler.exceptions import SolverError
    from rattler.networking import AuthenticationMiddleware, Client

    client = Client([AuthenticationMiddleware()])
    gateway = rattler.Gateway(cache_dir=scratch / "index", client=client)
    for recipe in recipes:
        with suppress(*[] if recipe is recipes[-1] else [SolverError]):
            solved = await rattler.solve(
                [channel], recipe.requirements, gateway, virtual_packages=rattler.VirtualPackage.detect()
            )
            break
    records = [record for record in solved if not re.fullmatch(recipe.unused, record.name.normalized)]
    megabytes = sum(record.size or 0 for record in records) / 1e6
    notify(f"Downloading {len(records)} packages, {megabytes:.0f} MB.")
    await rattler.install(
        records,
        scratch / "environment",
        cache_dir=scratch / "packages",
        alternative_target_prefix=embedded_prefix,
        show_progress=sys.stderr.isatty(),
        client=client,
    )


def is_damaged(prefix: Path) -> bool:
    """Whether any file of the environment is missing, or differs from conda's record of it."""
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
