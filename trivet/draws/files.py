"""Finding files of draws, and choosing each one's reader by what it starts with."""

import glob
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path

from trivet.draws import binary, coda
from trivet.draws.container import Draws
from trivet.draws.reading import Reading
from trivet.errors import InputError, suggestion
from trivet.system import limits, provenance

_SUFFIXES = (".csv", ".tsv", ".gz", ".nc", ".netcdf", ".npz", ".npy", ".parquet", ".rds")
_LOOSE_SUFFIXES = (".txt", ".dat", ".out")  # in a folder, these may as well be logs


def read_files(sources: Sequence[str | os.PathLike[str]], reading: Reading) -> Iterator[tuple[str, Draws]]:
    """Each file's name and draws. A file that is listed twice is read once."""
    paths = coda.chains_for_indexes([path for source in sources for path in _expand(source)])
    for path in {path.resolve(): path for path in paths}.values():
        try:
            with warnings.catch_warnings(action="ignore"):
                draws = _read(path, reading)
        except InputError as error:
            raise InputError(str(error) if path.name in str(error) else f"{path.name}: {error}") from None
        except OSError as error:
            raise InputError(f"Can't read {path}: {error.strerror or error}.") from error
        except Exception as error:  # each format's library has its own ways to fail
            raise InputError(
                f"{path.name} can't be read ({type(error).__name__}: {error}). It may be cut short, "
                "or in a form that trivet doesn't know: a CSV file with a row for each draw will do."
            ) from error
        yield path.name, draws


def _expand(source: str | os.PathLike[str]) -> list[Path]:
    path = Path(source).expanduser()
    if path.is_dir():
        found = _in_folder(path)
    elif path.exists():
        found = [path]
    elif not (found := [Path(p) for p in glob.glob(str(path)) if Path(p).is_file()]):  # noqa: PTH207
        beside = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        raise InputError(f"No file matches {source}.{suggestion(path.name, beside)}")
    return sorted(found, key=lambda path: re.sub(r"\d+", lambda digits: digits[0].zfill(12), str(path)))


def _in_folder(folder: Path) -> list[Path]:
    files = [path for path in folder.iterdir() if path.is_file() and not path.name.startswith((".", "~$"))]
    for kind in (
        [path for path in files if coda.index_of(path)],
        [path for path in files if path.suffix.lower() in _SUFFIXES],
        [path for path in files if path.suffix.lower() in _LOOSE_SUFFIXES],
    ):
        if kind:
            return kind
    raise InputError(f"The folder {folder} holds no files of draws ({', '.join(_SUFFIXES)} or .txt).")


def _read(path: Path, reading: Reading) -> Draws:
    if not path.is_file():
        raise InputError("This isn't a regular file. Save the draws to one first.")
    limits.require("bytes", path.stat().st_size, limits.MAX_FILE_BYTES)
    provenance.note(path)
    with path.open("rb") as file:
        start = file.read(8)
    if not start:
        raise InputError("The file is empty.")
    if start.startswith(b"\x80") or path.suffix.lower() in (".pkl", ".pickle"):
        raise InputError("Opening a pickle could run code. Save the draws as CSV, .npz or netCDF.")
    if path.suffix.lower() in (".rdata", ".rda"):
        raise InputError("This is an R workspace. Save the draws alone, with saveRDS() or write.csv().")
    if reader := binary.reader_for(path, start):
        return reader(path, reading)
    if index := coda.index_of(path):
        provenance.note(index)
        return coda.read_chain(path, index, reading.encoding)
    from trivet.draws.text import read_text

    return read_text(path, reading)
