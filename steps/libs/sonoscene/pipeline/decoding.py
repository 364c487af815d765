"""From a model and a data directory of features to a scene for each utterance."""

import logging
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from sonoscene.arrays import SHARED_ROWS, Array, softmax, without_silence
from sonoscene.data import archive, feature_store
from sonoscene.data.datadir import EVALUATION, NO_SCENE, DataDir
from sonoscene.data.feature_store import StoredFeatures
from sonoscene.data.tables import format_table, grouped, read_table
from sonoscene.digests import digest, file_digest
from sonoscene.errors import InputError, require
from sonoscene.ownership import claim
from sonoscene.pipeline import columns, model_dir
from sonoscene.pipeline.model import Model
from sonoscene.progress import in_threads
from sonoscene.text import read_json
from sonoscene.writing import atomic_write, write_json, write_text

RECORD = "decode.json"
OUTPUTS = ("utt2pred", "scores.ark", "scores.scp")
NAMES = (*OUTPUTS, RECORD)
NEVER = -1e9  # the score of a scene that a model did not learn

log = logging.getLogger(__name__)


class Decoded(NamedTuple):
    scenes: list[str]
    predictions: dict[str, str]
    scores: dict[str, Array]
    calibrated: bool  # whether the scores are log-odds as they stand
    folds: Mapping[str, str] = {}  # of each utterance, unless that is EVALUATION
    temperatures: Mapping[str, float] = {}  # by fold, unless that is 1

    @property
    def has_fitted_probabilities(self) -> bool:
        return self.calibrated or any(value != 1 for value in self.temperatures.values())

    def fold_of(self, key: str) -> str:
        return self.folds.get(key, EVALUATION)

    def probabilities(self, keys: Sequence[str]) -> Array:
        """(keys, scenes). Digital silence gets the same for all scenes."""
        temperatures = np.array([self.temperatures.get(self.fold_of(key), 1) for key in keys])
        return softmax(np.array([self.scores[key] for key in keys], float) / temperatures[:, None])


def fingerprint(model_directory: Path, data: DataDir, directory: Path) -> str:
    """A digest of the inputs, and of the outputs as they now are."""
    stored = model_dir.read_description(model_directory)
    return digest(
        [stored.get(name) for name in ("sha256", "scenes", "classifier", "fingerprint")],
        feature_store.identities(data),
        data.get("utt2uniq"),
        str(directory.resolve()),  # scores.scp names it
        [file_digest(directory / name) for name in OUTPUTS],
    )


def is_current(model_directory: Path, data: DataDir, directory: Path) -> bool:
    try:
        recorded = read_json(directory / RECORD).get("fingerprint")
        return recorded == fingerprint(model_directory, data, directory)
    except (InputError, FileNotFoundError):
        return False


def require_matching(model: Model, features: StoredFeatures) -> None:
    data, parts = features.data, columns.parts_of(features.data, features.dim)
    mismatch = f"{data.path}: the features do not match the model {model.directory}"
    if parts and model.parts:
        difference = columns.difference(parts, model.parts)
        require(not difference, f"{mismatch}: they are {difference}")
        if [part.version for part in parts] != [part.version for part in model.parts]:
            log.warning("%s: another version of their type made them", mismatch)
    require(features.dim == model.dim, f"{mismatch}: {features.dim} columns, not {model.dim}")


def decode(model: Model, data: DataDir, directory: Path, workers: int) -> None:
    features = StoredFeatures(data)
    require_matching(model, features)
    tracks = grouped(data.get("utt2uniq") or {key: key for key in data.utterances})

    listed = list(tracks.values())
    # One array for all: small ones would lie between a network's freed buffers and keep them apart.
    scores = np.zeros((len(listed), len(model.scenes)), np.float32)
    silent = np.ones(len(listed), bool)

    def score(batch: range) -> None:
        utterances = [
            (without_silence(features.matrices[k], features.live(k)) for k in listed[number])
            for number in batch
        ]
        for number, found in zip(batch, model.scores_of_each(utterances)):
            if found is not None:
                scores[number], silent[number] = found, False

    usual_frames = np.median([len(matrix) for matrix in features.matrices.values()])
    size = max(int(SHARED_ROWS / usual_frames), 1)
    batches = [range(len(listed))[start : start + size] for start in range(0, len(listed), size)]
    with claim(directory, NAMES):
        in_threads(score, batches, workers, "decoding")
        for name in reversed(NAMES):
            (directory / name).unlink(missing_ok=True)
        predictions = {}
        with atomic_write(directory / "scores.ark") as file:
            for key, own, is_silent in sorted(zip(tracks, scores, silent)):
                predictions[key] = NO_SCENE if is_silent else model.scenes[own.argmax()]
                archive.write_vector(file, key, own)
        lines = dict(archive.index(directory / "scores.ark"))
        write_text(directory / "scores.scp", format_table(lines))
        write_text(directory / "utt2pred", format_table(predictions))
        record = {
            "scenes": model.scenes,
            "simulated": bool(data.corpus.get("simulated")),
            "calibrated": model.calibrated and model.classifier.calibrates_itself,
            "fingerprint": fingerprint(model.directory, data, directory),
        }
        write_json(directory / RECORD, record)
    log.info("decoded %d utterances into %s", len(tracks), directory)


def read_decoded(directory: Path) -> Decoded:
    record = read_json(directory / RECORD)
    entries = archive.index(directory / "scores.ark")
    scores = {key: archive.Matrix(entry)[:].ravel() for key, entry in entries}
    predictions = read_table(directory / "utt2pred")
    return Decoded(record["scenes"], predictions, scores, record["calibrated"])


def join_folds(parts: Mapping[str, Decoded], scenes: list[str]) -> Decoded:
    """The decodes of several folds as one. A fold's model may lack some of the scenes."""
    predictions, scores, folds = dict[str, str](), dict[str, Array](), dict[str, str]()
    for fold, part in parts.items():
        widened = np.full((len(part.scores), len(scenes)), NEVER, np.float32)
        widened[:, [scenes.index(scene) for scene in part.scenes]] = list(part.scores.values())
        scores |= dict(zip(part.scores, widened))
        predictions |= part.predictions
        folds |= dict.fromkeys(part.predictions, fold)
    calibrated = all(part.calibrated for part in parts.values())
    return Decoded(scenes, predictions, scores, calibrated, folds)
