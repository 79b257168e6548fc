"""One request at a time to each host, and no faster than it wants."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from urllib3 import BaseHTTPResponse, Retry

from fieldkey.progress import Progress
from fieldkey.sources.fetching.addresses import FetchError, PassingError, StoppedError, TooSlowError
from fieldkey.sources.fetching.ledger import Ledger

HOUR, DAY = 3600, 86_400
NOT_TRIED = "Not tried"
BACKOFF_SECONDS = 1.0
PASSING_STATUSES = {408, 425, 429, 500, 502, 503, 504}

_RETRIES = 3
_LONGEST_PAUSE = 900
_FAILURES_TO_GIVE_UP = 12
_PAUSE_WORTH_A_WORD = 20


@dataclass(frozen=True)
class Quota:
    most_bytes: int
    seconds: int
    words: str


@dataclass(frozen=True)
class Provider:
    """All of a provider's `hosts` share its quotas."""

    name: str
    hosts: str
    quotas: tuple[Quota, ...]


PROVIDERS = (
    # https://www.inaturalist.org/pages/api+recommended+practices
    # These are its limits for media. Those on the number of requests are for its API, which serves no photos.
    # It states none for its bucket, and does not exempt it either.
    Provider(
        "iNaturalist",
        hosts=r"(.+\.)?inaturalist\.org|inaturalist-open-data\.s3([.-].+)?\.amazonaws\.com",
        quotas=(Quota(5 * 10**9, HOUR, "5 GB an hour"), Quota(24 * 10**9, DAY, "24 GB a day")),
    ),
)


def provider_of(host: str) -> Provider | None:
    return next((provider for provider in PROVIDERS if re.fullmatch(provider.hosts, host)), None)


def pace_name(host: str) -> str:
    """Hosts with the same name here take turns."""
    provider = provider_of(host)
    return provider.name if provider else host


class Pace:
    """The turns at one host, or at all the hosts of one provider. urllib3 waits for them with `retries`."""

    def __init__(self, host: str, rate: float, largest_file: int, stop: threading.Event, progress: Progress) -> None:
        provider = provider_of(host)
        self._name, self._ledger = pace_name(host), Ledger(provider) if provider else None
        self._gap, self._largest_file, self._stop, self._progress = 1 / rate, largest_file, stop, progress
        self._lock = threading.Lock()
        self._free_at = self._quiet_until = 0.0
        self._unanswered = 0
        self._given_up = ""
        begin_request = self._begin_request

        class PacedRetry(Retry):
            def sleep(self, response: BaseHTTPResponse | None = None) -> None:
                begin_request(self.get_backoff_time())

        self.retries = PacedRetry(
            _RETRIES,
            status_forcelist=PASSING_STATUSES,
            backoff_factor=BACKOFF_SECONDS,
            raise_on_status=False,
            respect_retry_after_header=False,  # `pause` does, for the other photos too
        )

    @contextmanager
    def turn(self) -> Iterator[None]:
        """Wait until a request is welcome, and keep the host for it and its retries."""
        with self._lock:
            self._begin_request()
            try:
                yield
            except FetchError as error:
                if not isinstance(error, PassingError | TooSlowError):
                    self._unanswered = 0
                raise
            self._unanswered = 0

    def pause(self, seconds: float) -> None:
        """Heed a host that has asked to be left alone for so long."""
        self._free_at = max(self._free_at, time.monotonic() + seconds)
        if seconds > _LONGEST_PAUSE:
            self._given_up = f"asked for a pause of at least {seconds / 60:.0f} minutes"

    def count_bytes(self, count: int) -> None:
        if self._ledger and count:
            self._ledger.add_bytes(time.time(), count)

    def _begin_request(self, backoff: float = 0) -> None:
        if self._unanswered >= _FAILURES_TO_GIVE_UP:
            self._given_up = f"failed {self._unanswered} times in a row"
        if self._given_up:
            raise FetchError(f"{NOT_TRIED}, since {self._name} {self._given_up}. Fetch again later.")
        self._wait(max(backoff, self._free_at - time.monotonic()), "asked for a pause")
        while self._ledger and (full := self._ledger.full_quota(time.time(), self._largest_file)):
            self._wait(full[0], f"allows {full[1].words}")
        self._free_at = time.monotonic() + self._gap
        self._unanswered += 1

    def _wait(self, seconds: float, why: str) -> None:
        # A full quota frees a little at a time, which is one wait to whoever watches.
        if seconds > _PAUSE_WORTH_A_WORD and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + _LONGEST_PAUSE
            until = time.strftime("%a %H:%M", time.localtime(time.time() + seconds))
            self._progress.note(f"{self._name} {why}, so it waits until {until}. You may stop, and fetch again later.")
        if self._stop.wait(seconds):
            raise StoppedError
