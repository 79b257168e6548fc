"""Run the studio on this machine."""

import secrets
import webbrowser
from collections.abc import Callable
from pathlib import Path

from fieldkey.progress import QUIET, Progress
from fieldkey.server.serving import HOST, Serving, run_server

PORT = 0


def open_studio(
    folder: str | Path | None = None,
    *,
    port: int = PORT,
    browser: bool = True,
    ready: Callable[[Serving], object] | None = None,
    progress: Progress = QUIET,
) -> None:
    """Run the studio until it is interrupted or closed from its page. Only this machine can reach it.

    Args:
        folder: A project, a folder of photos, or an empty or new folder in which to make a project.
        port: 0 takes any that is free.
        browser: Open the studio in the default browser.
        ready: Called once, when the studio takes connections. Its `link` holds the secret.
    """
    from fieldkey.server import network
    from fieldkey.studio.app import create_app
    from fieldkey.studio.steps.start import close_project, open_folder, projects_folder

    token = secrets.token_urlsafe(24)
    with network.listen(HOST, port) as listener:
        app, url = create_app(token), network.url_of("http", HOST, listener.getsockname()[1])

        def announce(stop: Callable[[], None]) -> None:
            app.state.stop = stop
            serving = Serving((url,), True, token, None, projects_folder(), stop)
            if ready:
                ready(serving)
            else:
                progress.note(f"The studio is at {serving.link}")
            if browser:
                webbrowser.open(serving.link)

        try:
            if folder is not None:
                open_folder(app, Path(folder))
            run_server(app, listener, None, announce)
        finally:
            close_project(app)
