"""Serve a key to phones from a process of its own, which knows nothing of the studio and ends with it."""

import json
import os
import secrets
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fieldkey.errors import FieldkeyError
from fieldkey.files import replacing_file
from fieldkey.server.serving import Serving, serve

if TYPE_CHECKING:
    from fieldkey.studio.jobs import Job

EVERY_ADDRESS = "0.0.0.0"
_LOOK_SECONDS = 0.1


def serve_phones(job: "Job", options: dict[str, Any], shown: dict[str, Any], may_go_on: Callable[[], bool]) -> None:
    """Run `serve(**options)` until the job is cancelled. Meanwhile its result is `shown`, and how to reach it."""
    command, said = [sys.executable, "-P", "-m", __name__], list[bytes]()
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        orders, answers = server.stdin, server.stdout
        assert orders and answers

        def wait_while(is_waiting: Callable[[], bool]) -> None:
            while is_waiting():
                job.stop_if_cancelled()
                time.sleep(_LOOK_SECONDS)

        try:
            orders.write(json.dumps(options).encode() + b"\n")
            orders.flush()
            reader = threading.Thread(target=lambda: said.append(answers.readline()), daemon=True)
            reader.start()
            wait_while(reader.is_alive)
            reached = json.loads(said[0] or "{}")
            if "link" in reached:
                job.result = shown | reached
                with job.task("", 2) as advance:
                    advance(2)  # a full bar, since nothing is awaited
                    wait_while(lambda: server.poll() is None and may_go_on())
            if "link" not in reached or server.poll() is not None:
                raise FieldkeyError(reached.get("error", "The server for phones has stopped. Start it again."))
        finally:
            server.kill()  # its history loses no answer that it gave


def _serve_until_orphaned() -> None:
    """Be the server. Its input is a pipe from the studio, which closes however the studio ends."""
    from fieldkey.server import network

    # A read that waits on standard input itself would keep Windows from loading libraries.
    orders = os.fdopen(os.dup(0), "rb", buffering=0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    options = json.loads(orders.readline())
    record, port = Path(options["data"]) / "port", 0
    with suppress(OSError, ValueError, FieldkeyError), network.listen(EVERY_ADDRESS, int(record.read_text())) as free:
        port = free.getsockname()[1]  # a phone finds its history again only at the same address

    def end_with_studio() -> None:
        orders.read()
        os._exit(0)

    def announce(serving: Serving) -> None:
        import segno

        threading.Thread(target=end_with_studio, daemon=True).start()
        with replacing_file(record) as staged:
            staged.write_text(serving.urls[0].rpartition(":")[2].rstrip("/"))
        reached = {
            "link": serving.link,
            "others": [f"{url}#token={serving.token}" for url in serving.urls[1:]],
            "has_network": "//127.0.0.1:" not in serving.link,
            "fingerprint": serving.fingerprint,
            "code": segno.make_qr(serving.link).svg_data_uri(light="white", omitsize=True),
        }
        print(json.dumps(reached), flush=True)

    try:
        serve(**options, host=EVERY_ADDRESS, port=port, token=secrets.token_hex(16), ready=announce)
    except (FieldkeyError, OSError) as error:
        print(json.dumps({"error": str(error)}), flush=True)


if __name__ == "__main__":
    _serve_until_orphaned()
