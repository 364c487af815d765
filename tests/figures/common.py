"""Segments with their features, and fusion models of them, without a work directory."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import NamedTuple

import numpy as np
import soundfile

from sonoscene.arrays import softmax
from sonoscene.audio.sources import ArraySource, with_layout
from sonoscene.models.base import Run
from sonoscene.pipeline import columns, streaming

SEGMENT_SECONDS, MAX_SECONDS = 10, 80


class Segment(NamedTuple):
    rows: np.ndarray
    scene: str
    location: str


class Answer(NamedTuple):
    scene: str
    probability: float
    known: bool


def features_of(system, samples, rate):
    source, features = with_layout([ArraySource(samples, rate)]), [i.feature for i in system.inputs]
    tracks = streaming.extract(features, source, source.span()).tracks
    return np.hstack([np.vstack(list(tracks[feature][""].blocks)) for feature in features])


def segments_of(system, change, path):
    """Of at most the first 80 s of <scene>/<file>, after `change`."""
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    samples, rate = change(samples[: MAX_SECONDS * rate], rate)
    size = SEGMENT_SECONDS * rate
    starts = range(0, max(len(samples) - size // 2, 1), size)
    rows = (features_of(system, samples[start : start + size], rate) for start in starts)
    return [Segment(own, path.parent.name, path.stem) for own in rows]


def unchanged(samples, rate):
    return samples, rate


def read_segments(system, paths, change=unchanged):
    with ProcessPoolExecutor() as pool:
        return sum(pool.map(partial(segments_of, system, change), paths), [])


class Examples(list):
    def __init__(self, system, segments):
        super().__init__(segment.rows for segment in segments)
        parts = [columns.Part.current(one.feature) for one in system.inputs]
        self.scenes, self.labels = np.unique([s.scene for s in segments], return_inverse=True)
        self.locations = np.unique([s.location for s in segments], return_inverse=True)[1]
        self.lengths, self.dim = np.array(list(map(len, self))), system.dim
        self.tiers, self.activity = columns.tiers(parts), columns.activity(parts)


def train(system, segments):
    """A function from segments to their answers."""
    examples = Examples(system, segments)
    scorer = system.classifier.scorer(system.classifier.train(examples, Run()).weights)

    def answer(tested):
        rows, ends = np.vstack([s.rows for s in tested]), np.cumsum([len(s.rows) for s in tested])
        evidence, familiarity = (
            np.array([own.mean(axis=0) for own in np.split(function(rows), ends[:-1])])
            for function in (scorer.evidence, scorer.familiarity)
        )
        scenes, sure = examples.scenes[evidence.argmax(axis=1)], softmax(evidence).max(axis=1)
        return list(map(Answer, scenes, sure, familiarity[:, 0] >= 0))

    return answer


def splits(segments, rounds):
    """Sets of locations: each round holds out every location of a scene once, in a new order."""
    places = {}
    for segment in segments:
        places.setdefault(segment.scene, {})[segment.location] = None
    rng, count = np.random.default_rng(0), min(4, *map(len, places.values()))
    for _ in range(rounds):
        orders = [rng.permutation(list(own)) for own in places.values()]
        yield from ({p for order in orders for p in order[fold::count]} for fold in range(count))


def show(name, values):
    print(f"| {name} | {100 * np.mean(values):.1f} |", flush=True)
