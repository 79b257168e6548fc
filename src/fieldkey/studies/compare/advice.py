"""Word a method's failure for `compare`. The methods' own messages advise on the options of `train`."""

import re

from fieldkey.errors import FieldkeyError
from fieldkey.studies.compare.protocols import Variant

# Any option but those that `compare` takes as a method's message means them. Its --weights is never one file.
_REFUSED = re.compile(r"(?<![^\s`(])--(?!(?:minutes|test|classes|seed|specimen-pattern|weights(?! FILE))\b)(?=[a-z])")


def reason_for(error: Exception, variant: Variant) -> str:
    """Say why a method failed. Advice that `compare` would refuse gives way to advice that works."""
    if not isinstance(error, FieldkeyError):
        return f"{type(error).__name__}: {error}"
    message = str(error)
    if not (refused := _REFUSED.search(message)):
        return message
    sentence_ends = [match.end() for match in re.finditer(r"\.(?= |$)", message)] or [len(message)]
    end = max((end for end in sentence_ends if end <= refused.start()), default=sentence_ends[0])
    cause = _REFUSED.sub("", message[:end])
    if "--weights" in message[end:]:
        return (
            f"{cause} Put timm's weights in a folder as {variant.weights_name}.safetensors, and pass --weights FOLDER."
        )
    return f"{cause} A comparison cannot change that setting: use `fieldkey train --method {variant.method}`."
