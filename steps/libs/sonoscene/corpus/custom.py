"""A user's own recordings, from folders named by scene or from a table, as a data directory."""

import logging
import os
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any

from sonoscene.audio.folders import find_audio
from sonoscene.audio.origins import resolve_origins
from sonoscene.audio.sources import ChannelNumbers
from sonoscene.corpus import listing
from sonoscene.corpus.formats import format_warnings
from sonoscene.corpus.label_table import read_labels, table_digest
from sonoscene.corpus.listing import Header, Recording
from sonoscene.corpus.locations import group_by_place
from sonoscene.data.datadir import DataDir
from sonoscene.data.tables import usual_spellings
from sonoscene.errors import require

log = logging.getLogger(__name__)


def list_recordings(
    source: Path,
    segment_seconds: float,
    layout: str | None = None,
    channels: ChannelNumbers | None = None,
) -> DataDir:
    """The lists of a folder or a table. They have folds only if the table gives them."""
    require(
        segment_seconds == 0 or segment_seconds >= 0.1,
        "--segment-seconds must be 0, or at least 0.1",
    )
    require(source.exists(), f"{source}: no such file or folder")
    root = source if source.is_dir() else source.parent
    recordings = read_folders(source) if source.is_dir() else read_labels(source)
    headers = listing.read_headers(recordings, layout, channels)
    recordings, how = locate(recordings, headers, root)
    log.info("%s", how)
    if recordings[0].fold is not None:
        how += " The folds are the table's."
    about: dict[str, Any] = {
        "name": f"Results for {root.resolve().name}",
        "source": str(source.absolute()),
        "table_digest": table_digest(source),
        "notes": [how],
        "warnings": format_warnings(recordings, headers),
    }
    for warning in about["warnings"]:
        log.warning("%s", warning)
    return listing.build(recordings, headers, segment_seconds, about)


def require_current(data: DataDir) -> None:
    """Refuse lists that were made from a table that has been edited since."""
    table = Path(data.corpus.get("source", ""))
    require(
        table_digest(table) in (None, data.corpus.get("table_digest")),
        f"{table}: has changed since {data.path} was made; run again with --stage 1",
    )


def read_folders(root: Path) -> list[Recording]:
    """<scene>/<location>/<files>, or <scene>/<file>, whose location is left empty."""
    paths = find_audio(root)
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
    """Give each loose file a location, and say how locations were told apart."""
    loose = [recording for recording in recordings if not recording.location]
    scenes = {headers[recording.path].origin: recording.scene for recording in loose}
    resolve_origins(list(scenes))
    places = group_by_place(scenes)
    first_at: dict[Path, Recording] = {}
    for one in loose:
        first = first_at.setdefault(places[one.path], one)
        require(
            one.fold == first.fold,
            f"{one.where}: names, serial numbers or time stamps mark {first.path.name} and "
            f"{one.path.name} as parts of one take, but they are in two folds; if they are from "
            "two locations, say so in a location column",
        )
    how = []
    if len(loose) < len(recordings):
        how.append("Locations are as the folders or the table's location column name them.")
    if loose:
        joined = [size for size in Counter(places.values()).values() if size > 1]
        count = f"{sum(joined)} files make {len(joined)} such location(s)" if joined else "none do"
        how.append(
            f"Each of the {len(loose)} loose files is taken to be a location of its own, unless "
            "names, serial numbers or time stamps mark files as one take or as one recorder's "
            f"schedule: {count}."
        )
    located = [
        one._replace(location=one.location or os.path.relpath(places[one.path], root))
        for one in recordings
    ]
    return located, " ".join(how)
