"""Start the studio from an icon: once only, with no terminal, and for no longer than it is used."""

import time
import traceback
import webbrowser
from contextlib import ExitStack, redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import fieldkey
from fieldkey.errors import FieldkeyError
from fieldkey.files import locked
from fieldkey.server.data_folder import data_root, write_private
from fieldkey.studio.entry_codes import with_code

_IDLE_SECONDS = 30 * 60


def own_folder() -> Path:
    """Make the folder for the link and the log of a studio that an icon started."""
    folder = data_root() / "launcher"
    folder.mkdir(0o700, parents=True, exist_ok=True)
    return folder


def launch() -> None:
    """Open the page of the studio that was launched before, or start one."""
    link, log = own_folder() / "link", own_folder() / "log.txt"
    with ExitStack() as held:
        while True:
            with suppress(FieldkeyError):
                held.enter_context(locked(link))
                break
            with suppress(FileNotFoundError):  # the other is still starting, or is just ending
                webbrowser.open(with_code(link.read_text()))
                return
            time.sleep(0.2)
        link.unlink(missing_ok=True)  # a studio that was killed leaves its own
        held.callback(link.unlink, missing_ok=True)
        # Windows gives a program without a console no streams at all.
        stream = held.enter_context(log.open("w", buffering=1, encoding="utf-8", errors="backslashreplace"))
        held.enter_context(redirect_stdout(stream))
        held.enter_context(redirect_stderr(stream))
        try:
            fieldkey.open_studio(idle_seconds=_IDLE_SECONDS, ready=lambda up: write_private(link, up.link.encode()))
        except Exception:
            print("The fieldkey studio could not run. Your work is saved. To get help, pass on what follows.\n")
            traceback.print_exc()
            webbrowser.open(log.as_uri())
            raise SystemExit(2) from None


if __name__ == "__main__":
    launch()
