"""Fetching files, so that a cut costs nothing and a damaged file is never used."""

import hashlib
import logging
import os
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

from sonoscene.errors import InputError, require
from sonoscene.ownership import claim
from sonoscene.progress import BYTES, progress
from sonoscene.version import __version__

# The seconds before each further attempt, while attempts bring nothing.
WAITS = (1, 2, 4, 8, 15, 30, 60, 120, 240, 300, 300, 300, 300, 300)
UNREACHED_WAITS = 3  # where the site has never answered, as on a machine without a network
MAX_RETRY_AFTER = 3600
TIMEOUT_SECONDS = 60
REFUSALS = (401, 403, 404, 410)

log = logging.getLogger(__name__)


class RemoteFile(NamedTuple):
    url: str
    size: int
    checksum: str
    algorithm: str = "md5"

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def is_at(self, path: Path) -> bool:
        if size_of(path) != self.size:
            return False
        hashed = hashlib.new(self.algorithm, usedforsecurity=False)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: hashed).hexdigest() == self.checksum


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def fetch_rest(wanted: RemoteFile, partial: Path) -> object:
    """Add to a partial file, and return what stopped that."""
    import http.client  # these are slow to import
    import urllib.request

    headers = {"Range": f"bytes={size_of(partial)}-", "User-Agent": f"Sonoscene/{__version__}"}
    request = urllib.request.Request(wanted.url, headers=headers)
    try:
        with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
            resumed = response.status == http.HTTPStatus.PARTIAL_CONTENT
            with (
                partial.open("ab" if resumed else "wb") as file,
                progress(wanted.name, wanted.size, initial=file.tell(), **BYTES) as bar,
            ):
                while file.tell() <= wanted.size and (block := response.read1(2**20)):
                    bar.update(file.write(block))
    except (OSError, http.client.HTTPException) as error:
        return error
    return "the connection ended early"


def retry_after(cause: object) -> float:
    """The seconds that a refusal asks for, as a number or as a date."""
    import email.utils  # slow to import

    text = (getattr(cause, "headers", None) or {}).get("Retry-After", "").strip()
    if date := email.utils.parsedate_tz(text):
        return email.utils.mktime_tz(date) - time.time()
    return float(text) if text.isdecimal() else 0


def fetch(wanted: RemoteFile, path: Path) -> None:
    partial, failures, reached = path.with_name(f"{path.name}.part"), 0, False
    furthest = size_of(partial)
    log.info("downloading %s (%.1f MB)", wanted.url, wanted.size / 1e6)
    while size_of(partial) < wanted.size:
        cause = fetch_rest(wanted, partial)
        reached = reached or hasattr(cause, "code") or size_of(partial) > furthest
        if size_of(partial) > furthest:
            failures, furthest = 0, size_of(partial)
            continue
        patience = len(WAITS) if reached else UNREACHED_WAITS
        require(
            failures < patience and getattr(cause, "code", None) not in REFUSALS,
            f"{wanted.url}: {cause}. Run the same command again to resume, or fetch the file "
            f"yourself and put it in {path.parent}",
        )
        seconds = max(WAITS[failures], min(retry_after(cause), MAX_RETRY_AFTER))
        log.info("%s: %s; trying again in %.0f s", wanted.name, cause, seconds)
        time.sleep(seconds)
        failures += 1
    if not wanted.is_at(partial):
        partial.unlink()
        raise InputError(f"{wanted.url}: the download's checksum is wrong; run the command again")
    partial.replace(path)


def weights_folder() -> Path:
    caches = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SONOSCENE_WEIGHTS") or caches / "sonoscene").absolute()


def find_weights(wanted: RemoteFile) -> Path:
    """Pretrained weights, which are downloaded the first time."""
    return fetch_once(wanted, weights_folder() / wanted.name)


@cache
def fetch_once(wanted: RemoteFile, path: Path) -> Path:
    if not path.exists():
        with claim(path.parent, []):
            if not path.exists():  # another run may have fetched it meanwhile
                fetch(wanted, path)
    require(
        wanted.is_at(path),
        f"{path}: is not the published file, whose {wanted.algorithm} is {wanted.checksum}; delete "
        "it to have it downloaded again",
    )
    return path
