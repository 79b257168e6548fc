"""How long work reports on itself, without knowing who listens."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

T = TypeVar("T")
Advance = Callable[[float], None]

_log = logging.getLogger("fieldkey")


class Progress:
    """Sends messages to the `fieldkey` logger and draws nothing. Subclass it to show bars."""

    def note(self, message: str) -> None:
        """Report something that the user may like to know."""
        _log.info(message)

    def warn(self, message: str) -> None:
        """Report something that the user should check."""
        _log.warning(message)

    @contextmanager
    def task(self, title: str, total: float) -> Iterator[Advance]:
        """Begin a task, and yield a function to call with each amount of work done."""
        yield lambda amount: None

    def track(self, items: Iterable[T], title: str, total: int) -> Iterator[T]:
        """Yield the items, and count each as one step of a task."""
        with self.task(title, total) as advance:
            for item in items:
                yield item
                advance(1)


QUIET = Progress()
