#!/usr/bin/env python3
"""Run a recipe on a simulated corpus of the real size, and print what each stage takes."""

import argparse
import time
from pathlib import Path

from support import peak_megabytes

SIZES = {
    "eigenscape": ["--demo-locations=8", "--demo-seconds=600"],
    "dcase16": ["--demo-locations=13", "--demo-seconds=180"],
}
STAGES = ["simulate", "data", "features", "train", "decode", "report"]


def gigabytes(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", choices=SIZES)
    parser.add_argument("work_dir", type=Path)
    args = parser.parse_args()
    line = [f"egs/{args.recipe}/run.sh", "--demo", *SIZES[args.recipe], "--work-dir", args.work_dir]
    runs = {name: [f"--stage={n}", f"--stop-stage={n}"] for n, name in enumerate(STAGES)}
    print("| stage | time, s | largest process, MB | disk so far, GB |\n|---|---|---|---|")
    for name, options in (runs | {"all again, unchanged": []}).items():
        started = time.monotonic()
        peak = peak_megabytes(*line, *options)
        seconds = time.monotonic() - started
        print(
            f"| {name} | {seconds:.0f} | {peak:.0f} | {gigabytes(args.work_dir):.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
