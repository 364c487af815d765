"""Timing commands side by side, on the same cores."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from sonoscene.cli.running import ONE_THREAD
from support import KALDI_BIN, ROOT

PEERS = [sys.executable, Path(__file__).with_name("peers.py")]
# A small parent, as a child's peak memory starts from that of the process that forks it.
STOPWATCH = """import os, resource, subprocess, sys, time
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-int(sys.argv[1]):])
started = time.perf_counter()
subprocess.run(sys.argv[2:], check=True, stdout=subprocess.DEVNULL)
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Side(NamedTuple):
    """A program's command for the large job, and for one that is nearly all start-up."""

    large: list
    small: list
    units: int = 1  # how many more units of work the large job has


class Bench:
    def __init__(self, folder, args):
        self.folder, self.args, self.out = folder, args, folder / "out"
        self.with_kaldi, self.notes = KALDI_BIN.is_dir(), []

    def step(self, name, *arguments):
        return [sys.executable, ROOT / f"steps/{name}.py", *arguments]

    def ours(self, name, *arguments, cores=None):
        return self.step(name, f"--nj={cores or self.args.cores}", *arguments, self.out)

    def measure(self, line, cores):
        """Seconds and peak megabytes."""
        shutil.rmtree(self.out, ignore_errors=True)
        environment = os.environ | dict.fromkeys(ONE_THREAD, str(cores))
        timed = [sys.executable, "-c", STOPWATCH, str(cores), *map(str, line)]
        done = subprocess.run(timed, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        seconds, peak = map(float, done.stdout.split())
        return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)

    def compare(self, title, **sides):
        """Print a row for each side, ours first. The sides take turns, and the best try counts."""
        sides = {name: side for name, side in sides.items() if name != "Kaldi" or self.with_kaldi}
        tries = [
            [[self.measure(line, self.args.cores) for line in side[:2]] for side in sides.values()]
            for _ in range(self.args.repeats)
        ]
        for number, (name, side) in enumerate(sides.items()):
            (large, peak), (small, _) = (min(one[number][size] for one in tries) for size in (0, 1))
            work = (large - small) / side.units
            if number == 0:
                our_work, our_large = work, large
            whole = f"{large / our_large:.1f}x" if side.units == 1 else ""
            ratios = [f"{work / our_work:.1f}x", whole] if number else ["", ""]
            cells = [
                "" if number else title,
                name,
                f"{work:.3g}",
                f"{small:.2f}",
                f"{peak:.0f}",
                *ratios,
            ]
            print("|", " | ".join(cells), "|", flush=True)

    def best_time(self, line, cores):
        return min(self.measure(line, cores)[0] for _ in range(self.args.repeats))
