"""A program's machine code, kept by Numba's cache so that a later process needn't even import PyMC."""

import hashlib
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from contextlib import suppress
from itertools import batched
from pathlib import Path
from typing import Any

import numba
import numpy as np
import scipy.linalg  # noqa: F401  (the machine code calls its BLAS, which thread limits must find loaded)

from trivet.engine import Array
from trivet.errors import EngineError, notify
from trivet.system.files import cache_folder, lock, replacing
from trivet.system.runtime import version

from .emitter import Program

# The two C functions that nutpie calls. `table` points to the arrays' shapes, and then to each array.
# A positive status counts as a divergence, and a negative one is fatal.
_SOURCE = """\
import numpy as np
from numba import carray, cfunc, farray
from numba.types import CPointer, double, int64, uint64, voidptr

doubles = CPointer(double)

@cfunc(int64(uint64, doubles, doubles, doubles, CPointer(voidptr)), cache=True)
def density(size, at, gradient_out, logp_out, table):
    shapes = carray(table[0], ({count}, 2), np.int64)
    arguments = (carray(at, size),) + {arrays}
    try:
        logp, gradient = evaluate(*arguments)
    except Exception:
        return 1
    logp_out[0] = total = logp.item()
    for i in range(size):
        gradient_out[i] = gradient[i]
        total += gradient[i]
    return 0 if np.isfinite(total) else 3

@cfunc(int64(uint64, uint64, doubles, doubles, CPointer(voidptr)), cache=True)
def expand(size, count, at, out, table):
    shapes = carray(table[0], ({count}, 2), np.int64)
    arguments = (carray(at, size),) + {arrays}
    try:
        (values,) = report(*arguments)
    except Exception:
        return -2
    for i in range(count):
        out[i] = values[i]
    return 0
"""
_loaded: dict[Path, dict[str, Any]] = {}  # Numba never unloads code, so each is loaded once


def require_numba() -> None:
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise EngineError("PyMC can't sample while NUMBA_DISABLE_JIT is set. Unset it, or leave PyMC out.")


class Kernel:
    """A program's compiled functions of one vector of coordinates, bound to its arrays."""

    def __init__(self, program: Program, data: Mapping[str, Any], parts: Mapping[str, Array]) -> None:
        require_numba()
        ends = np.cumsum([0, *(part.size for part in parts.values())])
        arrays = {
            name: np.asarray(array, np.int32 if array.dtype.kind == "i" else np.float64, order="F")
            for name, array in {**data, "ends": ends}.items()
        }
        shapes = np.array([[*array.shape, 0, 0][:2] for array in arrays.values()], np.int64)
        self._held = [shapes, *arrays.values()]
        self.table = np.array([array.ctypes.data for array in self._held], np.uintp)
        self.size = int(ends[-1])

        def compile_graphs() -> dict[str, Any]:
            notify("Compiling PyMC's model (once for this kind of model).")
            from .lowering import lower

            return lower(program, arrays, list(parts))

        source = _source(arrays)
        folder = _folder((program.definition, source, list(arrays), list(parts)))
        if folder not in _loaded:
            _loaded[folder] = _functions(folder, source, compile_graphs)
        self.density, self.expand = _loaded[folder]["density"], _loaded[folder]["expand"]

    def log_density(self, point: Array) -> float:
        """What NUTS sees at these coordinates."""
        return self._evaluate(point)[1]

    def gradient(self, point: Array) -> Array:
        status, _, gradient = self._evaluate(point)
        return np.full(self.size, np.nan) if status else gradient

    def can_start(self, point: Array) -> bool:
        """Whether the density and its gradient are finite there."""
        return self._evaluate(point)[0] == 0

    def _evaluate(self, point: Array) -> tuple[int, float, Array]:
        function, logp, gradient = self.density.ctypes, np.full(1, np.nan), np.empty(self.size)
        arrays = zip((point, gradient, logp, self.table), function.argtypes[1:], strict=True)
        status = function(self.size, *(array.ctypes.data_as(kind) for array, kind in arrays))
        return status, float(logp[0]), gradient


def _source(arrays: Mapping[str, Any]) -> str:
    views = []
    for row, array in enumerate(arrays.values()):
        shape = "".join(f"shapes[{row}, {axis}], " for axis in range(array.ndim))
        view = "farray" if array.ndim > 1 else "carray"
        views.append(f"{view}(table[{row + 1}], ({shape}), np.{array.dtype})")
    # Numba can't read the bytecode of a call or a tuple that has over 30 items.
    tuples = (f"({', '.join(some)},)" for some in batched(views, 25))
    return _SOURCE.format(count=len(arrays), arrays=" + ".join(tuples))


def _folder(structure: object) -> Path:
    versions = [version(package) for package in ("pymc", "pytensor", "numba")]
    lowering = Path(__file__).with_name("lowering.py").read_bytes()
    key = repr((structure, lowering, versions, sys.version))
    return cache_folder("pymc") / hashlib.sha256(key.encode()).hexdigest()[:24]


def _functions(folder: Path, source: str, compile_graphs: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Run `source`. Numba asks for `evaluate` and `report` only if it has no machine code to load."""
    script, seal = folder / "kernel.py", folder.with_suffix(".sha256")

    def run(graphs: dict[str, Any]) -> dict[str, Any]:
        os.utime(script, (1e9, 1e9))  # Numba would take a copied cache's new dates for a change
        scope = {"__name__": __name__, **graphs}
        exec(compile(source, script, "exec"), scope)
        return scope

    with lock(folder):
        if not seal.exists() or seal.read_bytes() != _digest(folder):
            shutil.rmtree(folder, ignore_errors=True)
            with replacing(script) as scratch:
                scratch.write_text(source)
        with suppress(numba.TypingError):
            return run({})
        functions = run(compile_graphs())
        seal.write_bytes(_digest(folder))
        return functions


def _digest(folder: Path) -> bytes:
    """Numba doesn't check what it loads, and damaged machine code can do anything."""
    return hashlib.sha256(b"".join(p.read_bytes() for p in sorted(folder.rglob("*")) if p.is_file())).digest()
