"""A trained model, and the scores that it gives to features and to audio."""

import logging
import math
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import safetensors.numpy

from sonoscene import config, registry
from sonoscene.arrays import (
    MAX_COLUMNS,
    Array,
    Rows,
    softmax,
    utterance_means,
)
from sonoscene.audio import faults
from sonoscene.audio.files import open_file
from sonoscene.audio.live import cut_windows
from sonoscene.audio.sources import ArraySource, ChannelNumbers, Source, with_layout
from sonoscene.data.datadir import NO_SCENE, UNKNOWN
from sonoscene.errors import InputError, error_context, require
from sonoscene.features.base import Framed, Pooled
from sonoscene.ownership import claim
from sonoscene.pipeline import columns, model_dir, streaming
from sonoscene.pipeline.hearing import Heard, hear
from sonoscene.pipeline.sections import Assessment, File, FileAssessor, assess_whole, each_file
from sonoscene.pipeline.workers import THREADS, Workers

BLOCK_VALUES = 2**20
MIN_SECONDS = 0.5  # of sound that can be judged, unless the model learnt from less
DAMAGE = (LookupError, TypeError, ValueError, RuntimeError, safetensors.SafetensorError)

Function = Callable[[Array], Array]

log = logging.getLogger(__name__)


class Prediction(NamedTuple):
    scene: str  # or "(silence)", or "(unknown)" for a sound unlike all that was learnt
    probability: float  # of the likeliest scene
    probabilities: dict[str, float]  # of every scene; empty for silence


class FilePrediction(NamedTuple):
    file: str
    scene: str | None  # None if the file could not be classified
    probability: float
    probabilities: dict[str, float]
    error: str | None = None


class WindowPrediction(NamedTuple):
    start: float  # seconds into the stream
    end: float
    scene: str
    probability: float
    probabilities: dict[str, float]


