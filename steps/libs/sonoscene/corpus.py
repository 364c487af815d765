"""From a corpus's list of recordings to a data directory."""

import logging
import re
import shlex
import sys
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from sonoscene import audio, cli, files, folds
from sonoscene.datadir import DataDir
from sonoscene.errors import InputError, naming, require
from sonoscene.tables import MAX_LINES, Table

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
    start_time: datetime | None


def read_headers(recordings: Iterable[Recording], layout: str | None) -> dict[Path, Header]:
    """Open every file, and name all the bad ones at once."""
    headers, faults = {}, []
    for path, *_, where in recordings:
        try:
            # In wav.scp, a name that ended in "|" would run, and a line break would start a line.
            text = str(path.absolute())
            require(
                not re.search(r"[\x00-\x1f\ud800-\udfff]|[|\s]$", text),
                f"{text!r}: wav.scp cannot hold this name; rename the file",
            )
            with audio.open_file(path, layout, strict=False) as source:
                headers[path] = Header(
                    source.seconds, source.rate, source.layout, source.start_time
                )
        except InputError as error:
            faults.append(f"{where}: {error}" if where else str(error))
    shown = faults[:10] + [f"and {len(faults) - 10} more"] * (len(faults) > 10)
    require(not faults, "\n  ".join(shown))
    return headers


def identifiers(names: dict[Any, str]) -> dict[Any, str]:
    """Distinct ids whose characters sort after "-", so that "<location>-..." suits Kaldi."""
    plain = {
        key: re.sub(r"[^\w.]+", "_", unicodedata.normalize("NFC", name))[:80]
        for key, name in names.items()
    }
    uses = Counter(plain.values())
    return {
        key: name if uses[name] == 1 else f"{name}_{files.digest(str(key))[:8]}"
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
    names = ("wav.scp", "reco2layout", "segments", "utt2spk", "utt2scene", "utt2fold")
    tables = {name: Table(Path(name)) for name in names}
    for location, own in by_location.items():
        check_one_fold(own)
        stems = identifiers({recording.path: recording.path.stem for recording in own})
        for path, scene, _, fold, _ in own:
            alone = len(own) == 1 and location.endswith(stems[path])
            name = location if alone else f"{location}-{stems[path]}"
            tables["wav.scp"][name] = str(path.absolute())
            tables["reco2layout"][name] = headers[path].layout
            utterances: Mapping[str, str | None] = {name: None}
            if segment_seconds:
                with naming(path):
                    utterances = {
                        f"{name}-{round(start * 100):08d}": f"{name} {start:.6f} {end:.6f}"
                        for start, end in cut(headers[path].seconds, segment_seconds)
                    }
            for utterance, segment in utterances.items():
                for table, value in zip(names[2:], (segment, location, scene, fold)):
                    if value is not None:
                        tables[table][utterance] = str(value)
    lengths = sorted(header.seconds for header in headers.values())
    typical = min(lengths[len(lengths) // 2], segment_seconds or lengths[-1])
    folders = {
        folder for recording in recordings for folder in recording.path.absolute().parents[:2]
    }
    document = about | {
        "simulated": any((folder / SIMULATED).exists() for folder in folders),
        "listed_by": cli.printable(shlex.join([Path(sys.argv[0]).name, *sys.argv[1:]])),
        "segment_seconds": round(typical, 2),
        "lowest_sample_rate": min(header.rate for header in headers.values()),
    }
    return DataDir(
        Path(), {n: table for n, table in tables.items() if table}, {"corpus.json": document}
    )


def check_one_fold(recordings: Sequence[Recording]) -> None:
    first = recordings[0]
    for other in recordings:
        require(
            other.fold == first.fold,
            f"{other.where or other.path}: location {other.location} is in two folds, "
            f"{first.fold} ({first.path.name}) and {other.fold} ({other.path.name})",
        )


def with_folds(data: DataDir, most: int, seed: int) -> DataDir:
    scenes_at: dict[str, Counter[str]] = {}
    for utterance, location in data["utt2spk"].items():
        scenes_at.setdefault(location, Counter())[data["utt2scene"][utterance]] += 1
    assigned = folds.assign(scenes_at, most, seed)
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
    data.check()
    if "utt2fold" in data.tables:
        folds.check_trainable(data)
    data.write(directory)
    counts = [len(set(data.get(name).values())) for name in ("utt2scene", "utt2spk", "utt2fold")]
    log.info(
        "%s: %d utterances, %d scenes, %d locations, %d folds",
        directory,
        len(data.utterances),
        *counts,
    )


def table_digest(path: Path) -> str | None:
    return files.digest(files.read_text(path)) if path.is_file() else None


def check_current(data: DataDir) -> None:
    """Refuse lists that were made from a table that has been edited since."""
    table = Path(data.corpus.get("source", ""))
    require(
        table_digest(table) in (None, data.corpus.get("table_digest")),
        f"{table}: has changed since {data.path} was made; run again with --stage 1",
    )
