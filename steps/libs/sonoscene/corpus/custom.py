"""A user's own recordings, from a folder, a table or a label file, as data directories."""

import logging
import os
import unicodedata
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

from sonoscene.audio.origins import resolve_origins
from sonoscene.audio.sources import ChannelNumbers
from sonoscene.corpus import folds, listing, sites
from sonoscene.corpus.annotations import is_annotation, read_annotations
from sonoscene.corpus.folders import read_folders
from sonoscene.corpus.formats import format_warnings
from sonoscene.corpus.label_table import read_labels
from sonoscene.corpus.locations import group_by_place
from sonoscene.corpus.recordings import TEST, Header, Recording, read_headers
from sonoscene.corpus.splits import require_fair_split
from sonoscene.corpus.spreadsheets import read_sheets
from sonoscene.corpus.stretches import fit_to_files
from sonoscene.data.datadir import DEVELOPMENT, EVALUATION, NO_SCENE, UNKNOWN, DataDir
from sonoscene.data.tables import usual_spellings
from sonoscene.digests import digest
from sonoscene.errors import require

log = logging.getLogger(__name__)


class Collection(NamedTuple):
    recordings: list[Recording]  # each with a location
    headers: dict[Path, Header]
    segment_seconds: float
    about: dict[str, Any]

    @property
    def tested(self) -> list[Recording]:
        return [one for one in self.recordings if one.split == TEST]

    def for_scoring(self) -> DataDir:
        """The test rows of a fixed split, or else all, without folds."""
        chosen = [one._replace(fold=None) for one in self.tested or self.recordings]
        return listing.build(chosen, self.headers, self.segment_seconds, self.about)

    def for_training(self, num_folds: int, seed: int) -> dict[str, DataDir]:
        """The set to learn from, in folds where that can be done, and any test set."""
        trained, about = [one for one in self.recordings if one.split != TEST], self.about
        if self.tested:
            require_fair_split(trained, self.tested)
            about = about | {"evaluation": True, "headline": EVALUATION}
        data = sites.fold_by_place_or_time(
            trained, self.headers, self.segment_seconds, about, num_folds, seed
        )
        folds.require_two_scenes(data)
        if 0 < len(data.folds) < num_folds and "folds_drawn" in data.corpus:
            log.info("%d folds, not %d: a scene has too few locations", len(data.folds), num_folds)
        return ({EVALUATION: self.for_scoring()} if self.tested else {}) | {DEVELOPMENT: data}


def read_collection(
    source: Path,
    segment_seconds: float,
    layout: str | None = None,
    channels: ChannelNumbers | None = None,
) -> Collection:
    require(
        segment_seconds == 0 or segment_seconds >= 0.1,
        "--segment-seconds must be 0, or at least 0.1",
    )
    require(source.exists(), f"{source}: no such file or folder")
    root = source if source.is_dir() else source.parent
    if source.is_dir():
        recordings = read_folders(source)
    else:
        recordings = read_annotations([source]) if is_annotation(source) else read_labels(source)
    recordings = [one for one in recordings if one.scene not in (NO_SCENE, UNKNOWN)]
    require(recordings, f"{source}: labels nothing but silence and unknown sounds")
    recordings = respelt(respelt(recordings, "scene"), "location")
    headers = read_headers(recordings, layout, channels)
    resolve_origins([header.origin for header in headers.values()])
    maybe_one_site = has_loose_file_of_several_scenes(recordings)
    recordings, how = locate(fit_to_files(recordings, headers), headers, root)
    log.info("%s", how)
    if any(one.fold is not None for one in recordings):
        how += " The folds are the table's."
    about: dict[str, Any] = {
        "name": f"Results for {root.resolve().name}",
        "source": str(source.absolute()),
        "table_digest": table_digest(source),
        "notes": [how],
        "maybe_one_site": maybe_one_site,
        "warnings": format_warnings(recordings, headers),
    }
    for warning in about["warnings"]:
        log.warning("%s", warning)
    return Collection(recordings, headers, segment_seconds, about)


def has_loose_file_of_several_scenes(recordings: list[Recording]) -> bool:
    """As from a recorder that was left in one place."""
    labels = {(one.path, one.scene) for one in recordings if not one.location}
    return len(labels) > len(dict(labels))


def table_digest(path: Path) -> str | None:
    return digest(*read_sheets(path)) if path.is_file() else None


def require_current(data: DataDir) -> None:
    """Refuse lists that were made from a table that has been edited since."""
    table = Path(data.corpus.get("source", ""))
    require(
        table_digest(table) in (None, data.corpus.get("table_digest")),
        f"{table}: has changed since {data.path} was made; run again with --stage 1",
    )


def respelt(recordings: list[Recording], field: str) -> list[Recording]:
    """Names that differ only in case or spacing get the commonest spelling."""
    names = [" ".join(getattr(one, field).split()) for one in recordings]
    usual = usual_spellings(names)
    for name in (name for name in usual if name != usual[name]):
        log.info("taking the %s %r to be %r", field, name, usual[name])
    spellings: dict[str, Any] = {n: unicodedata.normalize("NFC", usual[n]) for n in usual}
    return [one._replace(**{field: spellings[name]}) for one, name in zip(recordings, names)]


def locate(
    recordings: list[Recording], headers: dict[Path, Header], root: Path
) -> tuple[list[Recording], str]:
    """Give each loose file a location, and say how locations were told apart."""
    loose = [recording for recording in recordings if not recording.location]
    places = group_by_place([(headers[one.path].origin, one.scene) for one in loose])
    first_at: dict[Path, Recording] = {}
    for one in loose:
        first = first_at.setdefault(places[one.path], one)
        cause = "stretches of one file are"
        if first.path != one.path:
            cause = (
                f"names, serial numbers or time stamps mark {first.path.name} and {one.path.name} "
                "as parts of one take, so they are"
            )
        require(
            one.fold == first.fold or one.split != first.split,
            f"{one.where}: {cause} one location, but they are in two folds; if they are from two "
            "locations, say so in a location column",
        )
    how = []
    if len(loose) < len(recordings):
        how.append("Locations are as the folders or the table's location column name them.")
    if loose:
        joined = [size for size in Counter(places.values()).values() if size > 1]
        count = f"{sum(joined)} files make {len(joined)} such location(s)" if joined else "none do"
        how.append(
            f"Each of the {len(places)} loose files is taken to be a location of its own, unless "
            "names, serial numbers or time stamps mark files as one take or as one recorder's "
            f"schedule: {count}."
        )
    names = {path: name_of_place(place, root) for path, place in places.items()}
    located = [one._replace(location=one.location or names[one.path]) for one in recordings]
    return located, " ".join(how)


def name_of_place(place: Path, root: Path) -> str:
    return os.path.relpath(place, root).replace("../", "")
