"""Installing conda-forge's CmdStan and its compiler into the cache."""

import platform

from trivet.errors import EngineError, notify
from trivet.system import conda

from .finding import EXE, RELATIVE_PREFIX, CmdStan, cached_cmdstan, cached_prefix

_CMDSTAN = "cmdstan >=2.35,<3"
# Clang, with its precompiled header, builds a program much sooner than the GCC that CmdStan asks for.
_WITH_CLANG = conda.Recipe(
    (_CMDSTAN, "clangxx_impl_linux-64 >=19,<24"),
    unused=r"g(cc|xx)_.*|libsanitizer|(lib)?compiler-rt.*|libclang13|clang-scan-deps",
)
_WAYS_ROUND = (
    "install CmdStan yourself and set CMDSTAN to its folder, "
    "or leave Stan out with --engines handrolled,pymc."
)


def install_cmdstan() -> CmdStan:
    """Put a fresh CmdStan in the cache, in place of any that is there. The caller holds the lock."""
    if EXE:
        raise EngineError(f"trivet can't install CmdStan on Windows. Either {_WAYS_ROUND}")
    prefix = cached_prefix()
    notify(f"Installing CmdStan and its compiler from conda-forge into {prefix} (about 1 GB, once).")
    recipes = [_WITH_CLANG] if (platform.system(), platform.machine()) == ("Linux", "x86_64") else []
    conda.install("CmdStan", [*recipes, conda.Recipe((_CMDSTAN,))], prefix, _WAYS_ROUND, RELATIVE_PREFIX)
    installed = cached_cmdstan()
    if installed is None:
        raise EngineError(f"conda-forge's CmdStan can't be used here. Either {_WAYS_ROUND}")
    return installed


def is_damaged() -> bool:
    return conda.is_damaged(cached_prefix())
