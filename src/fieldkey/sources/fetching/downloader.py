"""Download from several hosts at once, following redirects."""

import queue
import threading
from collections import defaultdict
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress

from fieldkey.progress import Progress
from fieldkey.sources.fetching.addresses import AddressGuard, FetchError, StoppedError
from fieldkey.sources.fetching.pacing import Pace, pace_name
from fieldkey.sources.fetching.transfer import Caps, Origin, Target

_HOSTS_AT_ONCE = 6
_MOST_ORIGINS = 30
_MOST_REDIRECTS = 5
_POLL_SECONDS = 0.2  # a wait without end cannot be interrupted on Windows

Download = tuple[str, bytes | FetchError]
_Lane = list[tuple[str, Target]]


class Downloader:
    """Downloads files, for one call of `download`."""

    def __init__(self, guard: AddressGuard, caps: Caps, rate: float, progress: Progress) -> None:
        self._guard, self._caps, self._rate, self._progress = guard, caps, rate, progress
        self._paces: dict[str, Pace] = {}
        self._origins: dict[tuple[bool, str, int], Origin] = {}
        self._lock = threading.Lock()
        self._stop = threading.Event()
        self._results: queue.Queue[Download | Exception] = queue.Queue(_HOSTS_AT_ONCE)

    def download(self, addresses: Mapping[str, str]) -> Generator[Download, None, None]:
        """Yield the name of each address with its file or its failure, as they come. Each host is asked in order."""
        by_host = defaultdict(list)
        for name, url in addresses.items():
            try:
                target = Target.of(url)
            except FetchError as error:
                yield name, error
            else:
                by_host[pace_name(target.host)].append((name, target))
        lanes, left = iter([*by_host.values()]), sum(map(len, by_host.values()))
        try:
            for _ in range(min(_HOSTS_AT_ONCE, len(by_host))):
                # Daemons, so that Ctrl-C does not wait for a slow host. They write no photo.
                threading.Thread(target=self._work, args=[lanes], daemon=True).start()
            while left:
                with suppress(queue.Empty):
                    result = self._results.get(timeout=_POLL_SECONDS)
                    if isinstance(result, Exception):
                        raise result
                    left -= 1
                    yield result
        finally:
            self._stop.set()
            with self._lock:
                self._origins.clear()

    def _work(self, lanes: Iterator[_Lane]) -> None:
        try:
            for lane in lanes:  # shared, so each host goes to one thread
                for name, target in lane:
                    self._hand_over((name, self._follow(target)))
        except StoppedError:
            pass
        except Exception as error:  # raised again on the caller's thread
            self._hand_over(error)

    def _hand_over(self, result: Download | Exception) -> None:
        while not self._stop.is_set():
            with suppress(queue.Full):
                return self._results.put(result, timeout=_POLL_SECONDS)

    def _follow(self, target: Target) -> bytes | FetchError:
        try:
            for _ in range(1 + _MOST_REDIRECTS):
                answer = self._origin(target).get(target)
                if isinstance(answer, bytes):
                    return answer
                target = answer
        except FetchError as error:
            return error
        return FetchError(f"It redirects more than {_MOST_REDIRECTS} times.")

    def _origin(self, target: Target) -> Origin:
        name, place = pace_name(target.host), (target.secure, target.host, target.port)
        with self._lock:
            if name not in self._paces:
                self._paces[name] = Pace(target.host, self._rate, self._caps.max_bytes, self._stop, self._progress)
            origin = self._origins.pop(place, None) or Origin(target, self._guard, self._caps, self._paces[name])
            self._origins[place] = origin
            if len(self._origins) > _MOST_ORIGINS:
                del self._origins[next(iter(self._origins))]  # the longest unused
            return origin
