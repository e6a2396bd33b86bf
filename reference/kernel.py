"""A structure's machine code, kept in the cache so that a later process needn't even import PyMC."""

import ctypes
import hashlib
import sys
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np

from trivet.engine import Array
from trivet.errors import notify
from trivet.files import cache_folder, lock, replacing
from trivet.runtime import version

from .structure import Structure

_SOURCES = ("structure.py", "regression.py", "lowering.py", "portable.py", "kernel.py")
_FUNCTIONS = ("density", "expand")
_DENSITY = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
_loaded: dict[Path, dict[str, int]] = {}  # Numba never unloads code, so each is loaded once
_compiled: list[Any] = []  # keeps alive what this process compiled


class Kernel:
    """The compiled functions of a structure, bound to one model's arrays."""

    def __init__(self, structure: Structure, arrays: Mapping[str, Any]) -> None:
        self._arrays = {name: np.asarray(arrays[name], order="C") for name in sorted(arrays)}
        self.table = np.array([[a.ctypes.data, *a.shape, 0, 0][:3] for a in self._arrays.values()], np.int64)
        self.addresses = _addresses(structure, self._arrays)

    def log_density(self, points: Array) -> Array:
        """What NUTS sees at each of the unconstrained points[point, axis]."""
        density = _DENSITY(self.addresses["density"])
        points = np.ascontiguousarray(points)
        values, gradient = np.full((len(points), 1), np.nan), np.empty(points.shape[1])
        for point, value in zip(points, values, strict=True):
            density(len(point), *(array.ctypes.data for array in (point, gradient, value, self.table)))
        return values[:, 0]


def _addresses(structure: Structure, arrays: Mapping[str, Any]) -> dict[str, int]:
    import scipy.linalg.cython_blas  # noqa: F401  (the code calls it, and thread limits must see it)
    from numba.core.registry import cpu_target
    from numba.core.runtime import rtsys

    context = cpu_target.target_context
    rtsys.initialize(context)
    decisive = (
        structure,
        [(name, array.dtype.name, array.ndim) for name, array in arrays.items()],
        [version(package) for package in ("pymc", "pytensor", "numba", "llvmlite")],
        [Path(__file__).with_name(source).read_bytes() for source in _SOURCES],
        context.codegen().magic_tuple(),  # the processor
        sys.version,
    )
    path = cache_folder("pymc") / f"{hashlib.sha256(repr(decisive).encode()).hexdigest()[:24]}.zip"
    if path not in _loaded:
        with nullcontext() if _is_whole(path) else lock(path):
            whole = _is_whole(path)  # another process may have built it while this one waited
            _loaded[path] = _load(path, context.codegen()) if whole else _compile(path, structure, arrays)
    return _loaded[path]


def _is_whole(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return len(set(archive.namelist())) == 3 * len(_FUNCTIONS) and archive.testzip() is None
    except (OSError, EOFError, BadZipFile, RuntimeError, ValueError):
        return False


def _compile(path: Path, structure: Structure, arrays: Mapping[str, Any]) -> dict[str, int]:
    notify("Compiling PyMC's model (once for this kind of model).")
    from .lowering import compile_functions

    functions = compile_functions(structure, arrays)
    _compiled.append(functions)
    members: dict[str, Any] = {}
    portable = True
    for name, function in functions.items():
        _, _, (code, bitcode) = function._library.serialize_using_object_code()
        members |= {f"{name}.o": code, f"{name}.bc": bitcode, f"{name}.symbol": function.native_name}
        # Code that holds addresses or Python objects of this process is of no use to another.
        portable &= not function._library.has_dynamic_globals and b"missing Environment" not in code
    if portable:
        with replacing(path) as scratch, ZipFile(scratch, "w") as archive:
            for member, content in members.items():
                archive.writestr(member, content)
    return {name: function.address for name, function in functions.items()}


def _load(path: Path, codegen: Any) -> dict[str, int]:
    from numba.core.compiler_lock import global_compiler_lock

    addresses = {}
    with ZipFile(path) as archive, global_compiler_lock:
        for name in _FUNCTIONS:
            code, bitcode, symbol = (archive.read(f"{name}.{part}") for part in ("o", "bc", "symbol"))
            library = codegen.unserialize_library((name, "object", (code, bitcode)))
            addresses[name] = library.get_pointer_to_function(symbol.decode())
    return addresses
