"""Where the columns of a feature matrix come from: what feats.json says."""

from collections.abc import Callable, Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple, Self

import numpy as np

from sonoscene import config, registry
from sonoscene.data.datadir import DataDir
from sonoscene.errors import error_context, require
from sonoscene.features.base import Feature, Pooled
from sonoscene.models.base import Tiers
from sonoscene.text import parse_ranges

FORMAT = 1
MAX_PARTS = 1000


class Part(NamedTuple):
    """Some columns of one feature type. A matrix is one or more parts side by side."""

    feature: Feature
    columns: Sequence[int]
    version: int | str = 1  # of the type, when the features were made
    weights: str | None = None  # the digest of the pretrained weights that made them

    @classmethod
    def current(cls, feature: Feature, columns: Sequence[int] | None = None) -> Self:
        """As the type makes them now; by default all of its columns."""
        columns = range(feature.dim) if columns is None else columns
        return cls(feature, columns, registry.entry_of(feature).version, feature.weights_digest)

    @property
    def identity(self) -> object:
        """All that decides its numbers, given the audio."""
        settings = config.essential_settings(self.feature)
        return settings, self.version, self.weights, format_columns(self.columns)


def parse_columns(text: str, dim: int) -> list[int]:
    """Columns as Kaldi's select-feats takes them."""
    return parse_ranges(text, "columns such as 0,20-39", dim)


def format_columns(columns: Sequence[int]) -> str:
    runs = np.split(columns, np.flatnonzero(np.diff(columns) != 1) + 1)
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def origins(parts: Sequence[Part]) -> list[tuple[Part, int]]:
    """For each column of the matrix: its part without columns, and its place in that type."""
    return [(part._replace(columns=()), column) for part in parts for column in part.columns]


def select(parts: Sequence[Part], columns: Sequence[int]) -> list[Part]:
    every = origins(parts)
    runs = groupby((every[column] for column in columns), lambda origin: origin[0])
    return [part._replace(columns=[column for _, column in run]) for part, run in runs]


def to_document(parts: Sequence[Part]) -> dict[str, Any]:
    listed = []
    for feature, columns, version, weights in parts:
        optional = {"plugin": registry.entry_of(feature).plugin, "weights": weights}
        listed.append(
            {
                "settings": config.to_settings(feature),
                "columns": format_columns(columns),
                "version": version,
                **{name: value for name, value in optional.items() if value},
            }
        )
    return {"format": FORMAT, "parts": listed}


def from_document(document: Any, origin: object) -> list[Part]:
    malformed = f"{origin}: not a description of features"
    with error_context(malformed, KeyError, TypeError):
        require(document["format"] == FORMAT, "its format is from a later Sonoscene")
        require(0 < len(document["parts"]) <= MAX_PARTS, f"it must have 1 to {MAX_PARTS} parts")
        listed = [(part["settings"], str(part["columns"]), part) for part in document["parts"]]
    parts = []
    for settings, text, part in listed:
        feature = config.from_settings("feature type", settings, origin, part.get("plugin"))
        with error_context(malformed):
            columns = parse_columns(text, feature.dim)
        parts.append(Part(feature, columns, part.get("version", 1), part.get("weights")))
    return parts


def parts_of(data: DataDir, dim: int | None = None) -> list[Part]:
    """The parts of a data directory's features. Archives from other tools have none."""
    if "feats.json" not in data.documents:
        return []
    parts = from_document(data.documents["feats.json"], data.path / "feats.json")
    described = sum(len(part.columns) for part in parts)
    require(
        dim in (None, described),
        f"{data.path}: feats.json describes {described} columns, but the archives have {dim}",
    )
    return parts


def summary(parts: Sequence[Part]) -> str:
    names = (f"{config.type_name(part.feature)}:{format_columns(part.columns)}" for part in parts)
    return " + ".join(names)


def difference(parts: Sequence[Part], wanted: Sequence[Part]) -> str:
    """What tells two lists of parts apart, in words. Empty if they are the same."""
    if summary(parts) != summary(wanted):
        return f"{summary(parts)} instead of {summary(wanted)}"
    return ", ".join(text for pair in zip(parts, wanted) for text in differences(*pair))


def differences(part: Part, wanted: Part) -> Iterator[str]:
    expected = config.to_settings(wanted.feature)
    for name, value in config.to_settings(part.feature).items():
        if value != expected[name]:
            yield f"{config.flag(name)}={value} instead of {expected[name]}"
    if part.weights and wanted.weights and part.weights != wanted.weights:
        yield "made with other pretrained weights"


def marked(parts: Sequence[Part], marks: Callable[[Feature], list[int]]) -> list[int]:
    """Where in the matrix those columns lie that `marks` gives for their types."""
    own = {part.feature: set(marks(part.feature)) for part in parts}
    return [at for at, (part, column) in enumerate(origins(parts)) if column in own[part.feature]]


def long_tailed(parts: Sequence[Part]) -> list[int]:
    return marked(parts, lambda feature: feature.long_tailed_columns)


def activity(parts: Sequence[Part]) -> list[int]:
    return marked(parts, lambda f: f.activity_columns if isinstance(f, Pooled) else [])


def tiers(parts: Sequence[Part]) -> Tiers:
    """Where each tier's columns lie in the matrix, however they were selected.

    Empty unless all parts are of pooled types.
    """
    found: Tiers = {}
    names: dict[Feature, str] = {}
    runs, start = [], 0
    for feature, columns, *_ in parts:
        if not isinstance(feature, Pooled):
            return {}
        if feature not in names:
            name = config.type_name(feature)
            names[feature] = f"{name} {len(names) + 1}" if name in found else name
            found[names[feature]] = {}
        ends = np.cumsum([width + 1 for width in feature.tiers.values()])
        for tier, run in groupby(np.searchsorted(ends, columns, "right").tolist()):
            stop = start + len(list(run))
            runs.append((tier, names[feature], list(feature.tiers)[tier], slice(start, stop)))
            start = stop
    for _, kind, name, span in sorted(runs, key=lambda run: run[0]):
        found[kind][f"{name}, from column {span.start}" if name in found[kind] else name] = span
    return found
