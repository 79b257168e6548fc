"""Show an exported app on this machine, as a static host would."""

from collections.abc import Callable
from pathlib import Path

from fieldkey.errors import FieldkeyError
from fieldkey.server.serving import HOST, run_server


def is_app(folder: Path) -> bool:
    """Say whether a folder is one that `export --to web` wrote."""
    return all((folder / name).is_file() for name in ("index.html", "sw.js"))


def preview(folder: Path, host: str, port: int, ready: Callable[[str], object]) -> None:
    """Serve the folder to this machine until interrupted. `ready` is given its address."""
    from fastapi import FastAPI
    from fastapi.middleware.trustedhost import TrustedHostMiddleware

    from fieldkey.server import network
    from fieldkey.server.app import add_files

    if host != HOST:
        raise FieldkeyError(
            f"{folder} is an exported app, which is shown only to this machine. For phones, put it on a static "
            "host with HTTPS, or serve the key itself with --host."
        )
    real = folder.resolve()
    inside = [path for path in real.rglob("*") if path.is_file() and path.resolve().is_relative_to(real)]
    files = {path.relative_to(real).as_posix(): path for path in inside}
    app = FastAPI(openapi_url=None)
    app.add_middleware(TrustedHostMiddleware, allowed_hosts=[HOST, "localhost"])  # no other site's page may read it
    add_files(app, {name: path.read_bytes() for name, path in files.items() if "/." not in f"/{name}"})
    with network.listen(host, port) as listener:
        run_server(app, listener, None, lambda _: ready(network.url_of("http", host, listener.getsockname()[1])))
