"""Writing so that a kill or a full disk leaves nothing half-written."""

import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from sonoscene.text import json_text


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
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


def remove_partials(directory: Path) -> None:
    """Delete what `atomic_write` left when it was killed."""
    for path in directory.glob(".*.partial"):
        if re.fullmatch(r"\..+\.\d+\.partial", path.name):
            path.unlink()


def has_content(path: Path, text: str | None) -> bool:
    """Whether the file has just this text or, for None, is absent."""
    if text is None:
        return not path.exists()
    return path.exists() and path.read_bytes() == text.encode()


def write_text(path: Path, text: str) -> None:
    if not has_content(path, text):
        with atomic_write(path) as file:
            file.write(text.encode())


def write_json(path: Path, content: object) -> None:
    write_text(path, json_text(content))


def write_together(directory: Path, texts: Mapping[str, str | None]) -> None:
    """Write files, or delete those given as None, so that old and new are never side by side.

    The last is missing until all are whole.
    """
    if all(has_content(directory / name, text) for name, text in texts.items()):
        return
    for name in reversed(list(texts)):
        (directory / name).unlink(missing_ok=True)
    for name, text in texts.items():
        if text is not None:
            write_text(directory / name, text)
