"""The archives of a data directory.

Each archive holds a few minutes of one recording, and is named by a digest of all that it depends
on. So one that exists is whole and current: that is how work resumes, and is never done twice.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from sonoscene.arrays import Array
from sonoscene.data import archive, datadir
from sonoscene.data.datadir import DataDir
from sonoscene.digests import digest, file_digest, file_status
from sonoscene.errors import InputError, error_context, require
from sonoscene.writing import atomic_write, remove_partials, write_text

FOLDER = "ark"
NAMES = (*datadir.NAMES, FOLDER)
OUR_FILE = re.compile(r"[0-9a-f]{24}\.(ark|vad|sum)")

Index = dict[str, tuple[str, str]]  # an archive's keys -> their lines of feats.scp and vad.scp


class ArchiveWriter(NamedTuple):
    features: BinaryIO
    vad: BinaryIO

    def write(self, key: str, dim: int, blocks: Iterable[Array], live: Array) -> None:
        archive.write_matrix(self.features, key, (len(live), dim), blocks)
        archive.write_vector(self.vad, key, live)


def archive_path(directory: Path, *dependencies: object) -> Path:
    return directory.absolute() / FOLDER / f"{digest(*dependencies)}.ark"


@contextmanager
def write_archive(path: Path) -> Iterator[ArchiveWriter]:
    path.parent.mkdir(exist_ok=True)
    path.with_suffix(".sum").unlink(missing_ok=True)
    with atomic_write(path) as features, atomic_write(path.with_suffix(".vad")) as vad:
        yield ArchiveWriter(features, vad)
    write_sums(path)


def write_sums(path: Path) -> None:
    """Keep the digests of an archive's two files, so that later steps need not read them."""
    sums = [file_digest(path.with_suffix(suffix)) for suffix in (".ark", ".vad")]
    write_text(path.with_suffix(".sum"), " ".join(sums))


def content_digest(path: Path) -> str | None:
    kept = path.with_suffix(".sum")
    sums = kept.read_text().split() if OUR_FILE.fullmatch(path.name) and kept.exists() else []
    if len(sums) == 2:
        return sums[path.suffix == ".vad"]
    return digest_as_of(path, file_status(path)) if path.is_file() else None


@cache
def digest_as_of(path: Path, status: str) -> str:
    return file_digest(path)


def identities(data: DataDir) -> dict[str, list[object]]:
    """For each utterance, what changes with its features and with nothing else."""
    known: dict[str, object] = {}
    found: dict[str, list[object]] = {key: [] for key in data.utterances}
    for table in (data["feats.scp"], data.get("vad.scp")):
        for key, entry in table.items():
            path = archive.path_of(entry)
            if path not in known:
                known[path] = content_digest(Path(path))
            found[key] += [known[path], entry[len(path) :]]
    return found


def read_index(path: Path) -> Index:
    """Empty if the archive is absent or damaged."""
    try:
        both = zip(archive.index(path), archive.index(path.with_suffix(".vad")), strict=True)
        return {key: (features, vad) for (key, features), (_, vad) in both}
    except (FileNotFoundError, ValueError):
        return {}


def with_features(
    data: DataDir, directory: Path, indexes: Mapping[Path, Index], document: dict[str, Any] | None
) -> DataDir:
    """The lists of `data` as they would be in `directory`, pointing to these archives."""
    lines = {key: both for index in indexes.values() for key, both in index.items()}
    tables = {
        name: {key: both[column] for key, both in lines.items()}
        for column, name in enumerate(["feats.scp", "vad.scp"])
    }
    data = data.moved_to(directory).changed(tables, without=datadir.OF_FEATURES)
    if document:
        data.documents["feats.json"] = document
    return data


def publish(data: DataDir) -> None:
    """Write the lists of a claimed directory, then delete the archives that they do not name."""
    data.write_claimed(data.path)
    current = {Path(archive.path_of(entry)).stem for entry in data["feats.scp"].values()}
    for path in (data.path / FOLDER).iterdir():
        if OUR_FILE.fullmatch(path.name) and path.stem not in current:
            path.unlink()
    remove_partials(data.path / FOLDER)


class StoredFeatures:
    """A data directory's features, checked to be there and of one width."""

    def __init__(self, data: DataDir) -> None:
        self.data = data
        self.matrices = {key: self.open("feats.scp", key) for key in data.utterances}
        self.dim = max(matrix.dim for matrix in self.matrices.values())
        for key, matrix in self.matrices.items():
            if matrix.dim != self.dim or not len(matrix):
                raise InputError(
                    f"{data['feats.scp'].where(key)}: {key} has {len(matrix)} frames of "
                    f"{matrix.dim} columns; expected some frames of {self.dim}"
                )

    def open(self, name: str, key: str) -> archive.Matrix:
        with error_context(self.data[name].where(key)):
            return archive.Matrix(self.data[name][key])

    def live(self, key: str) -> Array:
        """For each frame, False if it is digital silence."""
        frames = len(self.matrices[key])
        if "vad.scp" not in self.data.tables:
            return np.ones(frames, bool)
        live = self.open("vad.scp", key)[:].ravel() != 0
        where = self.data["vad.scp"].where(key)
        require(len(live) == frames, f"{where}: {key} has {len(live)} values for {frames} frames")
        return live
