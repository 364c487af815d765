"""The archives of a data directory.

Each archive holds a few minutes of one recording, and is named by a digest of all that it depends
on. So one that exists is whole and current: that is how work resumes, and is never done twice.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from sonoscene import archive, columns, datadir, files
from sonoscene.arrays import Array
from sonoscene.datadir import DataDir
from sonoscene.errors import InputError, naming, require

FOLDER = "ark"
NAMES = (*datadir.NAMES, FOLDER)


class ArchiveWriter(NamedTuple):
    features: BinaryIO
    vad: BinaryIO

    def write(self, key: str, dim: int, blocks: Iterable[Array], live: Array) -> None:
        archive.write_matrix(self.features, key, (len(live), dim), blocks)
        archive.write_vector(self.vad, key, live)


def archive_path(directory: Path, *dependencies: object) -> Path:
    return directory.absolute() / FOLDER / f"{files.digest(*dependencies)}.ark"


@contextmanager
def writing(path: Path) -> Iterator[ArchiveWriter]:
    path.parent.mkdir(exist_ok=True)
    with files.replacing(path) as features, files.replacing(path.with_suffix(".vad")) as vad:
        yield ArchiveWriter(features, vad)


def keys_in(path: Path) -> dict[str, tuple[str, str]]:
    """Key -> its lines of feats.scp and vad.scp. Empty if the archive is absent or damaged."""
    try:
        both = zip(archive.index(path), archive.index(path.with_suffix(".vad")), strict=True)
        return {key: (features, vad) for (key, features), (_, vad) in both}
    except (FileNotFoundError, ValueError):
        return {}


def publish(
    data: DataDir,
    parts: Sequence[columns.Part],
    contents: Mapping[Path, Mapping[str, tuple[str, str]]],
    directory: Path,
) -> None:
    """Write the lists of a claimed directory, then delete the archives that they do not name."""
    lines = {key: both for keys in contents.values() for key, both in keys.items()}
    tables = {
        name: {key: both[column] for key, both in lines.items()}
        for column, name in enumerate(["feats.scp", "vad.scp"])
    }
    data = data.changed(tables, without=datadir.OF_FEATURES)
    if parts:
        data.documents["feats.json"] = columns.to_document(parts)
    data.write_claimed(directory)
    current = {path.stem for path in contents}
    for path in (directory / FOLDER).iterdir():
        if re.fullmatch(r"[0-9a-f]{24}\.(ark|vad)", path.name) and path.stem not in current:
            path.unlink()
    files.remove_partials(directory / FOLDER)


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
        self.parts = columns.parts_of(data, self.dim)

    def open(self, name: str, key: str) -> archive.Matrix:
        with naming(self.data[name].where(key)):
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


def identities(data: DataDir) -> dict[str, list[object]]:
    """For each utterance, what changes with its features, but not when the directory moves."""
    known: dict[str, object] = {}
    found: dict[str, list[object]] = {key: [] for key in data.utterances}
    for table in (data["feats.scp"], data.get("vad.scp")):
        for key, entry in table.items():
            path = archive.path_of(entry)
            if path not in known:
                known[path] = files.identities([path])
            found[key] += [known[path], entry[len(path) :]]
    return found
