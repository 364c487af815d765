"""The page of a survey: its words and tables. `page_data` has what its scripts draw."""

from collections.abc import Iterator, Mapping
from importlib import metadata
from pathlib import Path

from sonoscene.pipeline.model import Model
from sonoscene.reports import page
from sonoscene.reports.page import PageTable
from sonoscene.survey import page_data, tables
from sonoscene.survey.clock import format_time
from sonoscene.survey.excerpts import Excerpts
from sonoscene.survey.placing import BY_NAMES
from sonoscene.survey.results import RELATIVE, Survey, Window, duration
from sonoscene.survey.sources import PRESENT
from sonoscene.survey.tables import number
from sonoscene.text import printable
from sonoscene.version import __version__

PROBLEMS_SHOWN = 50
BOKEH_SCRIPTS = ("bokeh/server/static/js/bokeh.min.js", "bokeh/server/static/js/bokeh-api.min.js")


def hms(seconds: float) -> str:
    minutes, second = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02d}:{second:02d}"


def when(window: Window) -> str:
    return format_time(window.clock_time)[:19] or hms(window.start)


def by_scene(survey: Survey, model: Model | None) -> PageTable:
    whole = survey.total("whole survey", survey.windows)
    rows = [
        [
            total.scene,
            hms(total.seconds),
            f"{100 * total.seconds / whole.seconds:.0f} %",
            number(total.laeq, 1),
            *[hms(total.uncertain_seconds)] * bool(model),
            hms(total.clipped_seconds),
        ]
        for total in [*survey.scenes, whole]
    ]
    kind = "scene" if model else "group"
    header = [kind, "time", "share", "LAeq", *["uncertain"] * bool(model), "clipped"]
    note = (
        f"LAeq is an energy average, in {survey.level_unit}. Where audio clips, it reads too low."
    )
    return PageTable(f"Time and level by {kind}", header, rows, note, "compact")


def by_source(survey: Survey) -> PageTable:
    rows = [
        [
            f"all {kind} sound" if source == kind else f"\N{EM SPACE}{source}",
            hms(seconds),
            f"{100 * share:.0f} %",
            number(laeq, 1),
        ]
        for source, kind, seconds, share, laeq in survey.sources
        if seconds or source == kind
    ]
    note = (
        f"A source counts as heard in a window where YAMNet scores it {PRESENT} or more, so "
        "several can be heard at once. LAeq is of all sound in those windows, not of the source."
    )
    return PageTable("What is heard", ["source", "time", "share", "LAeq"], rows, note, "compact")


def by_day(survey: Survey) -> PageTable:
    rows = [
        [str(day.date), *(number(level, 1) for level in day[1:5]), hms(sum(day[5:]))]
        for day in survey.days
    ]
    day, evening, night = (hms(3600 * hour)[:-3] for hour in survey.options.part_starts)
    note = (
        f"The day starts at {day}, the evening at {evening} and the night at {night}. A night "
        "belongs to the day on which it starts. Lden adds 5 dB to the evening and 10 dB to the "
        "night, and needs some of all three."
    )
    header = ["date", "Lday", "Levening", "Lnight", "Lden", "measured"]
    return PageTable("Levels by day", header, rows, note, "compact")


def by_period(survey: Survey) -> PageTable:
    rows = [
        [
            hms(period.start)
            if isinstance(period.start, float)
            else format_time(period.start)[:16],
            *(number(getattr(period, name), 1) for name in tables.PERIOD_LEVELS[:6]),
            f"{period.seconds:.0f}" + "*" * period.clipped,
        ]
        for period in survey.periods
    ]
    header = ["start", "LAeq", "LAFmax", "LA10", "LA50", "LA90", "LCeq", "s"]
    note = (
        f"In {survey.level_unit}, over the seconds (s) that were measured. A star marks clipping. "
        "periods.csv has LZeq and the third octaves too."
    )
    title = f"Levels by period of {survey.options.period_minutes:g} minutes"
    return PageTable(title, header, rows, note, "compact")


def problem_table(survey: Survey) -> PageTable:
    failures_first = sorted(survey.problems, key=lambda problem: not problem.failed)
    rows = [problem[:2] for problem in failures_first[:PROBLEMS_SHOWN]] or [("none", "")]
    more = len(survey.problems) - len(rows)
    note = f"problems.csv lists {more} more." if more > 0 else ""
    return PageTable("Problems", ["file", "problem"], rows, note, "text")


