#!/usr/bin/env python3
"""Copy the lists of those utterances of DATA that meet every condition given."""

from collections.abc import Iterable
from pathlib import Path

from sonoscene import cli
from sonoscene.data.datadir import DataDir, require_distinct
from sonoscene.data.tables import read_table
from sonoscene.errors import require


def main() -> None:
    parser = cli.Parser(__doc__)
    parser.add_argument("--utt-list", type=Path, help="a file whose lines start with utterances")
    parser.add_argument("--spk-list", type=Path, help="a file whose lines start with locations")
    parser.add_argument("--scene", action="append", default=[], help="may be given several times")
    parser.add_argument("--fold", action="append", default=[], help="may be given several times")
    parser.add_argument("--first", type=cli.number(int, 1), help="at most this many utterances")
    parser.add_argument("--exclude", action="store_true", help="keep the other utterances instead")
    parser.add_paths("data", "out_data")
    args = parser.parse_args()
    data = DataDir.read(args.data)
    require_distinct(args.out_data, data)
    conditions: list[tuple[dict[str, str], Iterable[str]]] = [
        (data[f"utt2{name}"], vars(args)[name]) for name in ("scene", "fold") if vars(args)[name]
    ]
    if args.utt_list:
        conditions.append(({key: key for key in data.utterances}, read_table(args.utt_list)))
    if args.spk_list:
        conditions.append((data["utt2spk"], read_table(args.spk_list)))
    for table, wanted in conditions:
        absent = sorted(set(wanted) - set(table.values()))
        require(not absent, f"{args.data}: has no {', '.join(absent[:5])}")
    chosen = [k for k in data.utterances if all(table[k] in wanted for table, wanted in conditions)]
    kept = set(chosen[: args.first])
    kept = set(data.utterances) - kept if args.exclude else kept
    require(kept, "no utterance is left")
    data.subset(kept).write(args.out_data)


if __name__ == "__main__":
    cli.run(main)
