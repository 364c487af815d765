"""New features from the columns of stored ones."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from sonoscene.arrays import side_by_side
from sonoscene.data import archive, feature_store
from sonoscene.data.datadir import DataDir, require_distinct
from sonoscene.data.feature_store import StoredFeatures
from sonoscene.data.tables import grouped
from sonoscene.errors import InputError, error_context, require
from sonoscene.ownership import claim
from sonoscene.pipeline import columns


class Pasting:
    """The chosen columns (None for all) of each source, side by side in a directory."""

    def __init__(self, sources: Sequence[tuple[DataDir, str | None]], directory: Path) -> None:
        self.first, self.directory = sources[0][0], directory
        require_distinct(directory, *(data for data, _ in sources))
        self.sources, self.kept, selections = [data for data, _ in sources], [], []
        for data, text in sources:
            require_same_utterances(self.first, data)
            dim = StoredFeatures(data.subset(data.utterances[:1])).dim
            with error_context(data.path):
                kept = columns.parse_columns(text or f"0-{dim - 1}", dim)
            parts = columns.parts_of(data, dim)
            selections.append(parts and columns.select(parts, kept))
            self.kept.append(kept)
        self.parts = [part for own in selections for part in own] if all(selections) else []

        identities = [feature_store.identities(data) for data, _ in sources]
        texts = list(map(columns.format_columns, self.kept))
        files = {key: archive.path_of(entry) for key, entry in self.first["feats.scp"].items()}
        self.archives: dict[Path, list[str]] = {}
        for keys in grouped(files).values():
            origins = {key: [identity[key] for identity in identities] for key in keys}
            self.archives[feature_store.archive_path(directory, texts, origins)] = keys

    @cached_property
    def stored(self) -> list[StoredFeatures]:
        return list(map(StoredFeatures, self.sources))

    def result(self) -> DataDir:
        """The directory's lists. All archives must be there. Nothing is written."""
        indexes = {path: feature_store.read_index(path) for path in self.archives}
        require(
            all(indexes.values()),
            f"{self.directory}: the selected columns are missing or out of date; run again with "
            "--stage 2",
        )
        document = columns.to_document(self.parts) if self.parts else None
        return feature_store.with_features(self.first, self.directory, indexes, document)

    def run(self) -> DataDir:
        with claim(self.directory, feature_store.NAMES):
            for path, keys in self.archives.items():
                if not feature_store.read_index(path):
                    self.write(path, keys)
            feature_store.publish(data := self.result())
        return data

    def write(self, path: Path, keys: list[str]) -> None:
        indices = list(map(np.array, self.kept))
        with feature_store.write_archive(path) as writer:
            for key in keys:
                matrices = [features.matrices[key] for features in self.stored]
                if len(set(map(len, matrices))) > 1:
                    counts = (f"{len(f.matrices[key])} in {f.data.path}" for f in self.stored)
                    raise InputError(f"{key} has unequal frame counts: {' and '.join(counts)}")
                live = np.all([features.live(key) for features in self.stored], axis=0)
                blocks = side_by_side(list(zip(matrices, indices)))
                writer.write(key, sum(map(len, self.kept)), blocks, live)


def require_same_utterances(one: DataDir, other: DataDir) -> None:
    for has, lacks in ((one, other), (other, one)):
        absent = min(set(has.utterances) - set(lacks.utterances), default=None)
        require(absent is None, f"{absent} is in {has.path}, but not in {lacks.path}")
