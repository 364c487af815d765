"""Downloading and unpacking a corpus's zips."""

import logging
import os
import re
import shutil
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from sonoscene.errors import error_context, require
from sonoscene.fetching import RemoteFile, fetch, size_of
from sonoscene.ownership import claim
from sonoscene.progress import BYTES, progress
from sonoscene.writing import atomic_write, remove_partials

ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)
ENCRYPTED = 0x1

log = logging.getLogger(__name__)


def require_space(needs: Sequence[tuple[Path, float]]) -> None:
    """Check that each file system has room for the bytes that will go to its folders."""
    for folder, _ in needs:
        needed = sum(size for other, size in needs if other.stat().st_dev == folder.stat().st_dev)
        free = shutil.disk_usage(folder).free
        require(
            needed <= free,
            f"{folder}: needs {needed / 1e9:.1f} GB of free space, but has {free / 1e9:.1f} GB",
        )


def unpack(path: Path, folder: Path) -> None:
    log.info("unpacking %s", path)
    with error_context(path, zipfile.BadZipFile, zlib.error), zipfile.ZipFile(path) as archive:
        members = [member for member in archive.infolist() if not member.is_dir()]
        for member in members:
            name = PurePosixPath(member.filename)
            inside = (folder / name).resolve().is_relative_to(folder.resolve())
            require(
                member.compress_type in ZIP_METHODS and not member.flag_bits & ENCRYPTED,
                f"{member.filename} is packed in a way that Python cannot read; unpack the zip "
                "with 7-Zip or unzip, and give the folder with --corpus",
            )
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


def download(zips: Sequence[RemoteFile], expansion: float, zip_folder: Path, corpus: Path) -> None:
    """Unpack `zips`, which grow by about `expansion`, fetching those that `zip_folder` lacks."""
    unpacked = corpus / ".unpacked"  # holds a stamp for each zip, and marks the folder as ours
    present = os.listdir(corpus) if corpus.is_dir() and not unpacked.exists() else []
    theirs = [name for name in present if not re.fullmatch(r"\..*|.*\.zip(\.part)?", name)]
    with claim(corpus, theirs):
        unpacked.mkdir(exist_ok=True)
        pending = [one for one in zips if not (unpacked / one.checksum).exists()]
        zip_folder.mkdir(parents=True, exist_ok=True)
        held = [size_of(zip_folder / f"{z.name}{end}") for z in pending for end in ("", ".part")]
        total = sum(one.size for one in pending)
        require_space([(zip_folder, total - sum(held)), (corpus, total * expansion)])
        for one in pending:
            path = zip_folder / one.name
            if path.exists():
                log.info("checking %s", path)
                require(
                    one.is_at(path),
                    f"{path}: its size or checksum is not the published one ({one.size} bytes, MD5 "
                    f"{one.checksum}). If it is an unfinished download, rename it to "
                    f"{one.name}.part; otherwise move it away",
                )
            else:
                fetch(one, path)
            unpack(path, corpus)
            (unpacked / one.checksum).touch()
