#!/usr/bin/env python3
"""EigenScape (Green and Murphy, 2017): download it, simulate one like it, or list it."""

import argparse
import re
from pathlib import Path

import simulate
import zenodo
from sonoscene import audio, cli, corpus
from sonoscene.audio.files import open_raw
from sonoscene.errors import require

RECORD = "2628463"  # in the earlier record, two files of Park hold raw capsules
LITE = "Lite-EigenScape.zip"
SCENES = ["Beach", "BusyStreet", "Park", "PedestrianZone", "QuietStreet", "ShoppingCentre"]
SCENES += ["TrainStation", "Woodland"]
FILE_NAME = re.compile(rf"({'|'.join(SCENES)})[.-]0?([1-9]\d?)(-Raw)?")
SEGMENT_SECONDS, FOLDS, SEGMENTS = 30, 4, 1280
PUBLISHED = {
    "mfcc_gmm": {"accuracy": 58, "scenes": dict(zip(SCENES, [36, 92, 46, 52, 57, 69, 26, 84]))},
    "dirac_gmm": {"accuracy": 64},
    "azimuth_gmm": {"accuracy": 42},
    "elev_diff_gmm": {
        "accuracy": 69,
        "without": 78,
        "folds": dict(zip("1234", [66, 61, 74, 76])),
        "scenes": {"Beach": 8, "PedestrianZone": 97},
    },
}
DIFFERENCES = (
    "Published figures are from Green and Murphy, 2017; some are given there only in a plot. Our "
    "folds differ from theirs, which were never published. Our DirAC values differ too: they give "
    "a plane wave its own direction and no diffuseness, and the authors' code does not."
)


def download(args: argparse.Namespace) -> None:
    full = args.full == "true"
    zenodo.fetch(
        args, lambda record, name: record == RECORD and (name != LITE) == full, 1.22 if full else 1
    )


def make_demo(args: argparse.Namespace) -> None:
    clips = {
        f"{scene}.{location}.flac": simulate.Clip(number, location, 0, args.seconds)
        for number, scene in enumerate(SCENES)
        for location in range(1, args.locations + 1)
    }
    simulate.write_corpus(args.corpus, clips, {}, 48_000, 4, args.nj)


def find_recordings(root: Path) -> list[corpus.Recording]:
    require(root.is_dir(), f"{root}: no such folder")
    names = {
        path: name for path in audio.find_audio(root) if (name := FILE_NAME.fullmatch(path.stem))
    }
    require(names, f"{root}: has no files such as Beach.1.flac; for zips, use --zip-dir instead")
    # Of several forms of a recording, the one with all orders wins, and a raw one loses.
    ranked = sorted(names, key=lambda path: (not names[path][3], path.suffix.lower() == ".wav"))
    found = {(names[path][1], int(names[path][2])): path for path in ranked}
    for scene in sorted({scene for scene, _ in found}):
        for number in sorted({number for _, number in found}):
            require((scene, number) in found, f"{root}: {scene}.{number} is missing")
    return [corpus.Recording(path, scene, f"{scene}.{n}") for (scene, n), path in found.items()]


def require_ambisonic(path: Path) -> None:
    with open_raw(path) as source:
        require(
            source.channels != 32,
            f"{path}: its 32 channels are a microphone's raw capsules, not Ambisonics. Zenodo's "
            f"record 1284156 has such files for Park; take them from the corrected record {RECORD}",
        )


def prepare(args: argparse.Namespace) -> None:
    recordings = find_recordings(args.corpus)
    about = {
        "name": "EigenScape",
        "source": str(args.corpus.absolute()),
        "also_without": "Beach",
        "notes": ["Each recording is one location."],
    }
    for recording in recordings:
        require_ambisonic(recording.path)
    headers = corpus.read_headers(recordings, "ambix", args.channels)
    data = corpus.build(recordings, headers, SEGMENT_SECONDS, about)
    corpus.add_published(data, PUBLISHED, DIFFERENCES, SEGMENTS)
    corpus.write(corpus.with_folds(data, FOLDS, args.seed), args.data)


def main() -> None:
    parser = cli.Parser(__doc__)
    getting = parser.add_command("download", download)
    getting.add_argument(
        "--full",
        nargs="?",
        const="true",
        choices=["true", "false"],
        help="all four orders (113.6 GB)",
    )
    zenodo.add_options(getting)
    simulate.add_options(parser.add_command("simulate", make_demo), locations=8, seconds=30)
    parser.add_command("prepare", prepare, "seed", "channels").add_paths("corpus", "data")
    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    cli.run(main)
