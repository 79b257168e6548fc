"""The `export` command."""

from pathlib import Path
from typing import Annotated

from typer import Option

import fieldkey
from fieldkey.cli.options import Force, KeyFolder, Notice, NoticeIn, WithPhotos, notice_translations
from fieldkey.cli.terminal import Terminal, say


def export(
    key: KeyFolder,
    to: Annotated[
        str,
        Option(
            metavar="key|web|onnx|lambda",
            help="One file for a colleague, an offline app, the graph, or an AWS function.",
        ),
    ],
    output: Annotated[
        Path, Option("-o", "--output", metavar="PATH", help="The folder to write; for `key`, a .zip file.")
    ],
    with_photos: WithPhotos = False,
    notice: Notice = "",
    notice_in: NoticeIn = None,
    runtime: Annotated[
        Path | None, Option(metavar="FILE", help="A local copy of npm's onnxruntime-web archive, for working offline.")
    ] = None,
    force: Force = False,
) -> None:
    """Take a key into the field: to a colleague, onto phones, into another program, or into the cloud."""
    exported = fieldkey.export(
        key,
        output,
        to=to.lower(),
        with_photos=with_photos,
        notice=notice,
        notice_translations=notice_translations(notice_in),
        runtime=runtime,
        force=force,
        progress=Terminal(),
    )
    say(f"Wrote {exported.path}, and checked it against the key's samples.", "bold")
    for line in exported.next_steps:
        say(line)
