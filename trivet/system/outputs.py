"""Writing what users keep. An output replaces only a file that trivet wrote."""

import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trivet.errors import InputError
from trivet.system.files import replacing

# Every output says this near its top, in a comment or an attribute. JSON has a key instead.
SIGNATURE = "Written by trivet"
_SIGNED = re.compile(rb'%s|\A\{\s*"format": \d+,\s*"generator": "trivet"' % SIGNATURE.encode())
_HEAD = 16384


def claim(path: Path) -> None:
    """Refuse a path that holds something else. Call it before long work as well as before writing."""
    if path.is_dir():
        raise InputError(f"{path} is a folder, but a file is to be written there. Choose another --out.")
    if blocking := next((parent for parent in path.parents if parent.is_file()), None):
        raise InputError(f"{blocking} is a file, but a folder is needed there. Choose another --out.")
    if path.exists():
        with path.open("rb") as existing:
            head = existing.read(_HEAD)
        if head and not _SIGNED.search(head):
            raise InputError(
                f"{path} exists and trivet didn't write it, so it stays. Move it, or choose another --out."
            )


def write_text(path: Path, text: str) -> None:
    claim(path)
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def to_json(document: Mapping[str, Any]) -> str:
    return json.dumps(document, indent=1, ensure_ascii=False, allow_nan=False) + "\n"
