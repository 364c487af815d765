"""New features from the columns of stored ones."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from sonoscene import archive, columns, feature_store, files
from sonoscene.arrays import side_by_side
from sonoscene.datadir import DataDir, require_distinct
from sonoscene.errors import naming, require
from sonoscene.feature_store import StoredFeatures
from sonoscene.tables import grouped


def paste(sources: Sequence[tuple[DataDir, str | None]], directory: Path) -> None:
    """Put the chosen columns (None for all) of each source side by side."""
    first = sources[0][0]
    require_distinct(directory, *(data for data, _ in sources))
    stored, kept = [], []
    for data, text in sources:
        for one, other in ((first, data), (data, first)):
            absent = sorted(set(one.utterances) - set(other.utterances))
            require(not absent, f"{''.join(absent[:1])} is in {one.path}, but not in {other.path}")
        stored.append(features := StoredFeatures(data))
        with naming(data.path):
            kept.append(columns.parse_columns(text or f"0-{features.dim - 1}", features.dim))
    parts = []
    if all(features.parts for features in stored):
        parts = [part for f, own in zip(stored, kept) for part in columns.selected(f.parts, own)]

    identities = [feature_store.identities(data) for data, _ in sources]
    by_archive = grouped({key: archive.path_of(entry) for key, entry in first["feats.scp"].items()})
    texts = [columns.format_columns(own) for own in kept]
    with files.claim(directory, feature_store.NAMES):
        contents = {}
        for keys in by_archive.values():
            origins = {key: [identity[key] for identity in identities] for key in keys}
            path = feature_store.archive_path(directory, texts, origins)
            contents[path] = feature_store.keys_in(path) or write(path, keys, stored, kept)
        feature_store.publish(first, parts, contents, directory)


def write(
    path: Path, keys: list[str], stored: list[StoredFeatures], kept: list[list[int]]
) -> dict[str, tuple[str, str]]:
    with feature_store.writing(path) as writer:
        for key in keys:
            matrices = [features.matrices[key] for features in stored]
            counts = " and ".join(f"{len(m)} in {f.data.path}" for m, f in zip(matrices, stored))
            require(len(set(map(len, matrices))) == 1, f"{key} has unequal frame counts: {counts}")
            live = np.all([features.live(key) for features in stored], axis=0)
            writer.write(key, sum(map(len, kept)), side_by_side(list(zip(matrices, kept))), live)
    return feature_store.keys_in(path)
