"""Reading text, and writing so that a kill or a full disk leaves nothing half-written."""

import fcntl
import hashlib
import json
import logging
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

from sonoscene.errors import InputError, require

PACKAGE = Path(__file__).resolve().parent
# conf/, steps/ and the rest lie inside an installed package, and around it in a checkout.
RECIPES = PACKAGE / "recipes" if (PACKAGE / "recipes").is_dir() else PACKAGE.parents[2]
# path.sh names the copy in use, which `sonoscene init` may have laid out and the user edited.
ROOT = Path(os.environ.get("SONOSCENE_ROOT") or RECIPES)
MAX_TEXT_BYTES = 256 * 2**20
MARKER = ".sonoscene"
METHOD_IMPORT = r"from (sonoscene\.(?:features|models)\S*) import (.+)"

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


def holds(path: Path, text: str | None) -> bool:
    """Whether the file has just this text or, for None, is absent."""
    return (path.read_bytes() if path.exists() else None) == (
        text if text is None else text.encode()
    )


def write_text(path: Path, text: str) -> None:
    if not holds(path, text):
        with replacing(path) as file:
            file.write(text.encode())


def write_together(directory: Path, texts: Mapping[str, str | None]) -> None:
    """Write files, or delete those given as None, so that old and new are never side by side.

    The last is missing until all are whole.
    """
    if not all(holds(directory / name, text) for name, text in texts.items()):
        for name in reversed(list(texts)):
            (directory / name).unlink(missing_ok=True)
        for name, text in texts.items():
            if text is not None:
                write_text(directory / name, text)


def json_text(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def write_json(path: Path, content: object) -> None:
    write_text(path, json_text(content))


@contextmanager
def claim(directory: Path, names: Iterable[str]) -> Iterator[None]:
    """Hold an output directory, in which we will write or delete `names`.

    Those must not exist, unless we made them: the marker file lists ours. A second writer waits.
    """
    marker, names = directory / MARKER, list(names)
    present = [name for name in names if os.path.lexists(directory / name)]
    ours = made_in(directory)
    theirs = [name for name in present if name not in ours]
    require(
        not theirs,
        f"{directory} holds {', '.join(theirs)}, which Sonoscene did not make and will not "
        "overwrite; choose another directory",
    )
    directory.mkdir(parents=True, exist_ok=True)
    with marker.open("ab", buffering=0) as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("waiting for another run that is using %s", directory)
            fcntl.flock(lock, fcntl.LOCK_EX)
        lock.write("".join(f"\n{name}" for name in names if name not in ours).encode())
        remove_partials(directory)
        yield


def discard(directory: Path, names: Iterable[str]) -> None:
    """Delete those of `names` that we made."""
    for name in set(names) & set(made_in(directory)):
        (directory / name).unlink(missing_ok=True)


def made_in(directory: Path) -> list[str]:
    return read_text(directory / MARKER).split("\n") if (directory / MARKER).exists() else []


def remove_partials(directory: Path) -> None:
    """Delete what `replacing` left when it was killed."""
    for path in directory.glob(".*.partial"):
        if re.fullmatch(r"\..+\.\d+\.partial", path.name):
            path.unlink()


def digest(*parts: object) -> str:
    """A name for everything that an output depends on."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def is_current(directory: Path, names: Sequence[str], fingerprint: str) -> bool:
    """Whether all of an output's files are there, and the last, a JSON record, has this digest."""
    whole = all((directory / name).is_file() for name in names)
    return whole and read_json(directory / names[-1]).get("fingerprint") == fingerprint


def identity(path: Path) -> tuple[object, ...]:
    """What changes with a file's content, but not when a folder above it moves."""
    status = path.stat()
    return path.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def identities(words: Iterable[object]) -> list[object]:
    """The identities of the files, and of the files in the folders, that any words name."""
    paths = [Path(word) for word in map(str, words) if os.path.exists(word)]
    inside = [file for path in paths for file in (path.iterdir() if path.is_dir() else [path])]
    return [identity(file) for file in sorted(inside) if file.is_file()]


@cache
def code_digest(module: str) -> str:
    """A digest of a method's module and those it imports, so that editing them redoes its work."""
    texts, waiting = dict[str, str](), [module]
    while waiting:
        path = PACKAGE.parent / f"{(name := waiting.pop()).replace('.', '/')}.py"
        if name not in texts and path.is_file():
            texts[name] = path.read_text(encoding="utf-8")
            for source, names in re.findall(METHOD_IMPORT, texts[name]):
                waiting += [source, *(f"{source}.{one.strip()}" for one in names.split(","))]
    return digest(texts)
