"""What a corpus lists: labelled files or stretches of them, and what their headers say."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from sonoscene.audio.files import open_raw
from sonoscene.audio.origins import Origin
from sonoscene.audio.sources import ChannelNumbers, validate_channels, with_layout
from sonoscene.errors import InputError, require, require_none
from sonoscene.progress import progress

TRAIN, TEST = "train", "test"


class Recording(NamedTuple):
    path: Path
    scene: str | None
    location: str
    fold: int | None = None
    where: str = ""  # the line that lists it
    start: float = 0  # seconds into the file
    end: float | None = None  # None for the end of the file
    split: str | None = None  # TRAIN or TEST
    info: tuple[tuple[str, str], ...] = ()  # names and values by which results are broken down
    may_run_on: bool = False  # into the next file, as a survey's window does


class Header(NamedTuple):
    seconds: float
    rate: int
    layout: str
    channels: ChannelNumbers | None  # those picked
    origin: Origin


def read_headers(
    recordings: Iterable[Recording], layout: str | None, channels: ChannelNumbers | None = None
) -> dict[Path, Header]:
    """Open every file, and name all the bad ones at once."""
    headers, faults, places = {}, [], dict[Path, str]()
    channels = None if channels is None else validate_channels(channels)
    for recording in recordings:
        places.setdefault(recording.path, recording.where)
    with progress("opening files", len(places)) as bar:
        for path, where in places.items():
            try:
                headers[path] = read_header(path, layout, channels)
            except InputError as error:
                faults.append(f"{where}: {error}" if where else str(error))
            bar.update()
    require_none(faults)
    picked = any(header.channels for header in headers.values())
    require(picked or not channels, "--channels: no file has all of those channels")
    return headers


def read_header(path: Path, layout: str | None, channels: ChannelNumbers | None) -> Header:
    # In wav.scp, a name that ended in "|" would run, and a line break would start a line.
    text = str(path.absolute())
    require(
        not re.search(r"[\x00-\x1f\ud800-\udfff]|[|\s]$", text),
        f"{text!r}: wav.scp cannot hold this name; rename the file",
    )
    with open_raw(path) as raw:
        if channels and raw.channels <= 2 and max(channels) > raw.channels:
            channels = None  # they concern the collection's other files
        source = with_layout([raw], layout, channels, strict=False)
        return Header(source.seconds, source.rate, source.layout, channels, Origin.of(path, source))
