"""The `studio` command."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import fieldkey
from fieldkey.cli.terminal import say
from fieldkey.server.serving import Serving


def studio(
    folder: Annotated[Path | None, Argument(help="A folder of photos, or a project.", show_default=False)] = None,
    port: Annotated[int, Option(metavar="N", help="0 takes any port that is free.")] = 0,
    no_browser: Annotated[bool, Option("--no-browser", help="Only print the link.")] = False,
    add_icon: Annotated[
        bool, Option("--add-icon", help="Only make an icon that starts the studio with no terminal.")
    ] = False,
) -> None:
    """Label, train, identify, count and share in the browser."""
    if add_icon:
        from fieldkey.studio import desktop

        for path in desktop.add_icon():
            say(f"Wrote {path}")
        return
    fieldkey.open_studio(folder, port=port, browser=not no_browser, ready=_announce)


def _announce(serving: Serving) -> None:
    say(f"Studio: {serving.link}", "bold")
    say("Only this machine can connect, and only with that link. Ctrl-C stops the studio.", aside=True)
