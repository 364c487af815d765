"""From a corpus's list of recordings to a data directory."""

import logging
import re
import shlex
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from sonoscene.audio.files import open_raw
from sonoscene.audio.origins import Origin
from sonoscene.audio.sources import ChannelNumbers, validate_channels, with_layout
from sonoscene.corpus import folds
from sonoscene.data.datadir import DataDir
from sonoscene.data.tables import MAX_LINES, Table
from sonoscene.digests import digest
from sonoscene.errors import InputError, error_context, require, require_none
from sonoscene.text import printable

SIMULATED = "SIMULATED.txt"  # marks a simulated corpus, wherever it is copied
SIMULATED_NOTE = "The audio is simulated. These figures say nothing about real recordings."
MAX_SCENES = 1000

log = logging.getLogger(__name__)


class Recording(NamedTuple):
    path: Path
    scene: str | None
    location: str
    fold: int | None = None
    where: str = ""  # the line that lists it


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
    headers, faults = {}, []
    channels = None if channels is None else validate_channels(channels)
    for recording in recordings:
        try:
            headers[recording.path] = read_header(recording.path, layout, channels)
        except InputError as error:
            faults.append(f"{recording.where}: {error}" if recording.where else str(error))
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


def identifiers(names: dict[Any, str]) -> dict[Any, str]:
    """Distinct ids whose characters sort after "-", so that "<location>-..." suits Kaldi."""
    plain = {
        key: re.sub(r"[^\w.]+", "_", unicodedata.normalize("NFC", name))[:80]
        for key, name in names.items()
    }
    uses = Counter(plain.values())
    return {
        key: name if uses[name] == 1 else f"{name}_{digest(str(key))[:8]}"
        for key, name in plain.items()
    }


def cut(seconds: float, segment_seconds: float) -> list[tuple[float, float]]:
    """A shorter file is kept whole, and a remainder of under half a segment is dropped."""
    count = max(int(seconds / segment_seconds + 0.5), 1)
    require(count <= MAX_LINES, f"would give more than {MAX_LINES} segments")
    return [(n * segment_seconds, min((n + 1) * segment_seconds, seconds)) for n in range(count)]


def build(
    recordings: Sequence[Recording],
    headers: dict[Path, Header],
    segment_seconds: float,
    about: dict[str, Any],
) -> DataDir:
    """`about` becomes corpus.json. A `segment_seconds` of 0 keeps the files whole."""
    scenes = {recording.scene for recording in recordings}
    require(len(scenes) <= MAX_SCENES, f"{len(scenes)} scenes is over the limit of {MAX_SCENES}")
    locations = identifiers({recording.location: recording.location for recording in recordings})
    by_location: dict[str, list[Recording]] = {}
    for recording in recordings:
        by_location.setdefault(locations[recording.location], []).append(recording)
    names = (
        "wav.scp",
        "reco2layout",
        "reco2channels",
        "segments",
        "utt2spk",
        "utt2scene",
        "utt2fold",
    )
    tables = {name: Table(Path(name)) for name in names}
    for location, own in by_location.items():
        require_one_fold(own)
        stems = identifiers({recording.path: recording.path.stem for recording in own})
        for recording in own:
            stem, header = stems[recording.path], headers[recording.path]
            key = location if len(own) == 1 and location.endswith(stem) else f"{location}-{stem}"
            listed = recording._replace(location=location)
            for name, line_key, value in entries_of(key, listed, header, segment_seconds):
                tables[name][line_key] = value
    lengths = sorted(header.seconds for header in headers.values())
    typical = min(lengths[len(lengths) // 2], segment_seconds or lengths[-1])
    folders = {
        folder for recording in recordings for folder in recording.path.absolute().parents[:2]
    }
    document = {
        "listed_by": printable(shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])),
        **about,
        "simulated": any((folder / SIMULATED).exists() for folder in folders),
        "segment_seconds": round(float(typical), 2),
        "lowest_sample_rate": min(header.rate for header in headers.values()),
    }
    return DataDir(
        Path(), {n: table for n, table in tables.items() if table}, {"corpus.json": document}
    )


def entries_of(
    key: str, recording: Recording, header: Header, segment_seconds: float
) -> Iterator[tuple[str, str, str]]:
    """The list, the key and the value of each line that a recording needs."""
    yield "wav.scp", key, str(recording.path.absolute())
    yield "reco2layout", key, header.layout
    if header.channels:
        yield "reco2channels", key, ",".join(map(str, header.channels))
    utterances = [] if segment_seconds else [key]
    with error_context(recording.path):
        spans = cut(header.seconds, segment_seconds) if segment_seconds else []
    for start, end in spans:
        utterances.append(f"{key}-{round(start * 100):08d}")
        yield "segments", utterances[-1], f"{key} {start:.6f} {end:.6f}"
    for utterance in utterances:
        yield "utt2spk", utterance, recording.location
        if recording.scene is not None:
            yield "utt2scene", utterance, recording.scene
        if recording.fold is not None:
            yield "utt2fold", utterance, str(recording.fold)


def require_one_fold(recordings: Sequence[Recording]) -> None:
    first = recordings[0]
    for other in recordings:
        require(
            other.fold == first.fold,
            f"{other.where or other.path}: location {other.location} is in two folds, "
            f"{first.fold} ({first.path.name}) and {other.fold} ({other.path.name})",
        )


def with_folds(data: DataDir, most: int, seed: int) -> DataDir:
    """The lists with at most so many folds, unless they have their own."""
    if "utt2fold" in data.tables:
        return data
    assigned = folds.assign(folds.scenes_by_location(data), most, seed)
    if (count := len(set(assigned.values()))) < most:
        log.info("%d folds, not %d: a scene has only %d locations", count, most, count)
    return data.changed({"utt2fold": {u: str(assigned[spk]) for u, spk in data["utt2spk"].items()}})


def add_published(data: DataDir, figures: object, note: str, whole_size: int) -> None:
    """Published figures stand beside results on real audio, and never beside a simulation's."""
    about, size = data.corpus, len(data.utterances)
    if not about["simulated"]:
        about |= {"published": figures, "notes": [*about.get("notes", []), note]}
        if size != whole_size:
            about["warnings"] = [
                f"This run has {size} utterances, and the whole corpus {whole_size}, so its "
                "results cannot be compared with the published ones."
            ]


def write(data: DataDir, directory: Path) -> None:
    data.validate()
    if "utt2fold" in data.tables:
        folds.require_trainable(data)
    data.write(directory)
    counts = [len(set(data.get(name).values())) for name in ("utt2scene", "utt2spk", "utt2fold")]
    log.info(
        "%s: %d utterances, %d scenes, %d locations, %d folds",
        directory,
        len(data.utterances),
        *counts,
    )
