#!/usr/bin/env python3
"""TUT Acoustic Scenes 2016 (DCASE 2016 task 1): download, simulate or list it, or submit to it.

The 2017 corpus has the same lists, and can be listed too.
"""

import argparse
import logging
import re
from itertools import product
from pathlib import Path
from typing import NamedTuple

import simulate
import zenodo
from sonoscene import cli, corpus
from sonoscene.cli.steps import RECIPE_OPTIONS, recipe_of
from sonoscene.data.datadir import DataDir
from sonoscene.errors import InputError, require
from sonoscene.ownership import claim
from sonoscene.text import natural_order, read_text
from sonoscene.writing import write_text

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
LATER_CORPUS = "has a meta.csv, as the urban corpora from 2018 on do; run those with egs/tau/run.sh"


class Line(NamedTuple):
    where: str
    scene: str | None = None
    original: str | None = None  # the file that the clip was cut from, in the evaluation lists


Listing = dict[str, Line]  # by clip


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
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if fields := line.split():
            require(fields[0] not in listing, f"{path}:{number}: {fields[0]} is listed twice")
            listing[fields[0]] = Line(f"{path}:{number}", *fields[1:3])
    return listing


def recording_of(clip: str) -> str:
    """audio/a001_30_60.wav was cut from the recording a001."""
    return re.sub(r"_\d+_\d+$", "", Path(clip).stem)


def find_development_set(root: Path) -> Path:
    """The folder given, or one in it or beside it."""
    require(not (root / "meta.csv").exists(), f"{root}: {LATER_CORPUS}")
    named = [DEVELOPMENT, DEVELOPMENT.replace("2016", "2017")]
    for folder in (root, *(root / name for name in named), root.absolute().parent / DEVELOPMENT):
        if (folder / "evaluation_setup/fold1_test.txt").exists() and root.is_dir():
            return folder
    require(not any(root.glob("*/meta.csv")), f"{root}: {LATER_CORPUS}")
    raise InputError(
        f"{root}: found no {DEVELOPMENT}/evaluation_setup/fold1_test.txt; for zips, use --zip-dir"
    )


def find_evaluation_set(development: Path, year: int) -> Path:
    name = EVALUATION.replace("2016", str(year))
    for folder in (development / name, development.absolute().parent / name):
        if (folder / "evaluation_setup/test.txt").exists():
            return folder
    raise InputError(f"{development}: found no {name}/evaluation_setup/test.txt beside it")


def year_of(folder: Path, recordings: list[corpus.Recording]) -> int:
    """By the folder's name, or else by the clips, which are 10 s long in 2017."""
    if named := re.search(r"scenes.(201[67])", folder.resolve().name, re.IGNORECASE):
        return int(named[1])
    times = re.search(r"_(\d+)_(\d+)$", recordings[0].path.stem)
    return 2017 if times and int(times[2]) - int(times[1]) == 10 else 2016


def development_recordings(folder: Path) -> list[corpus.Recording]:
    labels, setup = read_list(folder / "meta.txt"), folder / "evaluation_setup"
    folds: dict[str, int] = {}
    for fold in FOLDS:
        tested, trained = (
            read_list(setup / f"fold{fold}_{part}.txt") for part in ("test", "train")
        )
        for clip, (where, *_) in (tested | trained).items():
            require(clip in labels, f"{where}: {clip} is not in {folder / 'meta.txt'}")
        for clip, (where, *_) in tested.items():
            require(folds.setdefault(clip, fold) == fold, f"{where}: {clip} is tested in two folds")
            require(clip not in trained, f"{where}: fold {fold} both trains on {clip} and tests it")
    recordings = []
    for clip, (where, scene, original) in labels.items():
        require(scene, f"{where}: {clip} has no scene")
        require(clip in folds, f"{where}: no fold tests {clip}")
        location = recording_of(original or clip)
        recordings.append(corpus.Recording(folder / clip, scene, location, folds[clip], where))
    return recordings


def evaluation_recordings(folder: Path) -> list[corpus.Recording]:
    """A clip's location is its original recording where a list names that, or else its own."""
    names = ("evaluation_setup/evaluate.txt", "meta.txt", "evaluation_setup/test.txt")
    listings = [read_list(folder / name) for name in names if (folder / name).exists()]
    recordings = []
    for clip, (where, *_) in listings[-1].items():
        lines = [listing[clip] for listing in listings if clip in listing]
        scene = next((line.scene for line in lines if line.scene), None)
        original = next((line.original for line in lines if line.original), None)
        location = recording_of(original) if original else Path(clip).stem
        recordings.append(corpus.Recording(folder / clip, scene, location, None, where))
    for one in recordings if any(one.scene for one in recordings) else ():
        require(one.scene, f"{one.where}: {one.path.name} has no scene, though others do")
    return recordings


def listed(
    args: argparse.Namespace, folder: Path, recordings: list[corpus.Recording], **about: object
) -> DataDir:
    headers = corpus.read_headers(recordings, None, args.channels)
    return corpus.build(recordings, headers, 0, about | {"source": str(folder.absolute())})


def prepare(args: argparse.Namespace) -> None:
    folder = find_development_set(args.corpus)
    recordings = development_recordings(folder)
    year = year_of(folder, recordings)
    data = listed(
        args,
        folder,
        recordings,
        name=f"DCASE {year} task 1",
        evaluation=args.eval == "true",
        notes=["The folds are the corpus's own. The clips of one recording are one location."],
    )
    if year == 2016:
        corpus.add_published(data, PUBLISHED, SOURCE, CLIPS)
    if args.eval == "true":
        trained_on = {one.location for one in recordings}
        folder = find_evaluation_set(folder, year)
        recordings = evaluation_recordings(folder)
        for one in recordings:
            leak = f"{one.where}: is cut from {one.location}, which the development set has too"
            require(one.location not in trained_on, leak)
        unknown = any(one.location == one.path.stem for one in recordings)
        held_out = listed(args, folder, recordings, locations_unknown=unknown)
        if year == 2016:
            corpus.add_published(held_out, PUBLISHED_ON_EVALUATION, SOURCE, EVALUATION_CLIPS)
        corpus.write(held_out, args.data / "eval")
    corpus.write(data, args.data / "all")


def submit(args: argparse.Namespace) -> None:
    """Write the challenge's format, if there is an evaluation set: a clip, a tab, and its scene."""
    recipe = recipe_of(args)
    if "eval" not in recipe.sets:
        return
    recipe.require_finished()
    simulated = any(data.corpus.get("simulated") for data in recipe.sets.values())
    name = "submission_simulated.txt" if simulated else "submission.txt"
    entries = recipe.sets["eval"]["wav.scp"]
    for system in recipe.systems:
        predictions = recipe.decoded(system, held_out=True).predictions
        clips = {Path(*Path(entries[key]).parts[-2:]): scene for key, scene in predictions.items()}
        lines = (f"{clip}\t{clips[clip]}\n" for clip in sorted(clips, key=natural_order))
        with claim(recipe.exp / system.name, [name]):
            write_text(recipe.exp / system.name / name, "".join(lines))
        logging.getLogger(__name__).info("wrote %s", recipe.exp / system.name / name)


def main() -> None:
    parser = cli.Parser(__doc__)
    getting = parser.add_command("download", download)
    simulating = parser.add_command("simulate", make_demo)
    preparing = parser.add_command("prepare", prepare, "channels")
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
    submitting = parser.add_command("submit", submit, *RECIPE_OPTIONS)
    submitting.add_paths("work_dir")
    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    cli.run(main)