class Model:
    """A trained model. `scenes` names the columns of its scores."""

    def __init__(self, directory: Path, device: str = "auto") -> None:
        self.directory, self.device = directory, device
        self.description = stored = model_dir.read_description(directory)
        with error_context(f"{directory}: cannot load the model", *DAMAGE):
            self.weights = safetensors.numpy.load(model_dir.read_weights_file(directory, stored))
            self.scenes: list[str] = [str(scene) for scene in stored["scenes"]]
            self.dim, self.temperature = int(stored["dim"]), float(stored["temperature"] or 1)
            require(0 < self.temperature < math.inf, "the temperature must be positive")
            require(0 < self.dim <= MAX_COLUMNS, "the dimension is out of range")
            self.lowest_rate = int(stored["lowest_sample_rate"] or 0)
            self.segment_seconds = float(stored["segment_seconds"] or 10)
            unused = stored.get("unused_columns")
            self.unused_columns = columns.parse_columns(unused, self.dim) if unused else []
            self.parts = self.read_parts()
            self.classifier = config.from_settings(
                "classifier", stored["classifier"], model_dir.DESCRIPTION, stored.get("plugin")
            )
            self.scorer = self.classifier.scorer(self.weights, device)
            trial = self.scores([np.ones((1, self.dim), np.float32)])
            fitting = trial is not None and trial.shape == (len(self.scenes),)
            require(fitting, "its scenes and weights disagree")

    def read_parts(self) -> list[columns.Part]:
        if self.description["features"] is None:
            return []
        parts = columns.from_document(self.description["features"], model_dir.DESCRIPTION)
        described = sum(len(part.columns) for part in parts)
        require(described == self.dim, "its features and its dimension disagree")
        for part in parts:
            require(
                part.weights is None or part.weights == part.feature.weights_digest,
                f"its {config.type_name(part.feature)} has other pretrained weights than it was "
                "trained with; restore those, or train it again",
            )
        return parts

    def save(self, directory: str | Path) -> None:
        """Write a model directory that `load_model` opens."""
        with claim(Path(directory), model_dir.NAMES):
            model_dir.write_model(Path(directory), self.description, self.weights)

    @property
    def calibrated(self) -> bool:
        """Whether its probabilities were fitted to locations that it had not heard."""
        fitted = bool(self.description["temperature"])
        twice = fitted and self.classifier.calibrates_itself  # as release 0.1.0 did
        return bool(self.description.get("calibrated", fitted)) and not twice

    @property
    def window_seconds(self) -> float:
        """The length of audio that it is best asked about."""
        return min(max(self.segment_seconds, 1), 60)

    @property
    def caveats(self) -> list[str]:
        """What a reader of its probabilities should know."""
        caveats = []
        if self.description.get("simulated"):
            caveats.append("The model was trained on simulated audio.")
        if not self.calibrated:
            caveats.append("The probabilities are not calibrated.")
        versions = {self.classifier: self.description.get("version", 1)}
        versions |= {part.feature: part.version for part in self.parts}
        for method, version in versions.items():
            if version != registry.entry_of(method).version:
                caveats.append(
                    f"The model was trained with another version of {config.type_name(method)}. If "
                    "that gave other numbers, the answers are wrong until it is trained again."
                )
        return caveats

    def mean_over_frames(self, function: Function, tracks: Iterable[Rows]) -> Array | None:
        return self.means_over_frames(function, [tracks])[0]

    def means_over_frames(
        self, function: Function, utterances: Sequence[Iterable[Rows]]
    ) -> list[Array | None]:
        size = BLOCK_VALUES // max(self.dim, 128)

        def on_used_columns(block: Array) -> Array:
            block[:, self.unused_columns] = 0
            return function(block)

        return utterance_means(on_used_columns, utterances, size, self.scorer.context)

    def scores(self, tracks: Iterable[Rows]) -> Array | None:
        """One score per scene from all frames of an utterance's tracks, or None without frames."""
        return self.scores_of_each([tracks])[0]

    def scores_of_each(self, utterances: Sequence[Iterable[Rows]]) -> list[Array | None]:
        means = self.means_over_frames(self.scorer.evidence, utterances)
        return [None if evidence is None else self.scorer.scores(evidence) for evidence in means]

    def require_features(self) -> None:
        require(
            self.parts,
            f"{self.directory}: was trained on archives without a feats.json, so it does not know "
            "how to make its features from audio; use steps/decode.py",
        )

    @property
    def framed(self) -> list[Framed]:
        return [part.feature for part in self.parts if isinstance(part.feature, Framed)]

    def validate(self, source: Source) -> list[str]:
        """Refuse audio that lacks channels, and return a warning for audio that lacks a band.

        Pooled features need neither: their models make do with what there is.
        """
        self.require_features()
        for part in self.parts:
            streaming.require_channels(part.feature, source)
        highest = max((feature.sample_rate for feature in self.framed), default=0)
        learnt = min(highest, self.lowest_rate)
        if source.rate >= learnt:
            return []
        return [
            f"has nothing above {source.rate // 2} Hz, and the model learnt from up to "
            f"{learnt // 2} Hz, so it may well be wrong; the best system copes with this"
        ]

    def describe_fault(self, fault: faults.StereoFault) -> str:
        if self.framed:
            return f"{fault}; this model hears the channels' mean, so it may well be wrong"
        return f"{fault}, which is made up for"

    @property
    def is_neural(self) -> bool:
        return self.classifier.neural or any(part.feature.neural for part in self.parts)

    @property
    def uses_gpu(self) -> bool:
        if not self.is_neural:
            return False
        from sonoscene.device import choose_card  # torch is slow to import

        return choose_card(self.device) is not None

    def threads(self, nj: int) -> Workers:
        """In a host program, torch has threads of its own."""
        require(nj >= 1, "nj must be at least 1")
        return Workers(1 if self.is_neural else nj)

    @property
    def piece_seconds(self) -> float:
        pooled = (part.feature for part in self.parts if isinstance(part.feature, Pooled))
        return next((feature.piece_seconds for feature in pooled), 1)

    def assess(self, heard: Heard) -> Assessment:
        means = self.mean_over_frames(self.scorer.assess, heard.tracks)
        return Assessment(means, sum(map(len, heard.tracks)), heard.seconds)

    def decide(self, assessments: Sequence[Assessment]) -> Prediction:
        """From the mean over all frames."""
        sounding = [one for one in assessments if one.means is not None]
        if not sounding:
            return Prediction(NO_SCENE, 1.0, {})
        means, frames, *_ = zip(*sounding)
        *evidence, familiarity = np.average(means, axis=0, weights=frames)
        scores = self.scorer.scores(np.array(evidence))
        probabilities = dict(zip(self.scenes, softmax(scores / self.temperature).tolist()))
        scene = self.scenes[scores.argmax()]
        least = min(MIN_SECONDS, self.segment_seconds / 2)
        known = familiarity >= 0 and sum(one.seconds for one in sounding) >= least
        return Prediction(scene if known else UNKNOWN, probabilities[scene], probabilities)

    def predict(self, heard: Heard) -> Prediction:
        return self.decide([self.assess(heard)])

    def hear_span(self, source: Source, span: range) -> tuple[Heard, tuple[str, ...]]:
        """With what is wrong with the audio."""
        warnings = self.validate(source)
        heard = hear(self.parts, source, span, self.device)
        warnings += map(self.describe_fault, heard.faults)
        return heard, tuple(f"{source.name}: {warning}" for warning in warnings)

    def assess_span(self, source: Source, span: range) -> Assessment:
        heard, warnings = self.hear_span(source, span)
        with error_context(source.name):
            return self.assess(heard)._replace(span=span, warnings=warnings)

    def conclude(self, assessments: Sequence[Assessment]) -> Prediction:
        log_once(warning for one in assessments for warning in one.warnings)
        return self.decide(assessments)

    def classify_source(self, source: Source) -> Prediction:
        return self.conclude(assess_whole(source, self.assess_span, self.piece_seconds))

    def embed_source(self, source: Source) -> Array:
        heard, warnings = self.hear_span(source, source.span())
        log_once(warnings)
        embedding = self.mean_over_frames(self.scorer.embeddings, heard.tracks)
        if embedding is None:
            raise InputError(f"{source.name}: is silent, so it has no embedding")
        return embedding.astype(np.float32)

    def classify(
        self,
        samples: Array,
        sample_rate: int,
        layout: str | None = None,
        channels: ChannelNumbers | None = None,
    ) -> Prediction:
        """Classify floats of shape (samples,) or (samples, channels), with a full scale of 1.

        `layout` is for more than two channels of no stated convention. `channels` picks some,
        counted from 1.
        """
        source = with_layout([ArraySource(samples, sample_rate)], layout, channels)
        return self.classify_source(source)

    def classify_file(
        self,
        path: File,
        layout: str | None = None,
        channels: ChannelNumbers | None = None,
        nj: int = THREADS,
    ) -> Prediction:
        """Classify a whole file, given by its path or as a binary file object."""
        [result] = self.classify_each([path], layout, channels, self.threads(nj))
        if result.scene is None:
            raise InputError(result.error)
        return Prediction(result.scene, result.probability, result.probabilities)

    def classify_files(
        self,
        files: File | Iterable[File],
        layout: str | None = None,
        channels: ChannelNumbers | None = None,
        nj: int = THREADS,
    ) -> Iterator[FilePrediction]:
        """Classify files, and the audio files in folders. A bad one gets an `error`."""
        listed = each_file(files)
        # A generator may wait for its next file, or reuse its last, so it is not read ahead.
        for some in [list(listed)] if isinstance(files, Collection | Path) else zip(listed):
            yield from self.classify_each(some, layout, channels, self.threads(nj))

    def classify_each(
        self,
        files: Iterable[File],
        layout: str | None,
        channels: ChannelNumbers | None,
        workers: Workers,
    ) -> Generator[FilePrediction, None, None]:
        self.require_features()
        if self.uses_gpu:  # a fork cannot use it, and each process would need a context of its own
            workers = Workers(1)
        opener = partial(open_file, layout=layout, channels=channels, strict=False)
        assessor = FileAssessor(opener, self.assess_span, self.piece_seconds, workers)
        with closing(assessor.outcomes(files)) as outcomes:
            for file, outcome in outcomes:
                name = str(file if isinstance(file, str | Path) else getattr(file, "name", ""))
                if isinstance(outcome, InputError):
                    yield FilePrediction(name, None, math.nan, {}, str(outcome))
                else:
                    yield FilePrediction(name, *self.conclude(outcome))

    def classify_stream(
        self,
        blocks: Iterable[Array],
        sample_rate: int,
        window_seconds: float | None = None,
        layout: str | None = None,
        channels: ChannelNumbers | None = None,
    ) -> Iterator[WindowPrediction]:
        """Classify each window of blocks of any size, as soon as it is whole."""
        size = round((window_seconds or self.window_seconds) * sample_rate)
        for start, samples in cut_windows(blocks, size):
            prediction = self.classify(samples, sample_rate, layout, channels)
            end = start + len(samples)
            yield WindowPrediction(start / sample_rate, end / sample_rate, *prediction)

    def embed(
        self,
        samples: Array,
        sample_rate: int,
        layout: str | None = None,
        channels: ChannelNumbers | None = None,
    ) -> Array:
        """The vector that the model decides from, averaged over the audio."""
        return self.embed_source(with_layout([ArraySource(samples, sample_rate)], layout, channels))

    def embed_file(
        self, path: File, layout: str | None = None, channels: ChannelNumbers | None = None
    ) -> Array:
        with open_file(path, layout, channels, strict=False) as source:
            return self.embed_source(source)


def log_once(warnings: Iterable[str]) -> None:
    for warning in dict.fromkeys(warnings):
        log.warning("%s", warning)
