"""Real servers on this machine, each with a free port and a data folder of its own."""

import io
import os
import re
import ssl
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
import pytest
from moto import mock_aws
from support import FIELDKEY, environment

from fieldkey.images.drawings import draw_specimen


@dataclass(frozen=True)
class Server:
    """`client` connects over loopback, whatever address the server announced."""

    process: subprocess.Popen
    shown: str
    port: int
    folder: Path
    client: httpx.Client


@contextmanager
def _started(key, data, *options, trust=None, env=None):
    command = [*FIELDKEY, "serve", key, "--port", "0", *options]
    variables = environment({"FIELDKEY_DATA": data, "FIELDKEY_TOKEN": None} | (env or {}))
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, encoding="utf-8", env=variables) as process:
        try:
            shown = ""
            while "Data: " not in shown:
                line = process.stdout.readline()
                assert line, "the server did not start"
                shown += line
            scheme, port = re.search(r"App: (https?)://\S+:(\d+)/", shown).groups()
            folder = Path(re.search(r"Data: (.*)", shown)[1])
            verify = scheme == "https" and ssl.create_default_context(cafile=trust or folder / "certificate.pem")
            url = f"{scheme}://127.0.0.1:{port}"
            with httpx.Client(base_url=url, verify=verify, timeout=60, trust_env=False) as client:
                yield Server(process, shown, int(port), folder, client)
        finally:
            process.kill()


@pytest.fixture(scope="session")
def server(trained, tmp_path_factory):
    """Shared, so a test names its own devices."""
    with _started(trained.path, tmp_path_factory.mktemp("data"), "--notice", "<b>Call 112</b>") as started:
        yield started


@pytest.fixture
def start(trained, tmp_path):
    """Starts a server. Those of one test share their data folder."""
    with ExitStack() as stack:

        def start(*options, key=trained.path, **settings):
            return stack.enter_context(_started(key, tmp_path / "data", *options, **settings))

        yield start


@pytest.fixture(scope="session")
def photo():
    """A form's part with a drawing of a species."""

    def photo(species, seed=900, name="photo.jpg"):
        stream = io.BytesIO()
        draw_specimen(species, seed).save(stream, "JPEG", quality=90)
        return "images", (name, stream.getvalue())

    return photo


@pytest.fixture
def aws(monkeypatch):
    """Simulated AWS, with made-up credentials and none of this machine's settings."""
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    for name, value in {
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": "testing",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    }.items():
        monkeypatch.setenv(name, value)
    with mock_aws():
        yield
