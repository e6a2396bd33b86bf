from pathlib import Path
from typing import Any

import click

from trivet.cli import options
from trivet.cli.output import finish, reserve


@click.command("compare")
@click.argument("parties", nargs=-1, metavar="A B...")
@options.party_option
@options.data_option
@options.column_options
@options.exchangeable_option
@options.text_options
@options.verdict_options
@options.common
def command(
    parties: tuple[str, ...], party: tuple[str, ...], out: Path | None, as_json: bool, **settings: Any
) -> int:
    """Say whether draws files and models agree. Ports of one model are compared by their densities too.

    A party is a draws file, a folder or quoted pattern of chains, model.stan, model.bug, model.toml, or
    model.py:function.
    """
    from trivet.draws import parse_map
    from trivet.harness.comparing import compare, labelled

    reserve(out)
    sources, named = labelled(parties), options.parties(party)
    if repeated := sources.keys() & named.keys():
        raise click.UsageError(f"Two parties are called {repeated.pop()}. Name both with --party.")
    return finish(
        compare(sources | named, map=parse_map(settings.pop("map")), **options.given(**settings)),
        out,
        as_json,
    )
