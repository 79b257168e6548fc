"""Train the finder on drawn scenes, and save it as ONNX: python -m finder_training FOLDER."""

import argparse
import math
import os
import time
from itertools import pairwise
from pathlib import Path

import cv2
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.utils.data import DataLoader, Dataset

from finder_training.paint import SIDE
from finder_training.scenes import draw_scene

_WIDTHS = (16, 32, 56, 80, 96)  # at a half of the picture's size, a quarter, and so on
_BATCH, _FRESH, _KEPT = 64, 8, 40_000  # scenes: in a step, newly drawn for it, and kept to choose from


def _layer(before: int, after: int, kernel: int = 3, stride: int = 1) -> nn.Module:
    convolution = nn.Conv2d(before, after, kernel, stride, (kernel - 1) // 2, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(after), nn.ReLU())


class Finder(nn.Module):
    """Map RGB pixels to the logits of seeds, their cores, heaps, and seeds too small to read. It is a U-Net."""

    def __init__(self) -> None:
        super().__init__()
        self.down = nn.ModuleList(
            nn.Sequential(_layer(before, after, 4 if before == 3 else 3, 2), _layer(after, after))
            for before, after in pairwise((3, *_WIDTHS))
        )
        self.narrow = nn.ModuleList(_layer(wide, narrow, 1) for narrow, wide in pairwise(_WIDTHS))
        self.up = nn.ModuleList(
            nn.Sequential(*(_layer(width, width) for _ in range(2 if level in (1, 2) else 1)))
            for level, width in enumerate(_WIDTHS[:-1])
        )
        self.head = nn.Sequential(nn.Conv2d(_WIDTHS[0], 16, 3, padding=1), nn.PixelShuffle(2))

    def forward(self, pixels: Tensor) -> Tensor:
        """Take [pictures, rows, columns, 3] from 0 to 255, with sides that are multiples of 32."""
        value = torch.log(pixels.permute(0, 3, 1, 2).float() + 20) * 1.5 - 7
        skips = []
        for down in self.down:
            skips.append(value := down(value))
        for level in reversed(range(len(self.up))):
            coarse = functional.interpolate(self.narrow[level](value), scale_factor=2.0)
            value = self.up[level](skips[level] + coarse)
        return self.head(value)


class _Scenes(Dataset[Tensor]):
    def __init__(self, seed: int) -> None:
        self.seed = seed

    def __len__(self) -> int:
        return 10**8

    def __getitem__(self, number: int) -> Tensor:
        return torch.from_numpy(draw_scene(self.seed, number))


def _varied(scenes: Tensor, step: int) -> tuple[Tensor, Tensor]:
    """Turn the scenes, and vary their exposure and colours, since each is used several times."""
    scenes = scenes.transpose(1, 2) if step & 1 else scenes
    scenes = scenes.flip([axis for axis in (1, 2) if step >> axis & 1]).float() / 255

    def random(channels: int = 1) -> Tensor:
        return torch.randn(len(scenes), 1, 1, channels, device=scenes.device)

    pixels = scenes[..., :3]
    pixels = torch.where(random() > 1, pixels.flip(3), pixels)
    pixels = torch.lerp(pixels.mean(3, keepdim=True), pixels, (1 + 0.3 * random()).clamp(0, 1.4)).clamp(1e-4)
    pixels = pixels ** torch.exp(0.18 * random()) * torch.exp(0.2 * random() + 0.05 * random(3) - 0.05)
    return (pixels.clamp(0, 1) * 255).round().contiguous(), scenes[..., 3:].permute(0, 3, 1, 2)


def _losses(logits: Tensor, targets: Tensor) -> Tensor:
    errors = functional.binary_cross_entropy_with_logits(logits.float(), targets[:, :4], reduction="none")
    # A false seed on print or dirt covers few pixels, but spoils a count as much as a missed one.
    false = logits[:, 1].detach().float().sigmoid() * (targets[:, 0] == 0)
    counted = 5 * targets[:, 4] * (1 + 3 * false)
    parts = errors[:, 0] * counted, 2 * errors[:, 1] * counted, errors[:, 2] * (0.7 + targets[:, 2]), 0.5 * errors[:, 3]
    return torch.stack([part.mean() for part in parts])


def train(network: Finder, minutes: float, seed: int, rate: float) -> None:
    """Train for a fixed time, on a GPU, while the processor's cores draw scenes."""
    network.to("cuda", memory_format=torch.channels_last).train()
    optimiser = torch.optim.AdamW(network.parameters(), rate, weight_decay=0.03, fused=True)
    kept = torch.empty((_KEPT, SIDE, SIDE, 8), dtype=torch.uint8, device="cuda")
    scenes = DataLoader(_Scenes(seed), _FRESH, num_workers=max(1, (os.cpu_count() or 2) - 1), prefetch_factor=4)
    start, step = time.monotonic(), 0
    for turn, fresh in enumerate(scenes):
        done = (time.monotonic() - start) / 60 / minutes
        if done >= 1:
            break
        kept[turn * _FRESH % _KEPT :][:_FRESH] = fresh.cuda()
        for _ in range(3):
            optimiser.param_groups[0]["lr"] = rate * min(1, (step + 1) / 200) * (1 + math.cos(math.pi * done)) / 2
            chosen = torch.randint(min(_KEPT, (turn + 1) * _FRESH), (_BATCH,), device="cuda")
            pixels, targets = _varied(kept[chosen], step)
            with torch.autocast("cuda", torch.bfloat16):
                logits = network(pixels)
            losses = _losses(logits, targets)
            optimiser.zero_grad()
            losses.sum().backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            step += 1
        if turn % 500 == 0:
            print(f"{done:.0%}: step {step}, losses {[round(loss, 4) for loss in losses.tolist()]}", flush=True)
    print(f"Trained for {step} steps, on {turn * _FRESH} scenes.")


def main() -> None:
    """Read the options, train, and write finder.pt and finder.onnx."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--minutes", type=float, default=8)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rate", type=float, default=4e-3, help="the highest learning rate")
    parser.add_argument("--start", type=Path, help="an earlier finder.pt to go on from")
    options = parser.parse_args()
    cv2.setNumThreads(0)
    torch.manual_seed(options.seed)
    torch.backends.cudnn.benchmark = True
    network = Finder()
    if options.start:
        network.load_state_dict(torch.load(options.start))
    if options.minutes:
        train(network, options.minutes, options.seed, options.rate)
    options.folder.mkdir(parents=True, exist_ok=True)
    network.to("cpu", memory_format=torch.contiguous_format).eval()
    torch.save(network.state_dict(), options.folder / "finder.pt")
    torch.onnx.export(
        network,
        (torch.zeros((1, 64, 64, 3), dtype=torch.uint8),),
        options.folder / "finder.onnx",
        input_names=["pixels"],
        output_names=["logits"],
        dynamic_axes={"pixels": {1: "rows", 2: "columns"}, "logits": {2: "rows", 3: "columns"}},
        opset_version=17,
        dynamo=False,
    )


if __name__ == "__main__":
    main()
