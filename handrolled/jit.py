"""How kernels are compiled, and the cache that keeps them between runs.

Numba's own cache notices edits only to a function's own file, and trusts what it reads. This one
is keyed by every source file that a kernel can reach, and checks each entry against a digest.
"""

import os
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import NullCache
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult
from numba.core.serialize import dumps
from numba.core.types import unliteral
from numba.extending import intrinsic, overload
from numpy.typing import NDArray

from trivet.errors import EngineError, TrivetError
from trivet.system.files import cache_folder, replacing
from trivet.system.runtime import digest_of_sources

type Indices = NDArray[np.uint32]  # unsigned, which spares each look-up the test for a negative index

PACKAGE = Path(__file__).parent
_RELATIVE_IMPORT = re.compile(r"^ *from (\.+)(\S*) import (\([^)]*\)|.*)", re.MULTILINE)

if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise EngineError(
        "The hand-written engines are compiled by Numba, and NUMBA_DISABLE_JIT turns that off. "
        "Unset it, or choose other engines."
    )


class _Unfinished(JITCodeLibrary):
    """Code that is only ever linked into its callers, and is optimised once, within the kernel.

    Numba would link in its callees, optimise it and make machine code of it, and then do all that again for
    every caller up the chain.
    """

    codegen = SimpleNamespace(set_env=lambda *_: None)  # there is no machine code to set anything in
    _callees: tuple[Any, ...] = ()  # direct or not, each after all of its own

    def add_linking_library(self, library: Any) -> None:
        library._ensure_finalized()
        self._callees = tuple(dict.fromkeys([*self._callees, *getattr(library, "_callees", ()), library]))

    def _get_module_for_linking(self) -> Any:
        module = super()._get_module_for_linking().clone()
        for library in reversed(self._callees):  # the linker takes only what is already called
            module.link_in(JITCodeLibrary._get_module_for_linking(library), preserve=True)
        return module

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _InnerCompiler(Compiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


# Infinities and NaN keep their meaning: an impossible proposal must be rejected.
_COMMON: Any = {"error_model": "numpy", "fastmath": {"contract"}, "no_cfunc_wrapper": True}
# An inner function allocates nothing, so it needn't count references to its arrays. It must never
# return one to a kernel, which would then release a reference that nobody took.
_INNER: Any = {**_COMMON, "_nrt": False, "no_cpython_wrapper": True, "pipeline_class": _InnerCompiler}
_INNER["forceinline"] = False  # or it would take the setting of whichever function called it first


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls. It is cached, and releases the GIL."""
    compiled = numba.njit(**_COMMON, nogil=True)(function)
    compiled._cache = _Cache(function)
    return compiled


def addressable(function: Callable[..., float], cached: bool) -> Any:
    """Like `kernel`, with a method `address(*arguments)`, which gives what kernels pass to `call`."""
    compiled: Any = numba.njit(**_COMMON | {"_nrt": False, "no_cfunc_wrapper": False})(function)
    if cached:
        compiled._cache = _Cache(function)

    def address(*arguments: Any) -> int:
        signature = tuple(map(numba.typeof, arguments))
        compiled.compile(signature)
        result = compiled.overloads[signature]
        return result.library.get_pointer_to_function(result.fndesc.llvm_cfunc_wrapper_name)

    compiled.address = address
    return compiled


def _call(_: Any, address: Any, arguments: Any) -> Any:
    """In a kernel, call(address, arguments) runs the function at that address, which returns a float."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        unpacked = [builder.extract_value(values[1], at) for at in range(len(arguments))]
        kind = ir.FunctionType(ir.DoubleType(), [value.type for value in unpacked])
        return builder.call(builder.inttoptr(values[0], kind.as_pointer()), unpacked)

    return numba.float64(address, arguments), generate


call: Any = intrinsic(_call)


def inner[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a function that only kernels call."""
    compiled = numba.njit(**_INNER | options)(function)
    template = compiled.get_call_template
    # Numba would compile it again for each constant that it is called with.
    compiled.get_call_template = lambda types, named: template(tuple(map(unliteral, types)), named)
    return compiled


def inline[F: Callable[..., Any]](function: F) -> F:
    """Like `inner`, but copied into its callers, so that their loops can be vectorised."""
    return inner(function, forceinline=True)


def summing[F: Callable[..., Any]](function: F) -> F:
    """Like `inline`, but free to reorder a sum, so that it can be vectorised."""
    return inner(function, forceinline=True, fastmath={"contract", "reassoc"})


def uncompiled(function: Any) -> Callable[..., Any]:
    """An inner function's own source, for Python to run. It must call no other compiled function."""
    return function.py_func


def implements[F: Callable[..., Any]](generic: Callable[..., Any], target: type) -> Callable[[F], F]:
    """Make a function what kernels run for `generic` when its first argument is the named tuple `target`.

    It belongs in the file that defines `target`, which is where the cache looks for edits.
    """

    def register(function: F) -> F:
        compiled = inner(function)  # once, though Numba compiles an overload for each kind of caller

        def choose(*types: Any) -> Callable[..., Any] | None:
            suits = getattr(types[0], "instance_class", None) is target
            return (lambda *arguments: compiled(*arguments)) if suits else None

        overload(generic, jit_options=_INNER | {"forceinline": True}, strict=False)(choose)
        return function

    return register


@cache
def source_digest() -> str:
    return digest_of_sources([PACKAGE])[:16]


@cache
def _source(file: Path) -> tuple[bytes, list[Path]]:
    """A file's text, and the files of the package that it imports from."""
    text, imported = file.read_bytes(), []
    for dots, module, names in _RELATIVE_IMPORT.findall(text.decode()):
        place = file.parents[len(dots) - 1].joinpath(*module.split("."))
        for stem in (place, *(place / name for name in re.findall(r"\w+", names))):
            imported += [stem.with_suffix(".py"), stem / "__init__.py"]
    return text, [path for path in imported if path.is_file()]


def _definers(types: Any) -> Iterator[str]:
    """The modules that define the named tuples among Numba's types, and so what those implement."""
    for one in types:
        if hasattr(one, "instance_class"):
            yield one.instance_class.__module__
        yield from _definers(getattr(one, "types", ()))


def _digest_of_reach(modules: list[str]) -> str:
    reached = sorted({Path(sys.modules[name].__file__ or "") for name in modules})
    for file in reached:
        reached += [path for path in dict.fromkeys(_source(file)[1]) if path not in reached]
    return sha256(b"\0".join(sorted(_source(file)[0] for file in reached))).hexdigest()[:16]


def _folder() -> Path:
    """Beside the package where that can be written, as Python's bytecode is, or else in trivet's cache."""
    beside = PACKAGE / "__pycache__"
    with suppress(OSError):
        beside.mkdir(exist_ok=True)
    return beside if beside.is_dir() and os.access(beside, os.W_OK) else cache_folder("kernels")


class _Cache(NullCache):
    """One file for each kernel and signature. Whatever can't be read or written is compiled afresh."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.module, self.name = function.__module__, f"{function.__module__}.{function.__name__}"

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = repr((signature, codegen.magic_tuple(), numba.__version__, np.__version__, sys.version))
        sources = _digest_of_reach([self.module, *_definers(signature)])
        return _folder() / f"{self.name}.{sha256(key.encode()).hexdigest()[:16]}.{sources}.kernel"

    def load_overload(self, signature: Any, context: Any) -> CompileResult | None:
        context.refresh()
        with suppress(OSError, TrivetError):
            stored = self._path(signature, context.codegen()).read_bytes()
            if sha256(stored[32:]).digest() == stored[:32]:
                return CompileResult._rebuild(context, *pickle.loads(stored[32:]))
        return None

    def save_overload(self, signature: Any, compiled: CompileResult) -> None:
        payload = dumps(compiled._reduce())
        with suppress(OSError, TrivetError):
            path = self._path(signature, compiled.codegen)
            for outdated in path.parent.glob(f"{path.name.rsplit('.', 2)[0]}.*.kernel"):
                outdated.unlink(missing_ok=True)
            with replacing(path) as scratch:
                scratch.write_bytes(sha256(payload).digest() + payload)
