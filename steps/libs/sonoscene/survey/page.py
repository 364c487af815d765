"""The page of a survey."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MultipleLocator

from sonoscene.data.datadir import NO_SCENE, UNKNOWN
from sonoscene.pipeline.model import Model
from sonoscene.reports import page
from sonoscene.reports.page import PageTable, Picture
from sonoscene.survey.clock import format_time, zone_name
from sonoscene.survey.placing import BY_NAMES
from sonoscene.survey.results import RELATIVE, Survey, duration
from sonoscene.survey.spectrogram import BAND_EDGES_HZ
from sonoscene.survey.tables import number
from sonoscene.text import printable

TICK_SECONDS = np.array([1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600])
TICK_SECONDS = np.append(TICK_SECONDS, 43200 * 2 ** np.arange(20))
RANGE_DB = 60
PALE = 0.35
PROBLEMS_SHOWN = 50


def hms(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{second:02d}"


def colours(survey: Survey) -> dict[str, tuple[float, ...]]:
    greys = {NO_SCENE: (0.85,) * 3, UNKNOWN: (0.35,) * 3}
    scenes = [total.scene for total in survey.scenes if total.scene not in greys]
    return {scene: page.colour(number) for number, scene in enumerate(scenes)} | greys


def label_time(axes: Axes, survey: Survey) -> None:
    total, start = survey.spectrogram.seconds, survey.clock.at(0)
    step = float(TICK_SECONDS[np.searchsorted(TICK_SECONDS, total / 6)])
    since_midnight = start.hour * 3600 + start.minute * 60 + start.second if start else 0
    form = "%H:%M:%S" if step < 60 else "%H:%M"
    if survey.clock.is_dated and since_midnight + total > 86400:
        form += "\n%d %b"

    def tick(seconds: float, _: object) -> str:
        time = survey.clock.at(seconds)
        return time.strftime(form) if time else hms(seconds)

    axes.xaxis.set_major_locator(MultipleLocator(step, -since_midnight % step))
    axes.xaxis.set_major_formatter(FuncFormatter(tick))
    title = f"clock time (zone: {zone_name(start)})" if start else "time from the start, h:mm:ss"
    axes.set(xlim=(0, total), xlabel=title)


def draw_scenes(axes: Axes, survey: Survey) -> None:
    shades, passages = colours(survey), survey.passages()
    axes.broken_barh(
        [(passage[0].start, duration(passage)) for passage in passages],
        (0, 1),
        facecolors=[
            (*shades[p[0].smoothed_scene][:3], PALE if p[0].uncertain else 1) for p in passages
        ],
        rasterized=len(passages) > 500,
    )
    axes.set(yticks=[0.5], yticklabels=["scene"], ylim=(0, 1))
    names = [total.scene for total in survey.scenes]
    handles = [Patch(color=shades[name]) for name in names]
    axes.figure.legend(handles, [f" {n[:24]}" for n in names], loc="outside upper center", ncols=4)


def draw_spectrogram(axes: Axes, survey: Survey) -> None:
    levels = survey.spectrogram.levels()
    top = np.nanpercentile(levels, 99.5) if np.isfinite(levels).any() else 0
    low, high = np.log10(BAND_EDGES_HZ[[1, -2]])
    extent = (0, survey.spectrogram.seconds, low, high)
    limits: dict[str, Any] = {"vmin": top - RANGE_DB, "vmax": top}
    axes.imshow(levels.T, "magma", origin="lower", aspect="auto", extent=extent, **limits)
    axes.set(yticks=[2, 3, 4], yticklabels=["100", "1k", "10k"], ylabel="frequency, Hz")


def draw_levels(axes: Axes, survey: Survey) -> None:
    rows = []
    for stretch in survey.stretches:
        for w in stretch:
            levels = (w.laeq, w.la10, w.la90) if survey.has_level(w) else (np.nan,) * 3
            rows += [(w.start, *levels), (w.end, *levels)]
        rows.append((np.nan,) * 4)  # keeps the gap open
    times, mean, la10, la90 = np.array(rows).T
    axes.fill_between(times, la90, la10, color="0.82", lw=0, label="LA90 to LA10", rasterized=True)
    axes.plot(times, mean, color="black", lw=1, label="LAeq")
    if clipped := [(w.start + w.end) / 2 for w in survey.windows if w.clipped]:
        marks: dict[str, Any] = {
            "color": "crimson",
            "ms": 4,
            "label": "clipped",
            "rasterized": True,
        }
        axes.plot(
            clipped, [0.97] * len(clipped), "v", transform=axes.get_xaxis_transform(), **marks
        )
    axes.set(ylabel=survey.level_unit.replace(" re ", " re\n"))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3, fontsize=8, borderaxespad=0)


def draw_directions(axes: Axes, survey: Survey) -> None:
    placed = [
        ((w.start + w.end) / 2, w.azimuth, w.elevation, w.diffuseness)
        for w in survey.windows
        if math.isfinite(w.diffuseness)
    ]
    times, azimuths, elevations, diffuseness = np.array(placed).T
    strength = np.clip(1.15 - diffuseness, 0, 1)
    for name, angles, shade in (("azimuth", azimuths, "navy"), ("elevation", elevations, "peru")):
        axes.scatter(times, angles, 9, shade, alpha=strength, lw=0, rasterized=True)
        axes.scatter([], [], 9, shade, label=name)
    axes.set(ylim=(-190, 190), yticks=[-180, -90, 0, 90, 180], ylabel="degrees")
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=2, fontsize=8, borderaxespad=0)


def timeline(survey: Survey) -> Picture:
    panels = {draw_scenes: 0.35, draw_spectrogram: 1.7, draw_levels: 1.5}
    note = "Pale scenes are uncertain, and white is a gap. The spectrogram's colours span 60 dB."
    if any(math.isfinite(window.diffuseness) for window in survey.windows):
        panels[draw_directions] = 1.3
        note += " Azimuth is 0° in front and 90° to the left; diffuse windows are faint."
    figure = Figure((6.4, sum(panels.values()) + 1))
    stacked = figure.subplots(len(panels), sharex=True, height_ratios=list(panels.values()))
    for draw, axes in zip(panels, stacked):
        draw(axes, survey)
    label_time(stacked[-1], survey)
    return page.picture("Timeline", figure, note)


def by_scene(survey: Survey) -> PageTable:
    whole = survey.total("whole survey", survey.windows)
    rows = [
        [
            total.scene,
            hms(total.seconds),
            f"{100 * total.seconds / whole.seconds:.0f} %",
            number(total.laeq, 1),
            hms(total.uncertain_seconds),
            hms(total.clipped_seconds),
        ]
        for total in [*survey.scenes, whole]
    ]
    header = ["scene", "time", "share", "LAeq", "uncertain", "clipped"]
    note = (
        f"LAeq is an energy average, in {survey.level_unit}. Where audio clips, it reads too low."
    )
    return PageTable("Time and level by scene", header, rows, note)


def problem_table(survey: Survey) -> PageTable:
    failures_first = sorted(survey.problems, key=lambda problem: not problem.failed)
    rows = [problem[:2] for problem in failures_first[:PROBLEMS_SHOWN]]
    more = len(survey.problems) - len(rows)
    note = f"problems.csv lists {more} more." if more else ""
    return PageTable("Problems", ["file", "problem"], rows, note, "text")


def render(survey: Survey, model: Model) -> str:
    windows, warnings = survey.windows, model.caveats
    if survey.level_unit == RELATIVE:
        warnings.append(
            "Levels are relative to a full-scale sine. For dB SPL, calibrate with --full-scale-db."
        )
    if survey.timing == BY_NAMES:
        warnings.append(f"The files have no time stamps of their own, and were {BY_NAMES}.")
    if failed := sum(problem.failed for problem in survey.problems):
        warnings.append(f"{failed} file(s) could not be surveyed in full. See the problems below.")
    when = ""
    if last := windows[-1].clock_time:
        first, end = windows[0].clock_time, survey.clock.at(windows[-1].end, last.tzinfo)
        when = f", from {format_time(first)} to {format_time(end)} (time zone: {survey.time_zones})"
    notes = [
        f"{hms(duration(windows))} of audio in {len(windows)} windows{when}. The model "
        f"{printable(model.directory)} knows these scenes: "
        f"{', '.join(model.scenes)}."
    ]
    with page.drawing():
        sections: list[Picture | PageTable] = [
            timeline(survey),
            by_scene(survey),
            problem_table(survey),
        ]
        return page.html(page.Opening(f"Survey of {survey.name}", warnings, [], notes), sections)
