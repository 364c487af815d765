"""Folds by time, for scenes that were all labelled at one site.

Days or shorter blocks then take the place of locations. A fold's model also learns nothing from
within a guard time of the blocks that test it, since a sound carries on across a block's edge.
"""

from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

from sonoscene.corpus import folds, listing
from sonoscene.corpus.recordings import Header, Recording
from sonoscene.corpus.stretches import cut, end_of
from sonoscene.data.datadir import DataDir
from sonoscene.text import natural_order


class Blocks(NamedTuple):
    seconds: int
    guard_seconds: int
    name: str


LONGEST_FIRST = (
    Blocks(86_400, 1800, "days"),
    Blocks(14_400, 1800, "blocks of 4 hours"),
    Blocks(3600, 600, "blocks of an hour"),
    Blocks(900, 180, "blocks of 15 minutes"),
    Blocks(300, 60, "blocks of 5 minutes"),
    Blocks(120, 30, "blocks of 2 minutes"),
)
ENOUGH = 2 / 3  # of the scenes. Shorter blocks test more of them, but flatter the model.


def file_starts(
    recordings: Sequence[Recording], headers: Mapping[Path, Header]
) -> dict[Path, float]:
    """Seconds on the recorder's clock. Files without a time follow one another by name."""
    sites = {one.path: one.location for one in recordings}
    starts, begun, ends = {}, dict[object, float](), dict[object, float]()
    for path in sorted(sites, key=lambda path: natural_order(path.name)):
        origin = headers[path].origin
        stamp = origin.stamp.time.replace(tzinfo=UTC).timestamp() if origin.stamp else None
        # The parts of a take may share a stamp, and its tracks run side by side.
        series = sites[path] if stamp is None else (origin.take, stamp)
        part = series, origin.take, origin.name.part
        starts[path] = begun.setdefault(part, ends.get(series, stamp or 0))
        ends[series] = starts[path] + origin.seconds
    return starts


def in_blocks(
    recordings: Sequence[Recording],
    headers: Mapping[Path, Header],
    segment_seconds: float,
    blocks: Blocks,
    about: dict[str, Any],
) -> DataDir:
    """The lists with each segment's block as its location, and with its time in utt2time."""
    starts = file_starts(recordings, headers)
    sites = listing.identifiers({one.location: one.location for one in recordings})

    def segments(one: Recording) -> Iterator[Recording]:
        for start, end in cut(one.start, end_of(one, headers[one.path]), segment_seconds):
            begin = (starts[one.path] + start) // blocks.seconds * blocks.seconds
            time = datetime.fromtimestamp(begin, UTC)
            name = f"{time:%Y%m%d_%H%M}" if headers[one.path].origin.stamp else f"{begin:07.0f}s"
            yield one._replace(location=f"{sites[one.location][-60:]}.{name}", start=start, end=end)

    listed = [segment for one in recordings for segment in segments(one)]
    timing = {"blocks": blocks.name, "guard_seconds": blocks.guard_seconds}
    data, times = listing.build(listed, headers, segment_seconds, about | timing), {}
    by_entry = {str(path.absolute()): start for path, start in starts.items()}
    for key, (recording, start, end) in data.segments.items():
        site, offset = data["utt2spk"][key].rpartition(".")[0], by_entry[data["wav.scp"][recording]]
        times[key] = f"{site} {offset + start:.3f} {offset + (end or 0):.3f}"
    return data.changed({"utt2time": times})


def fold_by_place_or_time(
    recordings: Sequence[Recording],
    headers: Mapping[Path, Header],
    segment_seconds: float,
    about: dict[str, Any],
    most: int,
    seed: int,
) -> DataDir:
    """By location if that tests half of the scenes, and else by the longest blocks that do well."""
    data = listing.build(recordings, headers, segment_seconds, about)
    if "utt2fold" in data.tables:
        return data
    scenes, best = len({one.scene for one in recordings}), folds.with_folds(data, most, seed)
    tested = len(folds.tested_scenes(best))
    for blocks in LONGEST_FIRST if tested < max(scenes / 2, 2) else ():
        data = in_blocks(recordings, headers, segment_seconds, blocks, about)
        data = folds.with_folds(data, most, seed)
        if (count := len(folds.tested_scenes(data))) > tested:
            best, tested = data, count
        if tested >= ENOUGH * scenes:
            break
    return best
