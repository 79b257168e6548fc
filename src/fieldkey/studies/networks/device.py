"""Where a network trains, and in which precision."""

import os
from dataclasses import dataclass

import torch

from fieldkey.errors import FieldkeyError
from fieldkey.runtime.runners import cpu_has_bf16

DEVICE_VARIABLE = "FIELDKEY_DEVICE"


@dataclass(frozen=True)
class Device:
    kind: str
    bf16: bool

    def __str__(self) -> str:
        return f"PyTorch on {self.kind}{', bf16' if self.bf16 else ''}"

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.kind if self.bf16 else "cpu", torch.bfloat16, enabled=self.bf16)


def choose_device() -> Device:
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    usable = [kind for kind in present if present[kind]]
    kind = os.environ.get(DEVICE_VARIABLE, "").lower() or usable[0]
    if kind not in usable:
        raise FieldkeyError(f"{DEVICE_VARIABLE} is {kind!r}. Unset it, or use {' or '.join(usable)}.")
    if kind == "cuda":
        torch.backends.cudnn.deterministic = True
        return Device(kind, torch.cuda.is_bf16_supported(including_emulation=False))
    return Device(kind, kind == "cpu" and cpu_has_bf16())
