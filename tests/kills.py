#!/usr/bin/env python3
"""Kill a recipe at random moments, resume it each time, and compare with an unbroken run."""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

from support import ENVIRONMENT, command, write_corpus


def outputs(work):
    names = ("*/*/model.safetensors", "*/*/decode/scores.ark", "*/*/decode/utt2pred", "results.tsv")
    paths = [path for name in names for path in work.glob(f"exp/{name}")]
    return {path.relative_to(work): path.read_bytes() for path in paths}


def finishes(line, seconds):
    """Run the line, and kill all of its processes if it is not done in time."""
    process = subprocess.Popen(
        line,
        env=ENVIRONMENT,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    try:
        errors = process.communicate(timeout=seconds)[1]
    except subprocess.TimeoutExpired:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.communicate()
        return False
    assert process.returncode == 0, errors.decode()
    return True


def kill_and_resume(folder, kills, seed):
    """The number of kills, after all of which the results were those of an unbroken run."""
    corpus, rng = write_corpus(folder / "corpus", channels=4, seconds=24), random.Random(seed)
    options = [
        "--corpus",
        corpus,
        "--layout=ambix",
        "--segment-seconds=4",
        "--systems=all_gmm amfb_tdnn best",
    ]
    started, killed = time.monotonic(), 0
    finishes(command("egs/custom/run.sh", *options, "--work-dir", folder / "unbroken"), None)
    seconds, expected = time.monotonic() - started, outputs(folder / "unbroken")
    for number in count():
        if killed >= kills:
            return killed
        line = command("egs/custom/run.sh", *options, "--work-dir", folder / str(number))
        # The moments grow later, so that a run of many short tries still ends.
        tries = next(n for n in count() if finishes(line, rng.uniform(0, seconds * (n + 6) / 40)))
        killed += tries
        assert outputs(folder / str(number)) == expected
        print(f"{tries} kills, then the same {len(expected)} files as an unbroken run")
    return killed


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    with tempfile.TemporaryDirectory() as scratch:
        kill_and_resume(Path(scratch), **vars(parser.parse_args()))
