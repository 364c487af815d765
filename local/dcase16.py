#!/usr/bin/env python3
"""TUT Acoustic Scenes 2016 (DCASE 2016 task 1): download it, simulate one like it, or list it."""

import argparse
import re
from itertools import product
from pathlib import Path

import simulate
import zenodo
from sonoscene import cli, corpus, files
from sonoscene.datadir import DataDir
from sonoscene.errors import InputError, require

DEVELOPMENT, EVALUATION = (
    "TUT-acoustic-scenes-2016-development",
    "TUT-acoustic-scenes-2016-evaluation",
)
CLIP_SECONDS, FOLDS = 30, range(1, 5)
CLIPS, EVALUATION_CLIPS = 1170, 390
# Table 3 of Moritz and others: the baseline, then their system.
BY_SCENE = {
    "beach": (69.3, 79.5),
    "bus": (79.6, 56.4),
    "cafe/restaurant": (83.2, 44.9),
    "car": (87.2, 96.2),
    "city_center": (85.5, 88.5),
    "forest_path": (81.0, 98.7),
    "grocery_store": (65.0, 87.2),
    "home": (82.1, 76.9),
    "library": (50.4, 69.2),
    "metro_station": (94.7, 79.5),
    "office": (98.6, 76.9),
    "park": (13.9, 56.4),
    "residential_area": (77.7, 88.5),
    "train": (33.6, 64.1),
    "tram": (85.4, 84.6),
}
PUBLISHED = {
    system: {"accuracy": mean, "scenes": {scene: both[column] for scene, both in BY_SCENE.items()}}
    for column, (system, mean) in enumerate([("baseline_gmm", 72.5), ("amfb_tdnn", 76.5)])
}
PUBLISHED_ON_EVALUATION = {"baseline_gmm": {"accuracy": 77.2}}
SOURCE = "Published figures are from Moritz and others, 2016, and from the challenge's baseline."

Listing = dict[str, tuple[str | None, str]]  # clip -> its scene, and the line that lists it


def download(args: argparse.Namespace) -> None:
    sets = (DEVELOPMENT, EVALUATION) if args.eval == "true" else (DEVELOPMENT,)
    zenodo.fetch(args, lambda _, name: name.startswith(sets), expansion=1.25)


