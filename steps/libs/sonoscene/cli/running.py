"""Running a script: its messages, its exit status, and one thread per job."""

import importlib
import logging
import os
import signal
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import numpy as np
from threadpoolctl import threadpool_limits

from sonoscene.errors import InputError, require
from sonoscene.extras import MissingExtra
from sonoscene.paths import RECIPES

ONE_THREAD = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
QUIET = {"TRANSFORMERS_VERBOSITY": "error", "HF_HUB_DISABLE_PROGRESS_BARS": "1"}

Main = Callable[[], int | None]


def complain(error: object) -> None:
    if isinstance(error, OSError) and error.filename:
        error = f"{error.filename}: {error.strerror}"
    print(f"{Path(sys.argv[0]).name}: error: {error}", file=sys.stderr)


def run(main: Main) -> NoReturn:
    set_up_process()
    try:
        status = run_installing_extras(main)
        sys.stdout.flush()
        sys.exit(status)
    except BrokenPipeError:
        os._exit(128 + signal.SIGPIPE)
    except (InputError, OSError) as error:
        complain(error)
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(130)


def set_up_process() -> None:
    """What a script may do to its own process, and the library must not do to a host's."""
    # Parallel work is done by jobs, so results never depend on the number of cores.
    os.environ.update(dict.fromkeys(ONE_THREAD, "1"))
    threadpool_limits(1)
    for name, value in QUIET.items():
        os.environ.setdefault(name, value)
    # Once it has freed a block this large, glibc keeps smaller ones for reuse. Otherwise it gives
    # each block of audio back, and faulting it in again takes a quarter of a feature's time.
    np.empty(30 * 2**20, np.uint8)
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter(f"{Path(sys.argv[0]).name}: %(message)s"))
    for name in ("sonoscene", "__main__"):
        logging.getLogger(name).handlers = [handler]
        logging.getLogger(name).setLevel(logging.INFO)
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, interrupt)


def run_installing_extras(main: Main) -> int | None:
    """A checkout's .venv gets heavy packages on first need. No other environment is touched."""
    ours = Path(sys.prefix).resolve() == (RECIPES / ".venv").resolve()
    installed = set()
    while True:
        try:
            return main()
        except MissingExtra as missing:
            if not ours or missing.extra in installed:
                raise
            installed.add(missing.extra)
            setup = [sys.executable, str(RECIPES / "utils/setup_venv.py"), missing.extra]
            require(subprocess.call(setup) == 0, str(missing))
            importlib.invalidate_caches()


def interrupt(*_: object) -> NoReturn:
    """Unwind once: a second signal must not cut the cleaning up short."""
    for ending in (signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda *_: None)
    raise KeyboardInterrupt
