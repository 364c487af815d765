"""This machine's NVIDIA cards, found without opening them: that would break forked jobs."""

import os
import shutil
import subprocess
import sys
from functools import cache
from itertools import takewhile

from sonoscene.errors import require
from sonoscene.pipeline.jobs import job_environment

VISIBLE = "CUDA_VISIBLE_DEVICES"
PROBE = "from sonoscene.device import open_device; print(open_device('auto')[0])"


def visible_cards() -> list[str]:
    if VISIBLE in os.environ:
        names = map(str.strip, os.environ[VISIBLE].split(","))
        return list(takewhile(lambda name: name not in ("", "-1", "NoDevFiles"), names))
    if not shutil.which("nvidia-smi"):
        return []
    listing = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout
    count = sum(line.startswith("GPU ") for line in listing.splitlines())
    return list(map(str, range(count)))


def card_groups(size: int) -> list[str]:
    """Values of CUDA_VISIBLE_DEVICES with `size` cards each, and no card in two."""
    cards = visible_cards() if size else []
    require(not 0 < len(cards) < size, f"--gpu {size}: this machine has {len(cards)} GPU(s)")
    return [",".join(group) for group in zip(*[iter(cards)] * size)]


@cache
def torch_can_use_a_card() -> bool:
    """A build of torch may be for the CPU alone, or lack the kernels for an old card."""
    if not visible_cards():
        return False
    environment = os.environ | job_environment()
    asked = subprocess.run([sys.executable, "-c", PROBE], stdout=subprocess.PIPE, env=environment)
    return b"cuda" in asked.stdout
