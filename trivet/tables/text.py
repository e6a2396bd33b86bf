"""Opens text files, and reports any file that can't be read as one clear message."""

import codecs
import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from trivet.errors import InputError, suggestion
from trivet.system import limits, provenance

_MARKS = {codecs.BOM_UTF8: "utf-8-sig", codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}


def require_file(path: Path, most_bytes: int) -> None:
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder, not a file.")
        if not path.is_file():
            siblings = [other.name for other in path.parent.glob("*") if other.suffix == path.suffix]
            hint = suggestion(path.name, siblings)
            raise InputError(f"There is no file {path}.{hint if hint.endswith('?') else ''}")
        size = path.stat().st_size
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    if not size:
        raise InputError(f"{path} is empty.")
    limits.require(f"bytes in {path.name}", size, most_bytes)
    provenance.note(path)


@contextmanager
def open_text(path: Path, encoding: str | None = None) -> Iterator[TextIO]:
    """Open a file, gzipped or not, in the encoding that its byte-order mark or else the user gives."""
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as stream:
            start = stream.peek(3)
            marked = next((name for mark, name in _MARKS.items() if start.startswith(mark)), None)
            try:
                text = io.TextIOWrapper(stream, marked or encoding or "utf-8")
            except LookupError:
                raise InputError(
                    f"--encoding {encoding} isn't an encoding. Try cp1252 or cp949, say."
                ) from None
            yield text
    except UnicodeError:
        raise not_text(path, encoding) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Can't read {path}: {getattr(error, 'strerror', None) or error}.") from None


def not_text(path: Path, encoding: str | None) -> InputError:
    return InputError(
        f"{path} isn't {encoding or 'UTF-8'} text. Give its encoding with --encoding (encoding= in Python "
        "or a model file), such as cp1252 for Western European, cp949 for Korean or utf-16-le. "
        "If it isn't a text file, give it its proper extension."
    )
