"""The network is used for the first download of weights, and for nothing else."""

import hashlib
import json
import re
import shutil
import subprocess
import sys
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec
from pathlib import Path

import pytest
from huggingface_hub.constants import HF_HUB_CACHE
from support import Recorder, environment, snapshot

from fieldkey import FieldkeyError, Progress
from fieldkey.backbones.dinov2 import SMALL
from fieldkey.backbones.weights import download, find_weights

CONTENT = bytes(range(256)) * 100_000
PINNED = replace(SMALL.weights, sha256=hashlib.sha256(CONTENT).hexdigest(), megabytes=26)


class Hub(BaseHTTPRequestHandler):
    """Stands in for Hugging Face, with one file."""

    def do_HEAD(self):
        self.server.requests.append(self.path)
        found = self.path == f"/{PINNED.repository}/resolve/{PINNED.revision}/model.safetensors"
        self.send_response(200 if found else 404)
        self.send_header("ETag", f'"{PINNED.sha256}"')
        self.send_header("X-Repo-Commit", PINNED.revision)
        self.send_header("Content-Length", str(len(CONTENT) * found))
        self.end_headers()
        return found

    def do_GET(self):
        if self.do_HEAD():
            self.wfile.write(CONTENT)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        yield server
        server.shutdown()


def new_machine(tmp_path, hub):
    """Variables for a machine with an empty cache, whose only hub is the stand-in."""
    unset = ["HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "FIELDKEY_WEIGHTS"]
    address = f"http://127.0.0.1:{hub.server_port}"
    return dict.fromkeys(unset) | {"HF_HOME": tmp_path / "hf", "HF_ENDPOINT": address, "no_proxy": "127.0.0.1"}


FETCH = f"""
import json
from support import Recorder
from fieldkey.backbones.weights import PinnedWeights, find_weights
progress = Recorder()
find_weights({PINNED!r}, None, progress)
print(json.dumps(list(progress.steps.values())))
"""


def fetch(variables):
    variables = environment(variables | {"PYTHONPATH": Path(__file__).parent})
    return subprocess.run([sys.executable, "-c", FETCH], env=variables, capture_output=True, text=True)


def test_weights_are_downloaded_once_with_a_bar_that_advances(hub, tmp_path):
    first = fetch(new_machine(tmp_path, hub))
    assert first.stderr == ""
    [steps] = json.loads(first.stdout)
    assert len(steps) > 1
    assert sum(steps) == pytest.approx(len(CONTENT) / 1e6)

    hub.requests.clear()
    assert json.loads(fetch(new_machine(tmp_path, hub)).stdout) == hub.requests == []


def test_a_file_that_the_hub_counts_on_two_bars_is_counted_once(monkeypatch):
    def chunked_download(*_, tqdm_class, **__):
        received, written = tqdm_class(total=8e6), tqdm_class(total=8e6)
        for bar, amount in [(received, 3e6), (received, 4e6), (written, 8e6)]:
            bar.update(amount)
        return "model.safetensors"

    monkeypatch.setattr("huggingface_hub.hf_hub_download", chunked_download)
    progress = Recorder()
    download("some/model", None, 8, progress)
    assert list(progress.steps.values()) == [[3, 4, 1]]


def test_a_cache_that_cannot_be_written_is_not_blamed_on_the_network(hub, tmp_path):
    (tmp_path / "hf").write_text("a file where the folder should be")
    assert re.search(r"FieldkeyError: .* cannot be stored: .*HF_HOME", fetch(new_machine(tmp_path, hub)).stderr)


def test_without_network_or_weights_the_message_says_what_to_do(run, tiny, hub, tmp_path):
    variables = new_machine(tmp_path, hub) | {"HF_HUB_OFFLINE": "1"}
    message = run("train", tiny, "-o", tmp_path / "new.key", env=variables, code=2).stderr
    assert all(words in message for words in ("Go online once", SMALL.weights.address, "--weights FOLDER"))
    assert not (tmp_path / "new.key").exists()


def test_weights_come_from_a_folder_a_file_or_a_variable_and_are_verified(tmp_path, monkeypatch):
    path = tmp_path / "dinov2-small" / "model.safetensors"
    path.parent.mkdir()
    path.write_bytes(CONTENT)
    monkeypatch.setenv("FIELDKEY_WEIGHTS", str(tmp_path))
    assert {find_weights(PINNED, given, Progress()) for given in (tmp_path, path.parent, path, None)} == {path}
    path.write_bytes(CONTENT[:-1])
    with pytest.raises(FieldkeyError, match=r"is damaged.*download it again"):
        find_weights(PINNED, tmp_path, Progress())


WATCH = """
import sys

def refuse(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto"):
        print("Network:", event, arguments, flush=True)
        raise OSError("This test allows no connection.")

sys.addaudithook(refuse)
"""
WHOLE_JOB = """
import os, fieldkey

photos, *runtimes = sys.argv[1:]
fieldkey.train(photos, "offline.key", effort="fast")
for os.environ["FIELDKEY_RUNTIME"] in runtimes:
    assert len(fieldkey.Key.load("offline.key").identify(photos)) == 10
assert not sys.modules.get("openvino_telemetry")
"""


def watched(code, arguments, folder, variables):
    """Run Python code. Returns the process, and the system calls by which it or a native library left the machine."""
    log = folder / "strace.log"
    log.touch()
    strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", log, "-e", "trace=connect,sendto,sendmsg,sendmmsg"]
    command = [*(strace if shutil.which("strace") else []), sys.executable, "-c", code, *map(str, arguments)]
    process = subprocess.run(command, cwd=folder, env=environment(variables), capture_output=True, text=True)
    return process, [line for line in log.read_text().splitlines() if "AF_INET" in line]


def test_the_watch_notices_a_connection(hub, tmp_path):
    connect = f"import socket; socket.socket().connect(('127.0.0.1', {hub.server_port}))"
    assert "Network: socket.connect" in watched(WATCH + connect, [], tmp_path, {})[0].stdout
    if shutil.which("strace"):
        assert watched(connect, [], tmp_path, {})[1]


def test_with_the_weights_present_nothing_connects_or_keeps_telemetry(tiny, weights, hub, tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    # The runtimes keep quiet by themselves where these are set, which would hide a fault.
    hushing = ["CI", "TF_BUILD", "JENKINS_URL", "ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"]
    variables = new_machine(tmp_path, hub) | dict.fromkeys(hushing) | {"HOME": home, "MPLCONFIGDIR": tmp_path / "mpl"}
    variables |= (
        {"HF_HUB_CACHE": HF_HUB_CACHE} if weights.is_relative_to(HF_HUB_CACHE) else {"FIELDKEY_WEIGHTS": weights}
    )
    runtimes = [name for name in ("onnxruntime", "openvino") if find_spec(name)]
    process, calls = watched(WATCH + WHOLE_JOB, [tiny, *runtimes], tmp_path, variables)

    assert process.returncode == 0, process.stderr
    assert (process.stdout, calls, hub.requests) == ("", [], [])
    assert [name for name in snapshot(home) if "fontconfig" not in name] == []
