"""The text of a table, whether it was saved as text in one of Excel's encodings or as .xlsx."""

import csv
import io
import warnings
import zipfile
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from pathlib import Path

from sonoscene.errors import InputError, require
from sonoscene.text import require_file

MAX_BYTES = 64 * 2**20
MAX_UNPACKED_BYTES = 512 * 2**20
MAX_ROWS = 500_000
MAX_COLUMNS = 200
OLD_EXCEL = b"\xd0\xcf\x11\xe0"


def read_sheets(path: Path) -> Iterator[str]:
    """The text of the file, or of each sheet of a workbook as CSV. Lines end in "\\n"."""
    require_file(path, MAX_BYTES)
    content = path.read_bytes()
    require(not content.startswith(OLD_EXCEL), f"{path}: save it as .xlsx or CSV, with no password")
    for text in workbook_sheets(path) if content.startswith(b"PK\3\4") else [decode(content)]:
        require("\0" not in text, f"{path}:1: is not a table; save it as CSV or .xlsx")
        require(text.count("\n") <= MAX_ROWS, f"{path}: over the limit of {MAX_ROWS} rows")
        yield text


def decode(content: bytes) -> str:
    """By its byte-order mark, else as UTF-8 if it is that, else as Excel's Western code page."""
    from bs4 import UnicodeDammit  # slow to import

    text = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"]).unicode_markup
    return io.StringIO(text, newline=None).read()


def workbook_sheets(path: Path) -> Iterator[str]:
    import openpyxl  # slow to import

    try:
        with path.open("rb") as file, warnings.catch_warnings(action="ignore"):  # of styles
            unpacked = sum(member.file_size for member in zipfile.ZipFile(file).infolist())
            require(unpacked <= MAX_UNPACKED_BYTES, "it unpacks to more than 512 MB")
            for sheet in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                sheet.reset_dimensions()  # some programs state them wrongly
                text, rows = io.StringIO(), islice(sheet.values, MAX_ROWS + 1)
                csv.writer(text, lineterminator="\n").writerows(map(one_line, rows))
                # Excel keeps rows that were only ever formatted.
                yield text.getvalue().rstrip(",\n")
    except Exception as error:  # zip, XML and openpyxl each raise their own kinds
        raise InputError(f"{path}: is not a readable .xlsx workbook: {error}") from None


def one_line(row: tuple[object, ...]) -> list[str]:
    """Without line breaks, so that a message's line is the sheet's row."""
    cells = (c.total_seconds() if isinstance(c, timedelta) else c for c in row[:MAX_COLUMNS])
    return ["" if cell is None else " ".join(str(cell).splitlines()) for cell in cells]
