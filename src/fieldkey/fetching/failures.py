"""Why one photo did not come."""

from urllib3.exceptions import ProtocolError


class FetchError(Exception):
    """Trying again at once would not help. The message says why, without the photo's address."""


class PassingError(FetchError, ProtocolError):
    """Trying again may help, and urllib3 does so."""


class TooSlowError(FetchError):
    """The photo used up its time."""


class StoppedError(Exception):
    """The run has ended, so a thread that was waiting should too."""
