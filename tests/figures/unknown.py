#!/usr/bin/env python3
"""How often a system says (unknown), of known scenes at new places and of other sounds.

SCENES holds <scene>/<file>, a location to a file. With --work-dir it is instead the first piece of
each utterance of a recipe's run of that system. DATA is the tests' folder of real audio.
"""

import argparse
from pathlib import Path

import numpy as np

from common import Segment, features_of, read_segments, show, splits, train
from sonoscene import cli
from sonoscene.audio import find_audio
from sonoscene.data.datadir import DataDir
from sonoscene.data.feature_store import StoredFeatures
from sonoscene.pipeline.systems import load_system

UNRELATED = ("Dog", "Baby", "Clock", "sneeze", "Chainsaw", "Rooster")  # of ESC-10
RATE = 48_000


def plain_sounds():
    """Noises of several colours, hums and tones, at 16 bits."""
    rng, time = np.random.default_rng(0), np.arange(10 * RATE) / RATE
    hz = np.fft.rfftfreq(len(time), 1 / RATE) + 20
    white = [np.fft.rfft(rng.normal(size=len(time))) for _ in range(4)]
    sounds = [np.fft.irfft(one * hz**slope) for one, slope in zip(white, (0, -0.5, -1, 0.5))]
    sounds += [np.sin(2 * np.pi * pitch * time) for pitch in (50, 250, 440, 1000, 5000)]
    for mains in (50, 60):
        hum = sum(np.sin(2 * np.pi * mains * n * time + n * n) / n for n in range(1, 20))
        sounds += [hum, hum + rng.normal(0, 0.3, len(time))]
    return [np.round(sound / sound.std() * size) / 2**15 for sound in sounds for size in (30, 3000)]


def stored_segments(system, work):
    data = DataDir.read(work / "data/systems" / system.name / "all")
    matrices = StoredFeatures(data).matrices
    return [Segment(matrices[k][:1], data["utt2scene"][k], data["utt2spk"][k]) for k in matrices]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work-dir", action="store_true")
    parser.add_argument("system")
    parser.add_argument("scenes", type=Path)
    parser.add_argument("data", type=Path)
    args = parser.parse_args()
    system = load_system(args.system)
    if args.work_dir:
        segments = stored_segments(system, args.scenes)
    else:
        segments = read_segments(system, find_audio(args.scenes))

    known, left_out = [], []
    for held_out in splits(segments, 1 if args.work_dir else 6):
        answer = train(system, [s for s in segments if s.location not in held_out])
        known += answer([s for s in segments if s.location in held_out])
    show("known scenes at new places", [not one.known for one in known])
    for scene in sorted({segment.scene for segment in segments}):
        answer = train(system, [s for s in segments if s.scene != scene])
        left_out += answer([s for s in segments if s.scene == scene])
    show("a scene left out of training", [not one.known for one in left_out])

    events = [
        p for p in find_audio(args.data / "esc10") if any(n in p.parent.name for n in UNRELATED)
    ]
    others = {
        "ESC-10's unrelated events": read_segments(system, events),
        "plain noises, hums and tones": [
            Segment(features_of(system, sound, RATE), "", "") for sound in plain_sounds()
        ],
        "the forest day": read_segments(system, find_audio(args.data / "forest-day")),
    }
    answer = train(system, segments)
    for name, sounds in others.items():
        show(name, [not one.known for one in answer(sounds)])
    sure = [a.scene for a in answer(others["the forest day"]) if a.known and a.probability > 0.9]
    print("The forest day's answers at over 0.9:", {str(s): sure.count(s) for s in set(sure)})


if __name__ == "__main__":
    cli.run(main)
