"""Where the columns of a feature matrix come from: what feats.json says."""

import re
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

from sonoscene import config
from sonoscene.datadir import DataDir
from sonoscene.errors import InputError, naming, require
from sonoscene.features.base import Feature, Pooled

FORMAT = 1


class Part(NamedTuple):
    """Some columns of one feature type. A matrix is one or more parts side by side."""

    feature: Feature
    columns: Sequence[int]


def parse_columns(text: str, dim: int) -> list[int]:
    """Columns as Kaldi's select-feats takes them, such as 0,20-39."""
    columns: list[int] = []
    for item in text.split(","):
        match = re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item.strip())
        if not match:
            raise InputError(f"expected columns such as 0,20-39, not {text[:80]!r}")
        first, last = int(match[1]), int(match[2] or match[1])
        require(first <= last < dim, f"columns {item} are not among 0-{dim - 1}")
        columns += range(first, last + 1)
        require(len(columns) <= dim, f"{text[:80]!r} names a column twice")
    return columns


def format_columns(columns: Sequence[int]) -> str:
    runs = [[c for _, c in run] for _, run in groupby(enumerate(columns), lambda at: at[1] - at[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def selected(parts: Sequence[Part], columns: Sequence[int]) -> list[Part]:
    origins = [(part.feature, column) for part in parts for column in part.columns]
    runs = groupby((origins[column] for column in columns), lambda origin: origin[0])
    return [Part(feature, [column for _, column in run]) for feature, run in runs]


def to_document(parts: Sequence[Part]) -> dict[str, Any]:
    listed = [
        {"settings": config.to_settings(feature), "columns": format_columns(columns)}
        for feature, columns in parts
    ]
    return {"format": FORMAT, "parts": listed}


def from_document(document: Any, origin: object) -> list[Part]:
    parts = []
    with naming(f"{origin}: not a description of features", KeyError, TypeError):
        require(document["format"] == FORMAT, "its format is from a later Sonoscene")
        require(0 < len(document["parts"]) <= 1000, "it must have 1 to 1000 parts")
        for part in document["parts"]:
            feature = config.from_settings("features", part["settings"], "settings")
            parts.append(Part(feature, parse_columns(str(part["columns"]), feature.dim)))
    return parts


def parts_of(data: DataDir, dim: int) -> list[Part]:
    """The parts of a data directory's features. Archives from other tools have none."""
    if "feats.json" not in data.documents:
        return []
    parts = from_document(data.documents["feats.json"], data.path / "feats.json")
    described = sum(len(part.columns) for part in parts)
    require(
        described == dim,
        f"{data.path}: feats.json describes {described} columns, but the archives have {dim}",
    )
    return parts


def summary(parts: Sequence[Part]) -> str:
    return " + ".join(f"{config.type_name(f)}:{format_columns(columns)}" for f, columns in parts)


def difference(parts: Sequence[Part], wanted: Sequence[Part]) -> str:
    """What tells two lists of parts apart, in words. Empty if they are the same."""
    if summary(parts) != summary(wanted):
        return f"{summary(parts)} instead of {summary(wanted)}"
    pairs = [(vars_of(part), vars_of(other)) for part, other in zip(parts, wanted)]
    return ", ".join(
        f"{config.flag(name)}={value} instead of {other[name]}"
        for settings, other in pairs
        for name, value in settings.items()
        if value != other[name]
    )


def vars_of(part: Part) -> dict[str, Any]:
    return config.to_settings(part.feature)


def tiers(parts: Sequence[Part]) -> dict[str, dict[str, slice]]:
    """The columns of each tier of each pooled type. Empty unless all are whole pooled types."""
    found: dict[str, dict[str, slice]] = {}
    start = 0
    for feature, columns in parts:
        if not isinstance(feature, Pooled) or list(columns) != list(range(feature.dim)):
            return {}
        name = config.type_name(feature)
        name += f" {len(found) + 1}" * (name in found)
        for tier, width in feature.tiers.items():
            found.setdefault(name, {})[tier] = slice(start, start := start + width + 1)
    return found
