"""Output directories: one writer at a time, who replaces only files that Sonoscene made."""

import fcntl
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from sonoscene.errors import require
from sonoscene.text import read_text
from sonoscene.writing import remove_partials

MARKER = ".sonoscene"  # lists the files that are ours, and serves as the lock

log = logging.getLogger(__name__)


def owned_files(directory: Path) -> list[str]:
    marker = directory / MARKER
    lines = read_text(marker).split("\n") if marker.exists() else []
    return [name for name in lines if name]


@contextmanager
def claim(directory: Path, names: Iterable[str]) -> Iterator[None]:
    """Lock a directory in which we will write or delete `names`. A second writer waits."""
    names = list(names)
    present = [name for name in names if os.path.lexists(directory / name)]
    ours = set(owned_files(directory))
    theirs = [name for name in present if name not in ours]
    require(
        not theirs,
        f"{directory} holds {', '.join(theirs)}, which Sonoscene did not make and will not "
        "overwrite; choose another directory",
    )
    directory.mkdir(parents=True, exist_ok=True)
    with (directory / MARKER).open("ab", buffering=0) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("waiting for another run that is using %s", directory)
            fcntl.flock(lock, fcntl.LOCK_EX)
        lock.write("".join(f"\n{name}" for name in names if name not in ours).encode())
        remove_partials(directory)
        yield


def discard(directory: Path, names: Iterable[str] | None = None) -> None:
    """Delete those of `names` that we made, or all the files that we made. Folders stay."""
    ours = set(owned_files(directory))
    for name in ours if names is None else ours.intersection(names):
        if not (directory / name).is_dir():
            (directory / name).unlink(missing_ok=True)
