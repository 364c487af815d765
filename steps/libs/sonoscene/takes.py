"""Which loose files are parts of one take, and so of one location."""

import re
from collections.abc import Mapping
from datetime import timedelta
from pathlib import Path

from sonoscene.corpus import Header

MAX_PAUSE = timedelta(minutes=10)
MAX_OVERLAP = timedelta(seconds=2)  # stamps are rounded; more overlap means another recorder
CLIP_SECONDS = (10, 15, 20, 30, 60, 120, 300, 600)  # as in "a001_30_60"
# What recorders and people add to the name of a take. A plain "-01" numbers locations instead.
PART_MARKS = [
    r"((^|[-_ .(]+)(part|pt|split|chunk|seg|segment)|(?-i:Part))[-_ .]?\d+([-_ ]?of[-_ ]?\d+)?\)?$",
    r"[-_.][lr]$",
    r"(?<=[-_]t\d{3})_\d{1,4}$",
    r"(?<=\d)_(?:tr\d+(?:_\d+)?|tr(?:lr|mic|l|r)|lr|bu|ms|xy)(?:[-_]\d+)?$",
    r"(?<=^zoom\d{4})[-_]\d+$",
    r"(?<=^\d{6}[-_]\d{6})[-_]\d{1,4}$",
    r"(?<=^\d{6}_\d{3})[-_]\d{1,4}$",
    r"(?<=_\d{4})s(?:12|34|[1-4])$",
]


def take_name(path: Path, stems: set[Path]) -> Path:
    stem = path.stem
    for mark in PART_MARKS:
        stem = re.sub(mark, "", stem, flags=re.IGNORECASE)
    times = re.fullmatch(r"(.+)_(\d{1,5})_(\d{1,5})", stem)
    if times and int(times[3]) - int(times[2]) in CLIP_SECONDS:
        stem = times[1]
    # "walk_0001" continues "walk", if that is there.
    first = re.sub(r"[-_]0\d{2,3}$", "", stem)
    return path.parent / (first if path.parent / first in stems else stem or "parts")


def group_takes(headers: Mapping[Path, Header]) -> dict[Path, Path]:
    """Each file -> the name of its take, for the files of one scene."""
    stems = {path.parent / path.stem for path in headers}
    names = {path: take_name(path, stems) for path in headers}
    continues: dict[Path, Path] = {}

    def first_of(name: Path) -> Path:
        while name in continues:
            name = continues[name]
        return name

    stamped = sorted((h.start_time, path, h.seconds) for path, h in headers.items() if h.start_time)
    for (start, path, seconds), (next_start, next_path, _) in zip(stamped, stamped[1:]):
        pause = next_start - start - timedelta(seconds=seconds)
        earlier, later = first_of(names[path]), first_of(names[next_path])
        if earlier != later and (next_start == start or -MAX_OVERLAP <= pause <= MAX_PAUSE):
            continues[later] = earlier
    return {path: first_of(name) for path, name in names.items()}
