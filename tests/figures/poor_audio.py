#!/usr/bin/env python3
"""Train on clean recordings and test on poor copies; then let a format be the label.

SCENES holds <scene>/<file>, a location to a file. Needs ffmpeg.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
import soxr

from common import read_segments, show, splits, train, unchanged
from sonoscene import cli
from sonoscene.audio import find_audio
from sonoscene.pipeline.systems import load_system


def resampled(low, back, samples, rate):
    narrow = soxr.resample(samples, rate, low)
    wide = soxr.resample(narrow, low, rate) if back else narrow
    return np.round(wide * 2**15) / 2**15, rate if back else low


def mp3(kbits, channels, samples, rate):
    with tempfile.TemporaryDirectory() as folder:
        soundfile.write(f"{folder}/a.wav", samples, rate, "FLOAT")
        options = f"-ac {channels} -ar 44100 -b:a {kbits}k".split()
        subprocess.run(
            ["ffmpeg", "-v", "error", "-i", "a.wav", *options, "a.mp3"], cwd=folder, check=True
        )
        return soundfile.read(f"{folder}/a.mp3", dtype="float32", always_2d=True)


def dual_mono(samples, rate):
    dither = np.random.default_rng(0).triangular(-1, 0, 1, (len(samples), 2))
    return np.round(samples.mean(axis=1, keepdims=True) * 2**15 + dither) / 2**15, rate


POOR = {
    "as they are": unchanged,
    "at 8 kHz": partial(resampled, 8000, False),
    "upsampled from 8 kHz": partial(resampled, 8000, True),
    "32 kbit/s MP3, mono": partial(mp3, 32, 1),
    "32 kbit/s MP3, stereo": partial(mp3, 32, 2),
}
FORMATS = {
    "upsampled from 16 kHz": partial(resampled, 16_000, True),
    "56 kbit/s MP3, mono": partial(mp3, 56, 1),
    "56 kbit/s MP3, stereo": partial(mp3, 56, 2),
    "mono on two channels, with dither": dual_mono,
}


def poor_audio(system, paths, clean):
    models = [
        (out, train(system, [s for s in clean if s.location not in out]))
        for out in splits(clean, 12)
    ]
    for name, change in POOR.items():
        poor, pairs = read_segments(system, paths, change), []
        for held_out, answer in models:
            tested = [segment for segment in poor if segment.location in held_out]
            pairs += zip(tested, answer(tested))
        show(f"{name}: right", [s.scene == a.scene for s, a in pairs])
        sure = [s.scene != a.scene and a.known and a.probability > 0.9 for s, a in pairs]
        show(f"{name}: wrong at over 0.9", sure)


def formats_by_lot(system, paths, clean):
    places, rng = sorted({segment.location for segment in clean}), np.random.default_rng(0)
    for name, change in FORMATS.items():
        changed, right = read_segments(system, paths, change), []
        for _ in range(10):
            drawn = set(rng.permutation(places)[: len(places) // 2])
            segments = [s._replace(scene="a") for s in clean if s.location not in drawn]
            segments += [s._replace(scene="b") for s in changed if s.location in drawn]
            for held_out in splits(segments, 1):
                answer = train(system, [s for s in segments if s.location not in held_out])
                tested = [s for s in segments if s.location in held_out]
                right += [s.scene == a.scene for s, a in zip(tested, answer(tested))]
        show(f"labels by lot, one {name}: right", right)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system")
    parser.add_argument("scenes", type=Path)
    args = parser.parse_args()
    system, paths = load_system(args.system), find_audio(args.scenes)
    clean = read_segments(system, paths)
    poor_audio(system, paths, clean)
    formats_by_lot(system, paths, clean)


if __name__ == "__main__":
    cli.run(main)
