"""Whether a key can run without fieldkey."""

from fieldkey.backbones.preprocessing import Leaf
from fieldkey.errors import FieldkeyError
from fieldkey.key import self_check
from fieldkey.key.key import Key
from fieldkey.runtime.runners import OnnxRunner


def require_portable(key: Key) -> None:
    if isinstance(steps := key.manifest.preprocessing, Leaf):
        raise FieldkeyError(
            f"{key.name} ({key.manifest.provenance.method}) reads {steps.extractor.upper()} descriptors, which ONNX "
            "cannot compute, so it cannot be exported this way. Use `fieldkey serve`, or train with another method."
        )


def check_exported(key: Key, model: bytes, drawings: dict[str, bytes]) -> None:
    """Run what was written, on the runtime that its users will have, against the key's stored samples."""
    runner = OnnxRunner(model)
    for check in key.manifest.checks:
        if not self_check.passes(check, runner(key.manifest.preprocessing.prepare(key.decode(drawings[check.file])))):
            raise FieldkeyError(f"The export does not give what {key.name} stored for {check.file}, and was not kept.")