def recorder(survey: Survey) -> str:
    def described(name: str, values: set[str]) -> list[str]:
        return [f"{name} {', '.join(sorted(values - {''})[:4])}"] if values - {""} else []

    takes = [placed.take for placed in survey.takes]
    parts = [
        *described("made by", {take.origin.metadata.originator for take in takes}),
        *described("serial number", {take.origin.serial for take in takes}),
        *described("gain", {take.gain for take in takes}),
        *described("format", {f"{t.source.layout} at {t.source.rate / 1000:g} kHz" for t in takes}),
    ]
    return printable("; ".join([f"{len(takes)} file(s)", *parts]))


def calibration(survey: Survey) -> str:
    if survey.scale.full_scale_db is None:
        return f"none: levels are in {RELATIVE}"
    how = survey.scale.method or "as given"
    return printable(f"a full-scale sine is {survey.scale.full_scale_db:.2f} dB SPL: {how}")


def model_rows(model: Model | None) -> list[tuple[str, str]]:
    if model is None:
        return [("model", "none: windows that sound alike were grouped")]
    accuracy = "not measured"
    if tested := model.description.get("tested"):
        share = 100 * tested["correct"] / tested["total"]
        accuracy = f"{share:.0f} % of {tested['total']} segments, from {tested['on']}"
    name = printable("/".join(model.directory.resolve().parts[-2:]))
    return [("model", f"{name}, which knows {', '.join(model.scenes)}"), ("its accuracy", accuracy)]


def method(survey: Survey, model: Model | None) -> PageTable:
    options = survey.options
    rows = [
        ("recorder", recorder(survey)),
        ("time", f"{survey.timing}; time zone: {survey.time_zones or 'no clock'}"),
        *[("selected", "; ".join(options.select))] * bool(options.select),
        *[("excluded", "; ".join(options.exclude))] * bool(options.exclude),
        ("calibration", calibration(survey)),
        ("levels", "A, C and Fast weighting after IEC 61672-1. This is not a certified meter."),
        *model_rows(model),
        ("software", f"Sonoscene {__version__}"),
    ]
    return PageTable("Method", ["what", "how"], rows, kind="text")


def opening(survey: Survey, model: Model | None) -> page.Opening:
    windows, warnings = survey.windows, model.caveats if model else []
    if survey.level_unit == RELATIVE:
        warnings.append(
            "Levels are relative to a full-scale sine. For dB SPL, calibrate with --calibrator-db "
            "or --full-scale-db."
        )
    if survey.timing == BY_NAMES:
        warnings.append(f"The files have no time stamps of their own, and were {BY_NAMES}.")
    if failed := sum(problem.failed for problem in survey.problems):
        warnings.append(f"{failed} file(s) could not be surveyed in full. See the problems below.")
    dates = ""
    if last := windows[-1].clock_time:
        first, end = windows[0].clock_time, survey.clock.at(windows[-1].end, last.tzinfo)
        dates = (
            f", from {format_time(first)} to {format_time(end)} (time zone: {survey.time_zones})"
        )
    note = f"{hms(duration(windows))} of audio in {len(windows)} windows{dates}."
    return page.Opening(f"Survey of {survey.name}", warnings, [], [note])


def render(
    survey: Survey, model: Model | None, excerpts: Excerpts, clips: Mapping[float, str]
) -> Iterator[str]:
    bokeh = metadata.distribution("bokeh")  # only its scripts are used, and importing it is slow
    return page.render(
        "survey.html",
        opening(survey, model),
        has_model=model is not None,
        totals=[by_scene(survey, model), by_source(survey), by_day(survey)],
        periods=by_period(survey),
        ending=[problem_table(survey), method(survey, model)],
        survey=survey,
        colours=(colours := page_data.colours(survey, model)),
        excerpts=excerpts,
        clips=clips,
        when=when,
        number=number,
        facts=page_data.facts(survey, colours),
        arrays=page_data.arrays(survey),
        libraries=(Path(str(bokeh.locate_file(name))).read_text("utf-8") for name in BOKEH_SCRIPTS),
    )
