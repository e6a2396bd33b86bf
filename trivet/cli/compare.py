from pathlib import Path
from typing import Any

import click

from trivet.cli import options
from trivet.cli.output import finish, reserve


@click.command("compare")
@click.argument("parties", nargs=-1, required=True, metavar="A B...")
@options.data_option
@options.column_options
@options.exchangeable_option
@options.text_options
@options.verdict_options
@options.common
def command(parties: tuple[str, ...], out: Path | None, as_json: bool, **settings: Any) -> int:
    """Say whether draws files, Stan programs and PyMC models agree, with no formula.

    A party is a draws file, a folder or quoted pattern of chains, model.stan, or model.py:function.
    """
    from trivet.draws import parse_map
    from trivet.harness import compare

    reserve(out)
    return finish(
        compare(parties, map=parse_map(settings.pop("map")), **options.given(**settings)), out, as_json
    )
