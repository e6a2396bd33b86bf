"""`trivet export`"""

from pathlib import Path
from typing import Any

import click

from trivet.cli import options


@click.command("export")
@click.argument("path", metavar="MODEL.toml")
@click.option(
    "--to",
    "language",
    type=click.Choice(["stan", "pymc", "numpyro", "bambi"]),
    required=True,
    help="The language.",
)
@options.model_options
@options.common
def command(
    path: str, language: str, seed: int | None, out: Path | None, as_json: bool, **model_options: Any
) -> int:
    """Write a readable, standalone program for a model, to keep and extend.

    --out is a folder, which gets model.stan with model.json, or model.py with model_data.csv. It can
    also name the program, by ending in .stan or .py. Without --out the program alone is printed.
    """
    from trivet.engine import load
    from trivet.system.outputs import to_json

    [model] = options.load_models([path], **model_options)
    files: dict[str, str] = load(language, "exporters")(model)
    written = _write(files, out) if out else []
    if as_json:
        document = {"format": 1, "generator": "trivet", "files": files, "written": list(map(str, written))}
        click.echo(to_json(document).rstrip())
    elif not out:
        click.echo(next(iter(files.values())), nl=False)
        click.echo("--out FOLDER writes this program with its data file.", err=True)
    if written:
        click.echo(f"Wrote {' and '.join(map(str, written))}", err=True)
    return 0


def _write(files: dict[str, str], out: Path) -> list[Path]:
    from trivet.errors import InputError
    from trivet.system.outputs import claim, write_text

    program, *others = files
    if out.suffix != Path(program).suffix or out.is_dir():
        out /= program
    paths = dict(zip([out, *map(out.with_name, others)], files.values(), strict=True))
    new = {
        path: text for path, text in paths.items() if not path.is_file() or path.read_bytes() != text.encode()
    }
    for path in new:
        # An exported program is meant to be edited, and a plain table doesn't say who wrote it.
        if path.is_file() and path.stat().st_size:
            raise InputError(
                f"{path} differs from this export, so it stays. Delete it, or choose another --out."
            )
        claim(path)
    for path, text in new.items():
        write_text(path, text)
    return list(paths)
