"""How `make` is called for each kind of CmdStan: the user's own, a conda environment's, or the cache's."""

import os
from pathlib import Path

from .finding import RELATIVE_PREFIX, CmdStan, make_command

_ACTIVATE_AND_RUN = 'for script in "$CONDA_PREFIX"/etc/conda/activate.d/*.sh; do . "$script"; done; exec "$@"'
_UNCHECKED = "CPPFLAGS_OPTIM=-DSTAN_NO_RANGE_CHECKS"
_CLANG = "bin/x86_64-conda-linux-gnu-clang++"
_CLANG_FLAGS = (
    "-w -fPIC -fvisibility-inlines-hidden -DNDEBUG",
    "-fno-unroll-loops -fno-slp-vectorize",  # Eigen does both by itself
    "-fpch-instantiate-templates -Xclang -fno-pch-timestamp",  # a restored cache has new dates
)


def precompiled_header(cmdstan: CmdStan, check_indices: bool) -> Path | None:
    """The file that Clang's first build of this kind writes, and the later ones share."""
    if not (cmdstan.is_cached and (cmdstan.home / RELATIVE_PREFIX / _CLANG).exists()):
        return None
    return cmdstan.home / f"{'checked' if check_indices else 'unchecked'}.hpp.gch"


def make_call(cmdstan: CmdStan, target: Path, check_indices: bool) -> tuple[list[str], dict[str, str]]:
    """The command and its environment, to be run in CmdStan's folder."""
    make, environment = make_command(), cmdstan.environment
    if not (prefix := cmdstan.conda_prefix):  # it has a precompiled header, which a new flag would spoil
        return [make, target.as_posix()], environment
    environment["CONDA_PREFIX"] = RELATIVE_PREFIX
    environment["PATH"] = os.pathsep.join([str(prefix / "bin"), os.environ.get("PATH", os.defpath)])
    goal = [target.as_posix(), *([] if check_indices else [_UNCHECKED])]
    if not (header := precompiled_header(cmdstan, check_indices)):
        return ["bash", "-c", _ACTIVATE_AND_RUN, "bash", make, *goal], environment
    for theirs in ("CXXFLAGS", "CPPFLAGS", "LDFLAGS", "MAKEFLAGS"):  # which are for another compiler
        environment.pop(theirs, None)
    settings = {
        "CXX": f"{RELATIVE_PREFIX}/{_CLANG}",
        "O": "2",
        "CXXFLAGS_OPTIM": " ".join(_CLANG_FLAGS),
        "PRECOMPILED_MODEL_HEADER": header.name,
    }
    return [make, *(f"{key}={value}" for key, value in settings.items()), header.name, *goal], environment
