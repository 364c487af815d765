"""A user's table of files, stretches and scenes. A survey's timeline.csv is one too."""

import logging
import os
import re
import unicodedata
from functools import cache
from itertools import product
from pathlib import Path

from sonoscene.corpus import tabular
from sonoscene.corpus.recordings import TEST, TRAIN, Recording
from sonoscene.corpus.stretches import parse_seconds
from sonoscene.corpus.tabular import Row, Sheet
from sonoscene.data.datadir import NO_SCENE
from sonoscene.data.tables import normalise_label
from sonoscene.errors import error_context, require
from sonoscene.text import from_spreadsheet

COLUMNS = ("file", "scene", "location", "fold", "split", "start", "end")
SYNONYMS = {"filename": "file", "scene_label": "scene", "identifier": "location"}  # DCASE's
SYNONYMS |= {
    word + time + unit: words[0]
    for words in (("start", "begin", "onset"), ("end", "stop", "offset"))
    for word, time, unit in product(words, ("", "time", "_time"), ("", "(s)", "_s", "_seconds"))
}
ALIKE = r"[-_]?(s|id|name|no|nr|number|#|\(?(ms|min|minutes|samples?)\)?)\.?"
SPLITS = {"train": TRAIN, "training": TRAIN} | dict.fromkeys(
    ("test", "testing", "eval", "evaluate", "evaluation"), TEST
)
SURVEY_COLUMNS = {"file_start", "smoothed_scene"}
MAX_VALUES = 50  # of a column by which results are broken down

log = logging.getLogger(__name__)


def find_sheet(path: Path) -> Sheet:
    """A misspelt column would otherwise be ignored without a word."""
    sheet = tabular.find_sheet(path, COLUMNS[:2], SYNONYMS)
    for name in COLUMNS:
        require(sheet.names.count(name) < 2, f"{sheet.header}: two columns are called {name}")
        for cell in sheet.cells if name not in sheet.names else ():
            misspelt = re.fullmatch(name + ALIKE, normalise_label(cell))
            unit = ", with its times in seconds" if name in ("start", "end") else ""
            require(not misspelt, f"{sheet.header}: rename {cell!r} to {name}{unit}")
    require(
        ("start" in sheet.names) == ("end" in sheet.names),
        f"{sheet.header}: a stretch needs both of the columns start and end",
    )
    return sheet


def find_file(folder: Path, cell: str) -> Path:
    """The file that a cell names, allowing for backslashes and for how macOS stores accents."""
    plain = from_spreadsheet(cell).replace("\\", "/")
    names = [cell, plain, *(unicodedata.normalize(form, plain) for form in ("NFC", "NFD"))]
    found = next((name for name in names if os.path.exists(folder / name)), plain)
    return Path(os.path.normpath(folder.resolve() / found) if ".." in found else folder / found)


def read_labels(path: Path) -> list[Recording]:
    """The table's rows. Their location is "" if it has no such column."""
    sheet = find_sheet(path)
    rows, folder = tabular.read_rows(sheet, COLUMNS), path.parent
    others = [name for name in dict.fromkeys(sheet.names) if name and name not in COLUMNS]
    if is_timeline := not SURVEY_COLUMNS.isdisjoint(others):
        rows, others = rows_of_timeline(sheet, rows), []
    for name in COLUMNS[:5]:
        if name in COLUMNS[:2] or any(row.get(name) for row in rows.values()):
            for where, row in rows.items():
                needless = name == "fold" and SPLITS.get(row.get("split", "").lower()) == TEST
                require(row[name] or needless, f"{where}: the {name} cell is empty")
    groups = [name for name in others if is_grouping([row[name] for row in rows.values()])]
    if unused := [name for name in others if name not in groups]:
        log.info("%s: not using the columns %s", path, ", ".join(unused[:20]))
    file_of, recordings = cache(lambda cell: find_file(folder, cell)), []
    for where, row in rows.items():
        with error_context(where):
            start, end = (parse_time(row.get(name, ""), sheet) for name in ("start", "end"))
            recording = Recording(
                file_of(row["file"]),
                from_spreadsheet(row["scene"]),
                from_spreadsheet(row.get("location", "")),
                parse_fold(row.get("fold", "")),
                where,
                start or 0,
                end,
                parse_split(row.get("split", "")),
                tuple((name, " ".join(row[name].split())) for name in groups),
                may_run_on=is_timeline,
            )
        recordings.append(recording)
    return recordings


def is_grouping(cells: list[str]) -> bool:
    """Whether a column sorts the rows into a few groups, as a device or a city does."""
    values = set(cells)
    return 1 < len(values) <= min(MAX_VALUES, len(cells) - 1) and max(map(len, values)) <= 100


def parse_time(cell: str, sheet: Sheet) -> float | None:
    require(
        sheet.separator == ";" or not re.fullmatch(r"[1-9]\d{0,2},\d{3}", cell),
        f"the comma in {cell} may mark thousands or decimals; write it with a point, or without",
    )
    return parse_seconds(cell) if cell else None


def parse_fold(cell: str) -> int | None:
    number = re.fullmatch(r"(?:fold ?)?([0-9]{1,4})(?:[.,]0{1,2})?", cell, re.I)
    require(number or not cell, f"the fold {cell!r} is no whole number")
    return int(number[1]) if number else None


def parse_split(cell: str) -> str | None:
    split = SPLITS.get(cell.lower())
    require(split or not cell, f"the split {cell!r} is neither train nor test")
    return split


def rows_of_timeline(sheet: Sheet, rows: dict[str, Row]) -> dict[str, Row]:
    """A survey times its windows from its own start, and leaves some of them without a scene."""
    require(
        {"file_start", "start"} <= set(sheet.names),
        f"{sheet.header}: a survey's timeline needs its columns start, end and file_start; if it "
        "never had them, run the survey again",
    )
    named = {}
    for where, row in rows.items():
        if row["scene"] not in ("", NO_SCENE):
            with error_context(where):
                start, end, offset = (parse_seconds(row[n]) for n in ("start", "end", "file_start"))
            times = {"start": f"{offset:.6f}", "end": f"{offset + end - start:.6f}"}
            in_full = row.get("path", "")
            named[where] = row | times | ({"file": in_full} if os.path.isfile(in_full) else {})
    require(named, f"{sheet.path}: no window has a scene yet; fill in the column scene")
    return named
