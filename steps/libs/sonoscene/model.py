"""A model directory: JSON and safetensors that stand alone, and the scores that they give."""

import hashlib
import logging
import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors.numpy

from sonoscene import audio, columns, config, files, streaming
from sonoscene.arrays import Array, Rows, blocks, side_by_side, softmax, without_silence
from sonoscene.datadir import NO_SCENE
from sonoscene.errors import naming, require
from sonoscene.features.base import Framed
from sonoscene.models.base import Weights
from sonoscene.spool import Spool

FORMAT = 1
DESCRIPTION, WEIGHTS = "model.json", "model.safetensors"
BLOCK_VALUES = 2**20

log = logging.getLogger(__name__)


class Prediction(NamedTuple):
    scene: str  # "(silence)" if the audio is all digital silence
    probability: float
    probabilities: dict[str, float]  # of every scene; empty for silence


def write_weights(path: Path, weights: Weights) -> str:
    """Write a safetensors file, and return its SHA-256."""
    content = safetensors.numpy.save({name: np.array(w, order="C") for name, w in weights.items()})
    with files.replacing(path) as file:
        file.write(content)
    return hashlib.sha256(content).hexdigest()


def save(directory: Path, description: dict[str, Any], weights: Weights) -> None:
    """Write into a claimed directory. The description comes last, and vouches for the weights."""
    (directory / DESCRIPTION).unlink(missing_ok=True)
    checksum = write_weights(directory / WEIGHTS, weights)
    files.write_json(directory / DESCRIPTION, {"format": FORMAT, **description, "sha256": checksum})


def describe(directory: Path) -> dict[str, Any]:
    path = directory / DESCRIPTION
    hint = f"; try {directory / 'final'}" * (directory / "final").is_dir()
    require(path.is_file(), f"{directory}: is not a model directory: it has no {DESCRIPTION}{hint}")
    description = files.read_json(path)
    require(
        description.get("format") == FORMAT,
        f"{path}: has format {description.get('format')}, and this Sonoscene reads {FORMAT}",
    )
    return description


class Model:
    """A trained model. `scenes` names the columns of its scores."""

    def __init__(self, directory: Path, device: str = "auto") -> None:
        self.directory, self.description = directory, describe(directory)
        content = (directory / WEIGHTS).read_bytes()
        faults = (LookupError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError)
        with naming(f"{directory}: cannot load the model", *faults):
            stored = self.description
            require(
                hashlib.sha256(content).hexdigest() == stored["sha256"], f"{WEIGHTS} is damaged"
            )
            self.scenes: list[str] = [str(scene) for scene in stored["scenes"]]
            self.dim, self.temperature = int(stored["dim"]), float(stored["temperature"] or 1)
            require(0 < self.temperature < math.inf, "the temperature must be positive")
            require(0 < self.dim <= BLOCK_VALUES // 10, "the dimension is out of range")
            self.lowest_rate = int(stored["lowest_sample_rate"] or 0)
            self.segment_seconds = float(stored["segment_seconds"] or 10)
            self.parts = []
            if stored["features"] is not None:
                self.parts = columns.from_document(stored["features"], DESCRIPTION)
                described = sum(len(part.columns) for part in self.parts)
                require(described == self.dim, "its features and its dimension disagree")
            classifier = config.from_settings("models", stored["classifier"], DESCRIPTION)
            self.scorer = classifier.scorer(safetensors.numpy.load(content), device)
            trial = self.scores([np.ones((1, self.dim), np.float32)])
            require(
                trial is not None and len(trial) == len(self.scenes),
                "its scenes and weights disagree",
            )

    @property
    def caveats(self) -> list[str]:
        """What a reader of its probabilities should know."""
        said = {
            "The model was trained on simulated audio.": self.description.get("simulated"),
            "The probabilities are not calibrated; those of a recipe's final model are.": not (
                self.description["temperature"] or self.scorer.calibrated
            ),
        }
        return [sentence for sentence, applies in said.items() if applies]

    def scores(self, tracks: Iterable[Rows]) -> Array | None:
        """One score per scene from all frames of an utterance's tracks, or None without frames."""
        total, count = np.zeros(1), 0
        for rows in tracks:
            for block in blocks(rows, BLOCK_VALUES // max(self.dim, 128), *self.scorer.context):
                total = total + self.scorer.evidence(block).sum(axis=0, dtype=float)
            count += len(rows)
        return self.scorer.scores(total / count) if count else None

    def check_hears_audio(self) -> None:
        require(
            self.parts,
            f"{self.directory}: was trained on archives without a feats.json, so it does not know "
            "how to make its features from audio; use steps/decode.py",
        )

    def check_suits(self, source: audio.Source) -> None:
        """Refuse audio that lacks channels, and warn of audio that lacks a band. Pooled features
        need neither: their models make do with what there is."""
        self.check_hears_audio()
        for feature, _ in self.parts:
            streaming.check_usable(feature, source)
        rates = [
            part.feature.sample_rate for part in self.parts if isinstance(part.feature, Framed)
        ]
        if source.rate < (heard := min(max(rates, default=0), self.lowest_rate)):
            log.warning(
                "%s: has nothing above %d Hz, and the model learnt from up to %d Hz, so it may "
                "well be wrong; the best system copes with this",
                *(source.name, source.rate // 2, heard // 2),
            )

    def predict(
        self, source: audio.Source, span: range, others: Sequence[streaming.Listener] = ()
    ) -> Prediction:
        features = list(dict.fromkeys(part.feature for part in self.parts))
        life = streaming.SignOfLife(source)
        made = dict(zip(features, streaming.extract(features, source, span, [life, *others])))
        tracks = []
        for track in made[features[0]]:
            require(
                all(track in own for own in made.values()),
                f"{source.name}: the model's feature types give different tracks of stereo audio",
            )
            rows = {feature: Spool(made[feature][track].blocks) for feature in features}
            require(
                len(set(map(len, rows.values()))) == 1,
                f"{source.name}: the model's feature types give unequal numbers of frames",
            )
            pasted = Spool(side_by_side([(rows[feature], kept) for feature, kept in self.parts]))
            live = np.all([made[feature][track].live for feature in features], axis=0)
            tracks.append(without_silence(pasted, live))
        with naming(source.name):
            scores = self.scores(tracks) if life.found else None
        if scores is None:
            if life.found:
                log.warning("%s: its channels cancel, and the model hears their mean", source.name)
            return Prediction(NO_SCENE, 1.0, {})
        probabilities = dict(zip(self.scenes, softmax(scores / self.temperature).tolist()))
        scene = self.scenes[scores.argmax()]
        return Prediction(scene, probabilities[scene], probabilities)

    def classify_file(self, path: str | Path, layout: str | None = None) -> Prediction:
        """Classify a whole file. `layout` is for more than two channels of no stated convention."""
        with audio.open_file(Path(path), layout, strict=False) as source:
            return self.classify_source(source)

    def classify(self, samples: Array, sample_rate: int, layout: str | None = None) -> Prediction:
        """Classify floats of shape (samples,) or (samples, channels), with a full scale of 1."""
        return self.classify_source(audio.ArraySource(samples, sample_rate, layout))

    def classify_source(self, source: audio.Source) -> Prediction:
        self.check_suits(source)
        return self.predict(source, source.span())
