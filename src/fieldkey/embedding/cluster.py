"""Run a job on a Dask cluster. Workers get the job and the photos' bytes, so they need no shared disk."""

import asyncio
import logging
import pickle
import threading
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

import distributed
from distributed.client import ClosedClientError

from fieldkey.errors import FieldkeyError
from fieldkey.progress import Progress

Job = Callable[[Any], Any]

_SECONDS_TO_CONNECT = 10
_FEWEST_LANES, _MOST_LANES = 16, 64  # workers may join later; and each lane holds its photos in memory

_opening = threading.Lock()
_open_jobs: dict[str, Job] = {}  # on a worker


class Cluster:
    """Send a job to a Dask scheduler once, and then batches of photos."""

    batch = 6

    def __init__(self, address: str, job: Job, signature: str, progress: Progress) -> None:
        self._address, self._signature = address, signature
        if not address.strip():  # Dask would start a cluster of its own
            raise FieldkeyError("--scheduler is empty. Give an address such as tcp://HOST:8786, or leave it out.")
        try:
            self._client = distributed.Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False)
        except (OSError, ValueError) as error:
            raise FieldkeyError(
                f"No Dask scheduler answers at {address!r}. Start one with `dask scheduler`, and give the address that "
                "it prints, such as tcp://HOST:8786."
            ) from error
        threads = sum(self._client.nthreads().values())
        progress.note(f"Worker threads at {address}: {threads or 'none yet, so waiting for them'}.")
        self.lanes = min(max(_FEWEST_LANES, 2 * threads), _MOST_LANES)
        # A task, not scattered data: the scheduler can then make it again when a worker dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            self._job = self._client.submit(bytes, pickle.dumps(job), pure=False)

    def run(self, items: Sequence[Any]) -> list[Any]:
        """Do the job on a worker, and wait for its results."""
        if not items:
            return []
        try:
            return self._client.submit(_run, self._signature, self._job, _Parcel(items), pure=False).result()
        except distributed.KilledWorker as error:
            raise self._failed("Several workers died on the same photos. Give them more memory") from error
        except ImportError as error:
            raise self._failed(f"A worker lacks {error.name}. Install fieldkey[cluster] on each") from error
        except (CancelledError, ClosedClientError, OSError, RuntimeError) as error:
            cause = " ".join(str(error).split()) if self._client.status == "running" else "the scheduler is gone"
            raise self._failed(f"The work stopped ({cause}). Check the scheduler and the workers") from error

    def close(self) -> None:
        """Disconnect, which cancels the work that is left."""
        log = logging.getLogger("distributed.client")
        log.addFilter(_is_news)
        try:
            self._client.close()
        finally:
            log.removeFilter(_is_news)

    def _failed(self, what: str) -> FieldkeyError:
        return FieldkeyError(f"Dask at {self._address}: {what}, and run this again. What was done is in the cache.")


def _is_news(record: logging.LogRecord) -> bool:
    """Closing cancels Dask's tries to reach a lost scheduler, which it logs with a traceback."""
    return not (record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError))


class _Parcel:
    """Dask would search a plain list for the names of tasks."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.items = items


def _run(signature: str, pickled: bytes, parcel: _Parcel) -> list[Any]:
    with _opening:
        if signature not in _open_jobs:
            job = pickle.loads(pickled)
            if job.signature != signature:
                raise FieldkeyError(
                    "A worker has another version of fieldkey, Pillow or the runtime, and could give other answers. "
                    "Install the same versions on every machine."
                )
            for stale in list(_open_jobs)[:-1]:
                del _open_jobs[stale]
            _open_jobs[signature] = job
        job = _open_jobs[signature]
    return [job(item) for item in parcel.items]
