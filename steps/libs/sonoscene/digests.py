"""Digests of settings and of files' contents, by which stale work is found."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from pathlib import Path

import xxhash

from sonoscene.progress import in_threads


def digest(*parts: object) -> str:
    """A name for everything that an output depends on."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:24]


def file_digest(path: Path) -> str:
    """A digest of the content, with a hash that keeps up with any disk."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def file_status(path: Path) -> str:
    """Changes whenever the content does, and also with a touch or a copy."""
    status = path.stat()
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


class FileDigests:
    """The digests of many files. Those whose status is in `known` are not read again."""

    def __init__(self, paths: Iterable[Path], known: Mapping[str, str], workers: int) -> None:
        self.statuses = {path: f"{path.name}:{file_status(path)}" for path in paths}
        self.sizes = {path: int(status.split(":")[-3]) for path, status in self.statuses.items()}
        unread = [path for path, status in self.statuses.items() if status not in known]
        fresh = dict(zip(unread, in_threads(file_digest, unread, workers, "reading audio")))
        self.by_status = {
            status: fresh.get(path) or known[status] for path, status in self.statuses.items()
        }

    def __getitem__(self, path: Path) -> str:
        return self.by_status[self.statuses[path]]
