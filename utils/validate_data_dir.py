#!/usr/bin/env python3
"""Check data directories: Kaldi's rules, every audio file, and the archives.

Also looks for the same audio in two folds, or in two of the directories. Pipes are not run.
"""

import logging
from pathlib import Path

from sonoscene import cli
from sonoscene.data.audio_checks import validate_audio, validate_audio_once
from sonoscene.data.datadir import DataDir
from sonoscene.data.feature_store import StoredFeatures
from sonoscene.data.validation import validate_form
from sonoscene.errors import require
from sonoscene.pipeline import columns


def validate_lists(data: DataDir) -> None:
    has_content = "wav.scp" in data.tables or "feats.scp" in data.tables
    require(has_content, f"{data.path}: has no wav.scp or feats.scp")
    validate_form(data)
    if "feats.scp" in data.tables:
        features = StoredFeatures(data)
        columns.parts_of(data, features.dim)
        for key in data.utterances:
            features.live(key)


def main() -> None:
    parser = cli.Parser(__doc__, "nj")
    parser.add_argument("--no-audio", action="store_true", help="do not open the audio files")
    parser.add_argument(
        "--remember",
        action="store_true",
        help="note in the first DATA that the audio passed, and skip it while nothing changes",
    )
    parser.add_argument("data", type=Path, nargs="+", metavar="DATA")
    args = parser.parse_args()
    sets = [DataDir.read(path) for path in args.data]
    for data in sets:
        validate_lists(data)
    if not args.no_audio:
        (validate_audio_once if args.remember else validate_audio)(sets, args.nj)
    for data in sets:
        logging.getLogger(__name__).info("%s is valid", data.path)


if __name__ == "__main__":
    cli.run(main)
