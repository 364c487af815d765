#!/usr/bin/env python3
"""Make .venv if it is not there, and install Sonoscene in it, with any extras that are named.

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
PYTHON = VENV / "bin/python3"


def pip_install(*arguments: str) -> bool:
    line = [str(PYTHON), "-m", "pip", "install", "--disable-pip-version-check", *arguments]
    return subprocess.call(line, stdout=sys.stderr) == 0


def install(extra: str = "") -> None:
    pins = ROOT / (f"requirements/{extra}.txt" if extra else "requirements.txt")
    # A moved checkout has another stamp, as the environment's scripts hold their paths.
    content = pins.read_bytes() + bytes(ROOT)
    stamp = VENV / f"installed-{hashlib.sha256(content).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing {pins} in {VENV}. This happens once.", file=sys.stderr)
    VENV.mkdir(exist_ok=True)
    with (VENV / ".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not extra:
            venv.create(VENV, symlinks=True, with_pip=True)
        if not pip_install("--only-binary=:all:", "-r", str(pins)):
            print("The pinned versions do not suit this system. Trying others.", file=sys.stderr)
        if not pip_install("--prefer-binary", "-e", f"{ROOT}[{extra}]" if extra else str(ROOT)):
            sys.exit("The installation failed. Run the command again, or set SONOSCENE_PYTHON.")
        stamp.touch()


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit(f"Sonoscene needs Python 3.11 or later, and python3 is {sys.version.split()[0]}")
    for name in ("", *sys.argv[1:]):
        install(name)
