"""Model files: a TOML document with a table's path, a formula, a family, priors and levels."""

import tomllib
from pathlib import Path
from typing import Any


def read_model_file(path: Path, sheet: str | int | None, encoding: str | None) -> dict[str, Any]:
    """The arguments of Model."""
    entries = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    return (
        {"name": path.stem, "sheet": sheet, "encoding": encoding}
        | entries
        | {"data": path.parent / entries["data"]}
    )
