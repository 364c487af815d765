"""A user's table of files and scenes, as people and spreadsheets save it."""

import csv
import io
import logging
import os
import re
import unicodedata
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sonoscene.corpus.listing import Recording
from sonoscene.corpus.spreadsheets import read_sheets
from sonoscene.data.tables import normalise_label, usual_spellings
from sonoscene.digests import digest
from sonoscene.errors import InputError, require

COLUMNS = ("file", "scene", "location", "fold")
TITLE_LINES = 50
ALIKE = r"[-_]?(s|id|name|no|nr|number|#)\.?"

log = logging.getLogger(__name__)


class Sheet(NamedTuple):
    text: str
    header_line: int
    separator: str
    names: list[str]  # of the columns


def find_sheet(path: Path) -> Sheet:
    """The first sheet that has a header row."""
    for text in read_sheets(path):
        for number, line in enumerate(islice(io.StringIO(text), TITLE_LINES), 1):
            for separator in ",;\t|":
                reader = csv.reader([line[:50_000]], delimiter=separator, skipinitialspace=True)
                cells = next(reader)
                names = [normalise_label(cell).lstrip("#") for cell in cells]
                if {"file", "scene"} <= set(names):
                    validate_header(f"{path}:{number}", cells, names)
                    return Sheet(text, number, separator, names)
    raise InputError(f"{path}:1: found no header row with the columns file and scene")


def validate_header(where: str, cells: list[str], names: list[str]) -> None:
    for name in COLUMNS:
        require(names.count(name) < 2, f"{where}: two columns are called {name}")
        # A misspelt location or fold column would otherwise be ignored without a word.
        for cell in cells if name not in names else ():
            misspelt = re.fullmatch(name + ALIKE, normalise_label(cell))
            require(not misspelt, f"{where}: rename {cell!r} to {name}")


def table_digest(path: Path) -> str | None:
    return digest(find_sheet(path).text) if path.is_file() else None


def read_rows(path: Path) -> dict[str, dict[str, str]]:
    """Each row's place ("file:line") -> its cells in the known columns."""
    text, skipped, separator, names = find_sheet(path)
    if unused := [name for name in names if name and name not in COLUMNS]:
        log.info("%s: not using the columns %s", path, ", ".join(unused[:20]))
    lines = islice(io.StringIO(text), skipped, None)
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), {}
    last_line = skipped
    try:
        for cells in reader:
            where, last_line = f"{path}:{last_line + 1}", skipped + reader.line_num
            if not "".join(cells).strip() or [normalise_label(cell) for cell in cells] == names:
                continue
            require(
                not "".join(cells[len(names) :]).strip(),
                f"{where}: has more cells than the header; quote a cell that holds {separator!r}",
            )
            row = {name: cell.strip() for name, cell in zip(names, cells)}
            rows[where] = {name: row.get(name, "") for name in COLUMNS if name in names}
            for name, cell in rows[where].items():
                require("\n" not in cell, f"{where}: the {name} has a line break or an open quote")
            require(closed(cells), f"{where}: a quote is not closed")
    except csv.Error as error:
        raise InputError(f"{path}:{last_line + 1}: {error}") from None
    require(rows, f"{path}: has no rows below its header")
    return rows


def closed(cells: list[str]) -> bool:
    """A note may span lines, but not swallow the rows after it."""
    return not any(
        re.search(r"\n.*\.(wav|flac|ogg|mp3|m4a|aiff?)\s*[,;\t]", c, re.I) for c in cells
    )


def find_file(folder: Path, cell: str) -> Path:
    """The file that a cell names, allowing for backslashes and for how macOS stores accents."""
    names = [cell, cell.replace("\\", "/")]
    names += [unicodedata.normalize(form, names[1]) for form in ("NFC", "NFD")]
    return folder / next((name for name in names if os.path.exists(folder / name)), names[1])


def read_labels(path: Path) -> list[Recording]:
    """The table's recordings. Their location is "" if it has no such column."""
    rows = read_rows(path)
    filled = [
        name for name in COLUMNS if name in COLUMNS[:2] or any(r.get(name) for r in rows.values())
    ]
    for where, row in rows.items():
        for name in filled:
            require(row[name], f"{where}: the {name} cell is empty")
    for name in {"scene", "location"} & set(filled):
        usual = usual_spellings(" ".join(row[name].split()) for row in rows.values())
        for label in (label for label in usual if label != usual[label]):
            log.info("%s: taking the %s %r to be %r", path, name, label, usual[label])
        for row in rows.values():
            row[name] = unicodedata.normalize("NFC", usual[" ".join(row[name].split())])
    recordings: dict[str, Recording] = {}
    for where, row in rows.items():
        number = re.fullmatch(r"(?:fold ?)?([0-9]{1,4})(?:[.,]0{1,2})?", row.get("fold", ""), re.I)
        require(
            number or "fold" not in filled,
            f"{where}: the fold {row.get('fold')!r} is no whole number",
        )
        file = find_file(path.parent, row["file"])
        fold = int(number[1]) if number else None
        recording = Recording(file, row["scene"], row.get("location", ""), fold, where)
        earlier = recordings.setdefault(os.path.abspath(file), recording)
        require(
            earlier[1:4] == recording[1:4], f"{where}: {row['file']} is also at {earlier.where}"
        )
    return sorted(recordings.values(), key=lambda recording: recording.path)
