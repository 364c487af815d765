#!/usr/bin/env python3
"""Run a recipe on a simulated corpus of the real size, and print what each stage takes.

Further options go to the recipe.
"""

import argparse
import os
from pathlib import Path

from support import peak_megabytes

SIZES = {
    "eigenscape": ["--demo-locations=8", "--demo-seconds=600"],
    "dcase16": ["--demo-locations=13", "--demo-seconds=180"],
    "tau": ["--demo-locations=50", "--demo-seconds=460"],
}
STAGES = ["simulate", "data", "features", "train", "decode", "report"]


def gigabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


def clocks():
    times = os.times()
    return times.elapsed, times.children_user + times.children_system


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=SIZES)
    parser.add_argument("work_dir", type=Path)
    args, options = parser.parse_known_args()
    line = [f"egs/{args.recipe}/run.sh", "--demo", *SIZES[args.recipe], *options]
    line += ["--work-dir", args.work_dir]
    runs = {name: [f"--stage={n}", f"--stop-stage={n}"] for n, name in enumerate(STAGES)}
    print("| stage | time, s | processor time, s | largest process, MB | disk so far, GB |")
    print("|---" * 5 + "|")
    for name, stages in (runs | {"all again, unchanged": []}).items():
        started = clocks()
        peak = peak_megabytes(*line, *stages)
        wall, busy = (now - then for now, then in zip(clocks(), started))
        disk = gigabytes(args.work_dir)
        print(f"| {name} | {wall:.0f} | {busy:.0f} | {peak:.0f} | {disk:.1f} |", flush=True)


if __name__ == "__main__":
    main()
