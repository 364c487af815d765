"""The rows of a table with named columns, as people and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from sonoscene.corpus.spreadsheets import read_sheets
from sonoscene.data.tables import normalise_label
from sonoscene.errors import InputError, require

TITLE_LINES = 50

Row = dict[str, str]


class Sheet(NamedTuple):
    path: Path
    text: str
    header_line: int
    separator: str
    cells: list[str]  # of the header
    names: list[str]  # of the columns

    @property
    def header(self) -> str:
        return f"{self.path}:{self.header_line}"


def find_sheet(path: Path, needed: Sequence[str], synonyms: Mapping[str, str]) -> Sheet:
    """The first sheet with a header row. A synonym stands for a column that is not there."""
    for text in read_sheets(path):
        for number, line in enumerate(islice(io.StringIO(text), TITLE_LINES), 1):
            for separator in ",;\t|":
                reader = csv.reader([line[:50_000]], delimiter=separator, skipinitialspace=True)
                cells = next(reader)
                found = [normalise_label(cell).lstrip("#") for cell in cells]
                names = [n if synonyms.get(n, n) in found else synonyms[n] for n in found]
                if set(needed) <= set(names):
                    return Sheet(path, text, number, separator, cells, names)
    raise InputError(f"{path}:1: found no header row with the columns {' and '.join(needed)}")


def read_rows(sheet: Sheet, one_line: Sequence[str]) -> dict[str, Row]:
    """Each row's place ("file:line") -> its cells. Only notes may span lines."""
    path, text, skipped, separator, header, names = sheet
    lines = islice(io.StringIO(text), skipped, None)
    reader, rows = csv.reader(lines, delimiter=separator, skipinitialspace=True), {}
    last_line, first_heading = skipped, normalise_label(header[0])
    try:
        for cells in reader:
            where, last_line = f"{path}:{last_line + 1}", skipped + reader.line_num
            if not "".join(cells).strip() or is_header(cells, first_heading, header):
                continue
            require(
                not "".join(cells[len(names) :]).strip(),
                f"{where}: has more cells than the header; quote a cell that holds {separator!r}",
            )
            rows[where] = dict.fromkeys(names, "") | dict(zip(names, map(str.strip, cells)))
            if "\n" in "".join(cells):
                require_closed(where, rows[where], one_line)
    except csv.Error as error:
        raise InputError(f"{path}:{last_line + 1}: {error}") from None
    require(rows, f"{path}: has no rows below its header")
    return rows


def is_header(cells: list[str], first_heading: str, header: list[str]) -> bool:
    """Tables that were joined repeat it."""
    if normalise_label(cells[0]) != first_heading:
        return False
    return list(map(normalise_label, cells)) == list(map(normalise_label, header))


def require_closed(where: str, row: Row, one_line: Sequence[str]) -> None:
    """A note must not swallow the rows after it."""
    for name, cell in row.items():
        broken = name in one_line and "\n" in cell
        require(not broken, f"{where}: the {name} has a line break or an open quote")
        swallowed = re.search(r"\n.*\.(wav|flac|ogg|mp3|m4a|aiff?)\s*[,;\t]", cell, re.I)
        require(not swallowed, f"{where}: a quote is not closed")
