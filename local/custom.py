#!/usr/bin/env python3
"""List a user's own recordings, from folders named by scene or from a table, in DATA."""

import logging
import os
import unicodedata
from collections import Counter
from pathlib import Path

from sonoscene import audio, cli, corpus
from sonoscene.corpus import Header, Recording
from sonoscene.errors import require
from sonoscene.label_table import read_labels
from sonoscene.layouts import LAYOUTS
from sonoscene.tables import usual_spellings
from sonoscene.takes import group_takes

log = logging.getLogger(__name__)


def read_folders(root: Path) -> list[Recording]:
    """<scene>/<location>/<files>, or <scene>/<file>, whose location is left empty."""
    require(root.is_dir(), f"{root}: no such folder; a table goes with --labels")
    paths = audio.find_audio(root)
    require(paths, f"{root}: holds no audio files")
    parts = {path: path.relative_to(root).parts for path in paths}
    for path in paths:
        require(
            len(parts[path]) > 1, f"{path}: is in no scene's folder; expected {root}/<scene>/..."
        )
    usual = usual_spellings(own[0] for own in parts.values())
    for name in (name for name in usual if name != usual[name]):
        log.info("taking the folder %r to be the scene %r", name, usual[name])
    recordings = []
    for path, (folder, *below) in parts.items():
        scene = unicodedata.normalize("NFC", " ".join(usual[folder].split()))
        recordings.append(Recording(path, scene, f"{scene}/{below[0]}" if below[1:] else ""))
    return recordings


def locate(
    recordings: list[Recording], headers: dict[Path, Header], root: Path
) -> tuple[list[Recording], str]:
    """Give each loose file the location of its take, and say how locations were told apart."""
    loose = [recording for recording in recordings if not recording.location]
    takes: dict[Path, Path] = {}
    for scene in {recording.scene for recording in loose}:
        takes |= group_takes({one.path: headers[one.path] for one in loose if one.scene == scene})
    first_of: dict[Path, Recording] = {}
    for one in loose:
        first = first_of.setdefault(takes[one.path], one)
        require(
            one.fold == first.fold,
            f"{one.where}: names or time stamps mark {first.path.name} and {one.path.name} as "
            "parts of one take, but they are in two folds; if they are from two locations, say "
            "so in a location column",
        )
    how = []
    if len(loose) < len(recordings):
        how.append("Locations are as the folders or the table's location column name them.")
    if loose:
        sizes = Counter(takes.values())
        joined = [size for size in sizes.values() if size > 1]
        how.append(
            f"Each of the {len(loose)} loose files is taken to be a location of its own, unless "
            "names or time stamps mark files as parts of one take: "
            + (
                f"{sum(joined)} files make {len(joined)} such location(s)."
                if joined
                else "none do."
            )
        )
    located = [
        one._replace(location=one.location or os.path.relpath(takes[one.path], root))
        for one in recordings
    ]
    return located, " ".join(how)


def main() -> None:
    parser = cli.Parser(__doc__, "seed")
    parser.add_argument("--corpus", default="", help="a folder with a folder for each scene")
    parser.add_argument("--labels", default="", help="a table of file, scene[, location][, fold]")
    parser.add_argument(
        "--layout", default="", choices=["", *LAYOUTS], help=cli.SHARED["layout"]["help"]
    )
    parser.add_argument(
        "--segment-seconds", type=cli.number(float, 0), default=10, help="0: whole files"
    )
    parser.add_argument("--num-folds", type=cli.number(int, 2), default=4)
    parser.add_paths("data")
    args = parser.parse_args()
    require(bool(args.corpus) != bool(args.labels), "give either --corpus DIR or --labels FILE")
    require(not 0 < args.segment_seconds < 0.1, "--segment-seconds must be 0, or at least 0.1")
    source = Path(args.corpus or args.labels)
    require(args.corpus or not source.is_dir(), f"{source}: is a folder, which goes with --corpus")
    root = source if args.corpus else source.parent
    recordings = read_folders(root) if args.corpus else read_labels(source)
    headers = corpus.read_headers(recordings, args.layout or None)
    recordings, how = locate(recordings, headers, root)
    log.info("%s", how)
    given_folds = recordings[0].fold is not None
    about = {
        "name": f"Results for {root.resolve().name}",
        "source": str(source.absolute()),
        "table_digest": corpus.table_digest(source),
        "notes": [how + " The folds are the table's." * given_folds],
    }
    data = corpus.build(recordings, headers, args.segment_seconds, about)
    corpus.write(
        data if given_folds else corpus.with_folds(data, args.num_folds, args.seed), args.data
    )


if __name__ == "__main__":
    cli.run(main)
