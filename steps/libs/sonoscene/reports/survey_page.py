"""The page of a survey."""

from datetime import timedelta
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import FuncFormatter, MultipleLocator

from sonoscene.datadir import NO_SCENE
from sonoscene.reports import page
from sonoscene.reports.page import Picture, Table
from sonoscene.survey.outputs import UNDATED, Survey, duration, laeq
from sonoscene.survey.timeline import SPECTROGRAM_HZ

TICK_SECONDS = np.array([1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600])
TICK_SECONDS = np.append(TICK_SECONDS, 43200 * 2 ** np.arange(20))
RANGE_DB = 60
PALE = 0.35


def hms(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{second:02d}"


def colours(survey: Survey) -> dict[str, tuple[float, ...]]:
    scenes = [scene for scene in survey.by_scene() if scene != NO_SCENE]
    return {NO_SCENE: (0.85,) * 3} | {scene: page.colour(n) for n, scene in enumerate(scenes)}


def label_time(axes: Axes, survey: Survey) -> None:
    total, start = survey.spectrogram.seconds, survey.start_time
    step = float(TICK_SECONDS[np.searchsorted(TICK_SECONDS, total / 6)])
    since_midnight = start.hour * 3600 + start.minute * 60 + start.second if start else 0
    form = "%H:%M:%S" if step < 60 else "%H:%M"
    form += "\n%d %b" * bool(
        start and start.year != UNDATED.year and since_midnight + total > 86400
    )
    axes.xaxis.set_major_locator(MultipleLocator(step, -since_midnight % step))
    axes.xaxis.set_major_formatter(
        FuncFormatter(
            lambda x, _: (start + timedelta(seconds=x)).strftime(form) if start else hms(x)
        )
    )
    axes.set(xlim=(0, total), xlabel="clock time" if start else "time from the start, h:mm:ss")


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
    names = list(survey.by_scene())
    handles = [Patch(color=shades[name]) for name in names]
    axes.figure.legend(handles, [f" {n[:24]}" for n in names], loc="outside upper center", ncols=4)


def draw_spectrogram(axes: Axes, survey: Survey) -> None:
    levels = survey.spectrogram.levels()
    top = np.nanpercentile(levels, 99.5) if np.isfinite(levels).any() else 0
    low, high = np.log10(SPECTROGRAM_HZ[[1, -2]])
    extent = (0, survey.spectrogram.seconds, low, high)
    limits: dict[str, Any] = {"vmin": top - RANGE_DB, "vmax": top}
    axes.imshow(levels.T, "magma", origin="lower", aspect="auto", extent=extent, **limits)
    axes.set(yticks=[2, 3, 4], yticklabels=["100", "1k", "10k"], ylabel="frequency, Hz")


def draw_levels(axes: Axes, survey: Survey) -> None:
    # A row of NaN after each stretch keeps the gaps open.
    rows = []
    for stretch in survey.stretches:
        rows += [(time, w.laeq, w.la10, w.la90) for w in stretch for time in (w.start, w.end)]
        rows.append((np.nan,) * 4)
    times, *levels = np.array(rows).T
    mean, la10, la90 = np.where(np.array(levels) > -200, levels, np.nan) + (
        survey.full_scale_db or 0
    )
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
    axes.set(ylabel=survey.unit.replace(" re ", " re\n"))
    axes.legend(loc="lower right", bbox_to_anchor=(1, 0.97), ncols=3, fontsize=8, borderaxespad=0)


def draw_directions(axes: Axes, survey: Survey) -> None:
    placed = [((w.start + w.end) / 2, *w.direction) for w in survey.windows if w.direction]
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
    if any(window.direction for window in survey.windows):
        panels[draw_directions] = 1.3
        note += " Azimuth is 0° in front and 90° to the left; diffuse windows are faint."
    figure = Figure((6.4, sum(panels.values()) + 1))
    stacked = figure.subplots(len(panels), sharex=True, height_ratios=list(panels.values()))
    for draw, axes in zip(panels, stacked):
        draw(axes, survey)
    label_time(stacked[-1], survey)
    return page.picture("Timeline", figure, note)


def by_scene(survey: Survey) -> Table:
    total = duration(survey.windows)
    rows = [
        [
            scene,
            hms(duration(windows)),
            f"{100 * duration(windows) / total:.0f} %",
            survey.level(laeq(windows), 1),
            hms(duration(w for w in windows if w.uncertain)),
            hms(duration(w for w in windows if w.clipped)),
        ]
        for scene, windows in [*survey.by_scene().items(), ("whole survey", survey.windows)]
    ]
    header = ["scene", "time", "share", "LAeq", "uncertain", "clipped"]
    note = f"LAeq is an energy average, in {survey.unit}. Where audio clips, it reads too low."
    return Table("Time and level by scene", header, rows, note)


def render(
    survey: Survey, name: str, model_name: str, scenes: list[str], caveats: list[str]
) -> str:
    windows, warnings = survey.windows, list(caveats)
    if survey.full_scale_db is None:
        warnings.append(
            "Levels are relative to a full-scale sine. For dB SPL, calibrate with --full-scale-db."
        )
    when = (
        f", from {survey.clock(0)} to {survey.clock(windows[-1].end)}" if survey.start_time else ""
    )
    notes = [
        f"{hms(duration(windows))} of audio in {len(windows)} windows{when}. The model "
        f"{model_name} can only answer with the scenes that it knows: {', '.join(scenes)}."
    ]
    with page.drawing():
        return page.html(f"Survey of {name}", warnings, notes, [timeline(survey), by_scene(survey)])
