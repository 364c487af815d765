"""From a model and a data directory of features to a scene for each utterance."""

import logging
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoscene import archive, columns, feature_store, files, model
from sonoscene.arrays import Array, without_silence
from sonoscene.datadir import NO_SCENE, DataDir
from sonoscene.errors import require
from sonoscene.feature_store import StoredFeatures
from sonoscene.progress import in_threads
from sonoscene.tables import format_table, grouped, read_table

NAMES = ("utt2pred", "scores.ark", "scores.scp", "decode.json")

log = logging.getLogger(__name__)


class Decoded(NamedTuple):
    scenes: list[str]
    predictions: dict[str, str]
    scores: dict[str, Array]
    calibrated: bool


def fingerprint(model_directory: Path, data: DataDir, directory: Path) -> str:
    stored = model.describe(model_directory)
    return files.digest(
        [stored.get(name) for name in ("sha256", "scenes", "classifier", "fingerprint")],
        feature_store.identities(data),
        data.get("utt2uniq"),
        str(directory.resolve()),  # scores.scp names it
    )


def decode(trained: model.Model, data: DataDir, directory: Path, workers: int) -> None:
    features = StoredFeatures(data)
    mismatch = f"{data.path}: the features do not match the model {trained.directory}"
    if features.parts and trained.parts:
        difference = columns.difference(features.parts, trained.parts)
        require(not difference, f"{mismatch}: they are {difference}")
    require(features.dim == trained.dim, f"{mismatch}: {features.dim} columns, not {trained.dim}")
    tracks = grouped(data.get("utt2uniq") or {key: key for key in data.utterances})

    def score(keys: list[str]) -> Array | None:
        return trained.scores(without_silence(features.matrices[k], features.live(k)) for k in keys)

    with files.claim(directory, NAMES):
        scores = dict(zip(tracks, in_threads(score, tracks.values(), workers, "decoding")))
        for name in reversed(NAMES):
            (directory / name).unlink(missing_ok=True)
        with files.replacing(directory / "scores.ark") as file:
            for key in sorted(scores):
                found = scores[key]
                archive.write_vector(
                    file, key, np.zeros(len(trained.scenes)) if found is None else found
                )
        predictions = {
            key: NO_SCENE if found is None else trained.scenes[found.astype(np.float32).argmax()]
            for key, found in scores.items()
        }
        lines = dict(archive.index(directory / "scores.ark"))
        files.write_text(directory / "scores.scp", format_table(lines))
        files.write_text(directory / "utt2pred", format_table(predictions))
        record = {
            "scenes": trained.scenes,
            "simulated": bool(data.corpus.get("simulated")),
            "calibrated": trained.scorer.calibrated,
            "fingerprint": fingerprint(trained.directory, data, directory),
        }
        files.write_json(directory / "decode.json", record)
    log.info("decoded %d utterances into %s", len(tracks), directory)


def read_decoded(directory: Path) -> Decoded:
    entries, record = (
        archive.index(directory / "scores.ark"),
        files.read_json(directory / "decode.json"),
    )
    return Decoded(
        record["scenes"],
        read_table(directory / "utt2pred"),
        {key: archive.Matrix(entry)[:].ravel() for key, entry in entries},
        record["calibrated"],
    )
