"""The label files that Audacity and Raven save beside the audio."""

import csv
import io
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import dropwhile
from pathlib import Path

from sonoscene.audio.folders import find_audio
from sonoscene.corpus.recordings import Recording
from sonoscene.corpus.spreadsheets import decode, read_sheets
from sonoscene.corpus.stretches import parse_seconds
from sonoscene.errors import InputError, error_context, require

# day3.txt, day3_labels.txt, day3.wav.txt and day3.Table.1.selections.txt all belong to day3.wav.
ENDING = re.compile(r"(\.Table\.\d+)?([-_. ](selections?|labels?))?\.txt$", re.IGNORECASE)
AUDACITY_LINE = re.compile(r'^(?: *"?-?\d[\d.,:E+-]*"? *\t){2}(?P<label>.*)', re.MULTILINE)
BEGIN, END, FILE, OFFSET = "begin time (s)", "end time (s)", "begin file", "file offset (s)"
RAVEN_LABELS = ("scene", "label", "class", "annotation", "tags", "species", "common name")
RAVEN_OWN = re.compile(r"selection|view|channel|(begin|end) .*|.*\(.*\)|")  # measures have units
OPENING_BYTES = 8192  # by which a file is recognised

log = logging.getLogger(__name__)


def opening(path: Path) -> str:
    if path.suffix.lower() != ".txt" or not path.is_file():
        return ""
    with path.open("rb") as file:
        return decode(file.read(OPENING_BYTES))


def is_raven(text: str) -> bool:
    return BEGIN in text.lower()


def is_annotation(path: Path) -> bool:
    text = opening(path)
    return is_raven(text) or bool(AUDACITY_LINE.search(text))


def has_words(path: Path) -> bool:
    """A meter's log or a track of positions looks like Audacity's labels, but has only numbers."""
    text = opening(path)
    return is_raven(text) or any(
        line["label"][:1].isalpha() for line in AUDACITY_LINE.finditer(text)
    )


class AudioByName:
    """The audio files of a folder, as label files name them."""

    def __init__(self, audio: Sequence[Path]) -> None:
        self.paths: dict[tuple[Path, str], list[Path]] = {}
        for path in audio:
            for name in (path.stem, path.name):
                self.paths.setdefault((path.parent, name.casefold()), []).append(path)

    def named(self, folder: Path, name: str) -> list[Path]:
        return self.paths.get((folder, name.casefold()), [])

    def fitting(self, labels: Path) -> list[Path]:
        folder = labels.parent
        return self.named(folder, labels.stem) or self.named(folder, ENDING.sub("", labels.name))

    def beside(self, labels: Path) -> Path:
        found = self.fitting(labels)
        require(found, f"{labels}: no audio file beside it has its name; rename one of them")
        require(len(found) == 1, f"{labels}: fits {' and '.join(path.name for path in found)}")
        return found[0]


def find_annotations(audio: Sequence[Path]) -> list[Path]:
    """The label files in the folders that hold this audio."""
    beside = (path for folder in {path.parent for path in audio} for path in folder.iterdir())
    found = sorted(path for path in beside if not path.name.startswith(".") and is_annotation(path))
    files = AudioByName(audio if found else ())
    return [path for path in found if files.fitting(path) or has_words(path)]


def read_annotations(paths: Sequence[Path], audio: Sequence[Path] = ()) -> list[Recording]:
    """Their stretches, without a location. By default the audio is looked for beside the first."""
    files, recordings = AudioByName(audio or find_audio(paths[0].parent)), []
    for path in paths:
        reader = read_raven if is_raven(opening(path)) else read_audacity
        stretches = list(reader(path, files))
        recordings += [one for one in stretches if one.start != one.end]
        if points := sum(one.start == one.end for one in stretches):
            log.info("%s: passing over %d label(s) of a point in time", path, points)
    for one in recordings:
        require(one.scene, f"{one.where}: the label is empty")
    return recordings


def numbered_rows(path: Path) -> Iterator[tuple[str, list[str]]]:
    lines = io.StringIO(next(read_sheets(path)))
    with error_context(path, csv.Error):
        for number, cells in enumerate(csv.reader(lines, "excel-tab", quoting=csv.QUOTE_NONE), 1):
            if "".join(cells).strip():
                yield f"{path}:{number}", [cell.strip().strip('"') for cell in cells]


def read_audacity(path: Path, files: AudioByName) -> Iterator[Recording]:
    audio = files.beside(path)
    for where, cells in numbered_rows(path):
        # A backslash leads the frequencies of the label before. A survey marks its doubts.
        if cells[0] != "\\" and not cells[-1].endswith(" (uncertain)"):
            with error_context(where):
                require(len(cells) >= 2, "expected a start, an end and a label, with tabs between")
                start, end = map(parse_seconds, cells[:2])
            yield Recording(audio, " ".join(cells[2:]).strip(), "", None, where, start, end)


def label_column(where: str, names: list[str]) -> str:
    added = [name for name in names if not RAVEN_OWN.fullmatch(name)]
    for name in (*RAVEN_LABELS, *(added if len(added) == 1 else ())):
        if name in names:
            return name
    raise InputError(f"{where}: found no column of labels; call it Scene or Annotation")


def read_raven(path: Path, files: AudioByName) -> Iterator[Recording]:
    """A table of several files times its rows from the first, and gives each one's offset too."""
    (header, cells), *rows = dropwhile(
        lambda row: BEGIN not in "".join(row[1]).lower(), numbered_rows(path)
    )
    names = [cell.lower() for cell in cells]
    require({BEGIN, END} <= set(names), f"{header}: expected Begin Time (s) and End Time (s)")
    label, named = label_column(header, names), set()
    for where, cells in rows:
        row = dict.fromkeys(names, "") | dict(zip(names, cells))
        with error_context(where):
            require(not any(cells[len(names) :]), "has more cells than the header")
            begin, end = parse_seconds(row[BEGIN]), parse_seconds(row[END])
            start = parse_seconds(row[OFFSET]) if OFFSET in row else begin
            named.add(name := re.split(r"[\\/]", row.get(FILE) or row.get("begin path", ""))[-1])
            require(
                len(named) == 1 or OFFSET in row,
                "a table of several files needs Raven's measurement File Offset (s)",
            )
            found = files.named(path.parent, name)
            require(found or len(named) == 1, f"there is no {name} beside the table")
        audio = found[0] if found else files.beside(path)
        yield Recording(audio, row[label], "", None, where, start, start + (end - begin))
