"""The errors that are meant for people to read."""


class FieldkeyError(Exception):
    """Reports a refusal. Its message names the cause and the fix."""


class UnreadablePhotoError(FieldkeyError):
    """Reports that one file cannot be used as a photo. The message says why, without the file's name."""

    def __init__(self, reason: str, code: str) -> None:
        super().__init__(reason)
        self.code = code

    def __reduce__(self) -> tuple[type, tuple[str, str]]:
        return UnreadablePhotoError, (str(self), self.code)
