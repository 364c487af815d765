"""Where torch computes, and in which precision."""

import re
from functools import cache
from pathlib import Path

import torch

from sonoscene.errors import InputError, require


def open_device(name: str) -> tuple[torch.device, torch.dtype]:
    """The device that `name` means, and the fastest float type that it has in hardware."""
    match = re.fullmatch(r"auto|cpu|cuda(?::([0-9]+))?", name)
    if match is None:
        raise InputError(f"--device must be auto, cpu, cuda or cuda:N, not '{name}'")
    gpus = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name in ("auto", "cpu") and not gpus:
        device, native = torch.device("cpu"), cpu_has_bfloat16()
    else:
        index = int(match[1] or 0)
        require(index < gpus, f"--device {name}: torch finds {gpus} CUDA devices; try --device cpu")
        device = torch.device("cuda", index)
        native = torch.cuda.get_device_capability(device) >= (8, 0)
    return device, torch.bfloat16 if native else torch.float32


@cache
def cpu_has_bfloat16() -> bool:
    """Without the instructions, torch emulates bfloat16 at a fraction of float32's speed."""
    listing = Path("/proc/cpuinfo")
    flags = listing.read_text().split() if listing.exists() else []
    return torch.backends.mkldnn.is_available() and "avx512_bf16" in flags
