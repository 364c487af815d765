"""Time each step through its script, beside its peers, on the same input and the same cores."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from field import Field
from papers import Papers


def main():
    steps = [*Papers.steps, *Field.steps]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", nargs="+", choices=steps, default=steps)
    parser.add_argument("--minutes", type=int, default=60, help="of audio (default: 60)")
    parser.add_argument("--cores", type=int, default=1, help="for each side (default: 1)")
    parser.add_argument("--repeats", type=int, default=2, help="the best counts (default: 2)")
    args = parser.parse_args()
    print("| step | program | work, s | start-up, s | peak, MB | our lead | with start-up |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        benches = [Papers(Path(folder), args)]
        if os.environ.get("SONOSCENE_TEST_DATA"):
            benches.append(Field(Path(folder), args, Path(os.environ["SONOSCENE_TEST_DATA"])))
        elif skipped := [step for step in args.steps if step in Field.steps]:
            print(f"SONOSCENE_TEST_DATA is not set: skipping {', '.join(skipped)}", file=sys.stderr)
        for bench in benches:
            for step in filter(args.steps.__contains__, bench.steps):
                getattr(bench, step)()
    print("", *(f"- {note}" for bench in benches for note in bench.notes), sep="\n")


if __name__ == "__main__":
    main()
