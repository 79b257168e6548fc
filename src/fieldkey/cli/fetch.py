"""The `fetch` command."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import fieldkey
from fieldkey.cli.terminal import SOME_FILES_UNREADABLE, Terminal, say


def fetch(
    table: Annotated[
        Path,
        Argument(metavar="TABLE", help="An iNaturalist export, a GBIF download, or a table with `label` and `url`."),
    ],
    output: Annotated[
        Path, Option("-o", "--output", metavar="DIR", help="A new folder, or one to resume or bring up to date.")
    ],
    allow_private: Annotated[
        bool, Option("--allow-private", help="Also follow addresses on this computer or a private network.")
    ] = False,
    allow_host: Annotated[
        list[str] | None, Option(metavar="HOST", help="The same, for this host alone. May be repeated.")
    ] = None,
    rate: Annotated[
        float, Option(metavar="N", help="Requests a second to each host. A provider's quotas always hold.")
    ] = 4,
    max_mb: Annotated[float, Option(metavar="N", help="The largest file to take, in megabytes.")] = 50,
    timeout: Annotated[float, Option(metavar="SECONDS", help="The longest that one request may take.")] = 120,
) -> None:
    """Download the photos that a table names, with their licences, into a folder for `train`."""
    from fieldkey.sources.remote import shell_word

    fetched = fieldkey.fetch(
        table,
        output,
        allow_private=allow_private,
        allow_hosts=allow_host or (),
        rate=rate,
        max_mb=max_mb,
        timeout=timeout,
        progress=Terminal(),
    )
    relabelled = f" ({fetched.relabelled:,} relabelled)" if fetched.relabelled else ""
    say(f"Photos: {fetched.new:,} new, {fetched.kept:,} already there{relabelled}, {len(fetched.failed):,} failed.")
    say(f"Licences and creators: {fetched.index}")
    if fetched.new or fetched.kept:
        say(f"Next: fieldkey train {shell_word(fetched.path)} -o KEY", "bold")
    if fetched.failed:
        say(f"{fetched.index} names every failure. The same command tries them again.", "yellow", aside=True)
        raise typer.Exit(SOME_FILES_UNREADABLE)
