"""Reading text, and writing so that a kill or a full disk leaves nothing half-written."""

import fcntl
import hashlib
import json
import logging
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from sonoscene.errors import InputError, require

PACKAGE = Path(__file__).resolve().parent
# conf/, steps/ and the rest lie inside an installed package, and around it in a checkout.
RECIPES = PACKAGE / "recipes" if (PACKAGE / "recipes").is_dir() else PACKAGE.parents[2]
MAX_TEXT_BYTES = 256 * 2**20
MARKER = ".sonoscene"

log = logging.getLogger(__name__)


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text, without a byte-order mark and with "\\n" at the ends of its lines."""
    require(path.is_file(), f"{path}: no such file")
    require(path.stat().st_size <= limit, f"{path}: larger than the limit of {limit >> 20} MB")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    require(isinstance(content, dict), f"{path}: expected a JSON object")
    return content


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is whole."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a full disk names no file by itself
        raise
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    content = text.encode()
    if not (path.is_file() and path.read_bytes() == content):
        with replacing(path) as file:
            file.write(content)


def write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=2, ensure_ascii=False) + "\n")


@contextmanager
def claim(directory: Path, names: Iterable[str]) -> Iterator[None]:
    """Hold an output directory, in which we will write or delete `names`.

    Those must not exist, unless we made the directory. A second writer waits for the first.
    """
    marker = directory / MARKER
    if not marker.exists():
        theirs = [name for name in names if os.path.lexists(directory / name)]
        require(
            not theirs or marker.exists(),
            f"{directory} holds {', '.join(theirs)}, which Sonoscene did not make and will not "
            "overwrite; choose another directory",
        )
        directory.mkdir(parents=True, exist_ok=True)
    with marker.open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("waiting for another run that is using %s", directory)
            fcntl.flock(lock, fcntl.LOCK_EX)
        for leftover in directory.glob(".*.partial"):
            leftover.unlink()
        yield


def digest(*parts: object) -> str:
    """A name for everything that an output depends on."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def identity(path: Path) -> tuple[str, int, int, int]:
    """What changes with a file's content, but not when a folder above it moves."""
    status = path.stat()
    return path.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@cache
def code_digest(*patterns: str) -> str:
    """A digest of library files, so that editing a method redoes what the method made."""
    paths = sorted(path for pattern in patterns for path in PACKAGE.glob(pattern))
    return digest([path.read_text(encoding="utf-8") for path in paths])
