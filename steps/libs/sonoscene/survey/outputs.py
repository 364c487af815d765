"""A survey's tables and its Audacity label track."""

import csv
import io
import math
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path

import numpy as np

from sonoscene import cli
from sonoscene.model import Model
from sonoscene.progress import progress
from sonoscene.survey.stretches import Stretch
from sonoscene.survey.timeline import Listener, Spectrogram, Window, smooth

UNDATED = datetime(1900, 1, 1)  # the day of a start time that was given without one


@dataclass
class Survey:
    stretches: list[list[Window]]
    spectrogram: Spectrogram
    folder: Path  # that holds the files
    start_time: datetime | None
    full_scale_db: float | None

    @property
    def windows(self) -> list[Window]:
        return [window for stretch in self.stretches for window in stretch]

    @property
    def unit(self) -> str:
        return "dB re full-scale sine" if self.full_scale_db is None else "dB SPL"

    def level(self, relative: float, digits: int = 2) -> str:
        """Digital silence has no level."""
        return f"{relative + (self.full_scale_db or 0):.{digits}f}" if relative > -300 else ""

    def clock(self, seconds: float) -> str:
        if self.start_time is None:
            return ""
        time = self.start_time + timedelta(seconds=round(seconds))
        return f"{time:%H:%M:%S}" if time.year == UNDATED.year else time.isoformat(" ", "seconds")

    def by_scene(self) -> dict[str, list[Window]]:
        scenes: dict[str, list[Window]] = {}
        for window in self.windows:
            scenes.setdefault(window.smoothed_scene, []).append(window)
        return dict(sorted(scenes.items(), key=lambda scene: -duration(scene[1])))

    def passages(self) -> list[list[Window]]:
        """Runs of windows with one smoothed scene and one certainty."""
        runs = (groupby(own, lambda w: (w.smoothed_scene, w.uncertain)) for own in self.stretches)
        return [list(passage) for run in runs for _, passage in run]


def measure(
    model: Model, stretches: list[Stretch], window_seconds: float, span: int, sure: float
) -> tuple[list[list[Window]], Spectrogram]:
    spectrogram, measured = Spectrogram(stretches[-1].start + stretches[-1].seconds), []
    with progress("surveying", sum(stretch.seconds for stretch in stretches)) as bar:
        for stretch in stretches:
            listener, windows, probabilities = Listener(stretch, spectrogram), [], []
            for samples in stretch.windows(window_seconds):
                window, own = listener.window(model, samples)
                windows.append(window)
                probabilities.append(own)
                bar.update(min(len(samples) / stretch.rate, bar.total - bar.n))
            smooth(windows, np.array(probabilities), model.scenes, span, sure)
            measured.append(windows)
    return measured, spectrogram


def duration(windows: Iterable[Window]) -> float:
    return sum(window.end - window.start for window in windows)


def laeq(windows: list[Window]) -> float:
    """The energy average."""
    energy = sum(10 ** (window.laeq / 10) * (window.end - window.start) for window in windows)
    return 10 * math.log10(energy / duration(windows)) if energy else -math.inf


def as_text(cell: str) -> str:
    """Keeps a spreadsheet from taking a name for a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def to_csv(rows: list[dict[str, object]]) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, rows[0], lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def timeline_csv(survey: Survey) -> str:
    rows, spatial = [], any(window.direction for window in survey.windows)
    for window in survey.windows:
        row: dict[str, object] = {
            "start": f"{window.start:.3f}",
            "end": f"{window.end:.3f}",
            "scene": as_text(window.scene),
            "probability": f"{window.probability:.4f}",
            **{name: survey.level(vars(window)[name]) for name in ("laeq", "la10", "la90")},
            "clipped": int(window.clipped),
            "smoothed_scene": as_text(window.smoothed_scene),
            "uncertain": int(window.uncertain),
            "clock_time": survey.clock(window.start),
            "level_unit": survey.unit,
            "file": as_text(cli.printable(window.file.relative_to(survey.folder))),
        }
        values = [f"{x:.{n}f}" for x, n in zip(window.direction or (), (1, 1, 3))] or [""] * 3
        rows.append(row | dict(zip(("azimuth", "elevation", "diffuseness") * spatial, values)))
    return to_csv(rows)


def scenes_csv(survey: Survey) -> str:
    return to_csv(
        [
            {
                "scene": as_text(scene),
                "seconds": f"{duration(windows):.3f}",
                "uncertain_seconds": f"{duration(w for w in windows if w.uncertain):.3f}",
                "clipped_seconds": f"{duration(w for w in windows if w.clipped):.3f}",
                "laeq": survey.level(laeq(windows)),
                "level_unit": survey.unit,
            }
            for scene, windows in survey.by_scene().items()
        ]
    )


def audacity_labels(survey: Survey) -> str:
    return "".join(
        f"{first.start:.6f}\t{passage[-1].end:.6f}\t{cli.printable(first.smoothed_scene)}"
        f"{' (uncertain)' * bool(first.uncertain)}\n"
        for passage in survey.passages()
        for first in passage[:1]
    )