def make_demo(args: argparse.Namespace) -> None:
    clips, lines = {}, dict[str, list[str]]()
    starts = range(0, max(args.seconds - CLIP_SECONDS, 0) + 1, CLIP_SECONDS)
    seconds = min(args.seconds, CLIP_SECONDS)
    for (number, scene), location, start in product(
        enumerate(BY_SCENE), range(args.locations), starts
    ):
        name = f"audio/s{number:02d}{location:02d}_{start}_{start + seconds}.wav"
        clips[f"{DEVELOPMENT}/{name}"] = simulate.Clip(number, location, start, seconds)
        lines.setdefault(f"{DEVELOPMENT}/meta.txt", []).append(f"{name}\t{scene}\n")
        for fold in FOLDS:
            tested = (number + location) % len(FOLDS) + 1 == fold
            for part in ("test", "evaluate") if tested else ("train",):
                line = f"{name}\n" if part == "test" else f"{name}\t{scene}\n"
                lines.setdefault(
                    f"{DEVELOPMENT}/evaluation_setup/fold{fold}_{part}.txt", []
                ).append(line)
    held_out = product(enumerate(BY_SCENE), range(args.locations // 3), starts)
    for count, ((number, scene), location, start) in enumerate(
        held_out if args.eval == "true" else (), 1
    ):
        name = f"audio/{count}.wav"
        clips[f"{EVALUATION}/{name}"] = simulate.Clip(number, 100 + location, start, seconds)
        lines.setdefault(f"{EVALUATION}/evaluation_setup/test.txt", []).append(f"{name}\n")
        lines.setdefault(f"{EVALUATION}/evaluation_setup/evaluate.txt", []).append(
            f"{name}\t{scene}\n"
        )
    lists = {name: "".join(own) for name, own in lines.items()}
    lists |= {
        f"{Path(name).parts[0]}/{corpus.SIMULATED}": f"{corpus.SIMULATED_NOTE}\n" for name in lists
    }
    simulate.write_corpus(args.corpus, clips, lists, 44_100, 2, args.nj)


def read_list(path: Path) -> Listing:
    listing: Listing = {}
    for number, line in enumerate(files.read_text(path).split("\n"), 1):
        if fields := line.split():
            require(fields[0] not in listing, f"{path}:{number}: {fields[0]} is listed twice")
            listing[fields[0]] = (fields[1] if fields[1:] else None, f"{path}:{number}")
    return listing


def find_set(root: Path, name: str, mark: str) -> Path:
    """The set's folder: the one given, one in it, or one beside it."""
    for folder in (root, root / name, root.absolute().parent / name):
        if (folder / "evaluation_setup" / mark).exists() and root.is_dir():
            return folder
    raise InputError(f"{root}: found no {name}/evaluation_setup/{mark}; for zips, use --zip-dir")


def development_recordings(folder: Path) -> list[corpus.Recording]:
    labels, setup = read_list(folder / "meta.txt"), folder / "evaluation_setup"
    folds: dict[str, int] = {}
    for fold in FOLDS:
        tested, trained = (
            read_list(setup / f"fold{fold}_{part}.txt") for part in ("test", "train")
        )
        for clip, (_, where) in (tested | trained).items():
            require(clip in labels, f"{where}: {clip} is not in {folder / 'meta.txt'}")
        for clip, (_, where) in tested.items():
            require(folds.setdefault(clip, fold) == fold, f"{where}: {clip} is tested in two folds")
            require(clip not in trained, f"{where}: fold {fold} both trains on {clip} and tests it")
    recordings = []
    for clip, (scene, where) in labels.items():
        require(scene, f"{where}: {clip} has no scene")
        require(clip in folds, f"{where}: no fold tests {clip}")
        location = re.sub(r"_\d+_\d+$", "", Path(clip).stem)
        recordings.append(corpus.Recording(folder / clip, scene, location, folds[clip], where))
    return recordings


def evaluation_recordings(folder: Path) -> list[corpus.Recording]:
    clips = read_list(folder / "evaluation_setup/test.txt")
    places = [folder / "evaluation_setup/evaluate.txt", folder / "meta.txt"]
    listings = (read_list(path) for path in places if path.exists())
    labels = next((own for own in listings if any(scene for scene, _ in own.values())), {})
    for clip, (_, where) in clips.items() if labels else ():
        require(labels.get(clip, [None])[0], f"{where}: {clip} has no scene, though others do")
    return [
        corpus.Recording(
            folder / clip, labels[clip][0] if labels else None, Path(clip).stem, None, where
        )
        for clip, (_, where) in clips.items()
    ]


def listed(folder: Path, recordings: list[corpus.Recording], **about: object) -> DataDir:
    about |= {"source": str(folder.absolute())}
    return corpus.build(recordings, corpus.read_headers(recordings, None), 0, about)


def prepare(args: argparse.Namespace) -> None:
    folder, with_evaluation = (
        find_set(args.corpus, DEVELOPMENT, "fold1_test.txt"),
        args.eval == "true",
    )
    data = listed(
        folder,
        development_recordings(folder),
        name="DCASE 2016 task 1",
        evaluation=with_evaluation,
        notes=["The folds are the corpus's own. The clips of one recording are one location."],
    )
    corpus.add_published(data, PUBLISHED, SOURCE, CLIPS)
    if with_evaluation:
        folder = find_set(args.corpus, EVALUATION, "test.txt")
        held_out = listed(folder, evaluation_recordings(folder), locations_unknown=True)
        corpus.add_published(held_out, PUBLISHED_ON_EVALUATION, SOURCE, EVALUATION_CLIPS)
        corpus.write(held_out, args.data / "eval")
    corpus.write(data, args.data / "all")


def main() -> None:
    parser = cli.Parser(__doc__)
    commands = {"download": download, "simulate": make_demo, "prepare": prepare}
    getting, simulating, preparing = (parser.add_command(*command) for command in commands.items())
    for command in (getting, simulating, preparing):
        command.add_argument(
            "--eval",
            nargs="?",
            const="true",
            choices=["true", "false"],
            help="the evaluation set too",
        )
    zenodo.add_options(getting)
    simulate.add_options(simulating, locations=4, seconds=10)
    preparing.add_paths("corpus", "data")
    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    cli.run(main)
