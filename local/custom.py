#!/usr/bin/env python3
"""List a user's own recordings, from folders named by scene or from a table, in DATA.

The test rows of a fixed split go to the directory eval beside it.
"""

from pathlib import Path

from sonoscene import cli, corpus
from sonoscene.corpus.custom import read_collection
from sonoscene.data.datadir import DEVELOPMENT, EVALUATION
from sonoscene.errors import require


def main() -> None:
    parser = cli.Parser(__doc__, "seed", "layout", "channels")
    parser.add_argument("--corpus", default="", help="a folder with a folder for each scene")
    parser.add_argument("--labels", default="", help="a table of file and scene, or a label file")
    parser.add_argument(
        "--segment-seconds", type=cli.number(float, 0), default=10, help="0: whole files"
    )
    parser.add_argument("--num-folds", type=cli.number(int, 2), default=4)
    parser.add_paths("data")
    args = parser.parse_args()
    require(bool(args.corpus) != bool(args.labels), "give either --corpus DIR or --labels FILE")
    source = Path(args.corpus or args.labels)
    if args.corpus:
        require(source.is_dir(), f"{source}: no such folder; a table goes with --labels")
    else:
        require(not source.is_dir(), f"{source}: is a folder, which goes with --corpus")
    collection = read_collection(source, args.segment_seconds, args.layout, args.channels)
    sets = collection.for_training(args.num_folds, args.seed)
    if EVALUATION in sets:
        corpus.write(sets[EVALUATION], args.data.absolute().with_name(EVALUATION))
    corpus.write(sets[DEVELOPMENT], args.data)


if __name__ == "__main__":
    cli.run(main)
