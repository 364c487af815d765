#!/usr/bin/env python3
"""Make .venv if it is not there, and install the pinned requirements in each file given.

This runs before anything is installed, so it uses the standard library alone.
"""

import fcntl
import hashlib
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"


def install(requirements: Path) -> None:
    # A moved checkout has another stamp, as the environment's scripts hold their paths.
    content = requirements.read_bytes() + bytes(ROOT)
    stamp = VENV / f"installed-{hashlib.sha256(content).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing {requirements} in {VENV}. This happens once.", file=sys.stderr)
    VENV.mkdir(exist_ok=True)
    with (VENV / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        venv.create(VENV, symlinks=True, with_pip=True)
        pip = [str(VENV / "bin/python3"), "-m", "pip", "install", "--disable-pip-version-check"]
        if subprocess.call([*pip, "-r", str(requirements), "-e", str(ROOT)], stdout=sys.stderr):
            sys.exit("The installation failed. Run the command again, or set SONOSCENE_PYTHON.")
        stamp.touch()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Sonoscene needs Python 3.11 or later, and python3 is {sys.version.split()[0]}")
    for name in sys.argv[1:]:
        install(Path(name))
