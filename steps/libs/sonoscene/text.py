"""Reading text and JSON, and making any text safe to print."""

import csv
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from sonoscene.errors import InputError, require

MAX_TEXT_BYTES = 256 * 2**20
FORMULA_SIGNS = ("=", "+", "-", "@")


def require_file(path: Path, limit: int) -> None:
    require(path.is_file(), f"{path}: no such file")
    require(path.stat().st_size <= limit, f"{path}: larger than the limit of {limit >> 20} MB")


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """The file's text, without a byte-order mark and with "\\n" at the ends of its lines."""
    require_file(path, limit)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: not UTF-8 text; save the file as UTF-8") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(read_text(path))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path}: not valid JSON: {error}") from None
    require(isinstance(content, dict), f"{path}: expected a JSON object")
    return content


def json_text(content: object) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False) + "\n"


def printable(text: object) -> str:
    """Text that stays in its field: tabs, line breaks and undecodable bytes are escaped."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff]", lambda odd: ascii(odd[0])[1:-1], str(text))


def for_spreadsheet(cell: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(FORMULA_SIGNS) else cell


def from_spreadsheet(cell: str) -> str:
    return cell[1:] if cell == for_spreadsheet(cell[1:]) else cell


def csv_text(rows: Iterable[Iterable[object]], separator: str = ",") -> str:
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def parse_ranges(text: str, example: str, limit: int) -> list[int]:
    """The numbers under `limit` in a list such as 0,20-39."""
    numbers: list[int] = []
    for item in text.split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item.strip())
        if not match:
            raise InputError(f"expected {example}, not {text[:80]!r}")
        first, last = int(match[1]), int(match[2] or match[1])
        require(first <= last < limit, f"{item} is not among 0-{limit - 1}")
        numbers += range(first, last + 1)
        require(len(numbers) <= limit, f"{text[:80]!r} names a number twice")
    return numbers


def natural_order(text: object) -> list[str]:
    """A key that sorts take2 before take10."""
    parts = re.split(r"(\d+)", str(text))
    return [part.zfill(20) if part.isdecimal() else part for part in parts]
