"""What the scripts of a survey's page draw and label from. It holds no audio."""

import base64
import math
from collections.abc import Iterable, Iterator
from datetime import timedelta
from itertools import groupby

import numpy as np

from sonoscene.data.datadir import NO_SCENE, UNKNOWN
from sonoscene.digests import digest
from sonoscene.pipeline.model import Model
from sonoscene.survey.clock import wall_seconds
from sonoscene.survey.results import Survey, Window
from sonoscene.survey.sources import KINDS
from sonoscene.survey.third_octaves import THIRD_OCTAVES

PALETTE = (
    *("#1f6fb5", "#f08a1d", "#2e9b45", "#d63333", "#8e5fbf", "#8a5a3c", "#e86fc0", "#b5b521"),
    *("#1bbccc", "#14305e", "#f5cf47", "#0d5c3f", "#7d1238", "#9ec5f0", "#ffb199", "#9be08a"),
    *("#cdb0ee", "#d4b483", "#5a4fff", "#5f7000", "#00a08a", "#b0008e", "#5e8ca0", "#b84a00"),
)
NO_LEVEL = -(2**15)  # among levels in hundredths of a dB
GREYS = {NO_SCENE: "#d9d9d9", UNKNOWN: "#595959"}


def colours(survey: Survey, model: Model | None) -> dict[str, str]:
    """A scene's name picks its colour, or the next free one, so that it has it in every survey."""
    chosen: dict[str, str] = {}
    for scene in sorted(model.scenes) if model else ():
        first, taken = int(digest(scene), 16) % len(PALETTE), set(chosen.values())
        free = (colour for colour in PALETTE[first:] + PALETTE[:first] if colour not in taken)
        chosen[scene] = next(free, PALETTE[first])
    groups = {f"group {number}": colour for number, colour in enumerate(PALETTE, 1)}
    known = groups | chosen | GREYS
    return {total.scene: known[total.scene] for total in survey.scenes}


def clock_changes(survey: Survey) -> list[tuple[float, float]]:
    """From which time on the wall clock is how far ahead of the survey's own seconds."""

    def offset(window: Window) -> timedelta | None:
        return window.clock_time.utcoffset() if window.clock_time else None

    firsts = (next(run) for _, run in groupby(survey.windows, offset))
    return [(w.start, wall_seconds(w.clock_time) - round(w.start)) for w in firsts if w.clock_time]


def facts(survey: Survey, colours: dict[str, str]) -> dict[str, object]:
    first = survey.takes[0]
    folder = survey.windows[0].path.removesuffix(survey.windows[0].file)
    groups = [window.group for window in survey.windows]
    return {
        "name": survey.name,
        "unit": survey.level_unit,
        "labels": list(colours),
        "colours": list(colours.values()),
        "sources": list(KINDS),
        "bands": THIRD_OCTAVES,
        "floor": survey.spectrogram.floor_db,
        "dated": survey.clock.is_dated,
        "clockChanges": clock_changes(survey),
        "folder": folder,
        "files": [(placed.name, placed.start, placed.end) for placed in survey.takes],
        # The keys under which a browser keeps edits: they hold while these stay the same.
        "timesKey": digest(folder, first.name),
        "labelsKey": digest(folder, groups if any(groups) else None),
    }


def arrays(survey: Survey) -> Iterator[tuple[str, str, str]]:
    """The name, the JavaScript type and the bytes in base 64 of each column."""
    windows, spectrogram = survey.windows, survey.spectrogram
    labels = {total.scene: number for number, total in enumerate(survey.scenes)}
    sources = {source: number for number, source in enumerate(KINDS, 1)}

    def column(name: str, kind: str, values: Iterable[float]) -> tuple[str, str, str]:
        array = np.fromiter(values, np.dtype(kind.lower()).newbyteorder("<"))
        return name, kind, base64.b64encode(array.data).decode()

    def levels(name: str) -> Iterator[float]:
        for window in windows:
            level = min(max(getattr(window, name), -300), 300)
            yield round(100 * level) if survey.has_level(window) else NO_LEVEL

    yield column("start", "Float64", (w.start for w in windows))
    yield column("length", "Float32", (w.end - w.start for w in windows))
    for name in ("laeq", "la10", "la90", "lafmax"):
        yield column(name, "Int16", levels(name))
    yield column("label", "Uint16", (labels[w.label] for w in windows))
    yield column("uncertain", "Uint8", (w.uncertain for w in windows))
    yield column("clipped", "Uint8", (w.clipped for w in windows))
    yield column("source", "Uint8", (sources.get(w.source, 0) for w in windows))
    if any(math.isfinite(window.diffuseness) for window in windows):
        for name in ("azimuth", "elevation", "diffuseness"):
            yield column(name, "Float32", (getattr(w, name) for w in windows))
    yield "spectra", "Uint8", base64.b64encode(spectrogram.of_windows).decode()
    if spectrogram.is_fine:
        yield column("secondStart", "Float64", spectrogram.starts)
        yield column("secondLength", "Float32", spectrogram.lengths)
        yield "secondSpectra", "Uint8", base64.b64encode(spectrogram.of_seconds).decode()
