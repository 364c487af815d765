"""Kaldi's text tables: a key, then the rest of the line."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

from sonoscene.errors import InputError, require
from sonoscene.text import read_text

MAX_LINES = 2_000_000
MAX_KEY_LENGTH = 1000
LINE = re.compile(r"([^ \t]+)[ \t]*(.*)")


class Table(dict[str, str]):
    """A table that remembers where each key stood, for messages."""

    def __init__(self, path: Path, entries: Mapping[str, str] | None = None) -> None:
        super().__init__(entries or {})
        self.path = path
        self.lines: dict[str, int] = {}

    def where(self, key: str) -> str:
        return f"{self.path}:{self.lines[key]}" if key in self.lines else str(self.path)


def read_table(path: Path) -> Table:
    """Read a table in any order, with any line ends. A line may be repeated, but not its key."""
    table, text = Table(path), read_text(path)
    require(text.count("\n") <= MAX_LINES, f"{path}: over the limit of {MAX_LINES} lines")
    for number, line in enumerate(text.split("\n"), 1):
        if match := LINE.fullmatch(line.strip()):
            key, value = match.groups()
            if not key.isprintable() or len(key) > MAX_KEY_LENGTH or "\0" in value:
                raise InputError(
                    f"{path}:{number}: {key[:80]!r} is too long, or has odd characters"
                )
            if table.setdefault(key, value) != value:
                raise InputError(f"{path}:{number}: {key} is also on line {table.lines[key]}")
            table.lines.setdefault(key, number)
    return table


def format_table(table: Mapping[str, str]) -> str:
    """Sorted as `LC_ALL=C sort` does it: UTF-8 keeps the order of code points."""
    return "".join(f"{key} {table[key]}\n" for key in sorted(table))


def grouped(table: Mapping[str, str]) -> dict[str, list[str]]:
    """Each value, with its keys in order."""
    groups: dict[str, list[str]] = {}
    for key in sorted(table):
        groups.setdefault(table[key], []).append(key)
    return groups


def normalise_label(label: str) -> str:
    """A label without regard to case, spacing or the encoding of accents."""
    return "".join(unicodedata.normalize("NFKC", label).casefold().split())


def usual_spellings(labels: Iterable[str]) -> dict[str, str]:
    """Each label -> the commonest of the spellings that differ from it in case or spacing."""
    counts = Counter(labels)
    usual: dict[str, str] = {}
    for label, _ in counts.most_common():
        usual.setdefault(normalise_label(label), label)
    return {label: usual[normalise_label(label)] for label in counts}
