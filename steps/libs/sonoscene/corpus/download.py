"""Fetching and unpacking zips, so that a cut costs nothing and a damaged file is never used."""

import hashlib
import http.client
import logging
import os
import re
import shutil
import time
import urllib.error
import urllib.request
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from sonoscene.errors import InputError, error_context, require
from sonoscene.ownership import claim
from sonoscene.progress import progress
from sonoscene.writing import atomic_write, remove_partials

ATTEMPTS = 4  # in a row that bring nothing
TIMEOUT_SECONDS = 60
BYTES = {"unit": "B", "unit_scale": True, "bar_format": None}

log = logging.getLogger(__name__)


class Zip(NamedTuple):
    url: str
    size: int
    md5: str

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def size_of(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def require_space(needs: Sequence[tuple[Path, float]]) -> None:
    """Check that each file system has room for the bytes that will go to its folders."""
    for folder, _ in needs:
        needed = sum(size for other, size in needs if other.stat().st_dev == folder.stat().st_dev)
        free = shutil.disk_usage(folder).free
        require(
            needed <= free,
            f"{folder}: needs {needed / 1e9:.1f} GB of free space, but has {free / 1e9:.1f} GB",
        )


def checksum(path: Path) -> str:
    log.info("checking %s", path)
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def fetch_rest(wanted: Zip, partial: Path) -> None:
    request = urllib.request.Request(wanted.url, headers={"Range": f"bytes={size_of(partial)}-"})
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        resumed = response.status == http.HTTPStatus.PARTIAL_CONTENT
        with (
            partial.open("ab" if resumed else "wb") as file,
            progress(wanted.name, wanted.size, initial=file.tell(), **BYTES) as bar,
        ):
            while file.tell() <= wanted.size and (block := response.read1(2**20)):
                bar.update(file.write(block))


def fetch(wanted: Zip, path: Path) -> None:
    partial, failures, furthest = path.with_name(f"{path.name}.part"), 0, 0
    log.info("downloading %s (%.2f GB)", wanted.url, wanted.size / 1e9)
    while size_of(partial) < wanted.size:
        cause: object = "the connection ended early"
        try:
            fetch_rest(wanted, partial)
        except (OSError, http.client.HTTPException) as error:
            cause = error
        failures = 0 if size_of(partial) > furthest else failures + 1
        furthest = max(furthest, size_of(partial))
        refused = isinstance(cause, urllib.error.HTTPError) and cause.code in (401, 403, 404, 410)
        require(
            failures < ATTEMPTS and not refused,
            f"{wanted.url}: {cause}. Run the same command again to resume, or fetch the file "
            f"yourself and put it in {path.parent}",
        )
        time.sleep(failures**2)
    if checksum(partial) != wanted.md5:
        partial.unlink()
        raise InputError(f"{wanted.url}: the download's checksum is wrong; run the command again")
    partial.replace(path)


def unpack(path: Path, folder: Path) -> None:
    log.info("unpacking %s", path)
    with error_context(path, zipfile.BadZipFile, zlib.error), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        for member in members:
            name = PurePosixPath(member.filename)
            inside = (folder / name).resolve().is_relative_to(folder.resolve())
            require(inside, f"{member.filename!r} would be written outside {folder}")
        total = sum(member.file_size for member in members)
        require_space([(folder, total - sum(size_of(folder / m.filename) for m in members))])
        with progress(path.name, total, **BYTES) as bar:
            for member in members:
                target = folder / member.filename
                target.parent.mkdir(parents=True, exist_ok=True)
                remove_partials(target.parent)
                with archive.open(member) as content, atomic_write(target) as file:
                    shutil.copyfileobj(content, file, 2**20)
                bar.update(member.file_size)


def download(zips: Sequence[Zip], expansion: float, zip_folder: Path, corpus: Path) -> None:
    """Unpack `zips`, which grow by about `expansion`, fetching those that `zip_folder` lacks."""
    unpacked = corpus / ".unpacked"  # holds a stamp for each zip, and marks the folder as ours
    present = os.listdir(corpus) if corpus.is_dir() and not unpacked.exists() else []
    theirs = [name for name in present if not re.fullmatch(r"\..*|.*\.zip(\.part)?", name)]
    with claim(corpus, theirs):
        unpacked.mkdir(exist_ok=True)
        pending = [one for one in zips if not (unpacked / one.md5).exists()]
        zip_folder.mkdir(parents=True, exist_ok=True)
        held = [size_of(zip_folder / f"{z.name}{end}") for z in pending for end in ("", ".part")]
        total = sum(one.size for one in pending)
        require_space([(zip_folder, total - sum(held)), (corpus, total * expansion)])
        for one in pending:
            path = zip_folder / one.name
            if path.exists():
                require(
                    size_of(path) == one.size and checksum(path) == one.md5,
                    f"{path}: its size or checksum is not the published one ({one.size} bytes, MD5 "
                    f"{one.md5}). If it is an unfinished download, rename it to {one.name}.part; "
                    "otherwise move it away",
                )
            else:
                fetch(one, path)
            unpack(path, corpus)
            (unpacked / one.md5).touch()
