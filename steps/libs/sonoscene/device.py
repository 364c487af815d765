"""Where torch computes, and in which precision."""

import logging
import re
from functools import cache
from pathlib import Path

import torch

from sonoscene.errors import InputError, require

log = logging.getLogger(__name__)


def open_device(name: str) -> tuple[torch.device, torch.dtype]:
    """The device that `name` means, and the fastest float type that it has in hardware."""
    index = choose_card(name)
    if index is None:
        device, native = torch.device("cpu"), cpu_has_bfloat16()
    else:
        device = torch.device("cuda", index)
        native = torch.cuda.get_device_capability(index) >= (8, 0)
    return device, torch.bfloat16 if native else torch.float32


@cache
def choose_card(name: str) -> int | None:
    match = re.fullmatch(r"auto|cpu|cuda(?::([0-9]+))?", name)
    if match is None:
        raise InputError(f"--device must be auto, cpu, cuda or cuda:N, not '{name}'")
    count = torch.cuda.device_count() if name != "cpu" and torch.cuda.is_available() else 0
    if name in ("auto", "cpu"):
        index = next(filter(has_kernels, range(count)), None)
        if count and index is None:
            log.warning("%s, so the CPU is used", describe_mismatch(0))
        return index
    index = int(match[1] or 0)
    require(index < count, f"--device {name}: torch finds {count} CUDA devices; try --device cpu")
    if not has_kernels(index):
        raise InputError(f"--device {name}: {describe_mismatch(index)}; try --device cpu")
    return index


def has_kernels(index: int) -> bool:
    """torch calls a card available even if it was built for none like it.

    Machine code (sm) serves later cards of its major version, and PTX (compute) all later ones.
    """
    card = torch.cuda.get_device_capability(index)
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    return not built or any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    )


def describe_mismatch(index: int) -> str:
    major, minor = torch.cuda.get_device_capability(index)
    return f"this build of torch has no kernels for a GPU of compute capability {major}.{minor}"


@cache
def cpu_has_bfloat16() -> bool:
    """Without the instructions, torch emulates bfloat16 at a fraction of float32's speed."""
    listing = Path("/proc/cpuinfo")
    flags = listing.read_text().split() if listing.exists() else []
    return torch.backends.mkldnn.is_available() and "avx512_bf16" in flags
