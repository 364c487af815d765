"""From a corpus's list of recordings to a data directory."""

import json
import logging
import re
import shlex
import sys
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from statistics import median_high
from typing import Any

from sonoscene.corpus import folds
from sonoscene.corpus.recordings import Header, Recording
from sonoscene.corpus.stretches import cut, end_of
from sonoscene.data.datadir import DataDir
from sonoscene.data.tables import Table
from sonoscene.digests import digest
from sonoscene.errors import InputError, error_context, require
from sonoscene.text import printable

SIMULATED = "SIMULATED.txt"  # marks a simulated corpus, wherever it is copied
SIMULATED_NOTE = "The audio is simulated. These figures say nothing about real recordings."
MAX_SCENES = 1000

Entry = tuple[str, str, str]  # a list, a key and a value

log = logging.getLogger(__name__)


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


def build(
    recordings: Sequence[Recording],
    headers: Mapping[Path, Header],
    segment_seconds: float,
    about: dict[str, Any],
) -> DataDir:
    """`about` becomes corpus.json. A `segment_seconds` of 0 keeps files and stretches whole."""
    scenes = {recording.scene for recording in recordings}
    require(len(scenes) <= MAX_SCENES, f"{len(scenes)} scenes is over the limit of {MAX_SCENES}")
    segmented = bool(segment_seconds) or any(r.start or r.end is not None for r in recordings)
    tables: dict[str, dict[str, str]] = defaultdict(dict)
    for key, recording in with_ids(recordings):
        header = headers[recording.path]
        with error_context(recording.path):
            spans = cut(recording.start, end_of(recording, header), segment_seconds)
        entries = list(entries_of_file(key, recording.path, header))
        for start, end in spans:
            utterance = f"{key}-{round(start * 100):08d}" if segmented else key
            entries += entries_of_utterance(utterance, recording)
            if segmented:
                entries.append(("segments", utterance, f"{key} {start:.6f} {end:.6f}"))
        for name, line_key, value in entries:
            tables[name][line_key] = value
    document = {
        "listed_by": printable(shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])),
        **about,
        **describe_audio(recordings, headers, segment_seconds),
    }
    listed = {name: Table(Path(name), table) for name, table in tables.items()}
    return DataDir(Path(), listed, {"corpus.json": document})


def with_ids(recordings: Sequence[Recording]) -> Iterator[tuple[str, Recording]]:
    """Each with its id in wav.scp, and its location's id. A file has an id at each location."""
    locations = identifiers({recording.location: recording.location for recording in recordings})
    by_location: dict[str, list[Recording]] = {}
    for recording in recordings:
        by_location.setdefault(locations[recording.location], []).append(recording)
    for location, own in by_location.items():
        require_one_fold(own)
        stems = identifiers({recording.path: recording.path.stem for recording in own})
        for recording in own:
            stem = stems[recording.path]
            key = location if len(stems) == 1 and location.endswith(stem) else f"{location}-{stem}"
            yield key, recording._replace(location=location)


def entries_of_file(key: str, path: Path, header: Header) -> Iterator[Entry]:
    yield "wav.scp", key, str(path.absolute())
    yield "reco2layout", key, header.layout
    yield "reco2dur", key, f"{header.seconds:.6f}"
    if header.channels:
        yield "reco2channels", key, ",".join(map(str, header.channels))


def entries_of_utterance(key: str, recording: Recording) -> Iterator[Entry]:
    yield "utt2spk", key, recording.location
    if recording.scene is not None:
        yield "utt2scene", key, recording.scene
    if recording.fold is not None:
        yield "utt2fold", key, str(recording.fold)
    if recording.info:
        yield "utt2info", key, json.dumps(dict(recording.info))


def describe_audio(
    recordings: Sequence[Recording], headers: Mapping[Path, Header], segment_seconds: float
) -> dict[str, Any]:
    typical = median_high(end_of(one, headers[one.path]) - one.start for one in recordings)
    parents = {one.path.parent for one in recordings}
    folders = {folder for parent in parents for folder in (parent, parent.absolute().parent)}
    return {
        "simulated": any((folder / SIMULATED).exists() for folder in folders),
        "segment_seconds": round(float(min(typical, segment_seconds or typical)), 2),
        "lowest_sample_rate": min(headers[one.path].rate for one in recordings),
    }


def require_one_fold(recordings: Sequence[Recording]) -> None:
    first = recordings[0]
    for other in (other for other in recordings if other.fold != first.fold):
        raise InputError(
            f"{other.where or other.path}: location {other.location} is in two folds, "
            f"{first.fold} ({first.path.name}) and {other.fold} ({other.path.name})",
        )


def add_published(data: DataDir, figures: object, note: str, whole_size: int) -> None:
    """Published figures stand beside results on real audio, and never beside a simulation's."""
    about, size = data.corpus, len(data.utterances)
    if not about["simulated"]:
        about |= {"published": figures, "notes": [*about.get("notes", []), note]}
        if size != whole_size:
            about["warnings"] = [
                f"This run has {size} segments, and the whole corpus {whole_size}, so its "
                "results cannot be compared with the published ones."
            ]


def write(data: DataDir, directory: Path) -> None:
    data.validate()
    if "utt2fold" in data.tables:
        folds.require_two_scenes(data)
    data.write(directory)
    counts = [len(set(data.get(name).values())) for name in ("utt2scene", "utt2spk", "utt2fold")]
    log.info(
        "%s: %d segments, %d scenes, %d locations, %d folds",
        directory,
        len(data.utterances),
        *counts,
    )
