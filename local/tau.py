#!/usr/bin/env python3
"""TAU Urban Acoustic Scenes (DCASE 2018 to 2022, task 1): simulate one like it, or list it."""

import argparse
from itertools import product
from pathlib import Path

import simulate
from sonoscene import cli, corpus
from sonoscene.corpus.label_table import read_labels
from sonoscene.corpus.splits import require_fair_split
from sonoscene.errors import InputError, require
from sonoscene.text import csv_text, read_text

SCENES = ["airport", "bus", "metro", "metro_station", "park", "public_square", "shopping_mall"]
SCENES += ["street_pedestrian", "street_traffic", "tram"]
DEMO_CITIES, DEMO_DEVICES = ("north", "east", "south"), ("a", "b", "c")
COLUMNS: tuple[str, ...] = ("filename", "scene_label", "identifier", "source_label")


def make_demo(args: argparse.Namespace) -> None:
    clips, meta, trained, tested = {}, [COLUMNS], [COLUMNS[:2]], [COLUMNS[:2]]
    for (number, scene), location, second in product(
        enumerate(SCENES), range(args.locations), range(args.seconds)
    ):
        place = f"{DEMO_CITIES[(number + location) % 3]}-{100 * number + location}"
        device = DEMO_DEVICES[second % 3]
        name = f"audio/{scene}-{place}-{second}-0-{device}.wav"
        clips[name] = simulate.Clip(number, location, second, 1)
        meta.append((name, scene, place, device))
        (tested if location % 6 == 0 else trained).append((name, scene))
    tables = {
        "meta.csv": csv_text(meta, "\t"),
        "evaluation_setup/fold1_train.csv": csv_text(trained, "\t"),
        "evaluation_setup/fold1_evaluate.csv": csv_text(tested, "\t"),
    }
    simulate.write_corpus(args.corpus, clips, tables, 44_100, 1, args.nj)


def find_corpus(root: Path) -> Path:
    """The folder given, or the one development set in it."""
    if (root / "meta.csv").exists():
        return root
    found = sorted(path.parent for path in root.glob("*development*/meta.csv"))
    require(found, f"{root}: found no meta.csv; unpack the corpus's zips into one folder")
    require(len(found) == 1, f"{root}: holds {' and '.join(f.name for f in found)}; name one")
    return found[0]


def official_list(folder: Path, *parts: str) -> dict[Path, str]:
    """Each clip of the first of these lists that is there -> the line that names it."""
    for part, suffix in product(parts, ("csv", "txt")):
        if (path := folder / f"evaluation_setup/fold1_{part}.{suffix}").exists():
            lines = enumerate(read_text(path).split("\n"), 1)
            names = {line.split()[0]: f"{path}:{number}" for number, line in lines if line.strip()}
            return {folder / name: where for name, where in names.items() if name != COLUMNS[0]}
    raise InputError(f"{folder}: found no evaluation_setup/fold1_{parts[0]}.csv")


def with_device_and_city(recording: corpus.Recording) -> corpus.Recording:
    """A location is named <city>-<number>."""
    info = {"device" if name == "source_label" else name: cell for name, cell in recording.info}
    city = recording.location.rpartition("-")[0]
    return recording._replace(info=tuple((({"city": city} if city else {}) | info).items()))


def prepare(args: argparse.Namespace) -> None:
    folder = find_corpus(args.corpus)
    known = {one.path: with_device_and_city(one) for one in read_labels(folder / "meta.csv")}
    lists = official_list(folder, "train"), official_list(folder, "evaluate", "test")
    for path, where in (line for listed in lists for line in listed.items()):
        require(path in known, f"{where}: {path.name} is not in meta.csv")
        require(known[path].location, f"{known[path].where}: has no identifier of its location")
    trained, tested = ([known[path] for path in listed] for listed in lists)
    require(tested, f"{folder}: the official test list is empty")
    require_fair_split(trained, tested)
    headers = corpus.read_headers([*trained, *tested], None, args.channels)
    about = {
        "name": "TAU Urban Acoustic Scenes" if folder.name == "corpus" else folder.resolve().name,
        "source": str(folder.absolute()),
        "evaluation": True,
        "headline": "eval",
        "notes": [
            f"The split is the official one. It trains on {len(trained)} clips, and leaves out "
            f"the {len(known) - len(trained) - len(tested)} that are in neither list."
        ],
    }
    data = corpus.build(trained, headers, 0, about)
    corpus.write(corpus.build(tested, headers, 0, {}), args.data / "eval")
    if args.num_folds:
        data = corpus.with_folds(data, args.num_folds, args.seed)
    corpus.write(data, args.data / "all")


def main() -> None:
    parser = cli.Parser(__doc__)
    simulate.add_options(parser.add_command("simulate", make_demo), locations=4, seconds=6)
    preparing = parser.add_command("prepare", prepare, "seed", "channels")
    preparing.add_argument("--num-folds", type=cli.number(int, 0), default=0)
    preparing.add_paths("corpus", "data")
    args = parser.parse_args()
    args.action(args)


if __name__ == "__main__":
    cli.run(main)
