"""`--scheduler`, on a real Dask cluster of two worker processes on loopback."""

import logging
import shutil
import socket
import threading
from contextlib import suppress

import psutil
import pytest
from distributed import Client, LocalCluster, WorkerPlugin
from support import Recorder, json_of

import fieldkey
from fieldkey import FieldkeyError
from fieldkey.embedding import cluster as dask_workers

LOOPBACK = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}


@pytest.fixture(autouse=True)
def no_cache(monkeypatch):
    monkeypatch.setenv("FIELDKEY_CACHE_GB", "0")


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster:
        yield cluster


@pytest.mark.slow
def test_training_on_a_cluster_gives_the_same_key(run, cluster, tiny, tmp_path):
    here = fieldkey.train(tiny, tmp_path / "here.key", effort="fast").path
    there = tmp_path / "there.key"
    process = run("train", tiny, "--effort", "fast", "-o", there, "--scheduler", cluster.scheduler_address)
    assert f"{cluster.scheduler_address}: 2." in process.stderr
    assert json_of(there / "key.json")["model_sha256"] == json_of(here / "key.json")["model_sha256"]
    assert json_of(there / "metrics.json") == json_of(here / "metrics.json")


def test_answers_are_the_same_though_a_worker_is_killed(cluster, key, drawn, tmp_path, monkeypatch):
    photos = shutil.copytree(drawn / "train", tmp_path / "photos", ignore=shutil.ignore_patterns("01?.jpg"))
    (photos / "cut.jpg").write_bytes(b"\xff\xd8\xff")
    wanted = key.identify(photos)
    monkeypatch.setattr(type(key.extraction), "outputs", None)  # so that nothing can be computed in this process
    killed = tmp_path / "killed"

    class KillOneWorker(WorkerPlugin):
        """The worker kills itself as it starts on its second batch, so that it always dies with work in hand."""

        batches = 0

        def transition(self, key, start, finish, **_):
            self.batches += finish == "executing" and key.startswith("_run")
            if self.batches == 2:
                with suppress(FileExistsError):  # only the first worker to get here dies
                    killed.touch(exist_ok=False)
                    psutil.Process().kill()

    with Client(cluster, set_as_default=False) as client:
        client.register_plugin(KillOneWorker())
        assert key.identify(photos, scheduler=cluster.scheduler_address) == wanted
    assert killed.exists()


def test_a_worker_with_other_code_is_refused(cluster, key, tiny, monkeypatch):
    monkeypatch.setitem(vars(key.extraction), "signature", "that of another version")
    with pytest.raises(FieldkeyError, match="another version"):
        key.identify(tiny, scheduler=cluster.scheduler_address)


def test_a_scheduler_that_does_not_answer_is_named(key, tiny, monkeypatch):
    monkeypatch.setattr(dask_workers, "_SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(FieldkeyError, match="No Dask scheduler answers"):
            key.identify(tiny, scheduler=f"tcp://127.0.0.1:{closed.getsockname()[1]}")


def test_a_lost_scheduler_ends_the_run_without_a_traceback(key, tiny, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("distributed"), "propagate", True)
    with LocalCluster(n_workers=0, silence_logs=logging.ERROR, **LOOPBACK) as empty:

        def drop_connections():
            empty.scheduler.stop()
            for stream in list(empty.scheduler.client_comms.values()):
                stream.abort()

        progress = Recorder()
        progress.note = lambda _: threading.Timer(0.5, empty.loop.add_callback, [drop_connections]).start()
        with pytest.raises(FieldkeyError, match="The work stopped"):
            key.identify(tiny, scheduler=empty.scheduler_address, progress=progress)
        assert not [record for record in caplog.records if record.name == "distributed.client" and record.exc_info]


def test_a_method_that_needs_the_pixels_is_refused(tiny, tmp_path):
    with pytest.raises(FieldkeyError, match="Leave --scheduler out"):
        fieldkey.train(tiny, tmp_path / "a.key", method="pca-knn", scheduler="tcp://127.0.0.1:1")
