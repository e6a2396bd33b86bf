"""`trivet doctor`"""

import sys
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from functools import partial
from importlib import import_module
from typing import NamedTuple

import click

from trivet.cli import FAILED
from trivet.errors import TrivetError
from trivet.system.processes import usable_cores

# Compiled libraries can be installed and still not load, as Numba beside too new a NumPy.
_MUST_LOAD = ("numpy", "scipy.linalg", "pandas", "numba", "pymc", "nutpie", "cmdstanpy", "arviz_stats")
_LITTLE_SPACE = 50e6  # bytes: less than a compiled model and a few stored results need


class _Finding(NamedTuple):
    name: str
    ok: bool
    detail: str


@click.command("doctor")
@click.option("--json", "as_json", is_flag=True, help="Print JSON alone on standard output.")
def command(as_json: bool) -> int:
    """Show what is installed, and what is wrong. It installs and compiles nothing."""
    from trivet.report.text import counted
    from trivet.system.text import printable

    with redirect_stdout(sys.stderr):  # libraries may print as they load
        findings = [_examine(name, look) for name, look in _examinations()]
    problems = sum(not finding.ok for finding in findings)
    if as_json:
        from trivet.system.outputs import to_json
        from trivet.verdict.findings import document

        click.echo(to_json(document(ok=not problems, checks=[f._asdict() for f in findings])), nl=False)
    else:
        width = max(len(finding.name) for finding in findings)
        for name, ok, detail in findings:
            mark = click.style("ok     ", fg="green") if ok else click.style("PROBLEM", fg="red", bold=True)
            click.echo(f"{mark}  {name:{width}}  {printable(detail)}")
        click.echo(f"\n{counted(problems, 'problem')} found.")
    return FAILED if problems else 0


def _examine(name: str, look: Callable[[], str]) -> _Finding:
    try:
        return _Finding(name, True, look())
    except TrivetError as error:
        return _Finding(name, False, str(error))
    except Exception as error:  # a broken installation can raise anything
        return _Finding(name, False, f"{type(error).__name__}: {error}")


def _examinations() -> Iterator[tuple[str, Callable[[], str]]]:
    from trivet.engine import registered

    yield from {"trivet": _platform, "packages": _packages, "imports": _imports, "cache": _cache}.items()
    for name in registered():
        yield name, partial(_engine, name)
    yield "jags", partial(_engine, "jags", "programs")
    yield "cluster", _cluster


def _platform() -> str:
    import platform
    from importlib.metadata import version

    system = f"{platform.system()} {platform.machine()}, {usable_cores()} cores"
    return f"{version('trivet')} on Python {platform.python_version()} ({sys.executable}), {system}"


def _installed(package: str) -> str | None:
    from importlib.metadata import distributions

    return next((found.version for found in distributions(name=package)), None)


def _packages() -> str:
    from importlib.metadata import requires

    from packaging.requirements import Requirement

    required = [needed for needed in map(Requirement, requires("trivet") or ()) if not needed.marker]
    found = {needed: _installed(needed.name) for needed in required}
    unmet = [
        f"{needed} is needed, but {version or 'none'} is installed"
        for needed, version in found.items()
        if not (version and needed.specifier.contains(version, prereleases=True))
    ]
    if unmet:
        raise TrivetError(f"{'; '.join(unmet)}. Install trivet again to put that right.")
    return ", ".join(f"{needed.name} {version}" for needed, version in found.items())


def _imports() -> str:
    loaded = [_examine(module, partial(_load, module)) for module in _MUST_LOAD]
    if broken := [f"{found.name} doesn't load ({found.detail})" for found in loaded if not found.ok]:
        raise TrivetError(f"{'; '.join(broken)}. Install trivet into a fresh virtual environment.")
    return "the numerical libraries load"


def _load(module: str) -> str:
    return import_module(module).__name__


def _cache() -> str:
    import shutil
    from tempfile import TemporaryFile

    from trivet.system.files import cache_folder

    folder = cache_folder("")
    advice = "Make room there, or set TRIVET_CACHE to another folder."
    try:
        TemporaryFile(dir=folder).close()
    except OSError as error:
        raise TrivetError(f"Can't write in {folder}: {error.strerror}. {advice}") from error
    free = shutil.disk_usage(folder).free
    if free < _LITTLE_SPACE:
        raise TrivetError(f"{folder} has only {free / 1e6:.0f} MB free. {advice}")
    return f"{folder}, {free / 1e9:.1f} GB free; it is safe to delete"


def _engine(name: str, group: str = "engines") -> str:
    """What the engine says of its own set-up (`examine`), or else the versions that it runs on."""
    from trivet.engine import load

    engine = load(name, group)
    if hasattr(engine, "examine"):
        return engine.examine()
    versions = engine.installed_versions() if hasattr(engine, "installed_versions") else {}
    return ", ".join(f"{package} {version}" for package, version in versions.items()) or "loads"


def _cluster() -> str:
    found = _installed("distributed")
    return f"distributed {found}" if found else "not installed; only --scheduler needs trivet[cluster]"
